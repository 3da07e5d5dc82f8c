"""What a result remembers of its data without their rows, and how it reads new rows alike."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.core.options import as_list
from pycare.core.types import Data, FloatArray, IntArray
from pycare.design.arguments import Argument, GivenRows, check_aligned
from pycare.design.coding import Coding, FormulaCoding, Term
from pycare.design.containers import container_matrix, is_container
from pycare.design.frames import as_frame, as_matrix, frame_matrix, require_frame, row_labels
from pycare.design.new_rows import Aliasing, FittedRange, check_gaps, counting_alike
from pycare.design.observations import Observations

# "joint" responses share their rows, and one column of them is "one". "separate" responses each
# keep their own rows, and so may hold NaN. The values of "classes" are codes, counted from 0.
ResponseKind = Literal["none", "one", "joint", "separate", "classes"]


@dataclass(frozen=True, eq=False)
class Schema:
    """It outlives ``remove_data()``, and passes into segments and refits."""

    endog_name: Hashable
    layout: Matrix  # the model's columns, without rows
    nobs: int | None = None  # None if only a covariance matrix or a fit from R was given
    endog_kind: ResponseKind = "one"
    endog_labels: pd.Index | None = None  # of several responses, or of the classes
    coding: Coding | None = None
    given_terms: tuple[Term, ...] | None = None  # if they are not simply those of the coding
    aliasings: tuple[Aliasing, ...] = ()
    alleles: pd.DataFrame | None = None  # of every variant of a PLINK file
    fitted_range: FittedRange | None = None  # in the columns of a model that predicts
    covariates: "Schema | None" = None
    may_be_in_exog: bool = True  # of covariates: False if other columns have their names
    variables: pd.Index | None = None  # the columns of a formula's data, or of the covariates
    labels: Mapping[str, str] = field(default_factory=dict)  # to show, by variable
    group_names: tuple[str, ...] = ()  # of the grouping factors of random intercepts
    weighted: bool = False
    n_dropped: int = 0
    n_filled: int | None = None  # the gaps that are read as means; None if that was not asked for
    own_notes: tuple[str, ...] = ()
    bootstrap_obstacle: str | None = None  # why it has no bootstrap, unless clusters are given

    @classmethod
    def named(cls, endog_name: Hashable, names: pd.Index) -> "Schema":
        """Of data of which only the names are known."""
        return cls(endog_name, Matrix(np.empty((0, len(names))), None, names))

    @property
    def notes(self) -> tuple[str, ...]:
        """For a summary."""
        terms = self.terms if self.is_coded else ()
        factors = [term.name for term in terms if term.categorical and len(term.variables) == 1]
        on_factors = [f"Taken as factors: {listing(factors)}."] if factors else []
        return (*self.own_notes, *on_factors, *self.notes_on_covariates)

    @property
    def notes_on_covariates(self) -> tuple[str, ...]:
        if self.covariates is None:
            return ()
        ways: dict[str, list[Hashable]] = {}
        for term in self.covariates.terms:
            way = (
                f"as a factor of {len(term.columns) + 1} levels"
                if term.categorical
                else "by a slope"
            )
            ways.setdefault(way, []).append(term.name)
        taken = "; ".join(f"{listing(names, most=20)} {way}" for way, names in ways.items())
        return (f"The data are adjusted for {taken}.", *self.covariates.own_notes)

    def facts(self) -> dict[str, object]:
        """The first entries of a summary's header block."""
        facts = {"Dep. variable": self.endog_name, "No. observations": self.nobs}
        facts |= {
            "Rows dropped": self.n_dropped or None,
            "Gaps filled with means": self.n_filled,
            "Covariates": self.covariates and len(self.covariates.terms),
            "Weighted": "yes" if self.weighted else None,
        }
        return {label: value for label, value in facts.items() if value is not None}

    @property
    def names(self) -> pd.Index:
        return self.layout.names.copy()

    @property
    def classes(self) -> pd.Index:
        """The labels of the classes, if the response is one of classes."""
        return pd.Index([]) if self.endog_labels is None else self.endog_labels.copy()

    @property
    def is_coded(self) -> bool:
        """False if every column is a term of its own, as the user gave it."""
        return self.coding is not None or self.given_terms is not None

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        if self.given_terms is not None:
            return self.given_terms
        if self.coding is not None:
            return self.coding.terms()
        names = self.layout.names.tolist()
        return tuple(Term(name, (j,), (name,)) for j, name in enumerate(names))

    def take(self, columns: IntArray) -> pd.Index:
        """The names of some columns, without making those of all."""
        return self.layout.take(columns=columns).names

    def read(self, exog: Data, columns: IntArray, covariates: Data = None) -> Observations:
        """New rows, with these of the model's columns, their covariates and their offset.

        Columns are found by name where both sides have names, and else by position. If the fit
        filled its gaps, those of the new rows take the same means.
        """
        if isinstance(exog, Matrix):  # the fitted rows themselves
            return Observations(exog.take(columns=columns), np.empty((exog.shape[0], 0)))
        if isinstance(exog, list) and exog and isinstance(exog[0], pd.Series):
            exog = pd.DataFrame(exog)
        is_row = isinstance(exog, pd.Series) and self._is_row(exog, self.take(columns))
        exog = exog.to_frame().T.infer_objects() if is_row else exog
        x = self.compared(self._find(exog, columns), columns)
        labels = x.index if is_container(exog) and x.row_labels is not None else row_labels(exog)
        rows = GivenRows("exog", x.shape[0], None if is_row else labels)
        z = self._read_covariates(covariates, exog, rows)
        no_response = np.empty((rows.nobs, 0))
        return Observations(x, no_response, covariates=z, offset=self._read_offset(exog))

    def compared(self, x: Matrix, columns: IntArray) -> Matrix:
        """These columns of new rows, once they are seen to be like the fitted ones."""
        fitted = self.layout.take(columns=columns)
        if self.alleles is not None:
            x = counting_alike(x, self.alleles.iloc[fitted.source_columns])
        if fitted.means is not None:
            check_gaps(x)
            x = replace(x, means=fitted.means)
        if self.fitted_range is not None:
            self.fitted_range.check(x)
        return x

    def _is_row(self, data: pd.Series, wanted: pd.Index) -> bool:
        """A Series is one column only if the model has, or reads, just that one."""
        is_column = self.layout.shape[1] == 1 or wanted.tolist() == [data.name]
        names_variables = self.variables is not None and data.index.isin(self.variables).any()
        return not is_column or bool(wanted.isin(data.index).all() or names_variables)

    def _find(self, data: Data, columns: IntArray) -> Matrix:
        wanted, named = self.take(columns), self.layout.column_labels is not None
        if is_container(data):
            matrix = container_matrix(data)
            if matrix.column_labels is None or not named:
                return self._by_position(matrix, columns)
            _require_columns(wanted, matrix.names)
            return matrix.take(columns=matrix.names.get_indexer(wanted))
        frame = as_frame(data)
        has_all = frame is not None and wanted.isin(frame.columns).all()
        if frame is None or not (named or has_all):
            return self._by_position(data, columns)
        if not has_all and self.names.inferred_type == "string":
            frame = frame.rename(columns=str)  # as a formula did
        if self.coding is not None:
            for aliasing in self.aliasings:
                if wanted.isin(aliasing.own).any():
                    aliasing.check(self.coding, frame)
            frame = self.coding.encode(frame, wanted)
        _require_columns(wanted, frame.columns)
        return frame_matrix(frame if wanted.equals(frame.columns) else frame[wanted])

    def _by_position(self, data: Data, columns: IntArray) -> Matrix:
        layout = self.layout
        p = layout.shape[1]
        if not isinstance(data, Matrix) and np.ndim(data) == 1 and p > 1:
            data = [data]
        matrix = as_matrix(data)
        if matrix.shape[1] == layout.source.shape[1]:  # as fitted, with any column of ones
            matrix = matrix.take(columns=layout.columns)
        elif matrix.shape[1] != p:
            raise InputError(
                f"the new data have {matrix.shape[1]} unnamed columns: pass all {p} in the order "
                "in which they were fitted, or a frame with names"
            )
        if self.coding is not None and any(map(_is_derived, self.terms)):
            warn(
                f"the new data have no names, so their values are taken for {listing(self.names)} "
                "as they stand: pass a frame to have these columns made from its variables",
                AssumptionWarning,
            )
        return matrix.take(columns=columns)

    def _read_offset(self, exog: Data) -> FloatArray | None:
        if not (isinstance(self.coding, FormulaCoding) and self.coding.formula.offsets):
            return None
        return self.coding.offset(require_frame(exog, "a model with an offset"))

    def _read_covariates(self, covariates: Data, exog: Data, rows: GivenRows) -> FloatArray | None:
        """As given, or else found by name among the columns of `exog`."""
        own = self.covariates
        if own is None:
            if covariates is not None:
                raise InputError("covariates were given, but the model has none")
            return None
        needed = [term.name for term in own.terms]
        if covariates is None:
            frame = as_frame(exog) if own.may_be_in_exog else None
            if frame is None or not all(name in frame for name in needed):
                raise InputError(
                    f"the model is adjusted for {listing(needed)}: pass covariates="
                    + ", or a frame that holds them" * own.may_be_in_exog
                )
        else:
            given = Argument.read(_as_rows(covariates, needed), "covariates")
            check_aligned(rows, given.rows)
            as_fitted = own.variables is not None and given.width == len(own.variables)
            if given.names is None and not as_fitted and given.width != len(needed):
                raise InputError(
                    f"covariates has {given.width} columns, and the model {listing(needed)}"
                )
            frame = given.frame(as_list(own.variables) if as_fitted else needed)
            _require_columns(pd.Index(needed), frame.columns)
        return own.read(frame, np.arange(own.layout.shape[1])).x.to_numpy()


def _as_rows(covariates: Data, names: list[Any]) -> Data:
    """A vector is one row if it is labelled by these names, or has a value for each of several."""
    if isinstance(covariates, pd.Series):
        is_row = all(name in covariates.index for name in names)
        return {name: [covariates[name]] for name in names} if is_row else covariates
    if np.isscalar(covariates):
        return [covariates]
    return [list(covariates)] if len(names) > 1 and np.ndim(covariates) == 1 else covariates


def _require_columns(wanted: pd.Index, present: pd.Index) -> None:
    absent = wanted[~wanted.isin(present)]
    if len(absent):
        raise InputError(f"the new data lack the column {listing(absent)}")


def _is_derived(term: Term) -> bool:
    """Whether a term is a factor, an interaction or a function's value, not a bare variable."""
    return term.categorical or len(term.variables) > 1 or "(" in str(term.name)
