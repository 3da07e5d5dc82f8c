"""A model's data, as its three records, and what makes them fit for a model."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix, filled, non_finite_error
from pycare.blocks.threads import BLOCK_CELLS
from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.arguments import check_weights
from pycare.design.coding import terms_among
from pycare.design.new_rows import Aliasing, FittedRange
from pycare.design.observations import Observations
from pycare.design.schema import Schema
from pycare.design.source import Source
from pycare.formula.responses import SURVIVAL_NOTE, martingale_residuals

# What rounding leaves of a redundant column, as a part of its length.
_ROUNDING = 1e-12
# Below this share of a column's variance, what a regression leaves of it is rounding.
EXPLAINED = 1e-12


@dataclass(frozen=True, eq=False)
class Design:
    """Its methods keep the three records in step."""

    schema: Schema
    data: Observations
    source: Source

    @classmethod
    def of(
        cls, data: Observations, source: Source, endog_name: Hashable = "y", **described: Any
    ) -> "Design":
        """`described` holds those fields of the schema that the observations do not tell."""
        n_dropped = source.n_given - len(data)
        schema = Schema(endog_name, n_dropped=n_dropped, **_told_by(data), **described)
        return cls(schema, data, source)

    @property
    def nobs(self) -> int:
        return len(self.data)

    @property
    def names(self) -> pd.Index:
        return self.data.x.names

    @property
    def covariates(self) -> "Design | None":
        """The design whose columns are the covariates."""
        schema, z = self.schema.covariates, self.data.covariates
        if schema is None or z is None:
            return None
        data = replace(self.data, x=Matrix(z, None, schema.names), covariates=None)
        return Design(schema, data, self.source)

    @property
    def given_clusters(self) -> np.ndarray | None:
        """The fit's own cluster of each row that was given, also in other segments."""
        if self.data.clusters is None or self.source.clusters is not None:
            return self.source.clusters
        return self.source.for_given_rows(self.data.clusters, None)

    def with_covariates(self, covariates: "Design") -> "Design":
        if covariates.names.empty:
            return self.with_schema(covariates=None).with_data(covariates=None)
        z = covariates.data.x.read()
        return self.with_schema(covariates=covariates.schema).with_data(covariates=z)

    def with_schema(self, **changes: Any) -> "Design":
        return replace(self, schema=replace(self.schema, **changes))

    def with_data(self, **changes: Any) -> "Design":
        return self._of(replace(self.data, **changes), self.source)

    def with_source(self, **changes: Any) -> "Design":
        return replace(self, source=replace(self.source, **changes))

    def with_note(self, note: str) -> "Design":
        return self.with_schema(own_notes=(*self.schema.own_notes, note))

    def predicting_from(self, columns: IntArray) -> Schema:
        """The schema of a model of these columns, which compares new rows with the fitted ones."""
        x, z = self.data.of_positive_weight().x.take(columns=columns), self.covariates
        fitted_range = FittedRange.of(x) if len(columns) else None
        covariates = None if z is None else z.predicting_from(np.arange(len(z.names)))
        return replace(self.schema, fitted_range=fitted_range, covariates=covariates)

    def rows(self, rows: IntArray) -> "Design":
        taken = self._of(self.data.rows(rows), self.source.rows(rows))
        return taken if self.schema.n_filled is None else taken.filled()

    def columns(self, kept: IntArray, note: str) -> "Design":
        """The note says why the others were left out."""
        terms = terms_among(self.schema.terms, kept.tolist()) if self.schema.is_coded else None
        fewer = self._of(self.data.columns(kept), self.source.columns(kept))
        return fewer.with_schema(given_terms=terms).with_note(note)

    def filled(self) -> "Design":
        """With each gap in X read as the mean of its column in these rows."""
        x, n_filled = filled(self.data.x, self.data.weights)
        return self.with_data(x=x).with_schema(n_filled=n_filled)

    def less(self, offset: FloatArray) -> "Design":
        """The design whose response is what the offset leaves for the terms to explain."""
        return self.with_data(y=(self.data.y.T - offset).T, offset=offset)

    def of_response(self, k: int) -> "Design":
        """The design of one of several separate responses, on the rows in which it is observed."""
        y, given = self.data.y[:, k], self.source.y
        observed = np.flatnonzero(~np.isnan(y))
        one = self.with_data(y=y).with_source(y=None if given is None else given[:, k])
        one = one.with_schema(
            endog_name=self.schema.classes[k],
            endog_kind="one",
            endog_labels=None,
            n_dropped=self.schema.n_dropped + len(y) - len(observed),
        )
        return one if len(observed) == len(y) else one.rows(observed)

    def _of(self, data: Observations, source: Source) -> "Design":
        return Design(replace(self.schema, **_told_by(data)), data, source)


