"""The one matrix that every metric needs, checked to be fit for them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, RankWarning, listing, warn
from pycare.core.types import EPS, FloatArray
from pycare.design.design import Design, check_varying
from pycare.shrinkage.moments import Moments
from pycare.shrinkage.passes import compute_moments

# Below this eigenvalue, rounding cannot tell a correlation matrix from a singular one.
SINGULAR = 1e-13
_TOLERATED_ERROR = 1e-8


@dataclass(frozen=True, eq=False)
class Association:
    """Correlations and standard deviations of the columns of X and, last, of y."""

    correlations: FloatArray
    deviations: FloatArray
    moments: Moments | None = None

    @classmethod
    def of(cls, design: Design) -> "Association":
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

    def check_rank(self, names: pd.Index) -> None:
        values, vectors = np.linalg.eigh(self.correlations[:-1, :-1])
        if values[0] < SINGULAR:
            involved = np.abs(vectors[:, values < SINGULAR]).max(axis=1) > 1e-6
            raise InputError(
                f"columns {listing(names[involved])} are collinear (the correlation matrix is "
                "singular): drop one of them"
            )
        # The rounding error of an R² is about epsilon times the squared standardised slopes. Those
        # of a submodel may far exceed the full model's, but never 1 / the smallest eigenvalue.
        errors = EPS / values
        weak = errors > _TOLERATED_ERROR
        if weak.any():
            variance_inflation = (vectors[:, weak] ** 2 / values[weak]).sum(axis=1)
            warn(
                f"columns {listing(names[variance_inflation > 100])} are nearly collinear: the "
                f"shares may be off by {errors[0]:.0e}",
                RankWarning,
            )
