"""Rows, masks and levels keep their meaning in every kind of container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pycare
from pycare import CAR, AssumptionWarning, InputError
from r_reference.harness import read_input
from tests.helpers import assert_close, problem


@pytest.fixture
def d():
    return read_input("formulas")


def refit(formula, d):
    return CAR.from_formula(formula, d).fit(lambda_=0).select("top", k=2).refit()


@pytest.mark.parametrize("column", [pd.Series.copy, pd.Series.to_dict])
def test_a_dict_of_labelled_columns_must_be_aligned(d, column):
    a, b = d["a"], d["b"]
    with pytest.raises(InputError, match="y and X are not aligned"):
        CAR(d["post"], {"a": column(a[::-1]), "b": column(b[::-1])})
    with pytest.raises(InputError, match="column 'b' and column 'a' are not aligned"):
        CAR(d["post"].to_numpy(), {"a": column(a), "b": column(b[::-1])})
    fit = CAR(d["post"][::-1], {"a": column(a[::-1]), "b": b[::-1].to_numpy()}).fit(lambda_=0)
    assert fit.rsquared == pytest.approx(CAR(d["post"], d[["a", "b"]]).fit(lambda_=0).rsquared)


@pytest.mark.parametrize("formula", ["post ~ log(a) + b", "post ~ a + a:b", "post ~ g"])
def test_unnamed_values_for_derived_columns_get_a_warning(d, formula):
    with pytest.warns(AssumptionWarning, match="no names, so their values are taken for"):
        refit(formula, d).predict([[1, 1]])


def test_unnamed_values_for_bare_variables_get_none(d):
    fit = refit("post ~ a + b", d)
    assert_close(fit.predict([[2, 5]]), fit.predict({"a": 2, "b": 5}))


@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda x: {"a": x[:, 0], "b": x[:, 1]},
        lambda x: x.view([("a", float), ("b", float)]).ravel(),
    ],
)
def test_masked_values_are_missing(container):
    y, X = problem(1, 20, 2)
    masked = np.ma.array(X, mask=np.arange(40).reshape(20, 2) == 1)
    fit = CAR(y, container(masked), missing="drop").fit()
    assert_close(fit.scores, CAR(y[1:], X[1:]).fit().scores)


def test_a_masked_row_is_not_predicted_from_what_it_hides(d):
    with pytest.raises(InputError, match="missing"):
        refit("post ~ a + b", d).predict(np.ma.array([2, 5], mask=[True, False]))


def test_a_column_named_like_a_dummy_is_refused(d):
    with pytest.raises(InputError, match=r"two columns .* 'g\[T.q\]'"):
        pycare.RelativeImportance(d["post"], d[["g", "a"]].rename(columns={"a": "g[T.q]"}))


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.from_pandas,
        lambda x: pa.Table.from_pandas(x).to_pandas(types_mapper=pd.ArrowDtype),
        lambda x: pa.Table.from_pandas(x).to_pandas(types_mapper=pd.ArrowDtype)["g"],
        lambda x: pl.DataFrame({"g": x["g"].tolist()}, schema={"g": pl.Enum(["r", "p", "q"])}),
        lambda x: {"g": pl.Series(x["g"].tolist(), dtype=pl.Enum(["r", "p", "q"]))},
    ],
)
def test_declared_levels_keep_their_order(d, convert):
    X = d[["g"]].astype(pd.CategoricalDtype(["r", "p", "q"]))
    scores = CAR(d["post"].to_numpy(), convert(X)).fit().scores
    assert scores.index.tolist() == ["g[T.p]", "g[T.q]"]
    assert_close(scores, CAR(d["post"], X).fit().scores)


def test_decorrelate_notices_that_rows_changed_sign():
    y, X = problem(1, 12, 40)
    fit, new = CAR(y, X).fit(), X[:2].copy()
    X[:3] *= -1
    with pytest.raises(pycare.DataUnavailableError, match="X has changed"):
        fit.decorrelate(new)


def test_the_criterion_follows_the_state_of_a_generator(d):
    def limits(rng):
        found = pycare.causal_criterion(d["a"], d["b"], d["post"], n_resamples=200, rng=rng)
        return found.conf_int().tolist()

    rng = np.random.default_rng(1)
    start = rng.bit_generator.state
    first, second = limits(rng), limits(rng)
    rng.bit_generator.state = start
    assert limits(rng) == first == limits(1) != second
