"""Relative importance against enumeration, also where R refuses or is wrong."""

import tracemalloc

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from hypothesis import given

import pycare
from pycare import InputError, LimitError, RelativeImportance, calc_relimp, carscore
from r_reference.harness import read_input
from r_reference.independent import by_orderings, rsquared
from tests.helpers import assert_close, problem, seeds

ALL = ["lmg", "pmvd", "last", "first", "betasq", "pratt", "genizi", "car"]


def assert_shares(shares, expected):
    assert set(shares.index) == set(expected)
    assert_close(shares[list(expected)], list(expected.values()))


def dummies(column):
    return pd.get_dummies(column, drop_first=True).to_numpy(float)


@given(seeds)
def test_decompositions_sum_to_rsquared_and_car_is_the_squared_score(seed):
    y, X = problem(seed, 25, 5)
    shares = RelativeImportance(y, X).fit(ALL).importance
    assert_close(shares[["lmg", "pmvd", "pratt", "genizi", "car"]].sum(), [rsquared(X, y)] * 5)
    assert_close(shares["car"], carscore(X, y, lambda_=0) ** 2)


@pytest.mark.parametrize("metric", ["lmg", "pmvd"])
def test_factors_groups_always_and_weights_together(factors, metric):
    d, w = factors, np.arange(60) % 4
    model = RelativeImportance.from_formula(
        "y ~ .", d, groups={"G": ["a", "f"]}, always="h", weights=w
    )
    players = {"G": np.c_[d.a, dummies(d.f)], "g": dummies(d.g), "b": d.b, "c": d.c}
    expected = by_orderings(players, d.y, always=[dummies(d.h)], weights=w, pmvd=metric == "pmvd")
    assert_shares(model.fit(metric).importance[metric], expected)


@pytest.mark.parametrize("inner", [12, 1, 0])
def test_interactions_with_groups_always_and_weights(factors, inner, monkeypatch):
    monkeypatch.setattr("pycare.games.shapley._MAX_INNER", inner)
    monkeypatch.setattr("pycare.importance.subsets.STATE_CELLS", 50)
    monkeypatch.setattr("pycare.importance.subsets.INNER_CELLS", 50)
    d, w, f = factors, np.arange(60) % 4 + 1, dummies(factors.f)
    options = {"groups": {"G": ["b", "h"]}, "always": "c", "weights": w}
    shares = calc_relimp("y ~ a*f + a*b + a*c + h + g", d, **options).lmg
    players = {"a": d.a, "f": f, "G": np.c_[d.b, dummies(d.h)], "g": dummies(d.g)}
    players |= {"a:f": f * d[["a"]].to_numpy(), "a:b": d.a * d.b, "a:c": d.a * d.c}
    after = {"a:f": ["a", "f"], "a:b": ["a", "G"], "a:c": ["a"]}
    assert_shares(shares, by_orderings(players, d.y, always=[d.c], after=after, weights=w))


def test_a_three_way_interaction_follows_the_two_way_ones(factors):
    players = {
        t: factors[t.split(":")].prod(axis=1) for t in ["a", "b", "c", "a:b", "a:c", "b:c", "a:b:c"]
    }
    after = {t: t.split(":") for t in ["a:b", "a:c", "b:c"]} | {"a:b:c": ["a:b", "a:c", "b:c"]}
    assert_shares(
        calc_relimp("y ~ a*b*c", factors).lmg, by_orderings(players, factors.y, after=after)
    )


def test_many_terms_in_bounded_memory():
    # Orthogonal pairs of columns, so that each pair's two orderings give the answer.
    rng = np.random.default_rng(1)
    basis = np.linalg.qr(np.c_[np.ones(60), rng.normal(size=(60, 24))])[0][:, 1:]
    X = basis + 0.6 * basis[:, np.arange(24) ^ 1]
    y = X @ rng.normal(size=24) + 0.2 * rng.normal(size=60)
    tracemalloc.start()
    shares = calc_relimp(y, X).lmg
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pairs = [by_orderings({0: X[:, j], 1: X[:, j + 1]}, y).values() for j in range(0, 24, 2)]
    assert_close(shares, [share for pair in pairs for share in pair])
    assert peak < 2**24  # an eighth of one array of all subsets


