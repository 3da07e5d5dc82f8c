"""Least squares on resamples, from their covariance matrices."""

from collections.abc import Iterator

import numpy as np

from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.importance.measure import Refits, Refitter
from pycare.importance.players import Players
from pycare.importance.rsquared import RSquared
from pycare.resampling.covariances import Reweighted, as_correlations
from pycare.resampling.schemes import Rows, Scheme, count_rows
from pycare.resampling.streams import Stream

# Below this eigenvalue, rounding cannot tell a correlation matrix from a singular one.
SINGULAR = 1e-13


class RandomRegressors(Refitter):
    """`z` holds the standardised columns of X and, last, y."""

    def __init__(self, z: FloatArray, weights: FloatArray | None, players: Players) -> None:
        self._data, self._players = Reweighted(z, weights), players
        self.n_rows, self.batch = len(z), self._data.batch

    def refit(self, counts: IntArray) -> Refits:
        return self._refits(counts, self._data.covariances(counts))

    def _refits(self, counts: IntArray, covariances: FloatArray) -> Refits:
        correlations, usable = as_correlations(covariances)
        usable[usable] = is_regular(correlations[usable, :-1, :-1])
        value = RSquared(correlations[usable], self._players)
        return Refits(
            counts if usable.all() else counts[usable], value, covariances[usable, -1, -1]
        )


class FixedRegressors(RandomRegressors):
    """Fitted values plus resampled residuals, which weights make comparable as precisions."""

    def resample(self, scheme: Scheme, stream: Stream, size: int, batch: int) -> Iterator[Refits]:
        """Residuals are always drawn one by one, so the scheme plays no part."""
        w = self._data.weights / self._data.weights.sum()
        whole = self._data.covariances(np.ones((1, self.n_rows)))
        centred = self._data.z - w @ self._data.z
        x = centred[:, :-1]
        fitted = x @ np.linalg.solve(whole[0, :-1, :-1], whole[0, :-1, -1])
        residuals = (centred[:, -1] - fitted) * np.sqrt(w)
        for rows in Rows(self.n_rows).indices(stream, size, batch):
            y = fitted + residuals[rows] / np.sqrt(w)
            y -= (y @ w)[:, None]
            weighted = y * (w / (1 - w @ w))
            covariances = np.repeat(whole, len(rows), axis=0)
            covariances[:, -1, :-1] = covariances[:, :-1, -1] = weighted @ x
            covariances[:, -1, -1] = np.vecdot(weighted, y)
            yield self._refits(count_rows(rows), covariances)


def is_regular(correlations: FloatArray) -> BoolArray:
    try:  # a tenth of the cost of the eigenvalues, and nearly always enough
        np.linalg.cholesky(correlations - SINGULAR * np.eye(correlations.shape[-1]))
    except np.linalg.LinAlgError:
        return np.linalg.eigvalsh(correlations)[:, 0] >= SINGULAR
    return np.ones(len(correlations), dtype=bool)
