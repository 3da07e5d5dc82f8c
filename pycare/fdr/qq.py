"""The QQ plot of p-values, and the thinning that keeps a million points quick."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import betaincinv, chdtri

from pycare.core.errors import InputError
from pycare.core.types import FloatArray, IntArray
from pycare.report.plots import COLOURS, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PVALUE_AXIS = "−log₁₀ p"
_GRID = 1200, 400  # cells across and up, each smaller than a marker
_ALWAYS_DRAWN = 2000  # the highest points, so that zooming in on them loses none


def plot_qq(pvalues: FloatArray, ax: "Axes | None") -> "Axes":
    """NaN is no test. The band is pointwise, and for independent tests."""
    ascending = np.sort(pvalues[~np.isnan(pvalues)])
    m = len(ascending)
    if not m:
        raise InputError("there are no p-values to draw")
    expected, observed = minus_log10(np.arange(1, m + 1) / (m + 1)), minus_log10(ascending)
    # The k-th smallest of m uniform values is Beta(k, m + 1 - k).
    k = np.unique(np.geomspace(1, m, 300).round().astype(np.intp))
    low, high = (minus_log10(betaincinv(k, m + 1 - k, tail)) for tail in (0.975, 0.025))
    shown = visible(expected, observed)

    ax = axes_or_new(ax)
    ax.fill_between(expected[k - 1], low, high, color="0.87", lw=0, label="95% band for pure noise")
    ax.plot([0, expected[0]], [0, expected[0]], color="0.4", lw=0.8)
    ax.plot(expected[shown], observed[shown], "o", ms=3, mew=0, color=COLOURS[0])
    ax.set(xlabel=f"Expected {PVALUE_AXIS}", ylabel=f"Observed {PVALUE_AXIS}")
    ax.set_title(f"Inflation factor {inflation(ascending):.3f}", loc="left", fontsize="medium")
    ax.legend(frameon=False, loc="upper left")
    return ax


def inflation(pvalues: FloatArray) -> float:
    """The median p-value as a chi-squared statistic, over what pure noise gives."""
    return float(chdtri(1, np.median(pvalues)) / chdtri(1, 0.5))


def minus_log10(pvalues: FloatArray) -> FloatArray:
    return -np.log10(np.maximum(pvalues, np.finfo(np.float64).tiny))


def visible(x: FloatArray, y: FloatArray) -> IntArray:
    """The positions of the highest points, and of one point in each cell of a fine grid."""
    across, up = (
        ((values - values.min()) / (np.ptp(values) or 1) * cells).astype(np.intp)
        for values, cells in zip((x, y), _GRID, strict=True)
    )
    in_cell = np.full((_GRID[0] + 1, _GRID[1] + 1), -1)
    in_cell[across, up] = np.arange(len(x))
    n_highest = min(_ALWAYS_DRAWN, len(y))
    return np.union1d(in_cell[in_cell >= 0], np.argpartition(y, -n_highest)[-n_highest:])
