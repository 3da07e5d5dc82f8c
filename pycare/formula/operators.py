"""R's operators. A missing operand gives a missing result, unless the other decides it."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.limits import check_memory
from pycare.formula.vectors import (
    Value,
    kind_of,
    logicals,
    numbers,
    recycled,
    texts,
    whole_number,
)


def arithmetic(function: Callable[..., Any], /, *operands: Value) -> pd.Series:
    return pd.Series(function(*map(numbers, recycled(*operands))))


def colon(first: Value, last: Value) -> pd.Series:
    start, stop = (whole_number(end, "each end of ':'") for end in (first, last))
    check_memory(abs(stop - start), "the sequence", "use a comparison")
    return pd.Series(np.linspace(start, stop, abs(stop - start) + 1))


def _logic(function: Callable[..., Any], *operands: Value) -> pd.Series:
    return function(*map(logicals, recycled(*operands)))  # pandas has R's three-valued logic


def _are_words(*operands: Value) -> bool:
    """Whether to compare as text. As in R, the number 4 equals "4"."""
    kinds = [kind_of(operand) for operand in operands]
    if set(kinds) == {"number", "text"}:
        words = texts(operands[kinds.index("text")]).dropna()
        if len(words) and pd.to_numeric(words, errors="coerce").isna().all():
            raise InputError(f"a number or a date cannot be compared with {words.iloc[0]!r}")
    return "text" in kinds or "factor" in kinds


def _equality(function: Callable[..., Any], left: Value, right: Value) -> pd.Series:
    if not _are_words(left, right):
        return _comparison(function, left, right)
    return function(*map(texts, recycled(left, right))).astype("boolean")


def _comparison(function: Callable[..., Any], left: Value, right: Value) -> pd.Series:
    operands = recycled(left, right)
    first, second = _ranks(operands) if _are_words(*operands) else map(numbers, operands)
    absent = np.isnan(first) | np.isnan(second)
    return pd.Series(pd.arrays.BooleanArray(function(first, second), absent))


def _ranks(operands: list[pd.Series]) -> list[Any]:
    """The places of both operands among the levels of the one that is an ordered factor."""
    ordered = [s for s in operands if kind_of(s) == "factor" and s.cat.ordered]
    if not ordered:
        raise InputError("text and unordered factors can be compared only by ==, != and %in%")
    levels = texts(ordered[0].cat.categories)
    places = {level: float(place) for place, level in enumerate(levels)}
    words = [texts(operand) for operand in operands]
    for word in pd.concat(words).dropna().unique():
        if word not in places:
            raise InputError(f"{word!r} is not a level of the ordered factor")
    return [word.map(places).to_numpy(np.float64, na_value=np.nan) for word in words]


def _is_among(values: Value, table: Value) -> pd.Series:
    """Never missing: NA is found only if the table holds NA."""
    read = texts if _are_words(values, table) else numbers
    return pd.Series(read(values)).isin(pd.Series(read(table))).astype("boolean")


OPERATORS: dict[type[ast.AST], Callable[..., pd.Series]] = {
    ast.UAdd: partial(arithmetic, np.positive),
    ast.USub: partial(arithmetic, np.negative),
    ast.Add: partial(arithmetic, np.add),
    ast.Sub: partial(arithmetic, np.subtract),
    ast.Mult: partial(arithmetic, np.multiply),
    ast.Div: partial(arithmetic, np.divide),
    ast.Pow: partial(arithmetic, np.power),
    ast.Mod: partial(arithmetic, np.mod),
    ast.FloorDiv: partial(arithmetic, np.floor_divide),
    ast.Not: partial(_logic, np.invert),
    ast.Invert: partial(_logic, np.invert),
    ast.BitAnd: partial(_logic, np.bitwise_and),
    ast.BitOr: partial(_logic, np.bitwise_or),
    ast.Eq: partial(_equality, np.equal),
    ast.NotEq: partial(_equality, np.not_equal),
    ast.Lt: partial(_comparison, np.less),
    ast.LtE: partial(_comparison, np.less_equal),
    ast.Gt: partial(_comparison, np.greater),
    ast.GtE: partial(_comparison, np.greater_equal),
    ast.In: _is_among,
}
