"""The players of a game, and who must enter after whom."""

from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np

from pycare.core.types import BoolArray, IntArray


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
