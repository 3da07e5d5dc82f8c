"""The shares on bootstrap resamples, a batch at a time, and their confidence limits."""

import warnings
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Literal, Self, get_args

import numpy as np

from pycare.core.errors import InputError, ResamplingWarning, warn
from pycare.core.limits import check_memory, check_resamples
from pycare.core.options import check_choice, check_fraction
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.design.design import Design
from pycare.games.dominance import Dominance
from pycare.games.shapley import ExactShapley
from pycare.importance.estimate import ImportanceEstimate, Shown
from pycare.importance.influence import jackknife_influence, regression_influence, warn_if_noisy
from pycare.importance.measure import Refits, Refitter
from pycare.importance.metrics import Decomposition, differences_of, ranks_of
from pycare.resampling.clusters import Clusters, Strata
from pycare.resampling.intervals import IntervalMethod, interval, t_interval
from pycare.resampling.schemes import Rows, Scheme
from pycare.resampling.streams import Rng, RSeed, Stream, as_stream

Quantity = Literal["shares", "ranks", "differences"]
Statistic = Callable[[FloatArray], FloatArray]
DERIVED: dict[str, Statistic] = {
    "shares": np.asarray,
    "ranks": ranks_of,
    "differences": differences_of,
}
MAX_TERMS_KEEPING_VERDICTS = 12
_MAX_COUNTS_KEPT = 20_000_000
_TABLE_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class Replicates:
    """The resamples that were not singular."""

    shares: FloatArray  # replicates x metrics x players
    rsquared: FloatArray  # replicates x (total, decomposed)
    response_variance: FloatArray  # relative to the data's; empty if the measure has none
    counts: IntArray | None  # how often each row was drawn; kept if BCa can regress on it


@dataclass(frozen=True, eq=False)
class Draws:
    """What it takes to draw the same resamples again."""

    scheme: Scheme
    stream: Stream  # as it was before the first
    size: int

    def refits(self, data: Refitter, batch: int, stream: Stream | None = None) -> Iterable[Refits]:
        batch = min(data.batch, batch)
        batches = data.resample(self.scheme, stream or deepcopy(self.stream), self.size, batch)
        return progress(batches, "bootstrapping", ceil(self.size / batch))


@dataclass(frozen=True, eq=False)
class BootstrapEstimate(ImportanceEstimate):
    replicates: Replicates
    n_resamples: int
    fixed: bool
    seed: RSeed | None
    strata: Strata | None = None  # None if single rows were drawn from the whole sample
    draws: Draws | None = None
    known_influence: FloatArray | None = None
    known_verdicts: IntArray | None = None

    @property
    def n_singular(self) -> int:
        return self.n_resamples - len(self.replicates.shares)

    @cached_property
    def influence(self) -> FloatArray:
        """Rows x metrics x players, for the acceleration of BCa."""
        if self.strata is not None:
            raise InputError(
                "BCa needs independent rows, and is not offered with clusters, strata or "
                'imputations: use "percentile" or "t"'
            )
        if self.known_influence is not None:
            return self.known_influence
        if self.replicates.counts is None:
            data = self.measure.refitter(self.sample, self.players, fixed=self.fixed)
            return jackknife_influence(data, self.decomposition)
        return regression_influence(self.replicates.counts, self.replicates.shares)

    @cached_property
    def verdicts(self) -> IntArray:
        """Replicates x pairs x levels of dominance. Few ask for them, so they are drawn again."""
        if self.known_verdicts is not None:
            return self.known_verdicts
        # A costly measure refits only the subsets that it knows, which may not be all so far.
        value = self.measure.value(self.players)
        value.table()
        data = self.measure.keeping(value).refitter(self.sample, self.players, fixed=self.fixed)
        batch = max(_TABLE_CELLS >> len(self.players), 1)
        assert self.draws is not None
        with warnings.catch_warnings(action="ignore", category=ResamplingWarning):  # given before
            values = (refits.value for refits in self.draws.refits(data, batch))
            return np.concatenate(
                [Dominance.of(v.gains(), v.accuracy).verdicts() for v in values if v.n_weightings]
            )

    def errors(self, statistic: Statistic) -> tuple[FloatArray, FloatArray]:
        """The standard errors of a function of the shares, and their degrees of freedom."""
        errors = statistic(self.replicates.shares).std(axis=0, ddof=1)
        if self.strata is None:
            return errors, np.full(errors.shape, (self.nobs or 0) - 1)
        return errors * np.sqrt(self.strata.inflation), np.full(errors.shape, self.strata.df)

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
            warn_if_noisy(self.replicates.counts)
        if method == "t":
            limits = t_interval(estimate, *self.errors(flat), alpha)
        else:
            limits = interval(method, estimate, replicates, alpha, influence)
        return limits.reshape(2, len(self.shares), -1)

    def without_data(self) -> Self:
        is_cheap = isinstance(self.decomposition.lmg, ExactShapley) and not self.players.bound
        is_cheap &= len(self.players) <= MAX_TERMS_KEEPING_VERDICTS
        return replace(
            super().without_data(),
            draws=None,
            known_influence=self.influence if self.strata is None else None,
            known_verdicts=self.verdicts.astype(np.int8) if is_cheap else None,
        )


