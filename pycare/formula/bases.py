"""R's scale, poly, bs and ns. Each keeps what it learnt, so that new rows are treated alike."""

import numpy as np
import pandas as pd

from pycare.core.errors import AssumptionWarning, InputError, warn
from pycare.core.types import FloatArray
from pycare.formula.vectors import State, Value, flag, kind_of, numbers, whole_number


def scale(x: Value, center: Value = True, scale: Value = True, *, state: State) -> pd.Series:
    values = numbers(x)
    if not state:
        present = _present(values)
        centre = _setting(center, present.mean(), 0)
        spread = np.sqrt(np.sum((present - centre) ** 2) / max(len(present) - 1, 1))
        state |= {"centre": centre, "unit": _setting(scale, spread, 1)}
    return pd.Series((values - state["centre"]) / state["unit"])


def poly(x: Value, degree: Value = 1, *, raw: Value = False, state: State) -> pd.DataFrame:
    from formulaic.transforms import poly as orthogonal_polynomials

    values, highest = numbers(x), whole_number(degree, "the degree", 1)
    if not state:
        present = _present(values)
        _check_width(highest, len(values) if flag(raw, "raw") else len(np.unique(present)) - 1)
        # The basis is the same in any units, and in these its recurrence loses no digits.
        state |= {"centre": present.mean(), "unit": present.std(), "recurrence": {}}
    if flag(raw, "raw"):
        return _numbered(values[:, None] ** np.arange(1, highest + 1))
    standardised = (values - state["centre"]) / state["unit"]
    return _numbered(orthogonal_polynomials(standardised, highest, _state=state["recurrence"]))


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
    """B-splines. Beyond the boundary, the outermost polynomials go on."""
    values, order = numbers(x), whole_number(degree, "the degree", 1) + 1
    first = int(not flag(intercept, "intercept"))
    if not state:
        state["knots"] = _knots(values, df, knots, boundary_knots, order, order - first)
    low, high = state["knots"][[0, -1]]
    if ((values < low) | (values > high)).any():
        warn(f"bs() is extrapolated beyond its knots at {low:g} and {high:g}", AssumptionWarning)
    return _numbered(_b_splines(state["knots"], order, values)[:, first:])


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
    values, first = numbers(x), int(not flag(intercept, "intercept"))
    if not state:
        state["knots"] = _knots(values, df, knots, boundary_knots, 4, 2 - first)
    every, boundary = state["knots"], state["knots"][[0, -1]]
    inside = np.clip(values, *boundary)
    slopes = _b_splines(every, 4, inside, derivative=1)
    basis = _b_splines(every, 4, inside) + (values - inside)[:, None] * slopes
    curvatures = _b_splines(every, 4, boundary, derivative=2)
    straight = np.linalg.qr(curvatures[:, first:].T, mode="complete").Q[:, 2:]
    return _numbered(basis[:, first:] @ straight)


def _knots(
    values: FloatArray, df: Value, knots: Value, boundary: Value, order: int, least_df: int
) -> FloatArray:
    """The inner knots, by default at quantiles, between repeats of the boundary knots."""
    present = _present(values)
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


def _setting(option: Value, estimate: float, neutral: float) -> float:
    """TRUE asks for the estimate, FALSE for none, and a number stands for itself."""
    if kind_of(option) == "logical":
        return estimate if flag(option, "center and scale") else neutral
    return numbers(option).item()


def _present(values: FloatArray) -> FloatArray:
    present = values[~np.isnan(values)]
    if not len(present) or np.isinf(present).any():
        raise InputError("there is an infinite value" if len(present) else "every value is missing")
    return present


def _check_width(width: int, most: int) -> None:
    if width > most:
        raise InputError(f"{width} columns are asked for, but the values allow only {most}")


def _numbered(columns: FloatArray) -> pd.DataFrame:
    return pd.DataFrame(np.asarray(columns), columns=range(1, columns.shape[1] + 1))