def _told_by(data: Observations) -> dict[str, Any]:
    """The fields of a schema that follow from its observations."""
    no_rows = np.empty((0, data.x.source.shape[1]))
    layout = replace(data.x, source=no_rows, row_labels=None, rows=None)
    return {"layout": layout, "nobs": len(data), "weighted": data.weights is not None}


class Model:
    """The base of the models that users make."""

    def __init__(self, design: Design) -> None:
        self._design = design

    @classmethod
    def _of(cls, design: Design) -> Self:
        """For the constructors that make their design in another way than ``__init__``."""
        model = cls.__new__(cls)
        Model.__init__(model, design)
        return model

    def __repr__(self) -> str:
        n, p = self._design.data.x.shape
        return f"<{type(self).__name__} of {self._design.schema.endog_name}: {n} rows, {p} columns>"


def checked(design: Design) -> Design:
    """Refuse values that no model can be fitted to. Classes without a row are left out."""
    data = design.data
    n, p = data.x.shape
    if p == 0:
        raise InputError("there are no predictors")
    if n < 2:
        raise InputError(f"too few rows: a correlation needs at least 2, and there are {n}")
    if data.weights is not None:
        check_weights(data.weights, data.x.index)
    _check_response(design)
    if (covariates := design.covariates) is not None:
        _check_covariates(covariates.data.of_positive_weight().x)
    if design.source.outcomes is not None:
        design = _with_cox_residuals(design, design.source.outcomes)
    if design.source.missing == "mean" and design.schema.n_filled is None:
        design = design.filled()
    if n * p <= BLOCK_CELLS and data.x.in_memory:
        design.data.x.to_numpy()  # refuses NaN and infinity, at once where that is cheap
    if design.schema.endog_kind != "classes":
        return design
    present, codes = np.unique(data.y.astype(np.intp), return_inverse=True)
    design = design.with_data(y=codes.astype(np.float64))
    return design.with_schema(endog_labels=design.schema.classes[present])


def _with_cox_residuals(design: Design, outcomes: FloatArray) -> Design:
    """The residuals of survival depend on the rows that are used, and on their covariates."""
    data, used = design.data, design.source.used
    if data.weights is not None or data.offset is not None:
        raise InputError("a survival response takes no weights and no offset")
    y = martingale_residuals(outcomes if used is None else outcomes[used], data.covariates)
    design = design.with_data(y=y)
    _check_response(design)
    return design if SURVIVAL_NOTE in design.schema.own_notes else design.with_note(SURVIVAL_NOTE)


def _check_response(design: Design) -> None:
    schema, data = design.schema, design.data
    table = np.column_stack([data.y])
    names = [schema.endog_name] if data.y.ndim == 1 else schema.classes.tolist()
    may_have_gaps = schema.endog_kind == "separate" and design.source.missing != "raise"
    bad = np.isinf(table) if may_have_gaps else ~np.isfinite(table)
    if bad.any():
        k = int(bad.any(axis=0).argmax())
        marked = np.where(bad[:, k], table[:, k], 0)
        raise non_finite_error(marked, f"the response {listing([names[k]])}", data.x.index)
    used = table if data.weights is None else table[data.weights > 0]
    constant = ~(np.fmin.reduce(used) < np.fmax.reduce(used))
    if constant.any():
        which = listing(compress(names, constant))
        state = "has only one class" if schema.endog_kind == "classes" else "is constant"
        raise InputError(f"the response {which} {state}, so there is nothing to explain")


