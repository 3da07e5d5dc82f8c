"""CAR and RC as scikit-learn estimators.

The intensity is called `shrinkage` here, since scikit-learn reads a trailing underscore as
"fitted". Constant columns, which folds often have, are passed over without a warning.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.car.estimates import fit_regressions
from pycare.car.nulls import NullName
from pycare.car.recipe import CARRecipe
from pycare.car.scores import Scores, Settings
from pycare.causal.forward import Start, select_forward
from pycare.causal.model import PairSearch, checked_settings, warn_about_variances
from pycare.causal.relevance import Candidates
from pycare.core.errors import FdrWarning, warn
from pycare.core.extras import import_extra
from pycare.core.options import check_count, check_intensity
from pycare.core.types import BoolArray, Data, FloatArray
from pycare.design.design import Design, checked
from pycare.design.sample import Sample
from pycare.selection.cutoffs import DEFAULT_ALPHA, Rule, RuleName, cut_and_warn
from pycare.shrinkage.observations import Observations

import_extra("sklearn", "sklearn")
from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.feature_selection import SelectorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["CARRegressor", "CARSelector", "RCSelector"]


class _Supervised(BaseEstimator):  # type: ignore[misc]
    def _design(self, X: Data, y: Data) -> Design:
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=3)
        names = getattr(self, "feature_names_in_", None)
        matrix = Matrix(X, None, None if names is None else pd.Index(names))
        return checked(Design(np.asarray(y, dtype=np.float64), matrix))

    def _keep(self, ordered: Any) -> None:
        self.selected_ = ordered
        self.support_ = np.isin(np.arange(self.n_features_in_), ordered)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class _Selector(SelectorMixin, _Supervised):  # type: ignore[misc]
    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return self.support_


class _ByCARScore(_Supervised):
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
        rule = Rule.of(self.rule, self.alpha if self.rule in DEFAULT_ALPHA else None, self.k)
        shrinkage = check_intensity("shrinkage", self.shrinkage)
        settings = Settings.checked(shrinkage, self.diagonal, self.null)
        recipe = CARRecipe(Rule.of_prescreen(self.prescreen, p), settings, 0)
        columns, scores = recipe.rank(Observations.of(design))
        self.scores_, self.shrinkage_, kept = np.zeros(p), np.nan, columns
        if isinstance(scores, Scores):
            outcome = cut_and_warn(scores, _after_screening(rule, len(columns), p))
            self.scores_[columns], self.shrinkage_ = scores.values, scores.lambda_
            kept = columns[outcome.kept[scores.varies[outcome.kept]]]
        self.feature_importances_ = self.scores_**2
        self._keep(kept)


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


class CARSelector(_ByCARScore, _Selector):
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
    scores_, feature_importances_
        The scores and their squares; 0 for a column that the prescreen dropped.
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


class RCSelector(_Selector):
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
        n, p = design.exog.shape
        k = min(check_count("k", self.k), p, n - 2)
        settings = checked_settings((n, p), k, self.causal_weight, self.start, self.pair_search)
        data = Candidates.of(design.exog.to_numpy(), design.endog)
        path = select_forward(data, settings)
        warn_about_variances(data, settings, path)
        self._keep(path.columns)
        return self
