"""Cut-offs, the refit, and cross-validation."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.multitest import multipletests

import pycare
from pycare import CAR, InputError, RSeed, carscore, slm
from tests.helpers import assert_close, assert_same_table, problem, r_folds


@pytest.fixture(scope="module")
def diabetes():
    return CAR.from_formula("progression ~ .", pycare.datasets.load_diabetes()).fit(lambda_=0)


@pytest.fixture(scope="module")
def genes():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(150, 600))
    X[:, :10] += rng.normal(size=(150, 1))
    return carscore(X, X[:, :10].sum(axis=1) + 4 * rng.normal(size=150))


@pytest.mark.parametrize(
    ("rule", "dropped"),
    [
        ("aic", "s1 s2"),
        ("cp", "s1 s2"),
        ("ric", "s1 s2 age"),
        ("bic", "s1 s2 age sex"),
        ("pvalue", "s1 s2 age sex"),
    ],
)
def test_the_published_diabetes_selections(diabetes, rule, dropped):
    selection = diabetes.select(rule)
    assert selection.names == [name for name in diabetes.ordering if name not in dropped.split()]


@pytest.mark.parametrize("rule", ["bh", "by"])
def test_step_up_rules(genes, rule):
    selection = genes.select(rule, alpha=0.1)
    rejected = np.flatnonzero(multipletests(genes.pvalues, 0.1, f"fdr_{rule}")[0])
    assert len(rejected) > 5
    assert sorted(selection.positions) == rejected.tolist()
    assert np.flatnonzero(genes.pvalues <= selection.threshold).tolist() == rejected.tolist()


def test_rules_on_the_empirical_null(genes):
    in_r = pycare.fdrtool(genes, statistic="correlation")
    assert_same_table(genes.fdr(standardize=False).to_frame(), in_r.to_frame(), 1e-6)
    fdr = genes.fdr()
    expected = {
        "qvalue": fdr.qval <= 0.05,
        "lfdr": fdr.lfdr < 0.2,
        "fndr": fdr.lfdr < 0.8,
        "hc": genes.pvalues <= pycare.hc_thresh(genes.pvalues, alpha0=0.1),
    }
    for rule, kept in expected.items():
        assert kept.any()
        assert set(genes.select(rule).names) == set(kept.index[kept])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "bic"}, "use one of 'bh'"),
        ({"rule": "top"}, "needs k"),
        ({"k": 3}, "only for rule 'top'"),
        ({"rule": "top", "k": 601}, "from 0 to 600"),
        ({"rule": "hc", "alpha": 0.1}, "takes no alpha"),
        ({"alpha": 5}, "alpha must be"),
        ({"rule": "fdr"}, "rule must be one of"),
    ],
)
def test_bad_rules(genes, options, message):
    with pytest.raises(InputError, match=message):
        genes.select(**options)


def test_empirical_scores_refit_by_least_squares(X, y):
    w = np.arange(47) % 3 + 1.0
    selection = CAR(y, X, weights=w).fit(lambda_=0).select("top", k=3)
    fit, wls = selection.refit(), sm.WLS(y, sm.add_constant(X[selection.names]), w).fit()
    for field in ("params", "rsquared", "fittedvalues", "resid"):
        assert_close(getattr(fit, field), getattr(wls, field))


def test_a_shrunk_refit_reports_its_real_rsquared(X, y):
    fit = carscore(X, y).select().refit()
    assert_close(fit.rsquared, 1 - (fit.resid**2).mean() / y.var(ddof=0))
    assert fit.lambda_var == 0 < fit.lambda_
    assert fit.rsquared_shrunk < fit.rsquared


def test_an_empty_selection_refits_to_the_mean(X, y):
    selection = carscore(X, y).select("pvalue", alpha=1e-30)
    assert selection.names == []
    assert_close(selection.refit().predict(X), np.full(47, y.mean()))
    assert "0 of 5" in str(selection.summary())


@pytest.mark.filterwarnings("ignore::pycare.PycareWarning")
@pytest.mark.parametrize(("lambda_", "lambda_var"), [(None, 0), (None, None), (0, 0), (0.3, 0.5)])
def test_cross_validation_is_the_literal_loop(lambda_, lambda_var):
    (y, X), sizes, stream = problem(1, 22, 40), [0, 1, 5, 16, 17, 30], RSeed(4).stream()
    losses = []
    for test in [rows for _ in range(2) for rows in r_folds(stream, 22, 4)]:
        train = np.delete(np.arange(22), test)
        models = pycare.make_predlist(carscore(X[train], y[train], lambda_=lambda_).ordering, sizes)
        fit = slm(X[train], y[train], models, lambda_=lambda_, lambda_var=lambda_var)
        losses.append(((fit.predict(X[test]).to_numpy() - y[test, None]) ** 2).mean(axis=0))
    cv = carscore(X, y, lambda_=lambda_).cross_validate(
        sizes, lambda_var=lambda_var, folds=4, repeats=2, rng=RSeed(4)
    )
    mse, se = np.mean(losses, axis=0), np.reshape(losses, (2, 4, -1)).std(1, ddof=1).mean(0) / 2
    assert_close(cv.to_frame()[["mse", "se"]].T, [mse, se])
    assert cv.best_size == sizes[mse.argmin()]
    assert cv.one_se_size == sizes[np.argmax(mse <= mse.min() + se[mse.argmin()])]


@pytest.mark.filterwarnings("ignore::pycare.ShrinkageWarning")
@pytest.mark.parametrize("prescreen", [None, 20, "fndr"])
def test_cross_validation_finds_no_skill_in_noise(prescreen, rng):
    ratios = []
    for _ in range(8):
        X, y = rng.normal(size=(40, 500)), rng.normal(size=40)
        cv = carscore(X, y).cross_validate([0, 10], prescreen=prescreen, repeats=2, rng=rng)
        ratios.append(np.divide(*cv.to_frame()["mse"][::-1]))
    assert np.mean(ratios) > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [6]}, "from 0 to 5"),
        ({"folds": 48}, "folds"),
        ({"repeats": 0}, "repeats"),
        ({"rng": "a"}, "rng"),
    ],
)
def test_bad_cross_validations(X, y, options, message):
    with pytest.raises(InputError, match=message):
        carscore(X, y).cross_validate(**options)
