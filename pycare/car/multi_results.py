"""Labelled CAR scores of many responses."""

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.car.fit import MultiEstimate
from pycare.car.results import CARResults
from pycare.core.errors import FdrWarning, listing, warn
from pycare.core.options import check_count, locate
from pycare.core.types import FloatArray
from pycare.report.labels import GivenLabels, Labeller, Names
from pycare.report.plots import (
    axes_or_new,
    height_of_rows,
    label_rows,
    place_names,
)
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Name, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MultiCARResults(Results[MultiEstimate]):
    """CAR scores of many responses, from `MultiCAR.fit`.

    ``many["height"]`` is the `CARResults` of one response, with its selections and plots.
    """

    @property
    def responses(self) -> list[Hashable]:
        """The labels of the responses."""
        return self._estimate.responses.tolist()

    @property
    def scores(self) -> pd.DataFrame:
        """The signed scores, columns x responses."""
        return self._table(self._estimate.values + 0.0)  # a copy, without negative zeros

    @property
    def importance(self) -> pd.DataFrame:
        """The squared scores, columns x responses."""
        return self._table(self._estimate.values**2)

    @property
    def pvalues(self) -> pd.DataFrame:
        """Two-sided p-values, columns x responses. For wide data, first use reads X again."""
        return self._table(np.column_stack([scores.pvalues for scores in self._estimate.scores]))

    @property
    def lambda_(self) -> pd.Series:
        """Each response's shrinkage intensity."""
        return pd.Series(self._estimate.lambdas, self._labels(), name="lambda", copy=True)

    @property
    def rsquared(self) -> pd.Series:
        """Each response's sum of importances."""
        return self.importance.sum().rename("rsquared")

    def to_frame(self) -> pd.DataFrame:
        """A row for each response.

        The columns are nobs, lambda, rsquared, rsquared_null, the label of the best column, its
        pvalue, and the discoveries that Benjamini-Hochberg makes for that response at 0.05.
        """
        each, rows = self._estimate.scores, []
        for scores in each:
            fit = scores.nobs, scores.lambda_, scores.rsquared, scores.rsquared_null
            rows.append((*fit, scores.pvalues[scores.order[0]], len(scores.discovered)))
        columns = ["nobs", "lambda", "rsquared", "rsquared_null", "pvalue", "discoveries"]
        frame = pd.DataFrame(rows, self._labels(), columns)
        frame.insert(4, "best", self._estimate.schema.take(np.array([s.order[0] for s in each])))
        return frame

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The responses, those with the most discoveries first.

        Parameters
        ----------
        top
            How many responses to list; None for all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
        """
        record = self._estimate
        facts = record.schema.facts() | {
            "No. predictors": len(record.values),
            "No. responses": len(self),
        }
        frame = self.to_frame().sort_values(["discoveries", "pvalue"], ascending=[False, True])
        table, notes = leading_rows(frame, top, "responses")
        notes.append(
            "Discoveries are Benjamini-Hochberg's at 0.05 within each response, so about one "
            "response in 20 has some by chance. rsquared_null is the R² expected of pure noise."
        )
        if permuted := [k for k, scores in enumerate(record.scores) if scores.null != "beta"]:
            notes.append(
                f"The small p-values of {listing(record.responses[permuted])} are those of all "
                "permutations of the response (saddlepoint), and the others are the Beta null's."
            )
        warnings = [scores.warnings(scores.discovered) for scores in record.scores]
        if any(warnings):
            warning = (
                f"for {listing(record.responses[list(map(bool, warnings))])}, {max(warnings)[0]}"
            )
            warn(warning, FdrWarning)
            notes.append(f"Warning: {warning}.")
        formats = dict.fromkeys(["lambda", "rsquared", "rsquared_null"], ".3f") | {"pvalue": ".2g"}
        tables = [
            Table.of_frame(table.assign(best=table["best"].astype(object).map(Name)), formats)
        ]
        summary = Summary(
            "CAR Scores of Many Responses", facts, tables, [*record.schema.notes, *notes]
        )
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
    ) -> "Axes":
        """A map of the scores, for the columns and the responses that have the largest.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many columns, and how many responses, to draw; None for all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return plot_score_map(self.scores, ax, top, self._labeller(labels))

    def __getitem__(self, response: Hashable) -> CARResults:
        (k,) = locate(self._estimate.responses, [response], "the responses")
        return CARResults(self._estimate.single(k))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.responses)

    def __len__(self) -> int:
        return len(self._estimate.responses)

    def _labels(self) -> pd.Index:
        return self._estimate.responses.copy()

    def _table(self, values: FloatArray) -> pd.DataFrame:
        return pd.DataFrame(values, self._estimate.schema.names, self._labels(), copy=False)

    def _names(self) -> Names:
        return Names([self._estimate.schema], self._estimate.responses)

    def _headline(self) -> str:
        return f"{len(self._estimate.values)} columns, {len(self)} responses"


def plot_score_map(
    scores: pd.DataFrame, ax: "Axes | None", top: int | None, label: Labeller
) -> "Axes":
    """Columns down and responses across, both by their largest score."""
    sizes, limit = np.abs(scores.to_numpy()), None if top is None else check_count("top", top)
    rows, columns = (np.argsort(-sizes.max(axis), kind="stable")[:limit] for axis in (1, 0))
    shown, largest = scores.iloc[rows, columns], sizes.max() or 1
    names = list(map(label, shown.index))
    ax = axes_or_new(ax, height=height_of_rows(len(shown), names) + 0.75)
    down, across = label_rows(ax, names), place_names(ax.xaxis, map(label, shown.columns))
    cells = np.full((len(ax.get_yticks()), len(ax.get_xticks())), np.nan)
    cells[np.ix_(down, across)] = shown
    image = ax.imshow(cells, cmap="RdBu_r", vmin=-largest, vmax=largest, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="CAR score")
    ax.tick_params(axis="x", labelrotation=90)
    if shown.shape != scores.shape:
        title = "{} of {:,} columns, {} of {:,} responses"
        counts = len(rows), len(scores), len(columns), scores.shape[1]
        ax.set_title(title.format(*counts), loc="left", fontsize="medium")
    return ax
