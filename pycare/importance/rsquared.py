"""R² as the value of a subset, and the metrics that only least squares has."""

from collections.abc import Iterator

import numpy as np

from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.games.value import Block, SubsetValue
from pycare.importance.players import Players
from pycare.importance.subsets import every_rsquared, first_state, inner_values, walk


class RSquared(SubsetValue):
    """From correlations of the columns of X and, last, y: weightings x variables x variables.

    `matrices` keeps the players' columns and y, with the columns in `always` regressed out.
    """

    game: Players
    monotone = True

    def __init__(self, correlations: FloatArray, players: Players) -> None:
        self.game, self.n_weightings = players, len(correlations)
        kept, always = np.append(players.positions, -1), np.array(players.always, dtype=np.intp)
        self.matrices = correlations[:, kept[:, None], kept]
        self._of_always = np.zeros(len(correlations))
        if len(always):
            root = np.linalg.cholesky(correlations[:, always[:, None], always])
            projected = np.linalg.solve(root, correlations[:, always[:, None], kept])
            explained = projected.mT @ projected
            self.matrices -= explained
            self._of_always = explained[:, -1, -1]
        self._xx, self._xy = self.matrices[:, :-1, :-1], self.matrices[:, :-1, -1]
        self._slopes = np.linalg.solve(self._xx, self._xy[..., None])[..., 0]

    def of(self, members: BoolArray) -> FloatArray:
        return self._of_always + self._quadratic_forms(self._xx, self._xy, members)

    def totals(self) -> FloatArray:
        decomposed = np.clip(self.pratt().sum(axis=1), 0, 1 - self._of_always)
        return np.column_stack([self._of_always + decomposed, decomposed])

    def first(self) -> FloatArray:
        return self._quadratic_forms(self._xx, self._xy, np.eye(len(self.game), dtype=bool)).T

    def last(self) -> FloatArray:
        alone = np.eye(len(self.game), dtype=bool)
        return self._quadratic_forms(np.linalg.inv(self._xx), self._slopes, alone).T

    def table(self) -> FloatArray:
        return self._of_always + every_rsquared(self.matrices, self.game)

    def losses(self) -> FloatArray:
        """The loss of T is b_T' (P⁻¹_TT)⁻¹ b_T, with P the correlations and b the slopes.

        That is an R² of the inverse matrix, which stays accurate when it is tiny.
        """
        dual = np.zeros_like(self.matrices)
        dual[:, :-1, :-1] = np.linalg.inv(self._xx)
        dual[:, -1, :-1] = dual[:, :-1, -1] = self._slopes
        return every_rsquared(dual, self.game)

    def mean_gains(self, times: FloatArray) -> FloatArray:
        orders = np.argsort(times[:, self.game.owners], axis=1, kind="stable")
        by_column = [_column_gains(matrix, orders).mean(axis=0) for matrix in self.matrices]
        starts = np.cumsum(self.game.widths) - self.game.widths
        return np.add.reduceat(by_column, starts, axis=1)

    def blocks(self, outer: IntArray, n_outer: int) -> Iterator[Block]:
        widths = self.game.widths[self.game.order[n_outer:]].tolist()
        for masks, state in walk(first_state(self.matrices, self.game), self.game, n_outer):
            by_size = np.argsort(np.bitwise_count(masks), kind="stable")
            yield Block(masks[by_size], inner_values(state.take(by_size, axis=2), widths))

    def betasq(self) -> FloatArray:
        return self._slopes**2 * np.linalg.diagonal(self._xx)

    def pratt(self) -> FloatArray:
        return self._slopes * self._xy

    def genizi(self) -> FloatArray:
        return np.vecdot(_power(self._xx, 0.5) ** 2, self.car()[:, None])

    def car(self) -> FloatArray:
        return np.vecdot(_power(self._xx, -0.5), self._xy[:, None]) ** 2

    def _quadratic_forms(self, m: FloatArray, v: FloatArray, members: BoolArray) -> FloatArray:
        """v_S' (M_SS)⁻¹ v_S for the columns S of each subset."""
        forms = []
        for subset in members:
            rows = np.flatnonzero(subset[self.game.owners])
            solved = np.linalg.solve(m[:, rows[:, None], rows], v[:, rows, None])
            forms.append(np.vecdot(v[:, rows], solved[..., 0]))
        return np.array(forms)


def _column_gains(matrix: FloatArray, orders: IntArray) -> FloatArray:
    """The gain in R² of each column, in each ordering of the columns."""
    from scipy.linalg.lapack import dpotrf

    padded = matrix.copy()
    padded[-1, -1] = 2  # keeps the factor real when the fit is exact
    response_last = np.column_stack([orders, np.full(len(orders), len(matrix) - 1)])
    roots = np.empty(orders.shape)
    for root, order in zip(roots, response_last, strict=True):
        # The last row of the Cholesky factor holds the root of each column's gain.
        factor, _ = dpotrf(padded.take(order, 0).take(order, 1).T, lower=1, clean=0, overwrite_a=1)
        root[order[:-1]] = factor[-1, :-1]
    return roots**2


def _power(matrices: FloatArray, alpha: float) -> FloatArray:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * values[:, None] ** alpha) @ vectors.mT
