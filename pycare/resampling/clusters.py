"""The survey bootstrap: whole clusters of rows, drawn with replacement within each stratum."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.types import IntArray
from pycare.resampling.schemes import DRAWS_AT_ONCE, batch_sizes, count_rows
from pycare.resampling.streams import RStream, Stream

# Past these, 95% percentile intervals covered under 93% (experiments/cluster_coverage.py).
_FEW_CLUSTERS = 40
_MAX_INFLATION = 1.15


class Strata(NamedTuple):
    """How many clusters each stratum has, and what that means for a bootstrap's spread."""

    sizes: IntArray
    unit: str = "cluster"  # or "row", if each is a cluster of its own

    @property
    def n_clusters(self) -> int:
        return int(self.sizes.sum())

    @property
    def df(self) -> int:
        return self.n_clusters - len(self.sizes)

    @property
    def inflation(self) -> float:
        """Drawing m of m clusters gives (m - 1) / m of the variance. This factor makes that up."""
        return float(1 / (1 - np.mean(1 / self.sizes)))

    def shortages(self, *, inflated: bool = False) -> list[str]:
        """Why intervals will cover too little; `inflated` if they allow for small strata."""
        found, n_strata = [], len(self.sizes)
        if self.unit == "cluster" and self.n_clusters < _FEW_CLUSTERS:
            found.append(
                f"with only {self.n_clusters} clusters, intervals are too narrow: in simulations, "
                "95% intervals covered 92% with 20 clusters and 90% with 10"
            )
        if n_strata > 1 and self.inflation > _MAX_INFLATION and not inflated:
            found.append(
                f"with only {self.n_clusters:,} {self.unit}s in {n_strata:,} strata, the resamples "
                'vary too little, so intervals are too narrow unless their method is "t"'
            )
        return found


@dataclass(frozen=True, eq=False)
class Clusters:
    of_row: IntArray  # clusters are numbered stratum by stratum, in order of first appearance
    strata: Strata

    @classmethod
    def of(cls, n: int, clusters: np.ndarray | None, strata: np.ndarray | None) -> "Clusters":
        """From a label for each row. A cluster's label in two strata stands for two clusters."""
        label = np.arange(n) if clusters is None else pd.factorize(clusters)[0]
        stratum, names = pd.factorize(np.zeros(n) if strata is None else strata)
        cluster, keys = pd.factorize(stratum * n + label)
        sizes, unit = np.bincount(keys // n), "row" if clusters is None else "cluster"
        if strata is None and sizes[0] == 1:
            raise InputError("all rows are in one cluster, so there is nothing to resample")
        if (sizes == 1).any():
            raise InputError(
                f"stratum {listing(names[sizes == 1])} has only one {unit}, so its variation is "
                "unknown: merge it with a similar stratum"
            )
        number = np.argsort(np.argsort(keys // n, kind="stable"))
        return cls(number[cluster], Strata(sizes, unit))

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