def _check_covariates(covariates: Matrix) -> None:
    z = covariates.to_numpy()
    if len(z) < z.shape[1] + 3:
        raise InputError(
            f"too few rows: covariates of {z.shape[1]} columns need at least {z.shape[1] + 3}, "
            f"and there are {len(z)}"
        )
    redundant = adds_nothing(np.column_stack([np.ones(len(z)), z - z[0]]))[1:]
    if redundant.any():
        raise InputError(
            f"covariate {listing(covariates.names[redundant])} is redundant: it is constant, or "
            "the covariates before it determine it",
            argument="covariates",
        )
    if z.shape[1] > 1 and np.linalg.eigvalsh(np.corrcoef((z / np.ptp(z, axis=0)).T))[0] < EXPLAINED:
        warn(
            "the covariates are so nearly collinear that not all of them are adjusted for: drop "
            "one, or centre a variable before taking its powers",
            AssumptionWarning,
        )


def check_varying(design: Design, varies: BoolArray) -> None:
    if not varies.all():
        constant = listing(design.names[~varies])
        raise InputError(f"column {constant} is constant: drop it", reason="constant_column")


def estimable(design: Design) -> Design:
    """The design without the dummies that add nothing to their own term and its main effects.

    Every submodel that holds a term holds its main effects too, so none of them changes.
    """
    terms = design.schema.terms if design.schema.is_coded else ()
    dropped: list[int] = []
    aliasings = list(design.schema.aliasings)
    for term in (term for term in terms if term.categorical or len(term.variables) > 1):
        parents = [j for t in terms if {*t.variables} < {*term.variables} for j in t.columns]
        # Last first, so that the first level in use takes the place of an unused reference level.
        own = np.array(term.columns[::-1])
        columns = np.array([*parents, *own])
        x = design.data.of_positive_weight().x.take(columns=columns).to_numpy()
        x = np.column_stack([np.ones(len(x)), x])
        redundant = adds_nothing(x)
        lost = own[redundant[-len(own) :]].tolist()
        if len(lost) == len(own) and len(term.variables) == 1:
            raise InputError(f"factor {listing([term.name])} is constant in the rows used: drop it")
        if lost:
            dropped += lost
            names = design.names[own], design.names[columns]
            aliasings.append(Aliasing(term.name, *names, _relations(x, redundant)))
    if not dropped:
        return design
    kept = np.delete(np.arange(len(design.names)), dropped)
    note = (
        "Left out, since an unused level or an empty cell leaves nothing to estimate: "
        f"{listing(design.names[sorted(dropped)])}."
    )
    return design.columns(kept, note).with_schema(aliasings=tuple(aliasings))


def _relations(x: FloatArray, redundant: BoolArray) -> FloatArray:
    """For each redundant column, the weights under which it and the others sum to 0."""
    relations = np.eye(x.shape[1])[:, redundant]
    relations[~redundant] = -np.linalg.lstsq(x[:, ~redundant], x[:, redundant])[0]
    return relations


def adds_nothing(x: FloatArray) -> BoolArray:
    """Which columns lie in the span of those before them."""
    triangle = np.asarray(np.linalg.qr(x, mode="r"))  # the same lengths and angles, in few rows
    basis, rank = np.empty_like(triangle.T), 0
    redundant = np.ones(x.shape[1], dtype=bool)
    for j, column in enumerate(triangle.T):
        rest = column
        for _ in range(2):  # the second pass removes the rounding of the first
            rest = rest - basis[:rank] @ rest @ basis[:rank]
        length = np.linalg.norm(rest)
        if length > _ROUNDING * np.linalg.norm(column):
            basis[rank], redundant[j] = rest / length, False
            rank += 1
    return redundant
