"""Finding the columns that add nothing to others."""

import numpy as np

from pycare.core.types import BoolArray, FloatArray

# What rounding leaves of a redundant column, as a part of its length.
_ROUNDING = 1e-12


def adds_nothing(x: FloatArray) -> BoolArray:
    """Which columns lie in the span of those before them."""
    triangle = np.asarray(np.linalg.qr(x, mode="r"))  # the same lengths and angles, in few rows
    basis, rank = np.empty_like(triangle.T), 0
    redundant = np.ones(x.shape[1], dtype=bool)
    for j, column in enumerate(triangle.T):
        rest = column
        for _ in range(2):  # the second pass removes the rounding of the first
            rest = rest - basis[:rank] @ rest @ basis[:rank]
        length = np.linalg.norm(rest)
        if length > _ROUNDING * np.linalg.norm(column):
            basis[rank], redundant[j] = rest / length, False
            rank += 1
    return redundant
