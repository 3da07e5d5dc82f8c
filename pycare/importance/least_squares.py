"""R² as a measure: one correlation matrix holds the fit of every submodel."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pycare.core.errors import DataUnavailableError, InputError, RankWarning, listing, warn
from pycare.core.types import EPS, FloatArray
from pycare.design.design import Design, check_varying
from pycare.design.sample import Sample
from pycare.importance.adjusted import least_squares_measure
from pycare.importance.measure import Measure, Refitter
from pycare.importance.metrics import METRICS
from pycare.importance.players import Players
from pycare.importance.refitters import SINGULAR, FixedRegressors, RandomRegressors
from pycare.importance.rsquared import RSquared
from pycare.shrinkage.moments import Moments
from pycare.shrinkage.passes import compute_moments

_TOLERATED_ERROR = 1e-8


@dataclass(frozen=True, eq=False)
class LeastSquares(Measure):
    """Correlations and standard deviations of the columns of X and, last, of y."""

    name = "R-squared"
    symbol = "R²"
    whole = "total variance"
    whole_on_axis = "the response's variance"
    metrics = METRICS
    never_negative = True

    correlations: FloatArray
    deviations: FloatArray
    moments: Moments | None = None

    @classmethod
    def of(cls, design: Design) -> Self:
        weights, p = design.weights, design.exog.shape[1]
        n = design.nobs if weights is None else np.count_nonzero(weights)
        if n <= p:
            raise InputError(
                f"too few rows: least squares on {p} columns needs at least {p + 1}, and there "
                f"are {n}; CAR scores with shrinkage work for any number"
            )
        moments = compute_moments(design.exog, design.endog, weights)
        check_varying(design, moments.scaling.varies)
        rho = moments.correlations[:, None]
        correlations = np.block([[moments.gram, rho], [rho.T, 1]])
        scale = np.append(moments.scaling.scale, moments.rows.y_scaling.scale)
        return cls(correlations, scale * moments.rows.bessel, moments)

    def on(self, sample: Sample) -> Self:
        if self.moments is not None:
            self.moments.fingerprint.check()
        return self.of(sample.design)

    def choose(self, name: str, sample: Sample) -> Measure:
        return least_squares_measure(self, name, sample)

    def value(self, players: Players) -> RSquared:
        return RSquared(self.correlations[None], players)

    def full_slopes(self) -> FloatArray:
        slopes = np.linalg.solve(self.correlations[:-1, :-1], self.correlations[:-1, -1])
        return np.where(np.abs(slopes) > 1e-13, slopes, 0)  # rounding has no direction

    def refitter(self, sample: Sample, players: Players, *, fixed: bool) -> Refitter:
        design, moments = sample.design, self.moments
        if moments is None:
            raise DataUnavailableError("a bootstrap needs the rows of data")
        moments.fingerprint.check()
        x = moments.scaling.standardise(design.exog.to_numpy())
        z = np.hstack([x, moments.rows.y_scaling.standardise(design.endog[:, None])])
        z /= moments.rows.bessel
        weights = design.weights
        if fixed and weights is not None:  # a row of weight 0 has no residual to offer
            z, weights = z[weights > 0], weights[weights > 0]
        return (FixedRegressors if fixed else RandomRegressors)(z, weights, players)

    def without_data(self) -> Self:
        return replace(self, moments=None)

    def check(self, sample: Sample) -> None:
        values, vectors = np.linalg.eigh(self.correlations[:-1, :-1])
        if values[0] < SINGULAR:
            involved = np.abs(vectors[:, values < SINGULAR]).max(axis=1) > 1e-6
            raise InputError(
                f"columns {listing(sample.names[involved])} are collinear (the correlation matrix "
                "is singular): drop one of them"
            )
        # The rounding error of an R² is about epsilon times the squared standardised slopes. Those
        # of a submodel may far exceed the full model's, but never 1 / the smallest eigenvalue.
        errors = EPS / values
        weak = errors > _TOLERATED_ERROR
        if weak.any():
            variance_inflation = (vectors[:, weak] ** 2 / values[weak]).sum(axis=1)
            inflated = listing(sample.names[variance_inflation > 100])
            warn(
                f"columns {inflated} are nearly collinear: the shares may be off by "
                f"{errors[0]:.0e}",
                RankWarning,
            )
