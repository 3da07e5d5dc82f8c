"""Shares of any measure, dominance and commonality, from R's own fit of each submodel."""

from functools import singledispatch

import numpy as np

from pycare.games.dominance import masks_by_size
from pycare.games.shapley import SampledShapley, error_bound
from pycare.importance.bootstrap import BootstrapEstimate
from pycare.importance.dominance import CommonalityResults, DominanceResults
from pycare.importance.fit import ImportanceEstimate
from pycare.importance.glm import PseudoRSquared
from pycare.importance.least_squares import Adjusted, LeastSquares
from pycare.importance.measure import Measure
from pycare.importance.mixed import NakagawaRSquared
from pycare.importance.responses import JointRSquared
from pycare.rbridge.code import call, literal, name, positions
from pycare.rbridge.models import for_each_set, model_in_r
from pycare.rbridge.twins import TOLERANCE, NoTwinError, Output, Twin, outputs_of, seeding, twin_of
from pycare.report.results import estimate_of

MAX_R_TERMS = 14

_LOG_DENSITIES = {
    "binomial": "y * log(mu) + (1 - y) * log(1 - mu)",
    "Poisson": "y * log(mu) - mu - lgamma(y + 1)",
    "negative binomial": "dnbinom(y, 1 / {alpha}, mu = mu, log = TRUE)",
}
_FAMILIES = {
    "binomial": "binomial({link})",
    "Poisson": "poisson({link})",
    "negative binomial": "MASS::negative.binomial(1 / {alpha}, {link})",
    "gamma": "Gamma({link})",
    "inverse Gaussian": "inverse.gaussian({link})",
    "Gaussian": "gaussian({link})",
}


def value_in_r(estimate: ImportanceEstimate) -> Twin:
    """Leaves `terms`, and `value`, which gives the measure of some of them by position."""
    if estimate.nobs is None:
        raise NoTwinError("it would need rows of data, and not a covariance matrix or a function")
    players = estimate.players
    own = zip(players.labels, players.columns, strict=True)
    terms = call("list", [f"{name(str(label))} = {positions(columns)}" for label, columns in own])
    empty = [] if estimate.measure.starts_at_zero else ["empty = measure(X[, 0])"]
    value = call("submodels", ["measure", "X", "terms", *_always(estimate), *empty])
    each = [measure_in_r(one.measure) for one in estimate.data_sets]
    if not estimate.imputations:
        return each[0].then(f"terms <- {terms}  # and their columns in X", f"value <- {value}")
    return for_each_set([one.then(f"terms <- {terms}") for one in each], value).then(
        f"terms <- {terms}",
        "value <- function(chosen) mean(sapply(sets, function(of) of(chosen)))",
    )


def _always(estimate: ImportanceEstimate) -> list[str]:
    return [f"always = {positions(estimate.players.always)}"] if estimate.players.always else []


def shares_in_r(estimate: ImportanceEstimate) -> Twin:
    players, twin = (
        estimate.players,
        value_in_r(estimate).then("fit <- first_and_last(value, terms)"),
    )
    if "lmg" not in estimate.metrics:
        return twin
    if len(players) > MAX_R_TERMS:
        raise NoTwinError(f"it would take too long to fit the submodels of {len(players)} terms")
    if len(players) == 1:
        return twin.then("fit$lmg <- fit$first")
    if not players.bound:
        return twin.then("fit$lmg <- dominance(value, terms)$General_Dominance")
    parents = call("list", [positions(each) if each else "NULL" for each in players.parents])
    return twin.then(f"fit$lmg <- hierarchical_lmg(value, terms, parents = {parents})")


def tolerance_of(estimate: ImportanceEstimate) -> float:
    """Iterated fits agree only as far as R's iterations go."""
    measure = estimate.measure
    if not isinstance(measure, NakagawaRSquared):
        return 1e-8 if isinstance(measure, PseudoRSquared) else TOLERANCE
    if not measure.levels or measure.family.distribution == "Gaussian":
        return 1e-5 if len(measure.levels) > 1 else 1e-6
    # glmer.nb takes the expected curvature in its Laplace approximation, and gpboost the observed.
    return 5e-3 if measure.family.distribution == "negative binomial" else 5e-4


def share_outputs(estimate: ImportanceEstimate) -> list[Output]:
    tolerance, lmg = tolerance_of(estimate), estimate.decomposition.lmg
    outputs = [
        Output("rsquared", estimate.rsquared, "fit$rsquared", tolerance),
        Output("rsquared_decomposed", estimate.rsquared_decomposed, "fit$decomposed", tolerance),
    ]
    for metric, shares in zip(estimate.metrics, estimate.shares, strict=True):
        in_r, allowed = f"fit${metric}", tolerance
        if metric == "lmg" and isinstance(lmg, SampledShapley):
            allowed += 2 * error_bound(lmg.covariance)
        if estimate.decomposition.normalize:  # which magnifies the errors too
            in_r = f"proportions({in_r})"
            allowed /= abs(estimate.rsquared_decomposed) or 1
        outputs.append(Output(metric, shares, in_r, allowed))
    return outputs


