"""The draws of the schemes as row numbers."""

from collections.abc import Iterator

from pycare.core.types import IntArray
from pycare.resampling.schemes import Rows, count_rows, fold_rows
from pycare.resampling.streams import Stream

__all__ = ["bootstrap_indices", "count_rows", "fold_rows"]


def bootstrap_indices(stream: Stream, n: int, n_resamples: int, batch: int) -> Iterator[IntArray]:
    return Rows(n).indices(stream, n_resamples, batch)
