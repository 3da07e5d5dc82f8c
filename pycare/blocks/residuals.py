"""A matrix less its fit on a few other columns, formed block by block and never stored."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from pycare.blocks.matrix import Axis, Matrix
from pycare.blocks.threads import run_of, unbuffered
from pycare.core.types import FloatArray, IntArray

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Residuals(Matrix):
    """X - centre - basis @ loadings', and exactly 0 in a column whose centre is NaN."""

    basis: FloatArray = field(kw_only=True)  # rows x q
    fit: FloatArray = field(kw_only=True)  # for each column, its centre and then its q loadings

    @classmethod
    def of(cls, matrix: Matrix, basis: FloatArray, fit: FloatArray) -> Self:
        own = {name: getattr(matrix, name) for name in Matrix.__dataclass_fields__}
        return cls(**own, basis=basis, fit=fit)

    def take(self, *, rows: IntArray | None = None, columns: IntArray | None = None) -> Self:
        return replace(
            super().take(rows=rows, columns=columns),
            basis=self.basis if rows is None else self.basis[rows],
            fit=self.fit if columns is None else self.fit[columns],
        )

    def read(self, rows: slice = slice(None), columns: slice = slice(None)) -> FloatArray:
        return _residuals(super().read(rows, columns), self.basis[rows], self.fit[columns])

    def fold(
        self, axis: Axis, summarise: Callable[..., T], merge: Callable[..., Any], *aligned: Any
    ) -> T:
        sliced, whole = (self.fit, self.basis) if axis else (self.basis, self.fit)
        adjusted = partial(_summarise_residuals, axis, whole, summarise)
        return super().fold(axis, adjusted, merge, sliced, *aligned)

    @property
    def fitted_sizes(self) -> FloatArray:
        """A bound on what is subtracted from each column, and so on what cancels in a product."""
        return np.abs(self._coefficients) @ np.abs(self._regressors).max(axis=0)

    def times(self, b: FloatArray) -> FloatArray:
        """This matrix times b, from a bare read of X. A column of zeros must have 0 in b."""
        return super().times(b) - self._regressors @ (self._coefficients.T @ b)

    def transpose_times(self, u: FloatArray) -> FloatArray:
        """Its transpose times u, in the same way. What a column of zeros gets is meaningless."""
        return super().transpose_times(u) - self._coefficients @ (self._regressors.T @ u)

    @property
    def _regressors(self) -> FloatArray:
        return np.column_stack([np.ones(len(self.basis)), self.basis])

    @property
    def _coefficients(self) -> FloatArray:
        return np.where(np.isnan(self.fit), 0, self.fit)


def _summarise_residuals(
    axis: Axis,
    whole: FloatArray,
    summarise: Callable[..., T],
    block: FloatArray,
    sliced: FloatArray,
    *aligned: Any,
) -> T:
    basis, fit = (whole, sliced) if axis else (sliced, whole)
    return summarise(_residuals(block, basis, fit), *aligned)


def _residuals(block: FloatArray, basis: FloatArray, fit: FloatArray) -> FloatArray:
    centre, loadings = fit[:, 0], fit[:, 1:]
    with unbuffered(run_of(block)):
        residuals = block - centre
    by_columns = residuals.flags.f_contiguous  # subtracting in another layout is slow
    residuals -= (loadings @ basis.T).T if by_columns else basis @ loadings.T
    residuals[:, np.isnan(centre)] = 0
    return residuals
