"""Relative-importance results under the names of R's slots."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.importance.bootstrap import DERIVED, BootstrapEstimate, Quantity
from pycare.importance.bootstrap_results import BootstrapResults, E_co
from pycare.importance.dominance import DominanceResults
from pycare.importance.fit import ImportanceEstimate
from pycare.importance.metrics import Metric
from pycare.importance.results import RelativeImportanceResults, share_figures
from pycare.importance.summary import (
    bootstrap_summary,
    pairs_of,
    percent_and_sign,
    rank_ranges,
    share_formats,
)
from pycare.report.labels import GivenLabels
from pycare.report.results import estimate_of
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.intervals import IntervalMethod
from pycare.segments.grid import Figures, figures_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Three = tuple[Any, Any, Any]
_MAX_SIZES_SHOWN = 6


def point_slots(metric: str) -> Three:
    """The shares, their ranks and their differences."""

    def slot(field: str) -> property:
        def get(results: Any) -> pd.Series:
            _position(results, metric)
            return getattr(results, field)[metric]

        return property(get, doc=f"The {metric} column of `{field}`.")

    return slot("importance"), slot("ranks"), slot("differences")


def bootstrap_slots(metric: str, of: Quantity) -> Three:
    """The lower limits, the upper limits and the replicates."""
    items = "pairs of terms" if of == "differences" else "terms"

    def columns(results: Any) -> pd.Index:
        terms = estimate_of(results).players.labels.copy()
        return pairs_of(terms) if of == "differences" else terms

    def limit(side: int, name: str) -> property:
        def get(results: Any) -> pd.DataFrame:
            i, estimate = _position(results, metric), estimate_of(results)
            limits = [estimate.boot.limits(1 - p, estimate.method, of) for p in estimate.levels]
            levels = pd.Index(estimate.levels, name="level")
            return pd.DataFrame([each[side, i] for each in limits], levels, columns(results))

        return property(get, doc=f"The {name} limits of the {metric} {of}, levels x {items}.")

    def replicates(results: Any) -> pd.DataFrame:
        shares = estimate_of(results).boot.replicates.shares[:, _position(results, metric)]
        return pd.DataFrame(DERIVED[of](shares), columns=columns(results), copy=True)

    doc = f"The resampled {metric} {of}, resamples x {items}."
    return limit(0, "lower"), limit(1, "upper"), property(replicates, doc=doc)


def _position(results: Any, metric: str) -> int:
    metrics: tuple[str, ...] = estimate_of(results).metrics
    if metric not in metrics:
        raise AttributeError(f"{metric} was not computed: add it to type")
    return metrics.index(metric)


@dataclass(frozen=True, eq=False)
class BootEvalEstimate(ImportanceEstimate):
    boot: BootstrapEstimate
    method: IntervalMethod
    levels: tuple[float, ...]
    selected: tuple[str, ...]  # the metrics to report


@dataclass(frozen=True, eq=False, repr=False)
class RelimpResults(RelativeImportanceResults[E_co]):
    """`RelativeImportanceResults` with R's names as well, from `calc_relimp`.

    Its summary also shows the ranks and the differences, if these were asked for.
    """

    lmg, lmg_rank, lmg_diff = point_slots("lmg")
    pmvd, pmvd_rank, pmvd_diff = point_slots("pmvd")
    last, last_rank, last_diff = point_slots("last")
    first, first_rank, first_diff = point_slots("first")
    betasq, betasq_rank, betasq_diff = point_slots("betasq")
    pratt, pratt_rank, pratt_diff = point_slots("pratt")
    genizi, genizi_rank, genizi_diff = point_slots("genizi")
    car, car_rank, car_diff = point_slots("car")

    @property
    def namen(self) -> list[Hashable]:
        """The name of the response, and then those of the terms that have a share."""
        return [self._estimate.schema.endog_name, *self._terms()]

    @property
    def R2(self) -> float:
        """`rsquared`."""
        return self.rsquared

    @property
    def R2_decomp(self) -> float:
        """`rsquared_decomposed`."""
        return self.rsquared_decomposed

    @property
    def var_y(self) -> float:
        """The variance of the response."""
        deviations = [each.least_squares.deviations[-1] for each in self._estimate.data_sets]
        return float(np.mean(np.square(deviations)))

    @property
    def ave_coeffs(self) -> pd.DataFrame:
        """`average_coefficients` under R's labels: 1X, 2Xs, ... or 1group, 2groups, ..."""
        frame = self.average_coefficients
        unit = "X" if len(frame) == len(frame.columns) else "group"
        plurals = [f"{size}{unit}s" for size in frame.columns[1:]]
        return frame.set_axis([f"1{unit}", *plurals], axis=1)

    def _more_tables(self, top: int | None) -> list[Table]:
        order, more = self._estimate.order[:top], []
        if self._estimate.shown.ranks:
            ranks = self.ranks.iloc[order]
            more.append(Table.of_frame(ranks, dict.fromkeys(ranks.columns, "g"), "Ranks"))
        if self._estimate.shown.differences:
            among = self._terms()[order]
            pairs = self.differences.query(
                "term in @among and other in @among", local_dict={"among": among}
            )
            more.append(Table.of_frame(pairs, share_formats(self._estimate, pairs), "Differences"))
        if "lmg" in self._estimate.metrics and len(self._terms()) <= _MAX_SIZES_SHOWN:
            averages = self.ave_coeffs
            title = "Average coefficients by model size"
            more.append(Table.of_frame(averages, dict.fromkeys(averages.columns, ".4g"), title))
        return more

    def _of_segment(self, estimate: ImportanceEstimate) -> "RelimpResults[Any]":
        return RelimpResults(estimate)


