"""How often a column is among the top k of a half-sample, beside how often noise gets there."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.limits import check_resamples
from pycare.core.options import check_count, check_fraction
from pycare.core.progress import progress
from pycare.core.types import Data, FloatArray
from pycare.design.observations import Observations
from pycare.report.labels import GivenLabels
from pycare.report.plots import COLOURS, ranked_bars
from pycare.report.results import Estimate, Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.schemes import Permutations
from pycare.resampling.streams import Rng, as_stream
from pycare.selection.recipe import Recipe, cluster_codes, count_clusters

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_TIE = 1e-9  # identical columns get scores that differ by rounding, far less than this


@dataclass(frozen=True, eq=False)
class Stability(Estimate):
    method: str
    k: int
    n_resamples: int
    n_clusters: int | None
    frequency: FloatArray
    largest_in_noise: FloatArray  # the largest frequency under each permuted response

    @property
    def threshold(self) -> float:
        """Under pure noise, the response's own largest frequency exceeds it once in 20."""
        ordered = np.sort(self.largest_in_noise)
        return float(ordered[ceil(0.95 * (len(ordered) + 1)) - 1])


def stability(
    estimate: Estimate,
    recipe: Recipe,
    k: int | None,
    n_resamples: int,
    fraction: float,
    rng: Rng,
    clusters: Data,
) -> Stability:
    design, stream = estimate.design.get(), as_stream(rng)
    data, codes = design.data.of_positive_weight(), cluster_codes(design, clusters)
    p, size = data.x.shape[1], _subsample_size(data, fraction)
    k = min(20, ceil(p / 2)) if k is None else check_count("k", k, 1, p)
    n_resamples = check_resamples("n_resamples", n_resamples)

    def frequencies(responses: Observations) -> FloatArray:
        resamples = recipe.subsamples(responses, size, codes).counts(stream, n_resamples)
        steps = progress(resamples, "subsampling", n_resamples)
        subsamples = (responses.rows(np.flatnonzero(drawn)) for (drawn,) in steps)
        places = sum(top_places(recipe.strengths(each), k) for each in subsamples)
        return np.divide(places, n_resamples)

    copies = recipe.with_permutations(data, Permutations(data.y, data.covariates, codes), stream)
    observed, *permuted = np.vstack([*map(frequencies, copies)])
    return Stability(
        estimate.schema,
        estimate.design,
        method=recipe.method,
        k=k,
        n_resamples=n_resamples,
        n_clusters=count_clusters(codes),
        frequency=observed,
        largest_in_noise=np.max(permuted, axis=1),
    )


def _subsample_size(data: Observations, fraction: float) -> int:
    size = round(len(data) * check_fraction("fraction", fraction, closed=False))
    least = 3 + data.covariate_columns.shape[1]
    if not least <= size < len(data):
        raise InputError(f"a subsample needs {least} to {len(data) - 1} rows, not {size}")
    return size


def top_places(strengths: FloatArray, k: int) -> FloatArray:
    """1 for each row's k strongest columns. Those that tie for the last places share them."""
    last = np.partition(strengths, -k, axis=1)[:, [-k]]
    above = strengths > last * (1 + _TIE)
    tied = ~above & (strengths >= last * (1 - _TIE))
    shares = (k - above.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    # A column without strength, as when the subsample's response is constant, has no place.
    return above + (tied & (strengths > 0)) * shares


class StabilityResults(Results[Stability]):
    """How often each column ranks high in subsamples, from the `stability` of CAR or CAT."""

    @property
    def frequency(self) -> pd.Series:
        """The share of subsamples that have each column in their top k, in column order."""
        names = self._estimate.schema.names
        return pd.Series(self._estimate.frequency, names, name="frequency", copy=True)

    @property
    def threshold(self) -> float:
        """The 95% point of the largest frequency that a permuted response reaches."""
        return self._estimate.threshold

    @property
    def names(self) -> list[Hashable]:
        """The labels of the columns above `threshold`, the most frequent first."""
        frame = self.to_frame()
        return frame.index[frame["stable"]].tolist()

    def to_frame(self) -> pd.DataFrame:
        """A row for each column, the most frequent first: frequency, and whether it is stable."""
        frequency = self.frequency.sort_values(ascending=False, kind="stable")
        return frequency.to_frame().assign(stable=frequency > self.threshold)

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The set-up, the threshold and the most frequent columns.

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
        record = self._estimate
        facts = record.schema.facts() | {
            "Clusters": record.n_clusters or "none",
            "Subsamples": record.n_resamples,
            "Top k": record.k,
            "Threshold": self.threshold,
            "Stable columns": len(self.names),
        }
        table, notes = leading_rows(self.to_frame(), top, "predictors")
        notes += record.schema.notes_on_covariates
        notes.append(
            f"{len(record.largest_in_noise)} permuted copies of the response were ranked in the "
            "same way. Under pure noise, any column exceeds the threshold in at most 1 study of 20."
        )
        if self.threshold == 1:
            notes.append("Noise reaches a frequency of 1, so nothing can exceed it: lower k.")
        tables = [Table.of_frame(table, {"frequency": ".2f"})]
        summary = Summary(f"{record.method} Stability", facts, tables, notes)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
    ) -> "Axes":
        """Bars of the highest frequencies, and the threshold.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many bars to draw; None for all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        title = f"Share of subsamples with the column in their top {self._estimate.k}"
        ax = ranked_bars(self.to_frame()["frequency"], ax, top, title, self._labeller(labels))
        ax.axvline(self.threshold, color=COLOURS[1], label="what noise reaches (95%)")
        ax.set_xlim(0, 1.01)
        ax.legend(loc="lower right", framealpha=0.9, edgecolor="none")
        return ax

    def _headline(self) -> str:
        return f"{len(self.names)} stable columns, threshold {self.threshold:.2f}"
