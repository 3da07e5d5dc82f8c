"""The predictors, read block by block from wherever the user keeps them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd

from pycare.blocks.stores import (
    INT8_GAP,
    R_INTEGER_GAP,
    Store,
    as_floats,
    fold_chunks,
    frame_floats,
    gap_code,
    is_dask,
    is_sparse,
    suits_blas,
    with_means,
)
from pycare.blocks.threads import (
    BLOCK_CELLS,
    LARGE_CELLS,
    MAX_SLAB_CELLS,
    block_length,
    results_in_order,
    reuse_freed_memory,
    spare_blocks,
    threads_for,
)
from pycare.core.errors import InputError, listing
from pycare.core.limits import check_memory
from pycare.core.progress import progress
from pycare.core.types import BoolArray, FloatArray, IntArray

T = TypeVar("T")
Axis = Literal[0, 1]
_GAP_CODES: dict[object, str] = {
    INT8_GAP: f"{INT8_GAP} in int8; if that is a number, use a wider type",
    R_INTEGER_GAP: f"{R_INTEGER_GAP}, which is R's NA",
}


@dataclass(frozen=True, eq=False)
class Matrix:
    """Some rows and columns of a numeric array or frame, without a copy of them."""

    source: Any  # numpy array, memory map, pandas frame, zarr array, Dask array or Store
    row_labels: pd.Index | None = None
    column_labels: pd.Index | None = None
    rows: IntArray | None = None  # positions in the source; None for all
    columns: IntArray | None = None
    first_number: int = 1  # an unnamed source's first column is called X1
    means: FloatArray | None = None  # what a gap is read as, for each of our columns; else NaN

    @cached_property
    def shape(self) -> tuple[int, int]:
        n, p = self.source.shape
        return (
            n if self.rows is None else len(self.rows),
            p if self.columns is None else len(self.columns),
        )

    @cached_property
    def names(self) -> pd.Index:
        if self.column_labels is not None:
            return self.column_labels if self.columns is None else self.column_labels[self.columns]
        numbers = self.source_columns + self.first_number
        return pd.Index([f"X{number}" for number in numbers.tolist()])

    @property
    def index(self) -> pd.Index:
        labels = pd.RangeIndex(self.source.shape[0]) if self.row_labels is None else self.row_labels
        return labels.copy() if self.rows is None else labels[self.rows]

    @property
    def source_columns(self) -> IntArray:
        return np.arange(self.shape[1]) if self.columns is None else self.columns

    @property
    def in_memory(self) -> bool:
        return type(self.source) is np.ndarray or isinstance(self.source, pd.DataFrame)

    def take(self, *, rows: IntArray | None = None, columns: IntArray | None = None) -> Self:
        means = self.means if self.means is None or columns is None else self.means[columns]
        rows, columns = _within(self.rows, rows), _within(self.columns, columns)
        return replace(self, rows=rows, columns=columns, means=means)

    def read(self, rows: slice = slice(None), columns: slice = slice(None)) -> FloatArray:
        """A part as float64, unchecked. It may be the user's own memory: never write to it."""
        values = as_floats(self._select(rows, columns))
        return values if self.means is None else with_means(values, self.means[columns])

    def to_numpy(self) -> FloatArray:
        """Everything as finite float64. It may be the user's own memory: never write to it."""
        n, p = self.shape
        check_memory(n * p, f"holding {n:,} x {p:,} values", "use fewer rows or columns")
        values = self.read()
        if not np.isfinite(values).all():
            self.require_finite()
        return values

    def fold(
        self, axis: Axis, summarise: Callable[..., T], merge: Callable[..., Any], *aligned: Any
    ) -> T:
        """Summarise blocks of whole rows (axis 0) or whole columns (axis 1), and merge in order.

        `summarise` gets a float64 block, which it must not change, and the matching slice of
        each of `aligned` (None stays None). `merge` may change its first argument.
        """
        return self._fold(axis, summarise, merge, aligned, block_length(self.shape, axis))

    def times(self, b: FloatArray) -> FloatArray:
        """This matrix times b, by blocks of columns."""
        return self._fold(1, np.matmul, np.add, [b], self._columns_in_a_product)

    def transpose_times(self, u: FloatArray) -> FloatArray:
        """Its transpose times u, in the same way."""
        product = partial(_listed, lambda block: (u.T @ block).T)
        return np.concatenate(self._fold(1, product, list.__iadd__, [], self._columns_in_a_product))

    def map(self, axis: Axis, function: Callable[..., Any], *aligned: Any) -> Any:
        """Join the arrays that `function` gives for the blocks, along their first axis."""
        return np.concatenate(self.fold(axis, partial(_listed, function), list.__iadd__, *aligned))

    def incomplete_rows(self) -> BoolArray:
        if self.shape[0] >= self.shape[1]:
            return self.map(0, _rows_with_nan)
        return self.fold(1, _rows_with_nan, np.logical_or)

    def require_finite(self) -> None:
        """Raise an error that names the first column with a NaN or an infinity, and its row."""
        if self.shape[0] >= self.shape[1]:
            finite = self.fold(0, _finite_columns, np.logical_and)
        else:
            finite = self.map(1, _finite_columns)
        if not finite.all():
            column = self.take(columns=np.flatnonzero(~finite)[:1])
            stored, position = self.source, np.asarray(column.columns)[0]
            dtype = stored.dtypes.iloc[position] if hasattr(stored, "dtypes") else stored.dtype
            what = f"column {listing(column.names)}"
            raise non_finite_error(column.read()[:, 0], what, self.index, dtype)

    def _along(self, axis: Axis, span: slice) -> Any:
        return self._select(slice(None), span) if axis else self._select(span, slice(None))

    def _select(self, rows: slice, columns: slice) -> Any:
        i = rows if self.rows is None else self.rows[rows]
        j = columns if self.columns is None else self.columns[columns]
        if isinstance(self.source, pd.DataFrame):
            return frame_floats(self.source.iloc[i, j])
        if isinstance(self.source, Store):
            return self.source.fetch(i, j)
        if hasattr(self.source, "oindex"):
            return self.source.oindex[i, j]
        if isinstance(i, slice) or isinstance(j, slice):
            return self.source[i, j]
        return self.source[:, j][i] if is_dask(self.source) else self.source[np.ix_(i, j)]

    @property
    def _columns_in_a_product(self) -> int:
        """A product with a block that is not copied takes less time than handing it to a thread."""
        as_stored = self.rows is None and self.columns is None and self.means is None
        return block_length(self.shape, 1) * (8 if as_stored and suits_blas(self.source) else 1)

    def _fold(
        self,
        axis: Axis,
        summarise: Callable[..., T],
        merge: Callable[..., Any],
        aligned: Sequence[Any],
        block: int,
    ) -> T:
        if self.means is not None:
            summarise = partial(_summarise_filled, summarise, None if axis else self.means)
            aligned = (self.means if axis else None, *aligned)
        if is_dask(self.source):
            fold_chunk = partial(Matrix._fold_chunk, axis, summarise, merge)
            return fold_chunks(
                self._select(slice(None), slice(None)), axis, fold_chunk, merge, aligned
            )
        if self.shape[0] * self.shape[1] >= LARGE_CELLS:
            reuse_freed_memory()
        threads = threads_for(self.shape, axis)
        return self._fold_blocks(axis, summarise, merge, aligned, block, threads)

    @classmethod
    def _fold_chunk(
        cls, axis: Axis, summarise: Callable[..., T], merge: Any, chunk: Any, *aligned: Any
    ) -> T:
        """On a Dask worker, whose cores Dask has already shared out."""
        own, block = cls(np.asarray(chunk)), block_length(chunk.shape, axis)
        return own._fold_blocks(axis, summarise, merge, aligned, block, threads=1)

    def _fold_blocks(
        self,
        axis: Axis,
        summarise: Callable[..., T],
        merge: Callable[..., Any],
        aligned: Sequence[Any],
        block: int,
        threads: int,
    ) -> T:
        def task(where: slice, fetched: Any = None) -> T:
            stored = self._along(axis, where) if fetched is None else fetched
            return summarise(as_floats(stored), *(None if a is None else a[where] for a in aligned))

        if self.shape[0] * self.shape[1] <= BLOCK_CELLS:
            return task(slice(None))
        tasks = (partial(task, *each) for each in self._blocks(axis, block))
        with results_in_order(tasks, threads, spare_blocks(self.shape, axis)) as parts:
            total = next(parts)
            for part in parts:
                total = merge(total, part)
                del part  # so that it is not held while the next is computed
        return total

    def _blocks(self, axis: Axis, block: int) -> Iterator[tuple[slice, Any]]:
        """Where each block lies, and its values; None for an array's, which any thread can cut."""
        length, slab = self.shape[axis], self._slab_length(axis, block)
        for start in progress(range(0, length, slab), "reading blocks"):
            span = slice(start, start + slab)
            if isinstance(self.source, np.ndarray):
                yield span, None
                continue
            values = self._along(axis, span)
            if is_sparse(values):  # cutting across its format costs a scan of all its values
                values = values.tocsc() if axis else values.tocsr()
            for offset in range(0, values.shape[axis], block):
                part = slice(offset, min(offset + block, values.shape[axis]))
                piece = values[:, part] if axis else values[part]
                yield slice(start + part.start, start + part.stop), piece

    def _slab_length(self, axis: Axis, block: int) -> int:
        """How much to fetch at once: frames and stores charge for every request."""
        if isinstance(self.source, np.ndarray):
            return block
        if isinstance(self.source, Store) and self.source.sparse:  # only a block becomes dense
            return max(self.shape[axis] // 16, block)
        most = max(MAX_SLAB_CELLS // self.shape[1 - axis], block)
        slab = min(max(self.shape[axis] // 16, block), most)
        if isinstance(self.source, pd.DataFrame | Store):
            return slab
        chunk = self.source.chunks[axis]
        return most if chunk > most else max(slab // chunk, 1) * chunk


def non_finite_error(
    values: FloatArray, what: str, index: pd.Index | None, dtype: Any = None
) -> InputError:
    """`dtype` is that in which the values were stored."""
    code = _GAP_CODES.get(dtype is not None and gap_code(dtype), "NaN")
    bad = np.flatnonzero(~np.isfinite(values))
    missing = np.isnan(values[bad[0]])
    rows = bad[np.isnan(values[bad]) == missing]
    return InputError(
        f"{what} has {f'a missing value ({code})' if missing else 'an infinite value'} in "
        f"row{'s' * (len(rows) > 1)} {listing(rows if index is None else index[rows], most=5)}",
        reason="missing_value" if missing else None,
    )


def _within(outer: IntArray | None, inner: IntArray | None) -> IntArray | None:
    if outer is None or inner is None:
        return inner if outer is None else outer
    return outer[inner]


def _summarise_filled(
    summarise: Callable[..., T],
    all_means: FloatArray | None,
    block: FloatArray,
    own_means: FloatArray,
    *aligned: Any,
) -> T:
    return summarise(with_means(block, own_means if all_means is None else all_means), *aligned)


def _listed(function: Callable[..., T], *arguments: Any) -> list[T]:
    return [function(*arguments)]


def _rows_with_nan(block: FloatArray) -> Any:
    return np.isnan(block).any(axis=1)


def _finite_columns(block: FloatArray) -> Any:
    return np.isfinite(block).all(axis=0)


def filled(matrix: Matrix, weights: FloatArray | None) -> tuple[Matrix, int]:
    """The matrix that reads each gap as its column's weighted mean, and the number of gaps."""
    matrix = replace(matrix, means=None)
    n, p = matrix.shape
    w = np.ones(n) if weights is None else weights / weights.max()
    if n > p:
        summary = matrix.fold(0, _summarise, _merge, w)
    else:
        summary = matrix.map(1, partial(_summarise, w=w))
    total, weight, n_gaps, lowest, highest = summary.T
    if not weight.all():
        raise InputError(
            f"column {listing(matrix.names[weight == 0])} has no observed value in the rows that "
            "are used, so it has no mean: drop it",
            reason="constant_column",
        )
    # Rounding must not make a constant column vary.
    means = np.clip(total / weight, lowest, highest)
    # Beside an infinity any finite number will do: the next pass names that row, and no other.
    return replace(matrix, means=np.where(np.isfinite(means), means, 0)), int(n_gaps.sum())


def _summarise(block: FloatArray, w: FloatArray) -> FloatArray:
    """For each column: its weighted sum, its observed weight, its gaps, and its extremes."""
    if not w.all():
        block, w = block[w > 0], w[w > 0]
    gaps = np.isnan(block)
    with np.errstate(all="ignore"):
        total = w @ np.where(gaps, 0, block)
    lowest = np.fmin.reduce(block, initial=np.inf)
    highest = np.fmax.reduce(block, initial=-np.inf)
    return np.column_stack([total, w @ ~gaps, gaps.sum(axis=0), lowest, highest])


def _merge(first: FloatArray, second: FloatArray) -> FloatArray:
    with np.errstate(all="ignore"):
        sums = first[:, :3] + second[:, :3]
    lowest = np.minimum(first[:, 3], second[:, 3])
    highest = np.maximum(first[:, 4], second[:, 4])
    return np.column_stack([sums, lowest, highest])


def centred_product(matrix: Matrix, centre: FloatArray, slopes: FloatArray) -> FloatArray:
    """(X - centre) @ slopes, refusing a value of X that is not finite.

    Centring first spares the cancellation against an intercept at large offsets.
    """
    with np.errstate(invalid="ignore"):
        if matrix.shape[1] > matrix.shape[0]:
            product = matrix.fold(1, _linear, np.add, centre, slopes)
        else:
            product = matrix.map(0, lambda block: _linear(block, centre, slopes))
    if not np.isfinite(product).all():
        matrix.require_finite()
    return product


def _linear(block: FloatArray, centre: FloatArray, slopes: FloatArray) -> FloatArray:
    return (block - centre) @ slopes
