"""The labelled results of a Relevance-Causal selection, and of one triplet."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from pycare.causal.criterion import EQUAL_NOISE
from pycare.causal.fit import RCEstimate, TripletEstimate, selection_frequency
from pycare.causal.forward import N_SCREENED
from pycare.core.errors import listing
from pycare.core.limits import check_resamples
from pycare.core.options import advice, check_count, check_fraction, setting
from pycare.report.labels import GivenLabels, Labeller, Names
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows, plain
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Name, Table
from pycare.resampling.streams import Rng, as_stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_MATRIX_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class RCResults(Results[RCEstimate]):
    """The outcome of `RC.fit`."""

    @property
    def selected(self) -> list[Hashable]:
        """The labels, in the order of selection."""
        return self._estimate.selected.tolist()

    @property
    def path(self) -> pd.DataFrame:
        """A row for each step, indexed by the selected label.

        loo_mse is the leave-one-out error so far, and loo_change its change. mean_c is the mean
        criterion; relevance_term and causal_term are the two normalised parts of the score, and
        margin its lead over the runner_up. The initial pair's two rows share these values.
        variance_ratio is the column's variance over the response's.
        """
        return self._estimate.path_frame()

    @property
    def criteria(self) -> pd.DataFrame:
        """C(row, column, response) among the selected: positive if the column looks a cause."""
        return self._estimate.criteria_frame()

    @property
    def flagged(self) -> list[Hashable]:
        """Selected members of the initial pair that add no relevance to the other."""
        return self._estimate.flagged.tolist()

    def stability(
        self, n_resamples: int = 100, *, fraction: float = 0.8, rng: Rng = None
    ) -> pd.Series:
        """How often each column is selected in subsamples of the rows.

        Rows are drawn without replacement, since a repeated row would flatter the leave-one-out
        error.

        Parameters
        ----------
        n_resamples
            The number of subsamples.
        fraction
            The share of the rows in each.
        rng
            A seed, a numpy generator or an `RSeed`.

        Returns
        -------
        Series
            The share of subsamples that select each column, the most frequent first.
        """
        n_resamples = check_resamples("n_resamples", n_resamples)
        fraction = check_fraction("fraction", fraction, closed=False)
        shares = selection_frequency(self._estimate, n_resamples, fraction, as_stream(rng))
        frequency = pd.Series(shares, self._estimate.schema.names, name="frequency")
        return frequency.sort_values(ascending=False, kind="stable")

    def to_frame(self) -> pd.DataFrame:
        """The same table as `path`."""
        return self.path

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The settings, the steps, and C among the first selected columns.

        Parameters
        ----------
        top
            How many steps to show; None for all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
            Tables to print or export.
        """
        summary = selection_summary(self._estimate, top)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
    ) -> "Axes":
        """A bar for each step, split into the two weighted parts of its score.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many steps to show; None for all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        Axes
            The axes that were drawn on.
        """
        return plot_selection(self._estimate, ax, top, self._labeller(labels))

    def _headline(self) -> str:
        return f"{listing(self.selected, most=5)} of {len(self._estimate.sd_ratio)} candidates"


