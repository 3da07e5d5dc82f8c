"""What each result supplies for its twin in R: the analysis, the outputs, and the object.

`compare` runs the analysis, and `write_script` writes it out. A new method registers two functions:

    @twin_of.register
    def _(results: CATResults) -> Twin:
        model = model_in_r(estimate_of(results).design.get())  # leaves y and X
        return model.then(f"fit <- {call('sda::catscore', ['X', 'factor(y)'], verbose=False)}")

    @outputs_of.register
    def _(results: CATResults) -> list[Output]:
        return [Output("scores", results.scores, "unclass(fit)")]

R code of more than a line or two is a function in functions.R.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import FloatArray
from pycare.rbridge import code
from pycare.rbridge.session import call
from pycare.resampling.streams import RSeed

TOLERANCE = 1e-10


def floats(vector: Any) -> FloatArray:
    """Any numbers as a flat array, column by column, with NaN for NA."""
    doubles = call("as.double", call("unclass", vector))
    return np.array(doubles.memoryview()) if len(doubles) else np.empty(0)


@dataclass(frozen=True, eq=False)
class Output:
    name: str
    ours: Any
    in_r: str | None  # None if R does not have it
    tolerance: float = TOLERANCE
    has_units: bool = False

    @property
    def values(self) -> FloatArray:
        """Ours, column by column as R holds them."""
        return np.asarray(self.ours, dtype=np.float64).ravel(order="F")

    def allowance(self, theirs: FloatArray) -> float:
        """The tolerance is relative to R's largest value; to at least 1 if there are no units."""
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0 if self.has_units else 1)
        return self.tolerance * float(largest)

    def difference(self, theirs: FloatArray) -> float:
        """The largest; infinite if the lengths differ, or only one side has a number."""
        ours = self.values
        if ours.shape != theirs.shape:
            return np.inf
        differ = ~((ours == theirs) | np.isnan(ours) & np.isnan(theirs))
        gaps = np.abs(ours[differ] - theirs[differ])
        return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))


@singledispatch
def outputs_of(results: object) -> list[Output]:
    """The parity cases use these too, with R code of their own."""
    return []


class Twin(NamedTuple):
    """An analysis in R, which reads the frame ``d`` and leaves its result as ``fit``."""

    data: pd.DataFrame  # of floats, flags, factors and text
    steps: tuple[str, ...] = ()
    outputs: tuple[Output, ...] = ()  # beside those of `outputs_of`
    model_outputs: tuple[Output, ...] = ()  # the response and columns, which a script leaves out
    caveat: str | None = None  # why the user's formula is not checked
    faults: tuple[str, ...] = ()  # where R is known to go wrong on these data
    segment: str | None = None  # the label that the steps read as ``segment``

    def then(self, *steps: str) -> "Twin":
        """These steps follow; empty ones are skipped."""
        return self._replace(steps=(*self.steps, *filter(None, steps)))

    def leaves(self, variable: str) -> bool:
        return any(step.startswith(f"{variable} <- ") for step in self.steps)

    def despite(self, *faults: str) -> "Twin":
        return self._replace(faults=(*self.faults, *faults))

    @property
    def code(self) -> str:
        """With the definitions of the functions of ours that it calls."""
        chosen = [] if self.segment is None else [f"segment <- {code.string(self.segment)}"]
        steps = "\n".join([*chosen, *self.steps])
        return "\n\n".join([*code.definitions_for(steps), steps])


class NoTwinError(InputError):
    """R's packages cannot do this analysis."""


@singledispatch
def twin_of(results: object) -> Twin:
    raise InputError(
        f"R has no counterpart of {type(results).__name__}: pass the result of CAR, CAT, RC, slm, "
        "sda, a refit, a cross-validation, fdr, relative importance, its bootstrap, segments or "
        "a network"
    )


def analysis_of(results: object) -> Twin:
    """The twin, with all its outputs."""
    twin = twin_of(results)
    return twin._replace(outputs=(*twin.outputs, *outputs_of(results)))


def listed(outputs: Iterable[Output]) -> str:
    """The R list of those that R has."""
    named = [
        f"{code.name(each.name.replace(' ', '_'))} = {each.in_r}" for each in outputs if each.in_r
    ]
    return code.call("list", named)


def seeding(seed: RSeed | None, what: str) -> str:
    if seed is None:
        raise InputError(f"R can repeat {what} only if it was seeded with rng=RSeed(...)")
    return f"set.seed({seed.seed})"
