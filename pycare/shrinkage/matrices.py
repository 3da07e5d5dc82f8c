"""Whole shrunk matrices, p x p. The caller checks that memory holds four of them."""

import numpy as np

from pycare.core.types import FloatArray
from pycare.shrinkage.whitener import Whitener


def correlation_power(whitener: Whitener, alpha: float) -> FloatArray:
    """P_λ^α, without the asymmetry that rounding leaves."""
    power = whitener.power_times(alpha, np.eye(whitener.moments.matrix.shape[1]))
    if alpha == 1:
        np.fill_diagonal(power, 1)
    return (power + power.T) / 2


def covariance(whitener: Whitener, deviations: FloatArray) -> FloatArray:
    return correlation_power(whitener, 1) * np.outer(deviations, deviations)


def precision(whitener: Whitener, deviations: FloatArray) -> FloatArray:
    """The inverse of the covariance matrix. A constant column gets zeros, as in a pseudoinverse."""
    reciprocals = 1 / np.where(deviations > 0, deviations, np.inf)
    return correlation_power(whitener, -1) * np.outer(reciprocals, reciprocals)


def partial_correlations(whitener: Whitener) -> tuple[FloatArray, FloatArray]:
    """-Ω_ij / √(Ω_ii Ω_jj) with Ω = P_λ⁻¹, and the standardised partial variances 1 / Ω_jj."""
    inverse = correlation_power(whitener, -1)
    root = np.sqrt(inverse.diagonal())
    partial = -inverse / root / root[:, None]
    np.fill_diagonal(partial, 1)
    return partial, 1 / inverse.diagonal()
