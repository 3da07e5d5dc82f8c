"""The classes' centroids, what the columns do within them, and the discriminant that follows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import pinv
from scipy.special import softmax

from pycare.blocks.matrix import centred_product
from pycare.core.errors import InputError
from pycare.core.limits import check_memory
from pycare.core.options import check_intensity
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.design import EXPLAINED
from pycare.design.observations import Observations
from pycare.shrinkage.intensities import (
    correlation_intensity,
    shrunk_deviations,
    variance_intensity,
)
from pycare.shrinkage.moments import Rows
from pycare.shrinkage.nuisance import Adjustment, Nuisance
from pycare.shrinkage.passes import check_gram_fits, compute_moments, moments_of
from pycare.shrinkage.whitener import Whitener


@dataclass(frozen=True)
class Shrinkage:
    """The intensities as given; None asks for the estimate."""

    lambda_: float | None = None
    lambda_var: float | None = None
    lambda_freqs: float | None = None
    diagonal: bool = False

    @classmethod
    def checked(
        cls,
        lambda_: float | None,
        lambda_var: float | None,
        lambda_freqs: float | None,
        diagonal: bool,
    ) -> Self:
        return cls(
            check_intensity("lambda_", lambda_),
            check_intensity("lambda_var", lambda_var),
            check_intensity("lambda_freqs", lambda_freqs),
            bool(diagonal),
        )


@dataclass(frozen=True, eq=False)
class Classes:
    """The sizes of the classes, and their shrunk frequencies (Hausser and Strimmer 2009)."""

    counts: IntArray
    shares: FloatArray  # of the weight
    freqs: FloatArray
    lambda_freqs: float

    @classmethod
    def of(cls, data: Observations, lambda_freqs: float | None) -> Self:
        codes, w = data.y.astype(np.intp), Rows.normalised(len(data), data.weights)
        totals = np.bincount(codes, data.weights)
        shares, uniform = totals / totals.sum(), 1 / len(totals)
        if lambda_freqs is None:
            noise = float(shares @ (1 - shares)) / float(1 / (w @ w) - 1)
            distance = float(np.sum((shares - uniform) ** 2))
            lambda_freqs = 1.0 if noise >= distance else noise / distance
        freqs = lambda_freqs * uniform + (1 - lambda_freqs) * shares
        return cls(np.bincount(codes), shares, freqs, lambda_freqs)


@dataclass(frozen=True, eq=False)
class AdjustedCentroids:
    """The classes' means at the covariates' means, from least squares on both together."""

    classes: Classes
    pooled_mean: FloatArray
    differences: FloatArray  # each centroid less the pooled mean, columns x classes
    inflation: FloatArray  # by how much the covariates multiply the variance of each of those
    covariate_means: FloatArray
    covariate_slopes: FloatArray  # columns x covariates
    rounding: FloatArray  # for each column, the difference that its fit cannot tell from 0
    residuals: Observations  # X less its centroids and the covariates' part

    @classmethod
    def of(cls, data: Observations, shrinkage: Shrinkage) -> Self:
        data.check_options("CAT", used=("weights", "covariates"))
        classes = Classes.of(data, shrinkage.lambda_freqs)
        _check_size(data, len(classes.counts), shrinkage)
        members = indicators(data.y)
        nuisance = np.hstack([data.covariate_columns, members[:, 1:]])
        by_class = replace(data, y=np.empty((len(data), 0)), covariates=nuisance)
        adjustment = Adjustment.of(by_class)
        both, covariates = adjustment.nuisance, covariates_of(data)
        mean, loadings = adjustment.of_x[:, 0], adjustment.of_x[:, 1:]
        # The classes' effects come from what the covariates leave of the indicators. If a training
        # set confounds a class by chance, the pseudoinverse puts it amid the others.
        left = both.fit(covariates.residuals(members))[1]
        effects = pinv(left, atol=np.sqrt(EXPLAINED), rtol=0, check_finite=False)  # classes x basis
        contrasts = np.eye(len(classes.freqs)) - classes.freqs
        differences = contrasts @ effects
        slopes = covariates.slopes(covariates.fit(both.basis - members @ effects)[1].T)
        return cls(
            classes=classes,
            pooled_mean=mean + loadings @ ((classes.freqs - classes.shares) @ effects),
            differences=loadings @ differences.T,
            inflation=np.sum(differences**2, axis=1) / (contrasts**2 @ (1 / classes.shares)),
            covariate_means=covariates.scaling.mean,
            covariate_slopes=loadings @ slopes,
            rounding=np.sqrt(EXPLAINED) * np.abs(loadings).max(axis=1),
            residuals=adjustment.apply(by_class),
        )

    def first(self, size: int) -> Self:
        """The same for the first so many columns."""
        return replace(
            self,
            pooled_mean=self.pooled_mean[:size],
            differences=self.differences[:size],
            covariate_slopes=self.covariate_slopes[:size],
            rounding=self.rounding[:size],
            residuals=self.residuals.columns(np.arange(size)),
        )


def _check_size(data: Observations, k: int, shrinkage: Shrinkage) -> None:
    (n, p), q = data.x.shape, data.covariate_columns.shape[1]
    if n < k + q + 2:
        which = f"{k} classes and the covariates" if q else f"{k} classes"
        raise InputError(f"too few rows: {which} need at least {k + q + 2}, not {n}")
    what = f"comparing {k:,} classes in {n:,} x {p:,} data"
    check_memory((6 * p + 6 * n) * k, what, "merge classes, or use fewer columns or rows")
    if not shrinkage.diagonal:
        check_gram_fits(n, p)


def covariates_of(data: Observations) -> Nuisance:
    """It has no columns if there are no covariates, and then only centres."""
    return Nuisance.of(data.covariate_columns, data.weights)


@dataclass(frozen=True, eq=False)
class Within:
    """What the columns do within the classes."""

    centroids: AdjustedCentroids
    deviations: FloatArray  # the shrunk pooled standard deviations; 0 for a constant column
    separates: BoolArray  # constant within every class, but not between them
    lambda_var: float
    whitener: Whitener  # of the centroids' residuals

    @classmethod
    def of(cls, data: Observations, shrinkage: Shrinkage) -> Self:
        return cls.about(AdjustedCentroids.of(data, shrinkage), shrinkage)

    @classmethod
    def about(cls, centroids: AdjustedCentroids, shrinkage: Shrinkage) -> Self:
        moments = moments_of(centroids.residuals, pairs=not shrinkage.diagonal)
        differs = np.abs(centroids.differences).max(axis=1) > centroids.rounding
        separates = ~moments.scaling.varies & differs
        lambda_ = 1.0 if shrinkage.diagonal else shrinkage.lambda_
        lambda_ = correlation_intensity(moments) if lambda_ is None else lambda_
        lambda_var = shrinkage.lambda_var
        lambda_var = variance_intensity(moments) if lambda_var is None else lambda_var
        unbiased = np.sqrt(moments.n / moments.rows.dof) / moments.rows.bessel
        deviations = shrunk_deviations(moments, lambda_var)[1:] * unbiased
        # A fit refuses a column that separates, but a training set may meet one by chance.
        deviations[separates] = centroids.rounding[separates]
        return cls(centroids, deviations, separates, lambda_var, Whitener(moments, lambda_))

    @property
    def varies(self) -> BoolArray:
        return self.deviations > 0

    def per_deviation(self, values: FloatArray) -> FloatArray:
        """Each column's row of `values` over its standard deviation; 0 for a constant column."""
        return values / np.where(self.varies, self.deviations, np.inf)[:, None]


