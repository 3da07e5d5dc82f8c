"""R's kinds of vector as pandas Series, and R's conversions between them.

A Series has the dtype float64, a nullable integer, boolean, string or category. It has a value for
each row, or just one, or is a short constant such as c(1, 2). A matrix is a DataFrame.
"""

from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.core.errors import InputError, listing
from pycare.core.types import FloatArray

Value: TypeAlias = Any  # one of those, or a Python object that `vector` may make into one
State: TypeAlias = dict[str, Any]  # what a call learns from the fitted rows, for new ones
Kind: TypeAlias = Literal["number", "logical", "text", "factor"]

_DTYPES: dict[str, Any] = {"boolean": "boolean", "empty": "boolean", "string": "string[python]"}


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
