"""A value for each class, for a few columns."""

from itertools import cycle
from typing import TYPE_CHECKING

import pandas as pd

from pycare.cat.estimates import CATEstimate
from pycare.core.options import check_count
from pycare.report.labels import Labeller
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def score_dots(
    estimate: CATEstimate, ax: "Axes | None", top: int | None, label: Labeller
) -> "Axes":
    sample, scores = estimate.sample, estimate.scores
    ranked = pd.DataFrame(scores.values, sample.names, sample.classes).iloc[scores.order]
    kind = "t-score" if scores.shrinkage.diagonal else "CAT score"
    return class_dots(ranked, ax, top, f"{kind} of the class against the pooled mean", label)


def class_dots(
    values: pd.DataFrame, ax: "Axes | None", top: int | None, title: str, label: Labeller
) -> "Axes":
    """A row for each of the first `top` columns of X, with a dot for each class."""
    shown = values if top is None else values.head(check_count("top", top))
    names = list(map(label, shown.index))
    ax = axes_or_new(ax, height=height_of_rows(len(shown), names))
    rows = label_rows(ax, names)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.hlines(rows, shown.min(axis=1), shown.max(axis=1), color="0.8", zorder=1)
    styles = zip(shown.to_numpy().T, cycle(COLOURS), cycle("osD^v"))
    dots = [ax.plot(x, rows, marker, color=colour)[0] for x, colour, marker in styles]
    ax.legend(
        dots, map(plain, shown.columns), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    ax.set_xlabel(title)
    if len(shown) < len(values):
        ax.set_title(f"Top {len(shown)} of {len(values):,}", loc="left", fontsize="medium")
    return ax
