"""Schemes: the ways to draw resamples of the rows.

A resample is a count for each row, by which the row's weight is multiplied. Code that works on
counts therefore works with every scheme.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.types import BoolArray, Data, FloatArray, IntArray
from pycare.resampling.streams import RStream, Stream

_MAX_STORED = 50_000_000
_MOST_TRIES = 100
DRAWS_AT_ONCE = 1_000_000

# Past these, 95% percentile intervals covered under 93% (experiments/cluster_coverage.py).
_FEW_CLUSTERS = 40
_MAX_INFLATION = 1.15


class Scheme(Protocol):
    def counts(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        """How often each resample holds each row, in arrays of at most `batch` resamples x rows."""


@dataclass(frozen=True)
class RowBootstrap:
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


class _OneAtATime(ABC):
    """A scheme whose resamples each hold a row once or not at all."""

    @abstractmethod
    def _resamples(self, stream: Stream) -> Iterator[BoolArray]:
        """Without end, which rows each holds."""

    def counts(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        resamples = self._resamples(stream)
        for size in batch_sizes(n_resamples, batch):
            yield np.array(list(islice(resamples, size)), dtype=np.intp)


@dataclass(frozen=True)
class Subsamples(_OneAtATime):
    """`size` of the `n` rows, without replacement."""

    n: int
    size: int

    def _resamples(self, stream: Stream) -> Iterator[BoolArray]:
        while True:
            yield np.bincount(stream.choice(self.n, self.size, replace=False), minlength=self.n) > 0


@dataclass(frozen=True)
class Folds(_OneAtATime):
    """Cross-validation: a training row counts 1 and a test row 0.

    Every `folds` successive resamples are one repeat, in which each row is tested once.
    """

    n: int
    folds: int

    def _resamples(self, stream: Stream) -> Iterator[BoolArray]:
        """The rows are dealt as R's crossval deals them, with blanks to fill the first round."""
        while True:
            deck = np.concatenate([np.full(-self.n % self.folds, -1), stream.permutation(self.n)])
            deck[: self.folds] = deck[stream.permutation(self.folds)]
            for test in deck.reshape(-1, self.folds).T:
                yield np.bincount(test[test >= 0], minlength=self.n) == 0


def count_rows(indices: IntArray) -> IntArray:
    """How often each resample holds each row."""
    b, n = indices.shape
    cells = indices + n * np.arange(b)[:, None]
    return np.bincount(cells.ravel(), minlength=b * n).reshape(b, n)


def batch_sizes(n_resamples: int, batch: int) -> list[int]:
    return [min(batch, n_resamples - start) for start in range(0, n_resamples, batch)]


@dataclass(frozen=True, eq=False)
class StratifiedFolds(_OneAtATime):
    """As `Folds`, with each class dealt evenly among the folds."""

    codes: IntArray
    folds: int

    def _resamples(self, stream: Stream) -> Iterator[BoolArray]:
        while True:
            fold_of_row = _places(self.codes, stream) % self.folds
            yield from (fold_of_row != fold for fold in range(self.folds))


@dataclass(frozen=True, eq=False)
class StratifiedSubsamples(_OneAtATime):
    """This share of each class, and at least one row of it, without replacement."""

    codes: IntArray
    share: float

    def _resamples(self, stream: Stream) -> Iterator[BoolArray]:
        sizes = np.bincount(self.codes)
        ends = np.cumsum(sizes) - sizes + np.maximum(np.round(self.share * sizes), 1)
        while True:
            yield _places(self.codes, stream) < ends[self.codes]


def _places(codes: IntArray, stream: Stream) -> IntArray:
    """Each row's place in a line that is ordered by class, and shuffled within the classes."""
    return np.argsort(np.lexsort((stream.permutation(len(codes)), codes)))


