"""The one reader of every argument that has a value for each row, and how their rows line up.

These are the response, the weights, the covariates, and the labels of segments, clusters and
strata. X is read apart from them, since it is never copied.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pycare.blocks.matrix import non_finite_error
from pycare.blocks.stores import as_floats, is_dask
from pycare.core.errors import InputError, listing
from pycare.core.limits import check_memory
from pycare.core.options import as_list, check_choice, locate, setting
from pycare.core.types import BoolArray, Data, FloatArray, Missing
from pycare.design.coding import as_categories, check_single_values
from pycare.design.containers import is_container
from pycare.design.frames import (
    array_matrix,
    as_frame,
    frame_matrix,
    require_frame,
    row_labels,
    shared_labels,
    without_gap_codes,
)


class GivenRows(NamedTuple):
    """The rows of one argument, as the user gave them."""

    argument: str
    nobs: int
    labels: pd.Index | None  # None if they are matched by position


class Combination(tuple[Hashable, ...]):
    """The label of a row that several columns label together."""

    def __str__(self) -> str:
        return ", ".join(map(str, self))


@dataclass(frozen=True, eq=False)
class Argument:
    """A private copy of an argument, as rows x columns."""

    rows: GivenRows
    values: np.ndarray | pd.DataFrame  # an array only if it holds nothing but numbers
    names: pd.Index | None  # None if its columns came without names

    @classmethod
    def read(cls, data: Data, argument: str) -> "Argument":
        values, names = _private_copy(data, argument)
        return cls(GivenRows(argument, len(values), row_labels(data)), values, names)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def name(self) -> Hashable:
        """That of its first column, or else the argument's."""
        return self.rows.argument if self.names is None else self.names[0]

    def frame(self, unnamed: Sequence[Hashable] | None = None) -> pd.DataFrame:
        """`unnamed` names the columns if they have no names of their own."""
        frame = pd.DataFrame(self.values, copy=False)
        if self.names is not None:
            return frame.set_axis(self.names, axis=1)
        return frame.set_axis(list(unnamed or [self.name] * self.width), axis=1)

    def numbers(self) -> FloatArray:
        """Rows x columns, with NaN for every kind of gap."""
        if isinstance(self.values, np.ndarray):
            return as_floats(self.values)
        numbered = [f"{self.name}{j + 1}" for j in range(self.width)]
        return frame_matrix(self.frame(numbered if self.width > 1 else None)).read()

    def vector(self) -> FloatArray:
        if self.width != 1:
            raise InputError(f"{self.rows.argument} must be one column, not {self.width}")
        return self.numbers()[:, 0]

    def labels(self) -> pd.Series:
        """A label for each row. Several columns give a factor of their combinations."""
        columns = [without_gap_codes(column) for _, column in self.frame().items()]
        for column in columns:
            check_single_values(column)
        if len(columns) == 1:
            return pd.Series(columns[0].array, name=None if self.names is None else self.name)
        factors = [as_categories(column).cat for column in columns]
        codes = np.column_stack([factor.codes for factor in factors])
        labelled, combined = (codes >= 0).all(axis=1), np.full(len(codes), -1)
        cells, inverse = np.unique(codes[labelled], axis=0, return_inverse=True)
        combined[labelled] = inverse.ravel()
        parts = (f.categories[own].tolist() for f, own in zip(factors, cells.T, strict=True))
        levels = pd.Index(list(map(Combination, zip(*parts, strict=True))), tupleize_cols=False)
        name = None if self.names is None else str(Combination(self.names))
        return pd.Series(pd.Categorical.from_codes(combined, levels), name=name)


def _private_copy(data: Data, argument: str) -> tuple[np.ndarray | pd.DataFrame, pd.Index | None]:
    if isinstance(data, pd.Series | pd.Index | ExtensionArray):
        name = getattr(data, "name", None)
        names = None if name is None else pd.Index([name], tupleize_cols=False)
        if isinstance(data.dtype, np.dtype) and data.dtype.kind in "biuf":  # the usual response
            return np.array(data)[:, None], names
        return require_frame(pd.Series(data, copy=True).rename(None), argument), names
    if (frame := as_frame(data)) is not None:
        return frame.copy(), frame.columns
    if is_container(data) or is_dask(data) or hasattr(data, "oindex"):
        matrix = array_matrix(data, argument)
        n, p = matrix.shape
        check_memory(2 * n * p, f"holding {argument} as {n:,} x {p:,} values", "pass fewer columns")
        return np.array(matrix.read()), None if matrix.column_labels is None else matrix.names
    array = _as_table(data, argument)
    if np.ma.is_masked(array):
        return pd.DataFrame(array.data).astype(object).mask(np.ma.getmaskarray(array)), None
    if array.dtype.kind in "biuf":
        return np.array(array), None
    frame = pd.DataFrame(np.array(array))
    # Beside a gap, whole numbers would become floats.
    return frame if frame.isna().to_numpy().any() else frame.infer_objects(), None