def test_published_pmvd_values(swiss):
    # Grömping, vignettes of relaimpo 1.0 (2006) and 0.2 (2005).
    absolute = [0.04478517, 0.04446868, 0.37981877, 0.13433174, 0.10333064]
    relative = [0.06336911, 0.06292130, 0.53742742, 0.19007370, 0.14620846]
    assert calc_relimp(swiss, type="pmvd").pmvd.round(8).tolist() == absolute
    assert calc_relimp(swiss, type="pmvd", rela=True).pmvd.round(8).tolist() == relative


def test_pmvd_gives_nothing_to_zero_coefficients():
    _, X = problem(1, 30, 5)
    y = X[:, :2] @ [1.0, 2.0]
    assert_close(
        calc_relimp(y, X, type="pmvd").pmvd, [*calc_relimp(y, X[:, :2], type="pmvd").pmvd, 0, 0, 0]
    )


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
def test_fitted_formula_models(factors, engine, monkeypatch):
    if hasattr(statsmodels.formula, "options"):
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
    elif engine != "patsy":
        pytest.skip("this statsmodels has only patsy")
    w = np.arange(60) % 3 + 1.0
    fitted = smf.wls("y ~ a*f + b + h", factors, weights=w).fit()
    expected = calc_relimp("y ~ a*f + b + h", factors, weights=w).lmg.to_dict()
    assert_shares(RelativeImportance.from_results(fitted).fit().importance["lmg"], expected)


def test_every_way_in_gives_the_same(swiss, X, y):
    ways = [
        calc_relimp(y, X),
        calc_relimp(swiss.to_numpy()),
        calc_relimp(swiss.corr()),
        calc_relimp(sm.OLS(y, sm.add_constant(X, prepend=False)).fit()),
        calc_relimp(sm.OLS(y.to_numpy(), sm.add_constant(X.to_numpy())).fit()),
        calc_relimp(sm.GLM(y, sm.add_constant(X)).fit()),
        RelativeImportance.from_cov(swiss[[*X, "Fertility"]].cov(), response="Fertility").fit(),
    ]
    for results in ways:
        assert_close(results.importance["lmg"], calc_relimp(swiss).lmg)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda y, X: sm.OLS(y, X.drop(columns="const")).fit(), "intercept"),
        (lambda y, X: sm.OLS(y, X), "fitted statsmodels"),
        (lambda y, X: sm.OLS(y, X).fit_regularized(alpha=1), "least squares"),
        (lambda y, X: sm.RLM(y, X).fit(), "least squares"),
        (lambda y, X: sm.QuantReg(y, X).fit(), "least squares"),
        (lambda y, X: sm.GLM(y, X, sm.families.Poisson()).fit(), "least squares"),
        (lambda y, X: sm.OLS(y, X, offset=X["Catholic"]).fit(), "offset"),
    ],
)
def test_other_models_are_refused(X, y, fit, message):
    with pytest.raises(InputError, match=message):
        calc_relimp(fit(y, sm.add_constant(X)))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a + f", {"type": "car"}, "not defined with groups.*'lmg', 'pmvd', 'last', 'first'$"),
        ("y ~ a + b", {"type": "genizi", "always": "a"}, "with always.*'pratt'$"),
        ("y ~ a * b", {"type": "last"}, "with interactions.*'lmg'$"),
        ("y ~ a + b", {"type": "shapley"}, "must be one of"),
        ("y ~ a + b", {"always": [2]}, "labels, not positions"),
        ("y ~ a + b", {"always": ["a", "b"]}, "nothing to share"),
        ("y ~ .", {"groups": [["a", "b"], ["b", "c"]]}, "'b' is in both"),
        ("y ~ .", {"groups": ["a", "b"], "always": "a"}, "'a' is in both always"),
        ("y ~ .", {"groups": {"c": ["a", "b"]}}, "name of a term"),
        ("y ~ a*b + c*h", {"groups": [["a", "c:h"], ["c", "a:b"]]}, "no ordering"),
        ("y ~ a + b + c + I(a - 2*b)", {}, r"'a', 'b', 'I\(a - 2 \* b\)' are collinear"),
        ("y ~ a + I(0*b)", {}, "is constant"),
    ],
)
def test_bad_requests(factors, formula, options, message):
    with pytest.raises(InputError, match=message):
        calc_relimp(formula, factors, **options)


def test_groups_are_named_and_ordered_as_in_r(factors):
    results = calc_relimp(factors, groups=[["c"], ["b", "h"]], groupnames=["one", "two"])
    assert results.lmg.index.tolist() == ["two", "f", "g", "a", "c"]


