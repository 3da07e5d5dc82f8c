"""Each output of a result beside its place in R's answer, for `compare` and the parity cases.

The R expressions read R's answer as ``fit``, and the data as ``X`` and ``y``.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from pycare.core.types import FloatArray
from pycare.rbridge.session import evaluate
from pycare.rbridge.vectors import floats

TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Output:
    name: str
    ours: Any
    in_r: str | None  # None if R does not have it
    tolerance: float = TOLERANCE
    has_units: bool = False

    def allowance(self, theirs: FloatArray) -> float:
        """The tolerance is relative to R's largest value; to at least 1 if there are no units."""
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0 if self.has_units else 1)
        return self.tolerance * float(largest)

    def difference(self, theirs: FloatArray) -> float:
        """The largest; infinite if the lengths differ, or only one side has a number."""
        ours = np.asarray(self.ours, dtype=np.float64).ravel(order="F")
        if ours.shape != theirs.shape:
            return np.inf
        differ = ~((ours == theirs) | np.isnan(ours) & np.isnan(theirs))
        gaps = np.abs(ours[differ] - theirs[differ])
        return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))


def r_answers(
    code: str, inputs: Mapping[str, Any], packages: Iterable[str], outputs: Iterable[Output]
) -> dict[str, FloatArray]:
    """Run code that leaves ``fit``, and read the outputs that R has."""
    expressions = {output.name: output.in_r for output in outputs if output.in_r}
    answers = evaluate(f"{code}\nlist({', '.join(expressions.values())})", inputs, packages)
    return dict(zip(expressions, map(floats, answers), strict=True))


@singledispatch
def outputs_of(results: object) -> list[Output]:
    raise TypeError(f"R has no counterpart of {type(results).__name__}")
