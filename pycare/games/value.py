"""The players of a game, and the value of each subset of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from pycare.core.types import BoolArray, FloatArray, IntArray

_SUBSETS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Game:
    """A mask is a subset written as an integer, whose bit i stands for the player ``order[i]``."""

    parents: tuple[tuple[int, ...], ...]  # the players that each must follow

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def bound(self) -> list[int]:
        """The players that follow or lead another, parents first."""
        graph = {player: parents for player, parents in enumerate(self.parents) if parents}
        return list(TopologicalSorter(graph).static_order())

    @cached_property
    def order(self) -> list[int]:
        """The bound players, and then the free ones."""
        free = [player for player in range(len(self)) if player not in self.bound]
        return [*self.bound, *sorted(free, key=self.cost, reverse=True)]

    @cached_property
    def parent_masks(self) -> list[int]:
        """The parents of each player in `order`."""
        bit = {player: 1 << i for i, player in enumerate(self.order)}
        return [sum(bit[parent] for parent in self.parents[player]) for player in self.order]

    def cost(self, player: int) -> int:
        """Costly players come early in `order`, where they join few subsets."""
        return 1

    def members(self, masks: IntArray) -> BoolArray:
        """Whether each subset holds each player."""
        bits = 1 << np.argsort(self.order)
        return (masks[:, None] & bits) != 0


class Block(NamedTuple):
    """Some subsets of the outer players, each joined with every subset of the inner players.

    The values have a row for each inner subset, and a column for each outer subset and weighting,
    the weighting changing fastest. They may come a few columns at a time, and may leave out the
    value of the empty set.
    """

    outer: IntArray  # masks, best sorted by their number of players
    values: Iterable[FloatArray]


class SubsetValue(ABC):
    """The value of subsets under a batch of weightings, such as the resamples of a bootstrap.

    A new kind of value needs only `of`. It overrides another method if it knows a faster way.
    The value of the empty set need not be 0.
    """

    game: Game
    n_weightings: int
    monotone = False  # True if no player can lower the value
    accuracy = 1e-12  # as a part of the largest gain; values that are closer count as tied

    @abstractmethod
    def of(self, members: BoolArray) -> FloatArray:
        """From subsets x players to subsets x weightings. No player comes without its parents."""

    def totals(self) -> FloatArray:
        """Weightings x (the value of all players, and what they add to the empty set)."""
        empty, full = self.of(np.repeat([[False], [True]], len(self.game), axis=1))
        return np.column_stack([full, full - empty])

    def first(self) -> FloatArray:
        """Weightings x players: what each adds to the empty set."""
        alone = np.eye(len(self.game), dtype=bool)
        return (self.of(alone) - self.of(np.zeros_like(alone[:1]))).T

    def last(self) -> FloatArray:
        """Weightings x players: what each adds to all the others."""
        others = ~np.eye(len(self.game), dtype=bool)
        return (self.of(np.ones_like(others[:1])) - self.of(others)).T

    def table(self) -> FloatArray:
        """Masks x weightings: the value of every subset, in a game without parents."""
        masks = np.arange(2 ** len(self.game))
        return np.vstack([self.of(self.game.members(part)) for part in _parts(masks)])

    def gains(self) -> FloatArray:
        """The table less the value of the empty set, and with bit j for player j."""
        table, g = self.table(), len(self.game)
        table = table - table[0]
        # With an axis for each bit, the highest comes first.
        axes = (g - 1 - np.argsort(self.game.order))[::-1]
        return table.reshape(*[2] * g, -1).transpose(*axes, g).reshape(table.shape)

    def losses(self) -> FloatArray:
        """Masks x weightings: the fall in value when each subset leaves the full set."""
        table = self.table()
        of_complements = table[::-1]
        return table[-1] - of_complements

    def mean_gains(self, times: FloatArray) -> FloatArray:
        """Weightings x players: the mean gain on entry, given orderings x players of times."""
        g = len(self.game)
        total = np.zeros((g, self.n_weightings))
        for entry in times:
            places = np.argsort(np.argsort(entry))
            entered = places < np.arange(g + 1)[:, None]
            total += np.diff(self.of(entered), axis=0)[places]
        return total.T / len(times)

    def blocks(self, outer: IntArray, n_outer: int) -> Iterator[Block]:
        """All admissible subsets, given those of the first `n_outer` players in the order."""
        inner = np.arange(2 ** (len(self.game) - n_outer)) << n_outer
        for size in range(n_outer + 1):
            for part in _parts(outer[np.bitwise_count(outer) == size], len(inner)):
                masks = (inner[:, None] | part).ravel()
                yield Block(part, [self.of(self.game.members(masks)).reshape(len(inner), -1)])


def _parts(masks: IntArray, subsets_each: int = 1) -> list[IntArray]:
    step = max(_SUBSETS_AT_ONCE // subsets_each, 1)
    return [masks[start : start + step] for start in range(0, len(masks), step)]
