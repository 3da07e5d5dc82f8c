"""The whitener: any power of the shrunk correlation matrix, applied without ever forming it.

With G the smaller Gram matrix, everything follows from M = (1 - λ) G + λ I. There are three routes:

- Lanczos's method and a Cholesky factor, for the inverse root and the inverse of a large M;
- the eigenvectors of G, for any power and any number of vectors, at about seven Gram products;
- a QR factorisation of the data, at about sixty, if G has lost too many digits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.shrinkage.moments import Moments, Responses, Spectrum
from pycare.shrinkage.passes import check_spectrum_fits
from pycare.shrinkage.solvers import Cholesky, lanczos
from pycare.shrinkage.wide import WideMoments

# A Gram matrix gives results good to its condition number times 1e-16.
MAX_GRAM_CONDITION = 1e5
# Rounding has no favourite direction, so in a large matrix what counts is ‖G‖ times the root mean
# square of M's inverse eigenvalues. That mean could hide one tiny eigenvalue, so they have a limit
# of their own. vignettes/experiments/conditioning.py measures the errors.
_MAX_TYPICAL_CONDITION, _LEAST_EIGENVALUE = 5e5, 1e-4
_LEAST_LARGE_SIDE = 128  # below it, the eigenvectors cost less than 70 steps of Lanczos's method
_LEAST_STEPS = 24
_CELLS_READ, _CELLS_SOLVED = 4_000_000, 50_000

Function = Callable[[FloatArray], FloatArray]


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
        check_spectrum_fits(*self.moments.matrix.shape)
        quick = self.moments.spectrum_of_gram
        if not len(quick.values):
            return quick
        eigenvalues = self._shrink(quick.values)
        if eigenvalues[-1] < MAX_GRAM_CONDITION * eigenvalues[0]:
            return quick
        if self.lambda_ > 0 and self._is_large and eigenvalues[0] >= _LEAST_EIGENVALUE:
            typical = np.linalg.norm(quick.values) * np.sqrt(np.mean(eigenvalues**-2))
            if typical < _MAX_TYPICAL_CONDITION:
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
        moments = self.moments
        if not self._is_direct(alpha):
            return moments.apply_to_correlations(self.spectrum, self._eigenvalues**alpha)
        if isinstance(moments, WideMoments):  # P_λ^α Z' = Z' M^α
            return moments.transpose_times(self._gram_power_times(alpha, moments.unit_response))
        return self._gram_power_times(alpha, moments.correlations)

    def explained(self) -> float:
        """ρ' P_λ⁻¹ ρ. Where ill-conditioning could make it cancel, it is a sum of squares."""
        moments = self.moments
        if self.lambda_ == 1:
            return float(moments.correlations @ moments.correlations)
        if not self._is_direct(-1):
            return float(moments.squared_coordinates(self.spectrum) @ (1 / self._eigenvalues))
        if isinstance(moments, WideMoments):
            y = moments.unit_response
            return float(moments.gram @ y @ self._factor.solve(y))
        return float(moments.correlations @ self._factor.solve(moments.correlations))

    def power_times(self, alpha: float, a: FloatArray) -> FloatArray:
        """P_λ^α a, for a matrix with p rows. A constant column is uncorrelated with the rest."""
        if self.lambda_ == 1 or alpha == 0:
            return a.copy()
        moments, varies = self.moments, self.moments.scaling.varies
        if not self._is_direct(alpha):
            # Directions that the data do not span have eigenvalue λ.
            spans_all = len(self.spectrum.values) == moments.n_varying
            outside = 0.0 if spans_all or self.lambda_ == 0 else self.lambda_**alpha
            result = moments.apply(self.spectrum, self._eigenvalues**alpha - outside, a)
            result = result + outside * a
        elif isinstance(moments, WideMoments):
            result = moments.through_rows(partial(self._excess_times, alpha), a)
            result = result + self.lambda_**alpha * a
        else:
            result = self._gram_power_times(alpha, a)
        result[~varies] = a[~varies]
        return result

    def decorrelated_variances(self) -> FloatArray:
        """The diagonal of P_λ^(-1/2) P P_λ^(-1/2)."""
        if self._keeps_variances:
            return self.moments.scaling.varies.astype(np.float64)
        if isinstance(self.moments, WideMoments) and self._is_direct(-1):
            return self.moments.map_columns(self._factor.squared_norms)[:, 0]
        if self.lambda_ < 0.9999 and self._is_direct(-1):  # nearer to 1, this difference cancels
            return (1 - self.lambda_ * self._factor.inverse_diagonal()) / (1 - self.lambda_)
        return self.moments.diagonal(self.spectrum, 1 / self._eigenvalues)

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

    @property
    def _is_large(self) -> bool:
        return len(self.moments.gram) >= _LEAST_LARGE_SIDE

    def _is_direct(self, alpha: float) -> bool:
        """Whether to try this power without the spectrum."""
        if not self._is_large or self.lambda_ < _LEAST_EIGENVALUE:
            return False
        return alpha == -0.5 or (alpha == -1 and self._is_well_conditioned)

    @cached_property
    def _is_well_conditioned(self) -> bool:
        gram = self.moments.gram
        norm = np.linalg.norm(gram)
        if norm < _MAX_TYPICAL_CONDITION * self.lambda_:  # no eigenvalue is below λ
            return True
        # A few fixed random vectors estimate the mean. A constant column is no part of it.
        probes = np.random.default_rng(0).normal(size=(len(gram), 8))
        probes[gram.diagonal() == 0] = 0
        solved = self._factor.solve(probes)
        return bool(norm * np.sqrt(np.mean(solved**2)) < _MAX_TYPICAL_CONDITION)

    @cached_property
    def _factor(self) -> Cholesky:
        return Cholesky(self.moments.gram, self.lambda_)

    def _gram_power_times(self, alpha: float, b: FloatArray) -> FloatArray:
        """M^α b."""
        return self._factor.solve(b) if alpha == -1 else self._function_times(lambda m: m**-0.5, b)

    def _excess_times(self, alpha: float, b: FloatArray) -> FloatArray:
        """G⁻¹ (M^α - λ^α) b, in forms that neither cancel nor need G to have an inverse."""
        scale = -(1 - self.lambda_) * self.lambda_**alpha
        if alpha == -1:
            return scale * self._factor.solve(b)
        return scale * self._function_times(lambda m: 1 / (m + np.sqrt(self.lambda_ * m)), b)

    def _function_times(self, f: Function, b: FloatArray) -> FloatArray:
        """f(M) b. Lanczos's method gives up at the first column that takes more than its share."""
        columns = b.reshape(len(b), -1).T
        # The eigenvectors cost about as many steps as G has rows.
        most_steps, found = len(b) // (len(columns) + 1), []
        for column in columns if most_steps >= _LEAST_STEPS else ():
            if (product := self._by_lanczos(f, column, most_steps)) is None:
                break
            found.append(product)
        if len(found) == len(columns):
            return np.transpose(found).reshape(b.shape)
        # Directions that the data do not span have eigenvalue λ. In wide data, Z' annihilates them.
        outside = 0.0 if isinstance(self.moments, WideMoments) else f(np.array(self.lambda_))
        vectors = self.spectrum.vectors
        return vectors @ ((f(self._eigenvalues) - outside) * (b.T @ vectors)).T + outside * b

    def _by_lanczos(self, f: Function, b: FloatArray, most_steps: int) -> FloatArray | None:
        """None if it does not converge, or if M is ill-conditioned in the directions that count."""
        if not b.any():
            return b
        if (ritz := lanczos(self.moments.gram, self.lambda_, b, most_steps)) is None:
            return None
        values, vectors = ritz
        coordinates = f(values) * (b @ vectors)
        shares = coordinates**2 * (values if isinstance(self.moments, WideMoments) else 1)
        typical = values[-1] * np.sqrt(np.average(values**-2, weights=shares))
        return vectors @ coordinates if typical < _MAX_TYPICAL_CONDITION else None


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

    @cached_property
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
