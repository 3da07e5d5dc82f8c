"""Where a matrix is kept (sparse, PLINK, AnnData or Dask), and how its values become floats."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pycare.core.dependencies import import_extra
from pycare.core.errors import DataUnavailableError
from pycare.core.types import BoolArray, FloatArray, IntArray

INT8_GAP = -127  # the usual code for a missing genotype
R_INTEGER_GAP = -(2**31)  # how R stores NA, and how reticulate hands it over
Part = slice | IntArray
_RUN_VALUES = 2_000_000  # read from a file at once
T = TypeVar("T")
_FAN_IN = 4


def gap_code(dtype: Any) -> int | None:
    """The integer of this type that stands for a missing value, if there is one."""
    codes = {1: INT8_GAP, 4: R_INTEGER_GAP, 8: R_INTEGER_GAP}
    return codes.get(getattr(dtype, "itemsize", 0)) if dtype.kind == "i" else None


def as_floats(values: Any) -> FloatArray:
    """An array or a sparse matrix. The result may be the same memory."""
    values = values.toarray() if is_sparse(values) else np.asarray(values)
    floats = np.asarray(values, np.float64)
    if (code := gap_code(values.dtype)) and values.min(initial=0) <= code:
        np.copyto(floats, np.nan, where=values == code)
    return floats


def suits_blas(values: Any) -> bool:
    """Whether a product can take a part of these values as they lie, without a copy."""
    if not isinstance(values, np.ndarray) or values.dtype != np.float64:
        return False
    return values.flags.aligned and min(values.strides) == values.itemsize


def frame_floats(frame: pd.DataFrame) -> FloatArray:
    floats = frame.to_numpy(np.float64, na_value=np.nan)
    if not floats.min(initial=0) > INT8_GAP:
        coded = floats == np.array([gap_code(dtype) or np.nan for dtype in frame.dtypes])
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
    """The number of copies of one allele of each variant: A1, unless the reader counts A2."""

    reader: Any  # bed-reader's open_bed
    exchanged: BoolArray  # for each variant, whether we count the allele that the reader does not

    @classmethod
    def of(cls, reader: Any) -> "Bed":
        exchanged = np.zeros(reader.shape[1], dtype=bool)
        return cls(reader.shape, np.dtype(np.float64), False, reader, exchanged)

    @property
    def alleles(self) -> pd.DataFrame:
        """The columns "counted" and "other", with a row for each variant of the file."""
        first, second = self.reader.allele_1, self.reader.allele_2
        counts_first = self.exchanged != bool(self.reader.count_A1)
        counted, other = np.where(counts_first, [first, second], [second, first])
        return pd.DataFrame({"counted": counted, "other": other})

    def counting_other(self, variants: IntArray) -> "Bed":
        """The store that counts the other allele of the variants at these positions of the file."""
        exchanged = self.exchanged.copy()
        exchanged[variants] = ~self.exchanged[variants]
        return replace(self, exchanged=exchanged)

    def fetch(self, rows: Part, columns: Part) -> Any:
        counts, exchanged = self.reader.read((rows, columns), dtype="int8"), self.exchanged[columns]
        if exchanged.any():
            np.subtract(2, counts, out=counts, where=exchanged & (counts != INT8_GAP))
        return counts


@dataclass(frozen=True, eq=False)
class H5ad(Store):
    """A matrix in an AnnData file, whose layout anndata tells.

    It is read through the handle that it came from, for the file's name may since mean another
    file. Once that is closed, or lost in a pickle, the file is opened for each read.
    """

    element: Any  # h5py's dataset, or its group if the matrix is sparse
    path: Path
    key: str

    @classmethod
    def of(cls, element: Any) -> "H5ad":
        x, path = _on_disk(element), Path(element.file.filename).resolve()
        return cls(x.shape, x.dtype, x is not element, element, path, element.name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"element": None}

    def fetch(self, rows: Part, columns: Part) -> Any:
        n, p = self.shape
        i, j = _positions(rows, n), _positions(columns, p)
        if not (len(i) and len(j)):
            return np.empty((len(i), len(j)))
        with nullcontext(self.element.file) if self.element else open_h5ad(self.path) as file:
            x = _on_disk(file[self.key]) if self.key in file else None
            if x is None or x.shape != self.shape:
                raise DataUnavailableError(f"{self.path.name!r} has changed: fit again")
            if not hasattr(x, "format"):
                return _fetch_dense(x, i, j)
            if x.format == "csc":
                return _fetch_compressed(x.group, j, i, n).T
            return _fetch_compressed(x.group, i, j, p)


def open_h5ad(path: Path) -> Any:
    return import_extra("h5py", "anndata").File(path, "r")


def _on_disk(element: Any) -> Any:
    is_dense = hasattr(element, "shape")
    return element if is_dense else import_extra("anndata.io", "anndata").sparse_dataset(element)


def _fetch_dense(x: Any, i: IntArray, j: IntArray) -> Any:
    first, stop = j.min(), j.max() + 1
    runs = _runs(i, len(x), len(x) * (stop - first))
    parts = [x[run, first:stop][np.ix_(kept, j - first)] for run, kept in runs]
    return np.vstack(parts)[_ranks(i)]


def _fetch_compressed(x: Any, i: IntArray, j: IntArray, width: int) -> Any:
    """From the three arrays of a CSR matrix.

    anndata loads them whole to take columns, and its 0.12.6 cannot take rows under scipy 1.17.
    """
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
