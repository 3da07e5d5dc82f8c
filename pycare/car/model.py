"""The CAR model."""

from typing import Self

from pycare.car.estimates import fit_scores
from pycare.car.results import CARResults
from pycare.core.types import Data, Missing
from pycare.design.design import design_from_data
from pycare.design.formula import design_from_formula
from pycare.design.model import Model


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

    References
    ----------
    Zuber, V. and Strimmer, K. (2011). High-dimensional regression and variable selection using CAR
    scores. Statistical Applications in Genetics and Molecular Biology 10, article 34.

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
        """A model from a formula.

        Parameters
        ----------
        formula
            As in R, such as ``"y ~ ."``. It may run Python, so it must be trusted input.
        data
            The data frame that holds its columns.
        weights, missing
            As for `CAR`; `weights` may also name a column.

        Returns
        -------
        CAR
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

        Returns
        -------
        CARResults
        """
        return CARResults(fit_scores(self._design, lambda_, diagonal))
