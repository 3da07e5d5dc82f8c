"""Labelled shares of R²."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pycare.core.types import Data
from pycare.games.sampled import SampledShapley
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.commonality_results import CommonalityResults
from pycare.importance.dominance_results import DominanceResults
from pycare.importance.estimate import ImportanceEstimate
from pycare.importance.metrics import Metric, differences_of, ranks_of
from pycare.importance.plots import plot_shares
from pycare.importance.pooled_results import PooledResults
from pycare.importance.resample import bootstrap
from pycare.importance.segments import shares_by
from pycare.importance.shares import E_co, Shares
from pycare.importance.summary import shares_summary
from pycare.importance.transforms import CommonalityEstimate, DominanceEstimate, signs_of
from pycare.report.labels import GivenLabels
from pycare.report.summary import Summary
from pycare.resampling.streams import Rng
from pycare.segments.results import SegmentResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class RelativeImportanceResults(Shares[E_co]):
    """Shares of R², from `RelativeImportance.fit`.

    Terms are in R's order: groups, then terms of several columns, then single columns.
    """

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
        """The standard error that sampling the orderings gives each lmg share; 0 if exact."""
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
        names = estimate.sample.take(columns[order])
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
            A label for each row, or the name of a column of the formula's data. A term that is
            constant within every segment, as that column is, is left out. Rows without a label
            are in no segment, and a warning counts them.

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
            frame.insert(1, "lmg_se", self.bse)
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

    def _of_segment(self, estimate: ImportanceEstimate) -> "RelativeImportanceResults[Any]":
        return RelativeImportanceResults(estimate)
