"""Bootstrapped shares of imputed data, whose intervals are Rubin's unless others are asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from pycare.importance.bootstrap import Quantity
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.metrics import Metric
from pycare.report.labels import GivenLabels
from pycare.report.summary import Summary
from pycare.resampling.intervals import IntervalMethod

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
