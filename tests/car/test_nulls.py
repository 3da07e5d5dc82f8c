"""Error rates on data that are correlated, sparse and skewed."""

import warnings

import numpy as np
import pytest
from scipy import linalg, optimize, special, stats

from pycare import CAR, FdrWarning, InputError, MultiCAR
from pycare.estimators import CARSelector
from tests.helpers import assert_close, assert_same_table, problem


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
def test_the_beta_null_fails_with_a_warning_and_the_saddlepoint_holds(kind):
    X = rare_variants()
    found, warned = alarms(X, kind, "beta", by("bh"))
    assert found > 0.4
    assert found - warned <= 0.05
    for rule in ("bh", "qvalue"):
        assert alarms(X, kind, "saddlepoint", by(rule))[0] <= 0.1


def test_a_normal_response_is_not_warned_about():
    assert alarms(rare_variants(), "normal", "beta", by("pvalue")).tolist() == [1, 0]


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


def literal_tail(a, z, s):
    def cumulants(t):
        exponents = np.outer(a * t, z)
        tilt = special.softmax(exponents, axis=1)
        k0 = special.logsumexp(exponents, axis=1) - np.log(len(z))
        return k0.sum(), a @ (tilt @ z), a**2 @ (tilt @ z**2 - (tilt @ z) ** 2)

    if cumulants(1e4)[1] < s:
        return 0
    t = optimize.brentq(lambda t: cumulants(t)[1] - s, 0, 1e4)
    k, _, curvature = cumulants(t)
    w, v = np.sqrt(2 * (t * s - k)), t * np.sqrt(curvature)
    return stats.norm.sf(w + np.log(v / w) / w)


@pytest.mark.parametrize("p", [30, 150])
@pytest.mark.parametrize("kind", ["skewed", "cases"])
def test_the_saddlepoint_is_its_formula(p, kind):
    X, y = rare_variants(80, p), noise(kind, 80, 1)[:, 0]
    X[np.argsort(y)[-3:], 0] = 1
    beta, refined = (CAR(y, X).fit(lambda_=0.4, null=n).pvalues for n in ("beta", "saddlepoint"))
    small, z = (beta < 0.01).to_numpy(), stats.zscore(y)
    columns = decorrelated(X, 0.4).T[small]
    units = columns / np.linalg.norm(columns, axis=1, keepdims=True)
    expected = [literal_tail(a, z, abs(a @ z)) + literal_tail(-a, z, abs(a @ z)) for a in units]
    assert small.any()
    np.testing.assert_allclose(refined[small], expected, rtol=1e-3)
    assert_same_table(refined[~small], beta[~small])


def test_the_saddlepoint_is_near_the_tail_that_resampling_gives():
    rng = np.random.default_rng(1)
    y, x = np.exp(rng.normal(size=100) / 2), np.zeros(100)
    x[np.argsort(y)[[-1, -3, -9, -20, -40]]] = 1
    beta, refined = (CAR(y, x).fit(null=n).pvalues.item() for n in ("beta", "saddlepoint"))
    sums = np.concatenate([rng.choice(y, (20_000, 100)) @ (x - x.mean()) for _ in range(10)])
    resampled = np.mean(np.abs(sums) >= y @ (x - x.mean()))
    assert beta < resampled / 2
    assert refined == pytest.approx(resampled, rel=3 / np.sqrt(resampled * len(sums)))


def test_a_perfect_column_keeps_a_positive_pvalue():
    y = np.repeat([0.0, 1.0], [36, 4])
    X = np.column_stack([y, np.arange(40) % 3])
    pvalue = CAR(y, X).fit(lambda_=0, diagonal=True, null="saddlepoint").pvalues["X1"]
    # The chance of drawing this very response.
    assert 0 < pvalue <= 1.001 * 0.1**4 * 0.9**36


def test_the_summary_warns_too_and_still_does_without_the_data():
    X, y = rare_variants(), noise("skewed", 200, 1)[:, 0]
    model = CAR(y, X)
    for results in (model.fit(lambda_=0.5), model.fit(lambda_=0.5).remove_data()):
        with pytest.warns(FdrWarning, match="saddlepoint"):
            assert 'null="saddlepoint"' in str(results.summary())
    assert "(saddlepoint)" in str(model.fit(lambda_=0.5, null="saddlepoint").summary())
    assert len(CARSelector(shrinkage=0.5, null="saddlepoint").fit(X, y).selected_) == 0
    with pytest.raises(InputError, match="null must be one of"):
        model.fit(null="normal")


@pytest.mark.parametrize("p", [5, 90])
def test_the_r_squared_of_noise(p):
    X, Z = problem(1, 30, p)[1], np.random.default_rng(3).normal(size=(30, 6))
    results = CAR(X[:, 0], X).fit(lambda_=0.3)
    assert_close(results.rsquared_null, 0.7**2 * np.sum(decorrelated(X, 0.3) ** 2) / 29)
    many = MultiCAR(noise("normal", 30, 3000), X, covariates=Z).fit(lambda_=0.3)
    assert many.rsquared.mean() == pytest.approx(many[0].rsquared_null, rel=0.03)
    assert ("cross_validate()" in str(results.summary())) == (p > 30)
