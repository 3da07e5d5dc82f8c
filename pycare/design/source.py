"""What the user gave, as it was at the fit: for R, and for arguments that are given later."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.core.errors import InputError, listing
from pycare.core.types import Data, FloatArray, IntArray, Missing
from pycare.design.arguments import Argument, GivenRows, named_columns
from pycare.design.frames import shared_labels
from pycare.formula.terms import Formula

if TYPE_CHECKING:
    from pycare.design.design import Design


class Membership(NamedTuple):
    """How a segment was cut from the whole sample."""

    whole: "Design"
    labels: pd.Series  # of each row of the whole
    rows: IntArray  # those of the segment


@dataclass(frozen=True, eq=False)
class Source:
    n_given: int
    labels: pd.Index | None = None  # of the rows used; None if rows are matched by position
    used: IntArray | None = None  # the position of each row among those given, if not all are
    complete: IntArray | None = None  # the rows that a fitted model kept, before any were repeated
    frequencies: IntArray | None = None  # how many rows each given row stands for, if not 1
    clusters: np.ndarray | None = None  # in a segment, the whole fit's own, for each given row
    frame: pd.DataFrame | None = None  # a formula's data
    frame_fault: str | None = None  # why it may lack a column that the user's frame has

    # R builds a model of its own from the rest. Of a fitted model, only our columns are known.
    formula: Formula | None = None
    x: pd.DataFrame | Matrix | None = None  # None with a formula
    y: FloatArray | None = None  # with a formula, only if it has separate responses
    outcomes: FloatArray | None = None  # the times and events, if the response is survival
    weights: FloatArray | None = None
    covariates: pd.DataFrame | None = None
    missing: Missing = "raise"
    kept_columns: IntArray | None = None  # of the model, if some were left out
    segment: Membership | None = None

    @classmethod
    def of_fit(cls, dropped: Any, n_used: int, labels: pd.Index | None = None) -> "Source":
        """Of somebody else's fit, which left out the rows at these positions."""
        n = n_used + len(dropped)
        used = np.delete(np.arange(n), dropped) if len(dropped) else None
        return cls(n, labels, used, complete=used)

    def rows(self, rows: IntArray) -> "Source":
        used = rows if self.used is None else self.used[rows]
        return replace(self, used=used, labels=None if self.labels is None else self.labels[rows])

    def for_given_rows(self, values: np.ndarray, others: Any) -> np.ndarray:
        """The values of the rows used, each in its place, and `others` in the remaining places."""
        spread = np.full(self.n_given, others)
        spread[slice(None) if self.used is None else self.used] = values
        return spread

    def columns(self, columns: IntArray) -> "Source":
        kept = columns if self.kept_columns is None else self.kept_columns[columns]
        return replace(self, kept_columns=kept)

    def read_labels(self, labels: Data, argument: str) -> tuple[pd.Series, IntArray]:
        """The labels of all rows that they were given for, and the places of the rows used.

        They may be given for the rows given or for the rows used, or name a formula's columns.
        """
        counts = [self.n_given, *(len(r) for r in (self.used, self.complete) if r is not None)]
        try:
            names = named_columns(labels, self.frame, argument, counts)
        except InputError as error:
            if self.frame_fault is None:
                raise
            message = f"{argument}: {self.frame_fault}: pass the column itself, and not its name"
            raise InputError(message, argument=argument) from error
        given = Argument.read(
            labels if self.frame is None or not names else self.frame[names], argument
        )
        places, index = self.places_among(given.rows), given.rows.labels
        shared_labels({"the data": self.labels, argument: None if index is None else index[places]})
        return given.labels(), places

    def complete_labels(self, labels: Data, argument: str) -> pd.Series:
        """Those of the rows used, each of which must have one."""
        given, places = self.read_labels(labels, argument)
        used = given.iloc[places]
        if used.hasnans:
            names = pd.RangeIndex(len(used)) if self.labels is None else self.labels
            rows = listing(names[used.isna()], most=5)
            raise InputError(f"{argument} has no label in row {rows}", argument=argument)
        return used

    def labels_left_out(self, labels: Data, argument: str) -> pd.Series:
        """Those given for the rows that were dropped, or that are in other segments."""
        given, places = self.read_labels(labels, argument)
        times = np.ones(len(given), dtype=np.intp)
        if self.frequencies is not None:
            if len(given) == self.n_given:
                times[:] = self.frequencies
            elif self.complete is not None and len(given) == len(self.complete):
                times[:] = self.frequencies[self.complete]
        times[places] = 0
        return given.iloc[np.arange(len(given)).repeat(times)]

    def places_among(self, given: GivenRows) -> IntArray:
        """Where the rows used lie among those of an argument."""
        argument, n, index = given
        if n == self.n_given:
            return np.arange(n) if self.used is None else self.used
        if self.used is not None and self.complete is not None and n == len(self.complete):
            return np.searchsorted(self.complete, self.used)
        if self.used is not None and n == len(self.used):
            return np.arange(n)
        # statsmodels keeps no record of the rows that `subset` or a MixedLM has dropped.
        if index is not None and self.labels is not None and index.is_unique:
            found = index.get_indexer(self.labels)
            if (found >= 0).all():
                return found
        raise InputError(
            f"{argument} has {n} rows but the data have {self.n_given}", argument=argument
        )
