"""The routes that only large problems take."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

from pycare import RelativeImportance, RSeed, booteval_relimp
from pycare.importance import bootstrap
from pycare.rbridge import compare
from pycare.report.results import estimate_of
from r_reference.independent import by_orderings
from tests.helpers import assert_close, problem


def test_factors_of_many_levels():
    rng = np.random.default_rng(1)
    d = pd.DataFrame({"f": rng.integers(0, 20, 400), "a": rng.normal(size=400)})
    d["g"] = (d["f"] + rng.integers(0, 6, 400)) % 15
    d["y"] = np.sin(d["f"]) + d["g"] / 9 + d["a"] + rng.normal(size=400)
    results = RelativeImportance.from_formula("y ~ C(f) + C(g) + a", d).fit()
    terms = {f"C({k})": pd.get_dummies(d[k], drop_first=True, dtype=float) for k in "fg"}
    expected = by_orderings(terms | {"a": d["a"]}, d["y"])
    assert_close(results.importance["lmg"][list(expected)], list(expected.values()))
    pairs = [smf.ols(f"y ~ a + {other}", d).fit().params["a"] for other in terms]
    assert_close(results.average_coefficients.loc["a", 2], np.mean(pairs))


def test_bca_limits_of_many_rows_are_those_of_the_plain_regression(monkeypatch):
    results = RelativeImportance(*problem(1, 250, 3)).fit()
    quick = results.bootstrap(600, rng=1).conf_int(method="bca")
    monkeypatch.setattr(bootstrap, "_MANY_ROWS", 1000)
    assert_close(quick, results.bootstrap(600, rng=1).conf_int(method="bca"))


def test_bca_limits_of_many_rows_are_those_of_r(needs_r, monkeypatch):
    needs_r("relaimpo")
    monkeypatch.setattr(bootstrap, "_MANY_ROWS", 20)
    boot = RelativeImportance(*problem(1, 30, 2)).fit().bootstrap(99, rng=RSeed(1))
    assert compare(booteval_relimp(boot, bty="bca", level=0.8)).passed


def test_past_a_thousand_rows_bca_regresses_only_to_repeat_r(rng):
    X = rng.normal(size=(1001, 2))
    results = RelativeImportance(X[:, 0] + rng.normal(size=1001), X).fit()
    assert "jackknife" in str(results.bootstrap(1100, rng=1).summary(method="bca"))
    assert estimate_of(results.bootstrap(1100, rng=RSeed(1))).replicates.counts is not None
