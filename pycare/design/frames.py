"""Data frames of any library, as pandas frames of numbers."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types as dtypes

from pycare.blocks.values import frame_floats, is_int8
from pycare.core.errors import InputError, listing
from pycare.core.types import Data, FloatArray
from pycare.design.containers import is_container
from pycare.design.rows import row_labels

_NUMBERS_IN_OBJECTS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}


def as_frame(data: Data) -> pd.DataFrame | None:
    """The data as a pandas frame that shares their memory; None if they have no named columns."""
    if isinstance(data, np.ndarray):
        fields = data.dtype.names
        return _from_mapping({name: data[name] for name in fields}) if fields else None
    if is_container(data):
        return None
    if type(data).__module__.startswith("rpy2"):  # numpy would read its integer NA as a number
        raise InputError("the data are an R object: convert it with pycare.rbridge.from_r")
    if isinstance(data, pd.Series):
        data = data.to_frame("X1" if data.name is None else data.name)
    if isinstance(data, Mapping):
        data = _from_mapping(data)
    if not isinstance(data, pd.DataFrame):
        return _from_other_library(data)
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise InputError(f"duplicate column names: {listing(repeated)}")
    if data.columns.nlevels > 1:
        data = data.set_axis([".".join(map(str, name)) for name in data.columns], axis=1)
    return _with_arrow_factors(data)


def require_frame(data: Data, purpose: str) -> pd.DataFrame:
    frame = as_frame(data)
    if frame is None:
        raise InputError(f"{purpose} needs a data frame, not {type(data).__name__}")
    return frame


def _as_column(column: Data) -> Data:
    if isinstance(column, Mapping):
        return pd.Series(column)
    return [column] if dtypes.is_scalar(column) else column


def _from_mapping(data: Mapping[Any, Data]) -> pd.DataFrame:
    columns = {name: _as_column(column) for name, column in data.items()}
    index = row_labels(columns)
    for name, column in columns.items():
        if isinstance(column, pd.Series):
            columns[name] = column.array
        elif not isinstance(column, np.ndarray):
            foreign = _from_other_library(column)
            if foreign is not None and foreign.shape[1] == 1:
                columns[name] = foreign.iloc[:, 0].array  # with its declared levels
    try:
        return pd.DataFrame(columns, index)
    except ValueError as error:
        raise InputError(f"the columns do not form a table: {error}") from error


def _with_arrow_factors(frame: pd.DataFrame) -> pd.DataFrame:
    """Arrow's dictionary columns as pandas' categoricals, with the levels in the same order."""
    if not any(isinstance(kind, pd.ArrowDtype) for kind in distinct_dtypes(frame)):
        return frame
    names = [name for name, kind in frame.dtypes.items() if kind.type is pd.CategoricalDtype.type]
    return with_columns(
        frame, {name: frame[name].array.__arrow_array__().to_pandas().array for name in names}
    )


def _from_other_library(data: Data) -> pd.DataFrame | None:
    if isinstance(data, list | tuple):
        return None
    import narwhals as nw

    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise InputError("the data are a lazy frame: collect it, or pass a Dask array")
    if isinstance(wrapped, nw.Series):
        wrapped = wrapped.alias(wrapped.name or "X1").to_frame()
    if not isinstance(wrapped, nw.DataFrame):
        return None

    def convert(column: Any) -> Any:
        if column.dtype == nw.Enum:
            return pd.Categorical(column.to_list(), categories=column.dtype.categories)
        if column.dtype == nw.Categorical and column.implementation.is_pyarrow():
            return column.to_native().to_pandas().array
        if column.dtype == nw.Categorical:  # polars declares no order for these
            return pd.Categorical(column.to_list())
        return column.to_numpy()

    # Column by column, since polars' own to_pandas needs pyarrow and copies everything.
    return pd.DataFrame({c.name: convert(c) for c in wrapped.iter_columns()}, copy=False)


def is_factor(column: pd.Series) -> bool:
    """Whether a column holds categories or text, rather than numbers, flags or times."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    return dtypes.infer_dtype(column) in ("string", "mixed", "mixed-integer", "bytes")


def distinct_dtypes(frame: pd.DataFrame) -> set[Any]:
    # A wide frame has long runs of one dtype, which are quicker to skip than to hash.
    return {dtype for dtype, _ in groupby(frame.dtypes.tolist())}


def non_numeric_columns(frame: pd.DataFrame) -> pd.Index:
    odd = [dtype for dtype in distinct_dtypes(frame) if dtype.kind not in "biuf"]
    return frame.columns[frame.dtypes.isin(odd)] if odd else frame.columns[:0]


def as_numbers(column: pd.Series) -> FloatArray:
    """A column as floats, with NaN for every kind of missing value and times as seconds."""
    if is_int8(column.dtype):
        return frame_floats(column.to_frame())[:, 0]
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    kind = dtypes.infer_dtype(column)
    if kind in ("date", "datetime", "datetime64"):
        return as_numbers(pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC"))
    if kind in ("timedelta", "timedelta64"):
        return as_numbers(pd.to_timedelta(column).dt.total_seconds())
    if kind in _NUMBERS_IN_OBJECTS:
        try:
            return column.astype(object).where(column.notna(), np.nan).to_numpy(np.float64)
        except OverflowError as error:
            raise InputError(f"column {listing([column.name])} holds too large a number") from error
    present = column.dropna()
    words = present[pd.to_numeric(present.astype(str), errors="coerce").isna()]
    example = (words if len(words) else present).head(1)
    raise InputError(
        f"column {listing([column.name])} is not numeric: it holds "
        f"{'text' if kind == 'string' else kind + ' values'}, such as {listing(example)} "
        f"in row {listing(example.index)}",
        reason="not_numeric",
    )


def without_gap_codes(column: pd.Series) -> pd.Series:
    """A column in which int8's code for a gap is a gap to pandas too."""
    if not is_int8(column.dtype):
        return column
    gaps = np.isnan(as_numbers(column))
    return column.astype("Int8").mask(gaps) if gaps.any() else column


def with_columns(frame: pd.DataFrame, columns: Mapping[Any, Any]) -> pd.DataFrame:
    """A frame with some columns replaced; the original is untouched."""
    if columns:
        frame = frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values
    return frame
