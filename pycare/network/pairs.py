"""The statistics of all pairs of columns, formed block by block and never stored.

With Ω = P_λ⁻¹, the partial correlation of two columns is -Ω_ij / √(Ω_ii Ω_jj). Off its diagonal Ω
is a product F F', or minus that, and F has no more columns than the data have rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.shrinkage.tall import TallMoments
from pycare.shrinkage.whitener import Whitener

MOST_EXACT = 2**20  # more pairs than these are counted in bins
_BLOCK_PAIRS = 2**21
_DROPPED_BITS = 11  # of a float32, which leaves bins that are 1 / 4096 of their value wide
_N_BINS = 2 ** (32 - _DROPPED_BITS)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The statistic of columns i and j is `sign` times the product of their rows of `factor`."""

    factor: FloatArray
    sign: int
    to_pcor: FloatArray  # a statistic times this, for both columns, is their partial correlation

    @classmethod
    def of(cls, whitener: Whitener, *, standardize: bool) -> Self:
        """Standardised, a statistic is -Ω_ij / √(v_i v_j), with v the diagonal of Ω P Ω.

        No column may be constant, and P_λ must be regular.
        """
        moments, spectrum, lambda_ = whitener.moments, whitener.spectrum, whitener.lambda_
        values, p = spectrum.values.clip(0), moments.n_varying
        shrunk = lambda_ + (1 - lambda_) * values
        if isinstance(moments, TallMoments):
            loadings = spectrum.vectors * np.sqrt(values)
        else:
            loadings = moments.cross(spectrum.vectors / np.sqrt(moments.rows.w)[:, None])
        if len(values) == p:
            factor, sign = spectrum.vectors / np.sqrt(shrunk), -1
            diagonal = np.vecdot(factor, factor)
        else:  # Ω is 1 / λ in the directions that the data do not span
            factor, sign = loadings * np.sqrt((1 - lambda_) / (lambda_ * shrunk)), 1
            diagonal = 1 / lambda_ - np.vecdot(factor, factor)
        variances = loadings**2 @ shrunk**-2 if standardize else diagonal
        factor /= np.sqrt(variances)[:, None]
        return cls(np.ascontiguousarray(factor), sign, np.sqrt(variances / diagonal))

    def __len__(self) -> int:
        return len(self.factor) * (len(self.factor) - 1) // 2

    def blocks(self) -> Iterator[tuple[int, FloatArray]]:
        """Some columns from `start` on, against all from there on. NaN stands for no pair."""
        p = len(self.factor)
        height = max(_BLOCK_PAIRS // p, 1)
        for start in progress(range(0, p, height), "testing pairs"):
            block = (self.sign * self.factor[start : start + height]) @ self.factor[start:].T
            block[np.tril_indices(len(block))] = np.nan
            yield start, block


class Edges(NamedTuple):
    source: IntArray
    target: IntArray
    statistic: FloatArray

    @classmethod
    def strongest(cls, parts: Sequence["Edges"], count: int) -> "Edges":
        """By falling size, with ties in the order given."""
        source, target, statistic = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(-np.abs(statistic), kind="stable")[:count]
        return cls(source[order], target[order], statistic[order])


class Census(NamedTuple):
    """The strongest edges one by one, and the other pairs as counts in bins."""

    edges: Edges
    ends: FloatArray  # of each bin that has such a pair, the end that is nearer to 0
    counts: IntArray

    @classmethod
    def of(cls, pairs: Pairs, n_edges: int) -> Self:
        is_binned = n_edges < len(pairs)
        counts, parts = np.zeros(_N_BINS if is_binned else 0, np.intp), []
        least = 0.0  # no smaller statistic can be among the strongest
        for start, block in pairs.blocks():
            sizes = np.abs(block)
            if is_binned:
                counts += _count_in_bins(block)
            if len(strong := sizes[sizes >= least]) > n_edges:
                least = np.partition(strong, -n_edges)[-n_edges]
            rows, columns = np.nonzero(sizes >= least)
            parts.append(Edges(start + rows, start + columns, block[rows, columns]))
            if sum(len(part.source) for part in parts) > 2 * n_edges:
                parts = [Edges.strongest(parts, n_edges)]
                least = abs(parts[0].statistic[-1])
        edges = Edges.strongest(parts, n_edges)
        if is_binned:
            counts -= _count_in_bins(edges.statistic)
        used = np.flatnonzero(counts)
        ends = (used.astype(np.uint32) << _DROPPED_BITS).view(np.float32).astype(np.float64)
        are_pairs = ~np.isnan(ends)
        return cls(edges, ends[are_pairs], counts[used][are_pairs])

    @property
    def statistics(self) -> tuple[FloatArray, IntArray]:
        """Those of the edges and then of the bins, and how many pairs each stands for."""
        ones = np.ones(len(self.edges.statistic), np.intp)
        return np.append(self.edges.statistic, self.ends), np.append(ones, self.counts)

    def sample(self) -> FloatArray:
        """All statistics, or evenly spaced quantiles of them, to which a null can be fitted."""
        values, counts = self.statistics
        if not len(self.counts):
            return values
        order, size = np.argsort(values), min(MOST_EXACT, counts.sum())
        ranks = (np.arange(size) + 0.5) * (counts.sum() / size)
        return np.interp(ranks, np.cumsum(counts[order]) - counts[order] / 2, values[order])


def _count_in_bins(statistics: FloatArray) -> IntArray:
    """A float's leading bits are its sign and its logarithm."""
    bins = statistics.astype(np.float32).view(np.uint32) >> _DROPPED_BITS
    return np.bincount(bins.ravel(), minlength=_N_BINS)
