import numpy as np
import pandas as pd
import pytest
import statsmodels.formula
import statsmodels.formula.api as smf

from pycare import InputError, RelativeImportance, RSeed, calc_relimp
from pycare.importance.fitted import measure_of_fit
from r_reference.harness import read_input
from tests.helpers import assert_close, assert_same_table, words

F = "post ~ a + b"
CLUSTERS = np.arange(48) // 4


@pytest.fixture
def d():
    return read_input("formulas")


@pytest.fixture(params=["patsy", "formulaic"])
def engine(request, monkeypatch):
    if hasattr(statsmodels.formula, "options"):  # before 0.15 there is only patsy
        monkeypatch.setattr("statsmodels.formula.options.formula_engine", request.param)


@pytest.mark.parametrize(
    "fit",
    [
        lambda d: smf.wls(F, d, weights=d["count"]).fit(method="qr", cov_type="HC3"),
        lambda d: smf.wls(F, d, weights=d["count"]).fit().get_robustcov_results("HC1"),
        lambda d: smf.gls(F, d, sigma=1 / d["count"]).fit(),
        lambda d: smf.gls(F, d, sigma=np.diag(1 / d["count"])).fit(),
        lambda d: smf.glm(F, d, var_weights=d["count"]).fit(scale=2.0, maxiter=1),
        lambda d: smf.glm(F, d, var_weights=d["count"]).fit(method="bfgs"),
        lambda d: smf.glm(F, d, freq_weights=d["count"]).fit(),
        lambda d: smf.wls(F + " + pre", d, weights=d["count"], drop_cols=["pre"]).fit(),
    ],
)
def test_every_way_to_weight_gives_the_same_shares(d, engine, fit):
    results = calc_relimp(fit(d))
    assert_close(results.lmg, [0.2676203, 0.4323393], 2e-7)
    assert results.bootstrap(5, rng=1).n_resamples == 5


def test_an_offset_is_subtracted_in_the_rows_that_were_fitted(d, engine):
    assert_close(calc_relimp(smf.glm(F, d, offset=d.pre).fit()).R2, 0.550629399, 1e-9)
    d.loc[3, "a"] = np.nan
    results = calc_relimp(smf.glm(F, d, offset=d.pre).fit())
    assert_close(results.R2, smf.ols("I(post - pre) ~ a + b", d).fit().rsquared)
    assert results.nobs == 47


def changed_afterwards(d):
    fit = smf.ols(F, d).fit()
    fit.model.endog = fit.model.endog[::-1]
    return fit


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda d: smf.glm(F, d).fit_constrained("a = b"), "fit_constrained"),
        (lambda d: smf.ols(F, d).fit_regularized(alpha=1), "Regularized"),
        (lambda d: smf.ols(F, d).fit_regularized(alpha=20, refit=True), "fit_regularized"),
        (lambda d: smf.glm(F, d).fit_regularized(alpha=20, refit=True), "fit_regularized"),
        (lambda d: smf.glm(F, d).fit([0, 0, 0], method="nm", maxiter=9), "converge"),
        (changed_afterwards, "changed afterwards"),
        (lambda d: smf.ols(F, d, offset=d.pre).fit(), "ignores offset"),
        (lambda d: smf.ols(F, d, hasconst=False).fit(), "hasconst"),
        (lambda d: smf.gls(F, d, sigma=np.eye(48) + 0.5).fit(), "sigma"),
        (lambda d: smf.glsar(F, d, rho=1).iterative_fit(), "GLSAR"),
        (lambda d: smf.gee(F, CLUSTERS, d).fit(), "GEE"),
        (lambda d: smf.quantreg(F, d).fit(), "QuantReg"),
        (lambda d: smf.rlm(F, d).fit(), "RLM"),
    ],
)
def test_what_is_not_least_squares_is_refused_by_name(d, fit, message):
    fitted = fit(d)
    with pytest.raises(InputError, match=message):
        RelativeImportance.from_results(fitted)


