"""Each output of a relative-importance result beside its slot in relaimpo's answer."""

from pycare.importance.bootstrap import BootstrapResults
from pycare.importance.results import RelativeImportanceResults
from pycare.importance.sampled import SampledLmg, error_bound
from pycare.importance.shares import Shares
from pycare.rbridge.outputs import TOLERANCE, Output, outputs_of
from pycare.rbridge.relaimpo.slots import column_order, interval_slots, share_slots
from pycare.rstyle.relaimpo import booteval_relimp
from pycare.rstyle.relimp_results import BootEvalResults

BOOTSTRAP_TOLERANCE = 1e-9


@outputs_of.register
def _(results: RelativeImportanceResults) -> list[Output]:
    outputs, lmg = _estimates(results), results._decompose.lmg
    if lmg is not None and not isinstance(lmg, SampledLmg):
        averages = results.average_coefficients.iloc[column_order(results)]
        outputs.append(Output("average_coefficients", averages, "fit@ave.coeffs", has_units=True))
    return outputs


@outputs_of.register
def _(results: BootstrapResults) -> list[Output]:
    return outputs_of(booteval_relimp(results))


@outputs_of.register
def _(results: BootEvalResults) -> list[Output]:
    resampled = results._boot._replicates
    variances = resampled.response_variance * results.var_y
    return [
        *_estimates(results),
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
            for slot, ours in interval_slots(results).items()
        ),
    ]


def _estimates(results: Shares) -> list[Output]:
    lmg = results._decompose.lmg
    outputs = [
        Output("rsquared", results.rsquared, "fit@R2"),
        Output("rsquared_decomposed", results.rsquared_decomposed, "fit@R2.decomp"),
        Output("var_y", results._association.deviations[-1] ** 2, "fit@var.y", has_units=True),
    ]
    for slot, ours in share_slots(results).items():
        tolerance = TOLERANCE
        if isinstance(lmg, SampledLmg) and slot in ("lmg", "lmg.diff"):
            tolerance += 2 * error_bound(lmg.covariance)
        outputs.append(Output(slot.replace(".", " "), ours, _slot(slot), tolerance))
    return outputs


def _slot(name: str) -> str | None:
    return None if name.startswith("pmvd") else f"fit@{name}"
