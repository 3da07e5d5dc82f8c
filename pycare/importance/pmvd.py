"""Feldman's proportional marginal variance decomposition."""

import numpy as np

from pycare.core.errors import LimitError
from pycare.core.types import FloatArray
from pycare.importance.game import Game
from pycare.importance.subsets import Step, elimination_order, first_state, walk

MAX_TERMS = 24


def check_pmvd_size(game: Game) -> None:
    if len(game) > MAX_TERMS:
        raise LimitError(
            f"pmvd of {len(game)} terms must hold 2^{len(game)} submodels, and the limit is "
            f'{MAX_TERMS} terms: group the terms, or use lmg, if need be with method="sampled"',
            reason="too_many_terms",
        )


def pmvd(matrices: FloatArray, game: Game) -> FloatArray:
    step = max(2**20 >> len(game), 1)
    return np.vstack([_shares(matrices[i : i + step], game) for i in range(0, len(matrices), step)])


def _shares(matrices: FloatArray, game: Game) -> FloatArray:
    g, order = len(game), elimination_order(game)
    # On logarithms, so that coefficients of 0 reach their limit instead of 0 / 0.
    potential = _losses(matrices, game, order)
    np.log(np.maximum(potential, 1e-300, out=potential), out=potential)
    potential[0] = 0
    sizes = np.bitwise_count(np.arange(2**g, dtype=np.uint32))
    for size in range(1, g + 1):
        masks = np.flatnonzero(sizes == size)
        rest, total = masks.copy(), np.full((len(masks), len(matrices)), -np.inf)
        for _ in range(size):
            member = rest & -rest
            total = np.logaddexp(total, -potential[masks ^ member])
            rest ^= member
        potential[masks] -= total
    shares = np.empty((len(matrices), g))
    shares[:, order] = np.exp(potential[-1] - potential[2**g - 1 ^ 1 << np.arange(g)]).T
    return shares


def _losses(matrices: FloatArray, game: Game, order: list[int]) -> FloatArray:
    """The fall in R² when each subset T leaves the full model.

    It is b_T' (P⁻¹_TT)⁻¹ b_T: an R² of the inverse matrix, which stays accurate when it is tiny.
    """
    dual = np.zeros_like(matrices)
    dual[:, :-1, :-1] = np.linalg.inv(matrices[:, :-1, :-1])
    slopes = np.linalg.solve(matrices[:, :-1, :-1], matrices[:, :-1, -1:])[..., 0]
    dual[:, -1, :-1] = dual[:, :-1, -1] = slopes
    losses = np.empty((2 ** len(game), len(matrices)))
    steps = [Step(int(width), 0) for width in game.widths[order]]
    for masks, leaves in walk(first_state(dual, game, order), steps):
        losses[masks] = -leaves[0, 0]
    return losses
