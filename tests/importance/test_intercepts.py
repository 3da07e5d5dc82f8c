"""Mixed models from a formula. Their agreement with lme4 and MuMIn is among the parity cases."""

import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import minimize
from statsmodels.genmod.families import Binomial

from pycare import InputError, LimitError, RelativeImportance
from pycare.importance import intercepts
from pycare.report.results import estimate_of
from r_reference.harness import read_input
from r_reference.independent import rsquared
from tests.helpers import assert_close, words

pytestmark = pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")


@pytest.fixture
def d():
    return read_input("plots")


def fit(formula, d, measure=None, **options):
    return RelativeImportance.from_formula(formula, d, **options).fit(measure=measure)


def literal_conditional(d, *factors):
    """By REML with the full covariance matrix of the rows."""
    x, y = np.c_[np.ones(len(d)), d.a], d.y.to_numpy()
    together = np.array([np.equal.outer(*[each.to_numpy()] * 2) for each in factors])

    def at(roots):
        precision = np.linalg.inv(np.eye(len(y)) + np.tensordot(roots**2, together, 1))
        fixed = x @ np.linalg.solve(x.T @ precision @ x, x.T @ precision @ y)
        variance = (y - fixed) @ precision @ (y - fixed) / (len(y) - 2)
        criterion = (len(y) - 2) * np.log(variance) - np.linalg.slogdet(precision)[1]
        explained = fixed.var(ddof=1) + roots @ roots * variance
        return criterion + np.linalg.slogdet(x.T @ precision @ x)[1], explained / (explained + variance)  # fmt: skip

    return at(minimize(lambda roots: at(roots)[0], np.ones(len(factors)), jac="3-point").x)[1]


@pytest.mark.parametrize("dense_cells", [0, 10**6])
@pytest.mark.parametrize("flat", [None, "site", "year"])
def test_crossed_factors_against_the_literal_likelihood(d, flat, dense_cells, monkeypatch):
    monkeypatch.setattr(intercepts, "_DENSE_CELLS", dense_cells)
    d = d[:85].copy()
    if flat:  # which puts its variance at 0
        d[["y", "a"]] -= d.groupby(flat)[["y", "a"]].transform("mean")
    ours = fit("y ~ (1 | year) + a + (1 | site)", d, "conditional").rsquared
    assert_close(ours, literal_conditional(d, d.site, d.year), 1e-5)


def test_the_spellings_of_a_grouping_agree(d):
    expected = fit("y ~ a + f + (1 | site/plot)", d).importance
    d["id"] = 2**60 + d.site * 3 + d["plot"].map(ord)  # too long for a float
    d["code"] = d.site.astype(str)
    for random in ["(1|site) + (1|plot:site) + (1|site/plot)", "(1 | id) + (1 | code)"]:
        assert_close(fit(f"y ~ a + f + {random}", d).importance, expected, 1e-6)
    in_dot = fit("y ~ . + (1 | factor(site)/plot)", d[["y", "a", "f", "site", "plot"]])
    assert_close(in_dot.importance, expected)


def test_one_intercept_is_the_model_of_statsmodels(d):
    theirs = RelativeImportance.from_results(smf.mixedlm("y ~ a + f", d, groups="site").fit())
    assert_close(fit("y ~ a + f + (1 | site)", d).importance, theirs.fit().importance)


def test_a_row_without_its_group_is_incomplete(d):
    formula = "y ~ a + f + (1 | site/plot)"
    expected, d.loc[7, "plot"] = fit(formula, d.drop(index=7)), None
    assert_close(fit(formula, d, missing="drop").importance, expected.importance)
    with pytest.raises(InputError, match="'plot' has a missing value .* row 7"):
        fit(formula, d)


def test_proportions_with_their_trials_are_counts(d):
    d.loc[3, ["hits", "n"]], options = 0, {"measure": "marginal_delta", "family": "binomial"}
    counts = fit("cbind(hits, n - hits) ~ a + (1 | site)", d, **options)
    shares = fit("I(hits / n) ~ a + (1 | site)", d.drop(index=3), weights="n", **options)
    assert_close(counts.rsquared, shares.rsquared, 1e-6)


def test_the_conditional_summary_says_what_is_shared_out(d):
    results = fit("y ~ a + f + (1 | site/plot)", d, "conditional")
    assert results.importance["lmg"].sum() == pytest.approx(results.rsquared_decomposed)
    assert results.rsquared > results.rsquared_decomposed + 0.1
    text = str(results.summary())
    assert all(part in text for part in ["% of total", "decomposed", "12, 36", "'site:plot'"])


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("visits", "poisson")])
def test_a_site_drawn_twice_has_new_plots_and_the_same_years(d, response, family):
    formula, times = f"{response} ~ a + (1 | site/plot) + (1 | year)", np.arange(12) % 3
    d["y"] += 2 * (d.year % 2)  # so that the years differ in this resample
    estimate = estimate_of(fit(formula, d, family=family))
    refitter = estimate.measure.refitter(estimate.players)
    value = refitter.refit(times[d.site - 1][None]).value
    copies = [d.assign(site=d.site + 100 * k)[times[d.site - 1] > k] for k in range(2)]
    expected = fit(formula, pd.concat(copies, ignore_index=True), family=family)
    assert value.totals()[0, 0] == pytest.approx(expected.rsquared, abs=1e-5)


