"""The functions and constants of R that a formula may use.

An argument has R's name, in lower case and with underscores for dots. A function with a `state`
argument gets the same dict for the fitted rows and for new ones.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.limits import check_memory
from pycare.core.types import FloatArray
from pycare.formula import bases, factors
from pycare.formula.operators import arithmetic
from pycare.formula.vectors import (
    State,
    Value,
    flag,
    kind_of,
    logicals,
    numbers,
    recycled,
    texts,
    vector,
    whole_number,
)

_QUARTILES = (0, 0.25, 0.5, 0.75, 1)


def _in_common_kind(*values: Value) -> list[pd.Series]:
    """Text if any is text, logical if all are, and otherwise numbers."""
    kinds = {kind_of(value) for value in values}
    if "factor" in kinds:
        raise InputError("R would take a factor's codes here: use as.character() or as.integer()")
    if "text" in kinds:
        return [texts(value) for value in values]
    if kinds == {"logical"} or all(vector(value).dtype.kind in "iu" for value in values):
        return [vector(value) for value in values]
    return [pd.Series(numbers(value)) for value in values]


def _combine(*values: Value) -> pd.Series:
    return pd.concat(_in_common_kind(*values), ignore_index=True)


def _cbind(*values: Value) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(map(numbers, recycled(*values)), 1)))


def _ifelse(test: Value, yes: Value, no: Value, *, state: State) -> pd.Series:
    test, yes, no = recycled(logicals(test), yes, no)
    # As in R, a branch that is never taken has no say in the kind of the result.
    takes_yes, takes_no = state.setdefault("taken", (test.any(), (~test).any()))
    if (takes_yes or not test.any()) and (takes_no or test.all()) and takes_yes != takes_no:
        yes = no = yes if takes_yes else no
    yes, no = _in_common_kind(yes, no)
    return yes.where(test.fillna(False).astype(bool), no).where(test.notna())


def _as_numeric(x: Value) -> pd.Series:
    """A factor gives its codes, and text that is no number is missing, as in R."""
    x, kind = vector(x), kind_of(x)
    if kind == "factor":
        return (x.cat.codes.astype(np.float64) + 1).where(x.notna())
    return pd.Series(numbers(pd.to_numeric(x, errors="coerce") if kind == "text" else x))


def _log(x: Value, base: Value = None) -> pd.Series:
    if base is None:
        return arithmetic(np.log, x)
    exact = {(2.0,): np.log2, (10.0,): np.log10}.get(tuple(numbers(base)))
    return arithmetic(exact, x) if exact else arithmetic(np.divide, _log(x), _log(base))


def _round(x: Value, digits: Value = 0) -> pd.Series:
    """The nearer of the two neighbours as stored, so that 0.15 gives 0.1; a tie goes to even."""
    values, unit = numbers(x), 10.0 ** min(whole_number(digits, "digits"), 300)
    steps = np.floor(values * unit)
    below, above = steps / unit, np.ceil(values * unit) / unit
    excess = (values - below) - (above - values)
    goes_up = (excess > 0) | ((excess == 0) & (steps % 2 == 1))
    return pd.Series(np.where(np.abs(steps) < 1e15, np.where(goes_up, above, below), values))


def _sequence(start: Value, to: Value, by: Value = 1) -> pd.Series:
    first, last, step = (numbers(value).item() for value in (start, to, by))
    if not step or not 0 <= (last - first) / step < np.inf:
        raise InputError(f"steps of {step:g} do not lead from {first:g} to {last:g}")
    count = int((last - first) / step + 1e-10) + 1
    check_memory(count, "the sequence", "use longer steps")
    return pd.Series(np.clip(first + step * np.arange(count), min(first, last), max(first, last)))


def _parallel(strict: np.ufunc, skipping: np.ufunc, /, *values: Value, na_rm: Value = False) -> Any:
    return reduce(partial(arithmetic, skipping if flag(na_rm, "na.rm") else strict), values)


def _summary(
    statistic: Callable[[FloatArray], Any], /, x: Value, *, na_rm: Value = False, state: State
) -> pd.Series:
    """New rows get the statistic of the fitted ones; R would compute it again from them."""
    if not state:
        values = numbers(x)
        state["value"] = statistic(values[~np.isnan(values)] if flag(na_rm, "na.rm") else values)
    return vector(state["value"])


def _quantile(
    x: Value, probs: Value = _QUARTILES, na_rm: Value = False, *, state: State
) -> pd.Series:
    return _summary(partial(np.quantile, q=numbers(probs)), x, na_rm=na_rm, state=state)


def _elementwise(function: np.ufunc) -> Callable[[Value], pd.Series]:
    return lambda x: arithmetic(function, x)


_SAME_IN_NUMPY = "abs cos exp expm1 floor log10 log1p log2 sign sin sqrt tan tanh trunc"

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _elementwise(getattr(np, name)) for name in _SAME_IN_NUMPY.split()},
    "asin": _elementwise(np.arcsin),
    "atan": _elementwise(np.arctan),
    "ceiling": _elementwise(np.ceil),
    "log": _log,
    "round": _round,
    "pmin": partial(_parallel, np.minimum, np.fmin),
    "pmax": partial(_parallel, np.maximum, np.fmax),
    "mean": partial(_summary, np.mean),
    "median": partial(_summary, np.median),
    "sd": partial(_summary, partial(np.std, ddof=1)),
    "var": partial(_summary, partial(np.var, ddof=1)),
    "quantile": _quantile,
    # These are Python's functions too, which are given the complete rows only.
    "min": partial(_summary, np.min, na_rm=True),
    "max": partial(_summary, np.max, na_rm=True),
    "sum": partial(_summary, np.sum, na_rm=True),
    "I": lambda x: x,
    "offset": lambda x: pd.Series(numbers(x)),
    "c": _combine,
    "cbind": _cbind,
    "seq": _sequence,
    "ifelse": _ifelse,
    "is.na": lambda x: vector(x).isna().astype("boolean"),
    "as.numeric": _as_numeric,
    "as.integer": lambda x: arithmetic(np.trunc, _as_numeric(x)),
    "as.character": lambda x: texts(x),
    "factor": factors.factor,
    "as.factor": factors.as_factor,
    "ordered": factors.ordered,
    "as.ordered": factors.ordered,
    "relevel": factors.relevel,
    "cut": factors.cut,
    "scale": bases.scale,
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
}
CONSTANTS: dict[str, Value] = {
    "TRUE": True,
    "FALSE": False,
    "T": True,
    "F": False,
    "NA": pd.NA,
    "NaN": np.nan,
    "Inf": np.inf,
    "NULL": None,
    "pi": np.pi,
}
