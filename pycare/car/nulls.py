"""p-values for a response that is not normal, and the signs that they are needed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from pycare.core.options import setting
from pycare.core.types import FloatArray, IntArray
from pycare.fdr.saddlepoint import REFINED_BELOW, PermutationNull
from pycare.shrinkage.whitener import Whitener, decorrelated_batches

NullName = Literal["auto", "beta", "saddlepoint"]

_MOST_EXAMINED = 500


def not_normal() -> str:
    return (
        "the response and some columns that pass are far from normal, so their p-values are too "
        f"small and they may be false discoveries: use {setting('null', 'saddlepoint', 'fit({})')}"
    )


def saddlepoint_pvalues(whitener: Whitener, y: FloatArray, beta_pvalues: FloatArray) -> FloatArray:
    """`y` is the standardised response."""
    pvalues, small = beta_pvalues.copy(), np.flatnonzero(beta_pvalues < REFINED_BELOW)
    if not len(small):
        return pvalues
    z = _exchangeable(whitener, y)
    # Residuals have the same length in fewer dimensions, which inflates their correlations.
    null, deflation = PermutationNull(z), np.sqrt((whitener.dof + 1) / len(z))
    for columns, a in decorrelated_batches(whitener, small):
        pvalues[columns] = null.pvalues(a, deflation * (a @ z) / np.sqrt(len(z)))
    return pvalues


@dataclass(frozen=True, eq=False)
class TailShape:
    """The skewness and excess kurtosis of the null, for the columns of smallest p-value."""

    columns: IntArray
    skewness: FloatArray
    kurtosis: FloatArray

    @classmethod
    def of(cls, whitener: Whitener, y: FloatArray, pvalues: FloatArray) -> "TailShape":
        """It is empty if the response looks normal: the Beta null then holds for any column."""
        z, columns = _exchangeable(whitener, y), np.argsort(pvalues)[:_MOST_EXAMINED]
        columns = np.sort(columns[pvalues[columns] <= 0.05])
        if not len(columns) or _looks_normal(z):
            return cls(columns[:0], np.empty(0), np.empty(0))
        cubes, fourths = [], []
        for _, a in decorrelated_batches(whitener, columns):
            squares = a * a
            cubes.append(np.vecdot(squares, a))
            fourths.append(np.vecdot(squares, squares) - 3 / len(z))  # beyond a normal column's
        skewness = np.mean(z**3) * np.concatenate(cubes)
        return cls(columns, skewness, (np.mean(z**4) - 3) * np.concatenate(fourths))

    def distorts(self, kept: IntArray, pvalues: FloatArray) -> bool:
        """Whether a kept column's true tail, at the cut-off, is over twice the Beta null's."""
        # Where false discoveries begin: a column far beyond it passes under any null.
        cutoff = max(pvalues[kept].max(), 0.05 * len(kept) / np.count_nonzero(~np.isnan(pvalues)))
        among, size = np.isin(self.columns, kept), -ndtri(cutoff / 2)
        # The first terms of Cramér's series for the logarithm of that ratio, in the two tails.
        odd, even = self.skewness[among] * size**3 / 6, self.kurtosis[among] * size**4 / 24
        return bool((even + np.logaddexp(odd, -odd) - np.log(2) > np.log(2)).any())


def _exchangeable(whitener: Whitener, y: FloatArray) -> FloatArray:
    """The response with mean square 1; under precision weights, each row's share of it."""
    return y * np.sqrt(len(y) * whitener.moments.rows.w)


def _looks_normal(z: FloatArray) -> bool:
    from scipy.stats import normaltest

    return len(z) < 20 or bool(normaltest(z).pvalue > 1e-3)


def is_skewed(z: FloatArray) -> bool:
    """Whether a few rows dominate a standardised response, and it is not mostly one value."""
    if (abs(np.mean(z**3)) < 1 and np.mean(z**4) < 6) or _looks_normal(z):
        return False
    return bool(np.unique_counts(z).counts.max() < len(z) / 2)
