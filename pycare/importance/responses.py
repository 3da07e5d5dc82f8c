"""The R² of several responses as a measure: their explained over their total sum of squares."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.observations import Observations
from pycare.games.value import Block, SubsetValue
from pycare.importance.least_squares import LeastSquares, least_squares_measure, usable_correlations
from pycare.importance.measure import Measure, Refits, Refitter
from pycare.importance.players import Players
from pycare.importance.subsets import RSquared
from pycare.resampling.covariances import Reweighted


@dataclass(frozen=True, eq=False)
class JointRSquared(Measure):
    """Each response has a correlation matrix, with its last row scaled so that the R² add up."""

    symbol = "R²"
    whole = "total variance"
    whole_on_axis = "the responses' total variance"
    never_negative = True

    matrices: FloatArray

    @classmethod
    def of(cls, design: Design) -> Self:
        linear = LeastSquares.of(design)
        linear.check()
        every_row = np.ones((1, design.nobs), dtype=np.intp)
        matrices, _ = _JointData(linear.design.unchecked().data).matrices(every_row)
        return cls(linear.schema, linear.design, matrices)

    def for_rows(self, design: Design) -> Self:
        return self.of(design)

    def choose(self, name: str) -> Measure:
        return least_squares_measure(self, name)

    def notes(self) -> list[str]:
        return [
            "R² is that of redundancy analysis. The responses are centred but not scaled, so each "
            "counts by its variance: standardise them to weigh them equally."
        ]

    def value(self, players: Players) -> SubsetValue:
        return _Summed(self.matrices, players)

    def refitter(self, players: Players) -> Refitter:
        return _JointRefitter(_JointData(self.design.get().data), players)


class _JointData:
    def __init__(self, data: Observations) -> None:
        self.x = Reweighted(data.x.to_numpy(), data.weights)
        self.y = data.y - np.median(data.y, axis=0)

    def matrices(self, counts: IntArray) -> tuple[FloatArray, BoolArray]:
        """Usable resamples x responses x variables x variables, and which resamples are usable."""
        p = self.x.z.shape[1]
        r = min(p, self.y.shape[1])
        correlations, usable = usable_correlations(self.x.covariances(counts), p)
        matrices = np.ones((len(counts), r, p + 1, p + 1))
        matrices[:, :, :p, :p] = correlations[:, None]
        for b in np.flatnonzero(usable):
            w = counts[b] * self.x.weights
            x, y = (z - np.average(z, axis=0, weights=w) for z in (self.x.z, self.y))
            total = (w @ y**2).sum()
            usable[b] = total > 1e-13 * (w @ self.y**2).sum()
            if usable[b]:
                cross = (y.T * w) @ x / np.sqrt(total * (w @ x**2))
                # Only its Gram matrix matters, so at most p rows stand for all the responses.
                matrices[b, :, p, :p] = matrices[b, :, :p, p] = np.linalg.qr(cross, mode="r")
        return matrices[usable], usable


class _JointRefitter(Refitter):
    def __init__(self, data: _JointData, players: Players) -> None:
        self._data, self._players = data, players
        n, p = data.x.z.shape
        most = min(data.x.batch, 2**22 >> len(players)) // min(p, data.y.shape[1])
        self.n_rows, self.batch = n, max(most, 1)

    def refit(self, counts: IntArray) -> Refits:
        matrices, usable = self._data.matrices(counts)
        return Refits(counts[usable], _Summed(matrices, self._players))


class _Summed(SubsetValue):
    """The responses pass through the elimination as so many weightings, and are then added."""

    monotone = True

    def __init__(self, matrices: FloatArray, players: Players) -> None:
        self.game, (self.n_weightings, self._n_responses) = players, matrices.shape[:2]
        self._each = RSquared(matrices.reshape(-1, *matrices.shape[2:]), players)

    def of(self, members: BoolArray) -> FloatArray:
        return self._sum(self._each.of(members))

    def table(self) -> FloatArray:
        return self._sum(self._each.table())

    def mean_gains(self, times: FloatArray) -> FloatArray:
        return self._sum(self._each.mean_gains(times).T).T

    def blocks(self, outer: IntArray, n_outer: int) -> Iterator[Block]:
        for masks, parts in self._each.blocks(outer, n_outer):
            yield Block(masks, [self._sum(np.hstack(list(parts)))])

    def _sum(self, values: FloatArray) -> FloatArray:
        r = self._n_responses
        return values.reshape(len(values), values.shape[1] // r, r).sum(axis=2)
