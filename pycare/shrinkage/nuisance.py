"""The one step that projects nuisance columns, such as covariates or classes, out of y and X.

X less its fit on them is formed block by block, and never stored.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from pycare.blocks.matrix import Axis, Matrix
from pycare.blocks.threads import run_of, unbuffered
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.design import EXPLAINED
from pycare.design.observations import Observations
from pycare.shrinkage.moments import Rows, Scaling, standardise_columns

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Nuisance:
    """The nuisance columns, turned into a basis that is orthonormal on the fitted rows."""

    scaling: Scaling
    rotation: FloatArray  # columns x rank; a training set may lack a level, and so lose rank
    w: FloatArray
    basis: FloatArray

    @classmethod
    def of(cls, columns: FloatArray, weights: FloatArray | None) -> "Nuisance":
        w = Rows.normalised(len(columns), weights)
        z, scaling = standardise_columns(columns, w)
        _, lengths, directions = np.linalg.svd(z * np.sqrt(w)[:, None], full_matrices=False)
        kept = lengths**2 > EXPLAINED
        rotation = directions[kept].T / lengths[kept]
        return cls(scaling, rotation, w, z @ rotation)

    @property
    def rank(self) -> int:
        return self.rotation.shape[1]

    def basis_at(self, columns: FloatArray) -> FloatArray:
        return self.scaling.standardise(columns) @ self.rotation

    def fit(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The mean of a response, or of several, and the coefficients on the basis."""
        mean = self.w @ y
        return mean, (self.basis.T * self.w) @ (y - mean)

    def residuals(self, y: FloatArray) -> FloatArray:
        mean, coefficients = self.fit(y)
        return y - mean - self.basis @ coefficients

    def slopes(self, coefficients: FloatArray) -> FloatArray:
        """From coefficients on the basis, the slopes on the nuisance columns themselves."""
        return coefficients @ self.rotation.T * self.scaling.inverse


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The regressions of y and of each column on the covariates, for these rows or for new ones."""

    nuisance: Nuisance
    of_y: tuple[FloatArray, FloatArray]
    of_x: FloatArray  # as `Residuals.fit`

    @classmethod
    def of(cls, data: Observations) -> "Adjustment":
        nuisance = Nuisance.of(_nuisance_columns(data), data.weights)
        return cls(nuisance, nuisance.fit(data.y), _regress(data.x, nuisance))

    def apply(self, data: Observations) -> Observations:
        basis, (mean, coefficients) = self.nuisance.basis_at(_nuisance_columns(data)), self.of_y
        x = Residuals.of(data.x, basis, self.of_x)
        return replace(data, x=x, y=data.y - mean - basis @ coefficients, covariates=None)


def adjusted(data: Observations) -> Observations:
    """The rows less their own fit on their covariates, if they have any."""
    return data if data.covariates is None else Adjustment.of(data).apply(data)


def _nuisance_columns(data: Observations) -> FloatArray:
    """Those of an earlier step are taken again, or the new covariates would bring them back."""
    earlier = data.x.basis if isinstance(data.x, Residuals) else None
    columns = np.hstack([part for part in (earlier, data.covariates) if part is not None])
    return np.asfortranarray(columns)  # numpy is slow along rows of two or three values


def _regress(x: Matrix, nuisance: Nuisance) -> FloatArray:
    """In one pass, about the first row, so that nothing is lost to a large offset."""
    origin = x.read(slice(0, 1))[0].copy()
    weighted = np.column_stack([nuisance.w, nuisance.basis * nuisance.w[:, None]])
    if x.shape[0] > x.shape[1]:
        fit = x.fold(0, lambda block, own: _products(own, block, origin), np.add, weighted)
    else:
        fit = x.map(1, partial(_products, weighted), origin)
    if not np.isfinite(fit).all():
        x.require_finite()
    fit[:, 0] += origin
    return fit


def _products(weighted: FloatArray, block: FloatArray, origin: FloatArray) -> FloatArray:
    with unbuffered(run_of(block)):
        return (weighted.T @ (block - origin)).T


@dataclass(frozen=True, eq=False)
class Residuals(Matrix):
    """X - centre - basis @ loadings', and exactly 0 in a column whose centre is NaN."""

    basis: FloatArray = field(kw_only=True)  # rows x q
    fit: FloatArray = field(kw_only=True)  # for each column, its centre and then its q loadings
    rank: int = field(kw_only=True)  # the dimensions that have been projected out

    @classmethod
    def of(cls, matrix: Matrix, basis: FloatArray, fit: FloatArray) -> Self:
        """If the matrix holds residuals already, `basis` must span their basis too."""
        own = {name: getattr(matrix, name) for name in Matrix.__dataclass_fields__}
        rank = basis.shape[1]
        if isinstance(matrix, Residuals):
            basis = np.hstack([matrix.basis, basis])
            fit = np.column_stack([matrix.fit[:, 0] + fit[:, 0], matrix.fit[:, 1:], fit[:, 1:]])
        return cls(**own, basis=basis, fit=fit, rank=rank)

    @property
    def rounding(self) -> FloatArray:
        """For each column, the spread below which its residuals are only rounding."""
        return np.sqrt(EXPLAINED) * np.hypot.reduce(self.fit[:, 1:], axis=1, initial=0)

    def with_zeros(self, columns: BoolArray) -> Self:
        fit = self.fit.copy()
        fit[columns, 0] = np.nan
        return replace(self, fit=fit)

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
