"""CAR, CAT and RC as scikit-learn estimators.

The intensity is called `shrinkage` here, since scikit-learn reads a trailing underscore as
"fitted". Constant columns, which folds often have, are passed over without a warning.
"""

from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.blocks.matrix import Matrix
from pycare.blocks.stores import R_INTEGER_GAP
from pycare.car.fit import CARRecipe, fit_regressions
from pycare.car.nulls import NullName
from pycare.car.scores import Scores, ScoreSettings
from pycare.cat.discriminant import Shrinkage, discriminants
from pycare.cat.fit import CATRecipe
from pycare.cat.scores import ClassScores, RankingName
from pycare.causal.fit import PairSearch, candidates_of, checked_settings, warn_about_variances
from pycare.causal.forward import Start, select_forward
from pycare.core.dependencies import import_extra
from pycare.core.errors import FdrWarning, InputError, warn
from pycare.core.options import check_choice, check_count, check_intensity
from pycare.core.types import BoolArray, Data, FloatArray, IntArray
from pycare.design.design import Design, checked
from pycare.design.observations import Observations
from pycare.design.schema import Schema
from pycare.design.source import Source
from pycare.report.results import Estimate
from pycare.selection.crossval import validate_sizes
from pycare.selection.cutoffs import DEFAULT_ALPHA, Ranking, Rule, RuleName, cut_and_warn
from pycare.selection.recipe import Recipe

import_extra("sklearn", "sklearn")
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.feature_selection import SelectorMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["CARRegressor", "CARSelector", "CATClassifier", "CATSelector", "RCSelector"]


class Supervised(BaseEstimator):  # type: ignore[misc]
    _schema: Schema  # of those that predict

    def _design(self, X: Data, y: Data) -> Design:
        x, y = self._validated(X, y, y_numeric=True, ensure_min_samples=3)
        return checked(Design.of(Observations(x, np.asarray(y, np.float64)), Source(len(y))))

    def _validated(self, X: Data, y: Data, **options: Any) -> tuple[Matrix, np.ndarray]:
        valid_x, valid_y = validate_data(self, X, y, **options)
        _check_no_gaps("y", y, valid_y)
        return self._matrix(X, valid_x), valid_y

    def _matrix(self, X: Data, validated: np.ndarray) -> Matrix:
        _check_no_gaps("X", X, validated)
        names = getattr(self, "feature_names_in_", None)
        return Matrix(validated, None, None if names is None else pd.Index(names))

    def _keep(self, ordered: Any) -> None:
        self.selected_ = ordered
        self.support_ = np.isin(np.arange(self.n_features_in_), ordered)

    def _kept_columns(self, X: Data) -> Matrix:
        """Of new rows."""
        check_is_fitted(self)
        matrix = self._matrix(X, validate_data(self, X, reset=False))
        return self._schema.compared(matrix.take(columns=self.selected_), self.selected_)

    def _rank_and_cut(self, design: Design, recipe: Recipe) -> tuple[IntArray, Ranking | None]:
        """Keep what the estimator's rule passes. Returns what `Recipe.rank` does."""
        rule = Rule.of(self.rule, self.alpha if self.rule in DEFAULT_ALPHA else None, self.k)
        if rule.name == "cv":
            validation = validate_sizes(Estimate(design.schema, Held(design)), recipe)
            rule = replace(rule, k=validation.best_size)
        columns, scores = recipe.rank(design.data)
        kept, p = columns, self.n_features_in_
        if scores is not None:
            outcome = cut_and_warn(scores, _after_screening(rule, len(columns), p))
            kept = columns[outcome.kept[scores.varies[outcome.kept]]]
        self._keep(kept)
        return columns, scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class Selector(SelectorMixin, Supervised):  # type: ignore[misc]
    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return self.support_


def _check_no_gaps(name: str, given: Data, validated: np.ndarray) -> None:
    """scikit-learn drops a mask, and reads R's integer NA as a number."""
    has_na = validated.dtype.kind in "if" and validated.min() == R_INTEGER_GAP
    if has_na or (np.ma.isMaskedArray(given) and given.mask.any()):
        raise InputError(f"{name} has a missing value, which is masked or is R's integer NA")


