"""Covariates, against residuals that are formed by hand, statsmodels and R."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from pycare import CAR, ConstantColumnWarning, DataUnavailableError, InputError, RSeed, carscore
from pycare.rbridge import compare
from r_reference.harness import read_input
from tests.helpers import assert_close, assert_same_table, problem


def study(n, p, seed=1):
    """Covariates that drive both the response and the columns."""
    (y, X), rng = problem(seed, n, p), np.random.default_rng(seed + 1)
    Z = pd.DataFrame({"age": rng.normal(50, 9, n), "batch": rng.choice(list("abc"), n)})
    coded = sm.add_constant(pd.get_dummies(Z, drop_first=True, dtype=float)).to_numpy()
    return y + coded @ [0, 0.2, 2, -1], X + coded @ rng.normal(0, 0.3, (4, p)), Z, coded


def residuals(values, coded, weights=None):
    root = np.ones(len(coded)) if weights is None else np.sqrt(weights)
    return values - coded @ np.linalg.lstsq((coded.T * root).T, (values.T * root).T)[0]


@pytest.mark.parametrize("shape", [(40, 5), (30, 28), (30, 400), (40, 4000), (20_000, 8)])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_scores_are_those_of_the_residuals(shape, weighted):
    y, X, Z, coded = study(*shape)
    w = np.arange(len(y)) % 4 + 0.5 if weighted else None
    expected = CAR(residuals(y, coded, w), residuals(X, coded, w), weights=w).fit()
    for stored in (X, np.asfortranarray(X), da.from_array(X, (25_000, 1500))):
        results = CAR(y, stored, covariates=Z, weights=w).fit()
        assert_close([*results.scores, results.lambda_], [*expected.scores, expected.lambda_])
    assert_close(
        results.decorrelate(X[:7], covariates=Z[:7]),
        expected.decorrelate(residuals(X, coded, w)[:7]),
    )


def test_large_offsets_cost_no_digits():
    y, X, Z, _ = study(30, 60)
    X, Z["age"] = np.round(X * 1024) / 1024, Z["age"].round()
    shifted = CAR(y, X + 1e9, covariates=Z.assign(age=Z["age"] + 1e9)).fit()
    assert_close(shifted, CAR(y, X, covariates=Z).fit())


def test_the_pvalue_of_one_column_is_that_of_its_coefficient():
    y, X, Z, coded = study(25, 4)
    results = CAR(y, X, covariates=Z).fit(lambda_=0, diagonal=True)
    expected = [sm.OLS(y, np.column_stack([coded, x])).fit().pvalues[-1] for x in X.T]
    assert_close(results.pvalues, expected)
    assert results.null.args == (0.5, (25 - 3 - 2) / 2)


def test_the_null_holds_with_many_covariates():
    rng = np.random.default_rng(1)
    X, Z = problem(1, 30, 300)[1], rng.normal(size=(30, 12))
    fits = (CAR(Z.sum(axis=1) + rng.normal(size=30), X, covariates=Z).fit() for _ in range(60))
    pvalues = np.concatenate([fit.pvalues for fit in fits])
    assert stats.kstest(pvalues[::7], "uniform").pvalue > 0.01


def test_penalised_rules_count_the_covariates():
    y, X, Z, _ = study(40, 5)
    results = CAR(y, X, covariates=Z).fit(lambda_=0)
    assert results.select("bic").threshold == pytest.approx(
        np.log(37) * (1 - results.rsquared) / 37
    )


@pytest.mark.parametrize("weights", [None, np.arange(40) % 4])
def test_an_empirical_refit_is_least_squares_with_the_covariates(weights):
    y, X, Z, coded = study(40, 5)
    selection = CAR(y, X, covariates=Z, weights=weights).fit(lambda_=0).select("top", k=2)
    fit, kept = selection.refit(), X[:, selection.positions]
    exog = np.column_stack([coded[:, 0], kept, coded[:, 1:]])
    expected = sm.WLS(y, exog, 1.0 if weights is None else weights).fit()
    assert list(fit.params.index[3:]) == ["age", "batch[T.b]", "batch[T.c]"]
    assert_close([*fit.params, fit.rsquared], [*expected.params, expected.rsquared])
    assert_close(fit.fittedvalues, expected.fittedvalues)
    small = fit.remove_data()
    for covariates in (Z[3:5], Z[3:5].iloc[:, ::-1], Z[3:5].to_numpy()):
        assert_close(small.predict(X[3:5], covariates=covariates), expected.fittedvalues[3:5])
    with pytest.raises(InputError, match="adjusted for 'age', 'batch': pass covariates="):
        fit.predict(X)
    with pytest.raises(InputError, match="covariates has 2 rows but exog has 40"):
        fit.predict(X, covariates=Z[:2])


def test_an_empty_selection_refits_to_the_covariates():
    y, X, Z, coded = study(40, 5)
    fit = CAR(y, X, covariates=Z).fit().select("top", k=0).refit()
    assert_close(fit.params, sm.OLS(y, coded).fit().params)


def test_cross_validation_adjusts_inside_each_training_set():
    y, X, Z, coded = study(24, 6)
    cv = CAR(y, X, covariates=Z).fit(lambda_=0).cross_validate([0, 2], folds=24, repeats=1)
    errors = []
    for train in ~np.eye(24, dtype=bool):
        ranked = carscore(
            residuals(X[train], coded[train]), residuals(y[train], coded[train]), lambda_=0
        )
        models = [np.column_stack([coded, X[:, ranked.ranks <= k]]) for k in (0, 2)]
        errors.append(
            [sm.OLS(y[train], m[train]).fit().predict(m[~train]) - y[~train] for m in models]
        )
    assert_close(cv.to_frame()["mse"], np.mean(np.square(errors), axis=0).ravel())


def test_names_pick_covariates_from_the_data():
    d = read_input("formulas").drop(columns="count")
    d.loc[4, "pre"] = np.nan
    X, options = d[["a", "b", "flag", "yield"]], {"missing": "drop"}
    expected = CAR(d["post"], X, covariates=d[["pre", "g"]], **options).fit()
    by_formula = CAR.from_formula("post ~ .", d, covariates=["pre", "g"], **options).fit()
    by_name = CAR(d["post"], d.drop(columns="post"), covariates=["pre", "g"], **options).fit()
    assert by_formula.nobs == by_name.nobs == 47
    assert_same_table(by_formula.scores, expected.scores)
    assert_same_table(by_name.scores, expected.scores)
    fit = by_formula.select().refit()
    assert_close(fit.predict(d[:3]), fit.fittedvalues[:3])
    assert_close(fit.predict(d.loc[2]), fit.fittedvalues[2:3])
    assert "'pre' by a slope; 'g' as a factor" in " ".join(str(by_formula.summary()).split())


def test_a_column_that_the_covariates_explain_is_constant():
    y, X, Z, coded = study(30, 50)
    with pytest.warns(ConstantColumnWarning, match="covariates explain.*'X51'"):
        results = CAR(y, np.column_stack([X, coded @ [1, 0.1, 3, 7]]), covariates=Z).fit()
    assert_close(results.scores, [*CAR(y, X, covariates=Z).fit().scores, 0])
    assert np.isnan(results.pvalues["X51"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y, Z: Z.assign(months=12 * Z["age"]), "'months' is redundant"),
        (lambda y, Z: Z.assign(site=Z["batch"] == "b"), "'site' is redundant"),
        (lambda y, Z: Z.assign(year=2020), "'year' is redundant"),
        (lambda y, Z: Z.assign(copy=y - Z["age"]), "explain the response 'y' wholly"),
        (lambda y, Z: Z.assign(age=Z["age"].where(Z.index != 3)), "'age' has a missing.* row 3"),
        (lambda y, Z: Z[1:], "covariates has 29 rows but X has 30"),
        (lambda y, Z: Z[::-1], "not aligned"),
        (lambda y, Z: np.random.default_rng(1).normal(size=(30, 28)), "too few rows"),
        (lambda y, Z: ["age"], "covariates: there is no column 'age'"),
    ],
)
def test_bad_covariates_are_named(spoil, message):
    y, X, Z, _ = study(30, 4)
    with pytest.raises(InputError, match=message):
        CAR(y, pd.DataFrame(X), covariates=spoil(y, Z)).fit()


def test_a_changed_x_is_noticed_through_the_residuals():
    y, X, Z, _ = study(30, 50)
    results = CAR(y, X, covariates=Z).fit()
    X[3, 7] += 1
    with pytest.raises(DataUnavailableError, match="'X8'"):
        results.select()


@pytest.mark.filterwarnings("ignore::pycare.ShrinkageWarning")
@pytest.mark.parametrize("formula", [None, "y ~ ."])
def test_r_adjusts_by_itself_and_agrees(needs_r, formula):
    needs_r("care", "crossval")
    y, X, Z, _ = study(40, 12)
    Z.loc[5, "age"] = np.nan
    data = pd.DataFrame(X).add_prefix("x").assign(y=y, **Z)
    if formula:
        model = CAR.from_formula(formula, data, covariates=["age", "batch"], missing="drop")
    else:
        model = CAR(y, X, covariates=Z, missing="drop")
    results = model.fit()
    validated = results.cross_validate([1, 4], prescreen="bh", repeats=2, rng=RSeed(1))
    for each in (results, model.fit(lambda_=0), results.select("top", k=4).refit(), validated):
        report = compare(each)
        assert report.passed, str(report.summary())


def test_one_row_is_predicted_from_a_vector_of_covariates():
    y, X, Z, _ = study(40, 6)
    X = pd.DataFrame(X).add_prefix("x")
    fit = CAR(y, X, covariates=Z).fit().select("top", k=2).refit()
    expected = fit.fittedvalues.iloc[[3]]
    assert_close(fit.predict(X.iloc[3], covariates=Z.iloc[3]), expected)
    assert_close(fit.predict(X.to_numpy()[3], covariates=Z.iloc[3].tolist()), expected)
    with pytest.raises(InputError, match="not aligned"):
        fit.predict(X.iloc[[3]], covariates=Z.iloc[[4]])
