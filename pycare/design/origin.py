"""Where a design's rows came from, so that an argument given after the fit lines up with them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.options import locate
from pycare.core.types import Data, IntArray
from pycare.design.rows import GivenRows, row_labels, shared_labels


@dataclass(frozen=True, eq=False)
class Origin:
    n_given: int
    used: IntArray | None = None  # the position of each row among those given, if not all are
    labels: pd.Index | None = None  # of the rows used; None if rows are matched by position
    frame: pd.DataFrame | None = None  # a formula's data
    complete: IntArray | None = None  # the rows that a fit kept, before any were repeated
    pruned: bool = False  # the frame has lost the columns that the formula does not read

    @classmethod
    def of(cls, *parts: GivenRows) -> "Origin":
        labels = next((part.labels for part in parts if part.labels is not None), None)
        return cls(parts[0].nobs, None, labels)

    @classmethod
    def without(cls, dropped: Any, n_used: int, labels: pd.Index | None = None) -> "Origin":
        """Of a fit that left out the rows at these positions."""
        n = n_used + len(dropped)
        used = np.delete(np.arange(n), dropped) if len(dropped) else None
        return cls(n, used, labels, complete=used)

    @classmethod
    def of_model(cls, model: Any) -> "Origin":
        """Of a statsmodels model."""
        dropped = getattr(model.data, "missing_row_idx", ())
        origin = cls.without(dropped, len(model.endog), model.data.row_labels)
        frame = getattr(model.data, "frame", None)
        if not isinstance(frame, pd.DataFrame):
            return origin
        # With missing="drop", a MixedLM keeps only the formula's columns, and not its groups'.
        pruned = hasattr(model, "groups") and all(str(name) in model.formula for name in frame)
        if pruned:
            name = model.data.exog_re_names[0]
            if name != "Group" and name not in frame:  # "Group" stands for any unnamed groups
                frame = frame.assign(**{name: model.groups})
        return replace(origin, frame=frame, pruned=pruned)

    def take(self, rows: IntArray) -> "Origin":
        used = rows if self.used is None else self.used[rows]
        return replace(self, used=used, labels=None if self.labels is None else self.labels[rows])

    def column(self, labels: Data, argument: str) -> Data:
        """The labels as they are, or the column of the formula's data that they name."""
        if isinstance(labels, str):
            labels = self._column(labels, argument)
        return labels

    def read_labels(self, labels: Data, argument: str, *, gaps: bool = False) -> np.ndarray:
        """A label for each row used: from one for each row given or used, or a column's name."""
        labels = self.column(labels, argument)
        values, index = self._one_column(labels, argument), row_labels(labels)
        rows = self._rows_among(len(values), index, argument)
        values, index = values[rows], None if index is None else index[rows]
        known = shared_labels({"the data": self.labels, argument: index})
        if not gaps and (absent := pd.isna(values)).any():
            names = pd.RangeIndex(len(values)) if known is None else known
            raise InputError(
                f"{argument} has no label in row {listing(names[absent], most=5)}",
                argument=argument,
            )
        return values

    def _column(self, name: str, argument: str) -> pd.Series:
        if self.frame is None:
            raise InputError(
                f"{argument} can be a name only if the model came from a formula and its data: "
                "pass a label for each row",
                argument=argument,
            )
        if self.pruned and name not in self.frame:
            raise InputError(
                f"{argument}: the fit has no column {name!r}, and with missing='drop' a MixedLM "
                f"keeps only those of its formula: pass the column itself, as data[{name!r}]",
                argument=argument,
            )
        (position,) = locate(self.frame.columns, name, argument, positions=False)
        return self.frame.iloc[:, position]

    def _rows_among(self, n: int, index: pd.Index | None, argument: str) -> IntArray | slice:
        if n == self.n_given:
            return slice(None) if self.used is None else self.used
        if self.used is not None and self.complete is not None and n == len(self.complete):
            return np.searchsorted(self.complete, self.used)
        if self.used is not None and n == len(self.used):
            return slice(None)
        # statsmodels keeps no record of the rows that `subset` or a MixedLM has dropped.
        if index is not None and self.labels is not None and index.is_unique:
            found = index.get_indexer(self.labels)
            if (found >= 0).all():
                return found
        raise InputError(
            f"{argument} has {n} rows but the data have {self.n_given}", argument=argument
        )

    @staticmethod
    def _one_column(labels: Data, argument: str) -> np.ndarray:
        values = np.asarray(labels, dtype=object)
        if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
            raise InputError(
                f"{argument} must be one column, with a label for each row", argument=argument
            )
        return values.ravel()
