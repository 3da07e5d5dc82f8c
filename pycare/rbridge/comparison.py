"""A user's own analysis, rerun in R."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.rbridge.embedded import exclusive
from pycare.rbridge.outputs import outputs_of, r_answers
from pycare.rbridge.reruns import NoTwinError, rerun_of
from pycare.rbridge.session import RFailedError, versions
from pycare.report.legacy import LegacyResults as Results
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows
from pycare.report.summary import Summary
from pycare.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KNOWN = (
    'Known differences are listed in the manual, "Differences from R" (vignettes/differences.md).'
)
_Row = tuple[str, float, float, bool | None]  # output, difference, tolerance, passed


@exclusive
def compare(results: Results) -> "Comparison":
    """Rerun an analysis in R, and compare every output.

    R starts from the data and the formula as you gave them, and builds its own model.

    It takes the results of `CAR`, `slm`, a refit, `fdrtool` and relative importance, and those of
    a bootstrap or a cross-validation that `RSeed` seeded. It raises `BridgeError` if rpy2, R or a
    package is missing; if R itself fails on the data, the report does not pass.
    """
    nobs, kind = getattr(results, "nobs", None), type(results).__name__
    try:
        rerun = rerun_of(results)
    except NoTwinError as reason:
        return Comparison(kind, nobs, (), versions([]), "", f"R cannot do this: {reason}")
    outputs, message = [*rerun.outputs, *outputs_of(results)], None
    rows: list[_Row] = []
    try:
        answers = r_answers(rerun.code, rerun.inputs, rerun.packages, outputs)
    except RFailedError as error:
        answers, message = {}, f"R failed: {error}"
    for output in outputs:
        if output.name in answers:
            gap, allowed = (
                output.difference(answers[output.name]),
                output.allowance(answers[output.name]),
            )
            rows.append((output.name, gap, allowed, gap <= allowed))
        else:
            rows.append((output.name, np.nan, np.nan, None if output.in_r is None else False))
    used = versions(rerun.packages)
    return Comparison(kind, nobs, tuple(rows), used, rerun.code, message, rerun.caveat)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Results):
    """The report of `compare`."""

    _kind: str
    _nobs: int | None
    _rows: tuple[_Row, ...]
    _versions: Mapping[str, str]
    _code: str
    _failure: str | None
    _caveat: str | None = None

    @property
    def passed(self) -> bool:
        """Whether R ran, and every output that it has is within its tolerance."""
        return self.message is None

    @property
    def unchecked(self) -> list[str]:
        """The outputs that R does not have."""
        return [name for name, _, _, passed in self._rows if passed is None]

    @property
    def message(self) -> str | None:
        """Why the report does not pass: R's own message, or the outputs that differ."""
        differing = ", ".join(name for name, _, _, passed in self._rows if passed is False)
        reason = self._failure or (differing and f"R differs in {differing}")
        return f"{reason.rstrip('.')}. {_KNOWN}" if reason else None

    @property
    def versions(self) -> dict[str, str]:
        """Of R, and of the packages that were used."""
        return dict(self._versions)

    @property
    def r_call(self) -> str:
        """The R code that ran. The data reached it as values, under the names that it uses."""
        return self._code

    @property
    def nobs(self) -> int | None:
        """That of the compared result."""
        return self._nobs

    def to_frame(self) -> pd.DataFrame:
        """The columns output, max_abs_diff, tolerance and passed, which is NA if unchecked."""
        frame = pd.DataFrame(self._rows, columns=["output", "max_abs_diff", "tolerance", "passed"])
        return frame.astype({"max_abs_diff": float, "tolerance": float, "passed": "boolean"})

    def summary(self) -> Summary:
        """The verdict, the versions, each output, and the R call."""
        facts = {"Result": self._kind, "Verdict": self._verdict()}
        table = self.to_frame().set_index("output")
        words = {True: "passed", False: "FAILED", None: "unchecked"}
        table["passed"] = [words[passed] for *_, passed in self._rows]
        formats = dict.fromkeys(["max_abs_diff", "tolerance"], ".1e")
        tables = [Table.of_frame(table.rename(columns={"passed": "status"}), formats)]
        notes = [note for note in (self.message, self._caveat) if note]
        if self.unchecked:
            notes.append("R does not have the unchecked outputs.")
        if self._code:
            notes.append(
                "The R call: "
                + "; ".join(
                    line.strip() for line in self._code.splitlines() if not line.startswith("#")
                ).replace("{;", "{")
            )
        return Summary("Comparison with R", facts | self.versions, tables, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each checked output's difference beside its tolerance, on a log scale."""
        frame = self.to_frame().dropna()
        ax, rows = axes_or_new(ax, height=height_of_rows(len(frame) + 1)), np.arange(len(frame))
        ax.set_xscale("log")
        ax.plot(frame["tolerance"], rows, "|", color="0.3", markersize=12, label="tolerance")
        gaps = frame["max_abs_diff"].clip(frame["tolerance"] * 1e-8, frame["tolerance"] * 1e12)
        ax.plot(gaps, rows, "o", color=COLOURS[0], label="largest difference from R")
        label_rows(ax, frame["output"])
        ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
        return ax

    def __bool__(self) -> bool:
        return self.passed

    def _headline(self) -> str:
        checked = f"{len(self._rows) - len(self.unchecked)} outputs checked"
        return f"{self._verdict()}, {checked}, {len(self.unchecked)} unchecked"

    def _verdict(self) -> str:
        return ("passed" if self.passed else "FAILED") + " (arithmetic only)" * bool(self._caveat)