@pytest.mark.parametrize("fixed", [False, True])
def test_frequencies_are_repeated_rows(d, fixed):
    d["count"] = d["count"] % 3
    fit = smf.glm(F, d, freq_weights=d["count"], var_weights=d["yield"]).fit()
    rows = d.loc[d.index.repeat(d["count"])]
    ours, repeated = calc_relimp(fit), calc_relimp(F, rows, weights="yield")
    assert ours.nobs == d["count"].sum()
    assert_close(ours.var_y, repeated.var_y)
    boots = (each.bootstrap(300, fixed=fixed, rng=RSeed(1)) for each in (ours, repeated))
    assert_close(*(boot.conf_int(0.3, method="bca") for boot in boots))


def test_frequencies_narrow_the_interval(d):
    results = calc_relimp(smf.glm(F, d, freq_weights=d["count"]).fit())
    assert results.nobs == 1095
    assert_close(results.bootstrap(rng=1).conf_int().loc["lmg", "a"], [0.23, 0.30], 0.03)


@pytest.mark.parametrize(("unit", "message"), [(0.37, "not counts"), (10**7, "stand for")])
def test_frequencies_that_cannot_be_repeated_stay_weights(d, unit, message):
    results = calc_relimp(smf.glm(F, d, freq_weights=d["count"] * unit).fit())
    assert_close(results.lmg, [0.2676203, 0.4323393], 2e-7)
    assert "freq_weights" in str(results.summary())
    with pytest.raises(InputError, match=message):
        results.bootstrap()


@pytest.mark.parametrize("model", [smf.ols, smf.glm])
@pytest.mark.parametrize(
    ("cov_type", "options"),
    [
        ("HAC", {"maxlags": 2}),
        ("hac-groupsum", {"time": np.arange(48) % 4, "maxlags": 2}),
    ],
)
def test_dependent_rows_are_not_resampled(d, model, cov_type, options):
    fit = model(F, d).fit(cov_type=cov_type, cov_kwds=dict(options))
    results = calc_relimp(fit)
    assert_close(results.lmg, calc_relimp(F, d).lmg)
    for fixed in (False, True):
        with pytest.raises(InputError, match=cov_type):
            results.bootstrap(fixed=fixed)


@pytest.mark.parametrize("model", [smf.ols, smf.glm])
def test_the_units_of_a_panel_are_its_clusters(d, model):
    fit = model(F, d).fit(cov_type="hac-panel", cov_kwds={"groups": CLUSTERS, "maxlags": 2})
    np.testing.assert_equal(measure_of_fit(fit).design.get().data.clusters, CLUSTERS)


@pytest.mark.filterwarnings("ignore:.*rank")
@pytest.mark.parametrize("right", ["g * a + b", "g * flag", "C(g, Sum) * a", "a + a:g"])
def test_an_unused_level_changes_nothing(d, engine, right):
    expected = calc_relimp(smf.ols(f"post ~ {right}", d).fit()).lmg
    for levels in "opqr", "pqro":  # treatment coding omits the first, and sum coding the last
        unused = smf.ols(f"post ~ {right}", d.assign(g=pd.Categorical(d.g, list(levels))))
        pd.testing.assert_series_equal(calc_relimp(unused.fit()).lmg, expected, rtol=1e-10)


@pytest.mark.filterwarnings("ignore:::statsmodels")
@pytest.mark.parametrize(
    ("formula", "fit"),
    [
        ("y ~ a * f", lambda formula, d: smf.ols(formula, d).fit()),
        ("y ~ a + f", lambda formula, d: smf.wls(formula, d, weights=d.time * (d.f != "hi")).fit()),
        ("event ~ a + f", lambda formula, d: smf.logit(formula, d).fit(disp=0)),
        ("y ~ a + f", lambda formula, d: smf.mixedlm(formula, d, groups="site").fit()),
    ],
)  # fmt: skip
def test_dummies_that_span_the_intercept_stand_for_it(formula, fit):
    d = read_input("models")
    usual, spanned = (RelativeImportance.from_results(fit(f, d)).fit() for f in (formula, f"{formula} - 1"))  # fmt: skip
    assert_same_table(spanned.importance, usual.importance, 1e-8)
    assert "The intercept is kept" in words(spanned)
    assert "The intercept is kept" not in words(usual)
