"""Shares of any measure, dominance and commonality, from R's own fit of each submodel."""

from functools import singledispatch
from typing import Any

import numpy as np

from pycare.games.dominance import masks_by_size
from pycare.games.shapley import SampledShapley, error_bound
from pycare.importance.bootstrap import BootstrapEstimate
from pycare.importance.dominance import CommonalityResults, DominanceResults
from pycare.importance.fit import ImportanceEstimate
from pycare.importance.glm import PseudoRSquared
from pycare.importance.least_squares import Adjusted, LeastSquares
from pycare.importance.measure import Measure
from pycare.importance.mixed import MarginalRSquared, group_numbers
from pycare.importance.responses import JointRSquared
from pycare.rbridge.models import for_each_set, model_in_r
from pycare.rbridge.twins import (
    TOLERANCE,
    NoTwinError,
    Output,
    Rerun,
    outputs_of,
    rerun_of,
    seeding,
)
from pycare.report.results import estimate_of

MAX_R_TERMS = 14

# Each defines `measure`, a function of a matrix of columns whose first is the constant.
_LEAST_SQUARES = """measure <- function(x) {
  if (ncol(x) == 1) 0 else summary(lm(y ~ x[, -1], weights = w))[[statistic]]
}"""
_REDUNDANCY = """Y <- matrix(y, nrow(X))
measure <- function(x) {
  if (ncol(x) == 1) 0 else vegan::RsquareAdj(vegan::rda(Y, x[, -1, drop = FALSE]))[[statistic]]
}"""
_WEIGHTED_REDUNDANCY = """Y <- matrix(y, nrow(X))
unexplained <- function(x) {
  fit <- lm.wfit(x, Y, w)
  sum(w * fit$residuals^2) / if (statistic == "r.squared") 1 else fit$df.residual
}
measure <- function(x) 1 - unexplained(x) / unexplained(x[, 1, drop = FALSE])"""
_MIXED = """control <- lme4::lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
measure <- function(x) {
  if (ncol(x) == 1) return(0)
  x <- scale(x[, -1])
  MuMIn::r.squaredGLMM(lme4::lmer(y ~ x + (1 | group), REML = reml, control = control))[1, "R2m"]
}"""
_GLM_RESPONSE = """if (exists("built", inherits = FALSE)) y <- model.response(frame)
if (is.character(y)) y <- factor(y)
offset <- offset + numeric(nrow(X))
control <- glm.control(epsilon = 1e-14, maxit = 200)
null <- glm(y ~ 1, family, weights = w, offset = offset, control = control)
y <- null$y
w <- null$prior.weights
if (exists("built", inherits = FALSE)) built$y <- y"""
# With large weights, such as a survey's, R starts a binomial fit so near 0 and 1 that it diverges.
_BINOMIAL_NULL = """flat <- rep(weighted.mean(y, w), length(y))
null <- glm(y ~ 1, family, weights = w, offset = offset, mustart = flat, control = control)"""
_GAIN = """gain <- function(x) {
  refit <- function(b) glm.fit(x, y, w, b, offset = offset, family = family, control = control)
  fit <- tryCatch(refit(NULL), error = function(e) NULL)
  failed <- is.null(fit) || !fit$converged || fit$deviance > null$deviance
  if (failed) fit <- refit(c(coef(null), numeric(ncol(x) - 1)))
  (null$deviance - fit$deviance) / 2
}"""
_LOG_DENSITIES = {
    "binomial": "y * log(mu) + (1 - y) * log(1 - mu)",
    "Poisson": "y * log(mu) - mu - lgamma(y + 1)",
    "negative binomial": "dnbinom(y, 1 / alpha, mu = mu, log = TRUE)",
}
_PSEUDO_RSQUARED = {
    "mcfadden": "-gain(x) / l0",
    "cox_snell": "1 - exp(-2 * gain(x) / sum(w))",
    "nagelkerke": "(1 - exp(-2 * gain(x) / sum(w))) / (1 - exp(2 * l0 / sum(w)))",
    "estrella": "1 - max(1 + gain(x) / l0, 0)^(-2 * l0 / sum(w))",
    "deviance": "2 * gain(x) / null$deviance",
}
_FAMILIES = {
    "binomial": "binomial(link)",
    "Poisson": "poisson(link)",
    "negative binomial": "MASS::negative.binomial(1 / alpha, link)",
    "gamma": "Gamma(link)",
    "inverse Gaussian": "inverse.gaussian(link)",
    "Gaussian": "gaussian(link)",
}
_VALUE = """columns.of <- function(terms) c(always, unlist(players[terms]))
of <- function(terms) measure(cbind(1, X[, columns.of(terms), drop = FALSE]))
base <- of(NULL)
value <- function(terms) of(terms) - base"""
_MEAN_VALUE = """base <- mean(vapply(sets, `[[`, 0, "base"))
value <- function(terms) mean(vapply(sets, function(set) set$value(terms), 0))"""
_SHARES = """terms <- names(players)
fit <- list(decomposed = value(terms), first = vapply(terms, value, 0))
fit$last <- fit$decomposed - vapply(terms, function(term) value(setdiff(terms, term)), 0)"""
_LMG = """analysis <- domir::domir(reformulate(terms), function(formula) value(all.vars(formula)))
fit$lmg <- analysis$General_Dominance"""
_DOMIR = "fit <- domir::domir(reformulate(names(players)), function(f) value(all.vars(f)))"
# yhat fits only single columns by least squares. So it lists the submodels of stand-in data, and
# their R² are then replaced.
_YHAT = """terms <- names(players)
stand.in <- data.frame(matrix(rnorm(50 * (length(terms) + 1)), 50))
models <- yhat::aps(setNames(stand.in, c("y", terms)), "y", as.list(terms))
of.mask <- function(mask) value(terms[bitwAnd(mask, models$ivID) > 0])
models$APSMatrix[, "R2"] <- vapply(models$apsBitMap, of.mask, 0)
fit <- list(parts = yhat::commonality(models)[, 1], aps = models$APSMatrix)"""


