"""A frame's columns as the vectors that a formula computes with."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.design.factors import with_levels
from pycare.design.frames import as_numbers, is_factor, without_gap_codes
from pycare.formula.vectors import kind_of, vector


class Columns(Mapping[str, pd.Series]):
    """A frame's columns as R's vectors, converted on first use."""

    def __init__(self, frame: pd.DataFrame, fitted: Mapping[str, pd.Series] | None = None) -> None:
        """New rows are read as the `fitted` ones were, of which only the dtypes matter."""
        self._frame, self._fitted = frame, fitted
        self._names = dict.fromkeys(frame.columns.tolist())
        self.read: dict[str, pd.Series] = {}

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self.read:
            column = without_gap_codes(self._frame[name])
            like = None if self._fitted is None else self._fitted.get(name)
            values = _as_vector(column) if like is None else _like(column, like)
            self.read[name] = values.reset_index(drop=True)
        return self.read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _as_vector(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if is_factor(column):
        return column.astype("string[python]")
    if pd.api.types.infer_dtype(column) in ("boolean", "integer"):
        return vector(column.astype(object).array)
    return pd.Series(as_numbers(column))


def _like(column: pd.Series, fitted: pd.Series) -> pd.Series:
    kind = kind_of(fitted)
    if kind == "text":
        return column.astype("string[python]")
    if kind == "factor":
        return with_levels(column, pd.CategoricalDtype(fitted.cat.categories, fitted.cat.ordered))
    values = as_numbers(column)
    if kind == "number":
        return _as_vector(column) if column.dtype.kind in "iu" else pd.Series(values)
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise InputError(f"column {listing([column.name])} must hold True and False, as it did")
    return pd.Series(values).astype("boolean")
