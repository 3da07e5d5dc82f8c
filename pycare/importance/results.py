"""Labelled shares of R²."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import FloatArray
from pycare.importance.bootstrap import BootstrapResults, run_bootstrap
from pycare.importance.metrics import Metric, differences_of, ranks_of
from pycare.importance.plots import plot_shares
from pycare.importance.sampled import SampledLmg, error_bound
from pycare.importance.shares import Shares
from pycare.importance.subsets import average_coefficients
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.streams import Rng

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class RelativeImportanceResults(Shares):
    """Shares of R², from `RelativeImportance.fit`.

    Terms are in R's order: groups, then terms of several columns, then single columns.
    """

    @property
    def ranks(self) -> pd.DataFrame:
        """1 for the largest share; shares equal but for rounding get their mean rank."""
        return self._by_term(ranks_of(self._shares))

    @property
    def differences(self) -> pd.DataFrame:
        """The share of `term` less that of `other`, for each pair."""
        return pd.DataFrame(differences_of(self._shares).T, self._pairs(), self._metric_labels())

    @property
    def bse(self) -> pd.Series:
        """The standard error that sampling the orderings gives each lmg share; 0 if exact."""
        lmg = self._decompose.lmg
        errors = np.zeros(len(self._labels))
        if isinstance(lmg, SampledLmg):
            errors = np.sqrt(np.maximum(lmg.covariance.diagonal(), 0))
            errors /= (self.rsquared_decomposed or np.nan) if self._decompose.normalize else 1
        return pd.Series(errors, self._labels.copy(), name="se")

    @property
    def average_coefficients(self) -> pd.DataFrame:
        """Each column's mean coefficient over the submodels of 1, 2, ... terms that hold it."""
        game, deviations = self._decompose.game, self._association.deviations
        order = np.argsort(game.positions)
        columns = game.positions[order]
        values = self._standardised_averages[order] * (deviations[-1] / deviations[columns, None])
        sizes = pd.RangeIndex(1, len(game) + 1, name="size")
        return pd.DataFrame(values, self._sample.take(columns), sizes)

    @cached_property
    def _standardised_averages(self) -> FloatArray:
        lmg, game = self._decompose.lmg, self._decompose.game
        if lmg is None or isinstance(lmg, SampledLmg):
            raise InputError("average coefficients come with exact lmg only")
        return average_coefficients(game.adjust(self._association.correlations[None])[0][0], game)

    def bootstrap(
        self, n_resamples: int = 1000, *, fixed: bool = False, rng: Rng = None
    ) -> BootstrapResults:
        """Recompute the shares on resamples of the rows.

        Parameters
        ----------
        n_resamples
            How many to draw. Singular ones are dropped, with a warning.
        fixed
            Hold X fixed and resample the residuals; weights are then read as precisions.
        rng
            A seed or generator; ``RSeed(1)`` gives the resamples of R's ``set.seed(1)``.
        """
        return run_bootstrap(self, n_resamples, bool(fixed), rng)

    def to_frame(self) -> pd.DataFrame:
        """`importance`, and with sampled orderings `bse` as the column lmg_se."""
        frame = self.importance.rename_axis(columns=None)
        if isinstance(self._decompose.lmg, SampledLmg):
            frame.insert(1, "lmg_se", self.bse)
        return frame

    def summary(self, *, top: int | None = 25) -> Summary:
        """The model, and the `top` terms (None for all) by the first metric."""
        return self._summary(top, [])

    def plot(
        self, ax: "Axes | None" = None, *, metric: Metric | None = None, top: int | None = 25
    ) -> "Axes":
        """Sorted bars of the `top` terms (None for all), for one metric or for all."""
        return plot_shares(self, None, "", ax, metric, top)

    def _summary(self, top: int | None, more: list[Table]) -> Summary:
        table, notes = leading_rows(self.to_frame().iloc[self._order()], top, "terms")
        lmg = self._decompose.lmg
        if isinstance(lmg, SampledLmg):
            notes.append(
                f"lmg is the mean over {lmg.n_orderings:,} sampled orderings. With 95% confidence "
                f"the norm of its error, unnormalised, is below {error_bound(lmg.covariance):.2g}."
            )
        tables = [Table.of_frame(table, {"lmg_se": ".1e"}), *more]
        return Summary("Relative Importance", self._facts(), tables, notes + self._notes())
