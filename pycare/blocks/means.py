"""The means that take the place of the gaps in a matrix."""

from dataclasses import replace
from functools import partial

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.errors import InputError, listing
from pycare.core.types import FloatArray


def filled(matrix: Matrix, weights: FloatArray | None) -> tuple[Matrix, int]:
    """The matrix that reads each gap as its column's weighted mean, and the number of gaps."""
    matrix = replace(matrix, means=None)
    n, p = matrix.shape
    w = np.ones(n) if weights is None else weights / weights.max()
    if n > p:
        summary = matrix.fold(0, _summarise, _merge, w)
    else:
        summary = matrix.map(1, partial(_summarise, w=w))
    total, weight, n_gaps, lowest, highest = summary.T
    if not weight.all():
        raise InputError(
            f"column {listing(matrix.names[weight == 0])} has no observed value in the rows that "
            "are used, so it has no mean: drop it",
            reason="constant_column",
        )
    # Rounding must not make a constant column vary.
    means = np.clip(total / weight, lowest, highest)
    # Beside an infinity any finite number will do: the next pass names that row, and no other.
    return replace(matrix, means=np.where(np.isfinite(means), means, 0)), int(n_gaps.sum())


def _summarise(block: FloatArray, w: FloatArray) -> FloatArray:
    """For each column: its weighted sum, its observed weight, its gaps, and its extremes."""
    if not w.all():
        block, w = block[w > 0], w[w > 0]
    gaps = np.isnan(block)
    with np.errstate(all="ignore"):
        total = w @ np.where(gaps, 0, block)
    lowest = np.fmin.reduce(block, initial=np.inf)
    highest = np.fmax.reduce(block, initial=-np.inf)
    return np.column_stack([total, w @ ~gaps, gaps.sum(axis=0), lowest, highest])


def _merge(first: FloatArray, second: FloatArray) -> FloatArray:
    with np.errstate(all="ignore"):
        sums = first[:, :3] + second[:, :3]
    lowest = np.minimum(first[:, 3], second[:, 3])
    highest = np.maximum(first[:, 4], second[:, 4])
    return np.column_stack([sums, lowest, highest])
