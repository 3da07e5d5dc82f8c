"""Helpers shared by the plots. matplotlib is imported only when one is drawn."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.core.dependencies import import_extra
from pycare.core.options import check_count
from pycare.core.types import IntArray
from pycare.report.escaping import one_line
from pycare.report.labels import Labeller

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.patches import Patch, Rectangle

# Okabe and Ito's palette, which readers with a colour deficiency can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_LONGEST_LINE, _LONGEST_TITLE = 32, 50
_HATCH = "/////"


def axes_or_new(ax: "Axes | None", *, height: float = 4.2) -> "Axes":
    """The user's axes, or new ones in a figure of this height in inches."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(6.8, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(label: object, width: int = _LONGEST_LINE) -> str:
    """A user's label, wrapped to fit and safe from matplotlib's $math$."""
    return textwrap.fill(one_line(str(label)), width).replace("$", r"\$")


def set_title(ax: "Axes", lines: Iterable[str], label: Labeller) -> None:
    """The lines that are not empty, and below them any stem that was cut from the labels."""
    stem = plain(label.stem, _LONGEST_TITLE)
    ax.set_title("\n".join(filter(None, [*lines, stem])), loc="left", fontsize="medium")


def hatch_negative(bars: Iterable["Rectangle"], signs: Iterable[str]) -> None:
    """The bar of a negative driver becomes hollow and striped, which needs no colour to be seen."""
    for bar, sign in zip(bars, signs, strict=True):
        if sign.startswith("negative"):
            bar.set(edgecolor=bar.get_facecolor(), facecolor="white", hatch=_HATCH, linewidth=0.8)


def key_to_hatching(signs: Iterable[tuple[str, str]]) -> list["Patch"]:
    """The key for a legend, if any of these (label, sign) is negative.

    A factor's sign is that of one level against the other, so the key names that level.
    """
    from matplotlib.patches import Patch

    negative = [(name, sign) for name, sign in signs if sign.startswith("negative")]
    levels = [name + sign.removeprefix("negative") for name, sign in negative if "[" in sign]
    text = "\n".join(["negative coefficient", *(plain(f"({x})") for x in dict.fromkeys(levels))])
    return [Patch(facecolor="white", edgecolor="0.3", hatch=_HATCH, label=text)] * bool(negative)


@dataclass(frozen=True)
class _Categories:
    """The formatter of an axis with a name at 0, 1, ... Axes that are shared have the same one."""

    names: list[str]

    def __call__(self, position: float, _: object) -> str:
        is_tick = position in range(len(self.names))
        return plain(self.names[int(position)]) if is_tick else ""


def place_names(axis: "Axis", labels: Iterable[object]) -> IntArray:
    """Where each label belongs along the axis. One that is there already keeps its place."""
    earlier = getattr(axis.get_major_formatter(), "func", None)
    names = list(earlier.names) if isinstance(earlier, _Categories) else []
    free, places = {name: place for place, name in enumerate(names)}, []
    for name in map(str, labels):
        places.append(free.pop(name, len(names)))
        if places[-1] == len(names):
            names.append(name)
    axis.set_ticks(range(len(names)))
    axis.set_major_formatter(_Categories(names))
    return np.array(places, dtype=np.intp)


def label_rows(ax: "Axes", labels: Iterable[object]) -> IntArray:
    """Name the rows of a horizontal chart, the first at the top, and return where to draw them."""
    rows = place_names(ax.yaxis, labels)
    ax.set_ylim(max(len(ax.get_yticks()), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return rows


def height_of_labels(labels: Iterable[object]) -> float:
    """In inches, if each has the room of the one that wraps most."""
    lines = [plain(label).count("\n") + 1 for label in labels]
    return len(lines) * (0.05 + 0.17 * max(lines, default=1))


def height_of_rows(rows: int, labels: Iterable[object] = ()) -> float:
    return min(max(1.4 + max(0.25 * rows, height_of_labels(labels)), 2.6), 40)


def ranked_bars(
    values: pd.Series, ax: "Axes | None", top: int | None, title: str, label: Labeller | None = None
) -> "Axes":
    """Bars for the first `top` values."""
    shown = values if top is None else values.head(check_count("top", top))
    label = (label or Labeller()).without_stem(shown.index)
    names = [label(name) for name in shown.index]
    ax = axes_or_new(ax, height=height_of_rows(len(shown), names))
    ax.barh(label_rows(ax, names), shown, color=COLOURS[0])
    ax.set_xlabel(title)
    set_title(ax, [f"Top {len(shown)} of {len(values):,}"] * (len(shown) < len(values)), label)
    return ax


def count_axis(ax: "Axes", counts: IntArray) -> None:
    """Whole numbers along x, on a log scale if most of them would crowd its left end."""
    from matplotlib.ticker import MaxNLocator

    if counts.max() > 50 * max(counts.min(), 1):
        ax.set_xscale("log" if counts.min() > 0 else "symlog")
        ax.set_xlim(0.8 * counts.min() or -0.2, 1.25 * counts.max())
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
