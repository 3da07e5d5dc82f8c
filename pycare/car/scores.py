"""CAR scores, ω = P_λ^(-1/2) (1 - λ) ρ, and their p-values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from pycare.core.errors import DataUnavailableError, InputError, listing
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.fdr.correlation import two_sided_pvalues
from pycare.fdr.rates import Rates, estimate_rates
from pycare.selection.cutoffs import CRITERIA, RULES
from pycare.selection.ranking import Ranking
from pycare.shrinkage.intensities import correlation_intensity
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import compute_moments
from pycare.shrinkage.whitener import Whitener


@dataclass(frozen=True, eq=False)
class Scores(Ranking):
    method: ClassVar = "CAR"
    importance_label: ClassVar = "Importance (squared CAR score)"

    direction: FloatArray  # ω / (1 - λ), which still ranks the columns when λ is 1
    correlations: FloatArray
    varies: BoolArray
    n: int  # rows of positive weight
    lambda_: float
    given_lambda: float | None
    diagonal: bool
    rank: int
    _whitener: Whitener | None
    _known_pvalues: FloatArray | None = None

    @property
    def values(self) -> FloatArray:
        return (1 - self.lambda_) * self.direction + 0.0  # no negative zeros

    @property
    def importance(self) -> FloatArray:
        return self.values**2

    @property
    def rsquared(self) -> float:
        total = float(self.values @ self.values)
        return total if self.diagonal else min(total, 1.0)

    @cached_property
    def order(self) -> IntArray:
        return np.argsort(np.where(self.varies, -np.abs(self.direction), 1), kind="stable")

    @cached_property
    def pvalues(self) -> FloatArray:
        if self._known_pvalues is not None:
            return self._known_pvalues
        # A score is a fixed multiple of y's correlation with a decorrelated column.
        multiple = np.sqrt(self.whitener.decorrelated_variances())
        correlations = self.direction / np.where(self.varies, multiple, np.nan)
        return two_sided_pvalues(correlations, self.whitener.dof)

    @property
    def statistics(self) -> FloatArray:
        """What the empirical null is fitted to: the scores, or their limit if λ is 1."""
        return np.where(self.varies, self.values if self.lambda_ < 1 else self.direction, np.nan)

    @cached_property
    def rates(self) -> Rates:
        return estimate_rates(np.clip(self.statistics, -1, 1), "correlation")

    def penalised_threshold(self, criterion: str) -> float:
        n, p = self.n, int(np.count_nonzero(self.varies))
        others = listing([rule for rule in RULES if rule not in CRITERIA])
        if p >= n - 1:
            raise InputError(
                f"rule {criterion!r} needs a residual variance, which {p} columns and {n} rows do "
                f"not leave: use one of {others}"
            )
        if self.rsquared > 1:
            raise InputError(
                f"rule {criterion!r} needs an R², but these diagonal scores sum to more than 1: "
                f"use one of {others}"
            )
        penalty = {"aic": 2, "cp": 2, "bic": np.log(n), "ric": 2 * np.log(max(p, 1))}[criterion]
        # In an exact fit, a score that is only rounding must not pass a threshold of 0.
        return max(float(penalty * (1 - self.rsquared) / n), 1e-26)

    @property
    def whitener(self) -> Whitener:
        if self._whitener is None:
            raise DataUnavailableError("this needs the data, which remove_data() has removed")
        return self._whitener

    def without_data(self) -> Self:
        return replace(self, _whitener=None, _known_pvalues=self.pvalues)


def car_scores(data: Observations, lambda_: float | None, diagonal: bool) -> Scores:
    moments = compute_moments(data.x, data.y, data.weights, pairs=lambda_ is None or not diagonal)
    intensity = correlation_intensity(moments) if lambda_ is None else lambda_
    whitener = Whitener(moments, 1.0 if diagonal else intensity)
    return Scores(
        direction=whitener.power_times_correlations(-0.5),
        correlations=moments.correlations,
        varies=moments.scaling.varies,
        n=moments.n,
        lambda_=intensity,
        given_lambda=lambda_,
        diagonal=diagonal,
        rank=whitener.rank,
        _whitener=whitener,
    )
