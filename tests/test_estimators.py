import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from pycare import RC, InputError, carscore
from pycare.estimators import CARRegressor, CARSelector, CATClassifier, CATSelector, RCSelector
from tests.helpers import assert_close, literal_car, problem


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        CARSelector(),
        CARSelector("top", k=2),
        CARRegressor(),
        CATSelector(),
        CATClassifier(),
        RCSelector(),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_selectors_keep_names_and_agree_with_the_classes(X, y):
    kept = CARSelector().set_output(transform="pandas").fit_transform(X, y)
    assert kept.equals(X[X.columns.intersection(carscore(X, y).select().names)])
    assert X.columns[RCSelector(k=3).fit(X, y).selected_].tolist() == RC(y, X).fit(k=3).selected


def test_the_regressor_is_the_whole_recipe():
    y, X = problem(1, 30, 200)
    screened = np.sort(carscore(X, y, lambda_=0, diagonal=True).select("top", k=40).positions)
    fit = carscore(X[:, screened], y).select("top", k=6).refit()
    regressor = CARRegressor("top", k=6, prescreen=40).fit(X, y)
    assert_close(regressor.predict(X), fit.fittedvalues)
    assert_close(X @ regressor.coef_ + regressor.intercept_, fit.fittedvalues)


def test_a_grid_search_over_a_pipeline_finds_the_true_size(rng):
    X = rng.normal(size=(60, 30))
    y = X[:, :3] @ [3, -3, 3] + rng.normal(size=60)
    pipeline = make_pipeline(CARSelector("top"), LinearRegression())
    search = GridSearchCV(pipeline, {"carselector__k": [1, 3, 25]}).fit(X, y)
    assert search.best_estimator_[0].get_support(indices=True).tolist() == [0, 1, 2]


def test_a_prescreen_does_not_turn_noise_into_discoveries(rng):
    fits = [
        CARSelector(prescreen=20).fit(rng.normal(size=(100, 1000)), rng.normal(size=100))
        for _ in range(20)
    ]
    assert sum(fit.support_.any() for fit in fits) <= 3


def test_the_regressor_without_shrinkage_is_least_squares(X, y):
    regressor = CARRegressor("top", k=5, shrinkage=0).fit(X, y)
    assert_close(regressor.coef_, LinearRegression().fit(X, y).coef_)
    assert_close(regressor.feature_importances_, literal_car(X, y) ** 2)


def test_the_causal_selector_follows_its_weight():
    y, X = problem(1, 30, 8)
    kept = [RCSelector(k=4, causal_weight=weight).fit(X, y).selected_ for weight in (0, 1)]
    names = [[f"X{j + 1}" for j in columns] for columns in kept]
    assert names == [RC(y, X).fit(k=4, causal_weight=weight).selected for weight in (0, 1)]
    assert names[0] != names[1]


@pytest.mark.parametrize("estimator", [CARRegressor, CATClassifier])
def test_gaps_that_scikit_learn_would_read_as_numbers_are_refused(estimator, rng):
    X, y = pd.DataFrame(rng.normal(size=(20, 2))), np.arange(20) % 2
    with_na = np.where(np.arange(20) == 3, -(2**31), y)
    fitted = estimator("top", k=2).fit(X, y)
    with pytest.raises(InputError, match="y has a missing value"):
        estimator().fit(X, with_na)
    for gapped in np.ma.masked_less(X.to_numpy(), -1), pd.DataFrame({0: X[0], 1: with_na}):
        with pytest.raises(InputError, match="X has a missing value"):
            estimator().fit(gapped, y)
        with pytest.raises(InputError, match="X has a missing value"):
            fitted.predict(gapped)


def test_a_class_too_small_for_cross_validation_is_named(rng):
    with pytest.raises(InputError, match="class 'rare' has 1"):
        CATClassifier("cv").fit(rng.normal(size=(21, 3)), ["a", "b"] * 10 + ["rare"])
