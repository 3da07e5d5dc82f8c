"""The R code that repeats an analysis, and leaves its answer in ``fit``."""

from functools import singledispatch
from typing import Any

from pycare.core.errors import InputError
from pycare.rbridge.models import Rerun
from pycare.resampling.streams import RSeed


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
