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
        self.z = z - np.median(z, axis=0)
        self.weights = np.ones(n) if weights is None else weights / weights.max()
        self.batch = max(_BATCH_CELLS // max(n, m * m), 1)
        self._pairs = i, j = np.triu_indices(m)
        self._products = self.z[:, i] * self.z[:, j] if n * len(i) <= _MAX_PRODUCTS else None

    def covariances(self, counts: Any) -> FloatArray:
        """From resamples x rows. A column that is constant in a resample gets variance 0."""
        w = counts * self.weights
        with np.errstate(divide="ignore", invalid="ignore"):
            total = w.sum(axis=1)[:, None]
            mean, raw = w @ self.z / total, self._second_moments(w) / total[:, None]
            covariances = raw - mean[:, None] * mean[:, :, None]
            j = np.arange(self.z.shape[1])
            varies = covariances[:, j, j] > 1e-13 * raw[:, j, j]
            covariances[:, j, j] *= varies
            unbiased = 1 - (w @ self.weights)[:, None] / total**2  # (n - 1) / n without weights
            return covariances / unbiased[:, None]

    def _second_moments(self, w: FloatArray) -> FloatArray:
        if self._products is None:
            return np.array([(self.z.T * row) @ self.z for row in w])
        (i, j), m = self._pairs, self.z.shape[1]
        moments = np.empty((len(w), m, m))
        moments[:, i, j] = moments[:, j, i] = w @ self._products
        return moments


def as_correlations(covariances: FloatArray) -> tuple[FloatArray, BoolArray]:
    """The correlation matrices, and which of them exist because no variable is constant."""
    variances = np.linalg.diagonal(covariances)
    varies = (variances > 0) & np.isfinite(variances)
    inverse = 1 / np.sqrt(np.where(varies, variances, np.nan))
    return covariances * inverse[:, None] * inverse[:, :, None], varies.all(axis=1)
