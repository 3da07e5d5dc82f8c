"""CAR scores, ω = P_λ^(-1/2) (1 - λ) ρ, and their p-values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.errors import DataUnavailableError
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.fdr.correlation import two_sided_pvalues
from pycare.fdr.rates import Rates, estimate_rates
from pycare.shrinkage.intensities import correlation_intensity
from pycare.shrinkage.passes import compute_moments
from pycare.shrinkage.powers import ShrunkCorrelation


@dataclass(frozen=True, eq=False)
class Scores:
    direction: FloatArray  # ω / (1 - λ), which still ranks the columns when λ is 1
    correlations: FloatArray
    varies: BoolArray
    n: int  # rows of positive weight
    lambda_: float
    given_lambda: float | None
    diagonal: bool
    rank: int
    _shrunk: ShrunkCorrelation | None
    _known_pvalues: FloatArray | None = None

    @property
    def values(self) -> FloatArray:
        return (1 - self.lambda_) * self.direction + 0.0  # no negative zeros

    @property
    def rsquared(self) -> float:
        total = float(self.values @ self.values)
        return total if self.diagonal else min(total, 1.0)

    @cached_property
    def order(self) -> IntArray:
        """Positions from the most important down; ties in column order, constant columns last."""
        return np.argsort(np.where(self.varies, -np.abs(self.direction), 1), kind="stable")

    @cached_property
    def pvalues(self) -> FloatArray:
        if self._known_pvalues is not None:
            return self._known_pvalues
        # A score is a fixed multiple of y's correlation with a decorrelated column.
        multiple = np.sqrt(self.shrunk.decorrelated_variances())
        return two_sided_pvalues(
            self.direction / np.where(self.varies, multiple, np.nan), self.n - 1
        )

    @property
    def statistics(self) -> FloatArray:
        """What the empirical null is fitted to: the scores, or their limit if λ is 1."""
        return np.where(self.varies, self.values if self.lambda_ < 1 else self.direction, np.nan)

    @cached_property
    def rates(self) -> Rates:
        return estimate_rates(np.clip(self.statistics, -1, 1), "correlation")

    @property
    def shrunk(self) -> ShrunkCorrelation:
        if self._shrunk is None:
            raise DataUnavailableError("this needs the data, which remove_data() has removed")
        return self._shrunk

    def without_data(self) -> "Scores":
        return replace(self, _shrunk=None, _known_pvalues=self.pvalues)


def car_scores(
    matrix: Matrix, y: FloatArray, weights: FloatArray | None, lambda_: float | None, diagonal: bool
) -> Scores:
    moments = compute_moments(matrix, y, weights, pairs=lambda_ is None or not diagonal)
    intensity = correlation_intensity(moments) if lambda_ is None else lambda_
    shrunk = ShrunkCorrelation(moments, 1.0 if diagonal else intensity)
    return Scores(
        direction=shrunk.power_times_correlations(-0.5),
        correlations=moments.correlations,
        varies=moments.scaling.varies,
        n=moments.n,
        lambda_=intensity,
        given_lambda=lambda_,
        diagonal=diagonal,
        rank=shrunk.rank,
        _shrunk=shrunk,
    )
