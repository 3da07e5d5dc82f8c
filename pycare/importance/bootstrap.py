"""The shares on bootstrap resamples, a batch at a time, and their confidence limits."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import Literal, Self, get_args

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.core.errors import InputError, ResamplingWarning, warn
from pycare.core.limits import check_memory, check_resamples
from pycare.core.options import advice, check_choice, check_fraction
from pycare.core.progress import progress
from pycare.core.types import Data, FloatArray, IntArray
from pycare.design.design import Design
from pycare.games.dominance import Dominance
from pycare.games.shapley import ExactShapley
from pycare.importance.fit import ImportanceEstimate, Shown
from pycare.importance.least_squares import LeastSquares, RandomRegressors
from pycare.importance.measure import Measure, Refits, Refitter
from pycare.importance.metrics import Decomposition, differences_of, ranks_of
from pycare.importance.players import Players
from pycare.importance.refitted import Refitted
from pycare.resampling.intervals import IntervalMethod, interval, t_interval
from pycare.resampling.schemes import Clusters, RowBootstrap, Scheme, Strata
from pycare.resampling.streams import Rng, RSeed, RStream, Stream, as_stream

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
MAX_JACKKNIFE_GROUPS = 2000
_MANY_ROWS, _MAX_REGRESSED = 200, 1000
_RESAMPLES_PER_ROW = 2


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
    draws: Held[Draws] = field(default_factory=Held)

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
        if self.replicates.counts is None:
            data = _refitter(self.measure, self.players, self.fixed)
            return jackknife_influence(data, self.decomposition)
        return regression_influence(self.replicates.counts, self.replicates.shares)

    @cached_property
    def verdicts(self) -> IntArray:
        """Replicates x pairs x levels of dominance. Few ask for them, so they are drawn again."""
        draws = self.draws.get()
        # A costly measure refits only the subsets that it knows, which may not be all so far.
        value = self.measure.value(self.players)
        value.table()
        data = _refitter(self.measure.remembering(value), self.players, self.fixed)
        batch = max(_TABLE_CELLS >> len(self.players), 1)
        with warnings.catch_warnings(action="ignore", category=ResamplingWarning):  # given before
            values = (refits.value for refits in draws.refits(data, batch))
            return np.concatenate(
                [Dominance.of(v.gains(), v.accuracy).verdicts() for v in values if v.n_weightings],
                dtype=np.int8,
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
        for message in self.strata.too_small(method) if self.strata and of != "ranks" else ():
            warn(message, ResamplingWarning)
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

    def _lazy_fields(self) -> Iterator[str]:
        if self.strata is None:
            yield "influence"
        is_plain = isinstance(self.decomposition.lmg, ExactShapley) and not self.players.bound
        if is_plain and len(self.players) <= MAX_TERMS_KEEPING_VERDICTS:
            yield "verdicts"


def _refitter(measure: Measure, players: Players, fixed: bool) -> Refitter:
    if not fixed:
        return measure.refitter(players)
    if not isinstance(measure, LeastSquares):
        raise InputError(
            f"fixed=True is only for the R² of one response, not this {measure.symbol}",
            argument="fixed",
        )
    return measure.refitter(players, fixed=True)


def _replicate(
    data: Refitter, decomposition: Decomposition, draws: Draws, stream: Stream
) -> Replicates:
    n, size = data.n_rows, draws.size
    # The regression on counts costs n² for each resample. Where the jackknife is far cheaper, the
    # regression is worth that only to repeat R's limits.
    regress = (
        n <= _MAX_REGRESSED or isinstance(stream, RStream) or type(data) is not RandomRegressors
    )
    keep_counts = (
        regress and isinstance(draws.scheme, RowBootstrap) and n <= size <= _MAX_COUNTS_KEPT / n
    )
    parts, kept_counts = [], []
    for counts, value, variance in draws.refits(data, decomposition.batch, stream):
        parts.append((decomposition.shares(value), value.totals(), variance))
        if keep_counts:
            kept_counts.append(counts.astype(np.min_scalar_type(n)))
    shares, rsquared, variance = map(np.concatenate, zip(*parts, strict=True))
    regressable = keep_counts and len(shares) >= n
    return Replicates(shares, rsquared, variance, np.vstack(kept_counts) if regressable else None)


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledBootstrap(BootstrapEstimate):
    """Its replicates are those of all data sets, one set after another."""

    boots: tuple[BootstrapEstimate, ...]

    @classmethod
    def of(
        cls, point: ImportanceEstimate, boots: list[BootstrapEstimate], seed: RSeed | None
    ) -> Self:
        shares = np.concatenate([boot.replicates.shares for boot in boots])
        rsquared = np.concatenate([boot.replicates.rsquared for boot in boots])
        return cls(
            **point.point_fields(boots[0].shown),
            replicates=Replicates(shares, rsquared, np.empty(0), None),
            n_resamples=boots[0].n_resamples,
            fixed=False,
            seed=seed,
            strata=boots[0].strata,
            boots=tuple(boots),
        )

    @property
    def n_singular(self) -> int:
        return sum(boot.n_singular for boot in self.boots)

    def errors(self, statistic: Statistic) -> tuple[FloatArray, FloatArray]:
        m = len(self.boots)
        within = np.mean([boot.errors(statistic)[0] ** 2 for boot in self.boots], axis=0)
        estimates = statistic(np.array([boot.shares for boot in self.boots]))
        between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
        ratio = np.divide(within, between, out=np.full_like(within, np.inf), where=between > 0)
        return np.sqrt(within + between), (m - 1) * (1 + ratio) ** 2

    @cached_property
    def verdicts(self) -> IntArray:
        return np.concatenate([boot.verdicts for boot in self.boots])


def bootstrap(
    point: ImportanceEstimate, size: int, fixed: bool, rng: Rng, clusters: Data, strata: Data
) -> BootstrapEstimate:
    kept_of_each = 2 * (point.shares.size + 3)  # its shares and R², and their copy when joined
    size = check_resamples("the number of resamples", size, 2, kept_of_each)
    n, p = point.nobs or 0, len(point.schema.names) + 1
    check_memory(4 * n * p, f"a bootstrap of {n:,} x {p:,} data", "use a sample of the rows")
    stream, seed, boots = as_stream(rng), rng if isinstance(rng, RSeed) else None, []
    for each in point.data_sets:
        data = _refitter(each.measure, each.players, fixed)
        drawn = _clusters(each.design.unchecked(), clusters, strata)
        if point.imputations and drawn is None:  # relaimpo draws their rows as it draws clusters
            drawn = Clusters.of(n, None, None)
        if fixed and drawn is not None:
            raise InputError(
                "fixed=True draws single residuals: it is not for clusters, strata or imputations"
            )
        draws = Draws(drawn or RowBootstrap(data.n_rows), deepcopy(stream), size)
        boot = BootstrapEstimate(
            **each.point_fields(Shown(differences=True)),
            replicates=_replicate(data, each.decomposition, draws, stream),
            n_resamples=size,
            fixed=fixed,
            seed=None if point.imputations else seed,
            strata=drawn.strata if drawn else None,
            draws=Held(draws),
        )
        _check_singular(boot)
        boots.append(boot)
    for message in boot.strata.too_few() if boot.strata else ():
        warn(message, ResamplingWarning)
    return PooledBootstrap.of(point, boots, seed) if point.imputations else boot


def _check_singular(boot: BootstrapEstimate) -> None:
    singular, size = boot.n_singular, boot.n_resamples
    causes = "few rows, or a rare level"
    if isinstance(boot.measure, Refitted):
        causes = "few rows, a rare level, or a submodel that could not be fitted"
    cause = f"{singular} of {size} resamples were singular ({causes})"
    if size - singular < 2:
        could_fix = isinstance(boot.measure, LeastSquares) and not boot.strata
        other_way = advice(", or fixed=True", "") if could_fix else ""
        raise InputError(f"{cause}: use fewer terms{other_way}")
    if singular:
        warn(f"{cause}, and were dropped", ResamplingWarning)


def _clusters(design: Design, clusters: Data, strata: Data) -> Clusters | None:
    """None if single rows are drawn, from one stratum. A fit's own clusters are the default."""
    obstacle, source = design.schema.bootstrap_obstacle, design.source
    if clusters is None and obstacle:
        raise InputError(f"there is no bootstrap for this fit: {obstacle}")
    clusters = design.given_clusters if clusters is None else clusters
    given = {k: v for k, v in {"clusters": clusters, "strata": strata}.items() if v is not None}
    if not given:
        return None
    labels = pd.DataFrame({k: source.complete_labels(v, k).array for k, v in given.items()})
    # A subset keeps the design of the whole survey, as far as the labels tell it.
    left_out = {k: source.labels_left_out(v, k).array for k, v in given.items()}
    if len({len(each) for each in left_out.values()}) == 1:
        labels = pd.concat([labels, pd.DataFrame(left_out).dropna()])
    return Clusters.of(design.nobs, labels.get("clusters"), labels.get("strata"))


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
    from scipy.linalg import cho_factor, cho_solve

    # The cross-products are whole numbers far below 2^24, which single precision holds exactly.
    single, means = counts.astype(np.float32), counts.mean(axis=0)
    products = (single.T @ single).astype(np.float64)
    # Every resample's counts sum to n, so a constant can be added to all influences. Adding 1 to
    # every cross-product picks the solution that sums to 0.
    products -= np.outer(len(counts) * means, means) - 1
    targets = counts.T @ (shares - shares.mean(axis=0)).reshape(len(shares), -1)
    factor = cho_factor(products.T, overwrite_a=True, check_finite=False)
    return cho_solve(factor, targets, check_finite=False).reshape(-1, *shares.shape[1:])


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
