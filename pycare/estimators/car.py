"""Selection and regression by CAR score."""

from typing import Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from pycare.blocks.matrix import Matrix
from pycare.car.estimates import fit_regressions
from pycare.car.nulls import NullName
from pycare.car.recipe import CARRecipe
from pycare.car.scores import Scores, Settings
from pycare.core.options import check_intensity
from pycare.core.types import Data, FloatArray
from pycare.design.design import Design
from pycare.design.sample import Sample
from pycare.estimators.base import Selector, Supervised
from pycare.selection.cutoffs import Rule, RuleName


class _ByCARScore(Supervised):
    def __init__(
        self,
        rule: RuleName = "bh",
        *,
        alpha: float | None = None,
        k: int | None = None,
        shrinkage: float | None = None,
        diagonal: bool = False,
        prescreen: RuleName | int | None = None,
        null: NullName = "beta",
    ) -> None:
        self.rule, self.alpha, self.k, self.null = rule, alpha, k, null
        self.shrinkage, self.diagonal, self.prescreen = shrinkage, diagonal, prescreen

    def _select(self, design: Design) -> None:
        p = design.exog.shape[1]
        shrinkage = check_intensity("shrinkage", self.shrinkage)
        settings = Settings.checked(shrinkage, self.diagonal, self.null)
        recipe = CARRecipe(Rule.of_prescreen(self.prescreen, p), settings, 0)
        columns, scores = self._rank_and_cut(design, recipe)
        self.scores_, self.shrinkage_ = np.zeros(p), np.nan
        if isinstance(scores, Scores):
            self.scores_[columns], self.shrinkage_ = scores.values, scores.lambda_
        self.feature_importances_ = self.scores_**2


class CARSelector(_ByCARScore, Selector):
    """Keep the columns whose CAR scores pass a cut-off.

    Parameters
    ----------
    rule, alpha, k
        As in `CARResults.select`, but a rule without a level ignores `alpha`, so that a grid can
        mix rules. If fewer than `k` columns are left, all are kept.
    shrinkage, diagonal, null
        The `lambda_`, `diagonal` and `null` of `CAR.fit`.
    prescreen
        As in `CARResults.cross_validate`. ``"bh"`` and ``"by"`` still count all columns as tests.

    Attributes
    ----------
    scores_
        The scores; 0 for a column that the prescreen dropped.
    feature_importances_
        Their squares.
    shrinkage_
        The intensity that was used.
    selected_, support_
        The kept positions, most important first, and the same as a mask.

    References
    ----------
    Zuber, V. and Strimmer, K. (2011). High-dimensional regression and variable selection using CAR
    scores. Statistical Applications in Genetics and Molecular Biology 10, article 34.

    Examples
    --------
    >>> from pycare.datasets import load_diabetes
    >>> X = load_diabetes()
    >>> y = X.pop("progression")
    >>> CARSelector("top", k=2).fit(X, y).get_feature_names_out().tolist()
    ['bmi', 's5']
    """

    def fit(self, X: Data, y: Data) -> Self:
        """Prescreen, rank and cut.

        Parameters
        ----------
        X, y
            The predictors and the response.

        Returns
        -------
        self
        """
        self._select(self._design(X, y))
        return self


class CARRegressor(RegressorMixin, _ByCARScore):  # type: ignore[misc]
    """`CARSelector`, then a regression on the kept columns as in `Selection.refit`.

    It has the selector's attributes, and also `coef_` and `intercept_`.

    Parameters
    ----------
    rule, alpha, k, shrinkage, diagonal, prescreen, null
        As for `CARSelector`.
    lambda_var
        As in `Selection.refit`.

    References
    ----------
    Zuber, V. and Strimmer, K. (2011). High-dimensional regression and variable selection using CAR
    scores. Statistical Applications in Genetics and Molecular Biology 10, article 34.

    Examples
    --------
    >>> from pycare.datasets import load_diabetes
    >>> X = load_diabetes()
    >>> y = X.pop("progression")
    >>> round(CARRegressor("top", k=3, shrinkage=0).fit(X, y).score(X, y), 3)
    0.48
    """

    def __init__(
        self,
        rule: RuleName = "bh",
        *,
        alpha: float | None = None,
        k: int | None = None,
        shrinkage: float | None = None,
        diagonal: bool = False,
        prescreen: RuleName | int | None = None,
        lambda_var: float | None = 0,
        null: NullName = "beta",
    ) -> None:
        super().__init__(
            rule,
            alpha=alpha,
            k=k,
            shrinkage=shrinkage,
            diagonal=diagonal,
            prescreen=prescreen,
            null=null,
        )
        self.lambda_var = lambda_var

    def fit(self, X: Data, y: Data) -> Self:
        """Prescreen, rank, cut and refit.

        Parameters
        ----------
        X, y
            The predictors and the response.

        Returns
        -------
        self
        """
        design, pull = self._design(X, y), check_intensity("lambda_var", self.lambda_var)
        self._select(design)
        fit = fit_regressions(Sample.of(design), [self.selected_], self.shrinkage, pull)
        (self._regression,) = fit.models
        self.coef_, self.intercept_ = np.zeros(self.n_features_in_), self._regression.intercept
        self.coef_[self.selected_] = self._regression.slopes
        return self

    def predict(self, X: Data) -> FloatArray:
        """Predict new rows.

        Parameters
        ----------
        X
            The new rows.

        Returns
        -------
        ndarray
        """
        check_is_fitted(self)
        matrix = Matrix(validate_data(self, X, reset=False))
        return self._regression.predict(matrix.take(columns=self.selected_))
