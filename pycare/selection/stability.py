"""How often a column is among the top k of a half-sample, beside how often noise gets there."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.limits import check_resamples
from pycare.core.options import check_count, check_fraction
from pycare.core.progress import progress
from pycare.core.types import FloatArray
from pycare.design.sample import Sample, SampleEstimate
from pycare.report.labels import GivenLabels
from pycare.report.plots import COLOURS, ranked_bars
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.schemes import Scheme
from pycare.resampling.streams import Stream
from pycare.shrinkage.observations import Observations

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Stability(SampleEstimate):
    method: str
    k: int
    n_resamples: int
    frequency: FloatArray
    largest_in_noise: FloatArray  # the largest frequency under each permuted response

    @property
    def threshold(self) -> float:
        """Under pure noise, the response's own largest frequency exceeds it once in 20."""
        ordered = np.sort(self.largest_in_noise)
        return float(ordered[ceil(0.95 * (len(ordered) + 1)) - 1])


def subsample_size(data: Observations, fraction: float) -> int:
    size = round(len(data.y) * check_fraction("fraction", fraction, closed=False))
    least = 3 + (0 if data.covariates is None else data.covariates.shape[1])
    if not least <= size < len(data.y):
        raise InputError(f"a subsample needs {least} to {len(data.y) - 1} rows, not {size}")
    return size


def stability(
    sample: Sample,
    method: str,
    data: Observations,
    strengths: Callable[[Observations], FloatArray],
    scheme: Scheme,
    k: int | None,
    n_resamples: int,
    stream: Stream,
) -> Stability:
    """`data.y` holds the response, then at least 19 permuted copies.

    `strengths` ranks the columns of a subsample for each of them, as responses x columns.
    """
    k = checked_top(k, data.x.shape[1])
    frequencies = top_frequencies(data, strengths, scheme, k, n_resamples, stream)
    return Stability(sample, method, k, n_resamples, frequencies[0], frequencies[1:].max(axis=1))


def checked_top(k: int | None, p: int) -> int:
    return min(20, ceil(p / 2)) if k is None else check_count("k", k, 1, p)


def top_frequencies(
    data: Observations,
    strengths: Callable[[Observations], FloatArray],
    scheme: Scheme,
    k: int,
    n_resamples: int,
    stream: Stream,
) -> FloatArray:
    """The share of subsamples that have each column in their top k, responses x columns."""
    p, n_resamples = data.x.shape[1], check_resamples("n_resamples", n_resamples)
    counts = np.zeros((data.y.size // len(data.y), p))
    responses = np.arange(len(counts))[:, None]
    for (drawn,) in progress(scheme.counts(stream, n_resamples), "subsampling", n_resamples):
        found = strengths(data.rows(np.flatnonzero(drawn)))
        top = np.argpartition(found, p - k, axis=1)[:, p - k :]
        # A column without strength, as when the subsample's response is constant, has no place.
        counts[responses, top] += found[responses, top] > 0
    return counts / n_resamples


class StabilityResults(Results[Stability]):
    """How often each column ranks high in subsamples, from the `stability` of CAR or CAT."""

    @property
    def frequency(self) -> pd.Series:
        """The share of subsamples that have each column in their top k, in column order."""
        names = self._estimate.sample.names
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
        facts = record.sample.facts() | {
            "Subsamples": record.n_resamples,
            "Top k": record.k,
            "Threshold": self.threshold,
            "Stable columns": len(self.names),
        }
        table, notes = leading_rows(self.to_frame(), top, "predictors")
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
        ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1))
        return ax

    def _headline(self) -> str:
        return f"{len(self.names)} stable columns, threshold {self.threshold:.2f}"