def test_a_segment_keeps_the_measure_and_counts_only_its_own_groups(d):
    formula, late = "visits ~ a + (1 | site)", d.site > 6
    segment = fit(formula, d, "conditional_trigamma", family="poisson").by(late)[True]
    expected = fit(formula, d[late], "conditional_trigamma", family="poisson")
    assert_close(segment.importance, expected.importance, 1e-6)
    assert "No. groups: 6 " in words(segment)


def test_signs_are_those_of_the_fixed_effects(d):
    d["y"] += 3 * d.a - 3 * d.b
    assert fit("y ~ a + b + (1 | site/plot)", d).signs.to_dict() == {"a": 1, "b": -1}


def test_a_resample_without_groups_is_the_fit_of_its_rows(d):
    options = {"measure": "conditional_lognormal", "family": "poisson"}
    results = fit("visits ~ a + b", d, **options)
    rows = np.random.default_rng(1).integers(len(d), size=(2, len(d)))[0]
    expected = fit("visits ~ a + b", d.iloc[rows], **options).importance["lmg"]
    assert_close(results.bootstrap(2, rng=1).replicates.iloc[0], expected, 1e-8)
    assert "decomposed" not in words(results)  # without intercepts, the null model explains nothing


def test_the_bootstrap_draws_the_outermost_groups(d):
    d["id"] = d.site.astype(str) + d["plot"]
    nested = fit("y ~ a + (1 | id) + (1 | site)", d)
    assert_close(nested.bootstrap(3, rng=1).bse, nested.bootstrap(3, rng=1, clusters="site").bse)
    with pytest.raises(InputError, match="whole groups"):
        nested.bootstrap(3, rng=1, clusters="id")
    crossed = fit("y ~ a + (1 | site) + (1 | year)", d)
    with pytest.raises(InputError, match="crossed.*clusters"):
        crossed.bootstrap(3)
    assert crossed.bootstrap(3, rng=1, clusters="site").n_singular == 0


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a + (a | site)", {}, "no random slopes"),
        ("y ~ a + (0 + a | site)", {}, "no random slopes"),
        ("y ~ a + (1 + a || site)", {}, "no random slopes"),
        ("y ~ a:(1 | site)", {}, "can only be added"),
        ("y ~ a + (1 | 1)", {}, "names no column"),
        ("y ~ a + (1 | sight)", {}, "no column 'sight'"),
        ("y ~ a + (1 | poly(b, 2))", {}, "must be one column"),
        ("y ~ a + (1 | I(n > 0))", {}, "only one level"),
        ("y ~ a + (1 | site) + (1 | row)", {}, "'row'.*a level for every row"),
        ("y ~ a + f + (1 | site) + (1 | f)", {}, "'f'.*mean of every group"),
        ("I(site + a) ~ a + b + (1 | site/plot)", {}, "the full model did not converge"),
        ("I(site + a) ~ a + b + (1 | site)", {}, "no variance within the groups"),
        ("cbind(y, b) ~ a + (1 | site)", {}, "one response"),
        ("y ~ a + (1 | site)", {"weights": "n"}, "no weights"),
        ("cbind(hits, n) ~ a + (1 | site)", {"family": "binomial", "weights": "n"}, "no weights"),
        ("cbind(hits, n) ~ a", {"family": "binomial", "weights": "n", "measure": "marginal"}, "no weights"),
        ("event ~ a + (1 | site)", {"family": "binomial", "weights": "n"}, "look like frequencies"),
        ("event ~ a", {"family": "binomial", "weights": "n", "measure": "marginal"}, "look like frequencies"),
        ("y ~ a + (1 | site)", {"measure": "marginal_delta"}, "no measure"),
        ("y ~ a", {"family": "Poisson"}, "family must be one of"),
        ("time ~ a + (1 | site)", {"family": "gamma"}, "random intercepts are for"),
        ("time ~ a", {"family": "gamma", "measure": "marginal"}, "Nakagawa's R² is for"),
        ("time ~ a + (1 | site)", {"family": "poisson"}, "whole events"),
        ("y ~ a + (1 | site)", {"family": "poisson"}, "0 or more"),
        ("event ~ a + (1 | site)", {"family": "binomial", "weights": "time"}, "trials"),
        ("event ~ a + (1 | row)", {"family": "binomial"}, "no group has both"),
        ("I(a > 0) ~ a + b + (1 | site)", {"family": "binomial"}, "separation"),
        ("I(a > 0) ~ a + b", {"family": "binomial", "measure": "marginal"}, "separation"),
        ("I(pests * (f != 'lo')) ~ f + (1 | site)", {"family": "negative_binomial"}, "separation"),
    ],
)  # fmt: skip
def test_refusals(d, formula, options, message):
    with pytest.raises(InputError, match=message):
        fit(formula, d.assign(row=range(len(d))), **options)


