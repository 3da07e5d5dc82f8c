"""From p-values to q-values, local false discovery rates and higher criticism."""

from typing import Literal

import numpy as np

from pycare.core.types import FloatArray, IntArray


def mixture_rates(
    p: FloatArray,
    eta0: float,
    read_as_zero: float = 0,
    discovered: float = 0,
    counts: IntArray | None = None,
) -> tuple[FloatArray, FloatArray]:
    """The q-value and the local fdr of each p-value, by the modified Grenander estimator.

    As in R, a p-value gets the density to its right. Those up to `discovered` get that to their
    left: to the right of the last discovery there is only noise, however small its p-value.
    """
    distinct, where, shares = _empirical_cdf(p, counts)
    knots, cdf = _anchored(distinct, shares, eta0)
    density = _decreasing_slopes(knots, cdf)
    majorant = cdf[0] + np.append(0, np.cumsum(density * np.diff(knots)))

    added_knots = 1 if distinct[0] > 0 else 0  # the knot at 0, if no p-value is there
    at = np.arange(len(distinct)) + added_knots
    piece = np.where(distinct <= discovered, at - 1, at).clip(0, len(density) - 1)
    piece[distinct == read_as_zero] = 0
    with np.errstate(divide="ignore", invalid="ignore"):
        qvalues = np.where(distinct > 0, eta0 * distinct / majorant[at], 0)
        local = eta0 / density[piece]
    return np.minimum(qvalues, 1)[where], np.minimum(local, 1)[where]


def fallback_rates(p: FloatArray, counts: IntArray | None = None) -> tuple[FloatArray, FloatArray]:
    """Benjamini-Hochberg's q-values, and the local fdr of the plain Grenander estimator."""
    distinct, where, shares = _empirical_cdf(np.maximum(p, 1e-300), counts)
    qvalues = np.minimum.accumulate((distinct / shares)[::-1])[::-1]
    # The density to the left of each p-value, since there may be nothing to the right.
    density = _decreasing_slopes(np.append(0, distinct), np.append(0, shares))
    return np.where(p > 0, qvalues[where], 0), np.minimum(1 / density, 1)[where]


def _empirical_cdf(
    p: FloatArray, counts: IntArray | None
) -> tuple[FloatArray, IntArray, FloatArray]:
    """The distinct p-values, each p-value's place among them, and the share up to each.

    `counts` says how many tests each p-value stands for, if not one.
    """
    distinct, where = np.unique(p, return_inverse=True)
    totals = np.cumsum(np.bincount(where, counts))
    return distinct, where, totals / totals[-1]


def adjusted_pvalues(p: FloatArray, method: Literal["bh", "by"] = "bh") -> FloatArray:
    """Benjamini-Hochberg's or -Yekutieli's; a NaN is no test, and stays NaN."""
    from scipy.stats import false_discovery_control

    adjusted, tested = np.full(len(p), np.nan), ~np.isnan(p)
    adjusted[tested] = false_discovery_control(p[tested], method=method)
    return adjusted


def discoveries(p: FloatArray, alpha: float = 0.05) -> IntArray:
    """The positions that Benjamini-Hochberg keeps. Only p-values below the level need sorting."""
    small = np.sort(p[p <= alpha])
    passing = small[small * np.count_nonzero(~np.isnan(p)) <= alpha * np.arange(1, len(small) + 1)]
    return np.flatnonzero(p <= passing.max(initial=-1))


def _anchored(p: FloatArray, cdf: FloatArray, eta0: float) -> tuple[FloatArray, FloatArray]:
    """The empirical cdf from 0 to 1, inside the corridor that a mixture with this eta0 allows."""
    cdf = np.maximum(np.minimum(cdf, 1 - eta0 + eta0 * p), eta0 * p)
    if p[0] > 0:
        p, cdf = np.append(0, p), np.append(0, cdf)
    if p[-1] < 1:
        p, cdf = np.append(p, 1), np.append(cdf, 1)
    cdf[-2] = 1 - eta0 + eta0 * p[-2]
    return p, cdf


def _decreasing_slopes(x: FloatArray, y: FloatArray) -> FloatArray:
    """The slopes of the least concave majorant."""
    from scipy.optimize import isotonic_regression

    widths = np.maximum(np.diff(x), 1e-300)  # so that no slope overflows
    return isotonic_regression(np.diff(y) / widths, weights=widths, increasing=False).x


def criticism_scores(p: FloatArray) -> FloatArray:
    share = np.searchsorted(np.sort(p), p, side="right") / len(p)
    variance = share * (1 - share) / len(p)
    positive = variance[variance > 0]
    # The largest p-value has no variance; if all are tied, none has.
    variance[variance == 0] = positive.min() if len(positive) else np.inf
    return np.abs(share - p) / np.sqrt(variance)


def criticism_threshold(p: FloatArray, alpha0: float) -> float:
    """The p-value with the highest score among the smallest share `alpha0` of them."""
    ordered = np.sort(p)
    searched = max(int(np.ceil(alpha0 * len(p))), 1)
    return float(ordered[criticism_scores(ordered)[:searched].argmax()])
