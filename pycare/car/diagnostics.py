"""The warnings that a CAR fit gives about its data."""

from pycare.car.scores import Scores
from pycare.core.errors import (
    ShrinkageWarning,
    warn,
)
from pycare.core.types import IntArray
from pycare.design.sample import Sample
from pycare.shrinkage.diagnostics import column_doubts, units_doubts, warn_once_each
from pycare.shrinkage.intensities import variance_intensity
from pycare.shrinkage.nuisance import adjusted
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import moments_of


def warn_about_scores(scores: Scores) -> None:
    warn_once_each(column_doubts(scores.whitener.moments, scores.rank))
    if scores.lambda_ == 1 and scores.settings.lambda_ is None:
        warn(
            "lambda is estimated as 1 (weak signal and uncorrelated predictors), so every score "
            "is 0; ranks and p-values come from the marginal correlations",
            ShrinkageWarning,
        )


def warn_about_units(sample: Sample, columns: IntArray, lambda_var: float | None) -> None:
    """Before a cross-validation: would variance shrinkage distort a model of these columns?"""
    if lambda_var != 0 and len(columns):
        moments = moments_of(adjusted(Observations.of(sample.design).columns(columns)), pairs=False)
        intensity = variance_intensity(moments) if lambda_var is None else lambda_var
        warn_once_each(units_doubts(sample.endog_name, moments, intensity))
