"""The CAT model."""

from pycare.cat.discriminant import Shrinkage
from pycare.cat.fit import checked_classes, fit_class_scores
from pycare.cat.results import CATResults
from pycare.cat.scores import RankingName
from pycare.selection.recipe import ScoreModel


class CAT(ScoreModel):
    """Correlation-adjusted t-scores: how much each predictor helps to tell classes apart.

    Parameters
    ----------
    endog
        A label for each row, of two classes or more. The classes are in the order of a
        categorical's levels, or else sorted.
    exog, missing
        As for `CAR`.
    weights
        A precision for each row, which counts in the classes' frequencies too. With other weights
        the p-values are rough: to balance the classes, pass ``lambda_freqs=1`` to `fit` instead.
    covariates
        Columns to adjust for, such as a batch, given as for `CAR`. The classes are compared at the
        same values of them. Make a batch a factor, or its numbers get one slope.

    References
    ----------
    Zuber, V. and Strimmer, K. (2009). Gene ranking and biomarker discovery under correlation.
    Bioinformatics 25, 2700-2707.

    Ahdesmäki, M. and Strimmer, K. (2010). Feature selection in omics prediction problems using cat
    scores and false nondiscovery rate control. Annals of Applied Statistics 4, 503-519.

    Examples
    --------
    >>> import pycare
    >>> results = pycare.CAT.from_formula("Species ~ .", pycare.datasets.load_iris()).fit()
    >>> results.ordering[:2], round(results.lambda_, 4)
    (['Petal.Length', 'Petal.Width'], 0.0335)
    """

    _response = "classes"
    _checked = staticmethod(checked_classes)

    def fit(
        self,
        *,
        lambda_: float | None = None,
        lambda_var: float | None = None,
        lambda_freqs: float | None = None,
        diagonal: bool = False,
        ranking: RankingName = "entropy",
    ) -> CATResults:
        """Compute the scores. Each intensity is from 0 to 1, or None for its estimate.

        Parameters
        ----------
        lambda_
            How far the correlations within the classes shrink towards 0.
        lambda_var
            How far the variances shrink towards their median. Only 0 is free of the units.
        lambda_freqs
            How far the classes' frequencies shrink towards equal ones.
        diagonal
            Ignore the correlations, which gives t-scores.
        ranking
            How a column's squared scores make its importance: their sum weighted by 1 less each
            class's frequency (``"entropy"``), their mean (``"avg"``) or the largest (``"max"``).

        Returns
        -------
        CATResults
        """
        shrinkage = Shrinkage.checked(lambda_, lambda_var, lambda_freqs, diagonal)
        return CATResults(fit_class_scores(self._design, shrinkage, ranking))
