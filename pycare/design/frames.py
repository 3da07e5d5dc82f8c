"""A user's array, frame or file as a pandas frame, or as a Matrix of numbers."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types as dtypes

from pycare.blocks.matrix import Matrix
from pycare.blocks.stores import R_INTEGER_GAP, as_floats, gap_code, is_dask, is_sparse
from pycare.blocks.threads import BLOCK_CELLS
from pycare.core.dependencies import COPIES_ON_WRITE
from pycare.core.errors import InputError, listing, refuse_r_object
from pycare.core.types import Data, FloatArray
from pycare.design.containers import container_matrix, is_container

_NUMBERS_IN_OBJECTS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}

# The key in `attrs` that marks an unnamed R vector, whose index is no label.
BY_POSITION = "pycare_by_position"


_ROUNDING = 1e-7  # in a correlation; it admits matrices stored in single precision


def as_frame(data: Data) -> pd.DataFrame | None:
    """The data as a pandas frame that shares their memory; None if they have no named columns."""
    if isinstance(data, np.ndarray):
        fields = data.dtype.names
        return _from_mapping({name: data[name] for name in fields}) if fields else None
    if is_container(data):
        return None
    refuse_r_object(data)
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


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame as it is now, whatever the user does to it later."""
    return frame.copy(deep=not COPIES_ON_WRITE)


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
        if column.dtype in (nw.Int64, nw.UInt64) and column.null_count():  # floats would merge ids
            gaps = column.is_null().to_numpy()
            return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), gaps)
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


def non_numeric_columns(frame: pd.DataFrame) -> list[Any]:
    odd = [dtype for dtype in distinct_dtypes(frame) if dtype.kind not in "biuf"]
    return frame.columns[frame.dtypes.isin(odd)].tolist() if odd else []


def as_numbers(column: pd.Series) -> FloatArray:
    """A column as floats, with NaN for every kind of missing value and times as seconds."""
    if column.dtype.kind in "biuf":
        floats, code = column.to_numpy(np.float64, na_value=np.nan), gap_code(column.dtype)
        return floats if code is None else np.where(floats == code, np.nan, floats)
    kind = dtypes.infer_dtype(column)
    if kind in ("date", "datetime", "datetime64"):
        return as_numbers(pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC"))
    if kind in ("timedelta", "timedelta64"):
        return as_numbers(pd.to_timedelta(column).dt.total_seconds())
    if kind in _NUMBERS_IN_OBJECTS:
        try:
            return without_gap_codes(column.astype(object)).to_numpy(np.float64, na_value=np.nan)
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
    """A column in which an integer code for a gap is a gap to pandas too."""
    stored = getattr(column.dtype, "categories", column).dtype
    code = R_INTEGER_GAP if stored == "object" else gap_code(stored)
    if code is None or not (gaps := column.isin([code])).any():
        return column
    return column.convert_dtypes().mask(gaps)


def with_columns(frame: pd.DataFrame, columns: Mapping[Any, Any]) -> pd.DataFrame:
    """A frame with some columns replaced; the original is untouched."""
    if columns:
        frame = frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values
    return frame


def as_matrix(data: Data, what: str = "X") -> Matrix:
    """Wrap numeric data, copying nothing large. One-dimensional data are a single column."""
    frame = as_frame(data)
    return array_matrix(data, what) if frame is None else frame_matrix(frame)


def frame_matrix(frame: pd.DataFrame) -> Matrix:
    return Matrix(_numeric_source(frame), frame.index, frame.columns)


def array_matrix(data: Data, what: str) -> Matrix:
    """Data that are not a frame."""
    if is_container(data):
        return container_matrix(data)
    array = _as_array(data, what)
    if array.ndim not in (1, 2):
        raise InputError(f"{what} must have one or two dimensions, not {array.ndim}")
    if array.ndim == 1:
        array = (array if is_dask(array) else np.asarray(array))[:, None]
    if array.dtype.kind not in "biuf":
        labels = Matrix(array).names
        return Matrix(_numeric_source(pd.DataFrame(np.asarray(array), columns=labels)))
    return Matrix(array)


def _as_array(data: Data, what: str) -> Any:
    if isinstance(data, np.ma.MaskedArray):
        return np.where(data.mask, np.nan, as_floats(data.data))
    if isinstance(data, np.memmap) or hasattr(data, "oindex"):
        return data
    if isinstance(data, str):
        raise InputError(f"{what} must hold numbers; only with a formula can it name a column")
    if is_dask(data):
        from dask.array.utils import meta_from_array

        if isinstance(meta_from_array(data), np.ma.MaskedArray):
            data = data.map_blocks(_as_array, what, meta=np.empty((0,) * data.ndim))
        return data[...].compute_chunk_sizes() if np.isnan(data.shape).any() else data
    if isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data)):
        data = [_as_array(row, what) for row in data]  # numpy would drop the masks
    try:
        return np.asarray(data)
    except ValueError as error:
        raise InputError(f"the rows of {what} differ in length") from error


