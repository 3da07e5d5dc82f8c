"""What each result supplies for its twin in R: the code to run, the outputs, and the object.

The R expressions read R's answer as ``fit``, and the data as ``X`` and ``y``.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import FloatArray
from pycare.rbridge.session import as_r, call, evaluate, exclusive, robjects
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


class Rerun(NamedTuple):
    """R code that holds no text of the user's: that is in `inputs`, as data."""

    code: str
    inputs: Mapping[str, Any]
    packages: tuple[str, ...] = ()
    outputs: tuple[Output, ...] = ()  # of the model, beside those of the result
    caveat: str | None = None

    def then(self, code: str, inputs: Mapping[str, Any], *packages: str) -> "Rerun":
        """This code followed by more."""
        return self._replace(
            code=f"{self.code}\n{code}".strip(),
            inputs={**self.inputs, **inputs},
            packages=self.packages + packages,
        )


class NoTwinError(Exception):
    """R's packages cannot do this analysis."""


@singledispatch
def rerun_of(results: object) -> Rerun:
    raise InputError(
        f"R has no counterpart of {type(results).__name__}: compare takes CAR, CAT, slm, sda, "
        "refit, cross-validation, fdr, relative-importance and bootstrap results"
    )


def arguments(**options: object) -> str:
    """Numbers and flags as further R arguments; None leaves R its default."""
    given = {name.strip("_").replace("_", "."): v for name, v in options.items() if v is not None}
    return "".join(f", {name} = {literal(value)}" for name, value in given.items())


def seeding(seed: RSeed | None, what: str) -> str:
    if seed is None:
        raise InputError(f"R can repeat {what} only if it was seeded with rng=RSeed(...)")
    return f"set.seed({seed.seed})"


def literal(value: Any) -> str:
    return str(value).upper() if isinstance(value, bool) else repr(float(value)).removesuffix(".0")


@exclusive
def to_r(results: Any) -> Any:
    """The rpy2 object that R would have made, for R's own ``predict``, ``print`` and ``plot``.

    Parameters
    ----------
    results
        Those of `CAR`, `slm`, a refit, a cross-validation, `fdrtool`, relative importance or its
        bootstrap; or a DataFrame, a Series or an array.

    Returns
    -------
    rpy2 object
        Of the class that R's function returns, which for a bootstrap is ``booteval.relimp``. Plain
        data become a data frame, a vector or a matrix.

    References
    ----------
    Gautier, L. *rpy2: R in Python*. https://rpy2.github.io

    Examples
    --------
    >>> import pandas as pd
    >>> from pycare.rbridge import from_r, to_r
    >>> list(to_r(pd.DataFrame({"dose": [1.5, 3.0]})).rclass)
    ['data.frame']
    """
    converted, converter = object_of(results), robjects().default_converter
    with converter.context():  # rpy2's classes consult the active converter as they are built
        return converter.rpy2py(converted)


@singledispatch
def object_of(results: object) -> Any:
    if isinstance(results, pd.DataFrame | pd.Series | np.ndarray):
        return as_r(results)
    raise InputError(f"R has no counterpart of {type(results).__name__}: convert its to_frame()")
