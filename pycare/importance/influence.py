"""Each row's influence on the shares, from which BCa intervals take their acceleration."""

from math import ceil

import numpy as np

from pycare.core.errors import ResamplingWarning, warn
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.importance.measure import Refitter
from pycare.importance.metrics import Decomposition

MAX_JACKKNIFE_GROUPS = 2000
_MANY_ROWS = 200
_RESAMPLES_PER_ROW = 2


def regression_influence(counts: IntArray, shares: FloatArray) -> FloatArray:
    """Each row's influence on the shares, from how they vary with its count, as in R's boot."""
    if counts.shape[1] > _MANY_ROWS and len(counts) > 1.02 * counts.shape[1]:
        return _influence_by_normal_equations(counts, shares)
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


def _influence_by_normal_equations(counts: IntArray, shares: FloatArray) -> FloatArray:
    """The same regression many times faster. Enough random resamples make it well conditioned."""
    from scipy.linalg import solve

    centred = counts - counts.mean(axis=0)
    # Every resample's counts sum to n, so a constant can be added to all influences. Adding 1 to
    # every cross-product picks the solution that sums to 0.
    products = centred.T @ centred + 1
    targets = centred.T @ shares.reshape(len(shares), -1)
    return solve(products, targets, assume_a="pos", overwrite_a=True).reshape(-1, *shares.shape[1:])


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
