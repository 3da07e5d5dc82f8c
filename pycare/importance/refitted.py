"""What measures have in common when each submodel needs a fit of its own."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pycare.blocks.threads import one_blas_thread
from pycare.core.errors import InputError, ResamplingWarning, listing, warn
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.observations import Observations
from pycare.games.memoised import MemoisedValue, StoredValue, check_costly_size
from pycare.games.value import SubsetValue
from pycare.importance.least_squares import usable_correlations
from pycare.importance.measure import Measure, Refits, Refitter
from pycare.importance.players import Players
from pycare.resampling.covariances import Reweighted
from pycare.resampling.schemes import Scheme
from pycare.resampling.streams import Stream

_SUBSETS_AT_ONCE = 2048
_ACCURACY = 1e-8  # of an iterated fit


class NoFitError(InputError):
    """A submodel cannot be fitted. In a bootstrap, that costs only the resample."""


class Submodels(ABC):
    """A model on one weighting of its rows, ready to be fitted on any subset of the players."""

    def __init__(self, players: Players) -> None:
        self.players = players
        self.separated: list[BoolArray] = []  # subsets whose coefficients are infinite

    @abstractmethod
    def fit(self, members: BoolArray) -> Iterator[tuple[int, float]]:
        """The position and the measure of each subset, in any order."""

    def __call__(self, members: BoolArray) -> Iterator[tuple[int, float]]:
        with one_blas_thread():
            for start in range(0, len(members), _SUBSETS_AT_ONCE):
                for position, value in self.fit(members[start : start + _SUBSETS_AT_ONCE]):
                    yield start + position, value

    def columns(self, members: BoolArray) -> BoolArray:
        """Subsets x (the constant, and the columns of X)."""
        players = self.players
        columns = np.ones((len(members), 1 + len(players.always) + len(players.owners)), bool)
        columns[:, 1 + players.positions] = members[:, players.owners]
        return columns

    def name(self, subset: BoolArray) -> str:
        labels: list[Hashable] = self.players.labels[subset].tolist()
        if labels:
            return f"the submodel of {listing(labels, most=20)}"
        return "the model of the terms in always" if self.players.always else "the null model"


@dataclass(frozen=True, eq=False)
class Refitted(Measure):
    """It keeps the value of each subset that was fitted, and needs its data only for others."""

    known: StoredValue | None = field(default=None, kw_only=True)

    @abstractmethod
    def submodels(
        self, data: Observations, players: Players, counts: IntArray | None = None
    ) -> Submodels:
        """With each row's weight multiplied by its count."""

    def check_exact(self, players: Players) -> None:
        check_costly_size(players)

    def value(self, players: Players) -> SubsetValue:
        def submodels() -> Submodels:
            return self.submodels(self.design.get().data, players)

        if self.known is None:
            return MemoisedValue(players, submodels(), _ACCURACY)
        return MemoisedValue(players, lambda members: submodels()(members), _ACCURACY, self.known)

    def remembering(self, value: SubsetValue) -> Self:
        assert isinstance(value, MemoisedValue)
        return replace(self, known=value.known())

    def refitter(self, players: Players) -> Refitter:
        return _OneByOne(self, players)


class _OneByOne(Refitter):
    """Fits on each resample the subsets that were fitted on the data."""

    def __init__(self, measure: Refitted, players: Players) -> None:
        assert measure.known is not None
        self._measure, self._players = measure, players
        self._observations = data = measure.design.get().data
        self._rows, self._members = measure.known.rows, measure.known.members
        self._data = Reweighted(np.c_[data.x.to_numpy(), data.y], data.weights)
        self._n_separated = 0
        self.n_rows, self.batch = len(data), min(self._data.batch, 1024 // len(self._rows) + 1)
        if data.groups is not None:  # a resample can take seconds, and the progress bar must move
            self.batch = 1

    def resample(self, scheme: Scheme, stream: Stream, size: int, batch: int) -> Iterator[Refits]:
        yield from super().resample(scheme, stream, size, batch)
        if self._n_separated:
            warn(
                f"{self._n_separated} of {size} resamples have a submodel with separation. Its "
                "measure exists, as a limit, so they were kept",
                ResamplingWarning,
            )

    def refit(self, counts: IntArray) -> Refits:
        _, usable = usable_correlations(
            self._data.covariances(counts), self._observations.x.shape[1]
        )
        values = np.empty((len(self._members), len(counts)))
        for b in np.flatnonzero(usable):
            try:
                self._fit(counts[b], values[:, b])
            except NoFitError:
                usable[b] = False
        known = StoredValue(self._players, self._rows, values[:, usable], _ACCURACY)
        return Refits(counts[usable], known)

    def _fit(self, counts: IntArray, values: FloatArray) -> None:
        submodels = self._measure.submodels(self._observations, self._players, counts)
        for position, value in submodels(self._members):
            values[position] = value
        self._n_separated += bool(submodels.separated)
