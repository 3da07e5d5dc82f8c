"""Values that are costly to find, so that each is found once and kept."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pycare.core.errors import LimitError
from pycare.core.options import setting
from pycare.core.progress import progress
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.games.value import Block, Game, SubsetValue

MAX_TERMS = 20

# From subsets x players to each subset's position and value, in any order.
Finder = Callable[[BoolArray], Iterable[tuple[int, float]]]


def check_costly_size(game: Game) -> None:
    if len(game) > MAX_TERMS:
        raise LimitError(
            f"{len(game)} terms need 2^{len(game)} fits of this model, and the limit is "
            f"{MAX_TERMS} terms: use {setting('method', 'sampled', 'fit({})')} for lmg, or group "
            "the terms",
            reason="too_many_terms",
        )


def keys_of(members: BoolArray) -> list[bytes]:
    """Unlike masks, these serve any number of players."""
    packed = np.ascontiguousarray(np.packbits(members, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel().tolist()


class StoredValue(SubsetValue):
    """The values of some subsets: subsets x weightings."""

    def __init__(
        self, game: Game, rows: dict[bytes, int], values: FloatArray, accuracy: float
    ) -> None:
        self.game, self.rows, self.values, self.accuracy = game, rows, values, accuracy
        self.n_weightings = values.shape[1]

    @property
    def members(self) -> BoolArray:
        packed = np.frombuffer(b"".join(self.rows), dtype=np.uint8).reshape(len(self.rows), -1)
        return np.unpackbits(packed, axis=1, count=len(self.game)).view(bool)

    def of(self, members: BoolArray) -> FloatArray:
        return self.values[[self.rows[key] for key in keys_of(members)]]


class MemoisedValue(StoredValue):
    """For one weighting: it finds the values that it does not know yet."""

    def __init__(
        self, game: Game, find: Finder, accuracy: float, start: StoredValue | None = None
    ) -> None:
        rows, values = (dict(start.rows), start.values) if start else ({}, np.empty((0, 1)))
        super().__init__(game, rows, values, accuracy)
        self.find = find

    def known(self) -> StoredValue:
        return StoredValue(self.game, self.rows, self.values, self.accuracy)

    def of(self, members: BoolArray) -> FloatArray:
        self._find_new(members)
        return super().of(members)

    def blocks(self, outer: IntArray, n_outer: int) -> Iterator[Block]:
        check_costly_size(self.game)
        inner = np.arange(2 ** (len(self.game) - n_outer)) << n_outer
        self._find_new(self.game.members((inner[:, None] | outer).ravel()))
        return super().blocks(outer, n_outer)

    def table(self) -> FloatArray:
        check_costly_size(self.game)
        return self.of(self.game.members(np.arange(2 ** len(self.game))))

    def _find_new(self, members: BoolArray) -> None:
        """Many subsets at once are quicker to fit, and give the progress bar its total."""
        new = {key: i for i, key in enumerate(keys_of(members)) if key not in self.rows}
        if not new:
            return
        values = np.empty((len(new), 1))
        found = self.find(members[list(new.values())])
        for position, value in progress(found, "fitting submodels", len(new)):
            values[position] = value
        self.rows.update({key: row for row, key in enumerate(new, len(self.values))})
        self.values = np.vstack([self.values, values])
