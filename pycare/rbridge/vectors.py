"""The values of R's vectors, read as their class means them."""

from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.types import BoolArray, FloatArray
from pycare.rbridge.embedded import call
from pycare.rbridge.session import evaluate

# From the attributes, since R knows SPSS's missing codes only while haven is loaded.
_USER_MISSING = """
values <- as.vector(unclass(x))
limits <- attr(x, "na_range")
coded <- values %in% attr(x, "na_values")
if (!is.null(limits)) coded <- coded | values >= limits[1] & values <= limits[2]
is.na(values) | coded"""

_STORES_ITS_NUMBERS = """
stored <- as.double(unclass(x))
tryCatch(
  length(is.na(x)) == length(stored) && identical(as.vector(as.double(x)), stored),
  error = function(e) FALSE
)"""


def floats(vector: Any) -> FloatArray:
    """Any numbers as a flat array, column by column, with NaN for NA."""
    doubles = call("as.double", call("unclass", vector))
    return np.array(doubles.memoryview()) if len(doubles) else np.empty(0)


def unconvertible(obj: Any) -> InputError:
    return InputError(f"an R object of class {listing(call('class', obj))} cannot be converted")


def values_of(vector: Any) -> Any:
    """A flat array, of numpy's or of pandas'."""
    classes, kind = set(call("class", vector)), call("typeof", vector)[0]
    if "POSIXlt" in classes:
        return values_of(call("as.POSIXct", vector))
    if kind == "character":
        stored = call("enc2utf8", call("unclass", vector))
        texts = np.array([str(text) for text in stored], dtype=object)
        texts[_missing(vector, classes)] = None
        return pd.Series(texts).array
    if kind not in ("double", "integer", "logical"):
        raise unconvertible(vector)
    numbers = floats(vector)
    if "factor" in classes:
        return _factor(vector, numbers, ordered="ordered" in classes)
    if "Date" in classes:
        return pd.to_datetime(numbers, unit="D").array
    if "POSIXct" in classes:
        return pd.to_datetime(numbers, unit="s", utc=True).array
    if "integer64" in classes:  # integers in the bits of doubles; the smallest stands for NA
        integers = numbers.view(np.int64)
        absent = integers == np.iinfo(np.int64).min
        return pd.arrays.IntegerArray(integers, absent) if absent.any() else integers
    if call("is.object", vector)[0]:
        if "haven_labelled" not in classes and not evaluate(_STORES_ITS_NUMBERS, {"x": vector})[0]:
            raise unconvertible(vector)
        numbers[_missing(vector, classes)] = np.nan
    if kind == "double":
        return numbers
    if np.isnan(numbers).any():
        return pd.Series(numbers).astype("Int64" if kind == "integer" else "boolean").array
    return numbers.astype(np.int64 if kind == "integer" else bool)


def _missing(vector: Any, classes: set[str]) -> BoolArray:
    if "haven_labelled" in classes:
        return floats(evaluate(_USER_MISSING, {"x": vector})) == 1
    return floats(call("is.na", vector)) == 1


def _factor(vector: Any, numbers: FloatArray, *, ordered: bool) -> Any:
    levels = values_of(call("levels", vector))
    if pd.isna(levels).any():  # addNA's level is a missing value again
        return values_of(call("factor", vector, levels=call("levels", vector)))
    codes = np.nan_to_num(numbers).astype(np.intp) - 1
    return pd.Categorical.from_codes(codes, levels, ordered=ordered)
