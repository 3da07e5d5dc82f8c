"""Schemes that keep each class's share of the rows. Classes are coded from 0."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from pycare.core.types import IntArray
from pycare.resampling.streams import Stream


@dataclass(frozen=True, eq=False)
class StratifiedFolds:
    """As `Folds`, with each class dealt evenly among the folds."""

    codes: IntArray
    folds: int

    def counts(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        hands = (_places(self.codes, stream) % self.folds for _ in count())
        training = (hand != fold for hand in hands for fold in range(self.folds))
        return _batches(islice(training, n_resamples), batch)


@dataclass(frozen=True, eq=False)
class StratifiedSubsamples:
    """This share of each class, and at least one row of it, without replacement."""

    codes: IntArray
    share: float

    def counts(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        sizes = np.bincount(self.codes)
        ends = np.cumsum(sizes) - sizes + np.maximum(np.round(self.share * sizes), 1)
        drawn = (_places(self.codes, stream) < ends[self.codes] for _ in range(n_resamples))
        return _batches(drawn, batch)


def _places(codes: IntArray, stream: Stream) -> IntArray:
    """Each row's place in a line that is ordered by class, and shuffled within the classes."""
    return np.argsort(np.lexsort((stream.permutation(len(codes)), codes)))


def _batches(resamples: Iterator[np.ndarray], batch: int) -> Iterator[IntArray]:
    while taken := list(islice(resamples, batch)):
        yield np.array(taken, dtype=np.intp)
