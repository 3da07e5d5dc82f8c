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

    parents: tuple[tuple[int, ...], ...]  # for each player, those that must enter before it

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def bound(self) -> list[int]:
        """The players that have or are a parent, parents first. The others are called free."""
        graph = {player: parents for player, parents in enumerate(self.parents) if parents}
        return list(TopologicalSorter(graph).static_order())

    @cached_property
    def order(self) -> list[int]:
        """The bound players, and then the free ones."""
        free = [player for player in range(len(self)) if player not in self.bound]
        return [*self.bound, *sorted(free, key=self.cost, reverse=True)]

    @cached_property
    def parent_masks(self) -> list[int]:
        """For each player in `order`, the mask of its parents."""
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
    the weighting changing fastest. They may come a few columns at a time, and the value of the
    empty set may have been subtracted from all of them.
    """

    outer: IntArray  # masks; the sums are quickest if they are sorted by size
    values: Iterable[FloatArray]


class SubsetValue(ABC):
    """The value of subsets under a batch of weightings, such as the resamples of a bootstrap.

    A new kind of value needs only `of`. It overrides another method if it knows a faster way.
    The value of the empty set need not be 0.
    """

    game: Game
    n_weightings: int
    monotone = False  # True if no player can lower the value
    accuracy = 1e-12  # values that differ by less than this part of the largest gain are tied

    @abstractmethod
    def of(self, members: BoolArray) -> FloatArray:
        """The values, subsets x weightings. `members` is subsets x players, parents included."""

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
        return np.vstack([self.of(self.game.members(part)) for part in _batches(masks)])

    def gains(self) -> FloatArray:
        """The table minus the empty set's value, reordered so that bit j stands for player j."""
        table, g = self.table(), len(self.game)
        table = table - table[0]
        # Reshaping gives each bit an axis, the highest bit first.
        axes = (g - 1 - np.argsort(self.game.order))[::-1]
        return table.reshape(*[2] * g, -1).transpose(*axes, g).reshape(table.shape)

    def losses(self) -> FloatArray:
        """Masks x weightings: the fall in value when each subset leaves the full set."""
        table = self.table()
        of_complements = table[::-1]
        return table[-1] - of_complements

    def mean_gains(self, times: FloatArray) -> FloatArray:
        """Weightings x players: the mean gain on entry. Each row of `times` is an ordering."""
        n, g = times.shape
        places = np.argsort(np.argsort(times))
        entered = places[:, None] < np.arange(g + 1)[:, None]  # orderings x steps x players
        steps = np.diff(self.of(entered.reshape(-1, g)).reshape(n, g + 1, -1), axis=1)
        return np.take_along_axis(steps, places[..., None], axis=1).mean(axis=0).T

    def blocks(self, outer: IntArray, n_outer: int) -> Iterator[Block]:
        """All admissible subsets, given those of the first `n_outer` players in the order."""
        inner = np.arange(2 ** (len(self.game) - n_outer)) << n_outer
        for size in range(n_outer + 1):
            for part in _batches(outer[np.bitwise_count(outer) == size], len(inner)):
                masks = (inner[:, None] | part).ravel()
                yield Block(part, [self.of(self.game.members(masks)).reshape(len(inner), -1)])


def _batches(masks: IntArray, subsets_each: int = 1) -> list[IntArray]:
    step = max(_SUBSETS_AT_ONCE // subsets_each, 1)
    return [masks[start : start + step] for start in range(0, len(masks), step)]
