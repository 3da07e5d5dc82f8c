"""Dominance and commonality, which transform the values of all subsets.

A table here is masks x weightings, with bit j for player j and 0 for the empty set.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from pycare.core.types import FloatArray, IntArray

LEVELS = ("complete", "conditional", "general")  # each implies the next
_CELLS_AT_ONCE = 2**18


class Dominance(NamedTuple):
    conditional: FloatArray  # weightings x players x sizes: the mean gain
    complete: FloatArray  # weightings x players x others: the share of subsets won
    tie: FloatArray  # for each weighting, the largest difference that counts for nothing

    @classmethod
    def of(cls, table: FloatArray, accuracy: float) -> "Dominance":
        tie = accuracy * np.abs(table).max(axis=0)
        return cls(_mean_gains(table), _wins(table, tie), tie)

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
    others = np.bitwise_count(np.arange(len(table) // 2))
    cells = (others[:, None] + g * np.arange(b)).ravel()  # by weighting, and then by size
    sums = np.empty((b, g, g))
    for j in range(g):
        sides = table.reshape(-1, 2, 2**j, b)  # each subset beside itself with j
        gains = sides[:, 1] - sides[:, 0]
        sums[:, j] = np.bincount(cells, gains.ravel()).reshape(b, g)
    return sums / [comb(g - 1, size) for size in range(g)]


def _wins(table: FloatArray, tie: FloatArray) -> FloatArray:
    g, b = len(table).bit_length() - 1, table.shape[1]
    wins = np.full((b, g, g), np.nan)
    first, second = np.triu_indices(g, 1)
    at_once = max(_CELLS_AT_ONCE // table.size, 1)  # a small table's time goes into the calls
    for start in range(0, len(first), at_once):
        i, j = first[start : start + at_once], second[start : start + at_once]
        leads = _leads(table, i.tolist(), j.tolist())
        wins[:, i, j], wins[:, j, i] = (leads > tie).sum(axis=1).T, (leads < -tie).sum(axis=1).T
    return wins / 2.0 ** (g - 2)


def _leads(table: FloatArray, first: list[int], second: list[int]) -> FloatArray:
    """Pairs x subsets without either x weightings: how much more the first of the pair adds."""
    b = table.shape[1]
    leads = np.empty((len(first), len(table) // 4, b))
    for lead, i, j in zip(leads, first, second, strict=True):
        corners = table.reshape(-1, 2, 2 ** (j - i - 1), 2, 2**i, b)  # j's bit, and then i's
        only_i, only_j = corners[:, 0, :, 1], corners[:, 1, :, 0]
        np.subtract(only_i, only_j, out=lead.reshape(only_i.shape))
    return leads


def commonality(table: FloatArray) -> FloatArray:
    """By mask, from the values by mask.

    The loss when a set leaves is the sum of the parts of its subsets. Each step below undoes that
    sum for one player, which makes a Möbius inversion in g 2^g operations.
    """
    parts = table[-1] - table[::-1]
    for j in range(len(table).bit_length() - 1):
        sides = parts.reshape(-1, 2, 2**j)
        sides[:, 1] -= sides[:, 0]
    return parts


def masks_by_size(g: int) -> IntArray:
    """The masks of the non-empty subsets, as ``combinations`` lists them for each size in turn."""
    # Reversing the bits makes the first player the most significant.
    with_first_players_first = np.arange(2**g).reshape((2,) * g).T.ravel()[::-1]
    sizes = np.bitwise_count(with_first_players_first)
    return with_first_players_first[np.argsort(sizes, kind="stable")][1:]
