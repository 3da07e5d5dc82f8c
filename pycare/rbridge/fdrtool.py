"""The twin of an fdr fit in R's fdrtool: its call and its outputs."""

import pandas as pd

from pycare.fdr.results import FdrResults
from pycare.rbridge.code import call
from pycare.rbridge.twins import TOLERANCE, NoTwinError, Output, Twin, outputs_of, twin_of
from pycare.report.results import estimate_of

# The likelihood of the null's scale is flat at its top, so rounding moves both sides' searches.
FDR_TOLERANCES = {"pvalue": TOLERANCE, "normal": 1e-7, "correlation": 1e-4}
# R differentiates numerically, and is itself 2e-7 off the exact standard error of sd.
SD_SE_TOLERANCE = 1e-6


@twin_of.register
def _(results: FdrResults) -> Twin:
    rates = estimate_of(results).rates
    if rates.fit.eta0 == rates.largest_eta0 < 1:
        raise NoTwinError("fdrtool does not bound eta0 by the share of discoveries")
    options = {"cutoff_method": rates.cutoff_method, "pct0": rates.pct0, "plot": False}
    fit = call("fdrtool::fdrtool", ["d$x"], statistic=rates.statistic, **options, verbose=False)
    return Twin(pd.DataFrame({"x": rates.x}).dropna(ignore_index=True)).then(f"fit <- {fit}")


@outputs_of.register
def _(results: FdrResults) -> list[Output]:
    tolerance, frame = FDR_TOLERANCES[results.statistic], results.to_frame().dropna()
    both = {name: (frame[name], f"fit${name}") for name in frame.columns[1:]}
    if discovered := float(estimate_of(results).rates.discovered):
        # The local fdr of a discovery differs from R's by design.
        others = frame["pval"] > discovered
        both["lfdr"] = frame["lfdr"][others], f"fit$lfdr[rank(fit$pval) > {(~others).sum()}]"
    outputs = [Output(name, ours, theirs, tolerance) for name, (ours, theirs) in both.items()]
    if estimate_of(results).rates.bounded:  # R has the fitted null, but no saddlepoint to raise it
        outputs = [Output(name, None, None) for name in both]
    for position, (name, value) in enumerate(results.param.items(), 1):
        own = SD_SE_TOLERANCE if name == "sd_SE" else tolerance
        has_units = name in ("sd", "sd_SE")
        outputs.append(Output(str(name), value, f"fit$param[{position}]", own, has_units))
    return outputs
