"""The twins of CAR scores, regressions and their cross-validation in R's care."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pycare.car.fit import CARRecipe, Regressions
from pycare.car.multi_results import MultiCARResults
from pycare.car.regression_results import RefitResults, SLMResults
from pycare.car.results import CARResults
from pycare.core.errors import InputError
from pycare.design.schema import Schema
from pycare.rbridge.models import model_in_r
from pycare.rbridge.session import as_r, as_r_matrix, labels, missing_packages, with_attributes
from pycare.rbridge.twins import (
    NoTwinError,
    Output,
    Rerun,
    arguments,
    literal,
    object_of,
    outputs_of,
    rerun_of,
    seeding,
)
from pycare.report.results import Estimate, estimate_of
from pycare.selection.crossval import CrossValidationResults, Validation, cross_validate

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


def _adjusted(estimate: Estimate) -> Rerun:
    """The model, with y and X replaced by lm's residuals if there are covariates."""
    model = model_in_r(estimate.design.get())
    return model if estimate.schema.covariates is None else model.then(_RESIDUALS, {})


def _require_unweighted(schema: Schema) -> None:
    if schema.weighted:
        raise NoTwinError("care's slm takes no weights")


@rerun_of.register
def _(results: CARResults) -> Rerun:
    schema, scores = estimate_of(results).schema, estimate_of(results).scores
    model = _adjusted(estimate_of(results))
    if not schema.weighted:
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
    schema, scores = estimate_of(results).schema, estimate_of(results).scores[0]
    if schema.weighted or np.isnan(estimate_of(results).design.unchecked().data.y).any():
        raise NoTwinError("care takes no weights and no gaps: compare one response at a time")
    settings = scores.settings
    options = arguments(lambda_=settings.lambda_, diagonal=settings.diagonal, verbose=False)
    each = f"function(y) care::carscore(X, y{options})"
    code = f"fit <- apply(matrix(y, nrow(X)), 2, {each}, simplify = FALSE)"
    return _adjusted(estimate_of(results)).then(code, {}, "care")


@rerun_of.register
def _(results: SLMResults | RefitResults) -> Rerun:
    fit: Regressions = estimate_of(results)
    _require_unweighted(fit.schema)
    model = _adjusted(fit)
    given = {"lambda_": fit.lambda_, "lambda_var": fit.lambda_var, "diagonal": fit.diagonal}
    code = f"fit <- care::slm(X, y, predlist{arguments(**given, verbose=False)})"
    if fit.schema.covariates is not None:
        code += "\nrest <- lm(given$y - given$X %*% fit$coefficients[, -1] ~ Z)"
    return model.then(code, {"predlist": tuple(each.columns + 1 for each in fit.models)}, "care")


_FDR = 'fdrtool::fdrtool(r, "correlation", plot = FALSE, verbose = FALSE)'
_PVALUES = "pbeta(r^2, 1/2, (length(y) - NCOL(cbind(1, Z)) - 1)/2, lower.tail = FALSE)"
_PRESCREENS = {
    "top": 'rank(-abs(r), ties.method = "first") <= level',
    "pvalue": f"{_PVALUES} <= level",
    "bh": f'p.adjust({_PVALUES}, "BH") <= level',
    "by": f'p.adjust({_PVALUES}, "BY") <= level',
    "qvalue": f'{_FDR}$qval <= level & any(p.adjust({_PVALUES}, "BH") <= level)',
    "lfdr": f"{_FDR}$lfdr < level",
    "fndr": f"{_FDR}$lfdr < level",
    "hc": f"{_PVALUES} <= fdrtool::hc.thresh({_PVALUES}, 0.1, plot = FALSE)",
}


def _is_as_under_beta(record: Validation, recipe: CARRecipe) -> bool:
    """Whether no training set's prescreen depended on the saddlepoint."""
    if recipe.settings.null == "beta":
        return True
    beta = replace(recipe, settings=replace(recipe.settings, null="beta"))
    repeats, folds = record.losses.shape[1:3]
    again = cross_validate(record, beta, record.sizes, folds, repeats, record.seed)
    return np.allclose(again.losses, record.losses, rtol=1e-12, atol=0)


