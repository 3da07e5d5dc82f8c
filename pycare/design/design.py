"""The validated response, predictors and weights that every model starts from."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np
import pandas as pd

from pycare.blocks.matrix import BLOCK_CELLS, Matrix, non_finite_error
from pycare.core.errors import InputError, listing
from pycare.core.options import check_choice
from pycare.core.types import BoolArray, Data, FloatArray, IntArray, Missing
from pycare.design.arrays import as_matrix, as_vector
from pycare.design.factors import DummyCoding, Term, check_text_is_factor, observed_levels
from pycare.design.frames import as_frame, check_aligned, is_factor, non_numeric_columns, row_labels
from pycare.formula.terms import Formula

# Which columns become dummies: none, those of categorical dtype, or text as well.
Factors = Literal["none", "declared", "any"]


class Coding(Protocol):
    """How a model's columns are made from the variables of a frame."""

    def terms(self) -> tuple[Term, ...]: ...

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame: ...


@dataclass(frozen=True, eq=False)
class Given:
    """The data as the user gave them, from which R can build a model of its own."""

    table: pd.DataFrame | Matrix  # a formula's data, or else X
    endog: FloatArray | None  # None with a formula
    weights: FloatArray | None
    missing: Missing
    formula: Formula | None = None
    drops_intercept: bool = True
    estimable: IntArray | None = None  # the model's columns that were kept, if not all


@dataclass(frozen=True, eq=False)
class Design:
    """Data ready for a linear model with an intercept, which `exog` does not hold.

    A large `exog` is checked for NaN and infinity by the first pass that reads it.
    """

    endog: FloatArray
    exog: Matrix
    endog_name: Hashable = "y"
    weights: FloatArray | None = None  # as given, not normalised
    coding: Coding | None = None
    n_dropped: int = 0
    clusters: np.ndarray | None = None  # a label for each row, or two if clustered two ways
    bootstrap_obstacle: str | None = None  # why the rows may not be resampled
    notes: tuple[str, ...] = ()  # for the summary
    offset: FloatArray | None = None  # a formula's, which `endog` has already lost
    given: Given | None = None

    @property
    def nobs(self) -> int:
        return len(self.endog)

    @property
    def names(self) -> pd.Index:
        return self.exog.names


def design_from_data(
    endog: Data,
    exog: Data,
    *,
    weights: Data = None,
    missing: Missing = "raise",
    factors: Factors = "declared",
    drop_intercept: bool = True,
) -> Design:
    check_choice("missing", missing, ("raise", "drop"))
    _check_not_swapped(endog, exog)
    y, name = as_vector(endog, "y")
    w = None if weights is None else as_vector(weights, "weights")[0]
    frame = as_frame(exog)
    factor_names = [] if frame is None else _factor_names(frame, factors)
    matrix = as_matrix(exog if frame is None else _without(frame, factor_names))
    check_same_rows(("X", exog, matrix.shape[0]), y=(endog, y), weights=(weights, w))
    table = frame.copy(deep=False) if frame is not None and factor_names else matrix
    given = Given(table, y, w, missing, drops_intercept=drop_intercept)

    rows: BoolArray | slice = slice(None)
    if missing == "drop":
        rows = ~(matrix.incomplete_rows() | np.isnan(y if w is None else y + w))
        if frame is not None:
            rows &= frame[factor_names].notna().all(axis=1).to_numpy()
        check_enough_complete(rows)
        matrix = matrix if rows.all() else matrix.take(rows=np.flatnonzero(rows))
    if drop_intercept and len(y):
        matrix = _without_intercept(matrix)
    coding = None
    if frame is not None and factor_names:
        coding = _dummy_coding(frame.loc[rows], factor_names, matrix.names)
        matrix = as_matrix(coding.encode(frame.loc[rows]))
    w, n_dropped = None if w is None else w[rows], len(y) - matrix.shape[0]
    name = "y" if name is None else name
    return checked(Design(y[rows], matrix, name, w, coding, n_dropped, given=given))


