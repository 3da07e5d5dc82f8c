"""Labelled dominance, with its summary and its plot."""

from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.core.options import check_count
from pycare.core.types import IntArray
from pycare.games.dominance import LEVELS
from pycare.importance.bootstrap import BootstrapEstimate
from pycare.importance.plots import fit_axis, model_title
from pycare.importance.shares import pairs_of
from pycare.importance.summary import (
    model_facts,
    model_notes,
    resampling_facts,
    resampling_notes,
    sign_column,
    sign_notes,
)
from pycare.importance.transforms import DominanceEstimate
from pycare.report.cells import Number
from pycare.report.labels import GivenLabels, Names
from pycare.report.plots import COLOURS, axes_or_new, count_axis, plain
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_SIZES_SHOWN = 6
_LEVELS_NOTE = (
    "A term dominates another completely if it adds more to every model that holds neither, "
    "conditionally if it adds more on average at each model size, and generally if it adds more "
    "on average over the sizes. Each level implies the next. This describes the sample and is no "
    "test: even among columns of pure noise, one usually dominates another."
)


@dataclass(frozen=True, eq=False, repr=False)
class DominanceResults(Results[DominanceEstimate]):
    """Budescu's dominance analysis, from the `dominance` method of shares or of their bootstrap."""

    @property
    def general(self) -> pd.Series:
        """Each term's gain in fit, averaged over the model sizes. It is the unnormalised lmg."""
        return pd.Series(self._estimate.dominance.general[0], self._terms(), name="general")

    @property
    def conditional(self) -> pd.DataFrame:
        """Each term's mean gain when it completes a model of 1, 2, ... terms."""
        terms = self._terms()
        sizes = pd.RangeIndex(1, len(terms) + 1, name="size")
        return pd.DataFrame(self._estimate.dominance.conditional[0], terms, sizes, copy=True)

    @property
    def complete(self) -> pd.DataFrame:
        """The share of the models without both in which the row's term adds more than the other."""
        terms, wins = self._terms(), self._estimate.dominance.complete[0]
        return pd.DataFrame(wins, terms, terms.rename("other"), copy=True)

    @property
    def reproducibility(self) -> pd.DataFrame:
        """Pairs x levels: the share of resamples that repeat the sample's verdict, even if none."""
        if self._estimate.reproducibility is None:
            raise AttributeError("reproducibility needs resamples: use bootstrap().dominance()")
        pairs = pairs_of(self._terms())
        return pd.DataFrame(self._estimate.reproducibility, pairs, list(LEVELS), copy=True)

    def to_frame(self) -> pd.DataFrame:
        """For each pair the `dominant` term, its strongest `level`, and any `reproducibility`."""
        pairs, (verdicts,) = pairs_of(self._terms()), self._estimate.dominance.verdicts()
        strongest = np.argmax(verdicts != 0, axis=1)
        winners = verdicts[np.arange(len(pairs)), strongest]
        dominant = [{1: i, -1: j}.get(side) for (i, j), side in zip(pairs, winners, strict=True)]
        frame = pd.DataFrame({"dominant": pd.Series(dominant, pairs, dtype=object)})
        frame["level"] = np.where(winners == 0, "none", np.array(LEVELS)[strongest])
        if self._estimate.reproducibility is not None:
            frame[[f"reproducibility_{level}" for level in LEVELS]] = self._estimate.reproducibility
        return frame

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """General and conditional dominance, and the verdict on each pair.

        Parameters
        ----------
        top
            How many terms to show, with their pairs; None shows all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
            It prints as text, and exports to other formats.
        """
        point, order = self._estimate.point, self._order()
        shown, notes = leading_rows(self._general_table().iloc[order], top, "terms", "general")
        order = order[: len(shown)]
        tables = [
            Table.of_frame(shown, {"of total": ".1%"}, "General dominance"),
            self._conditional_table(order),
        ]
        if len(order) > 1:
            tables.append(self._pairs_table(order))
        facts, notes = model_facts(point, raw=True), [*notes, _LEVELS_NOTE, *model_notes(point)]
        notes += sign_notes(point)
        if isinstance(point, BootstrapEstimate):
            facts |= resampling_facts(point)
            notes.append(
                "The numbers beside a pair are the shares of the resamples that repeat the "
                "sample's verdict at each level. In brackets, that verdict is that neither term "
                "dominates."
            )
            notes += resampling_notes(point)
        summary = Summary("Dominance Analysis", facts, tables, notes)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
    ) -> "Axes":
        """Each term's mean gain by model size. A line above another dominates it conditionally.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many terms to show; None shows all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        point, gains = self._estimate.point, self.conditional
        order = self._order()[: None if top is None else check_count("top", top)]
        label = self._labeller(labels)
        names = [plain(label(name)) for name in gains.index[order]]
        text_lines = sum(name.count("\n") + 1 for name in names)
        ax = axes_or_new(ax, height=max(4.2, 1 + 0.22 * text_lines))
        ax.axhline(0, color="0.15", linewidth=0.8)
        spec = fit_axis(ax.yaxis, point)
        lines, keys = [], []
        for j, name, colour, marker in zip(
            order, names, cycle(COLOURS), cycle("osD^v"), strict=False
        ):
            row = gains.iloc[j]
            lines += ax.plot(gains.columns, row, color=colour, marker=marker, markersize=4.5)
            keys.append(f"{name} ({row.mean():{spec}})")
        legend = ax.legend(lines, keys, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        legend.set(title="Term (general dominance)", alignment="left")
        count_axis(ax, gains.columns.to_numpy())
        ax.set(xlabel="Terms in the model", ylabel=f"Mean gain in {point.measure.symbol}")
        ax.set_title(model_title(point, len(order), label), loc="left", fontsize="medium")
        return ax

    def _terms(self) -> pd.Index:
        return self._estimate.point.players.labels.copy()

    def _order(self) -> IntArray:
        return np.argsort(-self._estimate.dominance.general[0], kind="stable")

    def _general_table(self) -> pd.DataFrame:
        point, table = self._estimate.point, self.general.to_frame()
        if point.rsquared_decomposed > 0:
            table["of total"] = table["general"] / point.rsquared_decomposed
        return table.assign(**sign_column(point))

    def _conditional_table(self, order: IntArray) -> Table:
        g = len(self._terms())
        sizes = np.linspace(0, g - 1, min(g, _MAX_SIZES_SHOWN)).round().astype(int)
        title = "Conditional dominance: mean gain by model size"
        return Table.of_frame(self.conditional.iloc[order, sizes], title=title)

    def _pairs_table(self, order: IntArray) -> Table:
        """The pairs of these terms, each with its stronger term first."""
        terms, levels = self._terms(), self.to_frame()["level"].to_numpy()
        row_of = np.zeros((len(terms), len(terms)), dtype=np.intp)
        row_of[np.triu_indices(len(terms), 1)] = np.arange(len(levels))
        rows = (row_of + row_of.T)[np.ix_(order, order)][np.triu_indices(len(order), 1)]
        pairs = pairs_of(terms[order]).set_names(["term", "dominates"])
        table = pd.DataFrame({"level": levels[rows]}, pairs)
        if self._estimate.reproducibility is not None:
            shares = self._estimate.reproducibility[rows]
            undecided = self._estimate.dominance.verdicts()[0, rows] == 0
            table[list(LEVELS)] = np.frompyfunc(Number, 3, 1)(shares, ".3f", undecided)
        return Table.of_frame(table, title="Pairs")

    def _names(self) -> Names:
        return Names([self._estimate.point.sample], self._terms())

    def _headline(self) -> str:
        levels = self.to_frame()["level"]
        return f"{len(self._terms())} terms, {sum(levels == 'complete')} of {len(levels)} complete"