def run_bootstrap(
    point: ImportanceEstimate,
    n_resamples: int,
    fixed: bool,
    rng: Rng,
    choose_clusters: Callable[[Design], Clusters | None],
) -> BootstrapEstimate:
    kept_of_each = 2 * (point.shares.size + 3)  # its shares and R², and their copy when joined
    n_resamples = check_resamples("the number of resamples", n_resamples, 2, kept_of_each)
    n, p = point.nobs or 0, len(point.sample.names) + 1
    check_memory(4 * n * p, f"a bootstrap of {n:,} x {p:,} data", "use a sample of the rows")
    data = point.measure.refitter(point.sample, point.players, fixed=fixed)
    clusters, stream = choose_clusters(point.sample.design), as_stream(rng)
    if fixed and clusters is not None:
        raise InputError(
            "fixed=True draws single residuals: it is not for clusters, strata or imputations"
        )
    draws = Draws(clusters or Rows(data.n_rows), deepcopy(stream), n_resamples)
    replicates = _replicate(data, point.decomposition, draws, stream)
    singular = n_resamples - len(replicates.shares)
    cause = f"{singular} of {n_resamples} resamples were singular (few rows, or a rare level)"
    if len(replicates.shares) < 2:
        raise InputError(f"{cause}: use fewer terms{'' if clusters else ', or fixed=True'}")
    if singular:
        warn(f"{cause}, and were dropped", ResamplingWarning)
    return BootstrapEstimate(
        **point.point_fields(Shown(ranks=True, differences=True)),
        replicates=replicates,
        n_resamples=n_resamples,
        fixed=fixed,
        seed=rng if isinstance(rng, RSeed) else None,
        strata=clusters.strata if clusters else None,
        draws=draws,
    )


def _replicate(
    data: Refitter, decomposition: Decomposition, draws: Draws, stream: Stream
) -> Replicates:
    n, size = data.n_rows, draws.size
    keep_counts = isinstance(draws.scheme, Rows) and n <= size and n * size <= _MAX_COUNTS_KEPT
    parts, kept_counts = [], []
    for counts, value, variance in draws.refits(data, decomposition.batch, stream):
        parts.append((decomposition.shares(value), value.totals(), variance))
        if keep_counts:
            kept_counts.append(counts.astype(np.min_scalar_type(n)))
    shares, rsquared, variance = map(np.concatenate, zip(*parts, strict=True))
    regressable = keep_counts and len(shares) >= n
    return Replicates(shares, rsquared, variance, np.vstack(kept_counts) if regressable else None)
