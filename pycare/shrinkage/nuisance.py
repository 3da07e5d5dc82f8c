"""Projecting nuisance columns, such as covariates or class indicators, out of y and X."""

from dataclasses import dataclass

import numpy as np

from pycare.blocks.residuals import Residuals
from pycare.core.types import FloatArray
from pycare.shrinkage.moments import Rows, Scaling, standardise_columns
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import compute_moments

# Below this share of a column's variance, what a regression leaves of it is rounding.
EXPLAINED = 1e-12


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

    def slopes(self, y: FloatArray) -> FloatArray:
        """The least-squares slopes of a response on the nuisance columns themselves."""
        return self.scaling.inverse * (self.rotation @ self.fit(y)[1])


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The regressions of y and of every column on the nuisance, for these rows or for new ones."""

    nuisance: Nuisance
    of_y: tuple[FloatArray, FloatArray]
    of_x: FloatArray  # as `Residuals.fit`
    x_scaling: Scaling  # of the columns before the adjustment

    @classmethod
    def of(cls, data: Observations, covariates: FloatArray) -> "Adjustment":
        nuisance = Nuisance.of(covariates, data.weights)
        moments = compute_moments(data.x, None, data.weights, pairs=False)
        correlations, scaling = moments.cross(nuisance.basis), moments.scaling
        unexplained = 1 - np.vecdot(correlations, correlations)
        centre = np.where(scaling.varies & (unexplained > EXPLAINED), scaling.mean, np.nan)
        of_x = np.column_stack([centre, correlations * scaling.scale[:, None]])
        return cls(nuisance, nuisance.fit(data.y), of_x, scaling)

    def apply(self, data: Observations) -> Observations:
        """The residuals. A column that the nuisance explains wholly becomes constant."""
        if data.covariates is None:
            return data
        basis, (mean, coefficients) = self.nuisance.basis_at(data.covariates), self.of_y
        x, y = Residuals.of(data.x, basis, self.of_x), data.y - mean - basis @ coefficients
        return Observations(x, y, data.weights, n_nuisance=self.nuisance.rank)


def adjusted(data: Observations) -> Observations:
    """The rows less their own fit on their covariates, if they have any."""
    return data if data.covariates is None else Adjustment.of(data, data.covariates).apply(data)