def _after_screening(rule: Rule, kept: int, p: int) -> Rule:
    """The survivors of a prescreen are the best of p tests, and not `kept` fresh ones."""
    if kept < p and rule.name in ("qvalue", "lfdr", "fndr", "hc"):
        warn(
            f"rule {rule.name!r} expects mostly null scores, which a prescreen has removed: "
            "use 'bh' or 'top'",
            FdrWarning,
        )
    if rule.name in ("bh", "by") and rule.alpha is not None:
        return replace(rule, alpha=rule.alpha * kept / p)
    return rule.within(kept)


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
        null: NullName = "auto",
    ) -> None:
        self.rule, self.alpha, self.k, self.null = rule, alpha, k, null
        self.shrinkage, self.diagonal, self.prescreen = shrinkage, diagonal, prescreen

    def _select(self, design: Design, lambda_var: float | None = 0) -> None:
        p = design.data.x.shape[1]
        shrinkage = check_intensity("shrinkage", self.shrinkage)
        settings = ScoreSettings.checked(shrinkage, self.diagonal, self.null)
        recipe = CARRecipe(settings, lambda_var, prescreen=Rule.of_prescreen(self.prescreen, p))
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
        mix rules. If fewer than `k` columns are left, all are kept. ``"cv"`` takes the rows for
        independent: with replicates, search for `k` with scikit-learn's `GroupKFold`.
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
        null: NullName = "auto",
    ) -> None:
        self.rule, self.alpha, self.k, self.null = rule, alpha, k, null
        self.shrinkage, self.diagonal, self.prescreen = shrinkage, diagonal, prescreen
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
        design, lambda_var = self._design(X, y), check_intensity("lambda_var", self.lambda_var)
        self._select(design, lambda_var)
        fit = fit_regressions(design, [self.selected_], self.shrinkage, lambda_var)
        (self._regression,), self._schema = fit.models, fit.schema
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
        new = self._kept_columns(X)
        return self._regression.predict(new)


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
        x, y = self._validated(X, y, ensure_min_samples=4)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        data, labels = Observations(x, codes.astype(np.float64)), pd.Index(self.classes_)
        return checked(Design.of(data, Source(len(y)), endog_kind="classes", endog_labels=labels))

    def _settings(self) -> Shrinkage:
        lambda_ = check_intensity("shrinkage", self.shrinkage)
        return Shrinkage.checked(lambda_, self.lambda_var, self.lambda_freqs, self.diagonal)

    def _select(self, design: Design) -> None:
        check_choice("ranking", self.ranking, get_args(RankingName))
        p = self.n_features_in_
        prescreen = Rule.of_prescreen(self.prescreen, p)
        recipe = CATRecipe(self._settings(), self.ranking, prescreen=prescreen)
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
        kept = design.data.columns(self.selected_)
        (model,) = discriminants(kept, self._settings(), [len(self.selected_)])
        self._discriminant, self._schema = model, design.predicting_from(self.selected_)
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
        kept = self._kept_columns(X)
        new = Observations(kept, np.empty((kept.shape[0], 0)))
        return self._discriminant.posterior(new)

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


class RCSelector(Selector):
    """Keep the columns that `RC` selects. Put no scaler before it.

    Parameters
    ----------
    k, causal_weight, start, pair_search
        As in `RC.fit`. If the data allow fewer than `k` columns, as many as possible are kept.

    Attributes
    ----------
    selected_, support_
        The kept positions in the order of selection, and the same as a mask.

    References
    ----------
    Bontempi, G. (2013). A statistic criterion for reducing indeterminacy in linear causal modeling.
    Proceedings of ICPRAM 2013.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, noise, more = np.random.default_rng(1).normal(size=(4, 500))
    >>> y = 0.7 * a + 0.7 * b + noise
    >>> RCSelector(k=1).fit(np.column_stack([0.8 * y + more, a, b]), y).selected_.tolist()
    [2]
    """

    def __init__(
        self,
        k: int = 5,
        *,
        causal_weight: float = 0.5,
        start: Start = "pair",
        pair_search: PairSearch = "auto",
    ) -> None:
        self.k, self.causal_weight = k, causal_weight
        self.start, self.pair_search = start, pair_search

    def fit(self, X: Data, y: Data) -> Self:
        """Run the forward selection.

        Parameters
        ----------
        X, y
            The predictors and the response.

        Returns
        -------
        self
        """
        design = self._design(X, y)
        n, p = design.data.x.shape
        k = min(check_count("k", self.k), p, n - 2)
        settings = checked_settings((n, p), k, self.causal_weight, self.start, self.pair_search)
        data = candidates_of(design.data)
        path = select_forward(data, settings)
        warn_about_variances(data, settings, path)
        self._keep(path.columns)
        return self
