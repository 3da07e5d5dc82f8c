"""Schemes: the ways to draw resamples of the rows.

A resample is a count for each row, by which the row's weight is multiplied. Code that works on
counts therefore works with every scheme.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import count, islice
from typing import Protocol

import numpy as np

from pycare.core.types import IntArray
from pycare.resampling.streams import RStream, Stream

_MAX_STORED = 50_000_000
DRAWS_AT_ONCE = 1_000_000


class Scheme(Protocol):
    def counts(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        """How often each resample holds each row, in arrays of at most `batch` resamples x rows."""


@dataclass(frozen=True)
class Rows:
    """The ordinary bootstrap: `n` of the `n` rows, with replacement."""

    n: int

    def counts(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        return map(count_rows, self.indices(stream, n_resamples, batch))

    def indices(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        """The same resamples as row numbers in the order drawn, for resampling residuals."""
        if isinstance(stream, RStream):
            return self._indices_of_r(stream, n_resamples, batch)
        sizes = batch_sizes(n_resamples, batch)
        return (stream.integers(self.n, size=(size, self.n)) for size in sizes)

    def _indices_of_r(self, stream: RStream, n_resamples: int, batch: int) -> Iterator[IntArray]:
        # R draws the first row of every resample, then the second, and so on. So one resample needs
        # the whole stream, which is replayed as often as it takes to keep the memory bounded.
        n = self.n
        group = max(_MAX_STORED // n, 1)
        rows_at_once = max(DRAWS_AT_ONCE // n_resamples, 1)
        for first in range(0, n_resamples, group):
            last = min(first + group, n_resamples)
            replay = stream if last == n_resamples else deepcopy(stream)
            stored = np.empty((last - first, n), dtype=np.min_scalar_type(n))
            for row in range(0, n, rows_at_once):
                draws = replay.integers(n, size=(min(rows_at_once, n - row), n_resamples))
                stored[:, row : row + rows_at_once] = draws[:, first:last].T
            for start in range(0, len(stored), batch):
                yield stored[start : start + batch]


@dataclass(frozen=True)
class Subsamples:
    """`size` of the `n` rows, without replacement."""

    n: int
    size: int

    def counts(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        for size in batch_sizes(n_resamples, batch):
            rows = [stream.choice(self.n, self.size, replace=False) for _ in range(size)]
            yield np.array([np.bincount(drawn, minlength=self.n) for drawn in rows])


@dataclass(frozen=True)
class Folds:
    """Cross-validation: a training row counts 1 and a test row 0.

    Every `folds` successive resamples are one repeat, in which each row is tested once.
    """

    n: int
    folds: int

    def counts(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        tests = (test for _ in count() for test in fold_rows(stream, self.n, self.folds))
        for size in batch_sizes(n_resamples, batch):
            yield 1 - np.array(
                [np.bincount(test, minlength=self.n) for test in islice(tests, size)]
            )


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


def batch_sizes(n_resamples: int, batch: int) -> list[int]:
    return [min(batch, n_resamples - start) for start in range(0, n_resamples, batch)]
