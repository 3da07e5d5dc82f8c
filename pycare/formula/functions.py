"""The functions and constants of R that a formula may use.

An argument has R's name, in lower case and with underscores for dots. A function with a `state`
argument gets the same dict for the fitted rows and for new ones.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import AssumptionWarning, InputError, warn
from pycare.core.limits import check_memory
from pycare.core.types import FloatArray
from pycare.formula import factors, responses
from pycare.formula.vectors import (
    State,
    Value,
    arithmetic,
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
_TRUTH_OF_WORDS = dict.fromkeys(["TRUE", "True", "true", "T"], True)
_TRUTH_OF_WORDS |= dict.fromkeys(["FALSE", "False", "false", "F"], False)


def scale(x: Value, center: Value = True, scale: Value = True, *, state: State) -> pd.Series:
    values = numbers(x)
    if not state:
        present = _without_missing(values)
        centre = _scale_argument(center, present.mean(), 0)
        spread = np.sqrt(np.sum((present - centre) ** 2) / max(len(present) - 1, 1))
        state |= {"centre": centre, "unit": _scale_argument(scale, spread, 1)}
    return pd.Series((values - state["centre"]) / state["unit"])


def poly(x: Value, degree: Value = 1, *, raw: Value = False, state: State) -> pd.DataFrame:
    from formulaic.transforms import poly as orthogonal_polynomials

    values, highest = numbers(x), whole_number(degree, "the degree", 1)
    if not state:
        present = _without_missing(values)
        _check_width(highest, len(values) if flag(raw, "raw") else len(np.unique(present)) - 1)
        # The basis is the same in any units, and in these its recurrence loses no digits.
        state |= {"centre": present.mean(), "unit": present.std(), "recurrence": {}}
    if flag(raw, "raw"):
        return _as_matrix(values[:, None] ** np.arange(1, highest + 1))
    standardised = (values - state["centre"]) / state["unit"]
    return _as_matrix(orthogonal_polynomials(standardised, highest, _state=state["recurrence"]))


def bs(
    x: Value,
    df: Value = None,
    knots: Value = None,
    degree: Value = 3,
    intercept: Value = False,
    boundary_knots: Value = None,
    *,
    state: State,
) -> pd.DataFrame:
    """B-splines. Beyond the boundary knots, the outermost polynomials are extrapolated."""
    values, order = numbers(x), whole_number(degree, "the degree", 1) + 1
    first = 0 if flag(intercept, "intercept") else 1
    if not state:
        state["knots"] = _knots(values, df, knots, boundary_knots, order, order - first)
    low, high = state["knots"][[0, -1]]
    if ((values < low) | (values > high)).any():
        warn(f"bs() is extrapolated beyond its knots at {low:g} and {high:g}", AssumptionWarning)
    return _as_matrix(_b_splines(state["knots"], order, values)[:, first:])


def ns(
    x: Value,
    df: Value = None,
    knots: Value = None,
    intercept: Value = False,
    boundary_knots: Value = None,
    *,
    state: State,
) -> pd.DataFrame:
    """Natural cubic splines: the B-splines' combinations that are straight beyond the boundary."""
    values, first = numbers(x), 0 if flag(intercept, "intercept") else 1
    if not state:
        state["knots"] = _knots(values, df, knots, boundary_knots, 4, 2 - first)
    all_knots, boundary = state["knots"], state["knots"][[0, -1]]
    inside = np.clip(values, *boundary)
    slopes = _b_splines(all_knots, 4, inside, derivative=1)
    basis = _b_splines(all_knots, 4, inside) + (values - inside)[:, None] * slopes
    curvatures = _b_splines(all_knots, 4, boundary, derivative=2)
    straight = np.linalg.qr(curvatures[:, first:].T, mode="complete").Q[:, 2:]
    return _as_matrix(basis[:, first:] @ straight)


