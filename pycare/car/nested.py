"""Shrinkage regressions on the first k columns, for many k, sharing their sums.

The results are those of `shrinkage_regression`, which takes over where a system may be
ill-conditioned. Sharing the work makes a cross-validation several times faster.
"""

from collections.abc import Iterator

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.car.regression import shrinkage_regression
from pycare.core.types import FloatArray, IntArray
from pycare.shrinkage.intensities import (
    correlation_intensity_of,
    shrink_scale,
    variance_intensity_of,
)
from pycare.shrinkage.moments import Rows
from pycare.shrinkage.passes import compute_moments
from pycare.shrinkage.powers import MAX_GRAM_CONDITION
from pycare.shrinkage.scaling import standardise_columns


def nested_predictions(
    x: FloatArray,
    y: FloatArray,
    weights: FloatArray | None,
    new: FloatArray,
    sizes: IntArray,
    lambda_: float | None,
    lambda_var: float | None,
) -> FloatArray:
    """Predictions at `new`, rows x sizes. The sizes ascend, and no column of x is constant."""
    rows = Rows.of(len(y), y, weights)
    z, scaling = standardise_columns(x, rows.w)
    squared, root = z * z, np.sqrt(rows.w)
    unit, y_unit = z * root[:, None], rows.y * root
    rho = y_unit @ unit
    scale = np.append(rows.y_scaling.scale, scaling.scale)
    kurtosis = np.append(rows.y_kurtosis, rows.w @ squared**2)
    of_rows = rows.w @ (np.cumsum(squared, axis=1) + rows.y[:, None] ** 2) ** 2
    products = of_rows - np.cumsum(kurtosis)[1:]
    with_response = 2 * np.cumsum(rho**2)

    slopes = np.zeros((x.shape[1], len(sizes)))
    for i, (k, gram) in enumerate(zip(sizes.tolist(), _grams(unit, sizes), strict=True)):
        if k == 0:
            continue
        frobenius, shrink = float(np.vdot(gram, gram)), lambda_
        if shrink is None:
            squares = frobenius - k + with_response[k - 1]
            shrink = correlation_intensity_of(rows, products[k - 1], squares, k)
        if frobenius**0.5 > MAX_GRAM_CONDITION * shrink:
            moments = compute_moments(Matrix(x[:, :k]), y, weights)
            slopes[:k, i] = shrinkage_regression(moments, np.arange(k), shrink, lambda_var)[
                0
            ].slopes
            continue
        system = (1 - shrink) * gram
        system.flat[:: len(gram) + 1] += shrink
        if k < len(y):
            solved = np.linalg.solve(system, rho[:k])
        else:
            solved = np.linalg.solve(system, y_unit) @ unit[:, :k]
        joint, pull = scale[: k + 1], lambda_var
        if pull is None:
            pull = variance_intensity_of(rows, joint, kurtosis[: k + 1])
        deviations = shrink_scale(joint, pull)
        slopes[:k, i] = (1 - shrink) * deviations[0] * solved / deviations[1:]
    return rows.y_scaling.mean + (new - scaling.mean) @ slopes


def _grams(unit: FloatArray, sizes: IntArray) -> Iterator[FloatArray]:
    """The smaller Gram matrix of the first k columns, for each k."""
    n = len(unit)
    narrow = unit[:, : sizes[sizes < n].max(initial=0)]
    of_columns, of_rows, done = narrow.T @ narrow, np.zeros((1, 1)), 0
    for k in sizes:
        if k < n:
            yield of_columns[:k, :k]
        else:
            added = unit[:, done:k]
            of_rows, done = of_rows + added @ added.T, k
            yield of_rows