@rerun_of.register
def _(results: CrossValidationResults) -> Rerun:
    record = estimate_of(results)
    seed, recipe = seeding(record.seed, "a cross-validation"), record.recipe
    if not isinstance(recipe, CARRecipe):
        raise NoTwinError(f"R's packages do not cross-validate {recipe.method} scores")
    _require_unweighted(record.schema)
    inputs: dict[str, Any] = {"sizes": record.sizes}
    packages: tuple[str, ...] = ("care", "crossval")
    kept = "seq_len(ncol(X))"
    if (rule := recipe.prescreen) is not None:
        if rule.name not in _PRESCREENS:
            raise NoTwinError(f"R's packages have no prescreening by {rule.name}")
        if rule.k is None and not _is_as_under_beta(record, recipe):
            raise NoTwinError('R\'s packages cannot prescreen by the saddlepoint: fit(null="beta")')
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
    data = "losses, X, y" if record.schema.covariates is None else "adjusted, cbind(1, Z, X), y"
    code = f"""losses <- function(X, y, X.test, y.test) {{
  kept <- {kept}
  if (length(kept)) kept <- kept[order(-care::carscore(X[, kept, drop = FALSE], y{scoring})^2)]
  models <- care::slm(X, y, lapply(sizes, utils::head, x = kept){fitting})
  colMeans((predict(models, X.test, verbose = FALSE) - y.test)^2)
}}
{seed}
fit <- crossval::crossval({data}{arguments(K=folds, B=repeats, verbose=False)})"""
    if record.schema.covariates is not None:
        code = f"{_ADJUSTED_FOLD}\n{code}"
    return model_in_r(record.design.get()).then(code, inputs, *packages)


@outputs_of.register
def _(results: CARResults) -> list[Output]:
    schema, scores = estimate_of(results).schema, estimate_of(results).scores
    weighted, is_plain = schema.weighted, scores.lambda_ == 0 and scores.rank == len(results)
    has_null = is_plain and not weighted and scores.null == "beta"
    lost = "2" if schema.covariates is None else "ncol(Z) - 2"
    beta_tail = f"pbeta(c(fit)^2, 1/2, (length(y) - {lost})/2, lower.tail = FALSE)"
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


@object_of.register
def _(results: CARResults) -> Any:
    missing_packages(["corpcor"])  # loads its print method, if it is there
    attributes = {
        "names": labels(results.scores.index),
        "class": "shrinkage",
        "lambda": results.lambda_,
        "lambda.estimated": estimate_of(results).scores.settings.lambda_ is None,
    }
    return with_attributes(results.scores.to_numpy(), **attributes)


@object_of.register
def _(results: SLMResults) -> Any:
    missing_packages(["care"])  # loads its predict method, if it is there
    models = labels(results.R2.index)
    fields = {
        "regularization": as_r_matrix(
            results.regularization.set_axis(["lambda", "lambda.var"], axis=1)
        ),
        "std.coefficients": as_r_matrix(results.std_coefficients),
        "coefficients": as_r_matrix(results.coefficients),
        "numpred": with_attributes(results.numpred, names=models),
        "R2": with_attributes(results.R2, names=models),
        "sd.resid": with_attributes(results.sd_resid, names=models),
    }
    return with_attributes(fields, **{"class": "slm"})


@object_of.register
def _(results: RefitResults) -> Any:
    if estimate_of(results).of_covariates is not None:
        raise InputError("R's slm has no covariates: convert the refit's to_frame()")
    return object_of(SLMResults(estimate_of(results)))


@object_of.register
def _(results: CrossValidationResults) -> Any:
    frame, by_fold = results.to_frame(), estimate_of(results).losses[0]
    repeats, folds, _ = by_fold.shape
    rows = [f"B{b + 1}.F{k + 1}" for b in range(repeats) for k in range(folds)]
    losses = pd.DataFrame(by_fold.reshape(len(rows), -1), rows, frame.index)
    return as_r({"stat.cv": as_r_matrix(losses), "stat": frame["mse"], "stat.se": frame["se_r"]})
