"""The R² of every subset of the players, by Gaussian elimination on all subsets at once.

A state is an array of rows x columns x subsets x replicates: what is left of the matrix once each
subset has been regressed out. Each player doubles the subsets and shrinks the matrix, so all 2^g
subsets cost a small multiple of 2^g operations. The response's own entry starts at 0, and so ends
as minus the subset's R², with no cancellation against 1.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.importance.game import Game

STATE_CELLS = 100_000  # small enough to stay in the cache


class Step(NamedTuple):
    width: int  # the player's number of columns
    parents: int  # a bit for each earlier step that it must follow


def steps_of(game: Game, order: Sequence[int]) -> list[Step]:
    bit = {player: 1 << i for i, player in enumerate(order)}
    return [Step(int(game.widths[j]), sum(bit[k] for k in game.parents[j])) for j in order]


def elimination_order(game: Game) -> list[int]:
    """Parents before their interactions; otherwise wide players first, while subsets are few."""
    free = (j for j in np.argsort(-game.widths, kind="stable").tolist() if j not in game.bound)
    return [*game.bound, *free]


def first_state(matrices: FloatArray, game: Game, order: Sequence[int]) -> FloatArray:
    rows = np.concatenate([*(game.rows_of(j) for j in order), [-1]])
    state = np.ascontiguousarray(matrices[:, rows[:, None], rows].T)[:, :, None]
    state[-1, -1] = 0
    return state


def branch(state: FloatArray, width: int, allowed: BoolArray | None = None) -> FloatArray:
    """The subsets without the next player, then the allowed ones with it."""
    rows, columns, subsets, replicates = state.shape
    joined = state if allowed is None else state[:, :, allowed]
    for _ in range(width - 1):
        joined = joined[1:, 1:] - joined[1:, :1] * (joined[:1, 1:] / joined[0, 0])
    result = np.empty((rows - width, columns - width, subsets + joined.shape[2], replicates))
    result[:, :, :subsets] = state[width:, width:]
    added = result[:, :, subsets:]
    np.multiply(joined[1:, :1], joined[:1, 1:] / joined[0, 0], out=added)
    np.subtract(joined[1:, 1:], added, out=added)
    return result


def walk(state: FloatArray, steps: Sequence[Step]) -> Iterator[tuple[IntArray, FloatArray]]:
    """The admissible subsets, as a bit for each step, with their states, a cacheful at a time."""
    pending = [(0, np.zeros(1, dtype=np.intp), state)]
    while pending:
        done, masks, state = pending.pop()
        if done == len(steps):
            yield masks, state
        elif state.size > STATE_CELLS and len(masks) > 1:
            halves = slice(len(masks) // 2), slice(len(masks) // 2, None)
            pending += [(done, masks[half], state[:, :, half]) for half in halves]
        else:
            width, parents = steps[done]
            allowed = masks & parents == parents if parents else None
            joined = (masks if allowed is None else masks[allowed]) | 1 << done
            pending.append((done + 1, np.append(masks, joined), branch(state, width, allowed)))


def average_coefficients(matrix: FloatArray, game: Game) -> FloatArray:
    """Each column's mean coefficient over the subsets of 1, 2, ... players that hold it."""
    order, p = elimination_order(game), len(game.owners)
    state = first_state(matrix[None], game, order)
    # Elimination turns appended rows of the identity into minus the coefficients.
    state = np.concatenate([state, np.eye(p, p + 1)[:, :, None, None]])
    sums, counts = np.zeros((p, len(game) + 1)), np.zeros((len(game), len(game) + 1))
    for masks, leaves in walk(state, steps_of(game, order)):
        of_size = np.eye(len(game) + 1)[np.bitwise_count(masks)]
        sums -= leaves[1:, 0, :, 0] @ of_size
        counts += (masks >> np.arange(len(game))[:, None] & 1) @ of_size
    counts = np.repeat(counts, game.widths[order], axis=0)
    means = np.empty((p, len(game)))
    rows = np.concatenate([game.rows_of(j) for j in order])
    means[rows] = (sums / np.where(counts > 0, counts, np.nan))[:, 1:]
    return means
