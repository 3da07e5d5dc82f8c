"""A user's array, frame or column as a Matrix or a vector of floats."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pycare.blocks.distributed import is_dask
from pycare.blocks.matrix import Matrix
from pycare.blocks.sizes import BLOCK_CELLS
from pycare.blocks.values import is_int8
from pycare.core.errors import InputError
from pycare.core.types import Data, FloatArray
from pycare.design.containers import container_matrix, is_container
from pycare.design.frames import (
    as_frame,
    as_numbers,
    distinct_dtypes,
    non_numeric_columns,
    with_columns,
)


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


def as_vector(data: Data, what: str) -> tuple[FloatArray, Hashable]:
    """A private float copy of one column, and its name if it has one."""
    if isinstance(data, pd.Series):
        named = data.rename(what) if data.name is None else data
        return as_numbers(named).copy(), data.name
    matrix = as_matrix(data, what)
    if matrix.shape[1] != 1:
        raise InputError(f"{what} must be one column, not {matrix.shape[1]}")
    name = None if matrix.column_labels is None else matrix.names[0]
    return np.array(matrix.read()[:, 0]), name


def _as_array(data: Data, what: str) -> Any:
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64), np.nan)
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
        kinds = distinct_dtypes(frame)
        if any(map(is_int8, kinds)) and kinds != {np.dtype(np.int8)}:
            return frame  # one array would forget in which columns -127 is a gap
        values = frame.to_numpy()
        return values if values.dtype != object else frame.to_numpy(np.float64, na_value=np.nan)
    # Its first row and first column can share memory only if the frame is one array.
    is_one_array = np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())
    return frame.to_numpy() if is_one_array else frame
