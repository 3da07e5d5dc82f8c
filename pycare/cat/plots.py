"""A value for each class, for a few columns."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.cat.estimates import CATEstimate
from pycare.core.options import check_count
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def score_dots(estimate: CATEstimate, ax: "Axes | None", top: int | None) -> "Axes":
    sample, scores = estimate.sample, estimate.scores
    ranked = pd.DataFrame(scores.values, sample.names, sample.classes).iloc[scores.order]
    kind = "t-score" if scores.shrinkage.diagonal else "CAT score"
    return class_dots(ranked, ax, top, f"{kind} of the class against the pooled mean")


def class_dots(values: pd.DataFrame, ax: "Axes | None", top: int | None, label: str) -> "Axes":
    """A row for each of the first `top` columns of X, with a dot for each class."""
    shown = values if top is None else values.head(check_count("top", top))
    ax, rows = axes_or_new(ax, height=height_of_rows(len(shown))), np.arange(len(shown))
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.hlines(rows, shown.min(axis=1), shown.max(axis=1), color="0.8", zorder=1)
    styles = zip(shown.to_numpy().T, cycle(COLOURS), cycle("osD^v"))
    dots = [ax.plot(x, rows, marker, color=colour)[0] for x, colour, marker in styles]
    ax.legend(
        dots, map(plain, shown.columns), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    label_rows(ax, shown.index)
    ax.set_xlabel(label)
    if len(shown) < len(values):
        ax.set_title(f"Top {len(shown)} of {len(values):,}", loc="left", fontsize="medium")
    return ax
