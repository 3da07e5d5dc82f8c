"""The identities of the CAR score, and its null distribution."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pycare
from pycare import CAR, carscore, slm
from r_reference import independent
from tests.helpers import assert_close, problem, seeds

shapes = st.sampled_from([(30, 4), (9, 9), (8, 25)])


@given(seeds)
def test_empirical_squares_sum_to_the_least_squares_rsquared(seed):
    y, X = problem(seed, 30, 6)
    results = CAR(y, X).fit(lambda_=0)
    assert_close([results.importance.sum(), results.rsquared], [independent.rsquared(X, y)] * 2)


@given(seeds, shapes)
def test_scores_ignore_shift_scale_and_column_order(seed, shape):
    (y, X), rng = problem(seed, *shape), np.random.default_rng(seed)
    order, unit = rng.permutation(shape[1]), 10 ** rng.uniform(-9, 9, shape[1])
    moved = ((X + rng.uniform(-100, 100, shape[1])) * unit)[:, order]
    assert_close(
        carscore(moved, 3 * y - 7, lambda_=0.2), np.asarray(carscore(X, y, lambda_=0.2))[order]
    )


@given(seeds, shapes, st.floats(0.01, 0.99))
def test_the_inverse_root_leads_from_scores_to_standardised_coefficients(seed, shape, lambda_):
    y, X = problem(seed, *shape)
    root = pycare.powcor_shrink(X, -0.5, lambda_=lambda_)
    fit = slm(X, y, lambda_=lambda_, lambda_var=0)
    assert_close(root @ carscore(X, y, lambda_=lambda_).scores, fit.std_coefficients.iloc[0, 1:])


@given(seeds)
def test_grouping_property(seed):
    y, X = problem(seed, 40, 5)
    twin = X[:, 0] + 1e-5 * np.random.default_rng(seed + 1).normal(size=40)
    scores = carscore(np.column_stack([X, twin]), y, lambda_=0.1).scores
    assert abs(scores["X1"] - scores["X6"]) < 1e-4


@given(seeds)
def test_oracle_property(seed):
    y, X = problem(seed, 40, 8)
    known = np.column_stack([np.ones(40), y, X[:, :3]])
    X[:, 3:] -= known @ np.linalg.lstsq(known, X[:, 3:])[0]
    scores = np.asarray(carscore(X, y, lambda_=0))
    assert_close(scores, np.append(carscore(X[:, :3], y, lambda_=0), np.zeros(5)))


@pytest.mark.parametrize("shape", [(30, 4), (8, 25)])
def test_integer_weights_repeat_rows(shape, rng):
    (y, X), w = problem(1, *shape), np.append([0, 1, 2], rng.integers(1, 4, shape[0] - 3))
    repeated = carscore(X.repeat(w, axis=0), y.repeat(w), lambda_=0.3)
    assert_close(CAR(y, X, weights=w).fit(lambda_=0.3), repeated)


@pytest.mark.parametrize("shape", [(4000, 60), (30, 700)])
def test_blocks_and_memory_orders_agree_with_the_definition(shape, monkeypatch):
    monkeypatch.setattr("pycare.blocks.matrix.BLOCK_CELLS", 2000)
    monkeypatch.setattr("pycare.blocks.threads.BLOCK_CELLS", 2000)
    y, X = problem(2, *shape)
    lambda_, _ = independent.intensities(np.column_stack([y, X]))
    joint = (1 - lambda_) * np.corrcoef(y, X.T) + lambda_ * np.eye(shape[1] + 1)
    values, vectors = np.linalg.eigh(joint[1:, 1:])
    for layout in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]):
        assert_close(carscore(layout, y), vectors / values**0.5 @ vectors.T @ joint[0, 1:])


def test_decorrelated_data_are_white_and_give_the_prediction(X, y):
    results = CAR(y, X).fit(lambda_=0)
    white = results.decorrelate(X.iloc[:, ::-1])
    assert_close(white.cov(), np.eye(5))
    fitted = results.select("top", k=5).refit().fittedvalues
    assert_close(white @ results.scores, (fitted - y.mean()) / y.std())


def test_ranks_ordering_and_groups(X, y):
    results = CAR(y, X).fit()
    importance = results.importance
    assert results.ordering == importance.sort_values(ascending=False).index.tolist()
    assert results.ranks.tolist() == importance.rank(ascending=False).tolist()
    groups = results.group_importance({"school": ["Education", 1], "none": []})
    assert groups.to_dict() == {"school": importance.iloc[[2, 1]].sum(), "none": 0}


def test_results_act_as_the_vector_of_scores(X, y):
    car = carscore(X, y)
    assert (car**2).equals(car.importance)
    assert abs(car)["Education"] == -car["Education"] == -car[2] == -np.asarray(car)[2]


def test_empirical_pvalues_are_the_beta_tail(X, y):
    results = CAR(y, X).fit(lambda_=0)
    assert results.null.args == (0.5, 22.5)
    assert_close(results.pvalues, results.null.sf(results.importance))


@pytest.mark.parametrize("shape", [(30, 5), (12, 40)])
def test_shrinkage_pvalues_test_the_correlation_with_a_decorrelated_column(shape):
    y, X = problem(3, *shape)
    results = CAR(y, X).fit()
    expected = [stats.pearsonr(y, column).pvalue for _, column in results.decorrelate(X).items()]
    assert_close(results.pvalues, expected)


def test_a_tiny_pvalue_is_not_rounded_to_zero(rng):
    x = rng.normal(size=(200, 1))
    y = x[:, 0] + 0.2 * rng.normal(size=200)
    expected = stats.pearsonr(x[:, 0], y).pvalue
    assert CAR(y, x).fit(lambda_=0).pvalues.item() == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("shape", "lambda_", "weighted"),
    [((25, 5), 0, False), ((25, 5), None, False), ((15, 200), None, False), ((25, 5), 0.2, True)],
)
def test_null_pvalues_are_uniform(shape, lambda_, weighted, rng):
    _, X = problem(4, *shape)
    w = rng.uniform(0.2, 5, shape[0]) if weighted else None
    responses = rng.normal(size=(1500, shape[0])) / (np.sqrt(w) if weighted else 1)
    # One column of each sample, so that the p-values are independent.
    p = pycare.MultiCAR(responses.T, X, weights=w).fit(lambda_=lambda_).pvalues.iloc[0]
    assert stats.kstest(p, "uniform").pvalue > 0.01
    assert stats.binomtest(int((p < 0.05).sum()), len(p), 0.05).pvalue > 0.01


@pytest.mark.parametrize(
    "change", [np.negative, lambda x: x + 1, lambda x: x[::-1], lambda x: x * np.nan]
)
@pytest.mark.parametrize("shape", [(10, 30), (30, 4)])
def test_what_reads_x_again_notices_a_change(shape, change):
    y, X = problem(5, *shape)
    results = CAR(y, X).fit()
    X[:, 2] = change(X[:, 2].copy())
    with pytest.raises(pycare.DataUnavailableError, match="changed since the fit.*X3"):
        results.pvalues if shape[1] > shape[0] else results.select("top", k=4).refit()
