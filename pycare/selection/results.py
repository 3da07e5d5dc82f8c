"""The results of any method that ranks columns, and the columns that a cut-off keeps."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.types import Data, IntArray
from pycare.design.schema import Schema
from pycare.fdr.plots import plot_manhattan, plot_qq
from pycare.report.labels import GivenLabels
from pycare.report.plots import COLOURS, axes_or_new, count_axis
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.streams import Rng
from pycare.segments.fit import Split, fit_segments
from pycare.segments.results import SegmentResults
from pycare.selection.crossval import (
    CrossValidationResults,
    Validation,
    checked_sizes,
    cross_validate,
    validate_sizes,
)
from pycare.selection.cutoffs import Cut, Rule, RuleName, cut_and_warn
from pycare.selection.recipe import R, Ranked, Recipe
from pycare.selection.stability import StabilityResults, stability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_SCORES = 1000
PRECISION_WEIGHTS = "The p-values are made for precision weights. With others they are rough."
_MEANING = (
    "A kept column is related to the response, but need not be a cause or a term of the true "
    "model. The correlated neighbours of a true predictor are kept too, and do not count as false."
)


@dataclass(frozen=True, eq=False)
class Selected(Ranked[R]):
    rule: Rule
    cut: Cut
    validation: Validation | None = None  # behind the rule "cv"


class SelectionResults(Results[Selected[R]]):
    """What the selections of all methods offer; each method adds its own refit."""

    @property
    def names(self) -> list[Hashable]:
        """The labels of the kept columns, most important first."""
        return self._estimate.schema.take(self._estimate.cut.kept).tolist()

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
        return pd.DataFrame({k: v[kept] for k, v in columns.items()}, selected.schema.take(kept))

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
        facts = selected.schema.facts() | {
            "Rule": str(selected.rule),
            "Threshold": f"{self.threshold:.4g} ({self.statistic})",
            "Kept": f"{len(selected.cut.kept)} of {len(selected.scores.order)}",
        }
        table, notes = leading_rows(self.to_frame(), top, "kept predictors")
        notes += [f"Warning: {warning}." for warning in selected.cut.warnings]
        notes += selected.schema.notes_on_covariates
        if (validation := selected.validation) is not None:
            repeats, folds = validation.losses.shape[1:3]
            meaning, *_ = validation.recipe.measures.values()
            facts["Clusters"] = validation.n_clusters or "none"
            notes.append(
                f"Of {len(validation.sizes)} sizes, this one had the least {meaning} in {repeats} "
                f"repeats of {folds} folds: {validation.errors.min():.3g}. That is optimistic, "
                "since the size was chosen by it: judge the model on new rows. The rule makes no "
                "test, and keeps columns of pure noise too."
            )
        is_fitted = self.statistic == "lfdr" and selected.scores.rates.statistic != "pvalue"
        if is_fitted and selected.scores.varies.sum() < _FEW_SCORES:
            notes.append(
                f"A null fitted to fewer than {_FEW_SCORES:,} scores is uncertain, and this rule "
                "then finds something in pure noise more often than its level says; 'bh' does not."
            )
        if self.statistic != "importance":
            notes += selected.scores.notes_on_shared_signal
            notes += [_MEANING] if self.positions else []
            notes += [PRECISION_WEIGHTS] if selected.schema.weighted else []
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


class RankedResults(Results[Ranked[R]]):
    """The workflow of any method that ranks columns, which its `Recipe` drives."""

    @property
    def ranks(self) -> pd.Series:
        """1 for the most important column; exact ties go by column order."""
        return self._labelled(np.argsort(self._scores.order) + 1, "rank")

    @property
    def ordering(self) -> list[Hashable]:
        """The labels, most important first."""
        return self._schema.names[self._scores.order].tolist()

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

    def stability(
        self,
        k: int | None = None,
        *,
        n_resamples: int = 100,
        fraction: float = 0.5,
        rng: Rng = None,
        clusters: Data = None,
    ) -> StabilityResults:
        """How often each column is among the top k of a subsample, beside what noise achieves.

        Parameters
        ----------
        k
            How many columns each subsample picks: by default 20, or half of them if that is fewer.
            Columns that tie for the last places, as identical ones do, share them.
        n_resamples, fraction
            How many subsamples are drawn, and the share of the rows in each, without replacement.
        rng
            A seed or generator.
        clusters
            As in `cross_validate`. Subsamples and permutations then move whole clusters.

        Returns
        -------
        StabilityResults
        """
        return StabilityResults(
            stability(self._estimate, self._recipe, k, n_resamples, fraction, rng, clusters)
        )

    def by(self, labels: Data) -> SegmentResults:
        """The same scores in each segment of the rows, such as each region.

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
        split = Split.of(self._estimate.design.get(), labels)

        def fit(rows: IntArray) -> Results[Any]:
            part, classes = split.part(rows), self._schema.classes
            if len(absent := classes[~classes.isin(part.schema.classes)]):
                part = part.with_note(
                    f"There is no row of class {listing(absent)}, so only the other classes are "
                    "compared, and the figures are not like those of a segment that has all."
                )
            return type(self)(self._recipe.fit(part))

        return SegmentResults(fit_segments(self._schema, split, fit))

    @property
    @abstractmethod
    def _recipe(self) -> Recipe: ...

    @property
    def _scores(self) -> R:
        return self._estimate.scores

    @property
    def _schema(self) -> Schema:
        return self._estimate.schema

    def _select(
        self, rule: RuleName, alpha: float | None, k: int | None, clusters: Data
    ) -> Selected[R]:
        chosen, ranked, validation = Rule.of(rule, alpha, k), self._estimate, None
        if rule == "cv":
            validation = validate_sizes(ranked, self._recipe, clusters)
            chosen = replace(chosen, k=validation.best_size)
        elif clusters is not None:
            raise InputError(
                f"clusters are only for rule 'cv'; rule {rule!r} takes the rows for independent, "
                "so average each cluster's replicates first",
                argument="clusters",
            )
        outcome = cut_and_warn(ranked.scores, chosen)
        return Selected(ranked.schema, ranked.design, ranked.scores, chosen, outcome, validation)

    def _cross_validate(
        self,
        recipe: Recipe,
        sizes: Iterable[int] | int | None,
        prescreen: RuleName | int | None,
        folds: int,
        repeats: int,
        rng: Rng,
        clusters: Data,
    ) -> CrossValidationResults:
        p = len(self._scores.varies)
        recipe = replace(recipe, prescreen=Rule.of_prescreen(prescreen, p))
        tried = checked_sizes(sizes, recipe.prescreen, p)
        return CrossValidationResults(
            cross_validate(self._estimate, recipe, tried, folds, repeats, rng, clusters)
        )

    def _labelled(self, values: Any, name: str) -> pd.Series:
        return pd.Series(values, self._schema.names, name=name, copy=True)
