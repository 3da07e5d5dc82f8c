"""Adjusted R² as a measure: any R² of least squares, less what chance gives its columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pycare.core.errors import InputError
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.sample import Sample
from pycare.games.value import Block, SubsetValue
from pycare.importance.measure import Measure, Refits, Refitter, check_measure
from pycare.importance.players import Players


def least_squares_measure(rsquared: Measure, name: str, sample: Sample) -> Measure:
    """R² itself, which is also the deviance explained, or its adjustment."""
    if check_measure(name, ["r2", "adjusted", "deviance"], "least squares") != "adjusted":
        return rsquared
    if sample.nobs is None:
        raise InputError(
            "adjusted R² needs the number of rows, which a covariance matrix does not give",
            argument="measure",
        )
    weights, p = sample.design.weights, len(sample.names)
    n = sample.nobs if weights is None else int(np.count_nonzero(weights))
    if n < p + 2:
        raise InputError(f"too few rows: adjusted R² of {p} columns needs {p + 2}, not {n}")
    return Adjusted(rsquared, n)


@dataclass(frozen=True, eq=False)
class Adjusted(Measure):
    name = "Adj. R-squared"
    symbol = "adjusted R²"
    whole = "total variance"

    rsquared: Measure
    n: int  # the rows of positive weight

    @property
    def whole_on_axis(self) -> str:
        return f"{self.rsquared.whole_on_axis}, adjusted"

    def notes(self, sample: Sample) -> list[str]:
        own = (
            "Under adjusted R², a term that explains less than chance would gets a negative share."
        )
        return [*self.rsquared.notes(sample), own]

    def value(self, players: Players) -> SubsetValue:
        return _AdjustedValue(self.rsquared.value(players), players, self.n)

    def on(self, sample: Sample) -> Measure:
        rsquared = self.rsquared.on(sample)
        rsquared.check(sample)
        return least_squares_measure(rsquared, "adjusted", sample)

    def full_slopes(self) -> FloatArray | None:
        return self.rsquared.full_slopes()

    def refitter(self, sample: Sample, players: Players, *, fixed: bool) -> Refitter:
        self.check_resampling(sample, fixed=fixed)
        return _Adjusting(self.rsquared.refitter(sample, players, fixed=False), players, self.n)

    def without_data(self) -> Self:
        return replace(self, rsquared=self.rsquared.without_data())


class _AdjustedValue(SubsetValue):
    game: Players

    def __init__(self, rsquared: SubsetValue, players: Players, n: int) -> None:
        self._rsquared, self._n = rsquared, n
        self.game, self.n_weightings = players, rsquared.n_weightings

    def of(self, members: BoolArray) -> FloatArray:
        return self._adjust(self._rsquared.of(members), (members @ self.game.widths)[:, None])

    def table(self) -> FloatArray:
        return self._adjust(self._rsquared.table(), self._widths_from(0)[:, None])

    def blocks(self, outer: IntArray, n_outer: int) -> Iterator[Block]:
        # The blocks of an R² leave out that of the terms in always.
        (of_always,) = self._rsquared.of(np.zeros((1, len(self.game)), dtype=bool))
        inner_widths = self._widths_from(n_outer)[:, None, None]
        for masks, parts in self._rsquared.blocks(outer, n_outer):
            gains = np.hstack(list(parts)).reshape(len(inner_widths), len(masks), -1)
            widths = inner_widths + (self.game.members(masks) @ self.game.widths)[:, None]
            yield Block(masks, [self._adjust(of_always + gains, widths).reshape(len(gains), -1)])

    def _widths_from(self, first: int) -> IntArray:
        """By mask, the number of columns of each subset of the players from this place on."""
        widths = np.zeros(1, dtype=np.intp)
        for player in self.game.order[first:]:
            widths = np.append(widths, widths + self.game.widths[player])
        return widths

    def _adjust(self, rsquared: FloatArray, widths: IntArray) -> FloatArray:
        q = len(self.game.always) + widths
        return 1 - (1 - rsquared) * (self._n - 1) / (self._n - 1 - q)


class _Adjusting(Refitter):
    def __init__(self, rsquared: Refitter, players: Players, n: int) -> None:
        self._rsquared, self._players, self._n = rsquared, players, n
        # A block of every resample is held at once.
        most = max(2**22 >> len(players), 1)
        self.n_rows, self.batch = rsquared.n_rows, min(rsquared.batch, most)

    def refit(self, counts: IntArray) -> Refits:
        refits = self._rsquared.refit(counts)
        return Refits(refits.counts, _AdjustedValue(refits.value, self._players, self._n))