def _knots(
    values: FloatArray, df: Value, knots: Value, boundary: Value, order: int, least_df: int
) -> FloatArray:
    """The inner knots, by default at quantiles, between repeats of the boundary knots."""
    present = _without_missing(values)
    low, high = (present.min(), present.max()) if boundary is None else np.sort(numbers(boundary))
    inner = np.empty(0) if knots is None else np.sort(numbers(knots))
    if knots is None and df is not None:
        width = whole_number(df, "df", least_df)
        _check_width(width, len(values))
        shares = np.linspace(0, 1, width - least_df + 2)[1:-1]
        inner = np.quantile(present[(present >= low) & (present <= high)], shares)
    if not (low < high and ((inner > low) & (inner < high)).all()):
        raise InputError(
            f"the knots must lie strictly between {low:g} and {high:g}: lower df, or give knots"
        )
    return np.concatenate([np.full(order, low), inner, np.full(order, high)])


def _b_splines(knots: FloatArray, order: int, at: FloatArray, derivative: int = 0) -> FloatArray:
    from scipy.interpolate import BSpline

    return BSpline(knots, np.eye(len(knots) - order), order - 1)(at, nu=derivative)


def _scale_argument(option: Value, estimate: float, neutral: float) -> float:
    """TRUE asks for the estimate, FALSE for none, and a number stands for itself."""
    if kind_of(option) == "logical":
        return estimate if flag(option, "center and scale") else neutral
    return numbers(option).item()


def _without_missing(values: FloatArray) -> FloatArray:
    present = values[~np.isnan(values)]
    if not len(present) or np.isinf(present).any():
        raise InputError("there is an infinite value" if len(present) else "every value is missing")
    return present


def _check_width(width: int, most: int) -> None:
    if width > most:
        raise InputError(f"{width} columns are asked for, but the values allow only {most}")


def _as_matrix(columns: FloatArray) -> pd.DataFrame:
    return pd.DataFrame(np.asarray(columns), columns=range(1, columns.shape[1] + 1))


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
    # As in R, a branch that no row takes does not affect the kind of the result.
    outcomes = set(test.dropna().unique())
    outcomes |= state.setdefault("fitted outcomes", outcomes)
    if len(outcomes) == 1:
        yes = no = yes if True in outcomes else no
    yes, no = _in_common_kind(yes, no)
    return yes.where(test.fillna(False).astype(bool), no).where(test.notna())


def _as_numeric(x: Value) -> pd.Series:
    """A factor gives its codes, and text that is no number is missing, as in R."""
    x, kind = vector(x), kind_of(x)
    if kind == "factor":
        return (x.cat.codes.astype(np.float64) + 1).where(x.notna())
    return pd.Series(numbers(pd.to_numeric(x, errors="coerce") if kind == "text" else x))


def _as_logical(x: Value) -> pd.Series:
    """As in R, text and levels are missing unless they are one of R's words for true or false."""
    if kind_of(x) in ("number", "logical"):
        return logicals(x)
    return texts(x).astype(object).map(_TRUTH_OF_WORDS).astype("boolean")


def _log(x: Value, base: Value = None) -> pd.Series:
    if base is None:
        return arithmetic(np.log, x)
    exact = {(2.0,): np.log2, (10.0,): np.log10}.get(tuple(numbers(base)))
    return arithmetic(exact, x) if exact else arithmetic(np.divide, _log(x), _log(base))


def _round(x: Value, digits: Value = 0) -> pd.Series:
    """As in R, 0.15 gives 0.1, since it is stored as a little less; an exact tie goes to even."""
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


def _by_row(strict: np.ufunc, skipping: np.ufunc, /, *values: Value, na_rm: Value = False) -> Any:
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
    "pmin": partial(_by_row, np.minimum, np.fmin),
    "pmax": partial(_by_row, np.maximum, np.fmax),
    "mean": partial(_summary, np.mean),
    "median": partial(_summary, np.median),
    "sd": partial(_summary, partial(np.std, ddof=1)),
    "var": partial(_summary, partial(np.var, ddof=1)),
    "quantile": _quantile,
    # Python has these three too, so they skip gaps as any Python function in a formula does.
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
    "as.logical": _as_logical,
    "as.character": lambda x: texts(x),
    "factor": factors.factor,
    "as.factor": factors.as_factor,
    "ordered": factors.ordered,
    "as.ordered": factors.ordered,
    "relevel": factors.relevel,
    "cut": factors.cut,
    "scale": scale,
    "poly": poly,
    "bs": bs,
    "ns": ns,
    "normal_scores": responses.normal_scores_in_formula,
    "Surv": responses.survival_in_formula,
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
