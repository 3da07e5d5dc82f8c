"""Labelled commonality coefficients, with their summary and their plot."""

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.core.options import check_count
from pycare.core.types import BoolArray, IntArray
from pycare.games.commonality import masks_by_size
from pycare.importance.plots import fit_axis, model_title
from pycare.importance.summary import model_facts, model_notes
from pycare.importance.transforms import CommonalityEstimate
from pycare.report.cells import Phrase
from pycare.report.labels import GivenLabels, Names
from pycare.report.plots import COLOURS, axes_or_new, height_of_labels, label_rows
from pycare.report.results import Results
from pycare.report.summary import Summary
from pycare.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BARS_HEIGHT, _TERM_HEIGHT = 2.8, 0.22  # in inches


@dataclass(frozen=True, eq=False, repr=False)
class CommonalityResults(Results[CommonalityEstimate]):
    """The fit split into the parts that sets of terms share, from `commonality`."""

    @property
    def coefficients(self) -> pd.Series:
        """For each tuple of terms, by size, the fit that these and no others can supply."""
        terms = self._terms().tolist()
        sets = [each for size in range(len(terms)) for each in combinations(terms, size + 1)]
        index = pd.Index(sets, name="terms", tupleize_cols=False)
        return pd.Series(self._estimate.coefficients, index, name="coefficient", copy=True)

    @property
    def by_term(self) -> pd.DataFrame:
        """Each term's `unique` part, the parts that it has in `common`, and their `total`."""
        terms, total = self._terms(), self._estimate.totals
        unique = self._estimate.coefficients[: len(terms)]
        return pd.DataFrame({"unique": unique, "common": total - unique, "total": total}, terms)

    def to_frame(self) -> pd.DataFrame:
        """For each tuple of terms its `size`, its `coefficient`, and that as a `share` of all."""
        frame = self.coefficients.to_frame()
        frame.insert(0, "size", self._members(slice(None)).sum(axis=1))
        frame["share"] = frame["coefficient"] / (self._estimate.point.rsquared_decomposed or np.nan)
        return frame

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """Each term's unique and common parts, and the parts of the sets of terms.

        Parameters
        ----------
        top
            How many sets to show, the largest in absolute value; None shows all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
            It prints as text, and exports to other formats.
        """
        point, every, rows = self._estimate.point, self._estimate.coefficients, self._largest(top)
        terms, notes = self._terms().map(self._labeller(labels)), []
        names = [
            f"{'Unique' if members.sum() == 1 else 'Common'} to {', '.join(terms[members])}"
            for members in self._members(rows)
        ]
        parts = every[rows].tolist()
        if len(rows) < len(every):
            names.append(f"The other {len(every) - len(rows):,} sets")
            parts.append(np.delete(every, rows).sum())
            notes.append("The table shows the sets with the largest parts; to_frame() has all.")
        stubs = [Phrase(name) for name in [*names, "Total"]]
        table = pd.DataFrame({"coefficient": [*parts, every.sum()]}, stubs)
        if point.rsquared_decomposed > 0:
            table["of total"] = table["coefficient"] / point.rsquared_decomposed
        if every.min() < -1e-12 * np.abs(every).max():
            notes.append(
                "A negative common part is a sign of suppression: the terms explain more "
                "together than apart."
            )
        tables = [
            Table.of_frame(self.by_term, title="Terms"),
            Table.of_frame(table, {"of total": ".1%"}, "Sets of terms"),
        ]
        summary = Summary(
            "Commonality Analysis", model_facts(point, raw=True), tables, notes + model_notes(point)
        )
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
    ) -> "Axes":
        """A bar for each set of terms, above dots that show which terms it holds.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many sets to show, the largest in absolute value; None shows all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        point, every, rows = self._estimate.point, self._estimate.coefficients, self._largest(top)
        members, label = self._members(rows), self._labeller(labels)
        terms = self._terms().map(label)
        dots_height = max(_TERM_HEIGHT * len(terms), height_of_labels(terms))
        ax = axes_or_new(ax, height=_BARS_HEIGHT + dots_height + 0.6)
        is_unique = members.sum(axis=1) == 1
        for kind, chosen, colour in [("unique", is_unique, 0), ("common", ~is_unique, 4)]:
            if chosen.any():
                ax.bar(
                    np.flatnonzero(chosen), every[rows][chosen], color=COLOURS[colour], label=kind
                )
        ax.axhline(0, color="0.15", linewidth=0.8)
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        ax.set(xticks=[], ylabel=f"Contribution to {point.measure.symbol}")
        ax.spines["bottom"].set_visible(False)
        fit_axis(ax.yaxis, point)
        title = model_title(point, len(point.players), label)
        if len(rows) < len(every):
            title += f", the largest {len(rows)} of {len(every):,} parts"
        ax.set_title(title, loc="left", fontsize="medium")
        height = dots_height / _BARS_HEIGHT
        _draw_members(ax.inset_axes((0, -height, 1, height), sharex=ax), members, terms)
        return ax

    def _terms(self) -> pd.Index:
        return self._estimate.point.players.labels.copy()

    def _largest(self, top: int | None) -> IntArray:
        """The rows of the largest parts, still in the order of their sets."""
        order = np.argsort(-np.abs(self._estimate.coefficients), kind="stable")
        return np.sort(order[: None if top is None else check_count("top", top)])

    def _members(self, rows: IntArray | slice) -> BoolArray:
        g = len(self._estimate.totals)
        masks = masks_by_size(g)[rows]
        return np.column_stack([masks & (1 << j) != 0 for j in range(g)])

    def _names(self) -> Names:
        return Names([self._estimate.point.sample], self._terms())

    def _headline(self) -> str:
        return f"{len(self._estimate.coefficients):,} parts of {len(self._terms())} terms"


def _draw_members(ax: "Axes", members: BoolArray, terms: pd.Index) -> None:
    x, y = np.meshgrid(np.arange(len(members)), np.arange(len(terms)), indexing="ij")
    held = np.ma.masked_array(y, ~members)
    ax.scatter(x, y, s=22, color="0.88")
    ax.vlines(x[:, 0], held.min(axis=1), held.max(axis=1), color="0.2", linewidth=1)
    ax.scatter(x[members], y[members], s=22, color="0.2", zorder=3)
    label_rows(ax, terms)
    ax.spines[:].set_visible(False)
