"""compare starts from what the user gave, so a misread input cannot agree with itself."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from pycare import CAR, RelativeImportance, RSeed, calc_relimp
from pycare.cli import main
from pycare.design import coding
from pycare.formula import factors, terms, vectors
from pycare.rbridge import compare
from r_reference.formulas import awkward_frame
from r_reference.harness import input_path, read_input

pytestmark = pytest.mark.filterwarnings("ignore::pycare.PycareWarning")


@pytest.fixture
def d():
    return read_input("formulas")


def failed(results):
    table = compare(results).to_frame().dropna(subset="passed")
    return table.loc[~table["passed"], "output"].tolist()


@pytest.mark.parametrize(
    "formula",
    [
        "y - gappy ~ splines::ns(a, 3) + `site name` * o + flag:µg",
        "sqrt(y) ~ . - g - count",
        "y ~ poly(a, 2) + declared + offset(b)",
        "y ~ a + g + as.logical(k) - 1",
    ],
)
def test_r_builds_the_same_model(needs_r, formula):
    needs_r("care", "corpcor", "crossval")
    data = awkward_frame().assign(const=1.0)
    results = CAR.from_formula(formula, data, missing="drop").fit()
    validated = results.cross_validate([2], repeats=1, rng=RSeed(1))
    weighted = CAR.from_formula(formula, data, weights="yield", missing="drop").fit()
    for each in (results, results.select("top", k=3).refit(), validated, weighted):
        report = compare(each)
        assert report.passed, str(report.summary())
        assert "model.matrix" in report.r_call
        assert "response" not in report.unchecked


@pytest.mark.parametrize(
    "formula", ["post ~ poly(a, 2) + g + offset(pre)", "post^2 ~ g * a + flag"]
)
def test_r_builds_the_same_model_for_relaimpo(needs_r, d, formula):
    needs_r("relaimpo")
    assert failed(calc_relimp(formula, d, weights="count")) == []


def test_a_misread_response_is_caught(needs_r, d, monkeypatch):
    needs_r("care", "relaimpo")
    monkeypatch.setitem(vectors.OPERATORS, ast.Sub, lambda left, right: left)
    assert {"response", "scores"} <= {*failed(CAR.from_formula("post - pre ~ a + b", d).fit())}
    assert {"response", "lmg"} <= {*failed(calc_relimp("post - pre ~ a * g", d))}


def test_a_misread_right_side_is_caught(needs_r, d, monkeypatch):
    needs_r("care")
    monkeypatch.setattr(terms, "_full_interaction", lambda found: dict([next(iter(found.items()))]))
    assert {"columns", "scores"} <= {*failed(CAR.from_formula("post ~ (a + b) / pre", d).fit())}


def test_a_misread_frame_is_caught(needs_r, d, monkeypatch):
    needs_r("care")
    X = d[["a", "g", "flag"]].astype({"g": "category"}).assign(const=1)
    X.loc[3, "a"] = np.nan
    assert failed(CAR(d["post"], X, missing="drop").fit()) == []
    monkeypatch.setattr(coding, "levels_of", lambda c: factors.levels_of(c)[::-1])
    assert "scores" in failed(CAR(d["post"], X, missing="drop").fit())


@pytest.fixture
def levelled(d):
    """R would sort these labels otherwise, and give the grades polynomials."""
    grades = pd.Categorical(d.g, ["r", "p", "q"], ordered=True)
    return d.assign(case=np.resize(["b", "B2", "a", "a"], len(d)), grade=grades, **{"a b": d.a})


@pytest.mark.parametrize(
    ("python", "in_r"),
    [
        ("np.log(a) + np.power(b, 2) + {pre ** 3}", "log(a) + I(b^2) + I(pre^3)"),
        ("Q('a b') + center(b)", "`a b` + scale(b, scale = FALSE)"),
        ("C(case) + C(grade)", "factor(case) + factor(grade)"),
        ("C(g, Treatment('q')) + poly(a, 2, raw=True)", "relevel(factor(g), 'q') + poly(a, 2, raw=TRUE)"),
    ],
)  # fmt: skip
def test_a_python_style_formula_reaches_r_in_its_spelling(needs_r, levelled, python, in_r):
    needs_r("care")
    report = compare(CAR.from_formula(f"post ~ {python}", levelled).fit())
    assert (report.message, report.unchecked) == (None, ["pvalues"])
    assert f"post ~ {in_r}" in report.r_call


@pytest.mark.parametrize("right", ["I(a // 2)", "a.clip(3, 7)", "C(g, Sum)"])
def test_of_other_python_only_the_arithmetic_is_checked(needs_r, d, right):
    needs_r("care")
    report = compare(CAR.from_formula(f"post ~ b + {right}", d).fit())
    assert report.passed
    assert {"response", "columns"} <= {*report.unchecked}
    assert "Only the arithmetic is checked" in " ".join(str(report.summary()).split())


@pytest.mark.parametrize(
    ("model", "in_r"),
    [
        (lambda d: smf.wls("np.log(post) ~ a * b + pre", d, weights=d["count"]), "lm(log(post) ~ a + b + a:b + pre, d, weights"),
        (lambda d: smf.ols("post ~ case + grade + a", d), "lm(post ~ case + grade + a, d)"),
        (lambda d: smf.glm("post ~ a + b", d, offset=d.pre), "post ~ a + b + offset(offset)"),
        (lambda d: smf.poisson("count ~ a * b + g", d, exposure=d.pre), "count ~ g + a + b + a:b + offset(offset)"),
        (lambda d: smf.poisson("count ~ a * g + b", d), "count ~ g + a + a:g + b"),
    ],
)  # fmt: skip
def test_r_builds_the_model_of_a_statsmodels_formula(needs_r, levelled, model, in_r):
    needs_r("relaimpo", "domir")
    levelled.loc[4, "a"] = np.nan
    report = compare(RelativeImportance.from_results(model(levelled).fit()).fit())
    assert (report.message, report.unchecked) == (None, [])
    assert in_r in report.r_call


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("post ~ C(g, Sum) * a", {}, "no spelling in R"),
        ("I(post ^ k) ~ a + b", {}, "other rows or columns"),  # in Python, an exclusive or
        ("post ~ a + g", {"drop_cols": ["g[T.r]"]}, "cannot be traced"),
    ],
)
def test_a_fit_that_r_would_build_otherwise_gives_its_columns(needs_r, d, formula, options, reason):
    needs_r("relaimpo")
    fit = smf.ols(formula, d.assign(post=d.post.astype(int), k=2), **options).fit()
    report = compare(RelativeImportance.from_results(fit).fit())
    assert report.passed
    assert reason in " ".join(str(report.summary()).split())


def test_a_mixed_fit_keeps_its_groups_beside_a_column_of_their_name(needs_r):
    needs_r("domir", "lme4", "MuMIn")
    d = read_input("plots")
    fit = smf.mixedlm("y ~ a", d.assign(site=d.year), groups=d.site).fit()
    fit.model.data.exog_re_names = ["site"]
    assert failed(RelativeImportance.from_results(fit).fit()) == []


def test_an_ordered_factor_gets_dummies_without_a_formula(needs_r, levelled):
    needs_r("care")
    assert failed(CAR(levelled.post, levelled[["a", "grade"]]).fit()) == []


def test_segments_beside_a_column_of_that_name_and_within_a_segment(needs_r, d):
    needs_r("relaimpo")
    segments = calc_relimp("post ~ a + segment", d.assign(segment=d.b)).by("flag")
    assert failed(segments) == []
    X = d[["a", "b"]].assign(lost=1.0 * d.flag)  # constant within the first segments
    assert failed(calc_relimp(d.post, X).by(d.flag)[False].by(d.index % 2)) == []


def test_names_and_values_reach_r_as_data(needs_r, d):
    needs_r("care", "relaimpo")
    names = ['a"); stop("run', "`); stop(`", "stop('run')", "X", "text"]
    data = d[["post", "a", "b", "g", "pre", "count"]].set_axis(["y", *names], axis=1)
    data[names[2]] = data[names[2]].map({"p": "stop('p')", "q": '"', "r": "NA"})
    for model in (CAR, RelativeImportance):
        report = compare(model.from_formula("y ~ .", data).fit())
        assert report.passed, str(report.summary())
        assert "stop" not in re.sub(r"([`\"])(\\.|(?!\1).)*\1", "", report.r_call)


def test_a_later_change_to_the_frames_columns_is_not_blamed_on_r(needs_r, d):
    needs_r("care")
    results = CAR.from_formula("post ~ .", d).fit()
    d["extra"], d["a"] = np.arange(48), pd.Series(np.zeros(48))
    assert failed(results) == []


def test_the_command_checks_a_difference_on_the_left(needs_r, capsys):
    needs_r("care")
    formula = ["--formula", "post - pre ~ a + b", "--lambda", "0"]
    assert main(["car", str(input_path("formulas")), *formula, "--check-r"]) == 0
    printed = capsys.readouterr().out
    assert "0.5506" in printed
    assert "care::carscore" in printed
