"""The CAR models, of one response and of many."""

from pycare.car.fit import fit_many, fit_scores
from pycare.car.multi_results import MultiCARResults
from pycare.car.nulls import NullName
from pycare.car.results import CARResults
from pycare.car.scores import ScoreSettings
from pycare.selection.recipe import ScoreModel


class CAR(ScoreModel):
    """Correlation-adjusted correlation scores: how much of R² each predictor accounts for.

    Parameters
    ----------
    endog
        The response.
    exog
        The predictors: an array, a pandas or polars frame, a memory map, a zarr or Dask array, a
        scipy sparse matrix, an AnnData, an ``open_bed``, or the path of a .bed or .h5ad file.
        A column of ones is taken for the intercept; a categorical column becomes dummies.
    weights
        A non-negative weight for each row. The p-values are exact only for precisions.
    missing
        ``"drop"`` leaves out incomplete rows. ``"mean"`` gives a gap in a numeric predictor its
        column's mean, and leaves out the rows with any other gap. In int8, -127 is a gap.
    covariates
        Columns to adjust for, such as age, sex and batch: a table, which may hold factors, or
        names of columns of `exog`. The response and the predictors are replaced by their residuals.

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

    _response = "one"

    def fit(
        self, *, lambda_: float | None = None, diagonal: bool = False, null: NullName = "auto"
    ) -> CARResults:
        """Compute the scores.

        Parameters
        ----------
        lambda_
            How far the correlations shrink towards 0, from 0 (empirical scores) to 1.
            None takes the James-Stein estimate.
        diagonal
            Ignore the correlations among the predictors, which gives marginal correlations.
        null
            Where the p-values come from. ``"beta"`` takes the response for normal.
            ``"saddlepoint"`` gives small p-values as all permutations of the response would, and
            holds for skewed responses and rare events too. ``"auto"`` takes the saddlepoint if the
            response and the columns that pass are far enough from normal to distort the Beta null.

        Returns
        -------
        CARResults
        """
        return CARResults(fit_scores(self._design, ScoreSettings.checked(lambda_, diagonal, null)))


class MultiCAR(ScoreModel):
    """`CAR` for many responses at little more than the cost of one.

    Each response gets exactly what `CAR` would give it, with its own intensity.

    Parameters
    ----------
    endog
        The responses, with a column for each.
    exog, weights, covariates
        As for `CAR`.
    missing
        As for `CAR`. Each response loses only its own incomplete rows, and each different pattern
        of gaps costs a fit of its own.

    References
    ----------
    Zuber, V. and Strimmer, K. (2011). High-dimensional regression and variable selection using CAR
    scores. Statistical Applications in Genetics and Molecular Biology 10, article 34.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> many = pycare.MultiCAR.from_formula("cbind(Fertility, Infant.Mortality) ~ .", swiss).fit()
    >>> many.scores.shape, many["Fertility"].ordering[0]
    ((4, 2), 'Education')
    """

    _response = "separate"

    def fit(
        self, *, lambda_: float | None = None, diagonal: bool = False, null: NullName = "auto"
    ) -> MultiCARResults:
        """Compute the scores of every response.

        Parameters
        ----------
        lambda_, diagonal, null
            As in `CAR.fit`.

        Returns
        -------
        MultiCARResults
        """
        return MultiCARResults(
            fit_many(self._design, ScoreSettings.checked(lambda_, diagonal, null))
        )
