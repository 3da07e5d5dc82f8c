"""What one result puts into a table of several."""

from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

import pandas as pd

from pycare.report.results import Results
from pycare.resampling.intervals import IntervalMethod


@dataclass(frozen=True, eq=False)
class Figures:
    kind: str  # results are compared only with those of the same
    estimates: pd.DataFrame  # terms x metrics
    usual: tuple[str, ...]  # the metrics that are shown unless one is asked for
    ranked: bool = False  # the usual metrics put the terms in order, largest first
    fractions: bool = False  # every metric is a part of a whole
    normalized: bool = False  # so that a table shows percentages
    whole: str | None = None  # of which they are shares
    fit: dict[str, float] = field(default_factory=dict)  # such as R², under its symbol
    limits: tuple[pd.DataFrame, pd.DataFrame] | None = None  # lower and upper, like the estimates
    intervals: str | None = None  # how the limits were found
    notes: tuple[str, ...] = ()


@singledispatch
def figures_of(results: Results[Any], alpha: float, method: IntervalMethod | None) -> Figures:
    """Unless a kind of result says otherwise, the real numbers of its frame."""
    estimates = results.to_frame().select_dtypes("float")
    estimates.index = estimates.index.to_flat_index()
    ranked = "importance" in estimates
    usual = "importance" if ranked else estimates.columns[0]
    return Figures(type(results).__name__, estimates, (usual,), ranked)
