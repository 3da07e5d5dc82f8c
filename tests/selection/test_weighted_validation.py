"""Cross-validation with weights, a prescreen or diagonal scores, against a loop in plain numpy."""

import numpy as np
import pandas as pd
import pytest

from pycare import CAR, ResamplingWarning, RSeed, ShrinkageWarning, carscore, slm
from pycare.datasets import load_diabetes
from r_reference.independent import intensities
from tests.helpers import assert_close, literal_car, problem, r_folds
from tests.reading import assert_printed, drawn, facts, prose, table

SIZES = [1, 2, 4, 6]


def ranking(X, y, w, diagonal, prescreen):
    marginal = literal_car(X, y, weights=w, diagonal=True)
    passed = np.argsort(-abs(marginal))[:prescreen]
    lambda_, _ = intensities(np.column_stack([y, X[:, passed]]), w)
    return passed[np.argsort(-abs(literal_car(X[:, passed], y, lambda_, w, diagonal)))]


def prediction(X, y, w, new):
    """The shrinkage regression, with both intensities estimated."""
    data = np.column_stack([y, X])
    lambda_, lambda_var = intensities(data, w)
    cov, mean = np.cov(data.T, aweights=w), np.average(data, axis=0, weights=w)
    variance = cov.diagonal()
    shrunk = (1 - lambda_) * cov / np.sqrt(np.outer(variance, variance))
    np.fill_diagonal(shrunk, 1)
    sd = np.sqrt(lambda_var * np.median(variance) + (1 - lambda_var) * variance)
    slopes = np.linalg.solve(shrunk[1:, 1:], shrunk[0, 1:]) * sd[0] / sd[1:]
    return mean[0] + (new - mean[1:]) @ slopes


@pytest.mark.filterwarnings("ignore::pycare.ShrinkageWarning")
@pytest.mark.parametrize(("diagonal", "prescreen"), [(False, None), (True, None), (False, 7)])
def test_weights_reach_the_prescreen_the_ranking_the_refit_and_the_loss(diagonal, prescreen):
    (y, X), w = problem(2, 42, 15), np.arange(42) % 5 + 0.5
    losses = []
    for test in r_folds(RSeed(3).stream(), 42, 4):
        train = np.delete(np.arange(42), test)
        order = ranking(X[train], y[train], w[train], diagonal, prescreen)
        for k in SIZES:
            x = X[:, order[:k]]
            errors = y[test] - prediction(x[train], y[train], w[train], x[test])
            losses.append(w[test] @ errors**2 / w[test].sum())
    car = CAR(y, X, weights=w).fit(diagonal=diagonal)
    cv = car.cross_validate(
        SIZES, prescreen=prescreen, lambda_var=None, folds=4, repeats=1, rng=RSeed(3)
    )
    assert_close(cv.to_frame()["mse"], np.reshape(losses, (4, -1)).mean(axis=0))


def test_the_one_se_size_the_summary_and_the_band_use_the_honest_error():
    X = load_diabetes()
    y = X.pop("progression")
    cv = carscore(X, y).cross_validate(repeats=10, rng=RSeed(1))
    frame = cv.to_frame()
    mse, se, best = frame["mse"], frame["se"], frame["mse"].idxmin()
    honest, rs = (mse.index[mse <= mse[best] + frame.loc[best, e]][0] for e in ("se", "se_r"))
    assert cv.one_se_size == honest < rs

    shown = facts(cv.summary())
    assert (shown["Best size"], shown["One-SE size"]) == (str(best), str(honest))
    assert shown["Folds x repeats"] == "5 x 10"
    assert_printed(table(cv.summary()), frame, digits=3)
    assert "had fewer than" not in prose(cv.summary())

    ax = cv.plot()
    assert_close(drawn(ax, "mean").get_ydata(), mse)
    assert drawn(ax, "one-SE").get_xdata()[0] == honest
    band = ax.collections[0].get_paths()[0].vertices
    assert_close(np.unique(band[:, 1]), np.sort([*(mse - se), *(mse + se)]))


def test_variance_shrinkage_warns_once_it_doubles_a_variance(X, y):
    X, y = X / X.std(), y / y.std()
    X["Catholic"] /= 3  # a variance of 1/9, drawn towards the median of 1, doubles at 1/8
    slm(X, y, lambda_var=0.12)
    with pytest.warns(ShrinkageWarning, match="'Catholic' from 0.333 to 0.476"):
        slm(X, y, lambda_var=0.13)


@pytest.mark.filterwarnings("ignore::pycare.PycareWarning")
def test_both_intensities_take_the_weights_and_leave_out_constant_columns():
    (y, X), w = problem(2, 42, 6), np.arange(42) % 5 + 0.5
    X *= np.arange(1, 7)
    padded = np.column_stack([X, np.zeros((42, 3))])
    fit = CAR(y, padded, weights=w).fit().select("top", k=9).refit(lambda_var=None)
    assert_close([fit.lambda_, fit.lambda_var], intensities(np.column_stack([y, X]), w))


def test_test_sets_too_small_for_their_weights_to_count_are_warned_of():
    (y, X), w = problem(2, 20, 3), np.arange(20) % 5 + 0.5
    results = CAR(y, X, weights=w).fit()
    results.cross_validate(2, repeats=1)
    with pytest.warns(ResamplingWarning, match="weights count only within a test set"):
        results.cross_validate(2, folds=20, repeats=1)


def test_leaving_out_whole_levels_of_a_covariate_is_warned_of():
    (y, X), batch = (
        problem(2, 30, 3),
        pd.Categorical([5, *np.arange(29) % 5]),
    )  # one level has one row
    results = CAR(y, X, covariates=batch).fit()
    results.cross_validate(2, repeats=1, rng=0)
    with pytest.warns(ResamplingWarning, match="5 of 5 training sets lack a level"):
        results.cross_validate(2, repeats=1, clusters=batch)


def test_a_selection_by_tests_says_which_weights_they_hold_for():
    (y, X), w = problem(2, 20, 3), np.arange(20) % 5 + 0.5
    results = CAR(y, X, weights=w).fit()
    assert "precision weights" in prose(results.select().summary())
    assert "precision weights" not in prose(results.select("top", k=1).summary())
