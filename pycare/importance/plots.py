"""Sorted bars of shares, with or without intervals."""

from typing import TYPE_CHECKING

import numpy as np

from pycare.core.options import check_choice, check_count
from pycare.core.types import FloatArray
from pycare.importance.fit import ImportanceEstimate
from pycare.importance.summary import sign_words, whole_of
from pycare.report.labels import Labeller
from pycare.report.plots import (
    COLOURS,
    axes_or_new,
    hatch_negative,
    height_of_rows,
    key_to_hatching,
    label_rows,
    plain,
    set_title,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis


def plot_shares(
    estimate: ImportanceEstimate,
    limits: FloatArray | None,
    caption: str,
    ax: "Axes | None",
    metric: str | None,
    top: int | None,
    label: Labeller,
) -> "Axes":
    """`limits` is (lower, upper) x metrics x terms."""
    metrics = estimate.metrics
    if metric is not None:
        check_choice("metric", metric, metrics)
    drawn = [i for i, name in enumerate(metrics) if metric in (None, name)]
    order = np.argsort(-estimate.shares[drawn[0]], kind="stable")
    order = order[: None if top is None else check_count("top", top)]
    label = label.without_stem(estimate.players.labels[order])
    names = list(map(label, estimate.players.labels[order]))
    signs = np.array(sign_words(estimate))[order].tolist()
    height = height_of_rows(round(len(order) * (0.8 + 0.45 * len(drawn))), names)
    ax = axes_or_new(ax, height=height)
    rows = label_rows(ax, names)

    from matplotlib.patches import Patch
    from matplotlib.transforms import ScaledTranslation

    thickness, keys = 0.76 / len(drawn), []
    for slot, i in enumerate(drawn):
        y = rows + (slot - (len(drawn) - 1) / 2) * thickness
        shares = ends = estimate.shares[i, order]
        colour = COLOURS[slot] if len(drawn) > 1 or limits is None else "#8DBFDD"
        hatch_negative(ax.barh(y, shares, thickness, color=colour, label=metrics[i]), signs)
        keys.append(Patch(facecolor=colour, label=metrics[i]))
        if limits is not None:
            lower, upper = limits[:, i, order]
            # About the midpoint, since a basic or BCa interval need not hold its estimate.
            middle, half = (lower + upper) / 2, (upper - lower) / 2
            ax.errorbar(
                middle, y, xerr=half, fmt="none", color="0.15", lw=1, capsize=3 / len(drawn)
            )
            ends = np.fmax(upper, shares)
        if len(drawn) == 1:
            for row, share, end in zip(y, shares, np.maximum(ends, 0), strict=True):
                ax.annotate(
                    f"{share:.1%}" if _in_percent(estimate) else f"{share:.3g}",
                    (end, row),
                    (5, 0),
                    textcoords="offset points",
                    va="center",
                    size="small",
                )
    _label_axes(ax, estimate, [metrics[i] for i in drawn])
    negative = key_to_hatching(zip(names, signs, strict=True))
    if len(drawn) > 1:
        ax.legend(
            handles=keys + negative, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5)
        )
    elif negative:  # below the axis and its label
        below = ax.transAxes + ScaledTranslation(0, -0.42, ax.figure.dpi_scale_trans)
        legend = ax.legend(handles=negative, frameon=False, fontsize="small", loc="upper right")
        legend.set_bbox_to_anchor((1, 0), below)
    set_title(ax, [model_title(estimate, len(order), label), caption], label)
    return ax


def _in_percent(estimate: ImportanceEstimate) -> bool:
    return estimate.measure.is_fraction or estimate.decomposition.normalize


def _label_axes(ax: "Axes", estimate: ImportanceEstimate, metrics: list[str]) -> None:
    whole = whole_of(estimate, metrics)
    ax.set_xlabel(f"Share of {whole} ({metrics[0]})" if len(metrics) == 1 else f"Share of {whole}")
    if _in_percent(estimate):
        ax.xaxis.set_major_formatter(_percent)
    ax.margins(x=0.1)
    ax.axvline(0, color="0.15", linewidth=0.8)


def model_title(estimate: ImportanceEstimate, shown: int, label: Labeller) -> str:
    total = format(estimate.rsquared, ".1%" if estimate.measure.is_fraction else ".4g")
    title = f"{plain(label(estimate.schema.endog_name))}: {estimate.measure.symbol} = {total}"
    if shown < len(estimate.players.labels):
        title += f", top {shown} of {len(estimate.players.labels):,} terms"
    return title


def fit_axis(axis: "Axis", estimate: ImportanceEstimate) -> str:
    """Show unnormalised parts of the fit along the axis, and return the format that suits them."""
    if not estimate.measure.is_fraction:
        return ".3g"
    axis.set_major_formatter(_percent)
    return ".1%"


def _percent(share: float, _: object) -> str:
    return f"{round(100 * share, 10):g}%"