@dataclass(frozen=True, eq=False)
class ClusterSplits(_OneAtATime):
    """Folds or subsamples of whole clusters, each with about its share of every class."""

    clusters: IntArray
    codes: IntArray  # of the classes; all 0 if there are none
    shares: FloatArray  # of the rows, in each part that the clusters are divided into
    left_out: Sequence[int]  # a division gives a resample without each of these parts

    @classmethod
    def folds(cls, clusters: IntArray, codes: IntArray, folds: int) -> Self:
        return cls(clusters, codes, np.full(folds, 1 / folds), range(folds))

    @classmethod
    def subsamples(cls, clusters: IntArray, codes: IntArray, share: float) -> Self:
        return cls(clusters, codes, np.array([share, 1 - share]), [1])

    def _resamples(self, stream: Stream) -> Iterator[BoolArray]:
        table = rows_by_cluster_and_class(self.clusters, self.codes)
        while True:
            part_of_row = self._divide(table / table.sum(axis=0), stream)[self.clusters]
            yield from (part_of_row != part for part in self.left_out)

    def _divide(self, held: FloatArray, stream: Stream) -> IntArray:
        """Each cluster goes to the part with least of its classes. Large ones tend to go first.

        `held` is clusters x classes: the share of the class that the cluster holds.
        """
        parts = np.empty(len(held), np.intp)
        for _ in range(_MOST_TRIES):
            tie_breaks = 1e-12 * stream.random((len(self.shares), held.shape[1]))
            filled = tie_breaks.copy()
            for cluster in np.argsort(-held.sum(axis=1) * stream.random(len(held))):
                parts[cluster] = part = (filled @ held[cluster]).argmin()
                filled[part] += held[cluster] / self.shares[part]
            if (filled > tie_breaks).all():
                return parts
        raise InputError(
            f"these clusters cannot be divided into {len(self.shares)} parts that each hold every "
            "class: use fewer folds, or leave out a class that few clusters hold",
            argument="clusters",
        )


def rows_by_cluster_and_class(clusters: IntArray, codes: IntArray) -> IntArray:
    m, k = clusters.max() + 1, codes.max() + 1
    return np.bincount(clusters * k + codes, minlength=m * k).reshape(m, k)


class Permutations:
    """Ways to hand the responses to other rows, as they could have fallen if they mean nothing.

    The rows of a cluster that share a response are replicates, and move as one unit. Clusters whose
    units lie in the same batches change places, and units are shuffled within cluster and batch.
    """

    def __init__(self, y: FloatArray, covariates: FloatArray | None, clusters: IntArray | None):
        clusters = np.arange(len(y)) if clusters is None else clusters
        keys = np.column_stack([clusters, y])
        _, self._first_rows, units = np.unique(keys, return_index=True, return_inverse=True, axis=0)
        self._units = units.ravel()  # numpy 2.0.0 gives a column
        self._cluster = clusters[self._first_rows]
        self._batch = batch_codes(len(y), covariates)[self._first_rows]
        batches = pd.Series(self._batch, self._cluster).sort_values()
        batches_held = batches.groupby(level=0).agg(tuple)
        self._kind = pd.factorize(batches_held)[0][self._cluster]

    @property
    def own_rows(self) -> IntArray:
        """For each row, the one that stands for its unit."""
        return self._first_rows[self._units]

    def draw(self, stream: Stream) -> IntArray:
        """For each row, the one whose response it takes."""
        n_units, n_clusters = len(self._cluster), self._cluster.max() + 1
        turn = np.argsort(stream.permutation(n_clusters))[self._cluster]
        within = stream.permutation(n_units) if n_units > n_clusters else turn
        takers = np.lexsort((self._batch, self._cluster, self._kind))
        givers = np.lexsort((within, self._batch, turn, self._kind))
        return self._first_rows[givers[np.argsort(takers)]][self._units]


def batch_codes(n: int, covariates: FloatArray | None) -> IntArray:
    """The groups of rows that agree in the covariates of two values, such as a factor's dummies.

    Crossing many would leave little to permute, so one that makes too many groups is passed over.
    """
    codes = np.zeros(n, np.intp)
    columns = [] if covariates is None else [z for z in covariates.T if len(np.unique(z)) == 2]
    for z in columns:
        crossed, groups = pd.factorize(2 * codes + (z == z[0]))
        if len(groups) <= len(columns) + 1 + n / 10:
            codes = crossed
    return codes