def value_in_r(estimate: ImportanceEstimate) -> Rerun:
    """Code that leaves `value`, which is what some of `names(players)` add to those in always."""
    measure, players = estimate.measure, estimate.players
    if estimate.imputations:
        each = [value_in_r(one) for one in estimate.imputations]
        sets = for_each_set(each, "list(base = base, value = value)")
        return sets.then(_MEAN_VALUE, {"players": each[0].inputs["players"]})
    if estimate.nobs is None:
        raise NoTwinError("it would need rows of data, and not a covariance matrix or a function")
    model = _measure_in_r(measure, model_in_r(estimate.design.get()))
    columns = {f"V{j + 1}": np.array(own) + 1 for j, own in enumerate(players.columns)}
    always = np.array(players.always) + 1 if players.always else None
    return model.then(_VALUE, {"players": columns, "always": always})


def shares_in_r(estimate: ImportanceEstimate) -> Rerun:
    players, model = estimate.players, value_in_r(estimate).then(_SHARES, {})
    if "lmg" not in estimate.metrics:
        return model
    if players.bound:
        raise NoTwinError("domir lets an interaction enter before its main effects")
    if len(players) > MAX_R_TERMS:
        raise NoTwinError(f"domir would take too long for {len(players)} terms")
    if len(players) == 1:
        return model.then("fit$lmg <- fit$first", {})
    return model.then(_LMG, {}, "domir")


def tolerance_of(estimate: ImportanceEstimate) -> float:
    """Iterated fits agree only as far as R's iterations go."""
    tolerances: dict[type, float] = {PseudoRSquared: 1e-8, MarginalRSquared: 1e-6}
    return tolerances.get(type(estimate.measure), TOLERANCE)


