"""Dominance and commonality analyses: their records, summaries and plots."""

from dataclasses import dataclass
from itertools import chain, combinations, cycle
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from pycare.blocks.held import Record
from pycare.core.errors import InputError, LimitError, listing
from pycare.core.options import advice, check_count
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.games.dominance import LEVELS, Dominance, commonality, masks_by_size
from pycare.importance.bootstrap import BootstrapEstimate
from pycare.importance.fit import ImportanceEstimate
from pycare.importance.plots import fit_axis, model_title
from pycare.importance.summary import (
    model_facts,
    model_notes,
    pairs_of,
    resampling_facts,
    resampling_notes,
    sign_column,
    sign_notes,
)
from pycare.report.labels import GivenLabels, Names
from pycare.report.plots import (
    COLOURS,
    axes_or_new,
    count_axis,
    height_of_labels,
    label_rows,
    plain,
    set_title,
)
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Number, Phrase, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_TERMS = {"dominance": 24, "commonality": 20}
_MAX_SIZES_SHOWN = 6
_LEVELS_NOTE = (
    "A term dominates another completely if it adds more to every model that holds neither, "
    "conditionally if it adds more on average at each model size, and generally if it adds more "
    "on average over the sizes. Each level implies the next. This describes the sample and is no "
    "test: even among columns of pure noise, one usually dominates another."
)
_BARS_HEIGHT, _TERM_HEIGHT = 2.8, 0.22  # in inches


@dataclass(frozen=True, eq=False)
class Transform(Record):
    point: ImportanceEstimate

    @property
    def nobs(self) -> int | None:
        return self.point.nobs


@dataclass(frozen=True, eq=False)
class DominanceEstimate(Transform):
    dominance: Dominance  # of one weighting
    reproducibility: FloatArray | None = None  # pairs x levels

    @classmethod
    def of(cls, point: ImportanceEstimate) -> Self:
        table, accuracy = _table(point, "dominance")
        dominance = Dominance.of(table, accuracy)
        if not isinstance(point, BootstrapEstimate):
            return cls(point, dominance)
        return cls(point, dominance, (point.verdicts == dominance.verdicts()).mean(axis=0))


@dataclass(frozen=True, eq=False)
class CommonalityEstimate(Transform):
    coefficients: FloatArray  # of the non-empty subsets, by size
    totals: FloatArray  # for each player, the sum over the subsets that hold it

    @classmethod
    def of(cls, point: ImportanceEstimate) -> Self:
        g, table = len(point.players), _table(point, "commonality")[0][:, 0]
        return cls(point, commonality(table)[masks_by_size(g)], table[1 << np.arange(g)])


def _table(point: ImportanceEstimate, analysis: str) -> tuple[FloatArray, float]:
    """The gains of all submodels, averaged over any imputations, and their accuracy."""
    players, limit = point.players, MAX_TERMS[analysis]
    if following := [j for j in players.bound if players.parents[j]]:
        raise InputError(
            f"{analysis} needs every subset of the terms, but {listing(players.labels[following])} "
            "may enter only after its main effects: put it in one group with them, put them in "
            f"always, or fit with {advice('hierarchy=False', '--no-hierarchy')}"
        )
    if len(players) > limit:
        raise LimitError(
            f"{analysis} of {len(players)} terms needs 2^{len(players)} submodels, and the limit "
            f"is {limit} terms: group the terms, or use lmg, which is general dominance"
        )
    point.measure.check_exact(players)
    values = [each.measure.value(players) for each in point.data_sets]
    return np.asarray(sum(value.gains() for value in values)) / len(values), values[0].accuracy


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
        label = self._labeller(labels).without_stem(gains.index[order])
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
        set_title(ax, [model_title(point, len(order), label)], label)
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
        return Names([self._estimate.point.schema], self._terms())

    def _headline(self) -> str:
        levels = self.to_frame()["level"]
        return f"{len(self._terms())} terms, {sum(levels == 'complete')} of {len(levels)} complete"


@dataclass(frozen=True, eq=False, repr=False)
class CommonalityResults(Results[CommonalityEstimate]):
    """The fit split into the parts that sets of terms share, from `commonality`."""

    @property
    def coefficients(self) -> pd.Series:
        """For each tuple of terms, by size, the fit that these and no others can supply."""
        terms = self._terms().tolist()
        sets = chain.from_iterable(combinations(terms, size + 1) for size in range(len(terms)))
        tuples = np.fromiter(sets, object, 2 ** len(terms) - 1)
        index = pd.Index(tuples, dtype=object, copy=False, name="terms", tupleize_cols=False)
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
        terms, notes = self._terms().map(self._labeller(labels).without_stem(self._terms())), []
        names = [
            f"{'Unique' if members.sum() == 1 else 'Common'} to {', '.join(terms[members])}"
            for members in self._members(rows)
        ]
        parts = every[rows].tolist()
        if len(rows) < len(every):
            names.append(f"The other {len(every) - len(rows):,} sets")
            parts.append(np.delete(every, rows).sum())
            source = advice("to_frame()", "--top 0")
            notes.append(f"The table shows the sets with the largest parts; {source} has all.")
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
        members, label = self._members(rows), self._labeller(labels).without_stem(self._terms())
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
        set_title(ax, [title], label)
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
        return Names([self._estimate.point.schema], self._terms())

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
