"""The false discovery rates of R's sda, from a normal null that is fitted to the raw scores."""

from dataclasses import replace

import numpy as np

from pycare.cat.scores import ClassScores
from pycare.core.errors import InputError
from pycare.core.types import FloatArray
from pycare.fdr.rates import Rates, estimate_rates

_POINTS = 512
_ONE_NULL = (
    "as in R, lfdr and HC fit one null to all scores, and on correlated or sparse columns that "
    "finds discoveries in pure noise: use CAT(labels, X).fit().select(), or pass fdr=False"
)


def rates_as_in_sda(scores: ClassScores) -> Rates:
    z = scores.values[:, 0]
    if len(scores.classes.counts) > 2:
        z = np.cbrt(scores.importance)  # which makes a chi-square nearly normal
        z = z - density_mode(z[scores.varies])
    try:
        rates = estimate_rates(np.where(scores.varies, z, np.nan), "normal")
    except InputError as error:
        raise InputError(
            f"no null can be fitted to the scores of these {len(z)} columns: pass fdr=False"
        ) from error
    return replace(rates, doubts=(*rates.doubts, _ONE_NULL))


def density_mode(x: FloatArray) -> float:
    """The highest of 512 points of a Gaussian kernel density, with Silverman's bandwidth."""
    if np.ptp(x) == 0:
        return float(x[0])
    sd, (lower, upper) = x.std(ddof=1), np.quantile(x, [0.25, 0.75])
    bandwidth = 0.9 * (min(sd, (upper - lower) / 1.34) or sd) * len(x) ** -0.2

    def grid(margin: int) -> FloatArray:
        return np.linspace(x.min() - margin * bandwidth, x.max() + margin * bandwidth, _POINTS)

    # R shares each value between two knots before it smooths, which can move the peak by a point.
    knots, points = grid(7), grid(3)
    below, part = np.divmod((x - knots[0]) / (knots[1] - knots[0]), 1)
    below = below.astype(np.intp)
    mass = np.bincount(below, 1 - part, _POINTS) + np.bincount(below + 1, part, _POINTS)
    smoothed = np.exp(-0.5 * ((knots[:, None] - knots) / bandwidth) ** 2) @ mass
    return float(points[np.interp(points, knots, smoothed).argmax()])
