"""Type names shared by the whole package."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating[Any]]  # always float64, which numpy's types lose
IntArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]

# What users pass as data: sequences, numpy, pandas, polars, zarr or Dask. These share no type.
Data: TypeAlias = Any
Missing: TypeAlias = Literal["raise", "drop", "mean"]

EPS = float(np.finfo(np.float64).eps)
