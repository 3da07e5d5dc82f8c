"""Which rows go into each bootstrap resample and each cross-validation fold."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from pycare.core.types import IntArray
from pycare.resampling.streams import RStream, Stream

_MAX_STORED = 50_000_000
_DRAWS_AT_ONCE = 1_000_000


def bootstrap_indices(stream: Stream, n: int, n_resamples: int, batch: int) -> Iterator[IntArray]:
    """Row numbers for all resamples, as arrays of at most `batch` resamples x n."""
    if not isinstance(stream, RStream):
        for start in range(0, n_resamples, batch):
            yield stream.integers(n, size=(min(batch, n_resamples - start), n))
        return
    # R draws the first row of every resample, then the second, and so on. So one resample needs
    # the whole stream, which is replayed as often as it takes to keep the memory bounded.
    group = max(_MAX_STORED // n, 1)
    rows_at_once = max(_DRAWS_AT_ONCE // n_resamples, 1)
    for first in range(0, n_resamples, group):
        last = min(first + group, n_resamples)
        replay = stream if last == n_resamples else deepcopy(stream)
        stored = np.empty((last - first, n), dtype=np.min_scalar_type(n))
        for row in range(0, n, rows_at_once):
            draws = replay.integers(n, size=(min(rows_at_once, n - row), n_resamples))
            stored[:, row : row + rows_at_once] = draws[:, first:last].T
        for start in range(0, len(stored), batch):
            yield stored[start : start + batch].astype(np.intp)


def fold_rows(stream: Stream, n: int, folds: int) -> list[IntArray]:
    """The test rows of each fold in one repeat, dealt as R's crossval deals them."""
    blanks = np.full(-n % folds, -1)
    deck = np.concatenate([blanks, stream.permutation(n)])
    deck[:folds] = deck[stream.permutation(folds)]
    return [hand[hand >= 0] for hand in deck.reshape(-1, folds).T]


def count_rows(indices: IntArray) -> IntArray:
    """How often each resample holds each row."""
    b, n = indices.shape
    cells = indices + n * np.arange(b)[:, None]
    return np.bincount(cells.ravel(), minlength=b * n).reshape(b, n)
