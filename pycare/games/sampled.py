"""The Shapley value from a sample of the orderings, for more players than can be enumerated.

A player's gain depends most on how early it enters. So orderings come in blocks that spread each
player's entry evenly, and the spread of the blocks' means gives the standard errors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import chdtri

from pycare.core.errors import ResamplingWarning, warn
from pycare.core.progress import progress
from pycare.core.types import FloatArray
from pycare.games.game import Game
from pycare.games.value import SubsetValue

MAX_ORDERINGS = 1_000_000
_BLOCK = 32
_FIRST_LOOK = 16  # blocks to draw before the error is trusted


@dataclass(frozen=True, eq=False)
class SampledShapley:
    """A fixed sample of orderings, which a bootstrap applies to every replicate."""

    seed: int
    n_blocks: int
    covariance: FloatArray  # of the estimated shares
    tolerance: float  # as it was asked for

    @classmethod
    def draw(
        cls, value: SubsetValue, seed: int, tolerance: float
    ) -> tuple["SampledShapley", FloatArray]:
        """Sample until the error's Euclidean norm is below the tolerance, with 95% confidence."""
        game = value.game
        blocks = (value.mean_gains(times)[0] for times in _entry_times(game, seed))
        origin = next(blocks)  # sums about the first block lose little to rounding
        total, cross = np.zeros(len(game)), np.zeros((len(game), len(game)))
        for n, block in enumerate(progress(blocks, "sampling orderings"), 2):
            block -= origin
            total += block
            cross += np.outer(block, block)
            covariance = (cross - np.outer(total, total / n)) / (n * (n - 1))
            if n >= _FIRST_LOOK and error_bound(covariance) <= tolerance:
                break
            if n * _BLOCK >= MAX_ORDERINGS:
                warn(
                    f"after {MAX_ORDERINGS:,} orderings, the most that are drawn, the error bound "
                    f"is {error_bound(covariance):.2g}, above the tolerance of {tolerance:g}",
                    ResamplingWarning,
                )
                break
        return cls(seed, n, covariance, tolerance), (origin + total / n)[None]

    @property
    def n_orderings(self) -> int:
        return _BLOCK * self.n_blocks

    def __call__(self, value: SubsetValue) -> FloatArray:
        """The shares, weightings x players."""
        blocks = islice(_entry_times(value.game, self.seed), self.n_blocks)
        return np.asarray(sum(map(value.mean_gains, blocks))) / self.n_blocks


def error_bound(covariance: FloatArray) -> float:
    """The 95% point of a normal error's norm, by Satterthwaite's scaled chi-square."""
    trace, squares = np.trace(covariance), np.vdot(covariance, covariance)
    if trace <= 0 or squares == 0:
        return 0.0
    return float(np.sqrt(squares / trace * chdtri(trace**2 / squares, 0.05)))


def _entry_times(game: Game, seed: int) -> Iterator[FloatArray]:
    """Blocks of orderings, as a time of entry for each player.

    A block is a Latin hypercube of times, and its second half reverses the orderings of the first.
    """
    generator, shape = np.random.default_rng(seed), (_BLOCK // 2, len(game))
    while True:
        strata = generator.permuted(np.indices(shape)[0], axis=0)
        early = (strata + generator.random(shape)) / _BLOCK
        times = np.where(generator.random(shape) < 0.5, early, 1 - early)
        times = np.vstack([times, 1 - times])
        if game.bound:
            times[:, game.bound] = _admissible_times(game, len(times), generator)
        yield times


def _admissible_times(game: Game, n: int, generator: np.random.Generator) -> FloatArray:
    """Uniform times of the bound players, given that parents come first.

    Rejection would almost never succeed. Gibbs sampling is monotone here, so once the chains from
    the earliest and the latest start have met, every start would have given the same draw.
    """
    children = {j: [k for k in game.bound if j in game.parents[k]] for j in game.bound}
    chains = np.zeros((len(game), 2, n))
    chains[game.bound, 1] = 1
    while np.ptp(chains, axis=1).max() > 1e-6:
        for j, u in zip(game.bound, generator.random((len(game.bound), n)), strict=True):
            earliest = chains[list(game.parents[j])].max(axis=0, initial=0)
            latest = chains[children[j]].min(axis=0, initial=1)
            chains[j] = earliest + u * (latest - earliest)
    return chains[game.bound, 1].T