def _without(frame: pd.DataFrame, columns: list[Hashable]) -> pd.DataFrame:
    return frame.drop(columns=columns) if columns else frame


def _dummy_coding(frame: pd.DataFrame, factors: list[Hashable], numbers: pd.Index) -> DummyCoding:
    check_complete(frame[factors])
    for factor in factors:
        check_text_is_factor(frame[factor])
    variables = frame.columns[frame.columns.isin([*numbers, *factors])]
    return DummyCoding(variables, {factor: observed_levels(frame[factor]) for factor in factors})


def checked(design: Design) -> Design:
    """The design itself, once its values have been found fit for a model."""
    y, w, (n, p) = design.endog, design.weights, design.exog.shape
    if p == 0:
        raise InputError("there are no predictors")
    if n < 2:
        raise InputError(f"too few rows: a correlation needs at least 2, and there are {n}")
    response = f"the response {listing([design.endog_name])}"
    if not np.isfinite(y).all():
        raise non_finite_error(y, response, design.exog.index)
    if w is not None:
        check_weights(w, design.exog.index)
        y = y[w > 0]
    if y.min() == y.max():
        raise InputError(f"{response} is constant, so there is nothing to explain")
    if n * p <= BLOCK_CELLS and design.exog.in_memory:
        design.exog.to_numpy()
    return design


def check_weights(weights: FloatArray, index: pd.Index) -> None:
    if not np.isfinite(weights).all():
        raise non_finite_error(weights, "weights", index)
    if (weights < 0).any():
        raise InputError(f"weights is negative in row {listing(index[weights < 0], most=5)}")
    if np.count_nonzero(weights) < 2:
        raise InputError("weights must be positive in at least two rows")


def check_same_rows(first: tuple[str, Data, int], **others: tuple[Data, FloatArray | None]) -> None:
    """Check each (as given, as floats) against the first (name, as given, number of rows)."""
    first_name, first_data, n = first
    indexes = {first_name: row_labels(first_data)}
    for name, (given, values) in others.items():
        if values is None:
            continue
        if len(values) != n:
            raise InputError(f"{name} has {len(values)} rows but {first_name} has {n}")
        indexes[name] = row_labels(given)
    check_aligned(indexes)


def check_complete(frame: pd.DataFrame) -> None:
    absent = frame.isna()
    for name in frame.columns[absent.any()][:1]:
        marks = np.where(absent[name], np.nan, 0)
        raise non_finite_error(marks, f"column {listing([name])}", frame.index)


def check_varying(design: Design, varies: BoolArray) -> None:
    if not varies.all():
        constant = listing(design.names[~varies])
        raise InputError(f"column {constant} is constant: drop it", reason="constant_column")


def check_enough_complete(complete: BoolArray) -> None:
    if complete.sum() < 2:
        raise InputError(f"too few rows: {complete.sum()} of {len(complete)} rows are complete")


def _check_not_swapped(endog: Data, exog: Data) -> None:
    y_shape: tuple[int, ...] = getattr(endog, "shape", ())
    if len(y_shape) == 2 and y_shape[1] > 1 and np.shape(exog)[1:] in ((), (1,)):
        raise InputError(
            f"y has {y_shape[1]} columns and X has one, so they look swapped: "
            "carscore and slm take (X, y), and everything else (y, X)"
        )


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
    if matrix.in_memory and n:
        ones = np.flatnonzero(matrix.read(slice(1))[0] == 1)
    else:  # only where add_constant puts it: a search of the rest would cost a pass
        ones = np.unique([0, p - 1]) if p else np.arange(0)
    start = 0
    while len(ones) and start < n:
        stop = 8 * start + 8
        ones = ones[(matrix.take(columns=ones).read(slice(start, stop)) == 1).all(axis=0)]
        start = stop
    return ones


def _without_intercept(matrix: Matrix) -> Matrix:
    ones, p = columns_of_ones(matrix), matrix.shape[1]
    if not len(ones):
        return matrix
    matrix = matrix.take(columns=np.delete(np.arange(p), ones))
    return replace(matrix, first_number=0) if ones[0] == 0 else matrix
