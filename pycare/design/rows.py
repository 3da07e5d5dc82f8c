"""Lining up the rows of separate arguments, and finding those that are complete."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.blocks.stores import is_sparse
from pycare.core.errors import InputError, listing
from pycare.core.types import BoolArray, Data

# The key in `attrs` that marks an unnamed R vector, whose index is no label.
BY_POSITION = "pycare_by_position"


class GivenRows(NamedTuple):
    """The rows of one argument, as the user gave them."""

    argument: str
    nobs: int
    labels: pd.Index | None  # None if they are matched by position


def row_labels(data: Data) -> pd.Index | None:
    """The index of pandas data, or the one that a dict's columns share; None if there is none."""
    if isinstance(data, Mapping) and not is_sparse(data):
        return shared_labels(
            {f"column {listing([name])}": _column_labels(column) for name, column in data.items()}
        )
    if not isinstance(data, pd.Series | pd.DataFrame):
        return None
    by_position = data.attrs.get(BY_POSITION) and data.index.equals(pd.RangeIndex(len(data)))
    return None if by_position else data.index


def _column_labels(column: Data) -> pd.Index | None:
    return row_labels(pd.Series(column) if isinstance(column, Mapping) else column)


def shared_labels(indexes: Mapping[str, pd.Index | None]) -> pd.Index | None:
    """The one index of all that have any. The keys name them in the error if they differ."""
    labelled = [(name, index) for name, index in indexes.items() if index is not None]
    if not labelled:
        return None
    first_name, first = labelled[0]
    for name, index in labelled[1:]:
        if not index.equals(first):
            raise InputError(
                f"the indexes of {name} and {first_name} are not aligned: reindex one by the "
                "other, or pass arrays to match rows by position"
            )
    return first


def check_aligned(first: GivenRows, *others: GivenRows) -> None:
    """All must have as many rows as the first, and the same labels where they have any."""
    for argument, nobs, _ in others:
        if nobs != first.nobs:
            raise InputError(
                f"{argument} has {nobs} rows but {first.argument} has {first.nobs}",
                argument=argument,
            )
    shared_labels({rows.argument: rows.labels for rows in (first, *others)})


def check_not_transposed(y: GivenRows, x: GivenRows, columns: Matrix) -> None:
    """Expression tables often come with the samples in their columns."""
    remedy = "transpose X, so that each row is a sample"
    if y.nobs == columns.shape[1] != x.nobs:
        raise InputError(
            f"{y.argument} has {y.nobs} rows but X has {x.nobs}, and {y.nobs} columns: {remedy}",
            argument=y.argument,
        )
    if y.labels is None or x.labels is None or isinstance(y.labels, pd.RangeIndex):
        return
    if y.labels.equals(x.labels) or y.labels.isin(x.labels).any():
        return
    if y.labels.isin(columns.names).all():
        raise InputError(
            f"the index of {y.argument} matches the columns of X, and not its rows: {remedy}",
            argument=y.argument,
        )


def complete_rows(gaps: Iterable[BoolArray]) -> BoolArray:
    """The rows that none of these masks marks, of which a model needs two."""
    complete = ~np.logical_or.reduce(list(gaps))
    if complete.sum() < 2:
        raise InputError(f"too few rows: {complete.sum()} of {len(complete)} rows are complete")
    return complete
