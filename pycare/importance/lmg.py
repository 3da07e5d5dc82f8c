"""Exact lmg: each player's gain in R², averaged over all admissible orderings.

The last few free players are the inner ones. For each subset of the outer players, all inner
subsets are reduced at once to a few weighted sums, so the memory stays small up to 30 players.
"""

from functools import lru_cache
from math import comb

import numpy as np

from pycare.core.errors import LimitError
from pycare.core.progress import progress
from pycare.core.types import FloatArray
from pycare.importance.game import Game
from pycare.importance.lattice import Lattice
from pycare.importance.subsets import (
    STATE_CELLS,
    branch,
    elimination_order,
    first_state,
    steps_of,
    walk,
)
from pycare.shrinkage.scaling import unbuffered

MAX_TERMS = 30
_MAX_INNER = 12


class ExactLmg:
    """The plan for one game, to be called on any number of its matrices."""

    def __init__(self, game: Game) -> None:
        g = len(game)
        if g > MAX_TERMS:
            raise LimitError(
                f"exact lmg of {g} terms needs 2^{g} submodels, and the limit is {MAX_TERMS} "
                'terms: use RelativeImportance(...).fit(method="sampled"), or group the terms',
                reason="too_many_terms",
            )
        self._game, self._order = game, elimination_order(game)
        steps = steps_of(game, self._order)
        n_outer = max(g - _MAX_INNER, len(game.bound))
        self._outer, self._inner = steps[:n_outer], [step.width for step in steps[n_outer:]]
        self._lattice = Lattice.of(self._outer)
        self._weights = [_inner_weights(g, size, g - n_outer) for size in range(n_outer + 1)]
        sides = 1 + np.cumsum([0, *self._inner[::-1]])[::-1]
        peak = (sides**2 << np.arange(len(sides))).max()
        self._at_once = max(STATE_CELLS // int(peak), 1)

    def __call__(self, matrices: FloatArray) -> FloatArray:
        step = max(2**20 // len(self._lattice.masks), 1)
        parts = [self._shares(matrices[i : i + step]) for i in range(0, len(matrices), step)]
        return np.maximum(np.concatenate(parts), 0)  # no gain is negative, but for rounding

    def _shares(self, matrices: FloatArray) -> FloatArray:
        lattice, b = self._lattice, len(matrices)
        inner = np.zeros((len(self._inner), b))
        left, reached = np.empty((2, len(lattice.masks), b))
        chunks = walk(first_state(matrices, self._game, self._order), self._outer)
        for masks, state in progress(chunks, "submodels") if b == 1 else chunks:
            sizes = np.bitwise_count(masks)
            for size in np.unique(sizes):
                where = np.searchsorted(lattice.masks, masks[sizes == size])
                sums = self._inner_sums(state[:, :, sizes == size], self._weights[size])
                inner += lattice.subset_tilts[where] @ sums[:-2]
                left[where], reached[where] = sums[-2:]
        outer = [tilt @ (reached[to] - left[source]) for source, to, tilt in lattice.edges]
        shares = np.empty((b, len(self._game)))
        shares[:, self._order] = np.array([*outer, *inner]).T
        return shares

    def _inner_sums(self, state: FloatArray, weights: FloatArray) -> FloatArray:
        flat, sums = state.reshape(*state.shape[:2], 1, -1), []
        for start in range(0, flat.shape[-1], self._at_once):
            leaves = flat[..., start : start + self._at_once]
            with unbuffered(self._at_once << len(self._inner)):
                for width in self._inner:
                    leaves = branch(leaves, width)
            sums.append(weights @ leaves[0, 0])
        return -np.hstack(sums).reshape(-1, *state.shape[2:])


@lru_cache(maxsize=32)
def _inner_weights(g: int, n_outer_present: int, n_inner: int) -> FloatArray:
    """The weight of each inner subset's R² in the share of each inner player.

    Two more rows weight it as the model that an outer player finds, and as the one it leaves.
    """
    # Shapley's weight k! (g - 1 - k)! / g! of a gain on k players; 0 at k = g and k = -1.
    shapley = np.array([*(1 / (g * comb(g - 1, k)) for k in range(g)), 0])
    masks = np.arange(2**n_inner)
    sizes = n_outer_present + np.bitwise_count(masks).astype(np.intp)
    before, after = shapley[sizes], shapley[sizes - 1]
    present = masks & 1 << np.arange(n_inner)[:, None]
    return np.vstack([np.where(present, after, -before), before, after])