def class_directions(data: Observations) -> FloatArray:
    """Rows x classes: what the covariates leave of the indicators, suitably recombined.

    A column's weighted products with them have squares that sum to the part of its variance
    between the classes. Their own mean squares sum to the number of contrasts that the
    covariates leave. Without covariates they are multiples of the centred indicators.
    """
    members, covariates = indicators(data.y), covariates_of(data)
    left = covariates.residuals(members) / np.sqrt(covariates.w @ members)
    variances, axes = np.linalg.eigh((left.T * covariates.w) @ left)
    kept = variances > EXPLAINED
    return left @ (axes[:, kept] / np.sqrt(variances[kept])) @ axes[:, kept].T


def count_contrasts(data: Observations) -> int:
    """One less than the classes, unless the covariates are confounded with them."""
    return round(np.average(class_directions(data) ** 2, 0, data.weights).sum())


def class_variances(data: Observations, lambda_var: float | None) -> list[tuple[FloatArray, float]]:
    """For each class on its own: the shrunk variances, and their intensity."""
    fits = []
    for is_member in indicators(data.y).T:
        moments = compute_moments(data.x.take(rows=np.flatnonzero(is_member)), pairs=False)
        intensity = variance_intensity(moments) if lambda_var is None else lambda_var
        fits.append((shrunk_deviations(moments, intensity)[1:] ** 2, intensity))
    return fits


