"""Dominance, commonality and signs, against their definitions and the numbers of R."""

import pickle
from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from pycare import DataUnavailableError, InputError, LimitError, RelativeImportance, RSeed
from pycare.resampling.schemes import RowBootstrap
from tests.helpers import assert_close, problem

THREE = "Fertility ~ Agriculture + Education + Catholic"


def subsets(terms):
    return [set(each) for size in range(len(terms) + 1) for each in combinations(terms, size)]


def check_definitions(results, value, tolerance=1e-10):
    """`value` takes a set of terms."""
    terms = list(results.importance.index)
    known = {frozenset(s): value(s) for s in subsets(terms)}

    def v(s):
        return known[frozenset(s)]

    def without(*left_out):
        return subsets([term for term in terms if term not in left_out])

    conditional = [
        [np.mean([v(s | {j}) - v(s) for s in without(j) if len(s) == k]) for k in range(len(terms))]
        for j in terms
    ]
    complete = [
        [
            np.nan if i == j else np.mean([v(s | {i}) > v(s | {j}) for s in without(i, j)])
            for j in terms
        ]
        for i in terms
    ]
    parts = {
        tuple(sorted(t, key=terms.index)): sum(
            (-1) ** (len(u) + 1) * v({*terms} - t | u) for u in subsets(t)
        )
        for t in subsets(terms)[1:]
    }
    dominance, commonality = results.dominance(), results.commonality()
    assert_close(dominance.conditional, conditional, tolerance)
    assert_close(dominance.general, results.importance["lmg"], tolerance)
    assert_close(dominance.complete, complete)
    assert list(commonality.coefficients.index) == list(parts)
    assert_close(commonality.coefficients, list(parts.values()), tolerance)
    assert commonality.to_frame()["size"].tolist() == list(map(len, parts))
    common = [sum(c for t, c in parts.items() if j in t and len(t) > 1) for j in terms]
    assert_close(commonality.by_term["common"], common, tolerance)


@pytest.mark.parametrize(("measure", "field"), [("r2", "rsquared"), ("adjusted", "rsquared_adj")])
def test_least_squares_with_factors_groups_always_and_weights(factors, measure, field):
    w, members = np.arange(60) % 4 + 1, {"ac": "a + c"}
    model = RelativeImportance.from_formula(
        "y ~ .", factors, always="b", groups={"ac": ["a", "c"]}, weights=w
    )

    def value(terms):
        formula = " + ".join(["y ~ b", *(members.get(term, term) for term in terms)])
        return getattr(smf.wls(formula, factors, weights=w).fit(), field)

    check_definitions(model.fit(measure=measure), value)


def test_a_function_that_is_neither_monotone_nor_0_without_terms(rng):
    values = {frozenset(s): rng.normal() - 50 for s in subsets("abcde")}
    model = RelativeImportance.from_function(lambda terms: values[frozenset(terms)], list("abcde"))
    results = pickle.loads(pickle.dumps(model.fit()))
    check_definitions(results, lambda terms: values[frozenset(terms)])
    assert results.signs.isna().all()


def test_several_responses(factors):
    Y, X = factors[["y", "a"]], factors[["b", "c", "f"]]

    def value(terms):
        fits = [smf.ols(" + ".join([f"{k} ~ 1", *terms]), factors).fit() for k in Y]
        return sum(fit.ess for fit in fits) / sum(fit.centered_tss for fit in fits)

    results = RelativeImportance(Y, X).fit()
    check_definitions(results, value)
    assert results.signs.isna().all()


def test_a_logit(factors):
    data = factors.assign(yes=(factors["h"] == "yes") * 1)

    def fit(terms):
        return smf.logit(" + ".join(["yes ~ 1", *terms]), data).fit(disp=0)

    results = RelativeImportance.from_results(fit("abfy")).fit().remove_data()
    check_definitions(results, lambda terms: 1 - fit(terms).llf / fit([]).llf, 1e-7)
    assert results.signs.dropna().to_dict() == np.sign(fit("abfy").params[[*"aby"]]).to_dict()


def test_the_numbers_of_r(swiss):
    results = RelativeImportance.from_formula(THREE, swiss).fit(normalize=True)
    dominance, parts = results.dominance(), results.commonality().coefficients
    assert_close(dominance.general, [0.07112187532, 0.39221168568, 0.17892052154])
    assert_close(dominance.conditional.iloc[0], [0.1246649099, 0.0209537562, 0.0677469599], 1e-9)
    assert dominance.to_frame().to_numpy().tolist() == [
        ["Education", "complete"],
        ["Catholic", "complete"],
        ["Education", "complete"],
    ]
    assert_close(parts.iloc[[3, 6]], [-0.03447222275, 0.15050435746])
    assert parts[("Agriculture", "Education")] == parts.iloc[3]


def test_each_pair_gets_its_strongest_level(X, y):
    frame = RelativeImportance(y, X).fit().dominance().to_frame()
    assert frame.loc["Agriculture", "Education"].tolist() == ["Education", "complete"]
    assert frame.loc["Agriculture", "Catholic"].tolist() == ["Catholic", "conditional"]
    assert frame.loc["Examination", "Catholic"].tolist() == ["Examination", "general"]


def test_terms_that_tie_but_for_rounding_dominate_at_no_level():
    y, X = problem(3, 20, 4)
    mirrored = np.vstack([X, X[:, [1, 0, 2, 3]]]) * [1, 0.7, 1, 1]
    dominance = RelativeImportance(np.tile(y, 2), mirrored).fit().dominance()
    assert dominance.to_frame().iloc[0].tolist() == [None, "none"]
    assert dominance.complete.iloc[0, 1] == dominance.complete.iloc[1, 0] == 0