class Strata(NamedTuple):
    """How many clusters each stratum has, and what that means for a bootstrap's spread."""

    sizes: IntArray
    occupied: IntArray  # the clusters that hold a row of the model; fewer in a survey's subset
    unit: str = "cluster"  # or "row", if each is a cluster of its own

    @property
    def n_clusters(self) -> int:
        return int(self.occupied.sum())

    @property
    def n_empty(self) -> int:
        return int(self.sizes.sum()) - self.n_clusters

    @property
    def df(self) -> int:
        """The clusters less the strata. A stratum with an empty cluster has no fixed total."""
        return min(int(np.minimum(self.occupied, self.sizes - 1).sum()), self.n_clusters - 1)

    @property
    def inflation(self) -> float:
        """Drawing m of m clusters gives (m - 1) / m of the variance. This factor makes that up."""
        return float(1 / (1 - np.mean(1 / self.sizes)))

    def too_few(self) -> list[str]:
        """A warning, if no kind of interval covers enough."""
        if self.unit == "row" or self.n_clusters >= _FEW_CLUSTERS:
            return []
        return [
            f"with only {self.n_clusters} clusters, intervals are too narrow: in simulations, "
            "95% intervals covered 92% with 20 clusters and 90% with 10"
        ]

    def too_small(self, method: str) -> list[str]:
        """A warning, if the strata are too small for this kind of interval."""
        if method == "t" or len(self.sizes) == 1 or self.inflation <= _MAX_INFLATION:
            return []
        return [
            f"with only {self.sizes.sum():,} {self.unit}s in {len(self.sizes):,} strata, the "
            'resamples vary too little, so intervals are too narrow unless their method is "t"'
        ]


@dataclass(frozen=True, eq=False)
class Clusters:
    of_row: IntArray  # clusters are numbered stratum by stratum, in order of first appearance
    strata: Strata

    @classmethod
    def of(cls, n: int, clusters: Data, strata: Data) -> "Clusters":
        """From a label for each row. A cluster's label in two strata stands for two clusters.

        Labels after the first `n` are of rows that are in the survey but not in the model. Their
        clusters are drawn too, since how many of them the model's rows fall in is a matter of
        chance.
        """
        n_all = max([n, *(len(labels) for labels in (clusters, strata) if labels is not None)])
        label = np.arange(n_all) if clusters is None else pd.factorize(clusters)[0]
        stratum, names = pd.factorize(np.zeros(n_all) if strata is None else strata)
        in_use = stratum <= stratum[:n].max()  # the other strata would change no resample
        cluster, keys = pd.factorize((stratum * n_all + label)[in_use])
        home, n_occupied = keys // n_all, cluster[:n].max() + 1
        sizes, unit = np.bincount(home), "row" if clusters is None else "cluster"
        if n_occupied == 1:
            raise InputError("all rows are in one cluster, so there is nothing to resample")
        if len(lonely := np.flatnonzero(sizes == 1)):
            raise InputError(
                f"stratum {listing(names[lonely])} has only one {unit}, so its variation is "
                "unknown: merge it with a similar stratum"
            )
        number = np.argsort(np.argsort(home, kind="stable"))
        return cls(number[cluster[:n]], Strata(sizes, np.bincount(home[:n_occupied]), unit))

    def counts(self, stream: Stream, n_resamples: int, batch: int = 1) -> Iterator[IntArray]:
        if isinstance(stream, RStream):
            draws = self._draws_of_r(stream, n_resamples, batch)
        else:
            draws = self._draws(stream, n_resamples, batch)
        return (count_rows(drawn)[:, self.of_row] for drawn in draws)

    def _draws(
        self, stream: np.random.Generator, n_resamples: int, batch: int
    ) -> Iterator[IntArray]:
        sizes = self.strata.sizes
        ends = np.repeat(np.cumsum(sizes), sizes)
        starts = ends - np.repeat(sizes, sizes)
        for size in batch_sizes(n_resamples, batch):
            yield stream.integers(starts, ends, size=(size, len(ends)))

    def _draws_of_r(self, stream: RStream, n_resamples: int, batch: int) -> Iterator[IntArray]:
        # relaimpo first draws n rows that it does not use. Then it shuffles a stratum and draws all
        # its resamples before the next, so each stratum gets a copy of the stream from that point.
        stream.integers(len(self.of_row), size=len(self.of_row))
        decks, start = [], 0
        for m in self.strata.sizes:
            decks.append((start + stream.permutation(m), deepcopy(stream)))
            for size in batch_sizes(n_resamples * m, DRAWS_AT_ONCE):
                stream.integers(m, size=size)
            start += m
        for size in batch_sizes(n_resamples, batch):
            yield np.hstack(
                [deck[own.integers(len(deck), size=(size, len(deck)))] for deck, own in decks]
            )
