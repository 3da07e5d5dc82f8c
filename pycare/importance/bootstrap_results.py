"""Bootstrapped shares and their confidence intervals."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from pycare.core.options import check_choice
from pycare.importance.bootstrap import DERIVED, BootstrapEstimate, Quantity
from pycare.importance.dominance_results import DominanceResults
from pycare.importance.metrics import Metric
from pycare.importance.plots import plot_shares
from pycare.importance.shares import Shares
from pycare.importance.summary import bootstrap_summary, rank_ranges, reading_aids, share_formats
from pycare.importance.transforms import DominanceEstimate
from pycare.report.labels import GivenLabels
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.intervals import IntervalMethod

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapResults(Shares[BootstrapEstimate]):
    """Resampled shares, from `RelativeImportanceResults.bootstrap` or `boot_relimp`."""

    @property
    def n_resamples(self) -> int:
        """How many resamples were drawn."""
        return self._estimate.n_resamples

    @property
    def n_singular(self) -> int:
        """How many of them were singular, and so dropped."""
        return self._estimate.n_singular

    @property
    def replicates(self) -> pd.DataFrame:
        """A row for each usable resample, and a column for each metric and term."""
        shares = self._estimate.replicates.shares
        return pd.DataFrame(
            shares.reshape(len(shares), -1), columns=self._index("shares"), copy=True
        )

    @property
    def bse(self) -> pd.DataFrame:
        """The standard errors, terms x metrics; with clusters, corrected for their number."""
        return self._by_term(self._estimate.errors(DERIVED["shares"])[0])

    def dominance(self) -> DominanceResults:
        """The sample's dominance analysis, with its `reproducibility` in these resamples."""
        return DominanceResults(DominanceEstimate.of(self._estimate))

    def conf_int(
        self, alpha: float = 0.05, *, method: IntervalMethod = "percentile", of: Quantity = "shares"
    ) -> pd.DataFrame:
        """Confidence intervals.

        Parameters
        ----------
        alpha
            1 less the confidence level.
        method
            ``"percentile"``, ``"basic"``, ``"normal"``, ``"bca"``, or ``"t"``: the estimate plus
            or minus a t quantile times `bse`, which allows for strata of few clusters.
        of
            ``"shares"``, ``"differences"``, or ``"ranks"``, whose intervals are always percentiles.

        Returns
        -------
        DataFrame
            The columns lower and upper, indexed by metric and term.
        """
        return self._intervals(alpha, method, of)[["lower", "upper"]]

    def to_frame(
        self, *, alpha: float = 0.05, method: IntervalMethod = "percentile", of: Quantity = "shares"
    ) -> pd.DataFrame:
        """The confidence intervals in tidy form.

        Parameters
        ----------
        alpha, method, of
            As for `conf_int`.

        Returns
        -------
        DataFrame
            The columns metric, term, level, estimate, lower and upper.
        """
        frame = self._intervals(alpha, method, of)
        frame.insert(0, "level", 1 - alpha)
        return frame.reset_index()

    def summary(
        self,
        *,
        alpha: float = 0.05,
        method: IntervalMethod = "percentile",
        top: int | None = 25,
        labels: GivenLabels = None,
        digits: int | None = None,
    ) -> Summary:
        """The intervals of the shares and of their ranks.

        Parameters
        ----------
        alpha, method
            As for `conf_int`.
        top
            How many terms to show; None shows all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
            It prints as text, and exports to other formats.
        """
        shares, ranks = self._intervals(alpha, method, "shares"), self.conf_int(alpha, of="ranks")
        shares["ranks"] = rank_ranges(ranks)
        shares.insert(1, "std err", self.bse.to_numpy().T.ravel())
        tables = []
        for metric in self._estimate.metrics:
            rows = shares.loc[[metric]].droplevel("metric")
            rows = rows.assign(**reading_aids(self._estimate, metric))
            ordered = rows.sort_values("estimate", ascending=False, kind="stable")
            table, notes = leading_rows(ordered.rename(columns={"estimate": metric}), top, "terms")
            tables.append(Table.of_frame(table, share_formats(self._estimate, table)))
        summary = bootstrap_summary(
            self._estimate, f"{100 * (1 - alpha):g}%", method, tables, notes
        )
        return self._presented(summary, labels, digits)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        alpha: float = 0.05,
        method: IntervalMethod = "percentile",
        metric: Metric | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
    ) -> "Axes":
        """Sorted bars of the shares, with their intervals.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        alpha, method
            As for `conf_int`.
        metric
            The one metric to draw; by default all.
        top
            How many terms to show; None shows all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        limits = self._estimate.limits(alpha, method, "shares")
        caption = f"{100 * (1 - alpha):g}% bootstrap intervals ({method})"
        return plot_shares(self._estimate, limits, caption, ax, metric, top, self._labeller(labels))

    def _index(self, of: str) -> pd.MultiIndex:
        items = (self._pairs() if of == "differences" else self._terms()).to_frame(index=False)
        metrics = self._metrics().to_frame(index=False)
        return pd.MultiIndex.from_frame(metrics.merge(items, how="cross"))

    def _intervals(self, alpha: float, method: IntervalMethod, of: Quantity) -> pd.DataFrame:
        check_choice("of", of, DERIVED)
        lower, upper = self._estimate.limits(alpha, method, of).reshape(2, -1)
        columns = {
            "estimate": DERIVED[of](self._estimate.shares).ravel(),
            "lower": lower,
            "upper": upper,
        }
        return pd.DataFrame(columns, self._index(of))

    def _headline(self) -> str:
        return f"{self.n_resamples} resamples, {super()._headline()}"
