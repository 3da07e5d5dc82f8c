"""Formulas mean what they mean in R. The figures are those of R's lm."""

import numpy as np
import pandas as pd
import pytest

from pycare import CAR, AssumptionWarning, InputError, MissingDataWarning, carscore
from pycare.design.formula import design_from_formula
from pycare.rbridge import from_r
from pycare.rbridge.session import RFailedError, as_r, evaluate
from r_reference.formulas import MODEL_IN_R, awkward_frame, data_for, write_formulas
from r_reference.harness import read_input
from tests.helpers import assert_close, assert_same_table


@pytest.fixture
def d():
    return read_input("formulas")


def fit(formula, data, **options):
    return CAR.from_formula(formula, data, **options).fit(lambda_=0)


def whole_model(formula, data, **options):
    results = fit(formula, data, **options)
    return results.select("top", k=len(results)).refit()


@pytest.mark.parametrize(
    ("formula", "rsquared", "columns"),
    [
        ("post - pre ~ a + b", 0.550629399, 2),
        ("log(post) - log(pre) ~ a + b", 0.564166175, 2),
        ("post^2 ~ a + b", 0.682997251, 2),
        ("post / pre ~ a + b", 0.565532155, 2),
        ("post + pre ~ a + b", 0.742479948, 2),
        ("post > 34 ~ a + b", 0.446259722, 2),
        ("post ~ a + b + offset(pre)", 0.550629399, 2),
        ("post ~ b + flag:a", 0.721683482, 3),
        ("post ~ I((a > 5) + (b > 5))", 0.468045204, 1),
        ("post ~ a %in% g", 0.284123615, 3),
        ("post ~ log(yield) + b", 0.559584383, 2),
        ("post ~ poly(a, 2, raw = TRUE) + b", 0.67337743, 3),
        ("post ~ ns(a, 3) + b", 0.676330368, 4),
        ("post ~ ifelse(a > 5, b, 0)", 0.258861698, 1),
    ],
)
def test_the_fit_is_that_of_lm(d, formula, rsquared, columns):
    results = fit(formula, d)
    assert (results.rsquared, len(results)) == (pytest.approx(rsquared, abs=1e-8), columns)


@pytest.mark.parametrize(
    "right", ["a + g", "a + flag", "a + I(b > 5)", "a * ordered(g)", "g:flag", "g + offset(pre)"]
)
@pytest.mark.filterwarnings("ignore::pycare.RankWarning")
def test_dummies_that_sum_to_the_intercept_stand_for_it(d, right):
    expected = fit(f"post ~ {right}", d)
    assert "intercept is kept" not in str(expected.summary())
    for formula in (f"post ~ {right} - 1", f"post ~ 0 + {right}"):
        results = fit(formula, d)
        assert_same_table(results.scores, expected.scores)
        assert "intercept is kept" in str(results.summary())


@pytest.mark.filterwarnings("ignore::pycare.PycareWarning")
@pytest.mark.parametrize("seed", [101, 102])
def test_generated_formulas_entry_by_entry(needs_r, seed):
    needs_r()
    frame, models = awkward_frame(seed=seed), 0
    in_r = {data.shape: as_r(data) for data in (frame, data_for("y ~ .", frame))}
    for formula in write_formulas(100, seed):
        data = data_for(formula, frame)
        try:
            inputs = {"text": formula, "d": in_r[data.shape]}
            theirs = from_r(evaluate(f"unname(({MODEL_IN_R})(text, d))", inputs))
        except RFailedError:
            theirs = None
        if theirs is None:
            with pytest.raises(InputError):
                design_from_formula(formula, data, missing="drop")
            continue
        design, models = design_from_formula(formula, data, missing="drop"), models + 1
        ours = np.column_stack([design.data.y, design.data.x.to_numpy()])
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-10, err_msg=formula)
        assert design.source.formula.is_r, formula
    assert models > 90


@pytest.mark.parametrize(("name", "left"), [("2020", "`2020`"), ("2020", "2020"), ("my y", "my y")])
@pytest.mark.parametrize("right", [".", ". - b"])
def test_the_dot_leaves_out_the_response(d, name, left, right):
    data = d[["post", "a", "b"]].rename(columns={"post": name})
    assert list(fit(f"{left} ~ {right}", data).scores.index) == ["a", "b"][: 2 - ("-" in right)]


def test_arithmetic_wins_over_a_column_of_that_name(d):
    data = d.assign(**{"post - pre": d["count"]})
    assert fit("post - pre ~ a + b", data).rsquared == pytest.approx(0.550629399)


def test_the_dot_leaves_out_every_column_of_the_left_side_and_the_weights(d):
    results = fit("post - pre ~ . - g", d, weights="count")
    assert list(results.scores.index) == ["a", "b", "flag", "yield"]


@pytest.mark.parametrize("name", ["1", "Intercept", "log", "offset", "T", "NA", "in", "a`b", "x~y"])
def test_any_name_can_be_a_column(d, name):
    data, quoted = d.rename(columns={"a": name}), "`" + name.replace("`", "\\`") + "`"
    expected = fit("post ~ a + log(a):b + offset(a)", d)
    assert_close(fit(f"post ~ {quoted} + log({quoted}):b + offset({quoted})", data), expected)
    assert name in fit("log(post) ~ .", data).scores


def test_names_that_look_alike_keep_their_own_values_and_state(d):
    data = d.rename(columns={"a": "a b", "b": "a.b", "pre": "µ", "yield": "μ"})
    formula = "post ~ scale(`a b`):scale(`a.b`) + np.log(µ // 1) + log(μ)"
    expected = fit("post ~ scale(a):scale(b) + log(floor(pre)) + log(yield)", d)
    assert_close(fit(formula, data), expected)


