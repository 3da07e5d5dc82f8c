"""The labelled results of a Relevance-Causal selection, and of one triplet."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from pycare.causal.estimate import RCEstimate
from pycare.causal.plots import plot_selection, plot_triplet
from pycare.causal.stability import selection_frequency
from pycare.causal.summary import selection_summary, triplet_summary
from pycare.causal.triplet_estimate import TripletEstimate
from pycare.core.errors import listing
from pycare.core.limits import check_resamples
from pycare.core.options import check_fraction
from pycare.report.labels import GivenLabels, Names
from pycare.report.results import Results
from pycare.report.summary import Summary
from pycare.resampling.streams import Rng, as_stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
        frequency = pd.Series(shares, self._estimate.sample.names, name="frequency")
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
