"""p-values for a response that is not normal with one spread, and the signs of such a response."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from pycare.core.options import setting
from pycare.core.types import FloatArray, IntArray
from pycare.fdr.saddlepoint import REFINED_BELOW, ResidualNull
from pycare.shrinkage.whitener import Whitener, decorrelated_batches

NullName = Literal["auto", "beta", "saddlepoint"]

NOT_NORMAL = (
    "the response and some columns that pass are far from normal, or spread most in the same rows"
)
_MOST_EXAMINED = 500


def not_normal() -> str:
    return (
        f"{NOT_NORMAL}, so their p-values are too small and they may be false discoveries: "
        f"use {setting('null', 'saddlepoint', 'fit({})')}"
    )


def saddlepoint_pvalues(whitener: Whitener, y: FloatArray, beta_pvalues: FloatArray) -> FloatArray:
    """`y` is the standardised response."""
    pvalues, small = beta_pvalues.copy(), np.flatnonzero(beta_pvalues < REFINED_BELOW)
    if not len(small):
        return pvalues
    null = _null_of(whitener, y)
    for columns, a in decorrelated_batches(whitener, small):
        pvalues[columns] = null.pvalues(a)
    return pvalues


@dataclass(frozen=True, eq=False)
class TailShape:
    """The variance, skewness and excess kurtosis of the null, for the best columns."""

    columns: IntArray
    variance: FloatArray  # in units of the Beta null's
    skewness: FloatArray
    kurtosis: FloatArray

    @classmethod
    def of(cls, whitener: Whitener, y: FloatArray, pvalues: FloatArray) -> "TailShape":
        """It is empty if the response looks normal with one spread: the Beta null then holds."""
        null, columns = _null_of(whitener, y), np.argsort(pvalues)[:_MOST_EXAMINED]
        z, columns = null.z, np.sort(columns[pvalues[columns] <= 0.05])
        if not len(columns) or (_looks_normal(z) and null.equal_spread_pvalue(2) > 0.01):
            return cls(columns[:0], np.empty(0), np.empty(0), np.empty(0))
        sums = []
        for _, a in decorrelated_batches(whitener, columns):
            squares = a * a
            sums.append(
                [squares @ null.variances, np.vecdot(squares, a), np.vecdot(squares, squares)]
            )
        variance, cubes, fourths = np.hstack(sums)
        excess = fourths - 3 / len(z)  # beyond a normal column's
        return cls(columns, variance, np.mean(z**3) * cubes, (np.mean(z**4) - 3) * excess)

    def distorts(self, kept: IntArray, pvalues: FloatArray) -> bool:
        """Whether a kept column's true tail, at the cut-off, is over twice the Beta null's."""
        # Where false discoveries begin: a column far beyond it passes under any null.
        cutoff = max(pvalues[kept].max(), 0.05 * len(kept) / np.count_nonzero(~np.isnan(pvalues)))
        among, size = np.isin(self.columns, kept), -ndtri(cutoff / 2)
        # The first terms of Cramér's series for the logarithm of that ratio, in the two tails.
        odd, even = self.skewness[among] * size**3 / 6, self.kurtosis[among] * size**4 / 24
        even += (1 - 1 / np.maximum(self.variance[among], 1)) * size**2 / 2
        return bool((even + np.logaddexp(odd, -odd) - np.log(2) > np.log(2)).any())


def _null_of(whitener: Whitener, y: FloatArray) -> ResidualNull:
    return ResidualNull.of(y, whitener.moments.nuisance, whitener.moments.rows.w)


def _looks_normal(z: FloatArray) -> bool:
    from scipy.stats import normaltest

    return len(z) < 20 or bool(normaltest(z).pvalue > 1e-3)


def is_skewed(z: FloatArray) -> bool:
    """Whether a few rows dominate a standardised response, and it is not mostly one value."""
    if (abs(np.mean(z**3)) < 1 and np.mean(z**4) < 6) or _looks_normal(z):
        return False
    return bool(np.unique_counts(z).counts.max() < len(z) / 2)
