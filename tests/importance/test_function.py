"""A user's function as the measure."""

import pickle

import numpy as np
import pytest

from pycare import InputError, LimitError, RelativeImportance
from r_reference.independent import shapley
from tests.helpers import assert_close


def erratic(terms):
    """Neither monotone nor 0 for the empty set."""
    return 5 + np.sin(sum(map(ord, "".join(terms))))


def test_each_subset_is_asked_for_once_in_the_order_of_the_terms():
    calls = []

    def value(terms):
        calls.append(terms)
        return erratic(terms)

    terms = ["b", "a:b", "a", "c"]
    results = RelativeImportance.from_function(value, terms).fit(["lmg", "first", "last"])
    assert len(calls) == len(set(calls)) == 16
    assert {(), tuple(terms)} < set(calls)
    assert_close(results.importance["lmg"], list(shapley(erratic, terms).values()))
    assert (results.rsquared, results.nobs) == (erratic(terms), None)
    assert pickle.loads(pickle.dumps(results)).importance.equals(results.importance)
    assert "%" not in results.plot(metric="lmg").get_title("left")


def test_always_and_groups():
    model = RelativeImportance.from_function(
        erratic, list("abcd"), always="b", groups={"ad": ["d", "a"]}
    )
    expected = shapley(lambda terms: erratic(["b", *terms]), ["ad", "c"])
    assert model.fit().importance["lmg"].to_dict() == pytest.approx(expected)


def test_many_terms_are_refused_before_any_call_or_sampled(monkeypatch):
    with pytest.raises(LimitError, match="sampled"):
        RelativeImportance.from_function(pytest.fail, range(21)).fit()
    monkeypatch.setattr("pycare.games.shapley._MIN_BLOCKS", 2)
    sampled = RelativeImportance.from_function(sum, range(70)).fit(method="sampled", rng=1)
    assert_close(sampled.importance["lmg"], np.arange(70))


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, "0.5", [0.5]])
def test_anything_but_a_finite_number_names_the_subset(bad):
    model = RelativeImportance.from_function(
        lambda terms: bad if terms == ("b",) else 1, ["a", "b"]
    )
    with pytest.raises(InputError, match=r"for the terms \('b',\)"):
        model.fit()


def test_the_functions_own_error_passes_through():
    with pytest.raises(ZeroDivisionError) as caught:
        RelativeImportance.from_function(lambda terms: 1 / len(terms), ["a", "b"]).fit()
    assert caught.value.__notes__ == ["The function was given the terms ()."]


def test_refusals():
    model = RelativeImportance.from_function(len, ["a", "b"])
    refused = {
        "takes no measure": lambda: model.fit(measure="r2"),
        "no bootstrap": lambda: model.fit().bootstrap(),
        "no metric 'car'": lambda: model.fit("car"),
        "'a' twice": lambda: RelativeImportance.from_function(len, ["a", "a"]),
        "no terms": lambda: RelativeImportance.from_function(len, []),
        "must be a function": lambda: RelativeImportance.from_function(["a"], len),
    }
    for message, attempt in refused.items():
        with pytest.raises(InputError, match=message):
            attempt()


def test_terms_may_be_tuples():
    terms = [("a", 1), ("b", 2), ("c", 3)]

    def value(chosen):
        return sum(number for _, number in chosen)

    results = RelativeImportance.from_function(value, terms).fit()
    assert results.importance["lmg"].to_dict() == pytest.approx({term: term[1] for term in terms})
    assert results.dominance().to_frame()["dominant"].tolist() == [terms[1], terms[2], terms[2]]
    assert "('c', 3)" in str(results.commonality().summary())
    model = RelativeImportance.from_function(value, terms, always=terms[0], groups={"g": terms[1:]})
    assert model.fit().importance["lmg"].to_dict() == {"g": 5}