@pytest.mark.parametrize("g", [1, 2])
def test_very_few_terms(X, y, g):
    results = RelativeImportance(y, X.iloc[:, :g]).fit()
    dominance = results.bootstrap(20, rng=1).dominance()
    assert_close(dominance.general, results.importance["lmg"])
    assert len(dominance.reproducibility) == g - 1
    for each in dominance, results.commonality():
        assert "Agriculture" in str(each.summary())
        assert each.plot().has_data()


@pytest.mark.parametrize("analysis", ["dominance", "commonality"])
def test_an_interaction_is_refused_and_both_ways_out_work(swiss, analysis):
    def run(**options):
        model = RelativeImportance.from_formula(f"{THREE} + Education:Catholic", swiss, **options)
        return getattr(model.fit(), analysis)()

    with pytest.raises(InputError, match="'Education:Catholic' may enter only.*group.*always"):
        run()
    assert run(always=["Education", "Catholic"]).nobs == 47
    assert run(groups={"both": ["Education", "Catholic", "Education:Catholic"]}).nobs == 47


@pytest.mark.parametrize(("analysis", "g"), [("dominance", 25), ("commonality", 21)])
def test_too_many_terms_are_refused(analysis, g):
    with pytest.raises(LimitError, match=f"limit is {g - 1} terms"):
        getattr(RelativeImportance(*problem(1, 60, g)).fit("last"), analysis)()


def test_signs_are_those_of_the_full_model(swiss, factors):
    fit = smf.ols(THREE, swiss).fit()
    assert swiss["Fertility"].corr(swiss["Agriculture"]) > 0 > fit.params["Agriculture"]
    for measure in "r2", "adjusted":
        signs = RelativeImportance.from_results(fit).fit(measure=measure).signs
        assert signs.to_dict() == np.sign(fit.params.iloc[1:]).to_dict()
    fit = smf.ols("y ~ a + f + b + c", factors).fit()
    signs = RelativeImportance.from_results(fit, always="a").fit().signs
    assert np.isnan(signs["f"])
    assert signs.dropna().to_dict() == np.sign(fit.params[["b", "c"]]).to_dict()


def verdicts(dominance):
    """By pair and level, the term that dominates."""
    frame, weaker = dominance.to_frame(), {"complete": 0, "conditional": 1, "general": 2, "none": 3}
    holds = frame["level"].map(weaker).to_numpy()[:, None] <= np.arange(3)
    return np.where(holds, frame[["dominant"]], None)


@pytest.mark.parametrize("kind", ["least squares", "Poisson"])
def test_reproducibility_counts_the_verdicts_of_each_resample(X, y, kind, monkeypatch):
    monkeypatch.setattr("pycare.importance.bootstrap._TABLE_CELLS", 100)

    def fit(rows):
        x, response = X.iloc[rows, :4].reset_index(drop=True), y.iloc[rows].to_numpy()
        family = sm.families.Poisson() if kind == "Poisson" else None
        return RelativeImportance.from_results(
            sm.GLM(response.round(), sm.add_constant(x), family).fit()
        ).fit()

    results = fit(np.arange(47))
    (resamples,) = RowBootstrap(47).indices(RSeed(2).stream(), 8, 8)
    of_sample = verdicts(results.dominance())
    agree = [verdicts(fit(rows).dominance()) == of_sample for rows in resamples]
    boot = results.bootstrap(8, rng=RSeed(2))
    for each in boot, pickle.loads(pickle.dumps(boot.remove_data())):
        assert_close(each.dominance().reproducibility, np.mean(agree, axis=0))


@pytest.mark.parametrize("options", [{}, {"fixed": True}, {"clusters": np.arange(47) % 42}])
def test_reproducibility_comes_from_the_same_unseeded_resamples(X, y, options):
    boot = RelativeImportance(y, X).fit().bootstrap(40, rng=np.random.default_rng(), **options)
    lmg, shares = boot.replicates["lmg"], boot.importance["lmg"]
    expected = [
        np.mean((lmg[i] > lmg[j]) == (shares[i] > shares[j])) for i, j in combinations(X, 2)
    ]
    assert_close(boot.dominance().reproducibility["general"], expected)


def test_reproducibility_needs_resamples(X, y):
    with pytest.raises(AttributeError, match="bootstrap"):
        RelativeImportance(y, X).fit().dominance().reproducibility  # noqa: B018
    small = RelativeImportance(*problem(1, 60, 13)).fit().bootstrap(3, rng=1).remove_data()
    with pytest.raises(DataUnavailableError):
        small.dominance()


def test_a_summary_of_some_terms_pairs_them_rightly(X, y):
    dominance = RelativeImportance(y, X).fit().bootstrap(200, rng=RSeed(1)).dominance()
    complete, conditional, general = dominance.reproducibility.loc["Education", "Infant.Mortality"]
    row = f"Education Infant.Mortality conditional ({complete:.3f}) {conditional:.3f} {general:.3f}"
    text = " ".join(str(dominance.summary(top=3)).split())
    assert row in text
    assert "Catholic" not in text


def test_reproducibility_of_a_glm_does_not_depend_on_its_metrics(factors):
    model = RelativeImportance.from_results(smf.logit("I((y > 0) * 1) ~ b + c + h", factors).fit())
    ours, expected = (model.fit(m).bootstrap(8, rng=1).dominance() for m in ("first", "lmg"))
    assert_close(ours.reproducibility, expected.reproducibility)


def test_the_summary_says_that_dominance_is_no_test(X, y):
    summary = RelativeImportance(y, X).fit().dominance().summary()
    assert "is no test" in " ".join(str(summary).split())
