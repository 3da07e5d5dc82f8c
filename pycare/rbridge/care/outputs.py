"""Each output beside its place in care's answer."""

from pycare.car.multi_results import MultiCARResults
from pycare.car.path import SLMResults
from pycare.car.refit import RefitResults
from pycare.car.results import CARResults
from pycare.rbridge.outputs import Output, outputs_of
from pycare.report.results import estimate_of
from pycare.selection.validation import CrossValidationResults


@outputs_of.register
def _(results: CARResults) -> list[Output]:
    sample, scores = estimate_of(results).sample, estimate_of(results).scores
    weighted, is_plain = sample.weighted, scores.lambda_ == 0 and scores.rank == len(results)
    has_null = is_plain and not weighted and scores.settings.null == "beta"
    lost = "2" if sample.covariates is None else "ncol(Z) - 2"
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
    x = estimate_of(results).sample.design.exog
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
    sample, used = estimate_of(results).sample, "[, c(1, 1 + predlist[[1]])]"
    params, fitted = f"fit$coefficients{used}", _PREDICTIONS
    if sample.covariates is not None:
        params = f"c(coef(rest)[1], {params}[-1], coef(rest)[-1])"
        fitted = "given$y - resid(rest)"
    fitted += " + offset" * (sample.design.offset is not None)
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
