"""R's kinds of vector as pandas Series, with R's conversions, sorting and operators.

A Series has the dtype float64, a nullable integer, boolean, string or category. It has a value for
each row, or just one, or is a short constant such as c(1, 2). A matrix is a DataFrame.
"""

import ast
import unicodedata
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.core.errors import InputError, listing
from pycare.core.limits import check_memory
from pycare.core.types import FloatArray

Value: TypeAlias = Any  # a Series, a DataFrame, or a Python object that `vector` converts
State: TypeAlias = dict[str, Any]  # what a call keeps from the fitted rows to code new rows
Kind: TypeAlias = Literal["number", "logical", "text", "factor"]
_DTYPES: dict[str, Any] = {"boolean": "boolean", "empty": "boolean", "string": "string[python]"}
_PUNCTUATION = "\t\n\r _-‐–—,;:!?.'\"()[]{}@*/\\&#%`^°+±<=>|~−≤≥$£€"
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"})


def vector(value: Value) -> pd.Series:
    if isinstance(value, pd.Series):
        return value
    if np.ndim(value) > 1:
        raise InputError("a matrix stands where one column is needed")
    series = pd.Series(value if np.ndim(value) else [value])
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series
    found = infer_dtype(series)
    if found == "integer":
        return series.convert_dtypes()  # as floats, codes above 2^53 would merge
    return series.astype(_DTYPES.get(found, "float64"))


def kind_of(value: Value) -> Kind:
    dtype = vector(value).dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "factor"
    if isinstance(dtype, pd.StringDtype):
        return "text"
    return "logical" if dtype.kind == "b" else "number"


def numbers(value: Value) -> FloatArray:
    """TRUE is 1, and NA is NaN."""
    series, kind = vector(value), kind_of(value)
    if kind in ("text", "factor"):
        holds = "text" if kind == "text" else "a factor"
        example = listing(series.dropna().iloc[:1])
        raise InputError(
            f"{holds}, with values such as {example}, is not numeric", reason="not_numeric"
        )
    return series.to_numpy(np.float64, na_value=np.nan)


def logicals(value: Value) -> pd.Series:
    """Any number but 0 is TRUE."""
    values = numbers(value)
    return pd.Series(pd.arrays.BooleanArray(values != 0, np.isnan(values)))


def texts(value: Value) -> pd.Series:
    codes, distinct = pd.factorize(vector(value))
    words = np.array([*map(text_of, distinct), None], dtype=object)
    return pd.Series(words[codes], dtype="string[python]")


def text_of(item: object) -> str:
    """As R's ``as.character``, which is how R matches values with levels."""
    if isinstance(item, bool | np.bool_):
        return str(item).upper()
    if isinstance(item, float | np.floating):
        return str(int(item)) if float(item).is_integer() else f"{item:.15g}"
    return str(item)


def recycled(*values: Value) -> list[pd.Series]:
    """Vectors of one length. R would repeat any shorter one, which is nearly always a mistake."""
    vectors = [vector(value) for value in values]
    lengths = {len(series) for series in vectors} - {1}
    if len(lengths) > 1:
        raise InputError(
            f"{min(lengths)} values are paired with {max(lengths)}; to test for one of several "
            "values, use %in%"
        )
    repeats = np.zeros(max(lengths, default=1), dtype=np.intp)
    return [s.iloc[repeats].reset_index(drop=True) if len(s) == 1 else s for s in vectors]


def flag(value: Value, name: str) -> bool:
    values = numbers(value)
    if len(values) != 1 or np.isnan(values[0]):
        raise InputError(f"{name} must be TRUE or FALSE")
    return bool(values[0])


def whole_number(value: Value, name: str, least: int | None = None) -> int:
    values = [value] if isinstance(value, Integral) else numbers(value).tolist()
    if len(values) != 1 or values[0] % 1 != 0 or (least is not None and values[0] < least):
        bound = "" if least is None else f" of at least {least}"
        raise InputError(f"{name} must be one whole number{bound}")
    return int(values[0])


def dictionary_order(text: str) -> tuple[object, ...]:
    """A sort key for the order of every common locale but C: "<5", "10", "a", "B", "é", "f"."""
    accented = unicodedata.normalize("NFKD", text.casefold().translate(_UNDECOMPOSED))
    letters = [_character_rank(c) for c in accented if not unicodedata.combining(c)]
    return letters, accented, text.swapcase()  # accents break ties, and then small letters win


def _character_rank(character: str) -> int:
    found = _PUNCTUATION.find(character)
    return found if found >= 0 else len(_PUNCTUATION) + ord(character)


def arithmetic(function: Callable[..., Any], /, *operands: Value) -> pd.Series:
    return pd.Series(function(*map(numbers, recycled(*operands))))


def colon(first: Value, last: Value) -> pd.Series:
    start, stop = (whole_number(end, "each end of ':'") for end in (first, last))
    check_memory(abs(stop - start), "the sequence", "use a comparison")
    return pd.Series(np.linspace(start, stop, abs(stop - start) + 1))


def _logic(function: Callable[..., Any], *operands: Value) -> pd.Series:
    return function(*map(logicals, recycled(*operands)))  # pandas has R's three-valued logic


def _compare_as_text(*operands: Value) -> bool:
    """As in R, the number 4 equals the text "4"."""
    kinds = [kind_of(operand) for operand in operands]
    if set(kinds) == {"number", "text"}:
        words = texts(operands[kinds.index("text")]).dropna()
        if len(words) and pd.to_numeric(words, errors="coerce").isna().all():
            raise InputError(f"a number or a date cannot be compared with {words.iloc[0]!r}")
    return "text" in kinds or "factor" in kinds


def _equality(function: Callable[..., Any], left: Value, right: Value) -> pd.Series:
    if not _compare_as_text(left, right):
        return _comparison(function, left, right)
    return function(*map(texts, recycled(left, right))).astype("boolean")


def _comparison(function: Callable[..., Any], left: Value, right: Value) -> pd.Series:
    operands = recycled(left, right)
    first, second = (
        _level_codes(operands) if _compare_as_text(*operands) else map(numbers, operands)
    )
    absent = np.isnan(first) | np.isnan(second)
    return pd.Series(pd.arrays.BooleanArray(function(first, second), absent))


def _level_codes(operands: list[pd.Series]) -> list[Any]:
    """The positions of both operands among the levels of the one that is an ordered factor."""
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
    """R's %in%, whose result is never missing: NA is found only if the table holds NA."""
    read = texts if _compare_as_text(values, table) else numbers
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
