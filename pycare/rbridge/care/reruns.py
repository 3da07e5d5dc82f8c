"""The calls of care that repeat an analysis."""

from typing import Any

from pycare.car.estimates import Regressions
from pycare.car.path import SLMResults
from pycare.car.recipe import CARRecipe
from pycare.car.refit import RefitResults
from pycare.car.results import CARResults
from pycare.design.sample import Sample
from pycare.rbridge.models import Rerun, model_in_r
from pycare.rbridge.reruns import NoTwinError, arguments, literal, rerun_of, seeding
from pycare.report.results import estimate_of
from pycare.selection.validation import CrossValidationResults


def _require_unweighted(sample: Sample) -> None:
    if sample.weighted:
        raise NoTwinError("care's slm takes no weights")


@rerun_of.register
def _(results: CARResults) -> Rerun:
    sample, scores = estimate_of(results).sample, estimate_of(results).scores
    scores.whitener.moments.fingerprint.check()
    model = model_in_r(sample)
    if not sample.weighted:
        options = arguments(lambda_=scores.given_lambda, diagonal=scores.diagonal, verbose=False)
        return model.then(f"fit <- care::carscore(X, y{options})", {}, "care")
    estimate = "corpcor::estimate.lambda(cbind(y, X), w, verbose = FALSE)"
    scored = "corpcor::crossprod.powcor.shrink(X, cbind(rho), -1/2, lambda, w, verbose = FALSE)"
    code = f"""# care takes no weights, so the scores are put together from corpcor.
lambda <- {estimate if scores.given_lambda is None else literal(scores.lambda_)}
rho <- apply(X, 2, function(x) cov.wt(cbind(x, y), w, cor = TRUE)$cor[1, 2])
fit <- structure((1 - lambda) * {"rho" if scores.diagonal else scored}, lambda = lambda)"""
    return model.then(code, {}, "corpcor")


@rerun_of.register
def _(results: SLMResults | RefitResults) -> Rerun:
    fit: Regressions = estimate_of(results)
    _require_unweighted(fit.sample)
    model = model_in_r(fit.sample)
    for fingerprint in fit.fingerprints:
        fingerprint.check()
    given = {"lambda_": fit.lambda_, "lambda_var": fit.lambda_var, "diagonal": fit.diagonal}
    code = f"fit <- care::slm(X, y, predlist{arguments(**given, verbose=False)})"
    return model.then(code, {"predlist": tuple(each.columns + 1 for each in fit.models)}, "care")


_FDR = 'fdrtool::fdrtool(r, "correlation", plot = FALSE, verbose = FALSE)'
_PVALUES = "pbeta(r^2, 1/2, (length(y) - 2)/2, lower.tail = FALSE)"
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
        if rule.name not in _PRESCREENS:
            raise NoTwinError(f"R's packages have no prescreening by {rule.name}")
        kept = f"{{r <- c(cor(X, y)); which({_PRESCREENS[rule.name]})}}"
        inputs["level"] = rule.k or rule.alpha
        packages += ("fdrtool",) * ("fdrtool" in kept)
    scoring = arguments(lambda_=recipe.lambda_, diagonal=recipe.diagonal, verbose=False)
    fitting = arguments(lambda_=recipe.lambda_, lambda_var=recipe.lambda_var, verbose=False)
    repeats, folds = record.losses.shape[1:3]
    code = f"""losses <- function(X, y, X.test, y.test) {{
  kept <- {kept}
  if (length(kept)) kept <- kept[order(-care::carscore(X[, kept, drop = FALSE], y{scoring})^2)]
  models <- care::slm(X, y, lapply(sizes, utils::head, x = kept){fitting})
  colMeans((predict(models, X.test, verbose = FALSE) - y.test)^2)
}}
{seed}
fit <- crossval::crossval(losses, X, y{arguments(K=folds, B=repeats, verbose=False)})"""
    return model_in_r(record.sample).then(code, inputs, *packages)