@singledispatch
def measure_in_r(measure: Measure, adjusted: bool = False) -> Twin:
    """The model, followed by `measure`, a function of some of the columns of X."""
    raise NoTwinError(f"the bridge does not know the {measure.symbol}")


@measure_in_r.register
def _(measure: LeastSquares, adjusted: bool = False) -> Twin:
    fit = f"lm(y ~ x{', weights = w' * measure.schema.weighted})"
    statistic = f"summary({fit})${'adj.' * adjusted}r.squared"
    return model_in_r(measure.design.get()).then(f"measure <- function(x) {statistic}")


@measure_in_r.register
def _(measure: JointRSquared, adjusted: bool = False) -> Twin:
    statistic = f"vegan::RsquareAdj(vegan::rda(y, x))${'adj.' * adjusted}r.squared"
    if measure.schema.weighted:
        statistic = call("weighted_redundancy", ["x", "y", "w"], adjusted=adjusted)
    return model_in_r(measure.design.get()).then(f"measure <- function(x) {statistic}")


@measure_in_r.register
def _(measure: Adjusted) -> Twin:
    return measure_in_r(measure.rsquared, adjusted=True)


@measure_in_r.register
def _(measure: NakagawaRSquared) -> Twin:
    family = measure.family.distribution.lower()
    model = model_in_r(measure.design.get(), generalised=family != "gaussian")
    own = ("groupings", "w", "offset") if family != "gaussian" else ("groupings",)
    given = ["y", literal(family), *(f"{each} = {each}" for each in own if model.leaves(each))]
    function = call(
        "nakagawa_r_squared",
        given,
        kind="R2c" if measure.conditional else "R2m",
        residual=measure.residual or None,
        REML=None if measure.reml else False,
    )
    return model.then(f"measure <- {function}")


@measure_in_r.register
def _(measure: PseudoRSquared) -> Twin:
    family, design = measure.family, measure.design.get()
    is_power = not isinstance(family.link, str)
    unknown_link = family.link_power < 0 if is_power else family.link == "loglog"
    if family.distribution not in _FAMILIES or unknown_link:
        raise NoTwinError(f"its glm has no such family ({family})")
    link = f"power({literal(family.link)})" if is_power else literal(family.link)
    known = {"link": link, "alpha": literal(family.parameter)}
    given = ["y", _FAMILIES[family.distribution].format(**known), literal(measure.kind)]
    if measure.kind != "deviance":
        given.append("function(y, mu) " + _LOG_DENSITIES[family.distribution].format(**known))
    model = model_in_r(design, generalised=True)
    given += [f"{own} = {own}" for own in ("w", "offset") if model.leaves(own)]
    return model.then(f"measure <- {call('pseudo_r_squared', given)}")


@twin_of.register
def _(results: DominanceResults) -> Twin:
    point = estimate_of(results).point
    twin = _value(point).then("fit <- dominance(value, terms)")
    if not (isinstance(point, BootstrapEstimate) and _r_can_resample(point)):
        return twin
    shares = call("reproducibility", ["X", "y", "terms", *_always(point)], b=point.n_resamples)
    return twin.then(seeding(point.seed, "a bootstrap"), f"fit$Rep <- {shares}")


@twin_of.register
def _(results: CommonalityResults) -> Twin:
    return _value(estimate_of(results).point).then("fit <- commonality(value, terms)")


@outputs_of.register
def _(results: DominanceResults) -> list[Output]:
    point = estimate_of(results).point
    tolerance = tolerance_of(point)
    outputs = [
        Output("general", results.general, "fit$General_Dominance", tolerance),
        Output("conditional", results.conditional, "fit$Conditional_Dominance", tolerance),
        Output("complete", results.complete, "fit$Complete_Dominance"),
    ]
    if isinstance(point, BootstrapEstimate):
        in_r = "fit$Rep" if _r_can_resample(point) else None
        outputs.append(Output("reproducibility", results.reproducibility, in_r))
    return outputs


@outputs_of.register
def _(results: CommonalityResults) -> list[Output]:
    point = estimate_of(results).point
    tolerance = tolerance_of(point)
    masks = masks_by_size(len(point.players))
    as_in_yhat = np.lexsort((masks, np.bitwise_count(masks)))
    by_term = (
        'with(fit, {i <- aps[, "k"] == 1; c(parts[i], aps[i, "R2"] - parts[i], aps[i, "R2"])})'
    )
    return [
        Output("coefficients", results.coefficients.iloc[as_in_yhat], "fit$parts", tolerance),
        Output("by_term", results.by_term, by_term, tolerance),
    ]


def _value(point: ImportanceEstimate) -> Twin:
    if not 2 <= len(point.players) <= MAX_R_TERMS:
        raise NoTwinError(f"it is asked only about 2 to {MAX_R_TERMS} terms")
    return value_in_r(point)


def _r_can_resample(boot: BootstrapEstimate) -> bool:
    """dominanceanalysis is used for the plain bootstrap of an unweighted linear model."""
    if boot.strata or boot.fixed or boot.n_singular:
        return False
    return isinstance(boot.measure, LeastSquares) and not boot.schema.weighted
