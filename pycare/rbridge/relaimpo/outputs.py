"""Each output of a relative-importance result beside its slot in relaimpo's answer."""

from pycare.games.sampled import SampledShapley, error_bound
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.estimate import ImportanceEstimate
from pycare.importance.least_squares import LeastSquares
from pycare.importance.results import RelativeImportanceResults
from pycare.rbridge.measures import share_outputs
from pycare.rbridge.outputs import TOLERANCE, Output, outputs_of
from pycare.rbridge.relaimpo.slots import column_order, interval_slots, share_slots
from pycare.report.results import estimate_of
from pycare.rstyle.relaimpo import booteval_relimp
from pycare.rstyle.relimp_results import BootEvalResults

BOOTSTRAP_TOLERANCE = 1e-9


@outputs_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> list[Output]:
    estimate = estimate_of(results)
    if not isinstance(estimate.measure, LeastSquares):
        return share_outputs(estimate)
    outputs, lmg = _estimates(estimate), estimate.decomposition.lmg
    if lmg is not None and not isinstance(lmg, SampledShapley):
        averages = results.average_coefficients.iloc[column_order(estimate)]
        outputs.append(Output("average_coefficients", averages, "fit@ave.coeffs", has_units=True))
    return outputs


@outputs_of.register
def _(results: BootstrapResults) -> list[Output]:
    return outputs_of(booteval_relimp(results))


@outputs_of.register
def _(results: BootEvalResults) -> list[Output]:
    estimate = estimate_of(results)
    resampled = estimate.boot.replicates
    variances = resampled.response_variance * results.var_y
    return [
        *_estimates(estimate),
        Output(
            "R2 replicates",
            resampled.rsquared,
            "c(fit@R2.boot, fit@R2.decomp.boot)",
            BOOTSTRAP_TOLERANCE,
        ),
        Output(
            "var_y replicates", variances, "fit@var.y.boot", BOOTSTRAP_TOLERANCE, has_units=True
        ),
        *(
            Output(slot.replace(".", " "), ours, _slot(slot), BOOTSTRAP_TOLERANCE)
            for slot, ours in interval_slots(estimate).items()
        ),
    ]


def _estimates(estimate: ImportanceEstimate) -> list[Output]:
    lmg = estimate.decomposition.lmg
    outputs = [
        Output("rsquared", estimate.rsquared, "fit@R2"),
        Output("rsquared_decomposed", estimate.rsquared_decomposed, "fit@R2.decomp"),
        Output("var_y", estimate.least_squares.deviations[-1] ** 2, "fit@var.y", has_units=True),
    ]
    for slot, ours in share_slots(estimate).items():
        tolerance = TOLERANCE
        if isinstance(lmg, SampledShapley) and slot in ("lmg", "lmg.diff"):
            tolerance += 2 * error_bound(lmg.covariance)
        outputs.append(Output(slot.replace(".", " "), ours, _slot(slot), tolerance))
    return outputs


def _slot(name: str) -> str | None:
    return None if name.startswith("pmvd") else f"fit@{name}"
