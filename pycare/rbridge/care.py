"""The twins of CAR scores, regressions and their cross-validation in R's care."""

from dataclasses import replace
from typing import Any

import numpy as np

from pycare.car.fit import CARRecipe, Regressions
from pycare.car.multi_results import MultiCARResults
from pycare.car.regression_results import RefitResults, SLMResults
from pycare.car.results import CARResults
from pycare.design.schema import Schema
from pycare.rbridge.code import call, indented, literal, positions
from pycare.rbridge.models import shrinkage_model
from pycare.rbridge.twins import NoTwinError, Output, Twin, outputs_of, seeding, twin_of
from pycare.report.results import Estimate, estimate_of
from pycare.selection.crossval import CrossValidationResults, Validation, cross_validate


def _adjusted(estimate: Estimate) -> Twin:
    """The model, with y and X replaced by lm's residuals if there are covariates."""
    design = estimate.design.get()
    model = shrinkage_model(design)
    if design.covariates is None:
        return model
    weights = ", weights = w" * design.schema.weighted
    return model.then(
        "given <- list(y = y, X = X)" * isinstance(estimate, Regressions),
        f"y <- resid(lm(y ~ Z{weights}))",
        f"X[] <- resid(lm(X ~ Z{weights}))",
    )


def _require_unweighted(schema: Schema) -> None:
    if schema.weighted:
        raise NoTwinError("care's slm takes no weights")


def _carscore(settings: Any, weighted: bool = False) -> str:
    options = {"lambda_": settings.lambda_, "diagonal": settings.diagonal or None}
    if weighted:
        return call("weighted_carscore", ["X", "y", "w"], **options)
    return call("care::carscore", ["X", "y"], **options, verbose=False)


@twin_of.register
def _(results: CARResults) -> Twin:
    record = estimate_of(results)
    return _adjusted(record).then(
        f"fit <- {_carscore(record.scores.settings, record.schema.weighted)}",
        'rho <- attr(fit, "correlations")' * record.schema.weighted,
    )


@twin_of.register
def _(results: MultiCARResults) -> Twin:
    record = estimate_of(results)
    if record.schema.weighted or np.isnan(record.design.unchecked().data.y).any():
        raise NoTwinError("care takes no weights and no gaps: pass one response at a time")
    each = f"function(y) {_carscore(record.scores[0].settings)}"
    return _adjusted(record).then(f"fit <- lapply(data.frame(y), {each})")


@twin_of.register
def _(results: SLMResults | RefitResults) -> Twin:
    fit: Regressions = estimate_of(results)
    _require_unweighted(fit.schema)
    given = {"lambda_": fit.lambda_, "lambda_var": fit.lambda_var, "diagonal": fit.diagonal or None}
    models = [positions(each.columns) if len(each.columns) else "integer()" for each in fit.models]
    rest = "rest <- lm(given$y - given$X %*% fit$coefficients[, -1] ~ Z)"
    return _adjusted(fit).then(
        f"predlist <- {call('list', models)}",
        f"fit <- {call('care::slm', ['X', 'y', 'predlist'], **given, verbose=False)}",
        "" if fit.schema.covariates is None else rest,
    )


_FDR = 'fdrtool::fdrtool(r, "correlation", plot = FALSE, verbose = FALSE)'
_PRESCREENS = {
    "top": 'rank(-abs(r), ties.method = "first") <= {}',
    "pvalue": "p <= {}",
    "bh": 'p.adjust(p, "BH") <= {}',
    "by": 'p.adjust(p, "BY") <= {}',
    "qvalue": _FDR + '$qval <= {0} & any(p.adjust(p, "BH") <= {0})',
    "lfdr": _FDR + "$lfdr < {}",
    "fndr": _FDR + "$lfdr < {}",
    "hc": "p <= fdrtool::hc.thresh(p, 0.1, plot = FALSE)",
}


def _is_as_under_beta(record: Validation, recipe: CARRecipe) -> bool:
    """Whether no training set's prescreen depended on the saddlepoint."""
    if recipe.settings.null == "beta":
        return True
    beta = replace(recipe, settings=replace(recipe.settings, null="beta"))
    repeats, folds = record.losses.shape[1:3]
    again = cross_validate(record, beta, record.sizes, folds, repeats, record.seed, None)
    return np.allclose(again.losses, record.losses, rtol=1e-12, atol=0)


def _screen(record: Validation, recipe: CARRecipe) -> str:
    """The body of the function that gives the columns to keep."""
    if (rule := recipe.prescreen) is None:
        return "seq_len(ncol(X))"
    if rule.name not in _PRESCREENS:
        raise NoTwinError(f"R's packages have no prescreening by {rule.name}")
    if rule.k is None and not _is_as_under_beta(record, recipe):
        raise NoTwinError('R\'s packages cannot prescreen by the saddlepoint: fit(null="beta")')
    kept = _PRESCREENS[rule.name].format(rule.k or rule.alpha)
    body = indented("r <- c(cor(X, y))", f"p <- {_pvalues('r', record.schema)}", f"which({kept})")
    return f"{{\n{body}\n}}"


