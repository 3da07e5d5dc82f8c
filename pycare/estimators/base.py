"""What the estimators share."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from pycare.blocks.matrix import Matrix
from pycare.core.errors import FdrWarning, warn
from pycare.core.types import BoolArray, Data, FloatArray, IntArray
from pycare.design.design import Design, checked
from pycare.selection.crossval import Recipe
from pycare.selection.cutoffs import DEFAULT_ALPHA, Rule, cut_and_warn
from pycare.selection.ranking import Ranking
from pycare.shrinkage.observations import Observations


class Supervised(BaseEstimator):  # type: ignore[misc]
    def _design(self, X: Data, y: Data) -> Design:
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=3)
        return self._validated_design(X, y)

    def _validated_design(self, X: FloatArray, y: Data) -> Design:
        names = getattr(self, "feature_names_in_", None)
        matrix = Matrix(X, None, None if names is None else pd.Index(names))
        return checked(Design(np.asarray(y, dtype=np.float64), matrix))

    def _keep(self, ordered: Any) -> None:
        self.selected_ = ordered
        self.support_ = np.isin(np.arange(self.n_features_in_), ordered)

    def _rank_and_cut(self, design: Design, recipe: Recipe) -> tuple[IntArray, Ranking | None]:
        """Keep what the estimator's rule passes. Returns what `Recipe.rank` does."""
        rule = Rule.of(self.rule, self.alpha if self.rule in DEFAULT_ALPHA else None, self.k)
        columns, scores = recipe.rank(Observations.of(design))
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