def share_outputs(estimate: ImportanceEstimate) -> list[Output]:
    tolerance, lmg = tolerance_of(estimate), estimate.decomposition.lmg
    outputs = [
        Output("rsquared", estimate.rsquared, "base + fit$decomposed", tolerance),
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
def _measure_in_r(measure: Measure, model: Rerun) -> Rerun:
    """The model, followed by the code that defines `measure`."""
    raise NoTwinError(f"the bridge does not know the {measure.symbol}")


@_measure_in_r.register
def _(measure: LeastSquares, model: Rerun) -> Rerun:
    return model.then(_LEAST_SQUARES, {"statistic": "r.squared"})


@_measure_in_r.register
def _(measure: JointRSquared, model: Rerun) -> Rerun:
    if measure.schema.weighted:  # which vegan cannot be
        return model.then(_WEIGHTED_REDUNDANCY, {"statistic": "r.squared"})
    return model.then(_REDUNDANCY, {"statistic": "r.squared"}, "vegan")


@_measure_in_r.register
def _(measure: Adjusted, model: Rerun) -> Rerun:
    return _measure_in_r(measure.rsquared, model).then("", {"statistic": "adj.r.squared"})


@_measure_in_r.register
def _(measure: MarginalRSquared, model: Rerun) -> Rerun:
    inputs = {"group": group_numbers(measure.design.unchecked().data), "reml": measure.reml}
    return model.then(_MIXED, inputs, "lme4", "MuMIn")


@_measure_in_r.register
def _(measure: PseudoRSquared, model: Rerun) -> Rerun:
    family, kind = measure.family, measure.kind
    is_power = not isinstance(family.link, str)
    unknown_link = family.link_power < 0 if is_power else family.link == "loglog"
    if family.distribution not in _FAMILIES or unknown_link:
        raise NoTwinError(f"its glm has no such family ({family})")
    steps = [
        f"link <- {'power' if is_power else 'make.link'}(link)",
        f"family <- {_FAMILIES[family.distribution]}",
        _GLM_RESPONSE,
        *([_BINOMIAL_NULL] if family.distribution == "binomial" else []),
        _GAIN,
    ]
    if kind != "deviance":
        steps += ["mu <- fitted(null)", f"l0 <- sum(w * ({_LOG_DENSITIES[family.distribution]}))"]
    steps.append(f"measure <- function(x) {_PSEUDO_RSQUARED[kind]}")
    inputs: dict[str, Any] = {"link": family.link, "alpha": family.parameter}
    return model.then("\n".join(steps), inputs)


# A term of several columns goes into the frame as a matrix, and so stays one term. The package
# looks for that frame by name in the global environment.
_REPRODUCIBILITY = """variables <- data.frame(y)
for (name in names(players)) variables[[name]] <- X[, players[[name]]]
if (length(always)) variables$always <- X[, always]
.pycare.data <- assign(".pycare.data", variables, globalenv())
run <- tryCatch({
  model <- eval(bquote(lm(.(reformulate(names(variables)[-1], "y")), data = .pycare.data)))
  dominanceanalysis::bootDominanceAnalysis(model, b, if (length(always)) "always")
}, finally = rm(".pycare.data", envir = globalenv()))
fit$Rep <- summary(run)$r2$Rep"""


@rerun_of.register
def _(results: DominanceResults) -> Rerun:
    point = estimate_of(results).point
    model = _value(point).then(_DOMIR, {}, "domir")
    if not (isinstance(point, BootstrapEstimate) and _r_can_resample(point)):
        return model
    code = f"{seeding(point.seed, 'a bootstrap')}\n{_REPRODUCIBILITY}"
    return model.then(code, {"b": point.n_resamples}, "dominanceanalysis")


@rerun_of.register
def _(results: CommonalityResults) -> Rerun:
    return _value(estimate_of(results).point).then(_YHAT, {}, "yhat")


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


def _value(point: ImportanceEstimate) -> Rerun:
    if not 2 <= len(point.players) <= MAX_R_TERMS:
        raise NoTwinError(f"it is asked only about 2 to {MAX_R_TERMS} terms")
    return value_in_r(point)


def _r_can_resample(boot: BootstrapEstimate) -> bool:
    """dominanceanalysis is used for the plain bootstrap of an unweighted linear model."""
    if boot.strata or boot.fixed or boot.n_singular:
        return False
    return isinstance(boot.measure, LeastSquares) and not boot.schema.weighted
