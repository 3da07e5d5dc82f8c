"""Selection and classification by CAT score."""

from typing import Self, get_args

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pycare.blocks.matrix import Matrix
from pycare.cat.discriminant import discriminant
from pycare.cat.recipe import CATRecipe
from pycare.cat.scores import ClassScores, RankingName
from pycare.cat.within import Shrinkage
from pycare.core.errors import InputError
from pycare.core.options import check_choice, check_intensity
from pycare.core.types import Data, FloatArray
from pycare.design.design import Design
from pycare.estimators.base import Selector, Supervised
from pycare.selection.cutoffs import Rule, RuleName
from pycare.shrinkage.observations import Observations


class _ByCATScore(Supervised):
    def __init__(
        self,
        rule: RuleName = "bh",
        *,
        alpha: float | None = None,
        k: int | None = None,
        shrinkage: float | None = None,
        lambda_var: float | None = None,
        lambda_freqs: float | None = None,
        diagonal: bool = False,
        ranking: RankingName = "entropy",
        prescreen: RuleName | int | None = None,
    ) -> None:
        self.rule, self.alpha, self.k, self.prescreen = rule, alpha, k, prescreen
        self.shrinkage, self.lambda_var, self.lambda_freqs = shrinkage, lambda_var, lambda_freqs
        self.diagonal, self.ranking = diagonal, ranking

    def _design(self, X: Data, y: Data) -> Design:
        X, y = validate_data(self, X, y, ensure_min_samples=4)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise InputError("y has only one class, so there is nothing to tell apart")
        return self._validated_design(X, codes)

    def _settings(self) -> Shrinkage:
        lambda_ = check_intensity("shrinkage", self.shrinkage)
        return Shrinkage.checked(lambda_, self.lambda_var, self.lambda_freqs, self.diagonal)

    def _select(self, design: Design) -> None:
        check_choice("ranking", self.ranking, get_args(RankingName))
        p = self.n_features_in_
        recipe = CATRecipe(Rule.of_prescreen(self.prescreen, p), self._settings(), self.ranking)
        columns, scores = self._rank_and_cut(design, recipe)
        self.scores_, self.feature_importances_ = np.zeros((p, len(self.classes_))), np.zeros(p)
        self.shrinkage_ = np.nan
        if isinstance(scores, ClassScores):
            self.scores_[columns], self.shrinkage_ = scores.values, scores.lambda_
            self.feature_importances_[columns] = scores.importance


class CATSelector(_ByCATScore, Selector):
    """Keep the columns whose CAT scores pass a cut-off.

    A column that is constant within every class, and differs between them, ranks first.

    Parameters
    ----------
    rule, alpha, k, prescreen
        As for `CARSelector`, with the rules of `CATResults.select`.
    shrinkage, lambda_var, lambda_freqs, diagonal, ranking
        As in `CAT.fit`, where `shrinkage` is `lambda_`.

    Attributes
    ----------
    scores_
        The scores, columns x classes; 0 for what the prescreen dropped.
    feature_importances_
        The importance of each column.
    classes_
        The labels, sorted.
    shrinkage_, selected_, support_
        As for `CARSelector`.

    References
    ----------
    Ahdesmäki, M. and Strimmer, K. (2010). Feature selection in omics prediction problems using cat
    scores and false nondiscovery rate control. Annals of Applied Statistics 4, 503-519.

    Examples
    --------
    >>> from pycare.datasets import load_iris
    >>> X = load_iris()
    >>> y = X.pop("Species")
    >>> CATSelector("top", k=2).fit(X, y).get_feature_names_out().tolist()
    ['Petal.Length', 'Petal.Width']
    """

    def fit(self, X: Data, y: Data) -> Self:
        """Prescreen, rank and cut.

        Parameters
        ----------
        X, y
            The predictors and the class labels.

        Returns
        -------
        self
        """
        self._select(self._design(X, y))
        return self


class CATClassifier(ClassifierMixin, _ByCATScore):  # type: ignore[misc]
    """`CATSelector`, then a discriminant analysis of the kept columns as in `CATSelection.refit`.

    It has the selector's attributes, and also `coef_` and `intercept_`, with a row for each class.

    Parameters
    ----------
    rule, alpha, k, shrinkage, lambda_var, lambda_freqs, diagonal, ranking, prescreen
        As for `CATSelector`.

    References
    ----------
    Ahdesmäki, M. and Strimmer, K. (2010). Feature selection in omics prediction problems using cat
    scores and false nondiscovery rate control. Annals of Applied Statistics 4, 503-519.

    Examples
    --------
    >>> from pycare.datasets import load_iris
    >>> X = load_iris()
    >>> y = X.pop("Species")
    >>> CATClassifier("top", k=4).fit(X, y).score(X, y)
    0.98
    """

    def fit(self, X: Data, y: Data) -> Self:
        """Prescreen, rank, cut and refit.

        Parameters
        ----------
        X, y
            The predictors and the class labels.

        Returns
        -------
        self
        """
        design = self._design(X, y)
        self._select(design)
        kept = Observations.of(design).columns(self.selected_)
        self._discriminant = model = discriminant(kept, self._settings())
        self.coef_, self.intercept_ = np.zeros(self.scores_.T.shape), model.intercepts
        self.coef_[:, self.selected_] = model.slopes.T
        return self

    def predict_proba(self, X: Data) -> FloatArray:
        """The posterior probability of each of `classes_`.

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
        return self._discriminant.posterior(matrix.take(columns=self.selected_))

    def predict(self, X: Data) -> np.ndarray:
        """The most probable class.

        Parameters
        ----------
        X
            The new rows.

        Returns
        -------
        ndarray
        """
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]
