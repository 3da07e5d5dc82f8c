"""The Shapley value, or lmg: each player's gain, averaged over the admissible orderings.

An ordering is admissible if every player comes after its parents.

The exact method calls the last few free players inner, and the others outer. For each outer subset
it reduces all inner subsets at once to a few weighted sums, so that memory stays small.

The sampled method draws orderings in blocks that spread each player's entry evenly, since its gain
depends most on how early it enters. The spread of the blocks' means gives the standard errors.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from math import comb, factorial

import numpy as np
from scipy.special import chdtri

from pycare.core.errors import LimitError, ResamplingWarning, warn
from pycare.core.options import setting
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.games.value import Game, SubsetValue

MAX_SUBSETS = 2**19
MAX_TERMS = 30
_MAX_INNER = 12
MAX_ORDERINGS = 1_000_000
_ORDERINGS_IN_BLOCK = 32
_MIN_BLOCKS = 16  # the error is not trusted before so many are drawn


@dataclass(frozen=True, eq=False)
class Lattice:
    """The admissible subsets, and the edges by which one player joins a subset.

    Each subset and edge has a factor on Shapley's weight: the chance that an admissible ordering
    passes through it, divided by that chance among all orderings. Without interactions it is 1.
    """

    masks: IntArray  # ascending
    subset_factors: FloatArray
    edges: list[tuple[IntArray, IntArray, FloatArray]]  # for each player: source, target, factor

    @classmethod
    def of(cls, parent_masks: Sequence[int]) -> "Lattice":
        masks, g = _admissible_subsets(parent_masks), len(parent_masks)
        links = []
        for i, parents in enumerate(parent_masks):
            bit = 1 << i
            has_parents, lacks_player = (masks & parents) == parents, (masks & bit) == 0
            source = np.flatnonzero(has_parents & lacks_player)
            links.append((source, np.searchsorted(masks, masks[source] | bit)))
        factorials = np.array([factorial(k) for k in range(g + 1)], dtype=float)
        sizes = np.bitwise_count(masks)
        # The shares of the orderings of a subset, and of the other players, that are admissible.
        before = _count_paths(links, 0, len(masks)) / factorials[sizes]
        after = _count_paths([link[::-1] for link in links], -1, len(masks)) / factorials[g - sizes]
        after /= before[-1]
        return cls(masks, before * after, [(s, t, before[s] * after[t]) for s, t in links])


def _admissible_subsets(parent_masks: Sequence[int]) -> IntArray:
    masks = np.zeros(1, dtype=np.intp)
    for i, parents in enumerate(parent_masks):
        has_parents = (masks & parents) == parents
        masks = np.append(masks, masks[has_parents] | (1 << i))
        if len(masks) > MAX_SUBSETS:
            raise LimitError(
                f"the interactions and their parents form more than {MAX_SUBSETS:,} submodels, "
                f"the limit of exact lmg: use {setting('method', 'sampled')}",
                reason="too_many_terms",
            )
    return masks


def _count_paths(links: Sequence[tuple[IntArray, ...]], start: int, n: int) -> FloatArray:
    """The number of paths along the links from the subset at `start` to each of the n."""
    total = np.zeros(n)
    total[start] = 1
    if links:
        source, target = map(np.concatenate, zip(*links, strict=True))
        front = total
        for _ in links:
            front = np.bincount(target, front[source], n).astype(np.float64, copy=False)
            total = total + front
    return total


class ExactShapley:
    """Prepared once for a game, and then called on any number of its values."""

    def __init__(self, game: Game) -> None:
        g = len(game)
        if g > MAX_TERMS:
            raise LimitError(
                f"exact lmg of {g} terms needs 2^{g} submodels, and the limit is {MAX_TERMS} "
                f"terms: use {setting('method', 'sampled', 'RelativeImportance(...).fit({})')}, "
                "or group the terms",
                reason="too_many_terms",
            )
        self._n_players, self._n_outer = g, max(g - _MAX_INNER, len(game.bound))
        self._lattice = Lattice.of(game.parent_masks[: self._n_outer])
        self.subsets_held = len(self._lattice.masks)

    def __call__(self, value: SubsetValue) -> FloatArray:
        """The shares, weightings x players."""
        lattice, g, b = self._lattice, len(value.game), value.n_weightings
        n_inner = g - self._n_outer
        inner_shares = np.zeros((n_inner, b))
        before, after = np.empty((2, len(lattice.masks), b))
        blocks = value.blocks(lattice.masks, self._n_outer)
        for outer, values in progress(blocks, "submodels") if b == 1 else blocks:
            sizes = np.bitwise_count(outer).repeat(b)
            sums = _weighted_sums(values, sizes, g, n_inner).reshape(-1, len(outer), b)
            where = np.searchsorted(lattice.masks, outer)
            inner_shares += lattice.subset_factors[where] @ sums[:n_inner]
            before[where], after[where] = sums[n_inner:]
        outer_shares = [factor @ (after[t] - before[s]) for s, t, factor in lattice.edges]
        shares = np.empty((b, g))
        shares[:, value.game.order] = np.array([*outer_shares, *inner_shares]).T
        # A monotone value has no negative gain, except through rounding.
        return np.maximum(shares, 0) if value.monotone else shares

    def weights(self, masks: IntArray) -> FloatArray:
        """The weight of each admissible subset's value (columns) in the share of each bit."""
        lattice, g = self._lattice, self._n_players
        where = np.searchsorted(lattice.masks, masks % (1 << self._n_outer))
        before, after = _shapley_weights(g, np.bitwise_count(masks))
        present = (masks >> np.arange(g)[:, None]) & 1
        factors = np.tile(lattice.subset_factors[where], (g, 1))
        for bit, (source, target, factor) in enumerate(lattice.edges):
            on_edge = np.zeros(len(lattice.masks))
            on_edge[source] = on_edge[target] = factor
            factors[bit] = on_edge[where]
        return factors * np.where(present, after, -before)


