"""Whatever is not understood is an error that quotes the piece."""

import re

import numpy as np
import pandas as pd
import pytest

from pycare import CAR, InputError, LimitError
from r_reference.harness import read_input
from tests.helpers import assert_same_table


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("post ~ . - pree", "no column 'pree'; did you mean 'pre'"),
        ("post ~ a - log(pree)", "no column 'pree'"),
        ("post ~ log(id)", "no column 'id'"),
        ("post ~ Q('pree')", "no column 'pree'"),
        ("post ~ lgo(a)", "no function 'lgo'; did you mean 'log'"),
        ("post ~ a + strata(g)", "give the factor as a covariate"),
        ("post ~ a + cluster(g)", "take clusters="),
        ("post ~ a b", "'b' is not expected"),
        ("post ~ a + b # note", "'#' is not expected"),
        ("post ~ d$a", "'$' is not expected"),
        ("d$post ~ d$a", "name the column alone"),
        ("post ~ a.rolling(3).mean()", "a chain of methods goes inside I()"),
        ("post ~ C(g, base = 2)", "C takes no argument 'base' here; relevel()"),
        ("post ~ interaction(g, a > 5)", "can be added to the data as a column"),
        ("post ~ a %o% b", "'%o%' is not expected"),
        ("post ~ poly(a, 2)[, 1]", "'[' is not expected"),
        ("post ~ a ~ b", "'~' is not expected"),
        ("post ~ (a + b", "ends too early"),
        ("post ~ log(a", "ends too early"),
        ("~ a", "must look like"),
        ("post ~ a + (1 | g)", "no random intercepts"),
        ("post ~ a / 2", "2 is not a term"),
        ("post ~ a:1", "'1' has no terms"),
        ("post ~ a^0.5", "not 0.5"),
        ("post ~ a - 1", "needs an intercept"),
        ("post ~ 0 + a:g", "needs an intercept"),
        ("post ~ 0 + poly(a, 2) + log(b)", "needs an intercept"),
        ("post ~ a + a:g + g:factor(flag) - 1", "needs an intercept"),
        ("post ~ C(g, [[1], [0], [0]]) - 1", "needs an intercept"),
        ("post ~ 1", "no predictors"),
        ("post ~ a + post", "also on the right-hand side"),
        ("post ~ a:offset(b)", "offset(b) can only be added"),
        ("post ~ a + offset(1 / (count - 30))", "offset(1 / (count - 30)) has an infinite value"),
        ("post ~ I(1 / (count - 30))", "I(1 / (count - 30)) has an infinite value in rows 0, 5"),
        ("post ~ I(a - a[1])", "one row in R, and another in Python"),
        ("post ~ I(g == c('p', 'q'))", "use %in%"),
        ("post ~ I(g > 'p')", "only by =="),
        ("post ~ I(ordered(g) > 'z')", "'z' is not a level"),
        ("post ~ log(g)", "'log(g)' cannot be evaluated: text"),
        ("post ~ ifelse(flag, factor(g), 0)", "a factor's codes"),
        ("post ~ mean(a)", "'mean(a)' must have a value for each row"),
        ("post ~ poly(a, 2, coefs = 1)", "poly takes no argument 'coefs'"),
        ("post ~ poly(a, b, degree = 2)", "the arguments of poly do not fit"),
        ("post ~ poly(flag, 2)", "allow only 1"),
        ("post ~ ns(pmax(a, 7), 4)", "strictly between 7 and"),
        ("post ~ relevel(g, 'q')", "takes an unordered factor"),
        ("post ~ relevel(factor(g), 'z')", "one of the levels 'p', 'q', 'r'"),
        ("post ~ factor(a > 0)", "factor 'factor(a > 0)' is constant"),
        ("post ~ C(g, Treatment('z'))", "the contrasts of"),
        ("post ~ g + `g[T.q]`", "would be called 'g[T.q]'"),
        ("post ~ log(a) + `log(a)`", "would be called 'log(a)'"),
        ("g ~ a", "'g' is not numeric"),
        ("factor(flag) ~ a", "is not numeric"),
        ("cbind(post, pre) ~ a", "must be one column"),
    ],
)
def test_the_error_quotes_the_piece(formula, message):
    d = read_input("formulas").assign(**{"g[T.q]": np.arange(48), "log(a)": np.arange(48)})
    with pytest.raises(InputError, match=re.escape(message)):
        CAR.from_formula(formula, d)


def wide(n, p):
    return pd.DataFrame(np.random.default_rng(1).normal(size=(n, p + 1))).add_prefix("x")


def test_long_formulas_are_expanded():
    assert len(CAR.from_formula("x0 ~ .^4", wide(9, 20)).fit()) == 20 + 190 + 1140 + 4845
    data = wide(9, 3000)
    written_out = CAR.from_formula("x0 ~ " + " + ".join(data.columns[2:]), data).fit()
    assert_same_table(written_out.scores, CAR.from_formula("x0 ~ . - x1", data).fit().scores)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x0 ~ .^2", "crosses 600 terms with 600, and the limit is 250,000"),
        ("x0 ~ factor(x1):factor(x2):factor(x3)", "343,000 columns, and the limit is 200,000"),
        ("x0 ~ I(" + " + ".join(["x1"] * 3000) + ")", "too long"),
        ("x0 ~ I(x1 %in% 1:1e15)", "GB of memory"),
    ],
    ids=["terms", "columns", "depth", "sequence"],
)
def test_a_formula_past_a_limit_is_refused(formula, message):
    with pytest.raises(LimitError, match=message):
        CAR.from_formula(formula, wide(70, 600))
