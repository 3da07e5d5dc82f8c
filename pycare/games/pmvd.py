"""Feldman's proportional marginal variance decomposition.

With w(T) the loss when T leaves the full set N, the potential of the empty set is 1, and
P(T) = w(T) / sum over j in T of 1 / P(T without j). The share of j is P(N) / P(N without j).
"""

import numpy as np

from pycare.core.errors import LimitError
from pycare.core.options import setting
from pycare.core.types import FloatArray, IntArray
from pycare.games.value import Game, SubsetValue

MAX_TERMS = 24


def check_pmvd_size(game: Game) -> None:
    if len(game) > MAX_TERMS:
        raise LimitError(
            f"pmvd of {len(game)} terms must hold 2^{len(game)} submodels, and the limit is "
            f"{MAX_TERMS} terms: group the terms, or use lmg, if need be with "
            f"{setting('method', 'sampled')}",
            reason="too_many_terms",
        )


def pmvd(value: SubsetValue) -> FloatArray:
    """The shares, weightings x players."""
    g = len(value.game)
    # In logarithms, a tiny loss can stand in for 0, which would give 0 / 0.
    losses = value.losses()
    np.maximum(losses, 1e-300, out=losses)
    log_potential = np.log(losses, out=losses)
    log_potential[0] = 0
    sizes = np.bitwise_count(np.arange(2**g, dtype=np.uint32))
    for size in range(1, g + 1):
        masks = np.flatnonzero(sizes == size)
        log_potential[masks] -= _log_denominators(log_potential, masks, size)
    everyone = 2**g - 1
    all_but_one = everyone - 2 ** np.arange(g)
    shares = np.empty((value.n_weightings, g))
    shares[:, value.game.order] = np.exp(log_potential[everyone] - log_potential[all_but_one]).T
    return shares


def _log_denominators(log_potential: FloatArray, masks: IntArray, size: int) -> FloatArray:
    """The log of the sum of 1 / P(T without j), for subsets T of one size."""
    total = np.full((len(masks), log_potential.shape[1]), -np.inf)
    remaining = masks.copy()
    for _ in range(size):
        member = remaining & -remaining  # the lowest bit that is set
        total = np.logaddexp(total, -log_potential[masks - member])
        remaining -= member
    return total
