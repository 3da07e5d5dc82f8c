"""The covariance matrices of many resamples of the same rows."""

from typing import Any

import numpy as np

from pycare.core.types import BoolArray, FloatArray

_BATCH_CELLS = 200_000
_MAX_PRODUCTS = 4_000_000


class Reweighted:
    """A resample is the data with each row's weight multiplied by its count."""

    def __init__(self, z: FloatArray, weights: FloatArray | None = None) -> None:
        n, m = z.shape
        # Unlike the mean, the median stays close to a resample that misses an outlier.
        median = np.median(z, axis=0)
        # The products with a row of ones give a resample's total weight and its means.
        self._bordered = np.ones((m + 1, n))
        self.z = np.subtract(z, median, out=self._bordered[:-1].T)
        self.weights = np.ones(n) if weights is None else weights / weights.max()
        self.batch = max(_BATCH_CELLS // max(n, m * m), 1)
        self._pairs = i, j = np.triu_indices(m + 1)
        fits = n * len(i) <= _MAX_PRODUCTS
        self._products = self._bordered[i] * self._bordered[j] if fits else None

    def covariances(self, counts: Any) -> FloatArray:
        """From resamples x rows. A column that is constant in a resample gets variance 0."""
        w = counts * self.weights
        sums, j = self._sums_of_products(w), np.arange(self.z.shape[1])
        with np.errstate(divide="ignore", invalid="ignore"):
            total = sums[-1, -1]
            mean, raw = sums[-1, :-1] / total, sums[:-1, :-1] / total
            covariances = raw - mean * mean[:, None]
            covariances[j, j] *= covariances[j, j] > 1e-13 * raw[j, j]
            covariances /= 1 - w @ self.weights / total**2  # (n - 1) / n without weights
        return covariances.T

    def _sums_of_products(self, w: FloatArray) -> FloatArray:
        """The resamples are the last axis, which gives the arithmetic long runs."""
        if self._products is None:
            return np.array([(self._bordered * row) @ self._bordered.T for row in w]).T
        (i, j), side = self._pairs, len(self._bordered)
        sums = np.empty((side, side, len(w)))
        sums[i, j] = sums[j, i] = self._products @ w.T
        return sums


def as_correlations(covariances: FloatArray) -> tuple[FloatArray, BoolArray]:
    """The correlation matrices, and which of them exist because no variable is constant."""
    variances = np.linalg.diagonal(covariances)
    varies = (variances > 0) & np.isfinite(variances)
    inverse = 1 / np.sqrt(np.where(varies, variances, np.nan))
    return covariances * inverse[:, None] * inverse[:, :, None], varies.all(axis=1)
