"""Dominance beside domir and dominanceanalysis, and commonality beside yhat."""

import numpy as np

from pycare.games.commonality import masks_by_size
from pycare.importance.bootstrap import BootstrapEstimate
from pycare.importance.commonality_results import CommonalityResults
from pycare.importance.dominance_results import DominanceResults
from pycare.importance.estimate import ImportanceEstimate
from pycare.importance.least_squares import LeastSquares
from pycare.rbridge.measures import MAX_R_TERMS, tolerance_of, value_in_r
from pycare.rbridge.models import Rerun
from pycare.rbridge.outputs import Output, outputs_of
from pycare.rbridge.reruns import NoTwinError, rerun_of, seeding
from pycare.report.results import estimate_of

_DOMIR = "fit <- domir::domir(reformulate(names(players)), function(f) value(all.vars(f)))"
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
# yhat fits only single columns by least squares. So it lists the submodels of stand-in data, and
# their R² are then replaced.
_YHAT = """terms <- names(players)
stand.in <- data.frame(matrix(rnorm(50 * (length(terms) + 1)), 50))
models <- yhat::aps(setNames(stand.in, c("y", terms)), "y", as.list(terms))
of.mask <- function(mask) value(terms[bitwAnd(mask, models$ivID) > 0])
models$APSMatrix[, "R2"] <- vapply(models$apsBitMap, of.mask, 0)
fit <- list(parts = yhat::commonality(models)[, 1], aps = models$APSMatrix)"""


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
    return isinstance(boot.measure, LeastSquares) and not boot.sample.weighted
