"""The classes' centroids, what the columns do within them, and the discriminant that follows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from pycare.blocks.matrix import Matrix, centred_product
from pycare.core.errors import InputError
from pycare.core.limits import check_memory
from pycare.core.options import check_intensity
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.observations import Observations
from pycare.shrinkage.intensities import (
    correlation_intensity,
    shrunk_deviations,
    variance_intensity,
)
from pycare.shrinkage.nuisance import EXPLAINED, Adjustment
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
    freqs: FloatArray
    lambda_freqs: float

    @classmethod
    def of(cls, codes: FloatArray, lambda_freqs: float | None) -> Self:
        counts, n = np.bincount(codes.astype(np.intp)), len(codes)
        observed, uniform = counts / n, 1 / len(counts)
        if lambda_freqs is None:
            noise = float(observed @ (1 - observed)) / (n - 1)
            distance = float(np.sum((observed - uniform) ** 2))
            lambda_freqs = 1.0 if noise >= distance else noise / distance
        return cls(counts, lambda_freqs * uniform + (1 - lambda_freqs) * observed, lambda_freqs)


@dataclass(frozen=True, eq=False)
class Within:
    classes: Classes
    pooled_mean: FloatArray
    differences: FloatArray  # each centroid less the pooled mean, columns x classes
    deviations: FloatArray  # the shrunk pooled standard deviations; 0 for a constant column
    separates: BoolArray  # constant within every class, but not between them
    lambda_var: float
    whitener: Whitener  # of X less its centroids

    @classmethod
    def of(cls, data: Observations, shrinkage: Shrinkage) -> Self:
        data.check_options("CAT", used=())
        classes = Classes.of(data.y, shrinkage.lambda_freqs)
        (n, p), k = data.x.shape, len(classes.counts)
        if n - k < 2:
            raise InputError(f"too few rows: {k} classes need at least {k + 2}, not {n}")
        what = f"comparing {k:,} classes in {n:,} x {p:,} data"
        check_memory((6 * p + 6 * n) * k, what, "merge classes, or use fewer columns or rows")
        if not shrinkage.diagonal:
            check_gram_fits(n, p)

        by_class = Observations(data.x, np.empty((n, 0)), covariates=indicators(data.y)[:, 1:])
        adjustment = Adjustment.of(by_class)
        mean, loadings = adjustment.of_x[:, 0], adjustment.of_x[:, 1:]
        offsets = (
            loadings @ adjustment.nuisance.basis_at(np.eye(k)[:, 1:]).T
        )  # centroids less the mean
        shift = offsets @ classes.freqs
        differences = offsets - shift[:, None]
        moments = moments_of(adjustment.apply(by_class), pairs=not shrinkage.diagonal)
        rounding = np.sqrt(EXPLAINED) * np.abs(differences).max(axis=1)
        separates = ~moments.scaling.varies & (rounding > 0)

        lambda_ = 1.0 if shrinkage.diagonal else shrinkage.lambda_
        lambda_ = correlation_intensity(moments) if lambda_ is None else lambda_
        lambda_var = shrinkage.lambda_var
        lambda_var = variance_intensity(moments) if lambda_var is None else lambda_var
        deviations = shrunk_deviations(moments, lambda_var)[1:] * np.sqrt((n - 1) / (n - k))
        # A fit refuses a column that separates, but a training set may meet one by chance.
        deviations[separates] = rounding[separates]
        whitener = Whitener(moments, lambda_)
        return cls(classes, mean + shift, differences, deviations, separates, lambda_var, whitener)

    @property
    def varies(self) -> BoolArray:
        return self.deviations > 0

    def per_deviation(self, values: FloatArray) -> FloatArray:
        """Each column's row of `values` over its standard deviation; 0 for a constant column."""
        return values / np.where(self.varies, self.deviations, np.inf)[:, None]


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
    """The log posterior of each class is level + (x - centre) · slopes, up to a constant."""

    classes: Classes
    levels: FloatArray
    centre: FloatArray
    slopes: FloatArray  # columns x classes
    deviations: FloatArray
    lambda_: float
    lambda_var: float

    @classmethod
    def of(cls, within: Within) -> Self:
        whitener = within.whitener
        standardised = whitener.power_times(-1, within.per_deviation(within.differences))
        slopes = within.per_deviation(standardised)
        levels = np.log(within.classes.freqs) - (slopes * within.differences).sum(axis=0) / 2
        columns = within.pooled_mean, slopes, within.deviations
        return cls(within.classes, levels, *columns, whitener.lambda_, within.lambda_var)

    @classmethod
    def of_no_columns(cls, classes: Classes) -> Self:
        none, slopes = np.empty(0), np.empty((0, len(classes.freqs)))
        return cls(classes, np.log(classes.freqs), none, slopes, none, np.nan, np.nan)

    @property
    def intercepts(self) -> FloatArray:
        return self.levels - self.centre @ self.slopes

    def posterior(self, matrix: Matrix) -> FloatArray:
        """Rows x classes. `matrix` holds just this model's columns."""
        n, p = matrix.shape
        if not n or not p:
            return np.tile(self.classes.freqs, (n, 1))
        return softmax(self.levels + centred_product(matrix, self.centre, self.slopes), axis=1)


def discriminant(data: Observations, shrinkage: Shrinkage) -> Discriminant:
    if not data.x.shape[1]:
        return Discriminant.of_no_columns(Classes.of(data.y, shrinkage.lambda_freqs))
    return Discriminant.of(Within.of(data, shrinkage))
