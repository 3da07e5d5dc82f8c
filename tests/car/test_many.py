"""Each of many responses gets what a fit of its own would give."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pycare import CAR, InputError, MissingDataWarning, MultiCAR, ShrinkageWarning
from pycare.rbridge import compare
from tests.helpers import assert_close, problem


def responses(n, p, count=4):
    (_, X), rng = problem(1, n, p), np.random.default_rng(2)
    Y = X[:, :count] * np.arange(count) + rng.exponential(size=(n, count))
    return pd.DataFrame(Y, columns=list("abcd")[:count]), X


def assert_equals_single_fits(Y, X, fit_options=None, **options):
    many = MultiCAR(Y, X, **options).fit(**fit_options or {})
    for each in (many, pickle.loads(pickle.dumps(many.remove_data()))):
        for name in Y:
            single = CAR(Y[name], X, **options).fit(**fit_options or {})
            assert_close(each.scores[name], single.scores)
            # The log of a p-value of 0 would make the tolerance infinite.
            pvalues = np.maximum([each.pvalues[name], single.pvalues], 1e-300)
            assert_close(*np.log(pvalues), 1e-9)
            assert_close(each.lambda_[name], single.lambda_)
            assert_close(each.rsquared[name], single.rsquared)
            assert_close(
                each[name].to_frame().loc[single.scores.index],
                single.to_frame().loc[single.scores.index],
                1e-9,
            )
            assert each[name].nobs == single.nobs
            assert_close(each[name].rsquared_null, single.rsquared_null)
    return many


@pytest.mark.filterwarnings("ignore::pycare.RankWarning")
@pytest.mark.parametrize("shape", [(40, 6), (30, 200), (40, 3000), (20_000, 6)])
@pytest.mark.parametrize("options", [{}, {"lambda_": 0}, {"diagonal": True}])
def test_equal_to_the_single_fits(shape, options):
    assert_equals_single_fits(*responses(*shape), options)


@pytest.mark.parametrize("shape", [(60, 6), (60, 200)])
def test_with_weights_covariates_and_the_saddlepoint(shape):
    Z, weights = np.random.default_rng(3).normal(size=(60, 2)), np.arange(60) % 5
    options = {"null": "saddlepoint"}
    assert_equals_single_fits(*responses(*shape), options, covariates=Z, weights=weights)


def test_each_response_loses_only_its_own_rows():
    Y, X = responses(40, 80)
    Y.loc[[1, 2], "a"] = Y.loc[[1, 2], "c"] = Y.loc[7, "b"] = Y.loc[9] = X[11, 3] = np.nan
    many = assert_equals_single_fits(Y, X, missing="drop")
    assert many.to_frame()["nobs"].tolist() == [36, 37, 36, 38]
    expected = CAR(Y["a"], X, missing="drop").fit().select("top", k=3).refit()
    pd.testing.assert_series_equal(many["a"].select("top", k=3).refit().resid, expected.resid)
    with pytest.raises(InputError, match="'a' has a missing value .* rows 1, 2, 9"):
        MultiCAR(Y, X)


def test_a_formula_binds_the_responses(swiss):
    many = MultiCAR.from_formula("cbind(Fertility, log(Catholic)) ~ .", swiss).fit()
    assert list(many) == ["Fertility", "log(Catholic)"]
    single = CAR.from_formula("log(Catholic) ~ . - Fertility", swiss).fit()
    assert_close(many["log(Catholic)"], single)


def test_the_table_of_responses():
    Y, X = responses(60, 50)
    table = MultiCAR(Y.to_numpy(), X).fit(null="saddlepoint").to_frame()
    single = CAR(Y["d"], X).fit(null="saddlepoint")
    assert table.loc["Y4", ["best", "discoveries"]].tolist() == ["X4", len(single.select().names)]
    assert table.loc["Y4", "pvalue"] == pytest.approx(single.pvalues["X4"])


def test_responses_that_cannot_be_scored_are_named():
    Y, X = responses(40, 5)
    with pytest.raises(InputError, match="response 'b' is constant"):
        MultiCAR(Y.assign(b=3), X)
    with pytest.raises(InputError, match="explain the response 'c' wholly"):
        MultiCAR(Y, X, covariates=2 * Y["c"].to_numpy()).fit()
    with pytest.raises(InputError, match="no column 'e'"):
        MultiCAR(Y, X).fit()["e"]
    noise = np.random.default_rng(5).normal(size=(40, 6))
    with pytest.warns(ShrinkageWarning, match="lambda is estimated as 1 for"):
        MultiCAR(noise[:, :2], np.linalg.qr(noise - noise.mean(axis=0)).Q[:, 2:]).fit()


@pytest.mark.filterwarnings("ignore::pycare.ShrinkageWarning")
def test_r_agrees(needs_r, swiss):
    needs_r("care")
    swiss.loc["Sion", "Catholic"] = np.nan
    options = {"covariates": ["Agriculture"], "missing": "drop"}
    Y, X = swiss.iloc[:, [0, 5]], swiss.iloc[:, 1:5]
    by_formula = MultiCAR.from_formula("cbind(Fertility, Infant.Mortality) ~ .", swiss, **options)
    for many in (
        by_formula.fit(),
        MultiCAR(Y, X, **options).fit(),
        MultiCAR(Y, X[["Education"]]).fit(),
    ):
        assert compare(many).passed
        assert compare(many["Fertility"]).passed


@pytest.mark.filterwarnings("ignore::pycare.RankWarning", "ignore::pycare.ConstantColumnWarning")
@pytest.mark.parametrize("rare", ["a", "z"])
def test_a_level_that_one_response_lacks_is_named(rare):
    Y, X = responses(31, 5, count=2)
    X, batch = pd.DataFrame(X).add_prefix("x"), pd.Categorical([rare, *"mn" * 15])
    Y.loc[0, "b"] = np.nan
    for covariates in (None, ["batch"]):
        model = MultiCAR(Y, X.assign(batch=batch), covariates=covariates, missing="drop")
        with pytest.warns(MissingDataWarning, match="level of 'batch' occurs only where 'b' is"):
            model.fit(lambda_=0.5)