def _numeric_source(frame: pd.DataFrame) -> Any:
    """The frame's values as one array where that costs little or nothing, else the frame."""
    converted = {name: as_numbers(frame[name]) for name in non_numeric_columns(frame)}
    frame = with_columns(frame, converted)
    if frame.size <= BLOCK_CELLS:
        values = frame.to_numpy()
        values = values if values.dtype != object else frame.to_numpy(np.float64, na_value=np.nan)
        codes = {gap_code(kind) for kind in distinct_dtypes(frame) if kind != values.dtype} - {None}
        # One array would forget in which columns such a value is a gap.
        return frame.copy() if any((values == code).any() for code in codes) else values
    # Its first row and first column can share memory only if the frame is one array.
    is_one_array = np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())
    return frame.to_numpy() if is_one_array else frame.copy(deep=False)


def row_labels(data: Data) -> pd.Index | None:
    """The index of pandas data, or the one that a dict's columns share; None if there is none."""
    if isinstance(data, Mapping) and not is_sparse(data):
        return shared_labels(
            {f"column {listing([name])}": _column_labels(column) for name, column in data.items()}
        )
    if not isinstance(data, pd.Series | pd.DataFrame):
        return None
    by_position = data.attrs.get(BY_POSITION) and data.index.equals(pd.RangeIndex(len(data)))
    return None if by_position else data.index


def _column_labels(column: Data) -> pd.Index | None:
    return row_labels(pd.Series(column) if isinstance(column, Mapping) else column)


def shared_labels(indexes: Mapping[str, pd.Index | None]) -> pd.Index | None:
    """The one index of all that have any. The keys name them in the error if they differ."""
    labelled = [(name, index) for name, index in indexes.items() if index is not None]
    if not labelled:
        return None
    first_name, first = labelled[0]
    for name, index in labelled[1:]:
        if not index.equals(first):
            raise InputError(
                f"the indexes of {name} and {first_name} are not aligned: reindex one by the "
                "other, or pass arrays to match rows by position"
            )
    return first


def carried_labels(*data: Data) -> dict[str, str]:
    """What pandas' frames and columns hold in ``attrs["labels"]``."""
    found = [
        each.attrs.get("labels") for each in data if isinstance(each, pd.DataFrame | pd.Series)
    ]
    books = [labels for labels in found if isinstance(labels, Mapping)]
    return {str(name): str(label) for book in books for name, label in book.items() if label}


def read_covariance(cov: Data) -> tuple[FloatArray, FloatArray, pd.Index | None]:
    """A matrix given in place of rows, as correlations, standard deviations and any labels."""
    matrix = as_matrix(cov, "cov")
    values, names, index = matrix.to_numpy(), matrix.names, matrix.index
    if values.shape[0] != values.shape[1]:
        raise InputError("a covariance matrix must be square, not {} x {}".format(*values.shape))
    if index.is_unique and set(index) == set(names):
        values = values[index.get_indexer(names)]
    flat = values.diagonal() <= 0
    if flat.any():
        raise InputError(f"the variance of {listing(names[flat])} is not positive: is it constant?")
    deviations = np.sqrt(values.diagonal())
    correlations = values / deviations / deviations[:, None]
    gaps = np.abs(correlations - correlations.T)
    if gaps.max() > _ROUNDING:
        pair = names[np.argwhere(gaps == gaps.max())[0]]
        raise InputError(f"the covariance matrix is not symmetric at {listing(pair)}")
    correlations = (correlations + correlations.T) / 2
    smallest = np.linalg.eigvalsh(correlations)[0]
    if smallest < -_ROUNDING:
        raise InputError(
            f"the matrix is not positive definite (smallest eigenvalue {smallest:.4f} as "
            "correlations), so no data have it: pairwise-complete estimates often do this"
            if smallest < -1e-3
            else f"the matrix is not positive definite (smallest eigenvalue {smallest:.1e} as "
            "correlations): pass it unrounded"
        )
    return correlations, deviations, matrix.column_labels