@dataclass(frozen=True, eq=False, repr=False)
class CriterionResults(Results[TripletEstimate]):
    """The criterion of one triplet, from `causal_criterion`."""

    @property
    def statistic(self) -> float:
        """The criterion C."""
        return self._estimate.statistic

    @property
    def pvalue(self) -> float:
        """For C = 0 under normal noise; NaN if the number of rows is not known."""
        return self._estimate.pvalue

    @property
    def direction(self) -> str:
        """The favoured edge, such as ``"x2 -> x3"``; ``"undetermined"`` if `pvalue` > 0.05."""
        return self._estimate.direction

    def conf_int(self, alpha: float = 0.05) -> pd.Series:
        """The percentile bootstrap interval of C.

        Parameters
        ----------
        alpha
            One less the level: 0.05 gives a 95% interval.

        Returns
        -------
        Series
            The limits, labelled lower and upper.
        """
        return pd.Series(self._estimate.limits(alpha), ["lower", "upper"], name="C")

    def to_frame(self) -> pd.DataFrame:
        """One row: statistic, pvalue and direction."""
        return self._estimate.frame()

    def summary(
        self, *, alpha: float = 0.05, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The statistic, its interval and its test.

        Parameters
        ----------
        alpha
            One less the level of the interval.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
            Tables to print or export.
        """
        summary = triplet_summary(self._estimate, alpha)
        return self._presented(summary, labels, digits)

    def plot(self, ax: "Axes | None" = None, *, labels: GivenLabels = None) -> "Axes":
        """C against 0, over its bootstrap distribution if there were rows.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        Axes
            The axes that were drawn on.
        """
        return plot_triplet(self._estimate, ax, self._labeller(labels))

    def _names(self) -> Names:
        return Names(others=self._estimate.names)

    def _headline(self) -> str:
        return f"C = {self.statistic:.4g}, {self.direction}"


_PATH_COLUMNS = {  # heading and format
    "loo_mse": ("LOO MSE", ".4g"),
    "loo_change": ("change", "+.3g"),
    "mean_c": ("mean C", ".3g"),
    "relevance_term": ("R term", ".3f"),
    "causal_term": ("C term", ".3f"),
    "score": ("score", ".3f"),
    "margin": ("margin", ".3f"),
    "runner_up": ("runner-up", ".3f"),
    "variance_ratio": ("var / var(y)", ".3g"),
}


def selection_summary(estimate: RCEstimate, top: int | None) -> Summary:
    settings, path = estimate.settings, estimate.path
    search = "exhaustive" if settings.exhaustive else f"screened to {N_SCREENED}"
    facts = estimate.schema.facts() | {
        "No. candidates": len(estimate.sd_ratio),
        "Causal weight": settings.causal_weight,
        "Start": "pair" if path.paired else "single",
        "Pair search": search if path.paired else "none",
    }
    formats = dict(_PATH_COLUMNS.values())
    steps, notes = leading_rows(estimate.path_frame()[list(_PATH_COLUMNS)], top, "steps")
    steps = steps.assign(runner_up=steps["runner_up"].map(Name, na_action="ignore"))
    tables = [Table.of_frame(steps.set_axis(list(formats), axis=1), formats)]
    if len(path.steps) > 1:
        shown = estimate.criteria_frame().iloc[:_MAX_MATRIX_SHOWN, :_MAX_MATRIX_SHOWN]
        title = "C(given, judged, response): positive if the column looks like a cause"
        formats = dict.fromkeys(shown.columns, ".3g")
        tables.append(Table.of_frame(shown.rename(columns=Name), formats, title))
    return Summary("Relevance-Causal Selection", facts, tables, notes + _selection_notes(estimate))


def _selection_notes(estimate: RCEstimate) -> list[str]:
    path = estimate.path
    notes = [f"Warning: {estimate.warning}.", EQUAL_NOISE] if estimate.warning else [EQUAL_NOISE]
    if path.paired:
        notes.append("The first two columns were chosen as a pair, and share its score.")
    if len(estimate.flagged):
        notes.append(
            f"In the pair, {listing(estimate.flagged)} adds no relevance to the other member and "
            f"may be pure noise: compare {setting('start', 'single')}."
        )
    for reason in dict.fromkeys(path.skipped.values()):
        columns = [j for j, why in path.skipped.items() if why == reason]
        notes.append(f"Skipped ({reason}): {listing(estimate.schema.names[columns])}.")
    notes.append(
        "The terms are rescaled at each step, so scores do not compare across steps. Tests of "
        "a selected regression would be invalid, and none is shown"
        + advice(": see stability().", ".")
    )
    return notes


def triplet_summary(estimate: TripletEstimate, alpha: float) -> Summary:
    roles = ["Given (x1)", "Judged (x2)", "Target (x3)"]
    facts: dict[str, object] = dict(zip(roles, map(Name, estimate.names), strict=True))
    facts["No. observations"] = estimate.nobs or "not given"
    table = estimate.frame().rename(columns={"pvalue": "p-value"})
    notes = [
        "C > 0 favours x2 -> x3, and C < 0 the reverse. It orients that edge only.",
        EQUAL_NOISE,
        "The p-value is the larger of two tests' for normal noise: of the partial correlation, "
        "and of equal residual variances (Pitman-Morgan). Its power is low at 100 rows.",
    ]
    if estimate.has_bootstrap:
        lower, upper = estimate.limits(alpha)
        table.insert(1, "lower", lower)
        table.insert(2, "upper", upper)
        notes.append(
            f"The interval is a {100 * (1 - alpha):g}% percentile bootstrap. For a triplet "
            "that was selected on the same data, it is descriptive only."
        )
    return Summary("Causal Criterion", facts, [Table.of_frame(table, {"p-value": ".3g"})], notes)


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
