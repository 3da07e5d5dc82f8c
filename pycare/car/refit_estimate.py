"""The regression on selected columns, and on any covariates."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pycare.car.estimates import Regressions, fit_regressions
from pycare.car.regression import Regression
from pycare.core.types import FloatArray, IntArray
from pycare.design.sample import Sample
from pycare.shrinkage.nuisance import Nuisance
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import moments_of


@dataclass(frozen=True, eq=False)
class Refit(Regressions):
    """One regression, with its real R² and its fitted values."""

    # With covariates, the model is for the columns as given, and these add their own part.
    of_covariates: Regression | None = field(kw_only=True)
    rsquared: float = field(kw_only=True)
    fitted: FloatArray = field(kw_only=True)  # without any offset

    def without_data(self) -> Self:
        return replace(super().without_data(), fitted=np.empty(0))


def refit(
    sample: Sample, columns: IntArray, lambda_: float | None, lambda_var: float | None
) -> Refit:
    design, fit = sample.design, fit_regressions(sample, [columns], lambda_, lambda_var)
    (model,), of_covariates = fit.models, None
    if design.covariates is not None:
        model, of_covariates = _with_covariates(model, Observations.of(design).columns(columns))
        fit = replace(fit, models=(model,))
    fitted = model.predict(design.exog.take(columns=columns))
    if design.covariates is not None and of_covariates is not None:
        fitted += of_covariates.predict(design.covariates.exog)
    residuals, deviations = design.endog - fitted, design.endog - model.level
    unit = np.abs(deviations).max()  # so that no square overflows
    unexplained = np.average((residuals / unit) ** 2, weights=design.weights)
    total = np.average((deviations / unit) ** 2, weights=design.weights)
    rsquared = float(1 - unexplained / total)
    return Refit(**vars(fit), of_covariates=of_covariates, rsquared=rsquared, fitted=fitted)


def _with_covariates(model: Regression, data: Observations) -> tuple[Regression, Regression]:
    """The slopes of the residuals stay, and the covariates fit what they leave of y, unshrunk."""
    raw = moments_of(data, pairs=False)
    level, y_scale = raw.rows.y_scaling.mean.item(), raw.rows.y_scaling.scale.item()
    model = replace(model, level=level, centre=raw.scaling.mean)
    nuisance = Nuisance.of(np.asarray(data.covariates), data.weights)
    slopes, scaling = nuisance.slopes(data.y - model.predict(data.x)), nuisance.scaling
    standardised = slopes * scaling.scale / y_scale
    return model, replace(
        model, level=0.0, centre=scaling.mean, slopes=slopes, standardised=standardised
    )
