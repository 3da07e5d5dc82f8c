import numpy as np
import pandas as pd
import pytest

from pycare import InputError, calc_relimp
from pycare.rbridge import from_r
from pycare.rbridge.session import evaluate
from r_reference.harness import read_input
from tests.helpers import assert_close

NA = np.nan
SPSS = 'class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double")'


@pytest.fixture
def d(needs_r):
    needs_r()
    return read_input("formulas")


@pytest.mark.parametrize(
    ("package", "code", "expected"),
    [
        ("base", f"structure(c(1, 9, 97), na_values = 9, {SPSS})", [1, NA, 97]),
        ("haven", "haven::labelled_spss(c(1, 9, 97, NA), na_range = c(9, 97))", [1, NA, NA, NA]),
        ("haven", "haven::labelled_spss(1:3, c(no = 3L), na_values = 3L)", [1, 2, NA]),
        ("haven", "haven::labelled(c(1, haven::tagged_na('a')), c(yes = 1))", [1, NA]),
        ("base", "as.difftime(c(1, NA), units = 'weeks')", [1, NA]),
        ("base", "ts(c(3, 4), start = 2000)", [3, 4]),
        ("base", "table(c('a', 'b', 'a'))", [2, 1]),
        ("base", "I(c(1.5, 2))", [1.5, 2]),
        ("hms", "hms::hms(minutes = 1:2)", [60, 120]),
        ("bit64", "bit64::as.integer64(c(-5, NA, 0))", [-5, NA, 0]),
        ("tibble", "tibble::tibble(x = 1:2)$x", [1, 2]),
    ],
)
def test_a_class_is_read_as_r_reads_it(needs_r, package, code, expected):
    needs_r(package)
    column = evaluate(f"frame <- data.frame(row = 1:{len(expected)}); frame$x <- {code}; frame")
    for values in (from_r(evaluate(code)), from_r(column)["x"]):
        np.testing.assert_equal(values.to_numpy(float, na_value=NA), expected)


def test_labelled_text_has_missing_codes_too(needs_r):
    needs_r("haven")
    texts = from_r(evaluate("haven::labelled_spss(c('a', 'x'), na_values = 'x')"))
    assert texts.isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("package", "code", "message"),
    [
        ("survival", "survival::Surv(1:3, c(1, 0, 1))", "Surv"),
        ("Matrix", "Matrix::Diagonal(2)", "ddiMatrix"),
        ("base", "new.env()", "environment"),
        ("base", "list(quote(stop('run')))", "call"),
        ("base", "1i", "complex"),
        ("base", "aov(post ~ a + Error(g), d)", "aovlist"),
        ("base", "lm(cbind(pre, post) ~ a, d)", "mlm"),
        ("base", "loess(post ~ a, d)", "loess"),
        ("MASS", "MASS::rlm(post ~ a, d)", "rlm"),
        ("base", "glm(post ~ a, quasi('log'), d)", "family 'quasi'"),
        ("base", "fit <- lm(post ~ a, d, model = FALSE); d$a <- d$b; fit", "changed"),
        ("base", "fit <- lm(post ~ a, d, model = FALSE); d <- d[-1, ]; fit", "changed"),
    ],
)
def test_other_classes_are_refused_by_name(needs_r, d, package, code, message):
    needs_r(package)
    obj = evaluate(code, {"d": d})
    with pytest.raises(InputError, match=message):
        from_r(obj)


@pytest.mark.parametrize(
    "code",
    [
        "lm(post ~ a + offset(pre) + b, d)",
        "lm(post ~ a + b, d, offset = pre)",
        "glm(post ~ offset(pre / 2) + a + b, data = d, offset = pre / 2)",
        "aov(post - pre ~ a + b, d)",
        "lm(post - pre ~ a + b, rbind(NA, d), na.action = na.exclude)",
        "lm(post - pre ~ a + b, rbind(d, d * 2), subset = 1:48)",
    ],
)
def test_the_options_of_lm_are_honoured(d, code):
    results = calc_relimp(from_r(evaluate(code, {"d": d[["a", "b", "pre", "post"]]})))
    assert_close(results.R2, 0.550629399, 1e-9)
    assert results.nobs == 48


@pytest.mark.parametrize(
    "code",
    [
        "lm(post ~ g * flag, d, subset = !(g == 'r' & flag))",
        "lm(post ~ g * flag, d, weights = 1 * !(g == 'r' & flag), contrasts = list(g = 'contr.sum'))",
    ],
)
def test_an_empty_cell_of_an_lm(d, code):
    shares = calc_relimp(from_r(evaluate(code, {"d": d}))).lmg
    expected = pd.Series({"g": 0.08593001, "flag": 0.02460676, "g:flag": 0.02551195})
    assert_close(shares[expected.index], expected, 1e-7)
