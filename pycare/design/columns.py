"""Arguments that are one column of numbers: a response, weights, or the variables of a triplet."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pycare.blocks.matrix import non_finite_error
from pycare.core.errors import listing
from pycare.core.types import BoolArray, Data, FloatArray, Missing
from pycare.design.frames import as_vector
from pycare.design.gaps import check_missing
from pycare.design.rows import GivenRows, check_aligned, row_labels


@dataclass(frozen=True, eq=False)
class Column:
    given: GivenRows
    values: FloatArray  # a private copy
    name: Hashable  # its own, or else its argument's

    @classmethod
    def read(cls, data: Data, argument: str) -> "Column":
        values, name = as_vector(data, argument)
        given = GivenRows(argument, len(values), row_labels(data))
        return cls(given, values, argument if name is None else name)

    def gaps(self) -> BoolArray:
        """The rows that lack a value."""
        return np.isnan(self.values)

    def keep(self, rows: BoolArray) -> Self:
        return replace(self, values=self.values[rows])


def read_columns(arguments: Mapping[str, Data], missing: Missing) -> tuple[FloatArray, pd.Index]:
    """Finite values side by side, and their names."""
    check_missing(missing)
    columns = [Column.read(data, argument) for argument, data in arguments.items()]
    check_aligned(*(column.given for column in columns))
    labelled = (column.given.labels for column in columns if column.given.labels is not None)
    index = next(labelled, pd.RangeIndex(columns[0].given.nobs))
    if missing == "drop":
        complete = ~np.logical_or.reduce([column.gaps() for column in columns])
        columns, index = [column.keep(complete) for column in columns], index[complete]
    for column in columns:
        if not np.isfinite(column.values).all():
            raise non_finite_error(column.values, listing([column.name]), index)
    names = pd.Index([column.name for column in columns])
    return np.column_stack([column.values for column in columns]), names
