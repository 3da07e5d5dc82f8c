"""Where each rule cuts, against its formula. A constant column is no test and no parameter."""

import numpy as np
import pytest
import statsmodels.api as sm

from pycare import ConstantColumnWarning, InputError, carscore, hc_thresh
from tests.helpers import assert_close, literal_car, problem


@pytest.fixture
def padded(X, y):
    with pytest.warns(ConstantColumnWarning):
        return carscore(X.assign(zero=0.0, two=2.0), y, lambda_=0)


@pytest.mark.parametrize(
    ("rule", "penalty"), [("aic", 2), ("cp", 2), ("bic", np.log(47)), ("ric", 2 * np.log(5))]
)
def test_an_information_criterion_cuts_at_its_penalty(X, y, padded, rule, penalty):
    unexplained = 1 - sm.OLS(y, sm.add_constant(X)).fit().rsquared
    assert_close(padded.select(rule).threshold, penalty * unexplained / 47)


def test_an_information_criterion_needs_a_residual_degree_of_freedom():
    y, X = problem(1, 8, 7)
    assert carscore(X[:, :6], y, lambda_=0).select("aic").threshold > 0
    with pytest.raises(InputError, match="needs a residual variance"):
        carscore(X, y, lambda_=0).select("aic")


@pytest.mark.parametrize(("rule", "divisor"), [("bh", 5), ("by", 5 * 137 / 60)])
def test_a_step_up_threshold_is_the_last_critical_value_met_or_else_the_first(
    padded, rule, divisor
):
    critical = 0.05 * np.arange(1, 6) / divisor
    met = np.sort(padded.pvalues.dropna()) <= critical
    assert_close(padded.select(rule).threshold, critical[met][-1])
    assert_close(padded.select(rule, alpha=1e-20).threshold, 1e-20 / divisor)


def test_the_top_rule_cuts_at_the_last_importance_kept(X, y, padded):
    assert_close(padded.select("top", k=3).threshold, np.sort(literal_car(X, y) ** 2)[-3])


def test_higher_criticism_searches_the_smallest_tenth(rng):
    X = rng.normal(size=(200, 45))
    y = X[:, :20].sum(axis=1) + rng.normal(size=200)
    car = carscore(X, y, lambda_=0)
    p, share = np.sort(car.pvalues)[:-1], np.arange(1, 45) / 45
    criticism = abs(share - p) / np.sqrt(share * (1 - share) / 45)
    assert criticism.argmax() > criticism[:5].argmax() == 4  # so the end of the search matters
    assert car.select("hc").threshold == hc_thresh(car.pvalues, alpha0=0.1) == p[4]
