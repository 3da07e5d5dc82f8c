"""The calls of care that repeat an analysis."""

from typing import Any

import numpy as np

from pycare.car.estimates import Regressions
from pycare.car.multi_results import MultiCARResults
from pycare.car.path import SLMResults
from pycare.car.recipe import CARRecipe
from pycare.car.refit import RefitResults
from pycare.car.results import CARResults
from pycare.design.sample import Sample
from pycare.rbridge.models import Rerun, model_in_r
from pycare.rbridge.reruns import NoTwinError, arguments, literal, rerun_of, seeding
from pycare.report.results import estimate_of
from pycare.selection.validation import CrossValidationResults

_RESIDUALS = """given <- list(y = y, X = X)
y <- drop(unname(resid(lm(y ~ Z, weights = w))))
X <- matrix(resid(lm(X ~ Z, weights = w)), nrow(X))"""
# The test rows are adjusted with the coefficients of the training rows.
_ADJUSTED_FOLD = """adjusted <- function(X, y, X.test, y.test) {
  z <- seq_len(ncol(Z) + 1)
  b <- qr.coef(qr(X[, z]), cbind(y, X[, -z]))
  b[is.na(b)] <- 0
  train <- cbind(y, X[, -z]) - X[, z] %*% b
  test <- cbind(y.test, X.test[, -z, drop = FALSE]) - X.test[, z, drop = FALSE] %*% b
  losses(train[, -1, drop = FALSE], train[, 1], test[, -1, drop = FALSE], test[, 1])
}"""


def _adjusted(sample: Sample) -> Rerun:
    """The model, with y and X replaced by lm's residuals if there are covariates."""
    model = model_in_r(sample)
    return model if sample.covariates is None else model.then(_RESIDUALS, {})


def _require_unweighted(sample: Sample) -> None:
    if sample.weighted:
        raise NoTwinError("care's slm takes no weights")


@rerun_of.register
def _(results: CARResults) -> Rerun:
    sample, scores = estimate_of(results).sample, estimate_of(results).scores
    scores.whitener.moments.fingerprint.check()
    model = _adjusted(sample)
    if not sample.weighted:
        options = arguments(
            lambda_=scores.settings.lambda_, diagonal=scores.settings.diagonal, verbose=False
        )
        return model.then(f"fit <- care::carscore(X, y{options})", {}, "care")
    estimate = "corpcor::estimate.lambda(cbind(y, X), w, verbose = FALSE)"
    scored = "corpcor::crossprod.powcor.shrink(X, cbind(rho), -1/2, lambda, w, verbose = FALSE)"
    code = f"""# care takes no weights, so the scores are put together from corpcor.
lambda <- {estimate if scores.settings.lambda_ is None else literal(scores.lambda_)}
rho <- apply(X, 2, function(x) cov.wt(cbind(x, y), w, cor = TRUE)$cor[1, 2])
fit <- structure((1 - lambda) * {"rho" if scores.settings.diagonal else scored}, lambda = lambda)"""
    return model.then(code, {}, "corpcor")


@rerun_of.register
def _(results: MultiCARResults) -> Rerun:
    sample, scores = estimate_of(results).sample, estimate_of(results).scores[0]
    if sample.weighted or np.isnan(sample.design.endog).any():
        raise NoTwinError("care takes no weights and no gaps: compare one response at a time")
    scores.whitener.moments.fingerprint.check()
    settings = scores.settings
    options = arguments(lambda_=settings.lambda_, diagonal=settings.diagonal, verbose=False)
    each = f"function(y) care::carscore(X, y{options})"
    code = f"fit <- apply(matrix(y, nrow(X)), 2, {each}, simplify = FALSE)"
    return _adjusted(sample).then(code, {}, "care")


@rerun_of.register
def _(results: SLMResults | RefitResults) -> Rerun:
    fit: Regressions = estimate_of(results)
    _require_unweighted(fit.sample)
    model = _adjusted(fit.sample)
    for fingerprint in fit.fingerprints:
        fingerprint.check()
    given = {"lambda_": fit.lambda_, "lambda_var": fit.lambda_var, "diagonal": fit.diagonal}
    code = f"fit <- care::slm(X, y, predlist{arguments(**given, verbose=False)})"
    if fit.sample.covariates is not None:
        code += "\nrest <- lm(given$y - given$X %*% fit$coefficients[, -1] ~ Z)"
    return model.then(code, {"predlist": tuple(each.columns + 1 for each in fit.models)}, "care")


_FDR = 'fdrtool::fdrtool(r, "correlation", plot = FALSE, verbose = FALSE)'
_PVALUES = "pbeta(r^2, 1/2, (length(y) - NCOL(cbind(1, Z)) - 1)/2, lower.tail = FALSE)"
_PRESCREENS = {
    "top": 'rank(-abs(r), ties.method = "first") <= level',
    "pvalue": f"{_PVALUES} <= level",
    "bh": f'p.adjust({_PVALUES}, "BH") <= level',
    "by": f'p.adjust({_PVALUES}, "BY") <= level',
    "qvalue": f"{_FDR}$qval <= level",
    "lfdr": f"{_FDR}$lfdr < level",
    "fndr": f"{_FDR}$lfdr < level",
    "hc": f"{_PVALUES} <= fdrtool::hc.thresh({_PVALUES}, 0.1, plot = FALSE)",
}


@rerun_of.register
def _(results: CrossValidationResults) -> Rerun:
    record = estimate_of(results)
    seed, recipe = seeding(record.seed, "a cross-validation"), record.recipe
    if not isinstance(recipe, CARRecipe):
        raise NoTwinError(f"R's packages do not cross-validate {recipe.method} scores")
    _require_unweighted(record.sample)
    inputs: dict[str, Any] = {"sizes": record.sizes}
    packages: tuple[str, ...] = ("care", "crossval")
    kept = "seq_len(ncol(X))"
    if (rule := recipe.prescreen) is not None:
        if rule.name not in _PRESCREENS or (recipe.settings.null != "beta" and rule.k is None):
            raise NoTwinError(f"R's packages have no prescreening by {rule.name}")
        kept = f"{{r <- c(cor(X, y)); which({_PRESCREENS[rule.name]})}}"
        inputs["level"] = rule.k or rule.alpha
        packages += ("fdrtool",) * ("fdrtool" in kept)
    scoring = arguments(
        lambda_=recipe.settings.lambda_, diagonal=recipe.settings.diagonal, verbose=False
    )
    fitting = arguments(
        lambda_=recipe.settings.lambda_, lambda_var=recipe.lambda_var, verbose=False
    )
    repeats, folds = record.losses.shape[1:3]
    data = "losses, X, y" if record.sample.covariates is None else "adjusted, cbind(1, Z, X), y"
    code = f"""losses <- function(X, y, X.test, y.test) {{
  kept <- {kept}
  if (length(kept)) kept <- kept[order(-care::carscore(X[, kept, drop = FALSE], y{scoring})^2)]
  models <- care::slm(X, y, lapply(sizes, utils::head, x = kept){fitting})
  colMeans((predict(models, X.test, verbose = FALSE) - y.test)^2)
}}
{seed}
fit <- crossval::crossval({data}{arguments(K=folds, B=repeats, verbose=False)})"""
    if record.sample.covariates is not None:
        code = f"{_ADJUSTED_FOLD}\n{code}"
    return model_in_r(record.sample).then(code, inputs, *packages)
