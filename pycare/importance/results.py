"""Labelled shares, and what can follow from them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import Data, FloatArray
from pycare.games.shapley import SampledShapley
from pycare.importance.bootstrap import BootstrapEstimate, bootstrap
from pycare.importance.bootstrap_results import (
    BootstrapResults,
    E_co,
    PooledResults,
    Shares,
    tidy_intervals,
)
from pycare.importance.dominance import (
    CommonalityEstimate,
    CommonalityResults,
    DominanceEstimate,
    DominanceResults,
)
from pycare.importance.fit import ImportanceEstimate, shares_by
from pycare.importance.intervals import share_limits
from pycare.importance.metrics import Metric, differences_of, ranks_of
from pycare.importance.plots import plot_shares
from pycare.importance.summary import (
    CONF_INT_NOTE,
    intervals_summary,
    model_notes,
    resampling_notes,
    shares_summary,
    sign_words,
    signs_of,
    whole_of,
)
from pycare.report.labels import GivenLabels
from pycare.report.results import estimate_of
from pycare.report.summary import Summary
from pycare.report.tables import Table
from pycare.resampling.intervals import IntervalMethod
from pycare.resampling.streams import Rng
from pycare.segments.grid import Figures, figures_of, with_conf_int
from pycare.segments.results import SegmentResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_ROWS_PER_COLUMN = 10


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

    def conf_int(
        self, alpha: float = 0.05, *, of: Literal["shares", "differences"] = "shares"
    ) -> pd.DataFrame:
        """Confidence intervals without a bootstrap, which allow for the upward bias of a share.

        They are for lmg, first and last of least squares, with up to 20 terms and independent
        rows. Unlike the bootstrap's, they can reach 0, and are fair to a factor of many levels.

        Parameters
        ----------
        alpha
            1 less the confidence level.
        of
            ``"shares"``, or the ``"differences"`` of each pair.

        Returns
        -------
        DataFrame
            The columns lower and upper, indexed by metric and term.

        Examples
        --------
        >>> import pycare
        >>> data = pycare.datasets.load_diabetes()
        >>> shares = pycare.RelativeImportance.from_formula("progression ~ bmi + sex", data).fit()
        >>> shares.conf_int().loc["lmg", "lower"].round(2).to_dict()
        {'bmi': 0.27, 'sex': 0.0}

        References
        ----------
        Zou, G. Y. (2007). Toward using confidence intervals to compare correlations. Psychological
        Methods 12(4), 399-413.
        """
        return self._beside_estimates(self._limits(alpha, of), of)[["lower", "upper"]]

    def to_frame(self, *, conf_int: bool = False, alpha: float = 0.05) -> pd.DataFrame:
        """`importance`, and with sampled orderings `bse` as the column lmg_se.

        Parameters
        ----------
        conf_int, alpha
            Whether to give the intervals of `conf_int`, and 1 less their level.

        Returns
        -------
        DataFrame
            Terms x metrics. With intervals, it has the columns of `BootstrapResults.to_frame`.
        """
        if conf_int:
            return tidy_intervals(self._beside_estimates(self._limits(alpha), "shares"), alpha)
        frame = self.importance.rename_axis(columns=None)
        if isinstance(self._estimate.decomposition.lmg, SampledShapley):
            frame.insert(1, "lmg_se", self._ordering_errors())
        return frame

    def summary(
        self,
        *,
        conf_int: bool = False,
        alpha: float = 0.05,
        top: int | None = 25,
        labels: GivenLabels = None,
        digits: int | None = None,
    ) -> Summary:
        """The model, and the shares in the order of the first metric.

        Parameters
        ----------
        conf_int, alpha
            Whether to show the intervals of `conf_int`, and 1 less their level.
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
        if conf_int:
            intervals = self._beside_estimates(self._limits(alpha), "shares")
            summary = intervals_summary(self._estimate, intervals, _interval_kind(alpha), top)
        else:
            summary = shares_summary(self._estimate, self.to_frame(), top, self._more_tables(top))
        return self._presented(summary, labels, digits)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        conf_int: bool = False,
        alpha: float = 0.05,
        metric: Metric | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
    ) -> "Axes":
        """Sorted bars of the shares.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        conf_int, alpha
            Whether to show the intervals of `conf_int`, and 1 less their level.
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
        limits = self._limits(alpha) if conf_int else None
        caption = f"Intervals: {_interval_kind(alpha)}" if conf_int else ""
        return plot_shares(self._estimate, limits, caption, ax, metric, top, self._labeller(labels))

    def _more_tables(self, top: int | None) -> list[Table]:
        return []

    def _limits(self, alpha: float, of: str = "shares") -> FloatArray:
        if self._obstacle:  # these intervals know nothing of the design that the bootstrap had
            raise InputError(self._obstacle)
        return share_limits(self._estimate, alpha, of)

    def _lacking_intervals(self, reason: str) -> Self:
        return replace(self, _obstacle=reason)

    def _of_segment(self, estimate: ImportanceEstimate) -> "RelativeImportanceResults[Any]":
        return RelativeImportanceResults(estimate)


def _interval_kind(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}% noncentral χ²"


@with_conf_int.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[Any], figures: Figures, alpha: float) -> Figures:
    estimates, limits = figures.estimates, results._limits(alpha)  # noqa: SLF001
    lower, upper = (pd.DataFrame(side.T, estimates.index, estimates.columns) for side in limits)
    notes = (*figures.notes, CONF_INT_NOTE)
    return replace(figures, limits=(lower, upper), intervals=_interval_kind(alpha), notes=notes)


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
        f"{'normalised shares' if normalized else 'shares'} of {measure.symbol}",
        by_term(estimate.shares),
        estimate.metrics,
        ranked=True,
        fractions=measure.is_fraction or normalized,
        normalized=normalized,
        whole=whole_of(estimate, estimate.metrics),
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
