"""Labelled CAT scores, and the steps that follow from them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pycare.cat.classifier import CATSelection
from pycare.cat.estimates import CATEstimate
from pycare.cat.plots import score_dots
from pycare.cat.recipe import CATRecipe
from pycare.cat.scores import ClassScores
from pycare.cat.stability import cat_stability
from pycare.cat.summary import score_frame, scores_summary
from pycare.design.sample import Sample
from pycare.fdr.mixture import adjusted_pvalues
from pycare.fdr.results import FdrResults, labelled_rates
from pycare.report.labels import GivenLabels
from pycare.report.summary import Summary
from pycare.resampling.streams import Rng, as_stream
from pycare.selection.crossval import checked_sizes, cross_validate
from pycare.selection.cutoffs import Rule, RuleName
from pycare.selection.ranked import RankedResults
from pycare.selection.results import select
from pycare.selection.stability import StabilityResults
from pycare.selection.validation import CrossValidationResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CATResults(RankedResults[CATEstimate]):
    """CAT scores, from `CAT.fit` or `catscore`.

    Series are in column order. As with R's matrix, ``np.asarray(cat)`` gives the scores.
    """

    @property
    def scores(self) -> pd.DataFrame:
        """The signed score of each class against the pooled mean, columns x classes."""
        sample = self._sample
        return pd.DataFrame(self._scores.values, sample.names, sample.classes, copy=True)

    @property
    def importance(self) -> pd.Series:
        """Each column's squared scores, combined as `ranking` asked."""
        return self._labelled(self._scores.importance, "importance")

    @property
    def pvalues(self) -> pd.Series:
        """p-values for no difference between the classes. First use reads X again."""
        return self._labelled(self._scores.pvalues, "pvalue")

    @property
    def freqs(self) -> pd.Series:
        """The shrunk frequencies of the classes."""
        return pd.Series(self._scores.classes.freqs, self._sample.classes, name="freqs", copy=True)

    @property
    def lambda_(self) -> float:
        """The shrinkage intensity of the correlations; 1 for diagonal scores."""
        return self._scores.lambda_

    @property
    def lambda_var(self) -> float:
        """The shrinkage intensity of the variances."""
        return self._scores.lambda_var

    @property
    def lambda_freqs(self) -> float:
        """The shrinkage intensity of the frequencies."""
        return self._scores.classes.lambda_freqs

    def fdr(self) -> FdrResults:
        """False discovery rates from `pvalues`. R's, from the raw scores, are in `sda_ranking`.

        Returns
        -------
        FdrResults
        """
        return labelled_rates(self._scores.rates, self._sample.names)

    def select(
        self, rule: RuleName = "bh", *, alpha: float | None = None, k: int | None = None
    ) -> CATSelection:
        """Keep the columns that pass a cut-off.

        Parameters
        ----------
        rule, alpha, k
            As in `CARResults.select`, without the four rules that need an R². Since ``"lfdr"``,
            ``"fndr"`` and ``"hc"`` often find something in pure noise, they keep nothing unless
            ``"bh"`` finds a column at 0.05.

        Returns
        -------
        CATSelection
            The kept columns, which may be none.
        """
        return CATSelection(select(self._sample, self._scores, Rule.of(rule, alpha, k)))

    def cross_validate(
        self,
        sizes: Iterable[int] | int | None = None,
        *,
        prescreen: RuleName | int | None = None,
        folds: int = 5,
        repeats: int = 20,
        rng: Rng = None,
    ) -> CrossValidationResults:
        """The errors of a classifier on the top k columns, ranked afresh in every training set.

        Parameters
        ----------
        sizes, prescreen, repeats
            As in `CARResults.cross_validate`; the prescreen is on t-scores.
        folds
            How many test sets each class is dealt into; at most the size of the smallest class.
        rng
            A seed or generator.

        Returns
        -------
        CrossValidationResults
            With the error rate, the balanced error and the Brier score.
        """
        scores, p = self._scores, len(self._scores.varies)
        screen = Rule.of_prescreen(prescreen, p)
        tried = checked_sizes(sizes, screen, p)
        recipe = CATRecipe(screen, scores.shrinkage, scores.ranking)
        scores.unchanged_data()
        record = cross_validate(self._sample, recipe, tried, folds, repeats, rng)
        return CrossValidationResults(record)

    def stability(
        self, k: int | None = None, *, n_resamples: int = 100, fraction: float = 0.5, rng: Rng = 0
    ) -> StabilityResults:
        """How often each column is among the top k of a subsample, beside what noise achieves.

        Parameters
        ----------
        k, n_resamples, fraction
            As in `CARResults.stability`. A subsample takes this fraction of each class. The labels
            and 19 permuted copies each cost `n_resamples` fits.
        rng
            A seed or generator. The default is a seed, so that the result repeats.

        Returns
        -------
        StabilityResults
        """
        record = cat_stability(self._estimate, k, n_resamples, fraction, as_stream(rng))
        return StabilityResults(record)

    def to_frame(self) -> pd.DataFrame:
        """A row for each column, most important first.

        The columns are rank, importance, a score for each class (such as cat.setosa), pvalue and
        pvalue_adj (Benjamini-Hochberg).
        """
        scores, order = self._scores, self._scores.order
        frame = score_frame(self._sample, scores)
        frame.insert(0, "rank", np.arange(1, len(order) + 1))
        frame.insert(1, "importance", scores.importance[order])
        adjusted = adjusted_pvalues(scores.pvalues)
        return frame.assign(pvalue=scores.pvalues[order], pvalue_adj=adjusted[order])

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The intensities, and the scores and p-values of the most important columns.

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
        summary = scores_summary(self._sample, self._scores, self.to_frame(), top)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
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

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._scores.values, dtype)

    @property
    def _scores(self) -> ClassScores:
        return self._estimate.scores

    @property
    def _sample(self) -> Sample:
        return self._estimate.sample

    def _headline(self) -> str:
        p, k = self._scores.values.shape
        return f"{p} columns, {k} classes, lambda = {self.lambda_:.4g}"
