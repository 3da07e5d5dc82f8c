"""What the results of every method that ranks columns offer."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pycare.core.types import Data
from pycare.design.sample import Sample
from pycare.fdr.manhattan import plot_manhattan
from pycare.fdr.qq import plot_qq
from pycare.report.results import E_co, Results
from pycare.selection.ranking import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class RankedResults(Results[E_co]):
    @property
    def ranks(self) -> pd.Series:
        """1 for the most important column; exact ties go by column order."""
        return self._labelled(np.argsort(self._scores.order) + 1, "rank")

    @property
    def ordering(self) -> list[Hashable]:
        """The labels, most important first."""
        return self._sample.names[self._scores.order].tolist()

    def plot_qq(self, ax: "Axes | None" = None) -> "Axes":
        """The p-values against those of pure noise, with a 95% band and the inflation factor.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return plot_qq(self._scores.pvalues, ax)

    def plot_manhattan(
        self,
        chromosomes: Data,
        positions: Data,
        ax: "Axes | None" = None,
        *,
        cutoff: float | None = None,
    ) -> "Axes":
        """The p-values along the genome.

        Parameters
        ----------
        chromosomes, positions
            Where each column lies: Series that are indexed by the columns' labels, or arrays in
            column order.
        ax
            The axes to draw on; by default those of a new figure.
        cutoff
            The p-value at which to draw the line. By default it is that of ``select("bh")``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        pvalues = self._labelled(self._scores.pvalues, "pvalue")
        return plot_manhattan(pvalues, chromosomes, positions, ax, cutoff)

    @property
    @abstractmethod
    def _scores(self) -> Ranking: ...

    @property
    @abstractmethod
    def _sample(self) -> Sample: ...

    def _labelled(self, values: Any, name: str) -> pd.Series:
        return pd.Series(values, self._sample.names, name=name, copy=True)
