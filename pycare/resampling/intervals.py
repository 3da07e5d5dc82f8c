"""Bootstrap confidence limits, with the conventions of R's boot package.

Replicates are rows and statistics are columns. Limits come back as a 2 x statistics array.
"""

from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from pycare.core.errors import ResamplingWarning, warn
from pycare.core.types import FloatArray

IntervalMethod = Literal["percentile", "basic", "normal", "bca", "t"]


def interval(
    method: IntervalMethod,
    estimate: FloatArray,
    replicates: FloatArray,
    alpha: float,
    influence: FloatArray | None = None,
) -> FloatArray:
    """A statistic that is the same in every replicate has its estimate for both limits."""
    is_constant = np.ptp(replicates, axis=0) <= 1e-13 * np.abs(estimate)
    limits, varies = np.array([estimate, estimate]), ~is_constant
    estimate, replicates = estimate[varies], replicates[:, varies]
    if method == "percentile":
        limits[:, varies] = _quantiles(replicates, _tail_levels(alpha))
    elif method == "basic":
        limits[:, varies] = 2 * estimate - _quantiles(replicates, _tail_levels(alpha))[::-1]
    elif method == "normal":
        unbiased = 2 * estimate - replicates.mean(axis=0)
        limits[:, varies] = unbiased + ndtri(_tail_levels(alpha)) * replicates.std(axis=0, ddof=1)
    elif influence is not None:  # only BCa is given influence values
        limits[:, varies] = _bca(estimate, replicates, alpha, influence[:, varies])
    return limits


def t_interval(
    estimate: FloatArray, errors: FloatArray, df: FloatArray, alpha: float
) -> FloatArray:
    return estimate + stdtrit(df, _tail_levels(alpha)) * errors


def _bca(
    estimate: FloatArray, replicates: FloatArray, alpha: float, influence: FloatArray
) -> FloatArray:
    """`influence` holds each row's centred influence values, rows x statistics."""
    with np.errstate(divide="ignore", invalid="ignore"):
        acceleration = (influence**3).sum(axis=0) / (6 * (influence**2).sum(axis=0) ** 1.5)
        bias = ndtri((replicates < estimate).mean(axis=0))
        z = bias + ndtri(_tail_levels(alpha))
        levels = ndtr(bias + z / (1 - acceleration * z))
    undefined = np.isnan(levels)
    if undefined.any():
        warn(
            "some BCa limits are NaN, since all replicates lie on one side of the estimate",
            ResamplingWarning,
        )
    return np.where(undefined, np.nan, _quantiles(replicates, np.where(undefined, 0.5, levels)))


def _tail_levels(alpha: float) -> FloatArray:
    return np.array([[alpha / 2], [1 - alpha / 2]])


def _quantiles(replicates: FloatArray, levels: FloatArray) -> FloatArray:
    """Order statistics at (b + 1) * level, interpolated on the normal scale."""
    b = len(replicates)
    ordered = np.sort(replicates, axis=0)
    position = np.broadcast_to((b + 1) * levels, (2, replicates.shape[1]))
    if ((position <= 1) | (position >= b)).any():
        warn(
            f"{b} resamples are too few for this level: a limit is the most extreme replicate",
            ResamplingWarning,
        )
    position = np.clip(position, 1, b)
    k = np.minimum(position.astype(np.intp), b - 1)
    below, above = np.take_along_axis(ordered, k - 1, 0), np.take_along_axis(ordered, k, 0)
    z, z_below, z_above = ndtri(np.array([position, k, k + 1]) / (b + 1))
    return below + (above - below) * (z - z_below) / (z_above - z_below)