def test_text_in_quotes_is_no_column(d):
    data = d.assign(r=np.where(d["a"] > 5, np.nan, 1))
    assert fit("post ~ a + I(g == 'r')", data, missing="drop").nobs == 48


def test_an_undefined_value_is_missing_and_not_false(d):
    formula = "post ~ a + I(log(b - 5) > -1)"
    with pytest.raises(InputError, match=r"log\(b - 5\).* has a missing value"):
        fit(formula, d)
    with pytest.warns(MissingDataWarning, match="undefined .* 29 complete rows"):
        assert fit(formula, d, missing="drop").nobs == (d["b"] >= 5).sum()


def test_gaps_can_be_filled_and_reach_through_python(d):
    d.loc[:4, "a"] = np.nan
    assert fit("post ~ ifelse(is.na(a), mean(a, na.rm = TRUE), a)", d).nobs == 48
    assert fit("post ~ np.where(a > 5, 1, 0)", d, missing="drop").nobs == 43
    with pytest.raises(InputError, match="na.rm = TRUE"):
        fit("post ~ I(a - mean(a))", d, missing="drop")
    with pytest.raises(InputError, match="column 'a' has a missing value .* rows 0, 1"):
        fit("post ~ log(a)", d)


def test_gaps_in_a_removed_column_cost_rows_only_when_rows_are_dropped(d):
    d.loc[:4, "a"] = np.nan
    assert fit("post ~ . - a", d).nobs == 48
    with pytest.warns(MissingDataWarning, match="'a' is in no term, but as in R its gaps cost 5"):
        assert fit("post ~ . - a", d, missing="drop").nobs == 43


def test_an_ordered_factor_has_polynomial_contrasts(d):
    d["g"] = pd.Categorical(d["g"], ["q", "r", "p"], ordered=True)
    place = d["g"].cat.codes - 1
    results = fit("post ~ .", d[["post", "g"]])
    assert list(results.scores.index) == ["g[.L]", "g[.Q]"]
    assert_close(results, carscore(np.column_stack([place, place**2]), d["post"], lambda_=0))


def test_polynomial_contrasts_stay_orthonormal_at_many_levels():
    data = pd.DataFrame({"y": np.cos(np.arange(90)), "k": np.arange(90)})
    columns = design_from_formula("y ~ ordered(k)", data).data.x.to_numpy()
    assert_close(columns.T @ columns, np.eye(89), 1e-12)
    # A polynomial of degree j changes sign j times.
    assert (np.diff(np.sign(columns[:, [0, 8, 18]]), axis=0) != 0).sum(axis=0).tolist() == [
        1,
        9,
        19,
    ]


def test_large_integer_codes_stay_apart(d):
    results = fit("post ~ factor(code)", d.assign(code=10**17 + d.index % 3))
    assert_close(results, fit("post ~ g", d))


def test_text_levels_are_in_the_order_of_a_dictionary(d):
    d["g"] = d["g"].map({"p": "apple", "q": "Banana", "r": "écru"})
    assert list(fit("post ~ g", d).scores.index) == ["g[T.Banana]", "g[T.écru]"]


@pytest.mark.parametrize(
    "right",
    [
        "scale(a) + poly(b, 3)",
        "ns(a, 3) + bs(b, 4)",
        "cut(a, 3) + I(b - mean(b)):g",
        "as.numeric(factor(count)) + as.integer(o):b + o",
        "cut(a, quantile(a), include.lowest = TRUE) + relevel(factor(g), 'r') * flag",
        "center(a):b + I(b / b.std()):a + C(g, Sum) + cr(a, df=3):pre + I(b - np.mean(b)):pre",
        "a + offset(pre - mean(pre))",
    ],
)
def test_new_rows_are_coded_as_the_fitted_ones(d, right):
    d["o"] = pd.Categorical(np.where(d["b"] > 5, "a", "z"), ["z", "a"], ordered=True)
    model = whole_model(f"post ~ {right}", d)
    assert_close(model.fittedvalues + model.resid, d["post"])
    for rows in ([7], [2, 40, 3]):
        new = d.loc[rows].drop(columns="post").astype({"o": str, "flag": int})
        assert_close(model.remove_data().predict(new), model.fittedvalues[rows])


def test_predictions_beyond_the_data_are_those_of_r(needs_r, d):
    needs_r()
    formula, new = "post ~ ns(a, 3) + bs(b, 5) + poly(pre, 2) + offset(log(a))", d[:9].copy()
    new[["a", "b", "pre"]] *= 1.7
    code = "ns <- splines::ns; bs <- splines::bs; predict(lm(as.formula(text), d), new)"
    outside = pytest.warns(AssumptionWarning, match="outside the range")
    with outside, pytest.warns(AssumptionWarning, match="extrapolated"):
        predicted = whole_model(formula, d).predict(new)
    assert_close(predicted, from_r(evaluate(code, {"text": formula, "d": d, "new": new})))


@pytest.mark.parametrize(
    ("right", "change", "message"),
    [
        ("factor(count > 20) + factor(round(b))", {"b": 99.0}, "has 99.0, but the model knows"),
        ("cut(a, 3)", {"a": 99.0}, r"cut\(a, 3\) has a missing value"),
        ("flag:a", {"flag": 2}, "'flag' must hold True and False"),
        ("log(a)", {"a": "x"}, "'a' is not numeric"),
    ],
)
def test_new_rows_that_cannot_be_coded(d, right, change, message):
    with pytest.raises(InputError, match=message):
        whole_model(f"post ~ {right}", d).predict(d.assign(**change))


def test_a_new_column_does_not_replace_a_constant(d):
    model = whole_model("post ~ sin(a / pi)", d)
    assert_close(model.predict(d.assign(pi=1.0)), model.fittedvalues)
