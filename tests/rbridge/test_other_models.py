"""R's glm fits, classic data sets, and `compare` for every measure."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod.families import Binomial

from pycare import AssumptionWarning, InputError, RelativeImportance
from pycare.importance import glm
from pycare.rbridge import compare, from_r, write_script
from pycare.rbridge.session import evaluate
from r_reference.harness import read_input
from tests.helpers import assert_close

BIRTHS = "glm(low ~ lwt + factor(race) + smoke, binomial, MASS::birthwt)"
CLAIMS = "glm(Claims ~ District + Group + Age + offset(log(Holders)), poisson, MASS::Insurance)"


@pytest.fixture
def d():
    return read_input("models")


def model_of(code, d=None, **options):
    return RelativeImportance.from_results(from_r(evaluate(code, {"d": d})), **options)


@pytest.mark.parametrize(
    ("code", "measure", "expected"),
    [
        (BIRTHS, None, {"lwt": 0.02396909267, "factor(race)": 0.03120254853, "smoke": 0.02859352497}),
        (BIRTHS, "cox_snell", {"lwt": 0.02840677386}),
        (BIRTHS, "nagelkerke", {"lwt": 0.03994803778}),
        (BIRTHS, "estrella", {"lwt": 0.02948266677}),
        (CLAIMS, None, {"District": 0.02412486777, "Group": 0.15998060218, "Age": 0.14979164666}),
        (CLAIMS, "deviance", {"District": 0.0565271935, "Group": 0.3748519802, "Age": 0.3509781473}),
        ("glm(Volume ~ Girth + Height, Gamma('log'), trees)", None, {"Girth": 0.7406491270, "Height": 0.2277928177}),
    ],
)  # fmt: skip
def test_classic_glms(needs_r, code, measure, expected):
    needs_r("MASS")
    ours = model_of(code).fit(measure=measure).importance["lmg"]
    assert_close(ours[list(expected)], list(expected.values()), 1e-8)


def test_classic_separation_and_counts(needs_r):
    needs_r("base")
    iris = model_of(
        "glm(Species == 'setosa' ~ Sepal.Length + Sepal.Width + Petal.Length, binomial, iris)"
    )
    with pytest.warns(AssumptionWarning, match="separation"):
        assert_close(iris.fit().importance["lmg"], [0.31601263, 0.17987628, 0.50411109], 2e-8)
    esoph = model_of("glm(cbind(ncases, ncontrols) ~ agegp + alcgp + tobgp, binomial, esoph)")
    assert [round(esoph.fit(measure=m).rsquared, 3) for m in ("mcfadden", "cox_snell")] == [
        0.289,
        0.254,
    ]


@pytest.mark.parametrize(
    ("reml", "expected"), [(True, [0.68952943, 0.04876327]), (False, [0.69422768, 0.05129634])]
)
def test_classic_mixed_model(needs_r, reml, expected):
    needs_r("base")
    chicks = from_r(evaluate("data.frame(as.list(ChickWeight))"))
    fit = smf.mixedlm("weight ~ Time + Diet", chicks, groups="Chick").fit(reml=reml)
    ours = RelativeImportance.from_results(fit).fit().importance["lmg"]
    assert_close(ours[["Time", "Diet"]], expected, 1e-7)


@pytest.mark.parametrize(
    ("left", "measure", "expected"),
    [
        ("Fertility", "adjusted", [0.05787706704, 0.38989173396, 0.16952626405]),
        ("cbind(Fertility, Infant.Mortality)", "r2", [0.06896684408, 0.37326732824, 0.17190842170]),
    ],
)
def test_swiss(swiss, left, measure, expected):
    model = RelativeImportance.from_formula(f"{left} ~ Agriculture + Education + Catholic", swiss)
    assert_close(model.fit(measure=measure).importance["lmg"], expected)


@pytest.mark.parametrize(
    ("code", "measure"),
    [
        ("glm(cbind(hits, n - hits) ~ a + f + c, binomial('cloglog'), d, weights = time)", "estrella"),
        ("glm(factor(event) ~ a + f + c, binomial('cauchit'), rbind(NA, d), na.action = na.exclude)", "cox_snell"),
        ("glm(hits / n ~ a + f + c, quasibinomial, d, weights = n - 1, subset = b < 3)", None),
        ("glm(visits ~ a + f + c + offset(b / 9), poisson, d, offset = log(time))", "nagelkerke"),
        ("glm(visits ~ a + f + c, MASS::negative.binomial(7 / 3), d)", "mcfadden"),
        ("glm(cost ~ a + f + c, Gamma(power(1 / 3)), d)", None),
        ("glm(cost ~ a + f + c, gaussian('log'), d)", None),
    ],
)  # fmt: skip
def test_glm_fits_come_from_r_and_agree_with_it(needs_r, d, code, measure):
    needs_r("domir", "MASS")
    model = model_of(code, d, always="c")
    explained = evaluate(f"with({code}, 1 - deviance / null.deviance)", {"d": d})[0]
    assert model.fit(measure="deviance").rsquared == pytest.approx(explained, abs=1e-7)
    report = compare(model.fit(["lmg", "first", "last"], measure=measure))
    assert report.passed, report.summary()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("glm(event ~ a + b, binomial, d, control = list(maxit = 1))", "converge"),
        ("glm(event ~ a + b - 1, binomial, d)", "intercept"),
        ("MASS::glm.nb(visits ~ a + b, d)", "negbin"),
    ],
)
def test_other_r_fits_are_refused(needs_r, d, code, message):
    needs_r("MASS")
    with pytest.raises(InputError, match=message):
        model_of(code, d)


@pytest.mark.parametrize("weights", [None, "time"])
@pytest.mark.parametrize("left", ["y", "cbind(y, z)"])
def test_compare_adjusted_and_several_responses(needs_r, d, left, weights):
    needs_r("domir", "vegan")
    d.loc[3, "y"] = None
    model = RelativeImportance.from_formula(
        f"{left} ~ a + f + b", d, weights=weights, missing="drop"
    )
    assert compare(model.fit(measure="adjusted", normalize=True)).passed
    several = RelativeImportance(d[["y", "z"]], d[["a", "f"]], missing="drop")
    assert compare(several.fit()).passed


def test_compare_a_mixed_model(needs_r, d):
    needs_r("domir", "lme4", "MuMIn")
    fit = smf.mixedlm("y ~ a + f", d, groups="site").fit(reml=False)
    assert compare(RelativeImportance.from_results(fit).fit()).passed


@pytest.mark.parametrize(
    ("formula", "family", "measure"),
    [
        ("y ~ . - year + offset(b) + (1 | site/plot) + (1 | year)", "gaussian", "conditional"),
        ("y ~ a + np.exp(b) + (1 | site:plot)", "gaussian", None),
        ("I(hits / n) ~ a + (1 | site)", "binomial", "marginal_delta"),
        ("cbind(hits, n - hits) ~ a", "binomial", "marginal"),
        ("pests ~ a + offset(log(time)) + (1 | x)", "poisson", None),
        ("pests ~ a + offset(log(time))", "negative_binomial", "marginal_trigamma"),
        ("pests ~ a + f", "negative_binomial", None),
    ],
)
def test_compare_a_formula_with_a_family(needs_r, formula, family, measure):
    needs_r("domir", "lme4", "MuMIn", "MASS")
    d = read_input("plots")
    d.loc[3, "site"] = d.loc[9, "a"] = None
    d["x"] = d.site  # R's formulas have an x of their own
    if "cbind" in formula:
        d.loc[5, ["hits", "n"]] = 0
    d = d[["y", "a", "b", "site", "plot", "year"]] if "~ ." in formula else d
    options = {"family": family, "weights": "n" if "/ n" in formula else None, "missing": "drop"}
    report = compare(RelativeImportance.from_formula(formula, d, **options).fit(measure=measure))
    assert report.passed, report.summary()


def test_compare_an_interaction_without_the_hierarchy(needs_r, d):
    needs_r("relaimpo")
    model = RelativeImportance.from_formula("y ~ a * f + a:b + b", d)
    report = compare(model.fit(["lmg", "last"], hierarchy=False))
    assert report.passed, report.summary()


def test_weights_beside_trials_from_r_are_refused_for_nakagawas_r_squared(needs_r):
    needs_r()
    fit = "glm(cbind(ncases, ncontrols) ~ alcgp + tobgp, binomial, esoph{})"
    assert 0 < model_of(fit.format("")).fit(measure="marginal").rsquared < 1
    with pytest.raises(InputError, match="no weights but a binomial model's trials"):
        model_of(fit.format(", weights = rep(2, 88)")).fit(measure="marginal")


def test_imputed_sets_with_dispersions_of_their_own_have_no_twin(rng, tmp_path):
    d = pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "b"])
    d["y"] = rng.negative_binomial(2, 1 / (1 + np.exp(d.a)))
    sets = [d, d.assign(a=d.a.mask(d.index < 9, 0))]
    model = RelativeImportance.from_imputations(sets, "y ~ a + b", family="negative_binomial")
    with pytest.raises(InputError, match="the imputed data sets have models that differ"):
        write_script(model.fit(), tmp_path)


def test_factors_that_interact_in_another_order_than_they_entered(needs_r, rng):
    needs_r("relaimpo")
    d = pd.DataFrame({"f": rng.choice([*"abc"], 90), "g": rng.choice([*"uvw"], 90)})
    fit = smf.ols("y ~ f + g + g:f", d.assign(y=rng.normal(size=90))).fit()
    assert compare(RelativeImportance.from_results(fit).fit()).passed


@pytest.mark.parametrize(
    ("formula", "options", "in_r"),
    [
        ("y ~ a * f + b + c", {"groups": {"bc": ["b", "c"]}}, "with groups"),
        ("y ~ a * f + c", {"always": "c"}, "loses the hierarchy"),
        ("y ~ f / a + b", {}, "needs the main effects"),
        ("y ~ bs(a, df = 3) * event", {}, "matrix terms"),
        ("y ~ bs(a, df = 3) + b", {}, 'groups = list(c(2, 3, 4)), groupnames = "bs('),
        ("y ~ a * f + b", {"groups": {"af": ["a", "f", "a:f"]}}, 'groupnames = "af"'),
        ("y ~ a + b + f + c", {"groups": {"F": ["f"], "ab": ["a", "b"]}}, 'c("F", "ab")'),
        ("y ~ a + log(time) + f + b", {"groups": {"G": ["b", "a"]}, "always": "log(time)"}, 'list(c("a", "b"))'),
    ],
)  # fmt: skip
def test_groups_and_interactions_take_a_route_on_which_r_is_right(
    needs_r, d, formula, options, in_r
):
    needs_r("relaimpo")
    report = compare(RelativeImportance.from_formula(formula, d, **options).fit())
    assert report.passed, report.summary()
    assert in_r in report.r_call


def test_compare_notices_a_wrong_measure_and_says_what_r_cannot_do(needs_r, d, monkeypatch):
    needs_r("domir")
    results = model_of("glm(event ~ a * b, binomial, d)", d).fit()
    assert compare(results).message is None
    assert "R cannot" in compare(results.bootstrap(2, rng=1)).message
    monkeypatch.setattr(glm, "likelihood_constant", lambda family, y: 0 * y - 1)
    assert "R differs" in compare(model_of("glm(visits ~ a + b, poisson, d)", d).fit()).message


@pytest.mark.filterwarnings("ignore:::statsmodels")
def test_compare_a_logit_with_the_large_weights_of_a_survey(needs_r, d):
    needs_r("domir")
    d["rare"], d["weight"] = (d.index % 7 == 0).astype(int), 500 * d.time
    fit = smf.glm("rare ~ a + f", d, family=Binomial(), var_weights=d.weight).fit()
    report = compare(RelativeImportance.from_results(fit).fit())
    assert report.passed, report.summary()


@pytest.mark.parametrize("code", ["lm(y ~ a + b, d)", "glm(visits ~ a + b, poisson, d)"])
@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
def test_clusters_lose_the_rows_that_r_dropped(needs_r, d, code):
    needs_r()
    d.loc[[0, 17], "a"] = None
    results, complete = model_of(code, d).fit(), d.dropna(subset="a")
    expected = model_of(code, complete).fit().bootstrap(3, clusters=complete.site, rng=1)
    assert_close(results.bootstrap(3, clusters=d.site, rng=1).replicates, expected.replicates)
