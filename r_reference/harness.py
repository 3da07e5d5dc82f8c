"""What a parity case is, and how it is run, recorded and read back."""

import hashlib
import json
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pycare
from pycare.core.types import FloatArray
from pycare.rbridge.code import source
from pycare.rbridge.session import RFailedError, evaluate, versions
from pycare.rbridge.twins import TOLERANCE, Output, floats, listed, outputs_of
from r_reference.formulas import awkward_frame

HERE = Path(__file__).parent
PACKAGES = (
    *("care", "corpcor", "crossval", "fdrtool", "GeneNet", "relaimpo", "sda"),
    *("domir", "dominanceanalysis", "glmm.hp", "lme4", "MuMIn", "rdacca.hp", "vegan"),
    *("mitools", "survey", "survival", "yhat"),
)
_PRELUDE = "y <- d[[1]]; X <- data.matrix(d[-1]); w <- seq_along(y) %% 5 + 0.5"

Answers = dict[str, FloatArray] | str  # text is R's error message


class Inputs(NamedTuple):
    """R has the same four names."""

    d: pd.DataFrame
    y: pd.Series
    X: pd.DataFrame
    w: FloatArray


def input_path(name: str) -> Path:
    embedded = Path(pycare.datasets.__file__).parent / "data" / f"{name}.csv"
    return embedded if embedded.exists() else HERE / "inputs" / f"{name}.csv"


def read_input(name: str) -> pd.DataFrame:
    if name == "awkward":  # a file would lose its factors' levels
        return awkward_frame()
    return pd.read_csv(input_path(name)).drop(columns="Province", errors="ignore")


@dataclass(frozen=True, eq=False)
class Case:
    """`python` returns results, which bring their own tolerances, or a dict like R's list."""

    name: str
    data: str
    r: str
    python: Callable[[Inputs], Any]
    tolerance: float = TOLERANCE

    @property
    def packages(self) -> list[str]:
        return [package for package in PACKAGES if f"{package}::" in self.r]

    def inputs(self) -> Inputs:
        d = read_input(self.data)
        return Inputs(d, d.iloc[:, 0], d.iloc[:, 1:], np.arange(1, len(d) + 1) % 5 + 0.5)

    @cached_property
    def result(self) -> Any:
        with warnings.catch_warnings(action="ignore", category=pycare.PycareWarning):
            return self.python(self.inputs())

    @cached_property
    def outputs(self) -> list[Output]:
        if isinstance(self.result, Mapping):
            return [Output(k, ours, f"fit${k}", self.tolerance) for k, ours in self.result.items()]
        with warnings.catch_warnings(action="ignore", category=pycare.PycareWarning):
            return [output for output in outputs_of(self.result) if output.in_r]

    @property
    def code(self) -> str:
        own = source("rc.R") if re.search(r"\b(rc|criterion)\(", self.r) else ""
        return f"{own}{_PRELUDE}\nfit <- {{{self.r}}}"

    @cached_property
    def digest(self) -> str:
        path = input_path(self.data)
        table = path.read_text("utf-8") if path.exists() else read_input(self.data).to_csv()
        asked = [self.code, [output.in_r for output in self.outputs], table]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()

    @property
    def record_path(self) -> Path:
        return HERE / "records" / f"{self.name}.json"

    def run_in_r(self) -> Answers:
        try:
            code = f"{self.code}\n{listed(self.outputs)}"
            found = evaluate(code, {"d": read_input(self.data)}, self.packages)
        except RFailedError as error:
            return str(error)
        return {each.name: floats(values) for each, values in zip(self.outputs, found, strict=True)}

    def record(self) -> None:
        answers = self.run_in_r()
        lines = {"hash": self.digest, "versions": versions(self.packages)}
        if isinstance(answers, str):
            lines["error"] = answers
        else:
            lines |= {f"answer {name}": values.tolist() for name, values in answers.items()}
        body = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in lines.items())
        self.record_path.write_text(f"{{\n{body}\n}}\n", "utf-8")

    def read_record(self) -> dict[str, Any]:
        if not self.record_path.exists():
            raise LookupError(f"{self.name} has no record: run python -m r_reference.record")
        record = json.loads(self.record_path.read_text("utf-8"))
        if record["hash"] != self.digest:
            raise LookupError(
                f"the record of {self.name} is stale: run python -m r_reference.record"
            )
        return record

    def recorded(self) -> Answers:
        record = self.read_record()
        return record.get("error") or {
            o.name: np.array(record[f"answer {o.name}"]) for o in self.outputs
        }

    def disagreements(self, answers: Answers) -> list[str]:
        if isinstance(answers, str):
            return [f"R failed: {answers}"]
        return [
            f"{output.name} is off by {gap:.2g}"
            for output in self.outputs
            if not (gap := output.difference(answers[output.name]))
            <= output.allowance(answers[output.name])
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class Difference(Case):
    """One number on which pycare departs from R on purpose; `check` shows that it is right.

    Without a check, the input is invalid: pycare raises an error where R returns a number.
    """

    what: str
    check: Callable[[Inputs], float] | None
    how: str = ""

    @cached_property
    def result(self) -> float | pycare.InputError:
        try:
            return float(Case.result.func(self))
        except pycare.InputError as error:
            return error

    @cached_property
    def outputs(self) -> list[Output]:
        ours = np.nan if isinstance(self.result, Exception) else self.result
        return [Output("value", ours, "fit", self.tolerance, has_units=True)]
