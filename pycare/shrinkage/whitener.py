"""The whitener: any power of the shrunk correlation matrix, applied without ever forming it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.shrinkage.moments import Moments, Responses, Spectrum

# A Gram matrix gives results good to its condition number times 1e-16.
MAX_GRAM_CONDITION = 1e5
_CELLS_READ, _CELLS_SOLVED = 4_000_000, 50_000


@dataclass(frozen=True, eq=False)
class Whitener:
    """P_λ = (1 - λ) P + λ I. Where it is singular, negative powers are the pseudoinverse's."""

    moments: Moments
    lambda_: float

    @property
    def dof(self) -> int:
        """The dimensions that the columns can vary in: centring and each nuisance take one."""
        return self.moments.rows.dof

    @cached_property
    def spectrum(self) -> Spectrum:
        quick = self.moments.spectrum_of_gram
        if not len(quick.values):
            return quick
        smallest, largest = self._shrink(quick.values[0]), self._shrink(quick.values[-1])
        if largest < MAX_GRAM_CONDITION * smallest:
            return quick
        return self.moments.spectrum_of_data

    @property
    def rank(self) -> int:
        """Of P_λ, not counting constant columns."""
        return len(self.spectrum.values) if self.lambda_ == 0 else self.moments.n_varying

    def power_times_correlations(self, alpha: float) -> FloatArray:
        """P_λ^α ρ."""
        if self.lambda_ == 1:
            return self.moments.correlations
        return self.moments.apply_to_correlations(self.spectrum, self._eigenvalues**alpha)

    def explained(self) -> float:
        """ρ' P_λ⁻¹ ρ, as a sum of squares, which ill-conditioning does not make cancel."""
        if self.lambda_ == 1:
            return float(self.moments.correlations @ self.moments.correlations)
        return float(self.moments.squared_coordinates(self.spectrum) @ (1 / self._eigenvalues))

    def power_times(self, alpha: float, a: FloatArray) -> FloatArray:
        """P_λ^α a, for a matrix with p rows. A constant column is uncorrelated with the rest."""
        if self.lambda_ == 1 or alpha == 0:
            return a.copy()
        spectrum, varies = self.spectrum, self.moments.scaling.varies
        # Directions that the data do not span have eigenvalue λ.
        spans_all = len(spectrum.values) == self.moments.n_varying
        outside = 0.0 if spans_all or self.lambda_ == 0 else self.lambda_**alpha
        result = self.moments.apply(spectrum, self._eigenvalues**alpha - outside, a) + outside * a
        result[~varies] = a[~varies]
        return result

    def decorrelated_variances(self) -> FloatArray:
        """The diagonal of P_λ^(-1/2) P P_λ^(-1/2)."""
        if self._keeps_variances:
            return self.moments.scaling.varies.astype(np.float64)
        return self.moments.diagonal(self.spectrum, 1 / self._eigenvalues)

    def total_variance(self) -> float:
        """Their sum, which takes no read of X."""
        if self._keeps_variances:
            return self.moments.n_varying
        return float(np.sum(self.spectrum.values / self._eigenvalues))

    def decorrelated_columns(self, columns: IntArray) -> FloatArray:
        """These columns of Z P_λ^(-1/2)."""
        if self.lambda_ == 1:
            return self.moments.own_columns(columns)
        return self.moments.mixed_columns(self.spectrum, self._eigenvalues**-0.5, columns)

    @property
    def _keeps_variances(self) -> bool:
        return self.lambda_ == 1 or (self.lambda_ == 0 and self.rank == self.moments.n_varying)

    @property
    def _eigenvalues(self) -> FloatArray:
        return self._shrink(self.spectrum.values)

    def _shrink(self, values: FloatArray) -> FloatArray:
        return self.lambda_ + (1 - self.lambda_) * values


@dataclass(frozen=True, eq=False)
class Whiteners:
    """The same data under an intensity for each of many responses. One product serves them all."""

    moments: Moments
    lambdas: FloatArray

    def power_times_correlations(self, alpha: float, responses: Responses) -> FloatArray:
        if self.lambdas.min() == 1:
            return responses.correlations
        return self.moments.apply_to_responses(self._spectrum, self._eigenvalues**alpha, responses)

    def decorrelated_variances(self) -> FloatArray:
        if self.lambdas.min() == 1:
            return np.ones((self.moments.matrix.shape[1], len(self.lambdas)))
        return self.moments.diagonal(self._spectrum, 1 / self._eigenvalues)

    @property
    def rank(self) -> int:
        return self._least_shrunk.rank

    @property
    def _least_shrunk(self) -> Whitener:
        return Whitener(self.moments, float(self.lambdas.min()))

    @property
    def _spectrum(self) -> Spectrum:
        """The least shrunk matrix is the worst conditioned, so its spectrum is good for all."""
        return self._least_shrunk.spectrum

    @property
    def _eigenvalues(self) -> FloatArray:
        return self.lambdas + (1 - self.lambdas) * self._spectrum.values[:, None]


def decorrelated_batches(
    whitener: Whitener, columns: IntArray
) -> Iterator[tuple[IntArray, FloatArray]]:
    """A few decorrelated columns at a time, as rows of unit norm."""
    n = whitener.moments.n
    read, solved = max(_CELLS_READ // n, 1), max(_CELLS_SOLVED // n, 1)
    for start in progress(range(0, len(columns), read), "examining columns"):
        part = columns[start : start + read]
        a = np.ascontiguousarray(whitener.decorrelated_columns(part).T)
        a /= np.linalg.norm(a, axis=1, keepdims=True)
        for first in range(0, len(part), solved):
            yield part[first : first + solved], a[first : first + solved]
