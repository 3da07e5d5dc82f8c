"""The R² of every subset of the players, by Gaussian elimination on all subsets at once.

A state is an array of rows x columns x subsets x weightings: what is left of the matrix once each
subset has been regressed out. Each player doubles the subsets and shrinks the matrix, so all 2^g
subsets cost a small multiple of 2^g operations. The matrix is negated and the response's own entry
starts at 0, so that this entry ends as the subset's R², with no cancellation against 1.
"""

from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np

from pycare.blocks.threads import reuse_freed_memory, unbuffered
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.games.value import Block, SubsetValue
from pycare.importance.players import Players

STATE_CELLS = 100_000  # small enough to stay in the cache
INNER_CELLS = 300_000  # the inner players take many calls, which longer rows repay
_MOST_SINGLES = 8  # before the last of these, a state is so small that `branch`'s fewer calls win
_MOST_KEPT = 12  # players, up to which one table serves lmg, dominance and commonality
_WIDE = 12  # columns of one player, from which matrix products beat a column at a time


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
        self._keeps_table = self.n_weightings == 1 and len(players) <= _MOST_KEPT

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
        gains = self._kept_table if self._keeps_table else every_rsquared(self.matrices, self.game)
        return self._of_always + gains

    @cached_property
    def _kept_table(self) -> FloatArray:
        widths = self.game.widths[self.game.order].tolist()
        with unbuffered(2 ** len(widths)):
            return reduce(branch, widths, first_state(self.matrices, self.game))[0, 0]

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
        if self._keeps_table and n_outer == 0:
            yield Block(outer, [self._kept_table])
            return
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


def first_state(matrices: FloatArray, players: Players) -> FloatArray:
    rows = np.append(_rows_in_order(players), -1)
    state = np.negative(matrices[:, rows[:, None], rows].T, order="C")[:, :, None]
    state[-1, -1] = 0
    return state


def branch(state: FloatArray, width: int, allowed: BoolArray | None = None) -> FloatArray:
    """The subsets without the next player, then the allowed ones with it."""
    rows, columns, subsets, weightings = state.shape
    joined = state if allowed is None else state[:, :, allowed]
    if width >= _WIDE:
        return np.concatenate([state[width:, width:], _eliminate_block(joined, width)], axis=2)
    for _ in range(width - 1):
        joined = joined[1:, 1:] - joined[1:, :1] * (joined[:1, 1:] / joined[0, 0])
    result = np.empty((rows - width, columns - width, subsets + joined.shape[2], weightings))
    result[:, :, :subsets] = state[width:, width:]
    added = result[:, :, subsets:]
    np.multiply(joined[1:, :1], joined[:1, 1:] / joined[0, 0], out=added)
    np.subtract(joined[1:, 1:], added, out=added)
    return result


def _eliminate_block(state: FloatArray, width: int) -> FloatArray:
    """All columns of a wide player in one step, by matrix products."""
    stack = np.ascontiguousarray(state.transpose(2, 3, 0, 1))
    own, rest = slice(width), slice(width, None)
    coefficients = np.linalg.solve(stack[..., own, own], stack[..., own, rest])
    return (stack[..., rest, rest] - stack[..., rest, own] @ coefficients).transpose(2, 3, 0, 1)


def walk(state: FloatArray, players: Players, depth: int) -> Iterator[tuple[IntArray, FloatArray]]:
    """The admissible subsets of the first `depth` players, and their states, a few at a time."""
    pending = [(0, np.zeros(1, dtype=np.intp), state)]
    while pending:
        done, masks, state = pending.pop()
        if done == depth:
            yield masks, state
        elif state.size > STATE_CELLS and len(masks) > 1:
            halves = slice(len(masks) // 2), slice(len(masks) // 2, None)
            pending += [(done, masks[half], state[:, :, half]) for half in halves]
        else:
            width, parents = players.widths[players.order[done]], players.parent_masks[done]
            allowed = (masks & parents) == parents if parents else None
            joined = (masks if allowed is None else masks[allowed]) | (1 << done)
            pending.append((done + 1, np.append(masks, joined), branch(state, width, allowed)))


def every_rsquared(matrices: FloatArray, players: Players) -> FloatArray:
    """Masks x weightings, for players without parents."""
    table = np.empty((2 ** len(players), len(matrices)))
    for masks, leaves in walk(first_state(matrices, players), players, len(players)):
        table[masks] = leaves[0, 0]
    return table


def inner_values(state: FloatArray, widths: list[int]) -> Iterator[FloatArray]:
    """The R² of every subset of the remaining players (rows), for a few states at a time."""
    # Each player doubles the subsets and shrinks the matrix, so the peak lies part of the way in.
    peak = max(2**i * (1 + sum(widths[i:])) ** 2 for i in range(len(widths) + 1))
    at_once = max(INNER_CELLS // peak, 1)
    branched = widths[: len(widths) - min(widths.count(1), _MOST_SINGLES)]  # the widest are first
    flat = state.reshape(*state.shape[:2], 1, -1)
    if flat.shape[-1] > at_once:
        reuse_freed_memory()
    for start in range(0, flat.shape[-1], at_once):
        leaves = flat[..., start : start + at_once]
        with unbuffered(at_once << len(widths)):
            for width in branched:
                leaves = branch(leaves, width)
            leaves = _branch_on_each_column(leaves)
        yield leaves


def _branch_on_each_column(state: FloatArray) -> FloatArray:
    """Subsets x weightings, when each column left is a player: `branch` in half the operations.

    Only the upper triangle is kept, and each row has room from the start for all the subsets that
    it will meet before it is the pivot, so that those without the next player are never copied.
    """
    side, _, subsets, weightings = state.shape
    cells = subsets * weightings
    rows = [np.empty((side - r, cells << r)) for r in range(side)]
    for r, row in enumerate(rows):
        row[:, :cells] = state[r, r:].reshape(-1, cells)
    for i, pivot in enumerate(rows[:-1]):
        known, ratios = cells << i, pivot[1:] / pivot[0]
        for r, row in enumerate(rows[i + 1 :]):
            added = row[:, known : 2 * known]
            np.multiply(pivot[r + 1], ratios[r:], out=added)
            np.subtract(row[:, :known], added, out=added)
    return rows[-1].reshape(-1, weightings)


def every_regression(
    matrices: FloatArray, players: Players
) -> Iterator[tuple[IntArray, FloatArray, FloatArray]]:
    """Of the admissible subsets, a few at a time: masks, R², and columns x their coefficients."""
    p, places = len(players.owners), np.argsort(_rows_in_order(players))
    # Elimination turns appended rows of minus the identity into the coefficients.
    state = np.concatenate([first_state(matrices, players), -np.eye(p, p + 1)[:, :, None, None]])
    for masks, leaves in walk(state, players, len(players)):
        yield masks, leaves[0, 0, :, 0], leaves[1 + places, 0, :, 0]


def average_coefficients(matrices: FloatArray, players: Players) -> FloatArray:
    """Each column's mean coefficient over the subsets of 1, 2, ... players that hold it."""
    g = len(players)
    sums, counts = np.zeros((len(players.owners), g + 1)), np.zeros((g, g + 1))
    for masks, _, coefficients in every_regression(matrices, players):
        of_size = np.eye(g + 1)[np.bitwise_count(masks)]
        sums += coefficients @ of_size
        counts += players.members(masks).T @ of_size
    counts[counts == 0] = np.nan
    return (sums / counts[players.owners])[:, 1:]


def _rows_in_order(players: Players) -> IntArray:
    places = np.argsort(players.order)
    return np.argsort(places[players.owners], kind="stable")
