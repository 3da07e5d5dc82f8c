"""Dominance and commonality, which transform the values of all subsets.

A table has a row for each subset and a column for each weighting. Row i holds the subset whose
members are the bits of i, and the value of the empty set is 0.
"""

from functools import lru_cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from pycare.core.types import FloatArray, IntArray

LEVELS = ("complete", "conditional", "general")  # each implies the next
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
    if b == 1 and g <= _MAX_LISTED:
        without, with_player, size_starts = _joinable_subsets(g)
        sums = np.add.reduceat(table.take(with_player) - table.take(without), size_starts, axis=1)
    else:
        sizes = np.bitwise_count(np.arange(len(table) // 2))  # of the subsets that one can join
        bins = (sizes[:, None] + g * np.arange(b)).ravel()  # by weighting, and then by size
        halves = (table.reshape(-1, 2, 2**j, b) for j in range(g))
        sums = np.array([np.bincount(bins, (each[:, 1] - each[:, 0]).ravel()) for each in halves])
    return sums.reshape(g, b, g).swapaxes(0, 1) / [comb(g - 1, size) for size in range(g)]


def _win_rates(table: FloatArray, tie: FloatArray) -> FloatArray:
    g, b = len(table).bit_length() - 1, table.shape[1]
    wins = np.full((b, g, g), np.nan)
    if b == 1 and g <= _MAX_LISTED:
        first, second, only_first, only_second = _rival_subsets(g)
        lead = table.take(only_first)
        lead -= table.take(only_second)
        wins[0, first, second] = np.bitwise_count(np.packbits(lead > tie, axis=1)).sum(axis=1)
        wins[0, second, first] = np.bitwise_count(np.packbits(lead < -tie, axis=1)).sum(axis=1)
        return wins / 2.0 ** (g - 2)
    for i, j in combinations(range(g), 2):
        by_bits = table.reshape(-1, 2, 2 ** (j - i - 1), 2, 2**i, b)  # axes 1 and 3 are j and i
        lead = (by_bits[:, 0, :, 1] - by_bits[:, 1, :, 0]).reshape(-1, b)
        wins[:, i, j], wins[:, j, i] = (lead > tie).sum(axis=0), (lead < -tie).sum(axis=0)
    return wins / 2.0 ** (g - 2)


@lru_cache(maxsize=4)
def _joinable_subsets(g: int) -> tuple[IntArray, IntArray, IntArray]:
    """Players x the masks without the player, by size; those with it; where each size starts."""
    bits, of_others = 1 << np.arange(g)[:, None], np.append(0, masks_by_size(g - 1))
    without = _leaving_empty(bits, of_others)
    return without, without | bits, np.searchsorted(np.bitwise_count(of_others), np.arange(g))


@lru_cache(maxsize=4)
def _rival_subsets(g: int) -> tuple[IntArray, ...]:
    """The pairs, and pairs x the masks without either: with the first added, and the second."""
    first, second = np.triu_indices(g, 1)
    low, high = 1 << first[:, None], 1 << second[:, None]
    without = _leaving_empty(high, _leaving_empty(low, np.arange(2**g // 4)))
    return first, second, without | low, without | high


def _leaving_empty(bit: IntArray, masks: IntArray) -> IntArray:
    """The masks with all their bits from this one on moved up by one place."""
    return masks + (masks & -bit)


def commonality(table: FloatArray) -> FloatArray:
    """The commonality coefficient of each subset, in the order of the table.

    The loss when a set leaves is the sum of the parts of its subsets. Each step below undoes that
    sum for the player of the lowest bit, and makes that bit the highest. So g steps make a Möbius
    inversion, and restore the order.
    """
    parts = table[-1] - table[::-1]
    for _ in range(len(table).bit_length() - 1):
        without, with_player = parts[::2], parts[1::2]
        parts = np.concatenate([without, with_player - without])
    return parts


@lru_cache(maxsize=2)
def masks_by_size(g: int) -> IntArray:
    """The masks of the non-empty subsets, as ``combinations`` lists them for each size in turn."""
    # Reversing the bits makes the first player the most significant.
    with_first_players_first = np.arange(2**g).reshape((2,) * g).T.ravel()[::-1]
    sizes = np.bitwise_count(with_first_players_first)
    return with_first_players_first[np.argsort(sizes, kind="stable")][1:]
