"""A CAR result stands where R has a vector of scores."""

import operator
import pickle

import numpy as np
import pandas as pd
import pytest

import pycare

NAMES = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
]


@pytest.fixture
def car(X, y):
    return pycare.carscore(X, y)


@pytest.mark.parametrize("name", NAMES)
def test_operators_act_on_the_scores(car, name):
    operation, scores = getattr(operator, name), car.scores
    for other in (2, np.float64(2), np.arange(1.0, 6), scores * 0 + 2):
        pd.testing.assert_series_equal(operation(car, other), operation(scores, other))
        pd.testing.assert_series_equal(operation(other, car), operation(other, scores))
    pd.testing.assert_series_equal(operation(car, car), operation(scores, scores))


def test_labels_are_matched_on_either_side(car):
    backwards = car.scores[::-1]
    assert (backwards - car).tolist() == (car - backwards).tolist() == [0] * 5
    assert car @ backwards == pytest.approx(car.rsquared)


def test_a_result_is_still_a_key_and_pickles(car):
    assert {car: "kept"}[car] == "kept"
    assert car in [None, "text", car]
    assert (pickle.loads(pickle.dumps(car)) == +car).all()
