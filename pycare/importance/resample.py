"""A decomposition on bootstrap resamples and on the jackknife, a batch at a time."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from pycare.core.errors import ResamplingWarning, warn
from pycare.core.progress import progress
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.importance.association import SINGULAR
from pycare.importance.metrics import Decomposition
from pycare.resampling.covariances import Reweighted, as_correlations
from pycare.resampling.indices import bootstrap_indices, count_rows
from pycare.resampling.streams import Stream

MAX_JACKKNIFE_GROUPS = 2000
_MAX_COUNTS_KEPT = 20_000_000
_RESAMPLES_PER_ROW = 2


@dataclass(frozen=True, eq=False)
class Replicates:
    """The resamples that were not singular."""

    shares: FloatArray  # replicates x metrics x players
    rsquared: FloatArray  # replicates x (total, decomposed)
    response_variance: FloatArray  # in units of the data's
    counts: IntArray | None  # how often each row was drawn; kept if BCa can regress on it


def bootstrap(
    z: FloatArray,
    weights: FloatArray | None,
    decompose: Decomposition,
    n_resamples: int,
    stream: Stream,
    *,
    fixed: bool,
) -> Replicates:
    """`z` holds the standardised columns of X and, last, y."""
    n, data = len(z), Reweighted(z, weights)
    batch = _batch(data, decompose)
    keep_counts = n <= n_resamples and n * n_resamples <= _MAX_COUNTS_KEPT
    residuals = _FixedRegressors(data) if fixed else None
    parts, kept_counts = [], []
    batches = bootstrap_indices(stream, n, n_resamples, batch)
    for rows in progress(batches, "bootstrapping", total=ceil(n_resamples / batch)):
        counts = count_rows(rows)
        covariances = data.covariances(counts) if residuals is None else residuals.covariances(rows)
        usable, *values = _evaluate(covariances, decompose)
        parts.append(values)
        if keep_counts:
            kept_counts.append(counts[usable].astype(np.min_scalar_type(n)))
    shares, rsquared, variance = map(np.concatenate, zip(*parts, strict=True))
    regressable = keep_counts and len(shares) >= n
    return Replicates(shares, rsquared, variance, np.vstack(kept_counts) if regressable else None)


def regression_influence(counts: IntArray, shares: FloatArray) -> FloatArray:
    """Each row's influence on the shares, from how they vary with its count, as in R's boot."""
    table = counts.astype(np.float64)
    table[:, 0] = 1  # the counts sum to n, so the first row's gives way to an intercept
    influence = np.linalg.lstsq(table, shares.reshape(len(shares), -1))[0]
    influence[0] = 0
    return (influence - influence.mean(axis=0)).reshape(-1, *shares.shape[1:])


def warn_if_noisy(counts: IntArray) -> None:
    """That regression has an unknown for each row, and so needs more resamples than rows."""
    resamples, n = counts.shape
    if resamples < _RESAMPLES_PER_ROW * n:
        warn(
            f"the BCa limits are noisy: their acceleration comes from a regression of {resamples} "
            f"resamples on {n} rows. Draw at least {_RESAMPLES_PER_ROW * n}, or use percentiles",
            ResamplingWarning,
        )


def jackknife_influence(
    z: FloatArray, weights: FloatArray | None, decompose: Decomposition
) -> FloatArray:
    """The influence of each row, or of interleaved groups of rows if there are very many."""
    data, n_groups = Reweighted(z, weights), min(len(z), MAX_JACKKNIFE_GROUPS)
    group = np.arange(len(z)) % n_groups
    batches = np.array_split(np.arange(n_groups), ceil(n_groups / _batch(data, decompose)))
    shares = np.concatenate(
        [
            _evaluate(data.covariances(group != left_out[:, None]), decompose)[1]
            for left_out in progress(batches, "jackknifing")
        ]
    )
    return shares.mean(axis=0) - shares


class _FixedRegressors:
    """Fitted values plus resampled residuals, which weights make comparable as precisions."""

    def __init__(self, data: Reweighted) -> None:
        self._w = data.weights / data.weights.sum()
        self._whole = data.covariances(np.ones((1, len(self._w))))
        centred = data.z - self._w @ data.z
        self._x, root = centred[:, :-1], np.sqrt(self._w)
        self._fitted = self._x @ np.linalg.solve(self._whole[0, :-1, :-1], self._whole[0, :-1, -1])
        self._residuals = (centred[:, -1] - self._fitted) * root

    def covariances(self, rows: IntArray) -> FloatArray:
        y = self._fitted + self._residuals[rows] / np.sqrt(self._w)
        y -= (y @ self._w)[:, None]
        weighted = y * (self._w / (1 - self._w @ self._w))
        covariances = np.repeat(self._whole, len(rows), axis=0)
        covariances[:, -1, :-1] = covariances[:, :-1, -1] = weighted @ self._x
        covariances[:, -1, -1] = np.vecdot(weighted, y)
        return covariances


def _evaluate(
    covariances: FloatArray, decompose: Decomposition
) -> tuple[BoolArray, FloatArray, FloatArray, FloatArray]:
    correlations, usable = as_correlations(covariances)
    usable[usable] = _is_regular(correlations[usable, :-1, :-1])
    if not usable.any():
        shape = (0, len(decompose.metrics), len(decompose.game))
        return usable, np.empty(shape), np.empty((0, 2)), np.empty(0)
    return usable, *decompose(correlations[usable]), covariances[usable, -1, -1]


def _is_regular(correlations: FloatArray) -> BoolArray:
    try:  # a tenth of the cost of the eigenvalues, and nearly always enough
        np.linalg.cholesky(correlations - SINGULAR * np.eye(correlations.shape[-1]))
    except np.linalg.LinAlgError:
        return np.linalg.eigvalsh(correlations)[:, 0] >= SINGULAR
    return np.ones(len(correlations), dtype=bool)


def _batch(data: Reweighted, decompose: Decomposition) -> int:
    """Few enough resamples for the memory, and for the progress bar to move."""
    return max(min(data.batch, 2**22 >> min(len(decompose.game), 19)), 1)
