"""Shares of any measure, dominance and commonality, from R's own fit of each submodel."""

from functools import singledispatch

import numpy as np
import pandas as pd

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
from pycare.rbridge.code import call, indented, literal, name, positions
from pycare.rbridge.models import for_each_set, model_in_r, names_of_groups
from pycare.rbridge.twins import TOLERANCE, NoTwinError, Output, Twin, outputs_of, seeding, twin_of
from pycare.report.results import estimate_of

_MAX_R_TERMS = 14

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
# The fits for Nakagawa's R², without random intercepts and with them.
_GLM = "glm(formula, {family}, control = glm.control(1e-12, 100))"
_GLMER = 'lme4::glmer(formula, groups, {family}, lme4::glmerControl("bobyqa", tolPwrss = 1e-11))'
_LMER = """tight <- lme4::lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10))
lme4::lmer(formula, groups, REML = {reml}, control = tight)"""
_GLM_NB = "MASS::glm.nb(formula, control = glm.control(1e-12, 100))"
_FITS = {
    "Gaussian": ("lm(formula)", _LMER),
    "binomial": (_GLM, _GLMER),
    "Poisson": (_GLM, _GLMER),
    "negative binomial": (_GLM_NB, "lme4::glmer.nb(formula, groups)"),
}


def _value_in_r(estimate: ImportanceEstimate) -> Twin:
    """Leaves `terms`, and `value`, which gives the measure of some of them by position."""
    if estimate.nobs is None:
        raise NoTwinError("it would need rows of data, and not a covariance matrix or a function")
    players = estimate.players
    own = zip(players.labels, players.columns, strict=True)
    terms = call("list", [f"{name(str(label))} = {positions(columns)}" for label, columns in own])
    empty = [] if estimate.measure.starts_at_zero else ["empty = measure(X[, 0])"]
    value = call("submodels", ["measure", "X", "terms", *_always(estimate), *empty])
    each = [_measure_in_r(one.measure) for one in estimate.data_sets]
    each = [one.then(f"terms <- {terms}  # and their columns in X") for one in each]
    if not estimate.imputations:
        return each[0].then(f"value <- {value}")
    mean = "function(chosen) mean(sapply(sets, function(of) of(chosen)))"
    return for_each_set(each, value).then(f"terms <- {terms}", f"value <- {mean}")


def _always(estimate: ImportanceEstimate) -> list[str]:
    return [f"always = {positions(estimate.players.always)}"] if estimate.players.always else []


def shares_in_r(estimate: ImportanceEstimate) -> Twin:
    players = estimate.players
    twin = _value_in_r(estimate).then("fit <- first_and_last(value, terms)")
    if "lmg" not in estimate.metrics:
        return twin
    if len(players) == 1:
        return twin.then("fit$lmg <- fit$first")
    _check_size(estimate)
    if not players.bound:
        return twin.then("fit$lmg <- dominance(value, terms)$General_Dominance")
    parents = call("list", [positions(each) if each else "NULL" for each in players.parents])
    return twin.then(f"fit$lmg <- hierarchical_lmg(value, terms, parents = {parents})")


def _tolerance_of(estimate: ImportanceEstimate) -> float:
    """Iterated fits agree only as far as R's iterations go."""
    measure = estimate.measure
    if not isinstance(measure, NakagawaRSquared):
        return 1e-8 if isinstance(measure, PseudoRSquared) else TOLERANCE
    if not measure.levels or measure.family.distribution == "Gaussian":
        return 1e-5 if len(measure.levels) > 1 else 1e-6
    # glmer.nb takes the expected curvature in its Laplace approximation, and gpboost the observed.
    return 5e-3 if measure.family.distribution == "negative binomial" else 5e-4


def share_outputs(estimate: ImportanceEstimate) -> list[Output]:
    tolerance, lmg = _tolerance_of(estimate), estimate.decomposition.lmg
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
        outputs.append(Output(metric, pd.Series(shares, estimate.players.labels), in_r, allowed))
    return outputs


