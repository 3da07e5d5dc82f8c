"""The results of any method that ranks columns, and the columns that a cut-off keeps."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from pycare.core.types import Data
from pycare.design.sample import Sample, SampleEstimate
from pycare.fdr.plots import plot_manhattan, plot_qq
from pycare.report.labels import GivenLabels
from pycare.report.plots import COLOURS, axes_or_new, count_axis
from pycare.report.results import E_co, Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.selection.cutoffs import Cut, Ranking, Rule, cut_and_warn

if TYPE_CHECKING:
    from matplotlib.axes import Axes

R = TypeVar("R", bound=Ranking)
_FEW_SCORES = 1000


@dataclass(frozen=True, eq=False)
class Selected(SampleEstimate, Generic[R]):
    scores: R
    rule: Rule
    cut: Cut

    def without_data(self) -> Self:
        return replace(super().without_data(), scores=self.scores.without_data())


def select(sample: Sample, scores: R, rule: Rule) -> Selected[R]:
    return Selected(sample, scores, rule, cut_and_warn(scores, rule))


class SelectionResults(Results[Selected[R]]):
    """What the selections of all methods offer; each method adds its own refit."""

    @property
    def names(self) -> list[Hashable]:
        """The labels of the kept columns, most important first."""
        return self._estimate.sample.take(self._estimate.cut.kept).tolist()

    @property
    def positions(self) -> list[int]:
        """Their positions among the scores, counted from 0."""
        return self._estimate.cut.kept.tolist()

    @property
    def threshold(self) -> float:
        """Where the rule cut, on the scale of `statistic`."""
        return self._estimate.cut.threshold

    @property
    def statistic(self) -> str:
        """What the rule cut: ``"pvalue"``, ``"qvalue"``, ``"lfdr"`` or ``"importance"``."""
        return self._estimate.cut.statistic

    def to_frame(self) -> pd.DataFrame:
        """A row for each kept column: its importance, and `statistic`."""
        selected, kept = self._estimate, self._estimate.cut.kept
        columns = {"importance": selected.scores.importance, self.statistic: selected.cut.values}
        return pd.DataFrame({k: v[kept] for k, v in columns.items()}, selected.sample.take(kept))

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The rule and the columns that it keeps.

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
        selected = self._estimate
        facts = selected.sample.facts() | {
            "Rule": str(selected.rule),
            "Threshold": f"{self.threshold:.4g} ({self.statistic})",
            "Kept": f"{len(selected.cut.kept)} of {len(selected.scores.order)}",
        }
        table, notes = leading_rows(self.to_frame(), top, "kept predictors")
        notes += [f"Warning: {doubt}." for doubt in selected.cut.doubts]
        by_rates = self.statistic in ("qvalue", "lfdr")
        is_fitted = by_rates and selected.scores.rates.statistic != "pvalue"
        if is_fitted and selected.scores.varies.sum() < _FEW_SCORES:
            notes.append(
                f"A null fitted to fewer than {_FEW_SCORES:,} scores is uncertain, and this rule "
                "then finds something in pure noise more often than its level says; 'bh' does not."
            )
        if selected.cut.withheld:
            notes.append(
                f"The rule alone would keep {selected.cut.withheld}, but a test of all columns at "
                "once cannot tell them from pure noise, so none is kept. Rule 'top' makes no test."
            )
        if selected.rule.name == "pvalue":
            by_chance = self.threshold * np.count_nonzero(selected.scores.varies)
            notes.append(
                f"This rule does not allow for the number of tests: pure noise passes about "
                f"{by_chance:.3g} columns."
            )
        formats = dict.fromkeys(["importance", self.statistic], ".3g")
        title = f"{selected.scores.method} Selection"
        summary = Summary(title, facts, [Table.of_frame(table, formats)], notes)
        return self._presented(summary, labels, digits)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Importance against rank, with the kept columns in colour.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ax, scores, rule = axes_or_new(ax), self._estimate.scores, self._estimate.rule
        importance, ranks = scores.importance[scores.order], np.arange(1, len(scores.order) + 1)
        kept = np.isin(scores.order, self._estimate.cut.kept)
        ax.plot(ranks[~kept], importance[~kept], ".", color="0.7", label="dropped")
        ax.plot(ranks[kept], importance[kept], "o", color=COLOURS[0], label=f"kept by {rule}")
        ax.set(xlabel="Rank", ylabel=scores.importance_label)
        count_axis(ax, ranks)
        ax.legend(frameon=False)
        return ax

    def _headline(self) -> str:
        selected = self._estimate
        return f"{len(self.positions)} of {len(selected.scores.order)} columns by {selected.rule}"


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