def _as_table(data: Data, argument: str) -> Any:
    """A numpy array of two dimensions, which may be masked."""
    if isinstance(data, list | tuple):
        # As objects, or numpy would make text of numbers beside text, and floats of long ids.
        has_masks = any(map(np.ma.isMaskedArray, data))
        array = np.ma.stack(data) if has_masks else np.array(data, dtype=object)
    else:
        array = np.asanyarray(data)
    if array.ndim not in (1, 2):
        shape = f"an array of {array.ndim} dimensions" if array.ndim else f"{data!r:.60}"
        raise InputError(
            f"{argument} must have a value for each row, in one column or in a table, and not be "
            f"{shape}" + "; only with a formula can it name a column" * isinstance(data, str),
            argument=argument,
        )
    return array[:, None] if array.ndim == 1 else array


def named_columns(
    given: Data, frame: pd.DataFrame | None, argument: str, row_counts: Collection[int]
) -> list[Any]:
    """The columns of the frame that an argument names; none if it holds values of its own.

    A list of text is a label for each row if it has one of the lengths that such labels can have,
    unless all of it names different columns.
    """
    is_list = isinstance(given, str | list | tuple | pd.Index)
    names = as_list(given) if is_list else []
    if not names or not all(isinstance(name, str) for name in names):
        return []
    n_known = 0 if frame is None else frame.columns.isin(names).sum()
    if len(names) in row_counts and n_known < len(names) and not isinstance(given, str):
        return []
    if not n_known and len(set(names)) < len(names):  # labels, but of the wrong length
        return []
    if frame is None:
        raise InputError(
            f"{argument} can be a name only with a data frame or a formula's data: pass a value "
            "for each row",
            argument=argument,
        )
    return frame.columns[locate(frame.columns, names, argument, positions=False)].tolist()


def check_aligned(first: GivenRows, *others: GivenRows) -> pd.Index | None:
    """All must have as many rows as the first, and share the labels that are returned."""
    for argument, nobs, _ in others:
        if nobs != first.nobs:
            raise InputError(
                f"{argument} has {nobs} rows but {first.argument} has {first.nobs}",
                argument=argument,
            )
    return shared_labels({rows.argument: rows.labels for rows in (first, *others)})


def complete_rows(gaps: Iterable[BoolArray]) -> BoolArray:
    """The rows that none of these masks marks, of which a model needs two."""
    complete = ~np.logical_or.reduce(list(gaps))
    if complete.sum() < 2:
        raise InputError(f"too few rows: {complete.sum()} of {len(complete)} rows are complete")
    return complete


def check_weights(weights: FloatArray, index: pd.Index) -> None:
    if not np.isfinite(weights).all():
        raise non_finite_error(weights, "weights", index)
    if (weights < 0).any():
        raise InputError(f"weights is negative in row {listing(index[weights < 0], most=5)}")
    if np.count_nonzero(weights) < 2:
        raise InputError("weights must be positive in at least two rows")


def read_columns(arguments: Mapping[str, Data], missing: Missing) -> tuple[FloatArray, pd.Index]:
    """Single columns of finite numbers side by side, and their names."""
    check_missing(missing)
    columns = [Argument.read(data, argument) for argument, data in arguments.items()]
    labels = check_aligned(*(column.rows for column in columns))
    values = np.column_stack([column.vector() for column in columns])
    index = pd.RangeIndex(len(values)) if labels is None else labels
    if missing == "drop":
        complete = np.flatnonzero(~np.isnan(values).any(axis=1))
        values, index = values[complete], index[complete]
    for column, own in zip(columns, values.T, strict=True):
        if not np.isfinite(own).all():
            raise non_finite_error(own, listing([column.name]), index)
    return values, pd.Index([column.name for column in columns])


def as_vector(data: Data, argument: str) -> tuple[FloatArray, Hashable]:
    """A private float copy of one column, and its name."""
    column = Argument.read(data, argument)
    return column.vector(), column.name


def check_missing(missing: Missing, *, fills: bool = False) -> None:
    """Only a model that `fills` takes ``"mean"``."""
    if isinstance(missing, str) and missing == "mean" and not fills:
        raise InputError(
            f"{setting('missing', 'mean')} is only for scoring many columns, as CAR does. It "
            "shrinks variances and correlations, which would bias this method: use 'drop'",
            argument="missing",
        )
    check_choice("missing", missing, ("raise", "drop", "mean") if fills else ("raise", "drop"))
