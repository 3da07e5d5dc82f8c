"""Each output of a result beside its place in R's answer, for `compare` and the parity cases.

The R expressions read R's answer as ``fit``, and the data as ``X`` and ``y``.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from pycare.car.path import SLMResults
from pycare.car.refit import RefitResults
from pycare.car.results import CARResults
from pycare.car.validation import CrossValidationResults
from pycare.core.types import FloatArray
from pycare.fdr.results import FdrResults
from pycare.rbridge.session import evaluate
from pycare.rbridge.vectors import floats

TOLERANCE = 1e-10
# The likelihood of the null's scale is flat at its top, so rounding moves both sides' searches.
FDR_TOLERANCES = {"pvalue": TOLERANCE, "normal": 1e-7, "correlation": 1e-4}
# R differentiates numerically, and is itself 2e-7 off the exact standard error of sd.
SD_SE_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Output:
    name: str
    ours: Any
    in_r: str | None  # None if R does not have it
    tolerance: float = TOLERANCE
    has_units: bool = False

    def allowance(self, theirs: FloatArray) -> float:
        """The tolerance is relative to R's largest value; to at least 1 if there are no units."""
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0 if self.has_units else 1)
        return self.tolerance * float(largest)

    def difference(self, theirs: FloatArray) -> float:
        """The largest; infinite if the lengths differ, or only one side has a number."""
        ours = np.asarray(self.ours, dtype=np.float64).ravel(order="F")
        if ours.shape != theirs.shape:
            return np.inf
        differ = ~((ours == theirs) | np.isnan(ours) & np.isnan(theirs))
        gaps = np.abs(ours[differ] - theirs[differ])
        return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))


def r_answers(
    code: str, inputs: Mapping[str, Any], packages: Iterable[str], outputs: Iterable[Output]
) -> dict[str, FloatArray]:
    """Run code that leaves ``fit``, and read the outputs that R has."""
    expressions = {output.name: output.in_r for output in outputs if output.in_r}
    answers = evaluate(f"{code}\nlist({', '.join(expressions.values())})", inputs, packages)
    return dict(zip(expressions, map(floats, answers), strict=True))


@singledispatch
def outputs_of(results: object) -> list[Output]:
    raise TypeError(f"R has no counterpart of {type(results).__name__}")


@outputs_of.register
def _(results: CARResults) -> list[Output]:
    scores, weighted = results._scores, results._sample.weighted
    has_null = scores.lambda_ == 0 and scores.rank == len(results) and not weighted
    beta_tail = "pbeta(c(fit)^2, 1/2, (length(y) - 2)/2, lower.tail = FALSE)"
    return [
        Output("scores", results.scores, "fit"),
        Output("importance", results.importance, "fit^2"),
        Output("rsquared", results.rsquared, "sum(fit^2)"),
        Output("lambda_", results.lambda_, 'attr(fit, "lambda")'),
        Output("correlations", results.correlations, "rho" if weighted else "cor(X, y)"),
        Output("pvalues", results.pvalues if has_null else None, beta_tail if has_null else None),
    ]


_PREDICTIONS = "predict(fit, X, verbose = FALSE)"


@outputs_of.register
def _(results: SLMResults) -> list[Output]:
    x = results._sample.design.exog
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
    used = "[, c(1, 1 + predlist[[1]])]"
    fitted = _PREDICTIONS + " + offset" * (results._sample.design.offset is not None)
    return [
        Output("params", results.params, f"fit$coefficients{used}", has_units=True),
        Output("std_coef", results.to_frame()["std_coef"], f"fit$std.coefficients{used}"),
        Output("rsquared_shrunk", results.rsquared_shrunk, "fit$R2"),
        Output("sd_resid", results.sd_resid**2, "fit$sd.resid^2", has_units=True),
        Output("lambda_", results.lambda_, "fit$regularization[1]"),
        Output("lambda_var", results.lambda_var, "fit$regularization[2]"),
        Output("fittedvalues", results.fittedvalues, fitted, has_units=True),
        Output("rsquared", results.rsquared, None),
    ]


@outputs_of.register
def _(results: CrossValidationResults) -> list[Output]:
    frame, losses = results.to_frame(), results._losses
    return [
        Output("losses", losses.reshape(-1, len(frame)), "fit$stat.cv", has_units=True),
        Output("mse", frame["mse"], "fit$stat", has_units=True),
        Output("se_r", frame["se_r"], "fit$stat.se", has_units=True),
        Output("se", frame["se"], None),
    ]


@outputs_of.register
def _(results: FdrResults) -> list[Output]:
    tolerance, frame = FDR_TOLERANCES[results.statistic], results.to_frame().dropna()
    outputs = [Output(name, frame[name], f"fit${name}", tolerance) for name in frame.columns[1:]]
    for position, (name, value) in enumerate(results.param.items(), 1):
        own = SD_SE_TOLERANCE if name == "sd_SE" else tolerance
        outputs.append(Output(name, value, f"fit$param[{position}]", own, name in ("sd", "sd_SE")))
    return outputs
