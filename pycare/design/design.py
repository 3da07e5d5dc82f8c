"""The validated response, predictors and weights that every model starts from."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd

from pycare.blocks.matrix import BLOCK_CELLS, Matrix, non_finite_error
from pycare.core.errors import InputError, listing
from pycare.core.options import check_choice
from pycare.core.types import BoolArray, Data, FloatArray, IntArray, Missing
from pycare.design.columns import Column
from pycare.design.factors import Term
from pycare.design.rows import check_aligned, complete_rows
from pycare.design.table import Factors, Table
from pycare.formula.terms import Formula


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
    offset: FloatArray | None = None  # already subtracted from `endog`
    given: Given | None = None

    @property
    def nobs(self) -> int:
        return len(self.endog)

    @property
    def names(self) -> pd.Index:
        return self.exog.names

    def less(self, offset: FloatArray) -> "Design":
        """The design whose response is what the offset leaves for the terms to explain."""
        return replace(self, endog=self.endog - offset, offset=offset)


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
    y = Column.read(endog, "y")
    w = None if weights is None else Column.read(weights, "weights")
    x = Table.read(exog, "X", factors)
    parts: list[Table | Column] = [x, y] if w is None else [x, y, w]
    check_aligned(*(part.given for part in parts))
    table = x.numbers if x.frame is None else x.frame
    row_weights = None if w is None else w.values
    given = Given(table, y.values, row_weights, missing, drops_intercept=drop_intercept)

    if missing == "drop":
        complete = complete_rows(part.gaps() for part in parts)
        x, y = x.keep(complete), y.keep(complete)
        row_weights = None if row_weights is None else row_weights[complete]
    if drop_intercept:
        x = x.without_intercept()
    matrix, coding = x.coded()
    n_dropped = y.given.nobs - len(y.values)
    return checked(Design(y.values, matrix, y.name, row_weights, coding, n_dropped, given=given))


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
        design.exog.to_numpy()  # refuses NaN and infinity, at once where that is cheap
    return design


def check_weights(weights: FloatArray, index: pd.Index) -> None:
    if not np.isfinite(weights).all():
        raise non_finite_error(weights, "weights", index)
    if (weights < 0).any():
        raise InputError(f"weights is negative in row {listing(index[weights < 0], most=5)}")
    if np.count_nonzero(weights) < 2:
        raise InputError("weights must be positive in at least two rows")


def check_varying(design: Design, varies: BoolArray) -> None:
    if not varies.all():
        constant = listing(design.names[~varies])
        raise InputError(f"column {constant} is constant: drop it", reason="constant_column")


def _check_not_swapped(endog: Data, exog: Data) -> None:
    y_shape: tuple[int, ...] = getattr(endog, "shape", ())
    y_is_table = len(y_shape) == 2 and y_shape[1] > 1
    if y_is_table and np.shape(exog)[1:] in ((), (1,)):
        raise InputError(
            f"y has {y_shape[1]} columns and X has one, so they look swapped: "
            "carscore and slm take (X, y), and everything else (y, X)"
        )
