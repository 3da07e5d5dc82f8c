"""Dominance and commonality, which transform the values of all subsets.

A table has a row for each subset and a column for each weighting. Row i holds the subset whose
members are the bits of i, and the value of the empty set is 0.
"""

from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from pycare.core.types import FloatArray, IntArray

LEVELS = ("complete", "conditional", "general")  # each implies the next
_CELLS_AT_ONCE = 2**18
_MAX_LISTED = 12  # players, up to which a list of subsets is quicker than slices of the table


class Dominance(NamedTuple):
    conditional: FloatArray  # weightings x players x sizes: the mean gain
    complete: FloatArray  # weightings x players x rivals: how often the player adds more
    tie: FloatArray  # for each weighting, the largest difference that counts as a tie

    @classmethod
    def of(cls, table: FloatArray, accuracy: float) -> "Dominance":
        tie = accuracy * np.abs(table).max(axis=0)
        return cls(_mean_gains(table), _win_rates(table, tie), tie)

    @property
    def general(self) -> FloatArray:
        """Weightings x players: the Shapley value."""
        return self.conditional.mean(axis=-1)

    def verdicts(self) -> IntArray:
        """Weightings x pairs x levels: 1 if the first of the pair dominates, -1 if the second."""
        lead = self.conditional[:, :, None] - self.conditional[:, None]
        tie = self.tie[:, None, None]
        levels = [self.complete == 1, lead.min(axis=-1) > tie, lead.mean(axis=-1) > tie]
        dominates = np.stack(levels, axis=-1).astype(np.intp)
        first, second = np.triu_indices(self.complete.shape[1], 1)
        return dominates[:, first, second] - dominates[:, second, first]


def _mean_gains(table: FloatArray) -> FloatArray:
    g, b = len(table).bit_length() - 1, table.shape[1]
    sizes = np.bitwise_count(np.arange(len(table) // 2))  # of the subsets that a player can join
    bins = (sizes[:, None] + g * np.arange(b)).ravel()  # by weighting, and then by size
    sums = np.empty((b, g, g))
    for j in range(g):
        without_j, with_j = table.reshape(-1, 2, 2**j, b).swapaxes(0, 1)
        sums[:, j] = np.bincount(bins, (with_j - without_j).ravel()).reshape(b, g)
    return sums / [comb(g - 1, size) for size in range(g)]


def _win_rates(table: FloatArray, tie: FloatArray) -> FloatArray:
    g, b = len(table).bit_length() - 1, table.shape[1]
    wins = np.full((b, g, g), np.nan)
    first, second = np.triu_indices(g, 1)
    if b == 1 and g <= _MAX_LISTED:
        only_first, only_second = _rival_subsets(g)
        lead = table.take(only_first) - table.take(only_second)
        wins[0, first, second] = np.bitwise_count(np.packbits(lead > tie, axis=1)).sum(axis=1)
        wins[0, second, first] = np.bitwise_count(np.packbits(lead < -tie, axis=1)).sum(axis=1)
        return wins / 2.0 ** (g - 2)
    at_once = max(_CELLS_AT_ONCE // table.size, 1)  # a small table needs few, large calls
    for start in range(0, len(first), at_once):
        i, j = first[start : start + at_once], second[start : start + at_once]
        leads = _leads(table, i.tolist(), j.tolist())
        wins[:, i, j], wins[:, j, i] = (leads > tie).sum(axis=1).T, (leads < -tie).sum(axis=1).T
    return wins / 2.0 ** (g - 2)


@lru_cache(maxsize=4)
def _rival_subsets(g: int) -> tuple[IntArray, IntArray]:
    """Pairs x subsets without either: the masks with the first added, and with the second."""
    first, second = (1 << side[:, None] for side in np.triu_indices(g, 1))
    masks = np.arange(2**g // 4)
    for bit in first, second:
        masks = masks + (masks & -bit)  # doubling the bits from this one up leaves it empty
    return masks | first, masks | second


def _leads(table: FloatArray, first: list[int], second: list[int]) -> FloatArray:
    """Pairs x subsets without either x weightings: how much more the first of the pair adds."""
    b = table.shape[1]
    leads = np.empty((len(first), len(table) // 4, b))
    for lead, i, j in zip(leads, first, second, strict=True):
        by_bits = table.reshape(-1, 2, 2 ** (j - i - 1), 2, 2**i, b)  # axes 1 and 3 are j and i
        only_i, only_j = by_bits[:, 0, :, 1], by_bits[:, 1, :, 0]
        np.subtract(only_i, only_j, out=lead.reshape(only_i.shape))
    return leads


def commonality(table: FloatArray) -> FloatArray:
    """The commonality coefficient of each subset, in the order of the table.

    The loss when a set leaves is the sum of the parts of its subsets. Each step below undoes that
    sum for one player, which makes a Möbius inversion in g 2^g operations.
    """
    parts = table[-1] - table[::-1]
    for j in range(len(table).bit_length() - 1):
        without_j, with_j = parts.reshape(-1, 2, 2**j).swapaxes(0, 1)
        with_j -= without_j
    return parts


def masks_by_size(g: int) -> IntArray:
    """The masks of the non-empty subsets, as ``combinations`` lists them for each size in turn."""
    # Reversing the bits makes the first player the most significant.
    with_first_players_first = np.arange(2**g).reshape((2,) * g).T.ravel()[::-1]
    sizes = np.bitwise_count(with_first_players_first)
    return with_first_players_first[np.argsort(sizes, kind="stable")][1:]
