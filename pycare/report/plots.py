"""Helpers shared by the plots. matplotlib is imported only when one is drawn."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from pycare.core.extras import import_extra
from pycare.core.options import check_count
from pycare.core.types import IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which readers with a colour deficiency can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_LONGEST_LABEL = 32


def axes_or_new(ax: "Axes | None", *, height: float = 4.2) -> "Axes":
    """The user's axes, or new ones in a figure of this height in inches."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(6.8, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(label: object) -> str:
    """A user's label, short enough to fit and safe from matplotlib's $math$."""
    text = str(label)
    if len(text) > _LONGEST_LABEL:
        half = _LONGEST_LABEL // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def label_rows(ax: "Axes", labels: Iterable[object]) -> None:
    """Name the rows at y = 0, 1, ... of a horizontal chart, the first at the top."""
    names = [plain(label) for label in labels]
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def height_of_rows(rows: int) -> float:
    return min(max(1.4 + 0.25 * rows, 2.6), 40)


def ranked_bars(values: pd.Series, ax: "Axes | None", top: int | None, label: str) -> "Axes":
    """Bars for the first `top` values."""
    shown = values if top is None else values.head(check_count("top", top))
    ax = axes_or_new(ax, height=height_of_rows(len(shown)))
    ax.barh(range(len(shown)), shown, color=COLOURS[0])
    label_rows(ax, shown.index)
    ax.set_xlabel(label)
    if len(shown) < len(values):
        ax.set_title(f"Top {len(shown)} of {len(values):,}", loc="left", fontsize="medium")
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
