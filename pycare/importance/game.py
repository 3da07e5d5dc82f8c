"""Who shares R²: the players, their columns, and who must enter after whom.

The kernels take a stack of matrices, replicates x variables x variables. Each holds the
correlations of the players' columns and, last, the response, after adjusting for `always`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pycare.core.types import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Game:
    columns: tuple[tuple[int, ...], ...]  # each player's, as positions in X
    parents: tuple[tuple[int, ...], ...]  # the players that each must follow
    always: tuple[int, ...]  # columns in every model

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def widths(self) -> IntArray:
        return np.array([len(columns) for columns in self.columns])

    @cached_property
    def owners(self) -> IntArray:
        """The player of each row of an adjusted matrix, but the response's."""
        return np.repeat(np.arange(len(self)), self.widths)

    @cached_property
    def positions(self) -> IntArray:
        """The column of X behind each of those rows."""
        return np.concatenate(self.columns)

    @cached_property
    def bound(self) -> list[int]:
        """The players that follow or lead another, parents first."""
        from graphlib import TopologicalSorter

        graph = {player: parents for player, parents in enumerate(self.parents) if parents}
        return list(TopologicalSorter(graph).static_order())

    def rows_of(self, player: int) -> IntArray:
        return np.flatnonzero(self.owners == player)

    def adjust(self, correlations: FloatArray) -> tuple[FloatArray, FloatArray]:
        """From correlations of X and then y: the adjusted matrices, and the R² of `always`."""
        kept, always = np.append(self.positions, -1), np.array(self.always, dtype=np.intp)
        adjusted = correlations[:, kept[:, None], kept]
        if not len(always):
            return adjusted, np.zeros(len(adjusted))
        root = np.linalg.cholesky(correlations[:, always[:, None], always])
        projected = np.linalg.solve(root, correlations[:, always[:, None], kept])
        explained = projected.mT @ projected
        return adjusted - explained, explained[:, -1, -1]
