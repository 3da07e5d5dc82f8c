"""Each output of a relative-importance result beside its slot in relaimpo's answer."""

import numpy as np

from pycare.games.sampled import SampledShapley, error_bound
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.estimate import ImportanceEstimate
from pycare.importance.least_squares import LeastSquares
from pycare.importance.results import RelativeImportanceResults
from pycare.rbridge.measures import share_outputs
from pycare.rbridge.outputs import TOLERANCE, Output, outputs_of
from pycare.rbridge.relaimpo.slots import (
    column_order,
    evaluated,
    interval_slots,
    player_order,
    share_slots,
)
from pycare.report.results import estimate_of
from pycare.rstyle.relimp_results import BootEvalEstimate, BootEvalResults

BOOTSTRAP_TOLERANCE = 1e-9


@outputs_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> list[Output]:
    estimate = estimate_of(results)
    if not isinstance(estimate.measure, LeastSquares):
        return share_outputs(estimate)
    if estimate.imputations:
        return [Output("rsquared", estimate.rsquared, "fit@R2"), *_means(estimate)]
    outputs, lmg = _estimates(estimate), estimate.decomposition.lmg
    if lmg is not None and not isinstance(lmg, SampledShapley):
        averages = results.average_coefficients.iloc[column_order(estimate)]
        outputs.append(Output("average_coefficients", averages, "fit@ave.coeffs", has_units=True))
    return outputs


@outputs_of.register
def _(results: BootstrapResults) -> list[Output]:
    return outputs_of(evaluated(results))


@outputs_of.register
def _(results: BootEvalResults) -> list[Output]:
    estimate = estimate_of(results)
    boot, intervals = estimate.boot, interval_slots(estimate)
    if estimate.imputations:  # relaimpo keeps neither their replicates nor their ranks
        pooled = {"var_y": results.var_y, "R2": results.R2, "R2_decomp": results.R2_decomp}
        outputs = _means(estimate) + [
            Output(name, ours, f"fit@est[{i}]", has_units=i == 1)
            for i, (name, ours) in enumerate(pooled.items(), 1)
        ]
        intervals = {k: v for k, v in intervals.items() if "rank" not in k and "boot" not in k}
    else:
        rsquared, in_r = boot.replicates.rsquared, "c(fit@R2.boot, fit@R2.decomp.boot)"
        outputs = [
            *_estimates(estimate),
            Output("R2 replicates", rsquared, in_r, BOOTSTRAP_TOLERANCE),
        ]
    outputs += _standard_errors(estimate) if boot.strata else [_variances(results)]
    # R has t limits for imputations, and no others.
    same_limits = (estimate.method == "t") == bool(estimate.imputations)
    for slot, ours in intervals.items():
        known = _slot(slot) if same_limits or "boot" in slot or "rank" in slot else None
        outputs.append(Output(slot.replace(".", " "), ours, known, BOOTSTRAP_TOLERANCE))
    return outputs


def _variances(results: BootEvalResults) -> Output:
    """Not for a survey, where R takes a row drawn twice for one row of twice the weight."""
    ours = estimate_of(results).boot.replicates.response_variance * results.var_y
    return Output("var_y replicates", ours, "fit@var.y.boot", BOOTSTRAP_TOLERANCE, has_units=True)


def _standard_errors(estimate: BootEvalEstimate) -> list[Output]:
    errors = estimate.boot.errors(np.asarray)[0][:, player_order(estimate)]
    in_r = 'sqrt(diag(fit@vcov))[endsWith(names(fit@est), ".{}")]'
    return [
        Output(f"{metric} bse", ours, _slot(metric) and in_r.format(metric), BOOTSTRAP_TOLERANCE)
        for metric, ours in zip(estimate.metrics, errors, strict=True)
    ]


def _means(estimate: ImportanceEstimate) -> list[Output]:
    return [output for output in _shares(estimate) if "rank" not in output.name]


def _estimates(estimate: ImportanceEstimate) -> list[Output]:
    return [
        Output("rsquared", estimate.rsquared, "fit@R2"),
        Output("rsquared_decomposed", estimate.rsquared_decomposed, "fit@R2.decomp"),
        Output("var_y", estimate.least_squares.deviations[-1] ** 2, "fit@var.y", has_units=True),
        *_shares(estimate),
    ]


def _shares(estimate: ImportanceEstimate) -> list[Output]:
    lmg, outputs = estimate.decomposition.lmg, []
    for slot, ours in share_slots(estimate).items():
        tolerance = TOLERANCE
        if isinstance(lmg, SampledShapley) and slot in ("lmg", "lmg.diff"):
            tolerance += 2 * error_bound(lmg.covariance)
        outputs.append(Output(slot.replace(".", " "), ours, _slot(slot), tolerance))
    return outputs


def _slot(name: str) -> str | None:
    return None if name.startswith("pmvd") else f"fit@{name}"
