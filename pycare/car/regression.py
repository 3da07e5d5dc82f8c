"""Linear regression from shrunk correlations and variances (Opgen-Rhein and Strimmer 2007)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pycare.blocks.matrix import Matrix, centred_product
from pycare.core.types import FloatArray, IntArray
from pycare.design.observations import Observations
from pycare.shrinkage.intensities import (
    correlation_intensity,
    correlation_intensity_of,
    shrink_scale,
    shrunk_deviations,
    variance_intensity,
    variance_intensity_of,
)
from pycare.shrinkage.moments import Moments, Rows, standardise_columns
from pycare.shrinkage.passes import moments_of
from pycare.shrinkage.whitener import MAX_GRAM_CONDITION, Whitener


@dataclass(frozen=True, eq=False)
class Regression:
    """y = level + (x - centre) · slopes, in the given columns of X."""

    columns: IntArray
    size: int  # a fit from R may count columns of slope 0 without naming them
    level: float
    centre: FloatArray
    slopes: FloatArray
    standardised: FloatArray
    rsquared: float  # as the shrunk correlations see it
    sd_resid: float
    lambda_: float
    lambda_var: float
    rank: int

    @property
    def intercept(self) -> float:
        return self.level - float(self.centre @ self.slopes)

    def predict(self, matrix: Matrix) -> FloatArray:
        """`matrix` holds just this model's columns."""
        n, p = matrix.shape
        if not n or not p:
            return np.full(n, self.level)
        return self.level + centred_product(matrix, self.centre, self.slopes)


def shrinkage_regression(
    moments: Moments,
    columns: IntArray,
    lambda_: float | None,
    lambda_var: float | None,
    diagonal: bool = False,
) -> Regression:
    """The regression on all columns of `moments`, which are these `columns` of X."""
    lambda_ = correlation_intensity(moments) if lambda_ is None else lambda_
    lambda_var = variance_intensity(moments) if lambda_var is None else lambda_var
    whitener = Whitener(moments, 1.0 if diagonal else lambda_)
    standardised = (1 - lambda_) * whitener.power_times_correlations(-1) + 0.0
    rsquared = (1 - lambda_) ** 2 * whitener.explained()
    if not diagonal:
        rsquared = min(rsquared, 1.0)
    deviations = shrunk_deviations(moments, lambda_var)
    return Regression(
        columns=columns,
        size=len(columns),
        level=float(moments.rows.y_scaling.mean[0]),
        centre=moments.scaling.mean,
        slopes=standardised * deviations[0] / np.where(moments.scaling.varies, deviations[1:], 1),
        standardised=standardised,
        rsquared=rsquared,
        sd_resid=float(deviations[0] * np.sqrt(1 - rsquared)) if rsquared <= 1 else np.nan,
        lambda_=lambda_,
        lambda_var=lambda_var,
        rank=whitener.rank,
    )


def nested_predictions(
    train: Observations,
    new: FloatArray,
    sizes: IntArray,
    lambda_: float | None,
    lambda_var: float | None,
) -> FloatArray:
    """Predictions at `new`, rows x sizes. The sizes ascend, and no column is constant.

    The results are those of `shrinkage_regression`, which takes over where a system may be
    ill-conditioned. Sharing the work makes a cross-validation several times faster.
    """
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
