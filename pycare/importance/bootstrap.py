"""The shares on bootstrap resamples, a batch at a time, and their confidence limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Literal, Self, get_args

import numpy as np

from pycare.core.errors import InputError, ResamplingWarning, warn
from pycare.core.options import check_choice, check_count, check_fraction
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.importance.estimate import ImportanceEstimate, Shown
from pycare.importance.measure import Refitter
from pycare.importance.metrics import Decomposition, differences_of, ranks_of
from pycare.resampling.intervals import IntervalMethod, interval
from pycare.resampling.schemes import Rows, Scheme
from pycare.resampling.streams import Rng, RSeed, Stream, as_stream

Quantity = Literal["shares", "ranks", "differences"]
DERIVED: dict[str, Callable[[FloatArray], FloatArray]] = {
    "shares": np.asarray,
    "ranks": ranks_of,
    "differences": differences_of,
}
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


@dataclass(frozen=True, eq=False)
class BootstrapEstimate(ImportanceEstimate):
    replicates: Replicates
    n_resamples: int
    fixed: bool
    seed: RSeed | None
    known_influence: FloatArray | None = None

    @property
    def n_singular(self) -> int:
        return self.n_resamples - len(self.replicates.shares)

    @cached_property
    def influence(self) -> FloatArray:
        """Rows x metrics x players, for the acceleration of BCa."""
        if self.known_influence is not None:
            return self.known_influence
        if self.replicates.counts is None:
            data = self.measure.refitter(self.sample, self.players, fixed=self.fixed)
            return _jackknife_influence(data, self.decomposition)
        return _regression_influence(self.replicates.counts, self.replicates.shares)

    def limits(
        self, alpha: float, method: IntervalMethod, of: str, order: IntArray | slice = slice(None)
    ) -> FloatArray:
        """(lower, upper) x metrics x items, with the terms in this order."""
        alpha = check_fraction("alpha", alpha, closed=False)
        check_choice("method", method, get_args(IntervalMethod))
        method = "percentile" if of == "ranks" else method

        def flat(shares: FloatArray) -> FloatArray:
            return DERIVED[of](shares[..., order]).reshape(len(shares), -1)

        estimate, replicates = flat(self.shares[None])[0], flat(self.replicates.shares)
        influence = flat(self.influence) if method == "bca" else None
        if method == "bca" and self.replicates.counts is not None and np.ptp(replicates) > 0:
            _warn_if_noisy(self.replicates.counts)
        limits = interval(method, estimate, replicates, alpha, influence)
        return limits.reshape(2, len(self.shares), -1)

    def without_data(self) -> Self:
        return replace(super().without_data(), known_influence=self.influence)


def run_bootstrap(
    point: ImportanceEstimate, n_resamples: int, fixed: bool, rng: Rng
) -> BootstrapEstimate:
    n_resamples = check_count("the number of resamples", n_resamples, 2)
    data = point.measure.refitter(point.sample, point.players, fixed=fixed)
    scheme = Rows(data.n_rows)
    replicates = _replicate(data, point.decomposition, scheme, as_stream(rng), n_resamples)
    singular = n_resamples - len(replicates.shares)
    cause = f"{singular} of {n_resamples} resamples were singular (few rows, or a rare level)"
    if len(replicates.shares) < 2:
        raise InputError(f"{cause}: use fewer terms, or fixed=True")
    if singular:
        warn(f"{cause}, and were dropped", ResamplingWarning)
    seed = rng if isinstance(rng, RSeed) else None
    start = point.point_fields(Shown(ranks=True, differences=True))
    return BootstrapEstimate(
        **start, replicates=replicates, n_resamples=n_resamples, fixed=fixed, seed=seed
    )


def _replicate(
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


def _regression_influence(counts: IntArray, shares: FloatArray) -> FloatArray:
    """Each row's influence on the shares, from how they vary with its count, as in R's boot."""
    table = counts.astype(np.float64)
    table[:, 0] = 1  # the counts sum to n, so the first row's gives way to an intercept
    influence = np.linalg.lstsq(table, shares.reshape(len(shares), -1))[0]
    influence[0] = 0
    return (influence - influence.mean(axis=0)).reshape(-1, *shares.shape[1:])


def _warn_if_noisy(counts: IntArray) -> None:
    """That regression has an unknown for each row, and so needs more resamples than rows."""
    resamples, n = counts.shape
    if resamples < _RESAMPLES_PER_ROW * n:
        warn(
            f"the BCa limits are noisy: their acceleration comes from a regression of {resamples} "
            f"resamples on {n} rows. Draw at least {_RESAMPLES_PER_ROW * n}, or use percentiles",
            ResamplingWarning,
        )


def _jackknife_influence(data: Refitter, decomposition: Decomposition) -> FloatArray:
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