def _shapley_weights(g: int, sizes: IntArray) -> tuple[FloatArray, FloatArray]:
    """Of subsets of these sizes: as the set before a player joins, and as the set after."""
    # Shapley's weight of a gain on k players is k! (g - 1 - k)! / g!.
    shapley = [1 / (g * comb(g - 1, k)) for k in range(g)]
    # Nobody joins the full set, and nobody has joined the empty set.
    return np.array([*shapley, 0])[sizes], np.array([0, *shapley])[sizes]


def _weighted_sums(
    parts: Iterable[FloatArray], sizes: IntArray, g: int, n_inner: int
) -> FloatArray:
    """The sums of each column's values under `_inner_weights`, for its outer subset's size."""
    sums, done = np.empty((n_inner + 2, len(sizes))), 0
    for values in parts:
        size_changes = np.flatnonzero(np.diff(sizes[done : done + values.shape[1]])) + 1
        for run in np.split(values, size_changes, axis=1):
            weights = _inner_weights(g, int(sizes[done]), n_inner)
            sums[:, done : done + run.shape[1]] = weights @ run
            done += run.shape[1]
    return sums


@lru_cache(maxsize=32)
def _inner_weights(g: int, n_outer_present: int, n_inner: int) -> FloatArray:
    """The weight of each inner subset's value in the share of each inner player.

    Two more rows give its weight as the set before an outer player joins, and as the set after.
    """
    masks = np.arange(2**n_inner)
    before, after = _shapley_weights(g, n_outer_present + np.bitwise_count(masks))
    bits = 1 << np.arange(n_inner)
    present = (masks & bits[:, None]) != 0
    return np.vstack([np.where(present, after, -before), before, after])


@dataclass(frozen=True, eq=False)
class SampledShapley:
    """A fixed sample of orderings, which a bootstrap applies to every replicate."""

    seed: int
    n_blocks: int
    covariance: FloatArray  # of the estimated shares
    tolerance: float  # as it was asked for

    @classmethod
    def draw(
        cls, value: SubsetValue, seed: int, tolerance: float
    ) -> tuple["SampledShapley", FloatArray]:
        """Sample until the error's Euclidean norm is below the tolerance, with 95% confidence."""
        game = value.game
        blocks = (value.mean_gains(times)[0] for times in _entry_times(game, seed))
        origin = next(blocks)  # sums about the first block lose little to rounding
        total, cross = np.zeros(len(game)), np.zeros((len(game), len(game)))
        for n, block in enumerate(progress(blocks, "sampling orderings"), 2):
            block -= origin
            total += block
            cross += np.outer(block, block)
            covariance = (cross - np.outer(total, total / n)) / (n * (n - 1))
            if n >= _MIN_BLOCKS and error_bound(covariance) <= tolerance:
                break
            if n * _ORDERINGS_IN_BLOCK >= MAX_ORDERINGS:
                warn(
                    f"after {MAX_ORDERINGS:,} orderings, the most that are drawn, the error bound "
                    f"is {error_bound(covariance):.2g}, above the tolerance of {tolerance:g}",
                    ResamplingWarning,
                )
                break
        return cls(seed, n, covariance, tolerance), (origin + total / n)[None]

    @property
    def n_orderings(self) -> int:
        return _ORDERINGS_IN_BLOCK * self.n_blocks

    def __call__(self, value: SubsetValue) -> FloatArray:
        """The shares, weightings x players."""
        blocks = islice(_entry_times(value.game, self.seed), self.n_blocks)
        return np.asarray(sum(map(value.mean_gains, blocks))) / self.n_blocks


def error_bound(covariance: FloatArray) -> float:
    """The 95% point of a normal error's norm, by Satterthwaite's scaled chi-square."""
    trace, squares = np.trace(covariance), np.vdot(covariance, covariance)
    if trace <= 0 or squares == 0:
        return 0.0
    return float(np.sqrt(squares / trace * chdtri(trace**2 / squares, 0.05)))


def _entry_times(game: Game, seed: int) -> Iterator[FloatArray]:
    """Blocks of orderings, as a time of entry for each player.

    A block is a Latin hypercube of times, and its second half reverses the orderings of the first.
    """
    generator, shape = np.random.default_rng(seed), (_ORDERINGS_IN_BLOCK // 2, len(game))
    while True:
        strata = generator.permuted(np.indices(shape)[0], axis=0)
        early = (strata + generator.random(shape)) / _ORDERINGS_IN_BLOCK
        times = np.where(generator.random(shape) < 0.5, early, 1 - early)
        times = np.vstack([times, 1 - times])
        if game.bound:
            times[:, game.bound] = _admissible_times(game, len(times), generator)
        yield times


def _admissible_times(game: Game, n: int, generator: np.random.Generator) -> FloatArray:
    """Uniform times of the bound players, given that parents come first.

    Rejection would almost never succeed. Gibbs sampling is monotone here, so once the chains from
    the earliest and the latest start have met, every start would have given the same draw.
    """
    children = {j: [k for k in game.bound if j in game.parents[k]] for j in game.bound}
    chains = np.zeros((len(game), 2, n))
    chains[game.bound, 1] = 1
    while np.ptp(chains, axis=1).max() > 1e-6:
        for j, u in zip(game.bound, generator.random((len(game.bound), n)), strict=True):
            earliest = chains[list(game.parents[j])].max(axis=0, initial=0)
            latest = chains[children[j]].min(axis=0, initial=1)
            chains[j] = earliest + u * (latest - earliest)
    return chains[game.bound, 1].T
