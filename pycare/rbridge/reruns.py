"""The R code that repeats an analysis, and leaves its answer in ``fit``."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from pycare.car.path import SLMResults
from pycare.car.refit import RefitResults
from pycare.car.regression import Regression
from pycare.car.results import CARResults
from pycare.car.validation import CrossValidationResults
from pycare.core.errors import DataUnavailableError, InputError
from pycare.design.sample import Sample
from pycare.fdr.results import FdrResults
from pycare.rbridge.models import Rerun, model_in_r
from pycare.resampling.streams import RSeed


class NoTwinError(Exception):
    """R's packages cannot do this analysis."""


@singledispatch
def rerun_of(results: object) -> Rerun:
    raise InputError(
        f"R has no counterpart of {type(results).__name__}: compare takes CAR, slm, refit, "
        "cross-validation, fdr, relative-importance and bootstrap results"
    )


def arguments(**options: object) -> str:
    """Numbers and flags as further R arguments; None leaves R its default."""
    given = {name.strip("_").replace("_", "."): v for name, v in options.items() if v is not None}
    return "".join(f", {name} = {_literal(value)}" for name, value in given.items())


def seeding(seed: RSeed | None, what: str) -> str:
    if seed is None:
        raise InputError(f"R can repeat {what} only if it was seeded with rng=RSeed(...)")
    return f"set.seed({seed.seed})"


def _literal(value: Any) -> str:
    return str(value).upper() if isinstance(value, bool) else repr(float(value)).removesuffix(".0")


def _require_unweighted(sample: Sample) -> None:
    if sample.weighted:
        raise NoTwinError("care's slm takes no weights")


@rerun_of.register
def _(results: CARResults) -> Rerun:
    scores = results._scores
    scores.shrunk.moments.check_unchanged()
    model = model_in_r(results._sample)
    if not results._sample.weighted:
        options = arguments(lambda_=scores.given_lambda, diagonal=scores.diagonal, verbose=False)
        return model.then(f"fit <- care::carscore(X, y{options})", {}, "care")
    estimate = "corpcor::estimate.lambda(cbind(y, X), w, verbose = FALSE)"
    scored = "corpcor::crossprod.powcor.shrink(X, cbind(rho), -1/2, lambda, w, verbose = FALSE)"
    code = f"""# care takes no weights, so the scores are put together from corpcor.
lambda <- {estimate if scores.given_lambda is None else _literal(scores.lambda_)}
rho <- apply(X, 2, function(x) cov.wt(cbind(x, y), w, cor = TRUE)$cor[1, 2])
fit <- structure((1 - lambda) * {"rho" if scores.diagonal else scored}, lambda = lambda)"""
    return model.then(code, {}, "corpcor")


def _slm(sample: Sample, models: Sequence[Regression], given: tuple[Any, Any, bool]) -> Rerun:
    _require_unweighted(sample)
    options = arguments(lambda_=given[0], lambda_var=given[1], diagonal=given[2], verbose=False)
    for fit in models:
        x = sample.design.exog.take(columns=fit.columns).to_numpy()
        if not (abs(x.mean(axis=0) - fit.centre) <= 1e-10 * abs(x).max(axis=0)).all():
            raise DataUnavailableError("X has changed since the fit: fit again")
    inputs = {"predlist": tuple(fit.columns + 1 for fit in models)}
    return model_in_r(sample).then(f"fit <- care::slm(X, y, predlist{options})", inputs, "care")


@rerun_of.register
def _(results: SLMResults) -> Rerun:
    return _slm(results._sample, results._regressions, results._given)


@rerun_of.register
def _(results: RefitResults) -> Rerun:
    return _slm(results._sample, [results._regression], (*results._given, False))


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
    seed, recipe = seeding(results._seed, "a cross-validation"), results._recipe
    _require_unweighted(results._sample)
    inputs: dict[str, Any] = {"sizes": results._sizes}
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
    repeats, folds, _ = results._losses.shape
    code = f"""losses <- function(X, y, X.test, y.test) {{
  kept <- {kept}
  if (length(kept)) kept <- kept[order(-care::carscore(X[, kept, drop = FALSE], y{scoring})^2)]
  models <- care::slm(X, y, lapply(sizes, utils::head, x = kept){fitting})
  colMeans((predict(models, X.test, verbose = FALSE) - y.test)^2)
}}
{seed}
fit <- crossval::crossval(losses, X, y{arguments(K=folds, B=repeats, verbose=False)})"""
    return model_in_r(results._sample).then(code, inputs, *packages)


@rerun_of.register
def _(results: FdrResults) -> Rerun:
    rates = results._rates
    options = arguments(pct0=rates.pct0, plot=False, verbose=False)
    choices = f'"{rates.statistic}", cutoff.method = "{rates.cutoff_method}"'
    x = rates.x[~np.isnan(rates.x)]
    return Rerun(f"fit <- fdrtool::fdrtool(x, {choices}{options})", {"x": x}, ("fdrtool",))