@pytest.mark.parametrize(
    "change", [lambda x: x * 1e7, lambda x: x * 1e-8, lambda x: 1.7e12 + x * 1000]
)
def test_units_do_not_matter(swiss, change):
    changed = swiss.assign(Education=change(swiss["Education"]))
    assert_close(calc_relimp(changed, type=ALL).importance, calc_relimp(swiss, type=ALL).importance)


@pytest.mark.parametrize("n", [30, 4])
def test_an_exact_fit_is_decomposed(n):
    _, X = problem(1, n, 3)
    y = X @ [1.0, -2.0, 0.5]
    assert_close(calc_relimp(y, X).lmg, list(by_orderings(dict(enumerate(X.T)), y).values()))


def test_one_group_of_everything_gets_rsquared(X, y):
    assert_close(calc_relimp(y, X, groups=list(X)).lmg["G1"], rsquared(X, y))


def test_near_collinearity_warns(X, y):
    with pytest.warns(pycare.RankWarning, match="'Education', 'twin' are nearly collinear"):
        calc_relimp(y, X.assign(twin=X["Education"] + 5e-5 * np.sin(np.arange(47))))


def test_a_factors_dtype_and_reference_level_do_not_matter():
    d = read_input("text-factor")
    for f in (
        d.f.astype(object),
        d.f.astype("string"),
        pd.Categorical(d.f, ["mid", "x", "lo", "hi"]),
    ):
        assert calc_relimp(d.assign(f=f)).lmg.round(8).tolist() == [
            0.24778586,
            0.33338426,
            0.12562671,
        ]


def test_pairwise_complete_data_are_refused():
    d = read_input("pairwise-correlations")
    with pytest.raises(InputError, match="not positive definite.*-0.4517"):
        calc_relimp(d.corr())
    with pytest.raises(InputError, match="0 of 18 rows"):
        calc_relimp(d)


def test_incomplete_rows_are_dropped_with_a_warning():
    with pytest.warns(pycare.MissingDataWarning, match="rows are incomplete"):
        assert calc_relimp(read_input("integer-na")).nobs == 8


@pytest.mark.parametrize(("p", "metric"), [(31, "lmg"), (25, "pmvd")])
def test_too_many_terms_are_refused(p, metric):
    with pytest.raises(LimitError, match=f'{p} terms.*method="sampled"'):
        RelativeImportance(*problem(1, 50, p)).fit(metric)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ a*f + b*c + a:b + g", "y ~ a*b*c"])
def test_sampled_lmg_is_unbiased_and_knows_its_error(factors, formula):
    model = RelativeImportance.from_formula(formula, factors)
    exact = model.fit().importance["lmg"]
    fits = [model.fit(method="sampled", tolerance=0.01, rng=seed) for seed in range(12)]
    errors = np.array([fit.importance["lmg"] - exact for fit in fits])
    bse = np.mean([fit.bse for fit in fits], axis=0) + 1e-14
    assert (np.linalg.norm(errors, axis=1) < 0.01).mean() >= 0.85
    assert (abs(errors.mean(axis=0)) < 4 * bse / np.sqrt(12)).all()
    assert 0.7 < np.linalg.norm(errors.std(axis=0)) / np.linalg.norm(bse) < 1.3
    assert_close(fits[0].importance.sum(), [exact.sum()])
    assert fits[0].importance.equals(model.fit(method="sampled", tolerance=0.01, rng=0).importance)


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
@pytest.mark.parametrize("unused", ["p", "r"])
def test_a_fit_with_an_unused_level(factors, unused):
    d = factors.astype({"g": "category"}).query("g != @unused")
    assert_close(calc_relimp(smf.ols("y ~ g + a", d).fit()).lmg, calc_relimp("y ~ g + a", d).lmg)


def test_other_ways_to_a_fit(factors):
    fewer = smf.ols("y ~ g + a + b", factors, drop_cols=["g[T.q]"]).fit()
    assert_close(calc_relimp(fewer).lmg.sum(), fewer.rsquared)
    expected = calc_relimp("y ~ f * a", factors).lmg.to_dict()
    robust = smf.ols("y ~ f * a", factors).fit().get_robustcov_results("HC3")
    matrices = patsy.dmatrices("y ~ f * a", factors, return_type="dataframe")
    for fit in (robust, sm.OLS(*matrices).fit()):
        assert_shares(calc_relimp(fit).lmg, expected)
