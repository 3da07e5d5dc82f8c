"""Relative-importance results under the names of R's slots."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import pandas as pd

from pycare.importance.bootstrap import BootstrapResults, Quantity
from pycare.importance.metrics import Metric
from pycare.importance.results import RelativeImportanceResults
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.intervals import IntervalMethod

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_SIZES_SHOWN = 6


class Shown(NamedTuple):
    ranks: bool
    differences: bool
    sort: bool = False


def _slots(metric: str) -> tuple[Any, Any, Any]:
    def slot(field: str) -> property:
        def get(results: "RelimpResults") -> pd.Series:
            if metric not in results._decompose.metrics:
                raise AttributeError(f"{metric} was not computed: add it to type")
            return getattr(results, field)[metric]

        return property(get, doc=f"The {metric} column of `{field}`.")

    return slot("importance"), slot("ranks"), slot("differences")


@dataclass(frozen=True, eq=False, repr=False)
class RelimpResults(RelativeImportanceResults):
    """`RelativeImportanceResults` with R's names as well, from `calc_relimp`."""

    _shown: Shown

    lmg, lmg_rank, lmg_diff = _slots("lmg")
    pmvd, pmvd_rank, pmvd_diff = _slots("pmvd")
    last, last_rank, last_diff = _slots("last")
    first, first_rank, first_diff = _slots("first")
    betasq, betasq_rank, betasq_diff = _slots("betasq")
    pratt, pratt_rank, pratt_diff = _slots("pratt")
    genizi, genizi_rank, genizi_diff = _slots("genizi")
    car, car_rank, car_diff = _slots("car")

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
        return float(self._association.deviations[-1] ** 2)

    @property
    def ave_coeffs(self) -> pd.DataFrame:
        """`average_coefficients` under R's labels: 1X, 2Xs, ... or 1group, 2groups, ..."""
        frame = self.average_coefficients
        unit = "X" if len(frame) == len(frame.columns) else "group"
        return frame.set_axis([f"{k}{unit}{'s' * (k > 1)}" for k in frame.columns], axis=1)

    def summary(self, *, top: int | None = 25) -> Summary:
        """The shares of the `top` terms (None for all), and ranks and differences as asked."""
        order, more = self._order()[:top], []
        if self._shown.ranks:
            ranks = self.ranks.iloc[order]
            more.append(Table.of_frame(ranks, dict.fromkeys(ranks, "g"), "Ranks"))
        if self._shown.differences:
            among = self._labels[order]
            pairs = self.differences.query(
                "term in @among and other in @among", local_dict={"among": among}
            )
            more.append(Table.of_frame(pairs, title="Differences"))
        if "lmg" in self._decompose.metrics and len(self._labels) <= _MAX_SIZES_SHOWN:
            averages = self.ave_coeffs
            title = "Average coefficients by model size"
            more.append(Table.of_frame(averages, dict.fromkeys(averages, ".4g"), title))
        return self._summary(top, more)


@dataclass(frozen=True, eq=False, repr=False)
class BootEvalResults(RelimpResults):
    """The estimates of `RelimpResults` with their intervals, from `booteval_relimp`."""

    _boot: BootstrapResults
    _method: IntervalMethod
    _levels: tuple[float, ...]
    _selected: tuple[str, ...]

    @property
    def bse(self) -> pd.Series:
        """The bootstrap standard errors of the first metric reported, which names the Series.

        Those of all metrics are in the `bse` of `boot_relimp`'s result.
        """
        return self._boot.bse[self._selected[0]]

    @property
    def rank_intervals(self) -> pd.DataFrame:
        """Like `to_frame`, for the ranks."""
        return self._frame("ranks")

    @property
    def diff_intervals(self) -> pd.DataFrame:
        """Like `to_frame`, for the share of `term` less that of `other`."""
        return self._frame("differences")

    def to_frame(self) -> pd.DataFrame:
        """The intervals of the shares: the columns metric, term, level, estimate, lower, upper."""
        return self._frame("shares")

    def summary(self, *, top: int | None = 25) -> Summary:
        """The first `top` intervals (None for all) of each metric, and of its differences."""
        shares, notes = self.to_frame(), []
        if self._shown.ranks:
            limits = self.rank_intervals[["lower", "upper"]].to_numpy()
            shares["ranks"] = [f"{low:.3g} to {high:.3g}" for low, high in limits]
        parts = [("Shares", shares, ["term"])]
        if self._shown.differences and len(self._labels) > 1:
            differences = self.diff_intervals
            apart = (differences["lower"] > 0) | (differences["upper"] < 0)
            differences[""] = apart.map({True: "*", False: ""})
            parts.append(("Differences", differences, ["term", "other"]))
            notes.append("A star marks a difference whose interval excludes 0.")
        tables = []
        for title, frame, keys in parts:
            for metric, rows in frame.groupby("metric", sort=False):
                if self._shown.sort:
                    key = abs if len(keys) > 1 else None
                    rows = rows.sort_values("estimate", key=key, ascending=False, kind="stable")
                shown, cut = leading_rows(
                    rows.drop(columns="metric").set_index(keys), top, title.lower(), "each frame"
                )
                tables.append(Table.of_frame(shown, {"level": "g"}, f"{title}: {metric}"))
                notes += [note for note in cut if note not in notes]
        levels = ", ".join(f"{100 * level:g}%" for level in self._levels)
        return self._boot._summary(levels, self._method, tables, notes)

    def plot(
        self, ax: "Axes | None" = None, *, metric: Metric | None = None, top: int | None = 25
    ) -> "Axes":
        """Sorted bars with the intervals of the highest level."""
        only: Any = self._selected[0] if len(self._selected) == 1 else None
        alpha = 1 - max(self._levels)
        return self._boot.plot(ax, alpha=alpha, method=self._method, metric=metric or only, top=top)

    def remove_data(self) -> Self:
        """A small copy without the data."""
        return replace(super().remove_data(), _boot=self._boot.remove_data())

    def _frame(self, of: Quantity) -> pd.DataFrame:
        frames = [
            self._boot.to_frame(alpha=1 - level, method=self._method, of=of).assign(level=level)
            for level in self._levels
        ]
        frame = pd.concat(frames).sort_index(kind="stable")
        return frame[frame["metric"].isin(self._selected)].reset_index(drop=True)
