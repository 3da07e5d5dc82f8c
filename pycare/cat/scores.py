"""CAT scores, P_λ^(-1/2) t, of each class against the pooled mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from pycare.blocks.fingerprint import Fingerprint
from pycare.blocks.sizes import cores_kept_for_passes
from pycare.cat.pvalues import class_pvalues
from pycare.cat.within import Classes, Shrinkage, Within
from pycare.core.errors import DataUnavailableError, InputError, listing
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.fdr.mixture import adjusted_pvalues
from pycare.fdr.rates import Rates, estimate_rates
from pycare.selection.cutoffs import CRITERIA, RULES
from pycare.selection.ranking import Ranking
from pycare.shrinkage.observations import Observations

RankingName = Literal["entropy", "avg", "max"]
_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class ClassScores(Ranking):
    method: ClassVar = "CAT"
    importance_label: ClassVar = "Importance (from the squared CAT scores)"

    shrinkage: Shrinkage
    ranking: RankingName
    classes: Classes
    lambda_: float
    lambda_var: float
    values: FloatArray  # columns x classes
    varies: BoolArray
    fitted: tuple[Observations, Fingerprint] | None
    known_pvalues: FloatArray | None = None

    @classmethod
    def of(
        cls, data: Observations, within: Within, shrinkage: Shrinkage, ranking: RankingName
    ) -> Self:
        freqs, whitener = within.classes.freqs, within.whitener
        errors = np.sqrt((1 - freqs) / (freqs * len(data.y)))
        values = whitener.power_times(-0.5, within.per_deviation(within.differences) / errors)
        intensities = whitener.lambda_, within.lambda_var
        fitted = data, whitener.moments.fingerprint
        return cls(shrinkage, ranking, within.classes, *intensities, values, within.varies, fitted)

    @cached_property
    def importance(self) -> FloatArray:
        squares = self.values**2
        if self.ranking == "entropy":
            return squares @ (1 - self.classes.freqs)
        return squares.mean(axis=1) if self.ranking == "avg" else squares.max(axis=1)

    @cached_property
    def order(self) -> IntArray:
        return np.argsort(np.where(self.varies, -self.importance, 1), kind="stable")

    @cached_property
    def pvalues(self) -> FloatArray:
        if self.known_pvalues is not None:
            return self.known_pvalues
        data = self.unchanged_data()
        with cores_kept_for_passes(data.x.shape):
            return class_pvalues(data, self.shrinkage)

    @cached_property
    def rates(self) -> Rates:
        # A few discoveries among thousands do not move the estimate of eta0, which is then often
        # 1 and makes every q-value 1. They do prove that it is smaller.
        true_share = (1 - _LEVEL) * len(self._discoveries) / np.count_nonzero(self.varies)
        largest = self._discoveries.max(initial=0)
        return estimate_rates(
            self.pvalues, "pvalue", largest_eta0=1 - true_share, discovered=largest
        )

    @cached_property
    def _discoveries(self) -> FloatArray:
        """The p-values of the columns that the default rule keeps."""
        return self.pvalues[adjusted_pvalues(self.pvalues) <= _LEVEL]

    def may_be_noise(self) -> bool:
        return not len(self._discoveries)  # which is Simes's test of all columns at once

    def penalised_threshold(self, criterion: str) -> float:
        others = listing([rule for rule in RULES if rule not in CRITERIA])
        raise InputError(
            f"rule {criterion!r} needs the R² of a regression, which class labels do not have: "
            f"use one of {others}"
        )

    def unchanged_data(self, columns: IntArray | None = None) -> Observations:
        """The fitted rows, once these columns (None for all) are seen to be as they were."""
        if self.fitted is None:
            raise DataUnavailableError("this needs the data, which remove_data() has removed")
        data, fingerprint = self.fitted
        fingerprint.check(columns)
        return data

    def without_data(self) -> Self:
        return replace(self, fitted=None, known_pvalues=self.pvalues)


def cat_scores(data: Observations, shrinkage: Shrinkage, ranking: RankingName) -> ClassScores:
    with cores_kept_for_passes(data.x.shape):
        return ClassScores.of(data, Within.of(data, shrinkage), shrinkage, ranking)
