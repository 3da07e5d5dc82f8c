"""A user's table of predictors, converted once into numbers and factors."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.core.types import BoolArray, Data, IntArray
from pycare.design.coding import DummyCoding
from pycare.design.frames import (
    array_matrix,
    as_frame,
    frame_matrix,
    is_factor,
    non_numeric_columns,
)
from pycare.design.rows import GivenRows, row_labels

# Which columns become dummies: none, those of categorical dtype, or text as well.
Factors = Literal["none", "declared", "any"]


@dataclass(frozen=True, eq=False)
class Table:
    given: GivenRows
    numbers: Matrix  # the columns that are not factors
    factors: tuple[Hashable, ...] = ()
    frame: pd.DataFrame | None = None  # all columns in their order, held only if there are factors

    @classmethod
    def read(cls, data: Data, argument: str, factors: Factors) -> "Table":
        frame = as_frame(data)
        if frame is None:
            numbers = array_matrix(data, argument)
            labels = None if numbers.row_labels is None else numbers.index
            return cls(GivenRows(argument, numbers.shape[0], labels), numbers)
        given = GivenRows(argument, len(frame), row_labels(data))
        names = _factor_names(frame, factors)
        if not names:
            return cls(given, frame_matrix(frame))
        numbers = frame_matrix(frame.drop(columns=names))
        return cls(given, numbers, tuple(names), frame.copy(deep=False))

    def gaps(self) -> BoolArray:
        """The rows that lack a value."""
        return np.logical_or.reduce([self.numbers.incomplete_rows(), *self.factor_gaps().values()])

    def factor_gaps(self) -> dict[object, BoolArray]:
        if self.frame is None:
            return {}
        return {name: self.frame[name].isna().to_numpy() for name in self.factors}

    def keep(self, rows: BoolArray) -> "Table":
        if rows.all():
            return self
        frame = None if self.frame is None else self.frame[rows]
        return replace(self, numbers=self.numbers.take(rows=np.flatnonzero(rows)), frame=frame)

    def without_intercept(self) -> "Table":
        ones = columns_of_ones(self.numbers)
        if not len(ones):
            return self
        numbers = self.numbers.take(columns=np.delete(np.arange(self.numbers.shape[1]), ones))
        if ones[0] == 0:  # unnamed columns keep the names that they had before add_constant
            numbers = replace(numbers, first_number=0)
        return replace(self, numbers=numbers)

    def coded(self) -> tuple[Matrix, DummyCoding | None]:
        """The model's columns, with dummies for the factors, and how to code new rows alike."""
        if self.frame is None:
            return self.numbers, None
        coding = DummyCoding.of(self.frame, self.numbers.names, self.factors)
        return frame_matrix(coding.encode(self.frame)), coding


def _factor_names(frame: pd.DataFrame, factors: Factors) -> list[Hashable]:
    if factors == "none":
        return []
    columns = (frame[name] for name in non_numeric_columns(frame))
    if factors == "declared":
        return [column.name for column in columns if isinstance(column.dtype, pd.CategoricalDtype)]
    return [column.name for column in columns if is_factor(column)]


def columns_of_ones(matrix: Matrix) -> IntArray:
    """Their positions, found by reading as little as will tell."""
    n, p = matrix.shape
    if n == 0 or p == 0:
        return np.arange(0)
    if matrix.in_memory:
        candidates = np.flatnonzero(matrix.read(slice(1))[0] == 1)
    else:  # only where add_constant puts it: a search of the rest would cost a pass
        candidates = np.unique([0, p - 1])
    start = 0
    while len(candidates) and start < n:
        stop = 8 * start + 8  # most candidates fail within a few rows, so the steps start small
        block = matrix.take(columns=candidates).read(slice(start, stop))
        candidates = candidates[(block == 1).all(axis=0)]
        start = stop
    return candidates
