"""The columns that a cut-off keeps."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from pycare.car.cutoffs import Cut, Rule
from pycare.car.refit import RefitResults, refit
from pycare.car.scores import Scores
from pycare.report.legacy import SampleResults
from pycare.report.plots import COLOURS, axes_or_new, count_axis
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Selection(SampleResults):
    """The outcome of `CARResults.select`. It may be empty."""

    _scores: Scores
    _rule: Rule
    _cut: Cut

    @property
    def names(self) -> list[Hashable]:
        """The labels of the kept columns, most important first."""
        return self._sample.take(self._cut.kept).tolist()

    @property
    def positions(self) -> list[int]:
        """Their positions among the scores, counted from 0."""
        return self._cut.kept.tolist()

    @property
    def threshold(self) -> float:
        """Where the rule cut, on the scale of `statistic`."""
        return self._cut.threshold

    @property
    def statistic(self) -> str:
        """What the rule cut: ``"pvalue"``, ``"qvalue"``, ``"lfdr"`` or ``"importance"``."""
        return self._cut.statistic

    def refit(self, *, lambda_var: float | None = 0) -> RefitResults:
        """Regress on the kept columns, with ``lambda_`` given or estimated as for the scores.

        So empirical scores lead to least squares. `lambda_var` shrinks the variances too; None
        estimates it, as R's ``slm`` does, which makes the predictions depend on the units.
        """
        kept = self._cut.kept
        self._scores.shrunk.moments.check_unchanged(kept)
        return refit(self._sample, kept, self._scores.given_lambda, lambda_var)

    def to_frame(self) -> pd.DataFrame:
        """A row for each kept column: its score, its importance, and `statistic`."""
        kept, scores = self._cut.kept, self._scores.values
        columns = {"score": scores, "importance": scores**2, self.statistic: self._cut.values}
        return pd.DataFrame({k: v[kept] for k, v in columns.items()}, self._sample.take(kept))

    def summary(self, *, top: int | None = 25) -> Summary:
        """The rule and the first `top` kept columns (None for all)."""
        facts = self._sample.facts() | {
            "Rule": str(self._rule),
            "Threshold": f"{self.threshold:.4g} ({self.statistic})",
            "Kept": f"{len(self._cut.kept)} of {len(self._scores.order)}",
        }
        table, notes = leading_rows(self.to_frame(), top, "kept predictors")
        notes += [f"Warning: {doubt}." for doubt in self._cut.doubts]
        formats = dict.fromkeys(["importance", self.statistic], ".3g")
        return Summary("CAR Selection", facts, [Table.of_frame(table, formats)], notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Importance against rank, with the kept columns in colour."""
        ax, order = axes_or_new(ax), self._scores.order
        importance, ranks = self._scores.values[order] ** 2, np.arange(1, len(order) + 1)
        kept = np.isin(order, self._cut.kept)
        ax.plot(ranks[~kept], importance[~kept], ".", color="0.7", label="dropped")
        ax.plot(ranks[kept], importance[kept], "o", color=COLOURS[0], label=f"kept by {self._rule}")
        ax.set(xlabel="Rank", ylabel="Importance (squared CAR score)")
        count_axis(ax, ranks)
        ax.legend(frameon=False)
        return ax

    def remove_data(self) -> Self:
        """A small copy without the data, which cannot refit."""
        return replace(super().remove_data(), _scores=self._scores.without_data())

    def _headline(self) -> str:
        return f"{len(self._cut.kept)} of {len(self._scores.order)} columns by {self._rule}"
