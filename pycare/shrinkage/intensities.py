"""The James-Stein intensities of Schäfer and Strimmer (2005) and Opgen-Rhein and Strimmer (2007).

Both are estimated on the response and the columns together; constant columns are left out.
"""

import numpy as np

from pycare.core.errors import InputError
from pycare.core.types import EPS, FloatArray
from pycare.shrinkage.moments import Moments, Responses, Rows


def correlation_intensity(moments: Moments) -> float:
    """The weight of the identity matrix in the shrunk correlation matrix."""
    fourth, rho, rows = moments.fourth_moments(), moments.correlations, moments.rows
    squares = moments.sum_of_squared_correlations() + 2 * float(rho @ rho)
    products = fourth.of_rows - fourth.kurtosis.sum() - rows.y_kurtosis
    return correlation_intensity_of(rows, products, squares, moments.n_varying)


def correlation_intensities(responses: Responses) -> FloatArray:
    """The same for each of many responses, from moments that were taken without one."""
    moments = responses.moments
    fourth, (squared_rho, with_rows) = moments.fourth_moments(), moments.joint_sums(responses)
    squares = moments.sum_of_squared_correlations() + 2 * squared_rho
    products = fourth.of_rows - fourth.kurtosis.sum() + 2 * with_rows
    sums = zip(products, squares, strict=True)
    return np.array([correlation_intensity_of(moments.rows, *s, moments.n_varying) for s in sums])


def correlation_intensity_of(rows: Rows, products: float, squares: float, p: int) -> float:
    """From the sums, over ordered pairs of variables, of the mean of z²z² and of r²."""
    return _intensity(rows, products - squares, squares, 8 * EPS * p)


def variance_intensity(moments: Moments) -> float:
    """The weight of the median variance in the shrunk variances."""
    scale = _joint_scale(moments)
    kurtosis = np.append(moments.rows.y_kurtosis, moments.fourth_moments().kurtosis)
    return variance_intensity_of(moments.rows, scale[scale > 0], kurtosis[scale > 0])


def variance_intensity_of(rows: Rows, scale: FloatArray, kurtosis: FloatArray) -> float:
    if not len(scale):
        return 1.0
    variance = (scale / scale.max()) ** 2  # in these units its square cannot overflow
    deviation = variance - _median(variance)
    noise = variance**2 @ (kurtosis - 1)
    return _intensity(rows, noise, deviation @ deviation, (100 * EPS) ** 2 * len(scale))


def _intensity(rows: Rows, noise: float, distance: float, rounding: float) -> float:
    """Sampling variance over squared distance to the target; 1 if that is only rounding."""
    if len(rows.w) < 3:
        raise InputError(
            f"too few rows: estimating a shrinkage intensity needs at least 3, not {len(rows.w)}"
        )
    kappa = rows.sum_of_squared_weights / (1 - rows.sum_of_squared_weights)
    return min(max(float(kappa * noise / distance), 0.0), 1.0) if distance > rounding else 1.0


def shrunk_deviations(moments: Moments, lambda_var: float) -> FloatArray:
    """Roots of the shrunk variances, the response's first; 0 for a constant."""
    scale = _joint_scale(moments)
    scale[scale > 0] = shrink_scale(scale[scale > 0], lambda_var)
    return scale * moments.rows.bessel


def shrink_scale(scale: FloatArray, lambda_var: float) -> FloatArray:
    if lambda_var == 0 or not len(scale):
        return scale
    median = scale.max() * np.sqrt(_median((scale / scale.max()) ** 2))
    return np.hypot(np.sqrt(lambda_var) * median, np.sqrt(1 - lambda_var) * scale)


def _joint_scale(moments: Moments) -> FloatArray:
    return np.append(moments.rows.y_scaling.scale, moments.scaling.scale)


def _median(values: FloatArray) -> float:
    # np.median takes ten times as long on the short arrays of a cross-validation.
    ordered = np.sort(values)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
