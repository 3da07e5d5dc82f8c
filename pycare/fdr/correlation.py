"""The null distribution of a correlation with κ degrees of freedom (κ = n - 1 for n rows)."""

import numpy as np
from scipy.special import betainc, hyp2f1, stdtr, stdtrit, xlogy

from pycare.core.types import FloatArray


def log_normaliser(kappa: float) -> float:
    """log B(1/2, (κ - 1) / 2), from the incomplete beta function's limit at 0.

    scipy's betaln loses up to seven digits at large κ, which a flat likelihood magnifies.
    """
    tiny = 1e-200
    return float(np.log(2 * np.sqrt(tiny) / betainc(0.5, (kappa - 1) / 2, tiny)))


def log_density(r: FloatArray, kappa: float) -> FloatArray:
    inside = np.clip(r, -1, 1)
    log = xlogy((kappa - 3) / 2, (1 - inside) * (1 + inside)) - log_normaliser(kappa)
    return np.where(np.abs(r) > 1, -np.inf, log)


def cdf(r: FloatArray | float, kappa: float) -> FloatArray:
    r = np.clip(r, -1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # two rows leave no degree of freedom
        return stdtr(kappa - 1, r * np.sqrt((kappa - 1) / ((1 - r) * (1 + r))))


def log_cdf(r: FloatArray, kappa: float) -> FloatArray:
    tail, a = cdf(-np.abs(r), kappa), (kappa - 1) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        # The series of the incomplete beta function, for where the tail itself underflows.
        x = np.where(tail < 1e-300, np.maximum((1 - r) * (1 + r), 0), 0)
        series = a * np.log(x) + np.log(hyp2f1(a, 0.5, a + 1, x) / (2 * a)) - log_normaliser(kappa)
        return np.where(r > 0, np.log1p(-tail), np.where(tail < 1e-300, series, np.log(tail)))


def quantile(p: FloatArray | float, kappa: float) -> FloatArray:
    t = np.where(np.minimum(p, 1 - p) == 0, np.inf, stdtrit(kappa - 1, p))
    with np.errstate(divide="ignore"):
        return np.sign(p - 0.5) / np.sqrt(1 + (kappa - 1) / t**2)


def two_sided_pvalues(r: FloatArray, kappa: float) -> FloatArray:
    return 2 * cdf(-np.abs(r), kappa)
