"""p-values for CAT scores, from the score test that goes with them.

A CAT score is decorrelated within the classes, so its null depends on the labels, and at p > n is
far from normal with variance 1. If the labels mean nothing, the correlations within the classes are
those of all rows. Columns that are decorrelated by these do not depend on the labels, and so the
null of their differences between the classes is known.
"""

import numpy as np
from scipy.special import betainc

from pycare.cat.within import Shrinkage, indicators
from pycare.core.types import FloatArray, IntArray
from pycare.fdr import correlation
from pycare.fdr.permutation import permutation_pvalues
from pycare.fdr.saddlepoint import REFINED_BELOW, SMALLEST_PVALUE
from pycare.shrinkage.intensities import correlation_intensity
from pycare.shrinkage.moments import Responses
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import compute_moments
from pycare.shrinkage.scaling import standardise_columns
from pycare.shrinkage.whitener import Whitener, Whiteners, decorrelated_batches


def class_pvalues(data: Observations, shrinkage: Shrinkage) -> FloatArray:
    """The analysis of variance of each decorrelated column; NaN for a constant one."""
    moments = compute_moments(data.x, pairs=not shrinkage.diagonal)
    lambda_ = 1.0 if shrinkage.diagonal else shrinkage.lambda_
    whitener = Whitener(moments, correlation_intensity(moments) if lambda_ is None else lambda_)
    members = indicators(data.y)
    n, k = members.shape
    # The second of two classes mirrors the first.
    weights = np.ones(1) if k == 2 else 1 - members.mean(axis=0)
    members = members[:, : len(weights)]
    responses, _ = standardise_columns(members, moments.rows.w)

    correlations = _decorrelated_correlations(whitener, responses)
    sizes = _tamed(whitener, correlations, np.count_nonzero(members, axis=0))
    between = np.minimum(sizes**2 @ weights, 1)  # the share of the column's variance
    return np.maximum(betainc((n - k) / 2, (k - 1) / 2, 1 - between), SMALLEST_PVALUE)


def _decorrelated_correlations(whitener: Whitener, responses: FloatArray) -> FloatArray:
    moments = whitener.moments
    each = Whiteners(moments, np.full(responses.shape[1], whitener.lambda_))
    covariances = each.power_times_correlations(-0.5, Responses(moments, responses))
    variances = np.where(moments.scaling.varies, whitener.decorrelated_variances(), np.nan)
    return np.clip(covariances / np.sqrt(variances)[:, None], -1, 1)


def _tamed(whitener: Whitener, r: FloatArray, counts: IntArray) -> FloatArray:
    """Each |r|, cut to the size at which a normal column would be as surprising as this one is.

    A sparse column meets a small class by chance far more often than a normal column does.
    """
    n, dof, sizes = whitener.moments.n, whitener.dof, np.abs(r)
    in_tail = sizes > -correlation.quantile(REFINED_BELOW / 2, dof)
    for columns, a in decorrelated_batches(whitener, np.flatnonzero(in_tail.any(axis=1))):
        for k, count in enumerate(counts):
            own = in_tail[columns, k]
            cells = columns[own], k
            sums = sizes[cells] * np.sqrt(count * (1 - count / n))
            actual = np.maximum(permutation_pvalues(a[own], count, sums), SMALLEST_PVALUE)
            sizes[cells] = np.minimum(sizes[cells], -correlation.quantile(actual / 2, dof))
    return sizes