def _pvalues(scores: str, schema: Schema) -> str:
    lost = "2" if schema.covariates is None else "ncol(Z) - 2"
    return f"pbeta({scores}^2, 1/2, (length(y) - {lost})/2, lower.tail = FALSE)"


@twin_of.register
def _(results: CrossValidationResults) -> Twin:
    record = estimate_of(results)
    seed, recipe = seeding(record.seed, "a cross-validation"), record.recipe
    if not isinstance(recipe, CARRecipe):
        raise NoTwinError(f"R's packages do not cross-validate {recipe.method} scores")
    _require_unweighted(record.schema)
    if record.n_clusters:
        raise NoTwinError("R's crossval takes no clusters")
    shrinkage = {"lambda_": recipe.settings.lambda_, "lambda_var": recipe.lambda_var}
    refit = call("care::slm", ["X", "y", "predlist"], **shrinkage, verbose=False)
    errors, x = "fold_errors", "X"
    if record.schema.covariates is not None:
        errors, x = "adjusted_fold_errors", "cbind(1, Z, X)"
    repeats, folds = record.losses.shape[1:3]
    fit = call("crossval::crossval", [errors, x, "y"], K=folds, B=repeats, verbose=False)
    return shrinkage_model(record.design.get()).then(
        f"sizes <- {literal(list(record.sizes))}",
        f"screen <- function(X, y) {_screen(record, recipe)}",
        f"score <- function(X, y) {_carscore(recipe.settings)}",
        f"refit <- function(X, y, predlist) {refit}",
        seed,
        f"fit <- {fit}",
    )


@outputs_of.register
def _(results: CARResults) -> list[Output]:
    schema, scores = estimate_of(results).schema, estimate_of(results).scores
    weighted, is_plain = schema.weighted, scores.lambda_ == 0 and scores.rank == len(results)
    has_null = is_plain and not weighted and scores.null == "beta"
    beta_tail = _pvalues("c(fit)", schema)
    return [
        Output("scores", results.scores, "fit"),
        Output("importance", results.importance, "fit^2"),
        Output("rsquared", results.rsquared, "sum(fit^2)"),
        Output("lambda_", results.lambda_, 'attr(fit, "lambda")'),
        Output("correlations", results.correlations, "rho" if weighted else "cor(X, y)"),
        Output("pvalues", results.pvalues if has_null else None, beta_tail if has_null else None),
    ]


@outputs_of.register
def _(results: MultiCARResults) -> list[Output]:
    return [
        Output("scores", results.scores, "sapply(fit, c)"),
        Output("importance", results.importance, "sapply(fit, c)^2"),
        Output("rsquared", results.rsquared, "sapply(fit, function(s) sum(s^2))"),
        Output("lambda_", results.lambda_, 'sapply(fit, attr, "lambda")'),
        Output("pvalues", None, None),
    ]


_PREDICTIONS = "predict(fit, X, verbose = FALSE)"


@outputs_of.register
def _(results: SLMResults) -> list[Output]:
    x = estimate_of(results).design.unchecked().data.x
    return [
        Output("coefficients", results.coefficients, "fit$coefficients", has_units=True),
        Output("std_coefficients", results.std_coefficients, "fit$std.coefficients"),
        Output("R2", results.R2, "fit$R2"),
        # As a variance, since near an exact fit the root would blow rounding up to 1e-8.
        Output("sd_resid", results.sd_resid**2, "fit$sd.resid^2", has_units=True),
        Output("numpred", results.numpred, "fit$numpred"),
        Output("regularization", results.regularization, "fit$regularization"),
        Output("predict", results.predict(x), _PREDICTIONS, has_units=True),
    ]


@outputs_of.register
def _(results: RefitResults) -> list[Output]:
    schema, used = estimate_of(results).schema, "[, c(1, 1 + predlist[[1]])]"
    params, fitted = f"fit$coefficients{used}", _PREDICTIONS
    if schema.covariates is not None:
        params = f"c(coef(rest)[1], {params}[-1], coef(rest)[-1])"
        fitted = "given$y - resid(rest)"
    fitted += " + offset" * (estimate_of(results).design.unchecked().data.offset is not None)
    shrunk = results.to_frame()["std_coef"].iloc[: estimate_of(results).models[0].size + 1]
    return [
        Output("params", results.params, params, has_units=True),
        Output("std_coef", shrunk, f"fit$std.coefficients{used}"),
        Output("rsquared_shrunk", results.rsquared_shrunk, "fit$R2"),
        Output("sd_resid", results.sd_resid**2, "fit$sd.resid^2", has_units=True),
        Output("lambda_", results.lambda_, "fit$regularization[1]"),
        Output("lambda_var", results.lambda_var, "fit$regularization[2]"),
        Output("fittedvalues", results.fittedvalues, fitted, has_units=True),
        Output("rsquared", results.rsquared, None),
    ]


@outputs_of.register
def _(results: CrossValidationResults) -> list[Output]:
    frame, losses = results.to_frame(), estimate_of(results).losses
    return [
        Output("losses", losses.reshape(-1, len(frame)), "fit$stat.cv", has_units=True),
        Output("mse", frame["mse"], "fit$stat", has_units=True),
        Output("se_r", frame["se_r"], "fit$stat.se", has_units=True),
        Output("se", frame["se"], None),
    ]
