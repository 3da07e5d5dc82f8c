"""How often each gain occurs among the orderings in which parents come first."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import factorial

import numpy as np

from pycare.core.errors import LimitError
from pycare.core.spelling import setting
from pycare.core.types import FloatArray, IntArray

MAX_SUBSETS = 2**19


@dataclass(frozen=True, eq=False)
class Lattice:
    """The admissible subsets, and the edges by which one player joins a subset.

    A tilt is the chance that an admissible ordering passes through a subset or along an edge,
    over that chance when all orderings are admissible. Without interactions it is 1.
    """

    masks: IntArray  # ascending
    subset_tilts: FloatArray
    edges: list[tuple[IntArray, IntArray, FloatArray]]  # for each player: from, to, tilt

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
