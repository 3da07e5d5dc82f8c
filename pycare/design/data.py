"""Designs from a response and predictors that are passed as they are."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_integer

from pycare.blocks.matrix import Matrix
from pycare.blocks.stores import Bed
from pycare.core.errors import InputError, MissingDataWarning, listing, warn
from pycare.core.limits import check_memory
from pycare.core.types import BoolArray, Data, FloatArray, IntArray, Missing
from pycare.design.arguments import (
    Argument,
    GivenRows,
    check_aligned,
    check_missing,
    complete_rows,
    named_columns,
)
from pycare.design.coding import DummyCoding
from pycare.design.containers import is_container
from pycare.design.design import Design, checked
from pycare.design.frames import (
    array_matrix,
    as_frame,
    carried_labels,
    frame_matrix,
    is_factor,
    non_numeric_columns,
    require_frame,
    row_labels,
    snapshot,
    with_columns,
    without_gap_codes,
)
from pycare.design.observations import Observations
from pycare.design.responses import Response, ResponseForm
from pycare.design.source import Source

# Which columns become dummies: none, those of categorical dtype, or text as well.
Factors = Literal["none", "declared", "any"]
_COPIES_OF_COVARIATES = 6  # the columns, their basis, and the work of finding it


def design_from_data(
    endog: Data,
    exog: Data,
    *,
    weights: Data = None,
    covariates: Data = None,
    missing: Missing = "raise",
    factors: Factors = "declared",
    drop_intercept: bool = True,
    response: ResponseForm = "one",
    fills: bool = False,
) -> Design:
    """`covariates` may also name columns of `exog`, which are then no predictors."""
    check_missing(missing, fills=fills)
    if response != "separate":
        _check_not_swapped(endog, exog)
    labels = carried_labels(endog, covariates, exog)
    y = Response.none(exog) if response == "none" else Response.read(endog, response)
    frame = None if covariates is None else as_frame(exog)
    if names := named_columns(covariates, frame, "covariates", [y.rows.nobs]):
        frame = require_frame(exog, "X")
        covariates, exog = frame[names], frame.drop(columns=names)
    x = Predictors.read(exog, "X", factors)
    _check_not_transposed(y.rows, x)
    table = x.numbers if x.frame is None else x.frame
    source = read_source([x.given, y.rows], weights, covariates, missing)
    source = replace(source, x=table, y=y.values)
    if x.given.labels is None and source.labels is not None:
        x = x.labelled(source.labels)  # so that fitted values line up with the response
    if missing != "raise":
        gaps = gaps_beside_x(y, source)
        if missing == "mean":
            warn_about_unfilled(x.factor_gaps(), gaps)
        in_x = [x.gaps()] if missing == "drop" else list(x.factor_gaps().values())
        complete = complete_rows([gaps, *in_x])
        if not complete.all():
            x, source = x.keep(complete), source.rows(np.flatnonzero(complete))
    columns, coding = (x.without_intercept() if drop_intercept else x).coded()
    alleles = columns.source.alleles if isinstance(columns.source, Bed) else None
    return checked(
        assembled(y, columns, source, frame, coding=coding, labels=labels, alleles=alleles)
    )


def read_source(rows: list[GivenRows], weights: Data, covariates: Data, missing: Missing) -> Source:
    """The weights and covariates, lined up with the other arguments, whose rows are given."""
    w = z = None
    if weights is not None:
        given = Argument.read(weights, "weights")
        w, rows = given.vector(), [*rows, given.rows]
    if covariates is not None and not (isinstance(covariates, list | tuple) and not covariates):
        given = Argument.read(covariates, "covariates")
        z, rows = given.frame([f"Z{j + 1}" for j in range(given.width)]), [*rows, given.rows]
    return Source(rows[0].nobs, check_aligned(*rows), weights=w, covariates=z, missing=missing)


def gaps_beside_x(y: Response, source: Source) -> BoolArray:
    """The rows that lack their response, their weight or a covariate."""
    absent = np.isnan(np.column_stack([y.values]))
    gaps = absent.sum(axis=1) >= (absent.shape[1] if y.kind == "separate" else 1)
    if source.weights is not None:
        gaps |= np.isnan(source.weights)
    if source.covariates is not None:
        gaps |= Predictors.read(source.covariates, "covariates", "any").gaps()
    return gaps


def assembled(
    y: Response, x: Matrix, source: Source, table: pd.DataFrame | None, **described: Any
) -> Design:
    """The design of the rows that the source marks as used, of which `x` holds the columns.

    `table` is the frame, if any, in whose form new rows will come.
    """
    used = slice(None) if source.used is None else source.used
    source = replace(source, outcomes=y.outcomes)
    data = Observations(x, y.values[used], None if source.weights is None else source.weights[used])
    design = Design.of(data, source, y.name, endog_kind=y.kind, endog_labels=y.labels, **described)
    if source.covariates is None:
        return design
    given = source.covariates.iloc[used].set_axis(x.index)
    z, coding = Predictors.read(given, "covariates", "any").without_intercept().coded()
    check_memory(
        _COPIES_OF_COVARIATES * z.shape[0] * z.shape[1],
        "adjusting {:,} rows for {:,} columns of covariates".format(*z.shape),
        "merge levels, or use fewer covariates",
    )
    apart = _are_told_apart(source.covariates, table)
    described = {"coding": coding, "variables": given.columns, "may_be_in_exog": apart}
    covariates = Design.of(replace(data, x=z), source, **described)
    if codes := list(compress(z.names, map(_looks_like_codes, z.read().T))):
        covariates = covariates.with_note(
            f"Covariate {listing(codes)} has only a few whole numbers. If they name groups, as the "
            "numbers of batches do, a slope leaves most of their effect in: declare it a factor, "
            'with astype("category") or --factor.'
        )
    return design.with_covariates(covariates)


def _looks_like_codes(column: FloatArray) -> bool:
    """Whole numbers that recur, and are either few or a numbering. Of two, a slope is a factor."""
    values = np.unique(column)
    is_few = len(values) <= 10 or values[-1] <= len(values)
    return bool(2 < len(values) <= len(column) / 2 and is_few and (values == values.round()).all())


def _are_told_apart(covariates: pd.DataFrame, table: pd.DataFrame | None) -> bool:
    """Whether a column of new rows that has a covariate's name is sure to be that covariate."""
    if table is None:  # then DataFrame(X) would have the names 0, 1, ...
        return not any(map(is_integer, covariates.columns))

    def values(column: pd.Series) -> pd.Series:
        return column.astype(object).reset_index(drop=True)

    shared = (name for name in covariates if name in table)
    return all(values(covariates[name]).equals(values(table[name])) for name in shared)


