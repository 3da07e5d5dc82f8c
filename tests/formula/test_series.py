"""Formulas on a daily series, which has dates and gaps."""

import numpy as np
import pandas as pd
import pytest

from pycare import AssumptionWarning, InputError
from pycare.design.formula import design_from_formula
from tests.helpers import assert_close


@pytest.fixture
def d():
    y, a, b = np.random.default_rng(1).normal(size=(3, 30))
    a[[4, 11, 12]] = np.nan
    days = pd.date_range("2020-01-01", periods=30)
    return pd.DataFrame({"y": y, "a": a, "b": b, "day": days, "wait": days - days[0]})


@pytest.mark.filterwarnings("ignore::pycare.MissingDataWarning")
@pytest.mark.parametrize(
    "code",
    [
        "a.shift(1)",
        "a.diff()",
        "a.fillna(a.median())",
        "a.interpolate()",
        "a.isna()",
        "np.nan_to_num(a)",
        "a.rolling(3).mean()",
    ],
)
def test_a_method_that_reads_gaps_sees_every_row(d, code):
    expected = pd.Series(eval(code, {"a": d.a, "np": np})).dropna().astype(float)
    design = design_from_formula(f"y ~ I({code})", d, missing="drop")
    assert_close(design.data.x.to_numpy()[:, 0], expected.to_numpy())
    assert_close(design.data.y, d.y[expected.index].to_numpy())


@pytest.mark.parametrize("code", ["b.expanding().mean()", "b.groupby(b > 0).transform('mean')"])
def test_new_rows_do_not_get_the_fitted_rows_windows_or_groups(d, code):
    coding, new = design_from_formula(f"y ~ I({code})", d).schema.coding, d.assign(b=d.y)
    assert_close(coding.encode(new).to_numpy()[:, 0], eval(code, {"b": new.b}).to_numpy())


@pytest.mark.parametrize(
    "term", ["sin(2 * pi * as.numeric(day) / 7)", "I(wait > 14)", "scale(day - min(day) > 14)"]
)
def test_arithmetic_on_times_warns_of_their_unit(d, term):
    with pytest.warns(AssumptionWarning, match="counts seconds"):
        design_from_formula(f"y ~ {term}", d)


@pytest.mark.parametrize("term", ["scale({})", "ns({}, 3)", "poly(as.numeric({}), 2)"])
def test_a_curve_in_time_is_the_same_in_days(d, term):
    in_seconds = design_from_formula("y ~ " + term.format("day"), d)
    in_days = design_from_formula("y ~ " + term.format("t"), d.assign(t=np.arange(30)))
    assert_close(in_seconds.data.x.to_numpy(), in_days.data.x.to_numpy())


@pytest.mark.parametrize(
    "test", ['day == "2020-01-05"', 'day > "2020-01-05"', 'day %in% c("2020-01-05", "2020-01-06")']
)
def test_a_date_is_not_compared_with_text(d, test):
    with pytest.raises(InputError, match="a number or a date cannot be compared with '2020-01-05'"):
        design_from_formula(f"y ~ ifelse({test}, 0, b)", d)
