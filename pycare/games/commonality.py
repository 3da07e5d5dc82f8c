"""Commonality: the part of the value that exactly these players, and no others, can supply."""

import numpy as np

from pycare.core.types import FloatArray, IntArray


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
