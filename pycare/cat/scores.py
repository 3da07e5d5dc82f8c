"""CAT scores, P_λ^(-1/2) t, of each class against the pooled mean, and their p-values.

A CAT score is decorrelated within the classes, so its null depends on the labels, and at p > n is
far from normal with variance 1. If the labels mean nothing, the correlations within the classes are
those of all rows. Columns that are decorrelated by these do not depend on the labels, and so the
null of their differences between the classes is known.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
from scipy.special import betainc

from pycare.blocks.held import Held
from pycare.blocks.threads import cores_kept_for_passes
from pycare.cat.discriminant import Classes, Shrinkage, Within, class_directions
from pycare.core.errors import InputError, listing
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.design import EXPLAINED
from pycare.design.observations import Observations
from pycare.fdr import correlation
from pycare.fdr.fit import Rates, estimate_rates
from pycare.fdr.mixture import discoveries
from pycare.fdr.saddlepoint import REFINED_BELOW, SMALLEST_PVALUE, ResidualNull
from pycare.selection.cutoffs import CRITERIA, RULES, Ranking
from pycare.shrinkage.intensities import correlation_intensity
from pycare.shrinkage.moments import Responses, standardise_columns
from pycare.shrinkage.passes import moments_of
from pycare.shrinkage.whitener import Whitener, Whiteners, decorrelated_batches

RankingName = Literal["entropy", "avg", "max"]
_LEVEL = 0.05
_POINTS = 512
_ONE_NULL = (
    "as in R, lfdr and HC fit one null to all scores, and on correlated or sparse columns that "
    "finds discoveries in pure noise: use CAT(labels, X).fit().select(), or pass fdr=False"
)


@dataclass(frozen=True, eq=False)
class ClassScores(Ranking):
    method: ClassVar = "CAT"
    importance_label: ClassVar = "Importance (from the squared CAT scores)"
    lenient_rules: ClassVar = ("qvalue", "lfdr", "fndr", "hc")

    shrinkage: Shrinkage
    ranking: RankingName
    classes: Classes
    lambda_: float
    lambda_var: float
    values: FloatArray  # columns x classes
    varies: BoolArray
    fitted: Held[Observations]

    @classmethod
    def of(
        cls, data: Observations, within: Within, shrinkage: Shrinkage, ranking: RankingName
    ) -> Self:
        centroids, whitener = within.centroids, within.whitener
        classes, freqs = centroids.classes, centroids.classes.freqs
        errors = np.sqrt((1 - freqs) / (freqs * len(data.y)) * centroids.inflation)
        errors[centroids.inflation < EXPLAINED] = np.inf  # confounded in a training set
        t = within.per_deviation(centroids.differences) / errors
        values = whitener.power_times(-0.5, t)
        intensities = whitener.lambda_, within.lambda_var
        fitted = Held(data, (whitener.moments.fingerprint,))
        return cls(shrinkage, ranking, classes, *intensities, values, within.varies, fitted)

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
        data = self.fitted.get()
        with cores_kept_for_passes(data.x.shape):
            return class_pvalues(data, self.shrinkage)

    @cached_property
    def rates(self) -> Rates:
        # A few discoveries among thousands do not move the estimate of eta0, which is then often
        # 1 and makes every q-value 1. They do prove that it is smaller.
        true_share = (1 - _LEVEL) * len(self.discovered) / np.count_nonzero(self.varies)
        largest = self.pvalues[self.discovered].max(initial=0)
        return estimate_rates(
            self.pvalues, "pvalue", largest_eta0=1 - true_share, discovered=largest
        )

    def penalised_threshold(self, criterion: str) -> float:
        others = listing([rule for rule in RULES if rule not in CRITERIA])
        raise InputError(
            f"rule {criterion!r} needs the R² of a regression, which class labels do not have: "
            f"use one of {others}"
        )

    def _count_found_alone(self, least: int) -> int:
        if self.shrinkage.diagonal:
            return len(self.discovered)
        diagonal = replace(self.shrinkage, diagonal=True)
        return len(discoveries(class_pvalues(self.fitted.get(), diagonal)))


def cat_scores(data: Observations, shrinkage: Shrinkage, ranking: RankingName) -> ClassScores:
    with cores_kept_for_passes(data.x.shape):
        return ClassScores.of(data, Within.of(data, shrinkage), shrinkage, ranking)


def class_pvalues(data: Observations, shrinkage: Shrinkage) -> FloatArray:
    """The analysis of variance of each decorrelated column; NaN for a constant one."""
    moments = moments_of(replace(data, y=np.empty((len(data), 0))), pairs=not shrinkage.diagonal)
    lambda_ = 1.0 if shrinkage.diagonal else shrinkage.lambda_
    whitener = Whitener(moments, correlation_intensity(moments) if lambda_ is None else lambda_)
    responses, weights = _class_responses(data, moments.rows.w)
    contrasts = round(weights.sum())
    if not contrasts:  # the covariates of a training set tell its classes
        return np.where(moments.scaling.varies, 1.0, np.nan)

    correlations = _decorrelated_correlations(whitener, responses)
    sizes = _cap_by_permutation_tail(whitener, correlations, responses)
    between = np.minimum(sizes**2 @ weights, 1)  # the share of the column's variance
    pvalues = betainc((whitener.dof - contrasts) / 2, contrasts / 2, 1 - between)
    return np.maximum(pvalues, SMALLEST_PVALUE)


def _class_responses(data: Observations, w: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A standardised response for each class, and the weight of its squared correlation."""
    directions = class_directions(data)
    weights = w @ directions**2
    used = np.flatnonzero(weights > EXPLAINED)
    if round(weights.sum()) == 1:  # the second of two classes mirrors the first
        used, weights = used[:1], np.ones(len(weights))
    return standardise_columns(directions[:, used], w)[0], weights[used]


