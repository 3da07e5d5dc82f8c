"""Python-style formulas give the columns of formulaic, under the same labels."""

import numpy as np
import pytest
from formulaic import model_matrix

from pycare import CAR, carscore
from r_reference.harness import read_input
from tests.helpers import assert_close

IN_FORMULAIC = [
    "np.log(a) + center(b) + standardize(pre) + exp10(yield_)",
    "C(g, Treatment('q')) * a",
    "C(g, Sum) + C(count > 20, contr.helmert):a + a",
    "C(g, contr.poly) + C(count // 15, levels=[2, 0, 1])",
    "C(g, {'first': [1, -1, 0], 'second': [0, 1, -1]})",
    "Q('a b') + I(a ** 2) + {a + b**2} + log(`a b`)",
    "poly(a, 2, raw=True) + poly(b, degree=2) + scale(pre, ddof=0):a",
    "bs(a, df=4) + bs(b, knots=[4, 5], degree=1) + cr(pre, df=3):a",
    "bs(a, df=5, include_intercept=True)",
    "np.where(a > 5, b, 0) + I(a * 3 % 2) + I(a // 2) + np.clip(a, 2, np.pi)",
    "I((a > 3) & (b > 5)) + I(a - a.mean()):b + I(a / len(a)) + I(b if True else a)",
    "hashed(g, levels=3):a",
    "(a + b + g) ** 2",
    "b + g:a + a",
]


@pytest.fixture
def d():
    data = read_input("formulas").rename(columns={"yield": "yield_"})
    return data.assign(**{"a b": data["a"] + data["b"] ** 2})


@pytest.mark.filterwarnings("ignore::pycare.ConstantColumnWarning")
@pytest.mark.parametrize("right", IN_FORMULAIC)
def test_the_columns_are_formulaics(d, right):
    columns = model_matrix(right, d, context={"len": len}).iloc[:, 1:].astype(float)
    expected = carscore(np.asarray(columns), d["post"])
    results = CAR.from_formula(f"post ~ {right}", d).fit()
    assert list(results.scores.index) == list(columns.columns)
    assert_close(results, expected)


@pytest.mark.parametrize(
    ("right", "labels"),
    [
        ("I(a^2) + log(a,2) + I(b*1.50)", ["I(a ** 2)", "log(a, 2)", "I(b * 1.5)"]),
        ('flag + I(g=="q")', ["flag", "I(g == 'q')"]),
        ("as.factor(flag)", ["factor(flag)[T.1]"]),
        ("factor(a > 5)", ["factor(a > 5)[T.True]"]),
        ("factor(g, Treatment('r'))", [f"factor(g, Treatment('r'))[T.{x}]" for x in "pq"]),
        ("np.log(a^2 // 1 + 1)", ["np.log(a ** 2 // 1 + 1)"]),
    ],
)
def test_labels_are_in_pythons_spelling(d, right, labels):
    assert list(CAR.from_formula(f"post ~ {right}", d).fit(lambda_=0).scores.index) == labels
