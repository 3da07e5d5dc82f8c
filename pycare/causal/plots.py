"""The plots of a selection and of one triplet."""

from typing import TYPE_CHECKING

from pycare.causal.estimate import RCEstimate
from pycare.causal.triplet_estimate import TripletEstimate
from pycare.core.options import check_count
from pycare.report.labels import Labeller
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_selection(
    estimate: RCEstimate, ax: "Axes | None", top: int | None, label: Labeller
) -> "Axes":
    path = estimate.path_frame().iloc[: None if top is None else check_count("top", top)]
    names = [f"{step}. {label(name)}" for name, step in path["step"].items()]
    ax = axes_or_new(ax, height=height_of_rows(len(path), names) + 0.5)
    rows = label_rows(ax, names)
    causal = estimate.settings.causal_weight * path["causal_term"].fillna(0)
    relevance = path["score"] - causal
    ax.barh(rows, relevance, color=COLOURS[0], label="relevance")
    ax.barh(rows, causal, left=relevance, color=COLOURS[4], label="causal criterion")
    ax.set(xlabel="Score, relative to the other candidates of its step", xlim=(0, 1))
    ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def plot_triplet(estimate: TripletEstimate, ax: "Axes | None", label: Labeller) -> "Axes":
    ax = axes_or_new(ax, height=3.2)
    if estimate.has_bootstrap:
        ax.hist(estimate.replicates, 40, color="0.8", label="bootstrap")
        ax.set_ylabel("Resamples")
    ax.axvline(0, color="0.2", linewidth=0.8)
    ax.axvline(estimate.statistic, color=COLOURS[0], label=f"C = {estimate.statistic:.3g}")
    x2, x3 = (plain(label(name)) for name in estimate.names[1:])
    ax.set_xlabel(f"C (below 0: {x3} → {x2}; above 0: {x2} → {x3})")
    ax.legend(frameon=False)
    return ax
