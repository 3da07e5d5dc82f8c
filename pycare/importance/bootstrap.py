"""Bootstrapped shares and their confidence intervals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np
import pandas as pd

from pycare.core.errors import DataUnavailableError, InputError, ResamplingWarning, warn
from pycare.core.options import check_choice, check_count, check_fraction
from pycare.core.types import FloatArray, IntArray
from pycare.importance.metrics import Metric, differences_of, ranks_of
from pycare.importance.plots import plot_shares
from pycare.importance.resample import (
    Replicates,
    bootstrap,
    jackknife_influence,
    regression_influence,
    warn_if_noisy,
)
from pycare.importance.shares import Shares
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.intervals import IntervalMethod, interval
from pycare.resampling.streams import Rng, RSeed, as_stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Quantity = Literal["shares", "ranks", "differences"]
DERIVED: dict[str, Callable[[FloatArray], FloatArray]] = {
    "shares": np.asarray,
    "ranks": ranks_of,
    "differences": differences_of,
}


def run_bootstrap(estimate: Shares, n_resamples: int, fixed: bool, rng: Rng) -> "BootstrapResults":
    n_resamples = check_count("the number of resamples", n_resamples, 2)
    z, weights = _standardised_rows(estimate, fixed)
    replicates = bootstrap(
        z, weights, estimate._decompose, n_resamples, as_stream(rng), fixed=fixed
    )
    singular = n_resamples - len(replicates.shares)
    cause = f"{singular} of {n_resamples} resamples were singular (few rows, or a rare level)"
    if len(replicates.shares) < 2:
        raise InputError(f"{cause}: use fewer terms, or fixed=True")
    if singular:
        warn(f"{cause}, and were dropped", ResamplingWarning)
    seed = rng if isinstance(rng, RSeed) else None
    return BootstrapResults(*estimate._estimate(), replicates, n_resamples, fixed, seed)


def _standardised_rows(estimate: Shares, fixed: bool) -> tuple[FloatArray, FloatArray | None]:
    design, moments = estimate._sample.design, estimate._association.moments
    if moments is None:
        raise DataUnavailableError("a bootstrap needs the rows of data")
    if design.bootstrap_obstacle:
        raise InputError(f"there is no bootstrap for this fit: {design.bootstrap_obstacle}")
    moments.check_unchanged()
    x = moments.scaling.standardise(design.exog.to_numpy())
    z = np.hstack([x, moments.rows.y_scaling.standardise(design.endog[:, None])])
    z /= moments.rows.bessel
    if fixed and design.weights is not None:  # a row of weight 0 has no residual to offer
        return z[design.weights > 0], design.weights[design.weights > 0]
    return z, design.weights


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapResults(Shares):
    """Resampled shares, from `RelativeImportanceResults.bootstrap` or `boot_relimp`.

    Methods take `alpha`, which is 1 less the level, and `method`: ``"percentile"``, ``"basic"``,
    ``"normal"`` or ``"bca"``.
    """

    _replicates: Replicates
    _n_resamples: int
    _fixed: bool
    _seed: RSeed | None
    _known_influence: FloatArray | None = None
    _offers: tuple[bool, bool] = (True, True)  # ranks and differences, to booteval_relimp

    @property
    def n_resamples(self) -> int:
        """How many resamples were drawn."""
        return self._n_resamples

    @property
    def n_singular(self) -> int:
        """How many of them were singular, and so dropped."""
        return self._n_resamples - len(self._replicates.shares)

    @property
    def replicates(self) -> pd.DataFrame:
        """A row for each usable resample, and a column for each metric and term."""
        shares = self._replicates.shares
        return pd.DataFrame(
            shares.reshape(len(shares), -1), columns=self._index("shares"), copy=True
        )

    @property
    def bse(self) -> pd.DataFrame:
        """The bootstrap standard errors, terms x metrics."""
        return self._by_term(self._replicates.shares.std(axis=0, ddof=1))

    def conf_int(
        self, alpha: float = 0.05, *, method: IntervalMethod = "percentile", of: Quantity = "shares"
    ) -> pd.DataFrame:
        """The columns lower and upper, indexed by metric and term.

        `of` may also be ``"differences"``, or ``"ranks"``, whose intervals are always percentiles.
        """
        return self._intervals(alpha, method, of)[["lower", "upper"]]

    def to_frame(
        self, *, alpha: float = 0.05, method: IntervalMethod = "percentile", of: Quantity = "shares"
    ) -> pd.DataFrame:
        """`conf_int` in tidy form: the columns metric, term, level, estimate, lower and upper."""
        frame = self._intervals(alpha, method, of)
        frame.insert(0, "level", 1 - alpha)
        return frame.reset_index()

    def summary(
        self, *, alpha: float = 0.05, method: IntervalMethod = "percentile", top: int | None = 25
    ) -> Summary:
        """The intervals of the shares and ranks of the `top` terms (None for all)."""
        shares, ranks = self._intervals(alpha, method, "shares"), self.conf_int(alpha, of="ranks")
        shares["ranks"] = [f"{low:.3g} to {high:.3g}" for low, high in ranks.to_numpy()]
        shares.insert(1, "std err", self.bse.to_numpy().T.ravel())
        tables = []
        for metric in self._decompose.metrics:
            ordered = shares.loc[metric].sort_values("estimate", ascending=False, kind="stable")
            table, notes = leading_rows(ordered.rename(columns={"estimate": metric}), top, "terms")
            tables.append(Table.of_frame(table))
        return self._summary(f"{100 * (1 - alpha):g}%", method, tables, notes)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        alpha: float = 0.05,
        method: IntervalMethod = "percentile",
        metric: Metric | None = None,
        top: int | None = 25,
    ) -> "Axes":
        """Sorted bars with intervals for the `top` terms (None for all), for one metric or all."""
        limits = self._limits(alpha, method, "shares")
        caption = f"{100 * (1 - alpha):g}% bootstrap intervals ({method})"
        return plot_shares(self, limits, caption, ax, metric, top)

    def remove_data(self) -> Self:
        """A small copy without the data, with the influence values of BCa computed first."""
        known = replace(self, _known_influence=self._influence)
        return Shares.remove_data(known)

    @cached_property
    def _influence(self) -> FloatArray:
        if self._known_influence is not None:
            return self._known_influence
        if self._replicates.counts is None:
            return jackknife_influence(*_standardised_rows(self, self._fixed), self._decompose)
        return regression_influence(self._replicates.counts, self._replicates.shares)

    def _index(self, of: str) -> pd.MultiIndex:
        items = (self._pairs() if of == "differences" else self._labels).to_frame(index=False)
        metrics = self._metric_labels().to_frame(index=False)
        return pd.MultiIndex.from_frame(metrics.merge(items, how="cross"))

    def _intervals(self, alpha: float, method: IntervalMethod, of: Quantity) -> pd.DataFrame:
        check_choice("of", of, DERIVED)
        lower, upper = self._limits(alpha, method, of).reshape(2, -1)
        columns = {"estimate": DERIVED[of](self._shares).ravel(), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, self._index(of))

    def _limits(
        self, alpha: float, method: IntervalMethod, of: str, order: IntArray | slice = slice(None)
    ) -> FloatArray:
        """(lower, upper) x metrics x items, with the terms in this order."""
        alpha = check_fraction("alpha", alpha, closed=False)
        check_choice("method", method, get_args(IntervalMethod))
        method = "percentile" if of == "ranks" else method

        def flat(shares: FloatArray) -> FloatArray:
            return DERIVED[of](shares[..., order]).reshape(len(shares), -1)

        estimate, replicates = flat(self._shares[None])[0], flat(self._replicates.shares)
        influence = flat(self._influence) if method == "bca" else None
        if method == "bca" and self._replicates.counts is not None and np.ptp(replicates) > 0:
            warn_if_noisy(self._replicates.counts)
        limits = interval(method, estimate, replicates, alpha, influence)
        return limits.reshape(2, len(self._shares), -1)

    def _summary(self, level: str, method: str, tables: list[Table], notes: list[str]) -> Summary:
        facts = self._facts() | {
            "Resamples": self._n_resamples,
            "Regressors": "fixed" if self._fixed else "random",
            "Intervals": f"{level} {method}",
        }
        notes = notes + self._notes()
        if self.n_singular:
            notes.append(f"{self.n_singular} singular resamples were dropped.")
        if method == "bca" and self._replicates.counts is None:
            notes.append(
                "The BCa acceleration is from the jackknife: there are too many rows, or too few "
                "resamples, to estimate it by regression as R does."
            )
        notes.append(
            "Shares such as lmg cannot be negative, so an interval above 0 is no test of an effect."
        )
        return Summary("Relative Importance: Bootstrap", facts, tables, notes)

    def _headline(self) -> str:
        return f"{self._n_resamples} resamples, {super()._headline()}"
