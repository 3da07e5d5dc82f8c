"""The coefficient path of nested models."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.core.types import IntArray
from pycare.report.plots import COLOURS, axes_or_new, count_axis, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_path(slopes: pd.DataFrame, sizes: IntArray, ax: "Axes | None") -> "Axes":
    """A line for each column that some model uses; the largest are coloured and named."""
    ax = axes_or_new(ax)
    by_size = len(np.unique(sizes)) == len(sizes)
    rows = np.argsort(sizes) if by_size else np.arange(len(sizes))
    x, values = sizes[rows] if by_size else rows, slopes.to_numpy()[rows]
    strength = np.abs(values).max(axis=0)
    order = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
    named, rest = order[: len(COLOURS) - 1], order[len(COLOURS) - 1 :]

    ax.axhline(0, color="0.5", linewidth=0.6)
    lines = [
        ax.plot(x, values[:, j], ".-", color=c)[0] for j, c in zip(named, COLOURS, strict=False)
    ]
    labels = [plain(name) for name in slopes.columns[named]]
    if len(rest):
        # One line with gaps, since thousands of lines would take minutes to draw.
        gapped = np.vstack([values[:, rest], np.full(len(rest), np.nan)]).T.ravel()
        lines += ax.plot(np.tile(np.append(x, np.nan), len(rest)), gapped, "0.8", lw=0.8, zorder=1)
        labels.append(f"{len(rest):,} more")
    ax.legend(lines, labels, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set_ylabel("Standardised coefficient")
    if by_size:
        ax.set_xlabel("Number of predictors")
        count_axis(ax, sizes)
    else:
        ax.set_xticks(x, [plain(name) for name in slopes.index], rotation=45, ha="right")
    return ax
