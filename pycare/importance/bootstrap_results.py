"""The results of a bootstrap, and what they have in common with the shares of the sample."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from pycare.core.errors import AssumptionWarning, warn
from pycare.core.options import check_choice
from pycare.core.types import FloatArray
from pycare.importance.bootstrap import DERIVED, BootstrapEstimate, Quantity
from pycare.importance.dominance import DominanceEstimate, DominanceResults
from pycare.importance.fit import ImportanceEstimate
from pycare.importance.metrics import Metric
from pycare.importance.plots import plot_shares
from pycare.importance.summary import (
    bootstrap_summary,
    inflated_shares,
    interval_tables,
    pairs_of,
    rank_ranges,
)
from pycare.report.labels import GivenLabels, Names
from pycare.report.results import Results
from pycare.report.summary import Summary
from pycare.resampling.intervals import IntervalMethod

if TYPE_CHECKING:
    from matplotlib.axes import Axes

E_co = TypeVar("E_co", bound=ImportanceEstimate, covariant=True)


class Shares(Results[E_co]):
    @property
    def importance(self) -> pd.DataFrame:
        """The shares, terms x metrics."""
        return self._by_term(self._estimate.shares)

    @property
    def rsquared(self) -> float:
        """The R² of the full model."""
        return self._estimate.rsquared

    @property
    def rsquared_decomposed(self) -> float:
        """The part of it that is shared out: what the terms add to those in `always`."""
        return self._estimate.rsquared_decomposed

    def _terms(self) -> pd.Index:
        return self._estimate.players.labels.copy()

    def _metrics(self) -> pd.Index:
        return pd.Index(self._estimate.metrics, name="metric")

    def _by_term(self, values: FloatArray) -> pd.DataFrame:
        return pd.DataFrame(values.T, self._terms(), self._metrics(), copy=True)

    def _pairs(self) -> pd.MultiIndex:
        return pairs_of(self._terms())

    def _index(self, of: str) -> pd.MultiIndex:
        items = (self._pairs() if of == "differences" else self._terms()).to_frame(index=False)
        metrics = self._metrics().to_frame(index=False)
        return pd.MultiIndex.from_frame(metrics.merge(items, how="cross"))

    def _beside_estimates(self, limits: FloatArray, of: str) -> pd.DataFrame:
        estimates, (lower, upper) = DERIVED[of](self._estimate.shares), limits.reshape(2, -1)
        columns = {"estimate": estimates.ravel(), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, self._index(of))

    def _names(self) -> Names:
        return Names([self._estimate.schema], self._terms())

    def _headline(self) -> str:
        metrics, symbol = ", ".join(self._estimate.metrics), self._estimate.measure.symbol
        return f"{metrics} of {len(self._terms())} terms, {symbol} = {self.rsquared:.4f}"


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
        return tidy_intervals(self._intervals(alpha, method, of), alpha)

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
        tables, notes = interval_tables(self._estimate, shares, top)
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

    def _intervals(self, alpha: float, method: IntervalMethod, of: Quantity) -> pd.DataFrame:
        check_choice("of", of, DERIVED)
        for message in inflated_shares(self._estimate) if of == "differences" else ():
            warn(message, AssumptionWarning)
        return self._beside_estimates(self._estimate.limits(alpha, method, of), of)

    def _headline(self) -> str:
        return f"{self.n_resamples} resamples, {super()._headline()}"


@dataclass(frozen=True, eq=False, repr=False)
class PooledResults(BootstrapResults):
    """The bootstrap of a model from `RelativeImportance.from_imputations`.

    `bse` holds the variation between the data sets as well as within them, and the default
    intervals are Rubin's. `n_resamples` counts those of one data set; `replicates` has all.
    """

    def conf_int(
        self, alpha: float = 0.05, *, method: IntervalMethod = "t", of: Quantity = "shares"
    ) -> pd.DataFrame:
        """Confidence intervals.

        Parameters
        ----------
        alpha, method, of
            As for `BootstrapResults.conf_int`. ``"t"`` gives Rubin's limits, which can be
            negative; ``"percentile"`` takes the quantiles of all data sets' replicates.

        Returns
        -------
        DataFrame
            The columns lower and upper, indexed by metric and term.
        """
        return super().conf_int(alpha, method=method, of=of)

    def to_frame(
        self, *, alpha: float = 0.05, method: IntervalMethod = "t", of: Quantity = "shares"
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
        return super().to_frame(alpha=alpha, method=method, of=of)

    def summary(
        self,
        *,
        alpha: float = 0.05,
        method: IntervalMethod = "t",
        top: int | None = 25,
        labels: GivenLabels = None,
        digits: int | None = None,
    ) -> Summary:
        """The intervals of the shares and of their ranks.

        Parameters
        ----------
        alpha, method, top
            As for `BootstrapResults.summary`.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
            It prints as text, and exports to other formats.
        """
        return super().summary(alpha=alpha, method=method, top=top, labels=labels, digits=digits)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        alpha: float = 0.05,
        method: IntervalMethod = "t",
        metric: Metric | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
    ) -> "Axes":
        """Sorted bars of the shares, with their intervals.

        Parameters
        ----------
        ax, alpha, method, metric, top
            As for `BootstrapResults.plot`.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        return super().plot(ax, alpha=alpha, method=method, metric=metric, top=top, labels=labels)


def tidy_intervals(intervals: pd.DataFrame, alpha: float) -> pd.DataFrame:
    intervals.insert(0, "level", 1 - alpha)
    return intervals.reset_index()
