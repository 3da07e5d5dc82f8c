"""Labelled false discovery rates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

import numpy as np
import pandas as pd

from pycare.core.errors import FdrWarning, InputError, listing, warn
from pycare.core.options import check_choice, check_fraction
from pycare.core.types import Data, FloatArray, Missing
from pycare.design.arguments import as_vector
from pycare.fdr.fit import CutoffMethod, Rates, Statistic, estimate_rates, sizes_of
from pycare.fdr.mixture import criticism_scores
from pycare.fdr.nulls import ScaledNull
from pycare.report.labels import GivenLabels, Names
from pycare.report.plots import COLOURS, axes_or_new
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RANGES = {"normal": (-np.inf, np.inf), "correlation": (-1, 1), "pvalue": (0, 1)}
_AXIS_LABELS = {"normal": "|z|", "correlation": "|r|", "pvalue": "1 − p"}


@dataclass(frozen=True, eq=False)
class FdrEstimate:
    rates: Rates
    labels: pd.Index

    @property
    def nobs(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.rates.x)))


def labelled_rates(rates: Rates, labels: pd.Index) -> "FdrResults":
    for warning in rates.warnings:
        warn(warning, FdrWarning)
    return FdrResults(FdrEstimate(rates, labels))


class FdrResults(Results[FdrEstimate]):
    """False discovery rates under a fitted null, from `fdrtool` or `CARResults.fdr`."""

    @property
    def nobs(self) -> int:
        """The number of statistics that are not missing."""
        return self._estimate.nobs

    @property
    def statistic(self) -> str:
        """``"normal"``, ``"correlation"`` or ``"pvalue"``."""
        return self._estimate.rates.statistic

    @property
    def pval(self) -> pd.Series:
        """p-values under the fitted null, two-sided for scores and correlations."""
        return self.to_frame()["pval"]

    @property
    def qval(self) -> pd.Series:
        """Tail-area false discovery rates."""
        return self.to_frame()["qval"]

    @property
    def lfdr(self) -> pd.Series:
        """Local false discovery rates: the chance that a statistic of this size is null."""
        return self.to_frame()["lfdr"]

    @property
    def eta0(self) -> float:
        """The estimated share of null statistics."""
        return self._estimate.rates.fit.eta0

    @property
    def param(self) -> pd.Series:
        """cutoff, N_cens, eta0, eta0_SE, then sd and sd_SE or kappa and kappa_SE, as in R."""
        fit = self._estimate.rates.fit
        cutoff = 1 - fit.cutoff if self.statistic == "pvalue" else fit.cutoff
        param = {"cutoff": cutoff, "N_cens": fit.n_kept, "eta0": fit.eta0, "eta0_SE": fit.eta0_se}
        if isinstance(fit.null, ScaledNull):
            param |= {fit.null.parameter: fit.null.scale, f"{fit.null.parameter}_SE": fit.scale_se}
        return pd.Series(param, name="param", dtype=float)

    def to_frame(self) -> pd.DataFrame:
        """A row for each statistic, in the order given: statistic, pval, qval, lfdr."""
        rates = self._estimate.rates
        values = np.column_stack([rates.x, rates.pvalues, rates.qvalues, rates.local])
        return pd.DataFrame(
            values, self._estimate.labels.copy(), ["statistic", "pval", "qval", "lfdr"]
        )

    def summary(
        self, *, top: int | None = 10, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The fitted null and the most significant statistics.

        Parameters
        ----------
        top
            How many statistics to list; None for all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
        """
        rates, fit = self._estimate.rates, self._estimate.rates.fit
        facts = {
            "Statistic": self.statistic,
            "No. statistics": self.nobs,
            "Cut-off method": rates.cutoff_method,
            "Cut-off": self.param["cutoff"],
            "Used for the null": fit.n_kept,
            "Fitted null": "uniform",
            "eta0": f"{fit.eta0:.4f} (SE {fit.eta0_se:.2g})",
            "q < 0.05": np.count_nonzero(rates.qvalues < 0.05),
            "Local fdr < 0.2": np.count_nonzero(rates.local < 0.2),
        }
        notes = [f"Warning: {warning}." for warning in rates.warnings]
        if isinstance(fit.null, ScaledNull):
            scale = f"{fit.null.parameter} = {fit.null.scale:.4g}"
            facts["Fitted null"] = f"{scale} (SE {fit.scale_se:.2g})"
            notes.append(
                f"Each p-value is the larger of the fitted null's ({scale}) and the method's own."
                if rates.bounded
                else f"All columns use the fitted null ({scale}), not the theoretical one. If it "
                "is the narrower, a q-value can be below the theoretical p-value."
            )
        if self.nobs < len(rates.x):
            facts["Missing"] = len(rates.x) - self.nobs
        order = np.argsort(-sizes_of(rates.x, rates.statistic), kind="stable")[: self.nobs]
        table, shown = leading_rows(self.to_frame().iloc[order], top, "statistics")
        formats = {"statistic": ".4g", "pval": ".3g", "qval": ".3g", "lfdr": ".3g"}
        summary = Summary(
            "False Discovery Rates", facts, [Table.of_frame(table, formats)], shown + notes
        )
        return self._presented(summary, labels, digits)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The histogram with its null and alternative parts, and both fdr curves below it.

        Parameters
        ----------
        ax
            The axes whose space the two panels share; by default those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The upper panel.
        """
        return plot_mixture(self._estimate.rates, ax)

    def _names(self) -> Names:
        return Names(others=self._estimate.labels)

    def _headline(self) -> str:
        found = np.count_nonzero(self._estimate.rates.qvalues < 0.05)
        return f"{self.nobs} statistics, eta0 = {self.eta0:.3f}, {found} with q < 0.05"


def fit_fdr(
    x: Data, statistic: Statistic, cutoff_method: CutoffMethod, pct0: float, missing: Missing
) -> FdrResults:
    check_choice("statistic", statistic, get_args(Statistic))
    check_choice("cutoff_method", cutoff_method, get_args(CutoffMethod))
    check_fraction("pct0", pct0)
    if (statistic, cutoff_method) == ("pvalue", "locfdr"):
        raise InputError("cutoff_method 'locfdr' is not for p-values: use 'fndr' or 'pct0'")
    values, labels = read_statistics(x, statistic, missing)
    return labelled_rates(estimate_rates(values, statistic, cutoff_method, pct0), labels)


def read_statistics(x: Data, statistic: Statistic, missing: Missing) -> tuple[FloatArray, pd.Index]:
    check_choice("missing", missing, ("raise", "drop"))
    values, _ = as_vector(np.atleast_1d(x) if np.isscalar(x) else x, "x")
    labels = x.index if isinstance(x, pd.Series | pd.DataFrame) else pd.RangeIndex(len(values))
    absent = np.isnan(values)
    if absent.all():
        raise InputError("x is empty: there are no statistics")
    if missing == "raise" and absent.any():
        raise InputError(f"x has missing values (NaN) at {listing(labels[absent])}")
    low, high = _RANGES[statistic]
    outside = (values < low) | (values > high)
    if outside.any():
        raise InputError(
            f"a {statistic.replace('pv', 'p-v')} lies in [{low}, {high}], but x is "
            f"{values[outside][0]:g} at {listing(labels[outside][:1])}"
        )
    return values, labels


def plot_mixture(rates: Rates, ax: "Axes | None", *, colour: bool = True) -> "Axes":
    inks = COLOURS if colour else ("0", "0.5", "0", "0")
    ax = axes_or_new(ax, height=5.4)
    below = _panel_below(ax)
    sizes = sizes_of(rates.x, rates.statistic)
    order = np.argsort(sizes)[: np.isfinite(sizes).sum()]
    sizes, local, qvalues = sizes[order], rates.local[order], rates.qvalues[order]

    heights, edges = np.histogram(sizes, 50, (0, sizes[-1] or 1), density=True)
    ax.stairs(heights, edges, fill=True, color="0.85", label="all statistics")
    grid = np.linspace(0, edges[-1], 400)
    null = rates.fit.eta0 * rates.fit.null.density(grid)
    ax.plot(grid, null, color=inks[0], label=f"null part (eta0 = {rates.fit.eta0:.3f})")
    # Each statistic belongs to the alternative with probability 1 - lfdr.
    alternative = np.histogram(sizes, edges, weights=1 - local)[0] / len(sizes) / np.diff(edges)
    ax.stairs(alternative, edges, color=inks[1], linewidth=1.5, label="alternative part")
    ax.set_ylabel("Density")
    ax.tick_params(labelbottom=False)
    ax.legend(frameon=False)

    shown = np.unique(np.minimum(np.searchsorted(sizes, grid), len(sizes) - 1))
    below.plot(sizes[shown], local[shown], color=inks[2], label="local fdr")
    below.plot(sizes[shown], qvalues[shown], "--", color=inks[3], label="q-value")
    below.set(xlabel=_AXIS_LABELS[rates.statistic], ylabel="fdr", ylim=(-0.03, 1.03))
    below.legend(frameon=False)
    return ax


def _panel_below(ax: "Axes") -> "Axes":
    cell = ax.get_subplotspec()
    if cell is None:  # axes that were placed by hand
        return axes_or_new(ax.inset_axes((0, -0.75, 1, 0.7), sharex=ax))
    halves = cell.subgridspec(2, 1, height_ratios=[10, 7])
    ax.set_subplotspec(halves[0])
    return axes_or_new(ax.figure.add_subplot(halves[1], sharex=ax))


def plot_criticism(pvalues: FloatArray, threshold: float) -> "Axes":
    ax, ordered = axes_or_new(None), np.sort(pvalues)
    ax.plot(ordered, criticism_scores(ordered), color=COLOURS[0])
    ax.axvline(threshold, color=COLOURS[1], label=f"threshold: {threshold:.3g}")
    ax.set(xlabel="p-value", ylabel="Higher criticism")
    ax.legend(frameon=False)
    return ax
