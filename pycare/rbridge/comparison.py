"""A user's own analysis, rerun in R."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pycare.core.options import advice
from pycare.core.types import FloatArray
from pycare.rbridge.code import packages_in
from pycare.rbridge.session import RFailedError, evaluate, exclusive, versions
from pycare.rbridge.twins import NoTwinError, Output, analysis_of, floats, listed
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows
from pycare.report.results import Results
from pycare.report.summary import Summary
from pycare.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KNOWN = (
    'Known differences are listed in the manual, "Differences from R" (vignettes/differences.md).'
)


class Check(NamedTuple):
    output: str
    max_abs_diff: float
    tolerance: float
    passed: bool | None  # None if R does not have the output


@dataclass(frozen=True, eq=False)
class Verdict:
    """The record behind a `Comparison`."""

    kind: str
    nobs: int | None
    checks: tuple[Check, ...]
    versions: Mapping[str, str]
    code: str
    failure: str | None
    caveat: str | None = None
    faults: tuple[str, ...] = ()


@exclusive()
def compare(results: Results[Any]) -> "Comparison":
    """Rerun an analysis in R, and compare every output.

    R starts from the data and the formula as you gave them, and builds its own model. It runs
    the analysis that `write_script` writes.

    Parameters
    ----------
    results
        Those of `CAR`, `CAT`, `RC`, `slm`, `sda`, `sda_ranking`, a refit, `fdrtool`, relative
        importance, a network or segments, or of a bootstrap or a cross-validation that `RSeed`
        seeded.

    Returns
    -------
    Comparison
        Each output's largest difference from R. If R itself fails on the data, it does not pass.

    Raises
    ------
    BridgeError
        If rpy2, R or an R package is missing.

    References
    ----------
    R Core Team. *R: A Language and Environment for Statistical Computing*. R Foundation for
    Statistical Computing, Vienna.

    Examples
    --------
    >>> import pycare
    >>> data = pycare.datasets.load_diabetes()
    >>> results = pycare.CAR(data.iloc[:, 0], data.iloc[:, 1:]).fit()
    >>> pycare.rbridge.compare(results).passed
    True
    """
    nobs, kind = getattr(results, "nobs", None), type(results).__name__
    try:
        twin = analysis_of(results)
    except NoTwinError as reason:
        return Comparison(Verdict(kind, nobs, (), versions([]), "", f"R cannot do this: {reason}"))
    outputs, packages = [*twin.model_outputs, *twin.outputs], packages_in(twin.code)
    found, failure = "found" if twin.leaves("found") else listed(outputs), None
    try:
        values = evaluate(f"{twin.code}\n{found}", {"d": twin.data}, packages)
        asked = [output for output in outputs if output.in_r]
        answers = dict(zip(asked, map(floats, values), strict=True))
    except RFailedError as error:
        answers, failure = {}, f"R failed: {error}"
    checks = tuple(_check(output, answers.get(output)) for output in outputs)
    notes = failure, twin.caveat, twin.faults
    return Comparison(Verdict(kind, nobs, checks, versions(packages), twin.code, *notes))


def _check(output: Output, theirs: FloatArray | None) -> Check:
    if theirs is None:
        return Check(output.name, np.nan, np.nan, None if output.in_r is None else False)
    gap, allowed = output.difference(theirs), output.allowance(theirs)
    return Check(output.name, gap, allowed, gap <= allowed)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Results[Verdict]):
    """The report of `compare`."""

    @property
    def passed(self) -> bool:
        """Whether R ran, and every output that it has is within its tolerance."""
        return self.message is None

    @property
    def unchecked(self) -> list[str]:
        """The outputs that R does not have."""
        return [check.output for check in self._estimate.checks if check.passed is None]

    @property
    def message(self) -> str | None:
        """Why the report does not pass: R's message or what differs, and any known cause."""
        differing = [check.output for check in self._estimate.checks if check.passed is False]
        reason = self._estimate.failure
        if differing and not reason:
            reason = f"R differs in {', '.join(differing)}"
        if not reason:
            return None
        return " ".join([f"{reason.rstrip('.')}.", *self._estimate.faults, _KNOWN])

    @property
    def versions(self) -> dict[str, str]:
        """Of R, and of the packages that were used."""
        return dict(self._estimate.versions)

    @property
    def r_call(self) -> str:
        """The R code that ran. It reads the data as the frame ``d``."""
        return self._estimate.code

    def to_frame(self) -> pd.DataFrame:
        """The columns output, max_abs_diff, tolerance and passed, which is NA if unchecked."""
        frame = pd.DataFrame(self._estimate.checks, columns=Check._fields)
        return frame.astype({"max_abs_diff": float, "tolerance": float, "passed": "boolean"})

    def summary(self) -> Summary:
        """The verdict, the versions, and each output."""
        facts = {"Result": self._estimate.kind, "Verdict": self._verdict()}
        table = self.to_frame().set_index("output")
        words = {True: "passed", False: "FAILED", None: "unchecked"}
        table["passed"] = [words[check.passed] for check in self._estimate.checks]
        formats = dict.fromkeys(["max_abs_diff", "tolerance"], ".1e")
        tables = [Table.of_frame(table.rename(columns={"passed": "status"}), formats)]
        notes = [note for note in (self.message, self._estimate.caveat) if note]
        if self.unchecked:
            notes.append("R does not have the unchecked outputs.")
        if calls := re.findall(r"^ *(?:fit|run) <- ([\w.]+::[\w.]+)", self.r_call, re.MULTILINE):
            facts["R function"] = ", ".join(dict.fromkeys(calls))
        if self.r_call:
            notes.append(advice("The R code is in r_call.", "--r-script writes the R code out."))
        return Summary("Comparison with R", facts | self.versions, tables, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each checked output's difference beside its tolerance, on a log scale.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes
            The axes that were drawn on.
        """
        frame = self.to_frame().dropna()
        ax = axes_or_new(ax, height=height_of_rows(len(frame) + 1, frame["output"]))
        rows = label_rows(ax, frame["output"])
        ax.set_xscale("log")
        ax.plot(frame["tolerance"], rows, "|", color="0.3", markersize=12, label="tolerance")
        gaps = frame["max_abs_diff"].clip(frame["tolerance"] * 1e-8, frame["tolerance"] * 1e12)
        ax.plot(gaps, rows, "o", color=COLOURS[0], label="largest difference from R")
        ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
        return ax

    def __bool__(self) -> bool:
        return self.passed

    def _headline(self) -> str:
        checked = f"{len(self._estimate.checks) - len(self.unchecked)} outputs checked"
        return f"{self._verdict()}, {checked}, {len(self.unchecked)} unchecked"

    def _verdict(self) -> str:
        word = "passed" if self.passed else "FAILED"
        return f"{word} (arithmetic only)" if self._estimate.caveat else word
