"""Running a blockwise pass over a Dask array, on the user's scheduler."""

import sys
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_FAN_IN = 4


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
