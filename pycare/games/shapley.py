"""The exact Shapley value, or lmg: each player's gain, averaged over all admissible orderings.

The last few free players are the inner ones. For each subset of the outer players, all inner
subsets are reduced at once to a few weighted sums, so the memory stays small up to 30 players.
"""

from collections.abc import Iterable
from functools import lru_cache
from math import comb

import numpy as np

from pycare.core.errors import LimitError
from pycare.core.progress import progress
from pycare.core.spelling import setting
from pycare.core.types import FloatArray, IntArray
from pycare.games.game import Game
from pycare.games.lattice import Lattice
from pycare.games.value import SubsetValue

MAX_TERMS = 30
_MAX_INNER = 12


class ExactShapley:
    """The plan for one game, to be called on any of its values."""

    def __init__(self, game: Game) -> None:
        g = len(game)
        if g > MAX_TERMS:
            raise LimitError(
                f"exact lmg of {g} terms needs 2^{g} submodels, and the limit is {MAX_TERMS} "
                f"terms: use {setting('method', 'sampled', 'RelativeImportance(...).fit({})')}, "
                "or group the terms",
                reason="too_many_terms",
            )
        self._n_outer = max(g - _MAX_INNER, len(game.bound))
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
            inner_shares += lattice.subset_tilts[where] @ sums[:n_inner]
            before[where], after[where] = sums[n_inner:]
        outer_shares = [tilt @ (after[to] - before[source]) for source, to, tilt in lattice.edges]
        shares = np.empty((b, g))
        shares[:, value.game.order] = np.array([*outer_shares, *inner_shares]).T
        # A monotone value has no negative gain, except through rounding.
        return np.maximum(shares, 0) if value.monotone else shares


def _weighted_sums(
    parts: Iterable[FloatArray], sizes: IntArray, g: int, n_inner: int
) -> FloatArray:
    """Each column of the parts under the weights for the size of its outer subset."""
    sums, done = np.empty((n_inner + 2, len(sizes))), 0
    for values in parts:
        own = sizes[done : done + values.shape[1]]
        for run in np.split(values, np.flatnonzero(np.diff(own)) + 1, axis=1):
            weights = _inner_weights(g, int(sizes[done]), n_inner)
            sums[:, done : done + run.shape[1]] = weights @ run
            done += run.shape[1]
    return sums


@lru_cache(maxsize=32)
def _inner_weights(g: int, n_outer_present: int, n_inner: int) -> FloatArray:
    """The weight of each inner subset's value in the share of each inner player.

    Two more rows give its weight as the set before an outer player joins, and as the set after.
    """
    # Shapley's weight of a gain on k players is k! (g - 1 - k)! / g!.
    shapley = [1 / (g * comb(g - 1, k)) for k in range(g)]
    masks = np.arange(2**n_inner)
    sizes = n_outer_present + np.bitwise_count(masks)
    before = np.array([*shapley, 0])[sizes]  # nobody joins the full set
    after = np.array([0, *shapley])[sizes]  # nobody has joined the empty set
    bits = 1 << np.arange(n_inner)
    present = (masks & bits[:, None]) != 0
    return np.vstack([np.where(present, after, -before), before, after])
