"""The labelled path of a Relevance-Causal selection."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.causal.criterion import criterion
from pycare.causal.diagnostics import EQUAL_NOISE, STANDARDISED
from pycare.causal.forward import N_SCREENED, Path, Settings, Step, select_forward
from pycare.causal.relevance import Candidates
from pycare.core.errors import DataUnavailableError, InputError, listing
from pycare.core.options import check_count, check_fraction
from pycare.core.progress import progress
from pycare.core.types import FloatArray
from pycare.design.sample import Sample
from pycare.report.legacy import SampleResults
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.streams import Rng, as_stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_MATRIX_SHOWN = 8
_HEADINGS = {
    "loo_mse": "LOO MSE",
    "loo_change": "change",
    "mean_c": "mean C",
    "relevance_term": "R term",
    "causal_term": "C term",
    "score": "score",
    "margin": "margin",
    "runner_up": "runner-up",
    "variance_ratio": "var / var(y)",
}


@dataclass(frozen=True, eq=False, repr=False)
class RCResults(SampleResults):
    """The outcome of `RC.fit`."""

    _settings: Settings
    _path: Path
    _criteria: FloatArray
    _fingerprint: FloatArray  # each column's sd ratio and correlation with the response
    _y_scale: float
    _standardised: bool

    @classmethod
    def _of(
        cls, sample: Sample, data: Candidates, settings: Settings, path: Path, standardised: bool
    ) -> "RCResults":
        fingerprint, units = _fingerprint(data), data.units[path.columns]
        sd_ratio, rho = fingerprint[:, path.columns]
        criteria = criterion(units @ units.T, rho[:, None], rho, sd_ratio)
        return cls(sample, settings, path, criteria, fingerprint, data.y_scale, standardised)

    @property
    def selected(self) -> list[Hashable]:
        """The labels, in the order of selection."""
        return self._sample.take(self._path.columns).tolist()

    @property
    def path(self) -> pd.DataFrame:
        """A row for each step, indexed by the selected label.

        loo_mse is the leave-one-out error so far, and loo_change its change. mean_c is the mean
        criterion; relevance_term and causal_term are the two normalised parts of the score, and
        margin its lead over the runner_up. The initial pair's two rows share these values.
        variance_ratio is the column's variance over the response's.
        """
        steps, n = pd.DataFrame(self._path.steps, columns=Step._fields), self.nobs or 0
        errors = np.append((n / (n - 1)) ** 2, steps["error"]) * self._y_scale**2
        rivals = self._sample.take(steps["runner_up"].clip(lower=0).to_numpy())
        columns = {
            "step": np.arange(1, len(steps) + 1),
            "loo_mse": errors[1:],
            "loo_change": np.diff(errors),
            **{name: steps[name].to_numpy(np.float64) for name in Step._fields[2:-1]},
            "runner_up": np.where(steps["runner_up"] >= 0, rivals.to_numpy(object), None),
            "variance_ratio": self._fingerprint[0, self._path.columns] ** -2,
        }
        return pd.DataFrame(columns, self._sample.take(self._path.columns))

    @property
    def criteria(self) -> pd.DataFrame:
        """C(row, column, response) among the selected: positive if the column looks a cause."""
        names = self._sample.take(self._path.columns)
        return pd.DataFrame(
            self._criteria, names.rename("given"), names.rename("judged"), copy=True
        )

    @property
    def flagged(self) -> list[Hashable]:
        """Selected members of the initial pair that add no relevance to the other."""
        idle = np.intersect1d(self._path.columns, self._path.idle).astype(np.intp)
        return self._sample.take(idle).tolist()

    def stability(
        self, n_resamples: int = 100, *, fraction: float = 0.8, rng: Rng = None
    ) -> pd.Series:
        """How often each column is selected in subsamples of this `fraction` of the rows.

        The most frequent come first. Rows are drawn without replacement, since a repeated row
        would flatter the leave-one-out error.
        """
        design, stream = self._sample.design, as_stream(rng)
        x, y = design.exog.to_numpy(), design.endog
        if not np.allclose(_fingerprint(Candidates.of(x, y)), self._fingerprint, 1e-10, 1e-12):
            raise DataUnavailableError("X has changed since the fit: fit again")
        size = round(len(y) * check_fraction("fraction", fraction, closed=False))
        if size < len(self._path.steps) + 2:
            raise InputError(
                f"subsamples of {size} rows are too few to select {len(self._path.steps)} columns: "
                "raise fraction, or lower k"
            )
        counts = np.zeros(x.shape[1])
        for _ in progress(range(check_count("n_resamples", n_resamples)), "subsampling"):
            rows = stream.choice(len(y), size, replace=False)
            if np.ptp(y[rows]) > 0:
                counts[select_forward(Candidates.of(x[rows], y[rows]), self._settings).columns] += 1
        frequency = pd.Series(counts / n_resamples, self._sample.names, name="frequency")
        return frequency.sort_values(ascending=False, kind="stable")

    def to_frame(self) -> pd.DataFrame:
        """`path`."""
        return self.path

    def summary(self, *, top: int | None = 25) -> Summary:
        """The settings, the first `top` steps (None for all), and C among the first selected."""
        search = "exhaustive" if self._settings.exhaustive else f"screened to {N_SCREENED}"
        facts = self._sample.facts() | {
            "No. candidates": self._fingerprint.shape[1],
            "Causal weight": self._settings.causal_weight,
            "Start": "pair" if self._path.paired else "single",
            "Pair search": search if self._path.paired else "none",
        }
        table, notes = leading_rows(
            self.path[list(_HEADINGS)].rename(columns=_HEADINGS), top, "steps"
        )
        formats = dict.fromkeys(_HEADINGS.values(), ".3f") | {"LOO MSE": ".4g", "change": "+.3g"}
        tables = [Table.of_frame(table, formats | {"mean C": ".3g", "var / var(y)": ".3g"})]
        if len(self._path.steps) > 1:
            shown = self.criteria.iloc[:_MAX_MATRIX_SHOWN, :_MAX_MATRIX_SHOWN]
            title = "C(given, judged, response): positive if the column looks like a cause"
            tables.append(Table.of_frame(shown, dict.fromkeys(shown, ".3g"), title))
        return Summary("Relevance-Causal Selection", facts, tables, notes + self._notes())

    def plot(self, ax: "Axes | None" = None, *, top: int | None = 25) -> "Axes":
        """The two weighted parts of the score, for the first `top` steps (None for all)."""
        path = self.path.iloc[: None if top is None else check_count("top", top)]
        ax, rows = axes_or_new(ax, height=height_of_rows(len(path) + 2)), np.arange(len(path))
        causal = self._settings.causal_weight * path["causal_term"].fillna(0)
        relevance = path["score"] - causal
        ax.barh(rows, relevance, color=COLOURS[0], label="relevance")
        ax.barh(rows, causal, left=relevance, color=COLOURS[4], label="causal criterion")
        label_rows(ax, [f"{step}. {name}" for name, step in path["step"].items()])
        ax.set(xlabel="Score, relative to the other candidates of its step", xlim=(0, 1))
        ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
        return ax

    def _notes(self) -> list[str]:
        notes = [f"Warning: {STANDARDISED}."] * self._standardised + [EQUAL_NOISE]
        if self._path.paired:
            notes.append("The first two columns were chosen as a pair, and share its score.")
        if self.flagged:
            notes.append(
                f"In the pair, {listing(self.flagged)} adds no relevance to the other member and "
                'may be pure noise: compare start="single".'
            )
        for reason in dict.fromkeys(self._path.skipped.values()):
            columns = np.array([j for j, why in self._path.skipped.items() if why == reason])
            notes.append(f"Skipped ({reason}): {listing(self._sample.take(columns))}.")
        notes.append(
            "The terms are rescaled at each step, so scores do not compare across steps. Tests of "
            "a selected regression would be invalid, and none is shown: see stability()."
        )
        return notes

    def _headline(self) -> str:
        return f"{listing(self.selected, most=5)} of {self._fingerprint.shape[1]} candidates"


def _fingerprint(data: Candidates) -> FloatArray:
    return np.array([data.sd_ratio, data.units @ data.y])
