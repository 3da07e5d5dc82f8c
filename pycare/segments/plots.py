"""A group of bars for each term, with a bar for each segment."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pycare.core.options import check_count
from pycare.report.labels import Labeller
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows, plain
from pycare.segments.estimate import Segment
from pycare.segments.grid import Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_segments(grid: Grid, ax: "Axes | None", top: int | None, label: Labeller) -> "Axes":
    metric, segments = grid.metrics[0], grid.estimate.segments
    shown = slice(None if top is None else check_count("top", top))
    names = [label(term) for term in grid.terms[shown]]
    values, lower, upper = (
        grid.wide(metric, part).to_numpy()[shown] for part in ("estimate", "lower", "upper")
    )
    n = len(grid.figures)
    ax = axes_or_new(ax, height=height_of_rows(round(len(names) * (0.6 + 0.5 * n)), names))
    from matplotlib.patches import Patch

    rows, thickness, colours = label_rows(ax, names), 0.8 / n, _colours(n)
    slots, keys = {name: slot for slot, name in enumerate(grid.figures)}, []
    for k, name in enumerate(segments):
        if name not in slots:
            keys.append(Patch(facecolor="none"))
            continue
        y, colour = rows + (slots[name] - (n - 1) / 2) * thickness, colours[slots[name]]
        ax.barh(y, values[:, k], thickness, color=colour)
        keys.append(Patch(facecolor=colour))
        if not np.isnan(lower[:, k]).all():
            ax.hlines(y, lower[:, k], upper[:, k], color="0.15", linewidth=1)
    ax.axvline(0, color="0.15", linewidth=0.8)
    title = None if grid.estimate.name is None else plain(label(grid.estimate.name))
    entries = [_entry(name, segment) for name, segment in segments.items()]
    ax.legend(keys, entries, title=title, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    _label_axes(ax, grid, len(names))
    return ax


def _colours(n: int) -> list[Any]:
    from matplotlib import colormaps

    light = [colour for colour in COLOURS if colour != "#000000"]  # on which an interval shows
    return light if n <= len(light) else list(colormaps["turbo"](np.linspace(0.1, 0.9, n)))


def _entry(name: object, segment: Segment) -> str:
    remarks = [] if segment.nobs is None else [f"n = {segment.nobs:,}"]
    remarks += [segment.problem.partition(":")[0]] if segment.problem else []
    return plain(f"{name} ({', '.join(remarks)})" if remarks else name)


def _label_axes(ax: "Axes", grid: Grid, shown: int) -> None:
    from matplotlib.ticker import PercentFormatter

    metric, first = grid.metrics[0], grid.first
    ax.set_xlabel(f"Share of {first.whole} ({metric})" if first.whole else plain(metric))
    if first.fractions:
        ax.xaxis.set_major_formatter(PercentFormatter(xmax=1))
    titles = [f"Top {shown} of {len(grid.terms):,} terms"] if shown < len(grid.terms) else []
    titles += [f"Bootstrap intervals: {grid.intervals}"] if grid.intervals else []
    ax.set_title("\n".join(titles), loc="left", fontsize="medium")
