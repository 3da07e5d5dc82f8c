"""Linear regression from shrunk correlations and variances (Opgen-Rhein and Strimmer 2007)."""

from dataclasses import dataclass

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.blocks.products import centred_product
from pycare.core.types import FloatArray, IntArray
from pycare.shrinkage.intensities import (
    correlation_intensity,
    shrunk_deviations,
    variance_intensity,
)
from pycare.shrinkage.moments import Moments
from pycare.shrinkage.whitener import Whitener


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
