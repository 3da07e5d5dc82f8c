"""Shrinkage regressions on the first k columns, for many k, sharing their sums.

The results are those of `shrinkage_regression`, which takes over where a system may be
ill-conditioned. Sharing the work makes a cross-validation several times faster.
"""

from collections.abc import Iterator

import numpy as np

from pycare.car.regression import shrinkage_regression
from pycare.core.types import FloatArray, IntArray
from pycare.shrinkage.intensities import (
    correlation_intensity_of,
    shrink_scale,
    variance_intensity_of,
)
from pycare.shrinkage.moments import Rows
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import moments_of
from pycare.shrinkage.scaling import standardise_columns
from pycare.shrinkage.whitener import MAX_GRAM_CONDITION


def nested_predictions(
    train: Observations,
    new: FloatArray,
    sizes: IntArray,
    lambda_: float | None,
    lambda_var: float | None,
) -> FloatArray:
    """Predictions at `new`, rows x sizes. The sizes ascend, and no column is constant."""
    sums = _RunningSums(train)
    slopes = np.zeros((new.shape[1], len(sizes)))
    for i, (k, gram) in enumerate(zip(sizes.tolist(), sums.grams(sizes), strict=True)):
        if k == 0:
            continue
        squared_norm = float(np.vdot(gram, gram))
        intensity = sums.correlation_intensity(k, squared_norm) if lambda_ is None else lambda_
        # The norm bounds the largest eigenvalue from above, and λ the smallest from below.
        if squared_norm**0.5 > MAX_GRAM_CONDITION * intensity:
            columns = np.arange(k)
            moments = moments_of(train.columns(columns))
            slopes[:k, i] = shrinkage_regression(moments, columns, intensity, lambda_var).slopes
        else:
            deviations = sums.shrunk_deviations(k, lambda_var)
            standardised = sums.standardised_slopes(k, gram, intensity)
            slopes[:k, i] = standardised * deviations[0] / deviations[1:]
    return sums.rows.y_scaling.mean + (new - sums.scaling.mean) @ slopes


class _RunningSums:
    """Each sum that a regression needs, for the first k columns and every k."""

    def __init__(self, data: Observations) -> None:
        self.rows = rows = Rows.of(len(data.y), data.y, data.weights)
        z, self.scaling = standardise_columns(data.x.read(), rows.w)
        self._z, self._y = z * np.sqrt(rows.w)[:, None], rows.y * np.sqrt(rows.w)  # of unit norm
        self._rho = self._y @ self._z
        squared = z * z
        # In these two the response comes first.
        self._scale = np.append(rows.y_scaling.scale, self.scaling.scale)
        self._kurtosis = np.append(rows.y_kurtosis, rows.w @ squared**2)
        row_norms = np.cumsum(squared, axis=1) + rows.y[:, None] ** 2
        self._products = rows.w @ row_norms**2 - np.cumsum(self._kurtosis)[1:]
        self._with_response = 2 * np.cumsum(self._rho**2)

    def grams(self, sizes: IntArray) -> Iterator[FloatArray]:
        """The smaller of Z'Z and ZZ' for the first k columns, for each k."""
        n = len(self._z)
        narrow = self._z[:, : sizes[sizes < n].max(initial=0)]
        of_columns, of_rows, done = narrow.T @ narrow, np.zeros((1, 1)), 0
        for k in sizes:
            if k < n:
                yield of_columns[:k, :k]
            else:
                added = self._z[:, done:k]
                of_rows, done = of_rows + added @ added.T, k
                yield of_rows

    def correlation_intensity(self, k: int, squared_norm: float) -> float:
        squared_correlations = squared_norm - k + self._with_response[k - 1]
        return correlation_intensity_of(self.rows, self._products[k - 1], squared_correlations, k)

    def shrunk_deviations(self, k: int, lambda_var: float | None) -> FloatArray:
        scale = self._scale[: k + 1]
        if lambda_var is None:
            lambda_var = variance_intensity_of(self.rows, scale, self._kurtosis[: k + 1])
        return shrink_scale(scale, lambda_var)

    def standardised_slopes(self, k: int, gram: FloatArray, lambda_: float) -> FloatArray:
        """P_λ⁻¹ (1 - λ) ρ. With more columns than rows, the same comes from ZZ'."""
        shrunk = (1 - lambda_) * gram
        shrunk.flat[:: len(gram) + 1] += lambda_
        if k < len(self._y):
            return (1 - lambda_) * np.linalg.solve(shrunk, self._rho[:k])
        return (1 - lambda_) * np.linalg.solve(shrunk, self._y) @ self._z[:, :k]
