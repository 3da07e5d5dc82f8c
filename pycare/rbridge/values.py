"""Python values as R values. rpy2's own converters drop names and mangle NA."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.design.frames import as_numbers, is_factor
from pycare.formula.vectors import text_of
from pycare.rbridge.embedded import call, robjects


def as_r(value: Any) -> Any:
    """A dict or a tuple becomes a list, a frame a data frame, and anything else an array."""
    r = robjects().rinterface
    if value is None or isinstance(value, r.Sexp):
        return r.NULL if value is None else value
    if isinstance(value, tuple):
        return r.ListSexpVector([as_r(item) for item in value])
    if isinstance(value, Mapping):
        return with_attributes(tuple(value.values()), names=labels(value) if value else None)
    if isinstance(value, pd.DataFrame):
        columns = tuple(_vector(column) for _, column in value.items())
        rows = labels(value.index) if _is_named(value.index) else np.arange(1, len(value) + 1)
        attributes = {"names": labels(value.columns), "row.names": rows, "class": "data.frame"}
        return with_attributes(columns, **attributes)
    if isinstance(value, pd.Series):
        return with_attributes(
            _vector(value), names=labels(value.index) if _is_named(value.index) else None
        )
    if isinstance(value, str):
        return labels([value])
    array = np.asarray(value)
    vector = _vector(pd.Series(array.ravel(order="F")))
    return with_attributes(vector, dim=list(array.shape)) if array.ndim > 1 else vector


def as_r_frame(columns: Mapping[str, Any], n: int) -> Any:
    attributes = {"row.names": np.arange(1, n + 1), "class": "data.frame"}
    return with_attributes(columns, **attributes)


def as_r_matrix(frame: pd.DataFrame) -> Any:
    return with_attributes(frame.to_numpy(), dimnames=(labels(frame.index), labels(frame.columns)))


def labels(names: Any) -> Any:
    return robjects().rinterface.StrSexpVector([str(name) for name in names])


def with_attributes(value: Any, **attributes: Any) -> Any:
    result = as_r(value)
    for name, attribute in attributes.items():
        result = call("attr<-", result, as_r(name), as_r(attribute))
    return result


def _is_named(index: pd.Index) -> bool:
    return not index.equals(pd.RangeIndex(len(index)))


def _vector(column: pd.Series) -> Any:
    r, kind = robjects().rinterface, pd.api.types.infer_dtype(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = (column.cat.codes.astype("Int32") + 1).where(column.notna())
        classes = ["ordered", "factor"] if column.cat.ordered else "factor"
        return with_attributes(
            _vector(codes), levels=labels(map(text_of, column.cat.categories)), **{"class": classes}
        )
    if is_factor(column):
        return r.StrSexpVector([r.NA_Character if pd.isna(text) else str(text) for text in column])
    if kind == "complex":
        raise InputError("complex numbers cannot be sent to R")
    numbers = np.ascontiguousarray(as_numbers(column))
    vector = r.FloatSexpVector.from_memoryview(numbers.data) if len(numbers) else call("numeric")
    if np.isnan(numbers).any():  # pandas' NaN means missing
        vector = call("replace", vector, call("is.na", vector), r.FloatSexpVector([r.NA_Real]))
    if kind == "boolean":
        return call("as.logical", vector)
    if kind == "integer" and not (np.abs(numbers) >= 2**31).any():
        return call("as.integer", vector)
    return call(".POSIXct", vector, "UTC") if kind.startswith("date") else vector
