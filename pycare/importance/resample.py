"""A decomposition on bootstrap resamples and on the jackknife, a batch at a time."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from pycare.core.errors import ResamplingWarning, warn
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.importance.measure import Refitter
from pycare.importance.metrics import Decomposition
from pycare.resampling.schemes import Scheme
from pycare.resampling.streams import Stream

MAX_JACKKNIFE_GROUPS = 2000
_MAX_COUNTS_KEPT = 20_000_000
_RESAMPLES_PER_ROW = 2


@dataclass(frozen=True, eq=False)
class Replicates:
    """The resamples that were not singular."""

    shares: FloatArray  # replicates x metrics x players
    rsquared: FloatArray  # replicates x (total, decomposed)
    response_variance: FloatArray  # relative to the data's; empty if the measure has none
    counts: IntArray | None  # how often each row was drawn; kept if BCa can regress on it


def bootstrap(
    data: Refitter, decomposition: Decomposition, scheme: Scheme, stream: Stream, n_resamples: int
) -> Replicates:
    n, batch = data.n_rows, min(data.batch, decomposition.batch)
    keep_counts = n <= n_resamples and n * n_resamples <= _MAX_COUNTS_KEPT
    parts, kept_counts = [], []
    batches = data.resample(scheme, stream, n_resamples, batch)
    for counts, value, variance in progress(batches, "bootstrapping", ceil(n_resamples / batch)):
        parts.append((decomposition.shares(value), value.totals(), variance))
        if keep_counts:
            kept_counts.append(counts.astype(np.min_scalar_type(n)))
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


def jackknife_influence(data: Refitter, decomposition: Decomposition) -> FloatArray:
    """The influence of each row, or of interleaved groups of rows if there are very many."""
    n_groups = min(data.n_rows, MAX_JACKKNIFE_GROUPS)
    group = np.arange(data.n_rows) % n_groups
    n_batches = ceil(n_groups / min(data.batch, decomposition.batch))
    parts = []
    for left_out in progress(np.array_split(np.arange(n_groups), n_batches), "jackknifing"):
        counts = (group != left_out[:, None]).view(np.int8)
        parts.append(decomposition.shares(data.refit(counts).value))
    shares = np.concatenate(parts)
    return shares.mean(axis=0) - shares