def test_the_weights_of_a_fit_are_no_trials_but_its_frequencies_are_rows(d):
    def marginal(data, **weights):
        glm = smf.glm("hits + n ~ a", data, family=Binomial(), **weights).fit()
        return RelativeImportance.from_results(glm).fit(measure="marginal").rsquared

    times = d.site % 3 + 1
    assert_close(marginal(d, freq_weights=times), marginal(d.loc[d.index.repeat(times)]), 1e-8)
    with pytest.raises(InputError, match="no weights"):
        marginal(d, var_weights=times)


def test_too_many_levels_are_refused(rng):
    d = pd.DataFrame(rng.normal(size=(7000, 2)), columns=["y", "a"])
    with pytest.raises(LimitError, match="too many levels.*3,001"):
        fit("y ~ a + (1 | g) + (1 | h)", d.assign(g=d.index // 2, h=d.index % 3001))


def test_a_submodel_that_stops_short_is_named_and_nothing_is_printed(d, monkeypatch, capfd):
    model = RelativeImportance.from_formula("event ~ a + (1 | site)", d, family="binomial")
    monkeypatch.setitem(intercepts._LAPLACE_SEARCH, "maxit", 1)
    with pytest.raises(InputError, match="the null model did not converge"):
        model.fit()
    assert capfd.readouterr() == ("", "")


def test_a_variance_that_sticks_near_zero_gets_a_second_try(d, monkeypatch):
    formula = "visits ~ a + (1 | site/plot)"
    expected = fit(formula, d, "conditional", family="poisson").rsquared
    monkeypatch.setitem(intercepts._LAPLACE_SEARCH, "init_cov_pars", np.array([1, 1e-14]))
    assert_close(fit(formula, d, "conditional", family="poisson").rsquared, expected, 1e-5)


def test_a_second_try_that_ends_worse_is_not_used(d, monkeypatch):
    expected = fit("visits ~ a + (1 | site)", d, family="poisson").rsquared
    monkeypatch.setattr(intercepts, "_STUCK", np.inf)
    monkeypatch.setattr(intercepts, "_RESTART", 1e30)
    monkeypatch.setitem(intercepts._LAPLACE_SEARCH, "maxit", 15)  # enough only for the first
    assert_close(fit("visits ~ a + (1 | site)", d, family="poisson").rsquared, expected, 1e-6)


def test_a_search_for_several_variances_that_stops_short_is_refused(d, monkeypatch):
    monkeypatch.setitem(intercepts._REML_SEARCH, "options", {"maxiter": 1})
    with pytest.raises(InputError, match="stopped short"):
        fit("y ~ a + (1 | site/plot)", d)


def test_only_generalised_mixed_models_need_the_extra(d, monkeypatch):
    monkeypatch.setitem(sys.modules, "gpboost", None)
    assert fit("y ~ a + (1 | site/plot)", d).rsquared > 0
    assert fit("pests ~ a", d, "marginal", family="negative_binomial").rsquared > 0
    with pytest.raises(ImportError, match=r"\[mixed\]"):
        fit("visits ~ a + (1 | site)", d, family="poisson")


def test_a_negative_binomial_without_overdispersion_is_a_poisson_model(d):
    for measure in ("mcfadden", "marginal"):
        ours = fit("n ~ hits + a", d, measure, family="negative_binomial")
        assert_close(ours.importance, fit("n ~ hits + a", d, measure, family="poisson").importance, 1e-5)  # fmt: skip


def test_without_the_hierarchy_an_interaction_is_a_column_like_any_other(d):
    model, metrics = RelativeImportance.from_formula("y ~ a * b", d), ["lmg", "pmvd", "last"]
    free = model.fit(metrics, hierarchy=False)
    plain = RelativeImportance(d.y, d[["a", "b"]].assign(ab=d.a * d.b)).fit(metrics)
    assert_close(free.importance, plain.importance)
    assert_close(free.dominance().conditional, plain.dominance().conditional)
    assert "may enter before its main effects" in str(free.summary())
    assert "only after its main effects" in str(model.fit().summary())


def test_a_free_interaction_with_a_factor_keeps_its_columns_and_says_that_r_does_not(d):
    free = RelativeImportance.from_formula("y ~ a * f", d).fit("first", hierarchy=False)
    products = pd.get_dummies(d.f, drop_first=True).mul(d.a, axis=0)
    assert_close(free.importance.loc["a:f", "first"], rsquared(products, d.y))
    assert "code it anew" in words(free)
    numeric = RelativeImportance.from_formula("y ~ a * b + f", d).fit(hierarchy=False)
    assert "code it anew" not in words(numeric)