@dataclass(frozen=True, eq=False)
class Predictors:
    """A table of predictors or covariates, converted once into numbers and factors."""

    given: GivenRows
    numbers: Matrix  # the columns that are not factors
    factors: tuple[Hashable, ...] = ()
    frame: pd.DataFrame | None = None  # all columns in their order, held only if there are factors

    @classmethod
    def read(cls, data: Data, argument: str, factors: Factors) -> "Predictors":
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
        frame = with_columns(frame, {name: without_gap_codes(frame[name]) for name in names})
        return cls(given, numbers, tuple(names), snapshot(frame))

    def gaps(self) -> BoolArray:
        """The rows that lack a value."""
        return np.logical_or.reduce([self.numbers.incomplete_rows(), *self.factor_gaps().values()])

    def factor_gaps(self) -> dict[object, BoolArray]:
        if self.frame is None:
            return {}
        return {name: self.frame[name].isna().to_numpy() for name in self.factors}

    def labelled(self, index: pd.Index) -> "Predictors":
        frame = None if self.frame is None else self.frame.set_axis(index)
        return replace(self, numbers=replace(self.numbers, row_labels=index), frame=frame)

    def keep(self, rows: BoolArray) -> "Predictors":
        frame = None if self.frame is None else self.frame[rows]
        return replace(self, numbers=self.numbers.take(rows=np.flatnonzero(rows)), frame=frame)

    def without_intercept(self) -> "Predictors":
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


def warn_about_unfilled(gaps: Mapping[Any, BoolArray], dropped_anyway: BoolArray) -> None:
    """The rows that ``"mean"`` loses to variables that have no mean to take."""
    for name, absent in gaps.items():
        if lost := (absent & ~dropped_anyway).sum():
            warn(
                f"only plain columns of numbers are filled, so the gaps in {listing([name])} cost "
                f"{lost} of the rows",
                MissingDataWarning,
            )


def _check_not_swapped(endog: Data, exog: Data) -> None:
    y_shape: tuple[int, ...] = getattr(endog, "shape", ())
    y_is_table = len(y_shape) == 2 and y_shape[1] > 1
    if y_is_table and not is_container(exog) and np.shape(exog)[1:] in ((), (1,)):
        raise InputError(
            f"y has {y_shape[1]} columns and X has one, so they look swapped: "
            "carscore and slm take (X, y), and everything else (y, X)"
        )


def _check_not_transposed(y: GivenRows, predictors: Predictors) -> None:
    """Expression tables often come with the samples in their columns."""
    x, columns = predictors.given, predictors.numbers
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
