"""Labelled shares and their bootstrap."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pandas as pd

from pycare.core.options import check_choice
from pycare.core.types import Data, FloatArray
from pycare.games.shapley import SampledShapley
from pycare.importance.bootstrap import DERIVED, BootstrapEstimate, Quantity, bootstrap
from pycare.importance.dominance import (
    CommonalityEstimate,
    CommonalityResults,
    DominanceEstimate,
    DominanceResults,
)
from pycare.importance.fit import ImportanceEstimate, shares_by
from pycare.importance.metrics import SUM_TO_RSQUARED, Metric, differences_of, ranks_of
from pycare.importance.plots import plot_shares
from pycare.importance.summary import (
    bootstrap_summary,
    model_notes,
    pairs_of,
    rank_ranges,
    reading_aids,
    resampling_notes,
    share_formats,
    shares_summary,
    sign_words,
    signs_of,
)
from pycare.report.labels import GivenLabels, Names
from pycare.report.results import Results, estimate_of
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.intervals import IntervalMethod
from pycare.resampling.streams import Rng
from pycare.segments.grid import Figures, figures_of
from pycare.segments.results import SegmentResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes

E_co = TypeVar("E_co", bound=ImportanceEstimate, covariant=True)
_FEW_ROWS_PER_COLUMN = 10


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


@dataclass(frozen=True, eq=False, repr=False)
class RelativeImportanceResults(Shares[E_co]):
    """Shares of R², from `RelativeImportance.fit`.

    Terms are in R's order: groups, then terms of several columns, then single columns.
    """

    _obstacle: str | None = None  # why the bootstrap of its segment failed

    @property
    def ranks(self) -> pd.DataFrame:
        """1 for the largest share; shares equal but for rounding get their mean rank."""
        return self._by_term(ranks_of(self._estimate.shares))

    @property
    def differences(self) -> pd.DataFrame:
        """The share of `term` less that of `other`, for each pair."""
        return pd.DataFrame(differences_of(self._estimate.shares).T, self._pairs(), self._metrics())

    @property
    def bse(self) -> pd.Series:
        """The standard error that sampling the orderings gives each lmg share; 0 if exact.

        It is NaN in a segment whose bootstrap failed, where it would be read as the bootstrap's.
        """
        errors = self._ordering_errors()
        return errors * np.nan if self._obstacle else errors

    def _ordering_errors(self) -> pd.Series:
        lmg, terms = self._estimate.decomposition.lmg, self._terms()
        errors = np.zeros(len(terms))
        if isinstance(lmg, SampledShapley):
            errors = np.sqrt(np.maximum(lmg.covariance.diagonal(), 0))
            if self._estimate.decomposition.normalize:
                errors /= self.rsquared_decomposed or np.nan
        return pd.Series(errors, terms, name="se")

    @property
    def average_coefficients(self) -> pd.DataFrame:
        """Each column's mean coefficient over the submodels of 1, 2, ... terms that hold it."""
        estimate, columns = self._estimate, self._estimate.players.positions
        order = np.argsort(columns)
        names = estimate.schema.take(columns[order])
        sizes = pd.RangeIndex(1, len(estimate.players) + 1, name="size")
        means = np.mean([each.average_coefficients for each in estimate.data_sets], axis=0)
        return pd.DataFrame(means[order], names, sizes)

    @property
    def signs(self) -> pd.Series:
        """The sign of each term's coefficient in the full model; NaN unless it has just one."""
        return pd.Series(signs_of(self._estimate), self._terms(), name="sign")

    def dominance(self) -> DominanceResults:
        """General, conditional and complete dominance, of up to 24 terms without interactions."""
        return DominanceResults(DominanceEstimate.of(self._estimate))

    def commonality(self) -> CommonalityResults:
        """The unique and the common parts of the fit, of up to 20 terms without interactions."""
        return CommonalityResults(CommonalityEstimate.of(self._estimate))

    def bootstrap(
        self,
        n_resamples: int = 1000,
        *,
        fixed: bool = False,
        rng: Rng = None,
        clusters: Data = None,
        strata: Data = None,
    ) -> BootstrapResults:
        """Recompute the shares on resamples of the rows, or of whole clusters of rows.

        Parameters
        ----------
        n_resamples
            How many to draw. Singular ones are dropped, with a warning.
        fixed
            Hold X fixed and resample the residuals; weights are then read as precisions.
        rng
            A seed or generator; ``RSeed(1)`` gives the resamples of R's ``set.seed(1)``.
        clusters
            A label for each row, or the name of a column of the formula's data. Rows with one label
            are drawn together. By default those of a cluster-robust or mixed fit.
        strata
            The same, for parts of the sample that are each resampled on their own.

        Returns
        -------
        BootstrapResults
            The resampled shares, with their confidence intervals. For imputed data, where each set
            gets `n_resamples`, these are `PooledResults`, with Rubin's limits.
        """
        boot = bootstrap(self._estimate, n_resamples, bool(fixed), rng, clusters, strata)
        return (PooledResults if boot.imputations else BootstrapResults)(boot)

    def by(self, labels: Data) -> SegmentResults:
        """The same decomposition in each segment of the rows, such as each region.

        Parameters
        ----------
        labels
            A label for each row, or the name of a column of the formula's data. Several columns
            give a segment for each of their combinations. A term that is constant within every
            segment, as such a column is, is left out. Rows without a label are in no segment, and
            a warning counts them.

        Returns
        -------
        SegmentResults
            One table and one plot. It names any segment that cannot be fitted, with the reason.
        """
        return SegmentResults(shares_by(self._estimate, labels, self._of_segment))

    def to_frame(self) -> pd.DataFrame:
        """`importance`, and with sampled orderings `bse` as the column lmg_se."""
        frame = self.importance.rename_axis(columns=None)
        if isinstance(self._estimate.decomposition.lmg, SampledShapley):
            frame.insert(1, "lmg_se", self._ordering_errors())
        return frame

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The model, and the shares in the order of the first metric.

        Parameters
        ----------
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
        summary = shares_summary(self._estimate, self.to_frame(), top, [])
        return self._presented(summary, labels, digits)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        metric: Metric | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
    ) -> "Axes":
        """Sorted bars of the shares.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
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
        return plot_shares(self._estimate, None, "", ax, metric, top, self._labeller(labels))

    def _lacking_intervals(self, reason: str) -> Self:
        return replace(self, _obstacle=reason)

    def _of_segment(self, estimate: ImportanceEstimate) -> "RelativeImportanceResults[Any]":
        return RelativeImportanceResults(estimate)


@figures_of.register
def _(results: DominanceResults, alpha: float, method: IntervalMethod | None) -> Figures:
    point = estimate_of(results).point
    kind, general = f"general dominance in {point.measure.symbol}", results.general.to_frame()
    return Figures(kind, general, ("general",), ranked=True, signs=_signs_by_term(point))


@figures_of.register(Shares)
def _(results: Shares[ImportanceEstimate], alpha: float, method: IntervalMethod | None) -> Figures:
    return share_figures(estimate_of(results), alpha, method)


def share_figures(
    estimate: ImportanceEstimate, alpha: float, method: IntervalMethod | None
) -> Figures:
    def by_term(values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values.T, estimate.players.labels, list(estimate.metrics))

    measure, normalized = estimate.measure, estimate.decomposition.normalize
    notes = model_notes(estimate)
    if estimate.nobs and estimate.nobs < _FEW_ROWS_PER_COLUMN * len(estimate.schema.names):
        notes.append(
            f"With under {_FEW_ROWS_PER_COLUMN} rows a column, much of a share can be chance."
        )
    figures = Figures(
        f"{'normalised ' * normalized}shares of {measure.symbol}",
        by_term(estimate.shares),
        estimate.metrics,
        ranked=True,
        fractions=measure.is_fraction or normalized,
        normalized=normalized,
        whole=_whole(estimate),
        fit={measure.symbol: estimate.rsquared},
        signs=_signs_by_term(estimate),
        notes=tuple(notes),
    )
    if not isinstance(estimate, BootstrapEstimate):
        return figures
    method = method or ("t" if estimate.imputations else "percentile")
    lower, upper = map(by_term, estimate.limits(alpha, method, "shares"))
    return replace(
        figures,
        limits=(lower, upper),
        intervals=f"{100 * (1 - alpha):g}% {method}",
        notes=(*notes, *resampling_notes(estimate, method)),
    )


def _signs_by_term(estimate: ImportanceEstimate) -> dict[Hashable, str]:
    return dict(zip(estimate.players.labels, sign_words(estimate), strict=True))


def _whole(estimate: ImportanceEstimate) -> str:
    if not estimate.decomposition.normalize:
        return estimate.measure.whole_on_axis
    adds_up = set(estimate.metrics) <= set(SUM_TO_RSQUARED) and not estimate.players.always
    return estimate.measure.symbol if adds_up else "the metric's total"