@dataclass(frozen=True, eq=False, repr=False)
class BootEvalResults(RelimpResults[BootEvalEstimate]):
    """The estimates of `RelimpResults` with their intervals, from `booteval_relimp`."""

    lmg_lower, lmg_upper, lmg_boot = bootstrap_slots("lmg", "shares")
    lmg_rank_lower, lmg_rank_upper, lmg_rank_boot = bootstrap_slots("lmg", "ranks")
    lmg_diff_lower, lmg_diff_upper, lmg_diff_boot = bootstrap_slots("lmg", "differences")
    pmvd_lower, pmvd_upper, pmvd_boot = bootstrap_slots("pmvd", "shares")
    pmvd_rank_lower, pmvd_rank_upper, pmvd_rank_boot = bootstrap_slots("pmvd", "ranks")
    pmvd_diff_lower, pmvd_diff_upper, pmvd_diff_boot = bootstrap_slots("pmvd", "differences")
    last_lower, last_upper, last_boot = bootstrap_slots("last", "shares")
    last_rank_lower, last_rank_upper, last_rank_boot = bootstrap_slots("last", "ranks")
    last_diff_lower, last_diff_upper, last_diff_boot = bootstrap_slots("last", "differences")
    first_lower, first_upper, first_boot = bootstrap_slots("first", "shares")
    first_rank_lower, first_rank_upper, first_rank_boot = bootstrap_slots("first", "ranks")
    first_diff_lower, first_diff_upper, first_diff_boot = bootstrap_slots("first", "differences")
    betasq_lower, betasq_upper, betasq_boot = bootstrap_slots("betasq", "shares")
    betasq_rank_lower, betasq_rank_upper, betasq_rank_boot = bootstrap_slots("betasq", "ranks")
    betasq_diff_lower, betasq_diff_upper, betasq_diff_boot = bootstrap_slots(
        "betasq", "differences"
    )
    pratt_lower, pratt_upper, pratt_boot = bootstrap_slots("pratt", "shares")
    pratt_rank_lower, pratt_rank_upper, pratt_rank_boot = bootstrap_slots("pratt", "ranks")
    pratt_diff_lower, pratt_diff_upper, pratt_diff_boot = bootstrap_slots("pratt", "differences")
    genizi_lower, genizi_upper, genizi_boot = bootstrap_slots("genizi", "shares")
    genizi_rank_lower, genizi_rank_upper, genizi_rank_boot = bootstrap_slots("genizi", "ranks")
    genizi_diff_lower, genizi_diff_upper, genizi_diff_boot = bootstrap_slots(
        "genizi", "differences"
    )
    car_lower, car_upper, car_boot = bootstrap_slots("car", "shares")
    car_rank_lower, car_rank_upper, car_rank_boot = bootstrap_slots("car", "ranks")
    car_diff_lower, car_diff_upper, car_diff_boot = bootstrap_slots("car", "differences")

    @property
    def bse(self) -> pd.Series:
        """The bootstrap standard errors of the first metric reported, which names the Series.

        Those of all metrics are in the `bse` of `boot_relimp`'s result.
        """
        return self._boot.bse[self._estimate.selected[0]]

    @property
    def rank_intervals(self) -> pd.DataFrame:
        """Like `to_frame`, for the ranks."""
        return self._frame("ranks")

    @property
    def diff_intervals(self) -> pd.DataFrame:
        """Like `to_frame`, for the share of `term` less that of `other`."""
        return self._frame("differences")

    def dominance(self) -> DominanceResults:
        """The sample's dominance analysis, with its `reproducibility` in the resamples."""
        return self._boot.dominance()

    # These three always show the bootstrap's intervals, and so take no conf_int.
    def to_frame(self) -> pd.DataFrame:  # type: ignore[override]
        """The intervals of the shares: the columns metric, term, level, estimate, lower, upper."""
        return self._frame("shares")

    def summary(  # type: ignore[override]
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The intervals of each metric, and of its differences.

        Parameters
        ----------
        top
            How many intervals each table shows; None shows all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
            It prints as text, and exports to other formats.
        """
        shares, notes = self.to_frame(), []
        if self._estimate.shown.ranks:
            shares["ranks"] = rank_ranges(self.rank_intervals)
        parts = [("Shares", shares, ["term"])]
        if self._estimate.shown.differences and len(self._terms()) > 1:
            differences = self.diff_intervals
            apart = (differences["lower"] > 0) | (differences["upper"] < 0)
            differences[""] = apart.map({True: "*", False: ""})
            parts.append(("Differences", differences, ["term", "other"]))
            notes.append("A star marks a difference whose interval excludes 0.")
        tables = []
        for title, frame, keys in parts:
            for metric, rows in frame.groupby("metric", sort=False):
                if title == "Shares":
                    aids = pd.DataFrame(
                        percent_and_sign(self._estimate, str(metric)), self._terms()
                    )
                    rows = rows.join(aids, on="term")
                if self._estimate.shown.sort:
                    key = abs if len(keys) > 1 else None
                    rows = rows.sort_values("estimate", key=key, ascending=False, kind="stable")
                shown, cut = leading_rows(
                    rows.drop(columns="metric").set_index(keys), top, title.lower(), "each frame"
                )
                formats = share_formats(self._estimate, shown) | {"level": "g"}
                tables.append(Table.of_frame(shown, formats, f"{title}: {metric}"))
                notes += [note for note in cut if note not in notes]
        levels = ", ".join(f"{100 * level:g}%" for level in self._estimate.levels)
        summary = bootstrap_summary(
            self._estimate.boot, levels, self._estimate.method, tables, notes
        )
        return self._presented(summary, labels, digits)

    def plot(  # type: ignore[override]
        self,
        ax: "Axes | None" = None,
        *,
        metric: Metric | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
    ) -> "Axes":
        """Sorted bars with the intervals of the highest level.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        metric
            The one metric to draw; by default all.
        top
            How many terms to show; None shows all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        estimate = self._estimate
        only: Any = estimate.selected[0] if len(estimate.selected) == 1 else None
        alpha, method = 1 - max(estimate.levels), estimate.method
        return self._boot.plot(
            ax, alpha=alpha, method=method, metric=metric or only, top=top, labels=labels
        )

    def _limits(self, alpha: float, of: str = "shares") -> NoReturn:
        raise InputError("a bootstrap's intervals are in to_frame() and diff_intervals")

    @property
    def _boot(self) -> BootstrapResults:
        return BootstrapResults(self._estimate.boot)

    def _frame(self, of: Quantity) -> pd.DataFrame:
        method = self._estimate.method
        frames = [
            self._boot.to_frame(alpha=1 - level, method=method, of=of).assign(level=level)
            for level in self._estimate.levels
        ]
        frame = pd.concat(frames).sort_index(kind="stable")
        return frame[frame["metric"].isin(self._estimate.selected)].reset_index(drop=True)


@figures_of.register
def _(results: BootEvalResults, alpha: float, method: IntervalMethod | None) -> Figures:
    """The intervals are those that were evaluated, at their highest level."""
    estimate = estimate_of(results)
    figures = share_figures(estimate.boot, 1 - max(estimate.levels), estimate.method)
    return replace(figures, usual=estimate.selected)
