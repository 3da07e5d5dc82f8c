"""Random intercepts, against the likelihood written out with its full covariance matrix."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import minimize_scalar
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams

from pycare import AssumptionWarning, InputError, RelativeImportance
from r_reference.independent import shapley
from tests.helpers import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")
F = "y ~ a + c + f"


def results(d, formula=F, **options):
    fit = smf.mixedlm(formula, d, groups="site").fit(method="powell", **options)
    return RelativeImportance.from_results(fit).fit()


def literal_marginal(d, terms, reml):
    columns = {"a": d.a, "c": d.c, "a:c": d.a * d.c, "f": pd.get_dummies(d.f, drop_first=True)}
    x, y = np.column_stack([np.ones(len(d)), *map(columns.get, terms)]), d.y.to_numpy()
    together, dof = np.equal.outer(*[d.site.to_numpy()] * 2), len(y) - reml * x.shape[1]

    def fit(root):
        precision = np.linalg.inv(np.eye(len(y)) + root**2 * together)
        fixed = x @ np.linalg.solve(x.T @ precision @ x, x.T @ precision @ y)
        rss = (y - fixed) @ precision @ (y - fixed)
        criterion = dof * np.log(rss) - np.linalg.slogdet(precision)[1]
        criterion += reml * np.linalg.slogdet(x.T @ precision @ x)[1]
        return criterion, fixed.var(ddof=1) / (fixed.var(ddof=1) + (1 + root**2) * rss / dof)

    best = minimize_scalar(lambda root: fit(root)[0], bounds=(0, 20), options={"xatol": 1e-9})
    return fit(best.x)[1]


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("groups_differ", [True, False])
def test_shares_are_those_of_the_literal_likelihood(d, reml, groups_differ):
    d = d[:60].copy()
    if not groups_differ:  # which puts their variance at 0
        d["y"] -= d.groupby("site").y.transform("mean")
    terms, after = ["a", "c", "f", "a:c"], {"a:c": ["a", "c"]}
    expected = shapley(lambda subset: literal_marginal(d, subset, reml), terms, after)
    ours = results(d, "y ~ a * c + f", reml=reml).importance["lmg"]
    assert_close(ours[terms], list(expected.values()), 1e-6)


def test_a_segment_keeps_maximum_likelihood(d):
    segment = results(d, "y ~ a", reml=False).by(d.site > 7)[True]
    assert_close(segment.rsquared, literal_marginal(d[d.site > 7], ["a"], reml=False), 1e-6)


def test_dropped_rows_and_named_groups(d):
    expected = results(d.drop(index=7))
    d["site"], d.loc[7, "a"] = "site " + d.site.astype(str), np.nan
    fit = smf.mixedlm(F, d, groups="site", missing="drop").fit()
    ours = RelativeImportance.from_results(fit).fit()
    assert_close(ours.importance, expected.importance)
    assert "REML" in str(ours.summary())


def held_fixed(d):
    free = MixedLMParams.from_components(fe_params=np.ones(5), cov_re=np.zeros((1, 1)))
    return smf.mixedlm(F, d, groups="site").fit(free=free)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda d: smf.mixedlm(F, d, groups="site", re_formula="~ a").fit(), "random slopes"),
        (lambda d: smf.mixedlm(F, d, groups="site", re_formula="~ 0 + a").fit(), "random slopes"),
        (lambda d: smf.mixedlm(F, d, groups="site", vc_formula={"f": "0 + f"}).fit(), "components"),
        (lambda d: smf.mixedlm("y ~ a + C(site)", d, groups="site").fit(), "mean of every group"),
        (lambda d: smf.mixedlm("y ~ a + b - 1", d, groups="site").fit(), "intercept"),
        (
            lambda d: MixedLM(
                d.y.to_numpy(), np.c_[np.ones(120), d.a, d.b], d.site.to_numpy()
            ).fit_regularized(alpha=5),
            "regularized",
        ),
        (held_fixed, "free"),
    ],
)
def test_other_mixed_models_are_refused_by_name(d, fit, message):
    fitted = fit(d)
    with pytest.raises(InputError, match=message):
        RelativeImportance.from_results(fitted)


def test_a_fit_that_stopped_short_gets_the_shares_of_the_optimum(d):
    model = smf.mixedlm(F, d, groups="site")
    with pytest.warns(AssumptionWarning, match="did not converge.*those of the optimum"):
        short = RelativeImportance.from_results(model.fit(do_cg=True, maxiter=0, method="nm"))
    converged = RelativeImportance.from_results(model.fit(method="powell"))
    assert_close(short.fit().importance, converged.fit().importance)


@pytest.mark.filterwarnings("ignore:with only")
def test_the_bootstrap_draws_the_groups_by_default(d):
    fitted = results(d)
    by_default, named = fitted.bootstrap(4, rng=1), fitted.bootstrap(4, rng=1, clusters=d.site)
    assert_close(by_default.bse, named.bse)
    with pytest.raises(InputError, match="whole groups"):
        fitted.bootstrap(4, rng=1, clusters=d.n)


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
def test_clusters_by_name_after_dropped_rows(d):
    d["region"], d["Group"], d.loc[7, "a"] = d.site // 2, d.site // 3, np.nan

    def replicates(groups, clusters):
        fit = smf.mixedlm("y ~ a + c", d, groups=groups, missing="drop").fit(method="powell")
        results = RelativeImportance.from_results(fit).fit()
        return results.bootstrap(3, clusters=clusters, rng=1).replicates

    assert_close(replicates("site", "site"), replicates("site", d.site))
    with pytest.raises(InputError, match="keeps only the columns of its formula"):
        replicates("site", "region")
    with pytest.raises(InputError, match="pass the column itself"):
        replicates(d.site, "Group")  # which is also statsmodels' name for unnamed groups


def test_commonality(d):
    d = d[:60]
    a, f, both = (literal_marginal(d, terms, True) for terms in (["a"], ["f"], ["a", "f"]))
    parts = results(d, "y ~ f + a").commonality().coefficients
    assert parts.index.tolist() == [("f",), ("a",), ("f", "a")]
    assert_close(parts, [both - a, both - f, a + f - both], 1e-6)
