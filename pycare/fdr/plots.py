"""The picture of a fitted mixture."""

from typing import TYPE_CHECKING

import numpy as np

from pycare.core.types import FloatArray
from pycare.fdr.criticism import criticism_scores
from pycare.fdr.empirical import sizes_of
from pycare.fdr.rates import Rates
from pycare.report.plots import COLOURS, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXIS_LABELS = {"normal": "|z|", "correlation": "|r|", "pvalue": "1 − p"}


def plot_mixture(rates: Rates, ax: "Axes | None", *, colour: bool = True) -> "Axes":
    inks = COLOURS if colour else ("0", "0.5", "0", "0")
    ax = axes_or_new(ax, height=5.4)
    below = _panel_below(ax)
    sizes = sizes_of(rates.x, rates.statistic)
    order = np.argsort(sizes)[: np.isfinite(sizes).sum()]
    sizes, local, qvalues = sizes[order], rates.local[order], rates.qvalues[order]

    heights, edges = np.histogram(sizes, 50, (0, sizes[-1] or 1), density=True)
    ax.stairs(heights, edges, fill=True, color="0.85", label="all statistics")
    grid = np.linspace(0, edges[-1], 400)
    null = rates.fit.eta0 * rates.fit.null.density(grid)
    ax.plot(grid, null, color=inks[0], label=f"null part (eta0 = {rates.fit.eta0:.3f})")
    # Each statistic belongs to the alternative with probability 1 - lfdr.
    alternative = np.histogram(sizes, edges, weights=1 - local)[0] / len(sizes) / np.diff(edges)
    ax.stairs(alternative, edges, color=inks[1], linewidth=1.5, label="alternative part")
    ax.set_ylabel("Density")
    ax.tick_params(labelbottom=False)
    ax.legend(frameon=False)

    shown = np.unique(np.minimum(np.searchsorted(sizes, grid), len(sizes) - 1))
    below.plot(sizes[shown], local[shown], color=inks[2], label="local fdr")
    below.plot(sizes[shown], qvalues[shown], "--", color=inks[3], label="q-value")
    below.set(xlabel=_AXIS_LABELS[rates.statistic], ylabel="fdr", ylim=(-0.03, 1.03))
    below.legend(frameon=False)
    return ax


def _panel_below(ax: "Axes") -> "Axes":
    cell = ax.get_subplotspec()
    if cell is None:  # axes that were placed by hand
        return axes_or_new(ax.inset_axes((0, -0.75, 1, 0.7), sharex=ax))
    halves = cell.subgridspec(2, 1, height_ratios=[10, 7])
    ax.set_subplotspec(halves[0])
    return axes_or_new(ax.figure.add_subplot(halves[1], sharex=ax))


def plot_criticism(pvalues: FloatArray, threshold: float) -> "Axes":
    ax, ordered = axes_or_new(None), np.sort(pvalues)
    ax.plot(ordered, criticism_scores(ordered), color=COLOURS[0])
    ax.axvline(threshold, color=COLOURS[1], label=f"threshold: {threshold:.3g}")
    ax.set(xlabel="p-value", ylabel="Higher criticism")
    ax.legend(frameon=False)
    return ax
