"""The coefficient path of nested models, and the map of many responses' scores."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.core.options import check_count
from pycare.core.types import IntArray
from pycare.report.labels import Labeller
from pycare.report.plots import (
    COLOURS,
    axes_or_new,
    count_axis,
    height_of_rows,
    label_rows,
    place_names,
    plain,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_path(slopes: pd.DataFrame, sizes: IntArray, ax: "Axes | None", label: Labeller) -> "Axes":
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
    labels = [plain(label(name)) for name in slopes.columns[named]]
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


def plot_score_map(
    scores: pd.DataFrame, ax: "Axes | None", top: int | None, label: Labeller
) -> "Axes":
    """Columns down and responses across, both by their largest score."""
    sizes, limit = np.abs(scores.to_numpy()), None if top is None else check_count("top", top)
    rows, columns = (np.argsort(-sizes.max(axis), kind="stable")[:limit] for axis in (1, 0))
    shown, largest = scores.iloc[rows, columns], sizes.max() or 1
    names = list(map(label, shown.index))
    ax = axes_or_new(ax, height=height_of_rows(len(shown), names) + 0.75)
    down, across = label_rows(ax, names), place_names(ax.xaxis, map(label, shown.columns))
    cells = np.full((len(ax.get_yticks()), len(ax.get_xticks())), np.nan)
    cells[np.ix_(down, across)] = shown
    image = ax.imshow(cells, cmap="RdBu_r", vmin=-largest, vmax=largest, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="CAR score")
    ax.tick_params(axis="x", labelrotation=90)
    if shown.shape != scores.shape:
        title = "{} of {:,} columns, {} of {:,} responses"
        counts = len(rows), len(scores), len(columns), scores.shape[1]
        ax.set_title(title.format(*counts), loc="left", fontsize="medium")
    return ax
