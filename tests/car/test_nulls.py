"""Error rates on data that are correlated, sparse and skewed."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special, stats

from pycare import (
    CAR,
    CAT,
    DataUnavailableError,
    FdrWarning,
    InputError,
    MultiCAR,
    carscore,
    normal_scores,
)
from pycare.estimators import CARSelector
from tests.helpers import assert_close, assert_same_table, problem

NULLS = ("beta", "saddlepoint")


def rare_variants(n=200, p=600):
    rng = np.random.default_rng(1)
    X = rng.binomial(2, rng.uniform(0.01, 0.05, p), (n, p)).astype(float)
    return X[:, X.any(axis=0)]


def one_factor(n=60, p=2000):
    rng = np.random.default_rng(1)
    return rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) * rng.uniform(0, 3, p)


def noise(kind, n, runs):
    z = np.random.default_rng(2).normal(size=(n, runs))
    return {"normal": z, "skewed": np.exp(z), "cases": (z > np.quantile(z, 0.9, axis=0)) + 0.0}[
        kind
    ]


def alarms(X, kind, null, select, runs=40):
    """The shares of runs that find something, and that are told to use the saddlepoint."""
    many, outcomes = MultiCAR(noise(kind, len(X), runs), X).fit(lambda_=0.5, null=null), []
    for name in many:
        with warnings.catch_warnings(record=True, action="always") as caught:
            found = len(select(many[name])) > 0
        outcomes.append((found, any('null="saddlepoint"' in str(w.message) for w in caught)))
    return np.mean(outcomes, axis=0)


def by(rule):
    return lambda results: results.select(rule).names


@pytest.mark.parametrize("kind", ["skewed", "cases"])
def test_the_beta_null_fails_with_a_warning_and_the_default_holds(kind):
    X = rare_variants()
    found, warned = alarms(X, kind, "beta", by("bh"))
    assert found > 0.4
    assert found - warned <= 0.05
    for rule in ("bh", "qvalue"):
        assert alarms(X, kind, "auto", by(rule))[0] <= 0.1


def test_a_normal_response_is_not_warned_about():
    assert alarms(rare_variants(), "normal", "beta", by("pvalue")).tolist() == [1, 0]


@pytest.mark.parametrize("covariate", ["factor", "component"])
@pytest.mark.parametrize("kind", ["cases", "normal"])
def test_a_spread_that_goes_with_ancestry_makes_no_discoveries(kind, covariate, rng):
    ancestry = np.repeat([0, 1, 2], [140, 40, 20])
    X = rng.binomial(2, rng.beta(0.4, 4, (3, 500))[ancestry]).astype(float)
    X = X[:, X.any(axis=0)]
    Z = pd.Categorical(ancestry) if covariate == "factor" else linalg.svd(stats.zscore(X))[0][:, :2]
    Y = rng.normal(size=(200, 20)) * np.array([1, 1.2, 3])[ancestry, None]
    if kind == "cases":
        Y = rng.random((200, 20)) < np.array([0.03, 0.1, 0.4])[ancestry, None]
        assert sum(bool(CAT(y, X, covariates=Z).fit().select().names) for y in Y.T[:10]) <= 1
    model = MultiCAR(Y, X, covariates=Z)
    assert (model.fit(lambda_=0.5, null="beta").to_frame().discoveries > 0).mean() > 0.6
    assert (model.fit(lambda_=0.5).to_frame().discoveries > 0).mean() <= 0.1
    X[:, 0] = Y[:, 0] + rng.normal(0, Y[:, 0].std(), 200)
    assert CAR(Y[:, 0], X, covariates=Z).fit(lambda_=0.9).select().names == ["X1"]


def test_weights_that_are_no_precisions_make_no_discoveries(rng):
    X, w = rng.normal(size=(150, 600)), rng.exponential(size=150)
    model = MultiCAR(rng.normal(size=(150, 30)), X, weights=w)
    assert (model.fit(lambda_=0.9, null="beta").pvalues.min() < 0.05 / 600).mean() > 0.4
    assert (model.fit(lambda_=0.9).pvalues.min() < 0.05 / 600).mean() <= 0.1
    labels = (rng.permutation(150) % 2 for _ in range(15))
    fits = (CAT(each, X, weights=w).fit(diagonal=True) for each in labels)
    assert sum(fit.pvalues.min() < 0.05 / 600 for fit in fits) <= 2


def test_a_fitted_null_needs_scores_on_one_scale():
    X = one_factor()
    in_r = alarms(
        X, "normal", "beta", lambda r: np.flatnonzero(r.fdr(standardize=False).qval <= 0.05)
    )
    assert in_r[0] > 0.5
    assert alarms(X, "normal", "beta", by("qvalue"))[0] <= 0.1
    with pytest.warns(FdrWarning, match="times as widely"):
        CAR(noise("normal", 60, 1)[:, 0], X).fit().fdr(standardize=False)


@pytest.mark.filterwarnings("ignore:eta0 is estimated as 1")
def test_empirical_scores_are_on_one_scale_already():
    results = CAR(noise("normal", 400, 1), problem(1, 400, 250)[1]).fit(lambda_=0)
    assert_same_table(results.fdr().to_frame(), results.fdr(standardize=False).to_frame(), 1e-6)


def decorrelated(X, lambda_):
    z = stats.zscore(X) / len(X) ** 0.5
    shrunk = (1 - lambda_) * z.T @ z + lambda_ * np.eye(X.shape[1])
    return z @ linalg.inv(linalg.sqrtm(shrunk))


@pytest.mark.parametrize("p", [30, 150])
@pytest.mark.parametrize("kind", ["skewed", "cases"])
def test_the_saddlepoint_is_the_permutation_test_of_each_decorrelated_column(p, kind, rng):
    X, y = rare_variants(80, p), noise(kind, 80, 1)[:, 0]
    X[np.argsort(y)[-3:], 0] = 1
    beta, refined = (CAR(y, X).fit(lambda_=0.4, null=n).pvalues for n in ("beta", "saddlepoint"))
    small, z = (beta < 0.01).to_numpy(), stats.zscore(y)
    columns = decorrelated(X, 0.4)[:, small]
    shuffled = rng.permuted(np.tile(z, (50_000, 1)), axis=1) @ columns
    chances = np.mean(np.abs(shuffled) >= np.abs(z @ columns), axis=0)
    # A column of two or three carriers has a lumpy null, which the saddlepoint smooths.
    np.testing.assert_allclose(refined[small], chances, rtol=0.4, atol=1e-4)
    assert small.any()
    assert refined[~small].equals(beta[~small])


def test_the_saddlepoint_holds_its_level_with_precision_weights(rng):
    X, w = rare_variants(100, 400), rng.uniform(0.2, 5, 100)
    model = MultiCAR((noise("skewed", 100, 60) - np.exp(0.5)) / np.sqrt(w)[:, None], X, weights=w)
    beta, refined = (model.fit(lambda_=0.5, null=null).pvalues for null in NULLS)
    assert np.mean(beta < 0.002) > 0.006
    assert np.mean(refined < 0.002) == pytest.approx(0.002, rel=0.4)  # of 48 expected, 3 sd


def test_on_normal_data_the_nulls_agree_under_weights_and_many_covariates(rng):
    w, (X, Z) = rng.uniform(0.2, 5, 200), np.split(rng.normal(size=(200, 1060)), [1000], axis=1)
    y, X = rng.normal(size=200) / np.sqrt(w), X / np.sqrt(w)[:, None]
    beta, refined = (
        CAR(y, X, weights=w, covariates=Z).fit(lambda_=0.5, null=n).pvalues for n in NULLS
    )
    assert (beta < 0.01).sum() > 5
    np.testing.assert_allclose(refined, beta, rtol=0.2)


def test_a_perfect_column_has_the_chance_of_one_permutation():
    y = np.repeat([0.0, 1.0], [36, 4])
    X = np.column_stack([y, np.arange(40) % 3])
    pvalue = CAR(y, X).fit(lambda_=0, diagonal=True).pvalues["X1"]
    assert pvalue == pytest.approx(1 / special.comb(40, 4))


@pytest.mark.parametrize("kind", ["normal", "skewed", "cases"])
def test_the_default_leaves_the_beta_null_only_where_that_warns(kind):
    model, left = MultiCAR(noise(kind, 200, 12), rare_variants()), []
    fits = [model.fit(lambda_=0.5), *(model.fit(lambda_=0.5, null=n) for n in NULLS)]
    for default, beta, saddlepoint in ([many[k] for many in fits] for k in range(12)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            beta.select()
        left.append(bool(caught))
        assert default.pvalues.equals((saddlepoint if caught else beta).pvalues)
        default.select()  # which must not warn
    assert (0 < sum(left) < 12) == (kind != "normal")


def words(results):
    return " ".join(str(results.summary()).split())


def test_the_summary_says_which_null_and_why_even_without_the_data():
    X, y = rare_variants(), noise("skewed", 200, 1)[:, 0]
    model = CAR(y, X)
    for shrunk in (lambda results: results, lambda results: results.remove_data()):
        with pytest.warns(FdrWarning, match="saddlepoint"):
            assert 'null="saddlepoint"' in words(shrunk(model.fit(lambda_=0.5, null="beta")))
        text = words(shrunk(model.fit(lambda_=0.5)))
        assert "saddlepoint was chosen because" in text
        assert "normal_scores()" in text
        text = words(shrunk(CAR(normal_scores(y), X).fit(lambda_=0.5)))
        assert "Beta null was chosen because" in text
        assert "normal_scores()" not in text
    assert "normal_scores()" not in words(CAR(noise("cases", 200, 1), X).fit(lambda_=0.5))
    assert "chosen" not in words(model.fit(lambda_=0.5, null="saddlepoint"))
    many = MultiCAR({"level": y, "log": np.log(y)}, X).fit(lambda_=0.5)
    assert "p-values of 'level' are those of all permutations" in words(many)
    with pytest.raises(InputError, match="null must be one of"):
        model.fit(null="normal")


@pytest.mark.filterwarnings("ignore::pycare.PycareWarning")
def test_estimators_segments_and_fdr_follow_the_default_and_carscore_stays_as_in_r():
    X, y = rare_variants(), noise("skewed", 200, 1)[:, 0]
    default, beta = CAR(y, X).fit(lambda_=0.5), carscore(X, y, lambda_=0.5)
    assert beta.select().names
    assert len(CARSelector(shrinkage=0.5).fit(X, y).selected_) == 0
    assert (default.fdr().pval >= default.pvalues).all()
    assert not (beta.fdr().pval >= default.pvalues).all()
    both = CAR(np.tile(y, 2), np.tile(X, (2, 1))).fit(lambda_=0.5).by(np.arange(400) // 200)
    assert_close(both[1].pvalues, default.pvalues)


@pytest.mark.parametrize("p", [30, 600])
def test_the_default_notices_that_x_has_changed(p):
    X, y = rare_variants(200, p), noise("skewed", 200, 1)[:, 0]
    X[y.argmax(), 0] = 9
    results = CAR(y, X).fit(lambda_=0.5, diagonal=p > 200)
    X[0, 0] += 1
    with pytest.raises(DataUnavailableError, match="X has changed"):
        results.select()


@pytest.mark.filterwarnings("ignore::pycare.FdrWarning")
def test_qvalue_holds_its_level_with_few_scores(rng):
    many = MultiCAR(rng.normal(size=(100, 150)), rng.normal(size=(100, 200))).fit(lambda_=0.5)
    fits = [many[name] for name in many]
    by_fitted_null = [fit for fit in fits if fit.fdr().qval.min() <= 0.05]
    kept = [bool(fit.select("qvalue").names) for fit in by_fitted_null]
    assert len(by_fitted_null) / 150 > 0.1 > 0.05 > sum(kept) / 150
    assert kept == [bool(fit.select("bh").names) for fit in by_fitted_null]
    assert "cannot tell them" in words(by_fitted_null[kept.index(False)].select("qvalue"))


@pytest.mark.filterwarnings("ignore::pycare.PycareWarning")
@pytest.mark.parametrize("model", [CAR, CAT])
def test_summaries_say_when_many_columns_share_one_signal(model, rng):
    y, X = np.arange(40) % 2, rng.normal(size=(40, 500))
    assert "share one signal" not in words(model(y, X).fit())
    X[:, :400] += 2 * y[:, None]
    results, alone = model(y, X).fit(), model(y, X).fit(diagonal=True)
    counts = f"find {len(results.select().names)} columns, and tests of each column alone find "
    for each in (results, results.select(), results.remove_data()):
        assert f"{counts}{len(alone.select().names)}." in words(each)
    assert "share one signal" not in words(alone)
    assert "neighbours of a true predictor" in words(alone.select())


@pytest.mark.parametrize("p", [5, 90])
def test_the_r_squared_of_noise(p):
    X, Z = problem(1, 30, p)[1], np.random.default_rng(3).normal(size=(30, 6))
    results = CAR(X[:, 0], X).fit(lambda_=0.3)
    assert_close(results.rsquared_null, 0.7**2 * np.sum(decorrelated(X, 0.3) ** 2) / 29)
    many = MultiCAR(noise("normal", 30, 3000), X, covariates=Z).fit(lambda_=0.3)
    assert many.rsquared.mean() == pytest.approx(many[0].rsquared_null, rel=0.03)
    assert ("cross_validate()" in str(results.summary())) == (p > 30)
