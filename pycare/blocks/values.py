"""Stored values as floats, with NaN for a gap or a mean in its place."""

from typing import Any

import numpy as np
import pandas as pd

from pycare.blocks.stores import is_sparse
from pycare.core.types import FloatArray

INT8_GAP = -127  # the usual code for a missing genotype


def is_int8(dtype: Any) -> bool:
    return bool(dtype.kind == "i" and getattr(dtype, "itemsize", None) == 1)


def as_floats(values: Any) -> FloatArray:
    """An array or a sparse matrix. The result may be the same memory."""
    values = values.toarray() if is_sparse(values) else np.asarray(values)
    floats = np.asarray(values, np.float64)
    if is_int8(values.dtype) and values.min(initial=0) <= INT8_GAP:
        np.copyto(floats, np.nan, where=values == INT8_GAP)
    return floats


def suits_blas(values: Any) -> bool:
    """Whether a product can take a part of these values as they lie, without a copy."""
    if not isinstance(values, np.ndarray) or values.dtype != np.float64:
        return False
    return values.flags.aligned and min(values.strides) == values.itemsize


def frame_floats(frame: pd.DataFrame) -> FloatArray:
    floats = frame.to_numpy(np.float64, na_value=np.nan)
    if not floats.min(initial=0) > INT8_GAP:
        coded = (floats == INT8_GAP) & np.array([is_int8(dtype) for dtype in frame.dtypes])
        return np.where(coded, np.nan, floats) if coded.any() else floats
    return floats


def with_means(block: FloatArray, means: FloatArray) -> FloatArray:
    gaps = np.isnan(block)
    return np.where(gaps, means, block) if gaps.any() else block
