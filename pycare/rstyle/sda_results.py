"""The objects of R's sda package, with R's fields."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from pycare.cat.classifier import ClassifierResults
from pycare.cat.estimates import CATEstimate
from pycare.cat.plots import score_dots
from pycare.cat.summary import score_frame, shrinkage_facts
from pycare.core.errors import InputError, listing
from pycare.core.types import Data
from pycare.fdr.criticism import criticism_scores
from pycare.fdr.rates import Rates
from pycare.report.labels import GivenLabels
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class RankingEstimate(CATEstimate):
    rates: Rates | None


class SDARanking(Results[RankingEstimate]):
    """The table of `sda_ranking`, most important first. ``ranking["lfdr"]`` gives a column."""

    def __getitem__(self, column: str) -> pd.Series:
        frame = self.to_frame()
        if not isinstance(column, str) or column not in frame:
            raise InputError(f"the ranking has the columns {listing(frame, 20)}, not {column!r}")
        return frame[column]

    def to_frame(self) -> pd.DataFrame:
        """R's columns: idx (from 0), score, a score for each class, and lfdr and HC if asked."""
        scores, rates = self._estimate.scores, self._estimate.rates
        frame = score_frame(self._estimate.sample, scores)
        frame.insert(0, "idx", scores.order.copy())
        frame.insert(1, "score", scores.importance[scores.order])
        if rates is None:
            return frame
        criticism = np.full(len(frame), np.nan)
        criticism[scores.varies] = criticism_scores(rates.pvalues[scores.varies])
        return frame.assign(lfdr=rates.local[scores.order], HC=criticism[scores.order])

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The intensities and the head of the table.

        Parameters
        ----------
        top
            How many columns to list; None for all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
        """
        record = self._estimate
        facts = record.sample.facts() | shrinkage_facts(record.scores.shrinkage, record.scores)
        table, notes = leading_rows(self.to_frame(), top, "predictors")
        if record.rates is not None:
            facts["Local fdr < 0.2"] = np.count_nonzero(record.rates.local < 0.2)
            notes += [f"Warning: {doubt}." for doubt in record.rates.doubts]
        formats = dict.fromkeys(table.columns, ".2f") | {"idx": ".0f", "lfdr": ".3g"}
        summary = Summary("Ranking by CAT Score", facts, [Table.of_frame(table, formats)], notes)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 40, labels: GivenLabels = None
    ) -> "Axes":
        """Each class's score, for the most important columns.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many columns to draw; None for all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return score_dots(self._estimate, ax, top, self._labeller(labels))

    def _headline(self) -> str:
        p, k = self._estimate.scores.values.shape
        return f"{p} columns, {k} classes"


class Prediction(NamedTuple):
    class_: pd.Series
    posterior: pd.DataFrame


class SDAResults(ClassifierResults):
    """The classifier of `sda`."""

    def predict(self, Xtest: Data, *, verbose: bool = False) -> Prediction:
        """Classify new rows.

        Parameters
        ----------
        Xtest
            The new rows. Columns are matched by name, where R goes by position.
        verbose
            Print the number of columns used.

        Returns
        -------
        named tuple
            ``class_``, the most probable label of each row, and ``posterior``, rows x classes.
        """
        posterior = self.predict_proba(Xtest)
        if verbose:
            print(f"columns used: {len(self._estimate.columns)}")
        return Prediction(self._most_probable(posterior), posterior)


class Centroids(NamedTuple):
    samples: pd.Series
    freqs: pd.Series
    means: pd.DataFrame
    variances: pd.DataFrame
    centered_data: pd.DataFrame | None