def indicators(codes: FloatArray) -> FloatArray:
    """Rows x classes, with a 1 where the row is of the class."""
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Discriminant:
    """The log posterior of each class is level + (x - centre) · slopes, up to a constant.

    The covariates add a term of the same form, which takes their part out of x.
    """

    classes: Classes
    levels: FloatArray
    centre: FloatArray
    slopes: FloatArray  # columns x classes
    covariate_centre: FloatArray
    covariate_slopes: FloatArray
    deviations: FloatArray
    lambda_: float
    lambda_var: float

    @classmethod
    def of(cls, within: Within) -> Self:
        whitener, centroids = within.whitener, within.centroids
        standardised = whitener.power_times(-1, within.per_deviation(centroids.differences))
        slopes = within.per_deviation(standardised)
        distances = (slopes * centroids.differences).sum(axis=0)
        return cls(
            classes=centroids.classes,
            levels=np.log(centroids.classes.freqs) - distances / 2,
            centre=centroids.pooled_mean,
            slopes=slopes,
            covariate_centre=centroids.covariate_means,
            covariate_slopes=-centroids.covariate_slopes.T @ slopes,
            deviations=within.deviations,
            lambda_=whitener.lambda_,
            lambda_var=within.lambda_var,
        )

    @classmethod
    def of_no_columns(cls, data: Observations, shrinkage: Shrinkage) -> Self:
        classes = Classes.of(data, shrinkage.lambda_freqs)
        none, k, q = np.empty(0), len(classes.freqs), data.covariate_columns.shape[1]
        parts = none, np.empty((0, k)), np.zeros(q), np.zeros((q, k))
        return cls(classes, np.log(classes.freqs), *parts, none, np.nan, np.nan)

    @property
    def intercepts(self) -> FloatArray:
        of_covariates = self.covariate_centre @ self.covariate_slopes
        return self.levels - self.centre @ self.slopes - of_covariates

    def posterior(self, rows: Observations) -> FloatArray:
        """Rows x classes. `rows` holds just this model's columns."""
        n, p = rows.x.shape
        if not n or not p:
            return np.tile(self.classes.freqs, (n, 1))
        logarithms = self.levels + centred_product(rows.x, self.centre, self.slopes)
        logarithms += (rows.covariate_columns - self.covariate_centre) @ self.covariate_slopes
        return softmax(logarithms, axis=1)


def discriminants(
    data: Observations, shrinkage: Shrinkage, sizes: Sequence[int]
) -> Iterator[Discriminant]:
    """For each size, that of the first so many columns. They share one fit of the centroids."""
    centroids = AdjustedCentroids.of(data, shrinkage) if max(sizes) else None
    for size in sizes:
        if centroids and size:
            yield Discriminant.of(Within.about(centroids.first(size), shrinkage))
        else:
            yield Discriminant.of_no_columns(data, shrinkage)