@singledispatch
def _measure_in_r(measure: Measure) -> Twin:
    """The model, followed by `measure`, a function of some of the columns of X."""
    raise NoTwinError(f"the bridge does not know the {measure.symbol}")


@_measure_in_r.register
def _(measure: LeastSquares | JointRSquared | Adjusted) -> Twin:
    plain = measure.rsquared if isinstance(measure, Adjusted) else measure
    is_adjusted, is_weighted = plain is not measure, measure.schema.weighted
    field = "adj.r.squared" if is_adjusted else "r.squared"
    if isinstance(plain, LeastSquares):
        statistic = f"summary(lm(y ~ x{', weights = w' * is_weighted}))${field}"
    elif is_weighted:
        statistic = call("weighted_redundancy", ["x", "y", "w"], adjusted=is_adjusted)
    else:
        statistic = f"vegan::RsquareAdj(vegan::rda(y, x))${field}"
    return model_in_r(plain.design.get()).then(f"measure <- function(x) {statistic}")


@_measure_in_r.register
def _(measure: NakagawaRSquared) -> Twin:
    """MuMIn takes the mean response from a null model, which has no offset."""
    family, design = measure.family.distribution, measure.design.get()
    model = model_in_r(design, generalised=family != "Gaussian")
    if family == "binomial":
        model = model.then(f"y <- successes_and_failures(y{', w' * model.leaves('w')})")
    random = "".join(f" + (1 | {each})" for each in names_of_groups(design.schema))
    rest = " + offset(offset)" * (family != "Gaussian" and model.leaves("offset")) + random
    formula = f"y ~ scale(x){rest}"
    if not measure.starts_at_zero:
        formula = f"if (ncol(x)) {formula} else y ~ 1{rest}"
    refit = _FITS[family][bool(random)].format(family=family.lower(), reml=literal(measure.reml))
    row, column = literal(measure.residual or 1), literal("R2c" if measure.conditional else "R2m")
    body = indented(f"fit <- refit({formula})", f"MuMIn::r.squaredGLMM(fit, null)[{row}, {column}]")
    return model.then(
        f"refit <- function(formula) {{\n{indented(refit)}\n}}",
        f"null <- refit(y ~ 1{random})",
        f"measure <- function(x) {{\n{body}\n}}",
    )


@_measure_in_r.register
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
    _check_size(point)
    twin = _value_in_r(point).then("fit <- dominance(value, terms)")
    if not (isinstance(point, BootstrapEstimate) and _r_can_resample(point)):
        return twin
    shares = call("reproducibility", ["X", "y", "terms", *_always(point)], b=point.n_resamples)
    return twin.then(seeding(point.seed, "a bootstrap"), f"fit$Rep <- {shares}")


@twin_of.register
def _(results: CommonalityResults) -> Twin:
    _check_size(estimate_of(results).point)
    return _value_in_r(estimate_of(results).point).then("fit <- commonality(value, terms)")


@outputs_of.register
def _(results: DominanceResults) -> list[Output]:
    point = estimate_of(results).point
    tolerance = _tolerance_of(point)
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
    tolerance = _tolerance_of(point)
    masks = masks_by_size(len(point.players))
    as_in_yhat = np.lexsort((masks, np.bitwise_count(masks)))
    by_term = (
        'with(fit, {i <- aps[, "k"] == 1; c(parts[i], aps[i, "R2"] - parts[i], aps[i, "R2"])})'
    )
    return [
        Output("coefficients", results.coefficients.iloc[as_in_yhat], "fit$parts", tolerance),
        Output("by_term", results.by_term, by_term, tolerance),
    ]


def _check_size(estimate: ImportanceEstimate) -> None:
    if not 2 <= len(estimate.players) <= _MAX_R_TERMS:
        raise NoTwinError(f"it fits all the submodels of only 2 to {_MAX_R_TERMS} terms")


def _r_can_resample(boot: BootstrapEstimate) -> bool:
    """dominanceanalysis is used for the plain bootstrap of an unweighted linear model."""
    if boot.strata or boot.fixed or boot.n_singular:
        return False
    return isinstance(boot.measure, LeastSquares) and not boot.schema.weighted