def _decorrelated_correlations(whitener: Whitener, responses: FloatArray) -> FloatArray:
    moments = whitener.moments
    each = Whiteners(moments, np.full(responses.shape[1], whitener.lambda_))
    covariances = each.power_times_correlations(-0.5, Responses(moments, responses))
    variances = np.where(moments.scaling.varies, whitener.decorrelated_variances(), np.nan)
    return np.clip(covariances / np.sqrt(variances)[:, None], -1, 1)


def _cap_by_permutation_tail(whitener: Whitener, r: FloatArray, members: FloatArray) -> FloatArray:
    """Each |r|, cut to the size at which a normal column would be as surprising as this one is.

    A sparse column meets a small class by chance far more often than a normal column does.
    """
    dof, sizes, moments = whitener.dof, np.abs(r), whitener.moments
    nulls = [ResidualNull.of(y, moments.nuisance, moments.rows.w) for y in members.T]
    in_tail = sizes > -correlation.quantile(REFINED_BELOW / 2, dof)
    for columns, a in decorrelated_batches(whitener, np.flatnonzero(in_tail.any(axis=1))):
        for k, null in enumerate(nulls):
            own = in_tail[columns, k]
            cells = columns[own], k
            actual = null.pvalues(a[own])
            sizes[cells] = np.minimum(sizes[cells], -correlation.quantile(actual / 2, dof))
    return sizes


def rates_as_in_sda(scores: ClassScores) -> Rates:
    z = scores.values[:, 0]
    if len(scores.classes.counts) > 2:
        z = np.cbrt(scores.importance)  # which makes a chi-square nearly normal
        z = z - density_mode(z[scores.varies])
    try:
        rates = estimate_rates(np.where(scores.varies, z, np.nan), "normal")
    except InputError as error:
        raise InputError(
            f"no null can be fitted to the scores of these {len(z)} columns: pass fdr=False"
        ) from error
    return replace(rates, warnings=(*rates.warnings, _ONE_NULL))


def density_mode(x: FloatArray) -> float:
    """The highest of 512 points of a Gaussian kernel density, with Silverman's bandwidth."""
    if np.ptp(x) == 0:
        return float(x[0])
    sd, (lower, upper) = x.std(ddof=1), np.quantile(x, [0.25, 0.75])
    bandwidth = 0.9 * (min(sd, (upper - lower) / 1.34) or sd) * len(x) ** -0.2

    def grid(margin: int) -> FloatArray:
        return np.linspace(x.min() - margin * bandwidth, x.max() + margin * bandwidth, _POINTS)

    # R shares each value between two knots before it smooths, which can move the peak by a point.
    knots, points = grid(7), grid(3)
    below, part = np.divmod((x - knots[0]) / (knots[1] - knots[0]), 1)
    below = below.astype(np.intp)
    mass = np.bincount(below, 1 - part, _POINTS) + np.bincount(below + 1, part, _POINTS)
    smoothed = np.exp(-0.5 * ((knots[:, None] - knots) / bandwidth) ** 2) @ mass
    return float(points[np.interp(points, knots, smoothed).argmax()])
