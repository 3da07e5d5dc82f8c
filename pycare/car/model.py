"""The CAR model."""

from typing import Self

from pycare.car.diagnostics import warn_about_scores
from pycare.car.results import CARResults
from pycare.car.scores import car_scores
from pycare.core.options import check_intensity
from pycare.core.types import Data, Missing
from pycare.design.design import design_from_data
from pycare.design.formula import design_from_formula
from pycare.design.model import Model
from pycare.design.sample import Sample


class CAR(Model):
    """Correlation-adjusted correlation scores: how much of R² each predictor accounts for.

    Parameters
    ----------
    endog
        The response.
    exog
        The predictors: an array, a pandas or polars frame, a memory map, or a zarr or Dask array.
        A column of ones is taken for the intercept; a categorical column becomes dummies.
    weights
        A non-negative weight for each row.
    missing
        ``"drop"`` leaves out incomplete rows.

    Examples
    --------
    >>> import pycare
    >>> diabetes = pycare.datasets.load_diabetes()
    >>> results = pycare.CAR.from_formula("progression ~ .", diabetes).fit(lambda_=0)
    >>> results.ordering[:3], round(results.rsquared, 4)
    (['bmi', 's5', 'bp'], 0.5177)
    """

    def __init__(
        self, endog: Data, exog: Data, *, weights: Data = None, missing: Missing = "raise"
    ) -> None:
        self._design = design_from_data(endog, exog, weights=weights, missing=missing)

    @classmethod
    def from_formula(
        cls, formula: str, data: Data, *, weights: Data = None, missing: Missing = "raise"
    ) -> Self:
        """A model from a formula such as ``"y ~ ."``; `weights` may name a column.

        A formula runs Python, so it must be trusted input.
        """
        return cls._of(design_from_formula(formula, data, weights=weights, missing=missing))

    def fit(self, *, lambda_: float | None = None, diagonal: bool = False) -> CARResults:
        """Compute the scores.

        Parameters
        ----------
        lambda_
            How far the correlations shrink towards 0, from 0 (empirical scores) to 1.
            None takes the James-Stein estimate.
        diagonal
            Ignore the correlations among the predictors, which gives marginal correlations.
        """
        design = self._design
        lambda_ = check_intensity("lambda_", lambda_)
        scores = car_scores(design.exog, design.endog, design.weights, lambda_, bool(diagonal))
        warn_about_scores(scores)
        return CARResults(Sample.of(design), scores)
