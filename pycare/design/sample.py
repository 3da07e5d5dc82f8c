"""What a result remembers of its data, and how it finds the same columns in new data."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.core.errors import AssumptionWarning, DataUnavailableError, InputError, listing, warn
from pycare.core.types import Data, FloatArray, IntArray
from pycare.design.codebook import Codebook
from pycare.design.coding import Term
from pycare.design.containers import container_matrix, is_container
from pycare.design.covariates import named_frame
from pycare.design.design import Coding, Design
from pycare.design.formula_coding import FormulaCoding
from pycare.design.frames import as_frame, as_matrix, frame_matrix, require_frame


@dataclass(frozen=True, eq=False)
class Sample:
    """Everything here outlives ``remove_data()``, except the design."""

    endog_name: Hashable
    nobs: int | None  # None if only a covariance matrix or a fit from R was given
    n_dropped: int
    weighted: bool
    coding: Coding | None
    _layout: Matrix  # the fitted columns, without rows
    _design: Design | None
    notes: tuple[str, ...] = ()
    covariates: "Sample | None" = None
    n_filled: int | None = None
    codebook: Codebook = field(default_factory=Codebook)
    _endog_labels: pd.Index | None = None

    @classmethod
    def of(cls, design: Design) -> "Sample":
        exog = design.exog
        no_rows = np.empty((0, exog.source.shape[1]))
        layout = Matrix(
            no_rows, None, exog.column_labels, None, exog.columns, exog.first_number, exog.means
        )
        weighted = design.weights is not None
        return cls(
            design.endog_name,
            design.nobs,
            design.n_dropped,
            weighted,
            design.coding,
            layout,
            design,
            (*design.notes, *_note_on_factors(design.coding)),
            cls.of(design.covariates).without_data() if design.covariates else None,
            design.n_filled,
            Codebook.of(design.labels, design.origin.frame if design.origin else None),
            _endog_labels=design.endog_labels,
        )

    @classmethod
    def named(cls, endog_name: Hashable, names: pd.Index) -> "Sample":
        """A sample of which only the names are known."""
        return cls(
            endog_name, None, 0, False, None, Matrix(np.empty((0, len(names))), None, names), None
        )

    @property
    def design(self) -> Design:
        if self._design is None:
            raise DataUnavailableError(
                "this needs the rows of data, and the result has none: it came from a summary of "
                "them, or from remove_data()"
            )
        return self._design

    def without_data(self) -> "Sample":
        return replace(self, _design=None)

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
        return self._layout.names.copy()

    @property
    def classes(self) -> pd.Index:
        """The labels of the classes, if the response is one of classes."""
        return pd.Index([]) if self._endog_labels is None else self._endog_labels.copy()

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        if self.coding is not None:
            return self.coding.terms()
        names = self._layout.names.tolist()
        return tuple(Term(name, (j,), (name,)) for j, name in enumerate(names))

    def take(self, columns: IntArray) -> pd.Index:
        """The names of some columns, without making those of all."""
        return self._layout.take(columns=columns).names

    def read(self, data: Data, columns: IntArray) -> Matrix:
        """The given model columns in new data: by name where both have names, else by position.

        If the fit filled its gaps, those of the new data take the same means.
        """
        if isinstance(data, Matrix):  # the design's own columns
            return data.take(columns=columns)
        means = self._layout.take(columns=columns).means
        return replace(self._find(data, columns), means=means)

    def _find(self, data: Data, columns: IntArray) -> Matrix:
        wanted = self.take(columns)
        if is_container(data):
            matrix = container_matrix(data)
            if matrix.column_labels is None or self._layout.column_labels is None:
                return self._by_position(matrix, columns)
            _require_columns(wanted, matrix.names)
            return matrix.take(columns=matrix.names.get_indexer(wanted))
        if isinstance(data, pd.Series) and self._is_row(data, wanted):
            data = data.to_frame().T.infer_objects()
        frame = as_frame(data)
        named = self._layout.column_labels is not None
        has_all = frame is not None and wanted.isin(frame.columns).all()
        if frame is None or not (named or has_all):
            return self._by_position(data, columns)
        if not has_all and self.names.inferred_type == "string":
            frame = frame.rename(columns=str)  # as a formula did
        if self.coding is not None:
            frame = self.coding.encode(frame, wanted)
        _require_columns(wanted, frame.columns)
        return frame_matrix(frame if wanted.equals(frame.columns) else frame[wanted])

    def offset(self, data: Data) -> FloatArray | float:
        """What a formula's offset adds to the predictions for new rows."""
        if not (isinstance(self.coding, FormulaCoding) and self.coding.formula.offsets):
            return 0.0
        rows = data.to_frame().T.infer_objects() if isinstance(data, pd.Series) else data
        return self.coding.offset(require_frame(rows, "a model with an offset"))

    def read_covariates(self, covariates: Data, exog: Data) -> FloatArray | None:
        """Those of new rows: as given, or else found by name among the columns of `exog`."""
        if self.covariates is None:
            if covariates is not None:
                raise InputError("covariates were given, but the model has none")
            return None
        needed = [term.name for term in self.covariates.terms]
        if covariates is None:
            covariates = exog.to_frame().T.infer_objects() if isinstance(exog, pd.Series) else exog
            frame = as_frame(covariates)
            if frame is None or not all(name in frame for name in needed):
                raise InputError(
                    f"the model is adjusted for {listing(needed)}: pass covariates=, or a frame "
                    "that holds them"
                )
        else:
            covariates = named_frame(_as_rows(covariates, needed), needed)
        return self.covariates.read(covariates, np.arange(len(self.covariates.names))).to_numpy()

    def _is_row(self, data: pd.Series, wanted: pd.Index) -> bool:
        """A Series is one column only if the model has, or reads, just that one."""
        is_column = self._layout.shape[1] == 1 or wanted.tolist() == [data.name]
        return not is_column or bool(wanted.isin(data.index).all())

    def _by_position(self, data: Data, columns: IntArray) -> Matrix:
        layout = self._layout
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


@dataclass(frozen=True, eq=False)
class SampleEstimate:
    """The start of the record of any model that was fitted to a response and predictors."""

    sample: Sample

    @property
    def nobs(self) -> int | None:
        return self.sample.nobs

    def without_data(self) -> Self:
        return replace(self, sample=self.sample.without_data())


def _as_rows(covariates: Data, names: list[Hashable]) -> Data:
    """A vector is one row if it is labelled by these names, or has a value for each of several."""
    if isinstance(covariates, pd.Series):
        is_row = all(name in covariates.index for name in names)
        return covariates.to_frame().T.infer_objects() if is_row else covariates
    return [list(covariates)] if len(names) > 1 and np.ndim(covariates) == 1 else covariates


def _note_on_factors(coding: Coding | None) -> list[str]:
    factors = [] if coding is None else coding.factors()
    return [f"Taken as factors: {listing(factors)}."] if factors else []


def _require_columns(wanted: pd.Index, present: pd.Index) -> None:
    absent = wanted[~wanted.isin(present)]
    if len(absent):
        raise InputError(f"the new data lack the column {listing(absent)}")


def _is_derived(term: Term) -> bool:
    """Whether a term is a factor, an interaction or a function's value, not a bare variable."""
    return term.categorical or len(term.variables) > 1 or "(" in str(term.name)
