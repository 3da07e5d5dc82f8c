"""A count may be any whole number, also a float, which is what R users write."""

import numpy as np
import pytest

import pycare
from pycare import CAR, RC, InputError, RSeed, baselines, datasets
from pycare.core.options import check_count
from pycare.estimators import CARSelector, RCSelector

CALLS = {
    "seed": lambda y, X, k: RSeed(k).stream().random(2),
    "rng": lambda y, X, k: datasets.make_setup1(10 * k, rng=k).data,
    "b": lambda y, X, k: pycare.boot_relimp(y, X, b=20 * k, rng=1).summary(),
    "top and digits": lambda y, X, k: CAR(y, X).fit().summary(top=k, digits=k),
    "top of a plot": lambda y, X, k: CAR(y, X).fit().plot(top=k).get_yticklabels(),
    "k": lambda y, X, k: CAR(y, X).fit().select("top", k=k).summary(),
    "k of RC": lambda y, X, k: RC(y, X / X.std()).fit(k=k).summary(),
    "k of mrmr": lambda y, X, k: baselines.mrmr(y, X, k),
    "k of estimators": lambda y, X, k: [
        each.fit(X / X.std(), y).selected_ for each in (CARSelector("top", k=k), RCSelector(k))
    ],
    "numpred": lambda y, X, k: pycare.make_predlist(list(X), [k]),
    "stability": lambda y, X, k: CAR(y, X).fit().stability(k, n_resamples=k, rng=1).summary(),
    "cross_validate": lambda y, X, k: (
        CAR(y, X).fit().cross_validate([k], prescreen=k, folds=k, repeats=k, rng=1).summary()
    ),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.filterwarnings("ignore::pycare.PycareWarning")
def test_a_whole_float_does_what_the_integer_does(y, X, name):
    assert str(CALLS[name](y, X, 3.0)) == str(CALLS[name](y, X, 3))


def test_the_rows_of_a_header_can_be_floats(tmp_path):
    (tmp_path / "data.csv").write_text("title\na,b\nfirst,second\n1,2\n3,4\n")
    table = pycare.read_table(tmp_path / "data.csv", skip_rows=1.0, header_rows=2.0)
    assert table.to_dict("list") == {"a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize("value", [1e3, np.float32(1000), np.int16(1000)])
def test_a_count_becomes_an_int(value):
    assert repr(check_count("b", value)) == "1000"


@pytest.mark.parametrize("value", [2.5, 0.0, 11.0, np.nan, np.inf, True, "3"])
def test_what_is_no_count_in_the_range_is_refused(value):
    with pytest.raises(InputError, match="b must be a whole number from 1 to 10"):
        check_count("b", value, most=10)
