"""Where a matrix is kept (sparse, PLINK, AnnData or Dask), and how its values become floats."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pycare.core.dependencies import import_extra
from pycare.core.types import FloatArray, IntArray

INT8_GAP = -127  # the usual code for a missing genotype
Part = slice | IntArray
_RUN_VALUES = 2_000_000  # read from a file at once
T = TypeVar("T")
_FAN_IN = 4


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


def is_sparse(data: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


@dataclass(frozen=True, eq=False)
class Store(ABC):
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    sparse: bool

    @abstractmethod
    def fetch(self, rows: Part, columns: Part) -> Any:
        """These rows of these columns: a sparse matrix if the store is sparse, else an array."""


@dataclass(frozen=True, eq=False)
class Sparse(Store):
    matrix: Any  # CSR or CSC

    @classmethod
    def of(cls, matrix: Any) -> "Sparse":
        if matrix.format not in ("csr", "csc"):  # the other formats slice slowly, or not at all
            matrix = matrix.tocsr() if matrix.shape[0] > matrix.shape[1] else matrix.tocsc()
        return cls(matrix.shape, matrix.dtype, True, matrix)

    def fetch(self, rows: Part, columns: Part) -> Any:
        # The narrower cut comes first, so that the copy between the two is small.
        n, p = self.shape
        if _count(rows, n) * p < _count(columns, p) * n:
            return self.matrix[rows, :][:, columns]
        return self.matrix[:, columns][rows, :]


@dataclass(frozen=True, eq=False)
class Bed(Store):
    reader: Any  # bed-reader's open_bed

    @classmethod
    def of(cls, reader: Any) -> "Bed":
        return cls(reader.shape, np.dtype(np.float64), False, reader)

    def fetch(self, rows: Part, columns: Part) -> Any:
        return self.reader.read((rows, columns), dtype="int8")  # a gap is -127


@dataclass(frozen=True, eq=False)
class H5ad(Store):
    """The X of an AnnData file. It is opened for each read, so that a result can be pickled."""

    path: Path
    by_columns: bool  # CSC; both other layouts keep rows together

    @classmethod
    def of(cls, path: Path) -> "H5ad":
        with open_h5ad(path) as file:
            x = file["X"]
            layout = x.attrs.get("encoding-type", "array")
            sparse = layout != "array"
            (n, p), values = (x.attrs["shape"], x["data"]) if sparse else (x.shape, x)
            shape = int(n), int(p)
            return cls(shape, values.dtype, sparse, path.resolve(), layout == "csc_matrix")

    def fetch(self, rows: Part, columns: Part) -> Any:
        n, p = self.shape
        i, j = _positions(rows, n), _positions(columns, p)
        if not (len(i) and len(j)):
            return np.empty((len(i), len(j)))
        with open_h5ad(self.path) as file:
            if not self.sparse:
                return _fetch_dense(file["X"], i, j)
            if self.by_columns:
                return _fetch_compressed(file["X"], j, i, n).T
            return _fetch_compressed(file["X"], i, j, p)


def open_h5ad(path: Path) -> Any:
    return import_extra("h5py", "anndata").File(path, "r")


def _fetch_dense(x: Any, i: IntArray, j: IntArray) -> Any:
    first, stop = j.min(), j.max() + 1
    runs = _runs(i, len(x), len(x) * (stop - first))
    parts = [x[run, first:stop][np.ix_(kept, j - first)] for run, kept in runs]
    return np.vstack(parts)[_ranks(i)]


def _fetch_compressed(x: Any, i: IntArray, j: IntArray, width: int) -> Any:
    """From the three arrays of a CSR matrix. anndata would load them whole to take columns."""
    from scipy import sparse

    values, indices, pointers, parts = x["data"], x["indices"], x["indptr"], []
    for run, kept in _runs(i, len(pointers) - 1, len(values)):
        starts = pointers[run.start : run.stop + 1]
        stored = slice(starts[0], starts[-1])
        arrays = values[stored], indices[stored], starts - starts[0]
        parts.append(sparse.csr_array(arrays, shape=(len(starts) - 1, width))[:, j][kept])
    return sparse.vstack(parts, format="csr")[_ranks(i)]


def _runs(positions: IntArray, length: int, n_values: int) -> Iterator[tuple[slice, IntArray]]:
    """Ascending slices that cover the positions, each with the places of its own within it."""
    step = max(min(_RUN_VALUES * length // max(n_values, 1), length // 16), 1)
    ascending = np.sort(positions)
    for group in np.split(ascending, np.flatnonzero(np.diff(ascending // step)) + 1):
        yield slice(int(group[0]), int(group[-1]) + 1), group - group[0]


def _ranks(positions: IntArray) -> IntArray:
    return np.argsort(np.argsort(positions))


def _positions(part: Part, length: int) -> IntArray:
    return np.arange(*part.indices(length)) if isinstance(part, slice) else part


def _count(part: Part, length: int) -> int:
    return len(range(length)[part]) if isinstance(part, slice) else len(part)


def is_dask(data: object) -> bool:
    # Whoever holds a Dask array has imported it; nobody else should pay for the import.
    return "dask.array" in sys.modules and isinstance(data, sys.modules["dask.array"].Array)


def fold_chunks(
    array: Any,
    axis: int,
    fold_chunk: Callable[..., T],
    merge: Callable[[T, T], T],
    aligned: Sequence[Any],
) -> T:
    """Summarise each chunk where it lives and merge in a tree; only the summary comes back."""
    from dask import delayed

    if array.numblocks[1 - axis] > 1:
        array = _span_other_axis(array, axis)
    # Named once, so that the graph holds one copy of the function and the arrays bound to it.
    function = delayed(_Opaque(fold_chunk), traverse=False)
    edges = np.cumsum([0, *array.chunks[axis]])
    parts = [
        delayed(_call)(function, chunk, _Opaque([None if a is None else a[lo:hi] for a in aligned]))
        for chunk, lo, hi in zip(array.to_delayed().ravel(), edges, edges[1:], strict=False)
        if hi > lo
    ]
    merge_all = delayed(partial(_merge_all, merge))
    while len(parts) > 1:
        parts = [merge_all(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0].compute()


def _span_other_axis(array: Any, axis: int) -> Any:
    """Chunks of whole rows or columns, about as large as the user's own."""
    length = max(int(np.prod(array.chunksize)) // array.shape[1 - axis], 256)
    return array.rechunk({axis: min(length, array.chunksize[axis]), 1 - axis: -1})


class _Opaque:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(function: _Opaque, chunk: Any, aligned: _Opaque) -> Any:
    return function.value(chunk, *aligned.value)


def _merge_all(merge: Callable[[T, T], T], first: T, *others: T) -> T:
    # A task must leave its inputs alone: it runs again if its worker is lost.
    return reduce(merge, others, deepcopy(first))
