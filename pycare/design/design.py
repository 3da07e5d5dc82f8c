"""The validated response, predictors and weights that every model starts from."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix, filled, non_finite_error
from pycare.blocks.threads import BLOCK_CELLS
from pycare.core.errors import InputError, listing
from pycare.core.types import BoolArray, FloatArray, IntArray, Missing
from pycare.design.coding import Term
from pycare.design.covariates import check_covariates
from pycare.design.extras import Extras
from pycare.design.origin import Origin
from pycare.design.response import Response
from pycare.design.rows import GivenRows
from pycare.formula.terms import Formula


class Coding(Protocol):
    """How a model's columns are made from the variables of a frame."""

    def terms(self) -> tuple[Term, ...]: ...

    def factors(self) -> list[Hashable]: ...

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame: ...


@dataclass(frozen=True, eq=False)
class Given:
    """The data as the user gave them, from which R can build a model of its own."""

    table: pd.DataFrame | Matrix  # a formula's data, or else X
    endog: FloatArray | None  # None with a formula
    extras: Extras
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
    clusters: np.ndarray | None = None  # a label for each row
    bootstrap_obstacle: str | None = None  # why it has no bootstrap, unless clusters are given
    notes: tuple[str, ...] = ()  # for the summary
    offset: FloatArray | None = None  # already subtracted from `endog`, except in a GLM
    given: Given | None = None
    endog_labels: pd.Index | None = None  # of several responses, or of the classes
    covariates: "Design | None" = None  # whose `exog` they are
    n_filled: int | None = None  # the gaps in `exog` that are read as means; None if not asked for
    origin: Origin | None = None
    labels: Mapping[str, str] = field(default_factory=dict)  # to show, by variable

    @property
    def nobs(self) -> int:
        return len(self.endog)

    @property
    def names(self) -> pd.Index:
        return self.exog.names

    @property
    def covariate_values(self) -> FloatArray | None:
        return None if self.covariates is None else self.covariates.exog.read()

    def of_response(self, k: int) -> "Design":
        """The design of one of several separate responses, on the rows in which it is observed."""
        y, name = self.endog[:, k], None if self.endog_labels is None else self.endog_labels[k]
        given = self.given
        if given is not None:
            given = None if given.endog is None else replace(given, endog=given.endog[:, k])
        one = replace(self, endog=y, endog_name=name, endog_labels=None, given=given)
        return one.take(np.flatnonzero(~np.isnan(y))) if np.isnan(y).any() else one

    def take(self, rows: IntArray) -> "Design":
        def part(values: FloatArray | None) -> FloatArray | None:
            return None if values is None else values[rows]

        taken = replace(
            self,
            endog=self.endog[rows],
            exog=self.exog.take(rows=rows),
            weights=part(self.weights),
            offset=part(self.offset),
            covariates=self.covariates and self.covariates.take(rows),
            clusters=None if self.clusters is None else self.clusters[rows],
            origin=self.origin and self.origin.take(rows),
            n_dropped=self.n_dropped + self.nobs - len(rows),
        )
        if self.n_filled is None:
            return taken
        exog, n_filled = filled(taken.exog, taken.weights)
        return replace(taken, exog=exog, n_filled=n_filled)

    def less(self, offset: FloatArray) -> "Design":
        """The design whose response is what the offset leaves for the terms to explain."""
        return replace(self, endog=(self.endog.T - offset).T, offset=offset)


def assembled(
    y: Response, exog: Matrix, coding: Coding | None, extras: Extras, given: Given
) -> Design:
    """The design of the rows that were kept, once their values have been found fit for a model."""
    w = extras.weights.values if extras.weights else None
    _check_exog(exog, w)
    y = y.checked(exog.index, w, gaps=given.missing != "raise")
    covariates = None
    if extras.covariates is not None:
        z, z_coding = extras.covariates.without_intercept().coded()
        check_covariates(z, w)
        covariates = Design(y.values, z, coding=z_coding) if z.shape[1] else None
    exog, n_filled = filled(exog, w) if given.missing == "mean" else (exog, None)
    _check_small_exog(exog)
    return Design(
        endog=y.values,
        exog=exog,
        endog_name=y.name,
        weights=w,
        coding=coding,
        n_dropped=y.given.nobs - len(y.values),
        given=given,
        endog_labels=y.labels,
        covariates=covariates,
        n_filled=n_filled,
    )


def checked(design: Design) -> Design:
    """The same checks, for a design of one response that was put together elsewhere."""
    _check_exog(design.exog, design.weights)
    y = Response(GivenRows("y", design.nobs, None), design.endog, design.endog_name)
    y.checked(design.exog.index, design.weights, gaps=False)
    _check_small_exog(design.exog)
    return design


def _check_exog(exog: Matrix, weights: FloatArray | None) -> None:
    n, p = exog.shape
    if p == 0:
        raise InputError("there are no predictors")
    if n < 2:
        raise InputError(f"too few rows: a correlation needs at least 2, and there are {n}")
    if weights is not None:
        check_weights(weights, exog.index)


def _check_small_exog(exog: Matrix) -> None:
    if exog.shape[0] * exog.shape[1] <= BLOCK_CELLS and exog.in_memory:
        exog.to_numpy()  # refuses NaN and infinity, at once where that is cheap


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
