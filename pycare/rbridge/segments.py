"""The twin of segments: a loop around the twin of one."""

from dataclasses import replace
from functools import reduce
from itertools import groupby
from typing import Any

import pandas as pd

from pycare.rbridge.code import indented, literal
from pycare.rbridge.twins import NoTwinError, Output, Twin, analysis_of, listed, seeding, twin_of
from pycare.report.results import estimate_of
from pycare.segments.results import SegmentResults


@twin_of.register
def _(results: SegmentResults) -> Twin:
    record = estimate_of(results)
    seed = "" if record.seed is None else seeding(record.seed, "a bootstrap")
    twins = [analysis_of(_seeded(each, record.seed)) for each in record.fitted.values()]
    if any(twin.segment is None for twin in twins):
        raise NoTwinError("these results are not segments of one sample: pass them one at a time")

    def body(twin: Twin) -> str:
        steps = [step for step in twin.steps if step != seed]  # they draw from one stream
        found = f"found <- c(found, {listed(twin.outputs)})"
        return indented(*steps, "fits[[segment]] <- fit", found)

    loops = [
        f"for (segment in {literal([twin.segment for twin in alike])}) {{\n{steps}\n}}"
        for steps, alike in groupby(twins, body)
    ]
    outputs = [replace(o, name=f"{t.segment}: {o.name}") for t in twins for o in t.outputs]
    outputs += [Output(str(label), None, None) for label in results.problems]
    data = reduce(_merged, (twin.data for twin in twins))
    whole = Twin(data, outputs=tuple(outputs), caveat=twins[0].caveat)
    whole = whole.despite(*dict.fromkeys(fault for twin in twins for fault in twin.faults))
    return whole.then("found <- fits <- list()", seed, *loops, "fit <- fits")


def _seeded(results: Any, seed: Any) -> Any:
    """A segment's bootstrap does not know the seed of the stream that it shared."""
    return results if seed is None else type(results)(replace(estimate_of(results), seed=seed))


def _merged(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Each segment numbers the clusters of only its own rows."""
    return first if first.equals(second) else first.fillna(second.select_dtypes("float"))
