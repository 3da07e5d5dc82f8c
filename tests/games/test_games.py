"""Every way of sharing, on a value that supplies nothing but a table, against all orderings."""

from itertools import permutations

import numpy as np
import pytest

from pycare.games.pmvd import pmvd
from pycare.games.shapley import ExactShapley, SampledShapley
from pycare.games.value import Game, SubsetValue
from tests.helpers import assert_close

FREE = Game(((),) * 5)
BOUND = Game(((), (3, 4), (), (), ()))


class Tabled(SubsetValue):
    """Three weightings of arbitrary values: not monotone, and not 0 on the empty set."""

    n_weightings = 3

    def __init__(self, game):
        self.game, self.values = game, np.random.default_rng(1).normal(size=(32, 3))

    def of(self, members):
        for player, parents in enumerate(self.game.parents):
            assert members[members[:, player]][:, list(parents)].all()
        return self.values[members @ 2 ** np.arange(5)]


def orderings(value):
    """For each admissible ordering, the values along it and each player's gain."""
    for order in permutations(range(5)):
        if all(order.index(k) < order.index(j) for j in order for k in value.game.parents[j]):
            along = value.values[np.cumsum([0, *(2**j for j in order)])]
            yield along, np.diff(along, axis=0)[np.argsort(order)].T


def shapley(value):
    return np.mean([gains for _, gains in orderings(value)], axis=0)


@pytest.mark.parametrize("inner", [12, 2, 0])
@pytest.mark.parametrize("game", [FREE, BOUND])
def test_exact_shapley(game, inner, monkeypatch):
    monkeypatch.setattr("pycare.games.shapley._MAX_INNER", inner)
    monkeypatch.setattr("pycare.games.value._SUBSETS_AT_ONCE", 8)
    value = Tabled(game)
    assert (shapley(value) < 0).any()
    assert_close(ExactShapley(game)(value), shapley(value))


@pytest.mark.parametrize("game", [FREE, BOUND])
def test_sampled_shapley(game):
    value = Tabled(game)
    sampled, shares = SampledShapley.draw(value, seed=1, tolerance=0.1)
    assert np.linalg.norm(shares[0] - shapley(value)[0]) < 0.1
    assert_close(sampled(value)[:1], shares)


def test_first_last_and_totals():
    value, bits = Tabled(FREE), 2 ** np.arange(5)
    table = value.values
    assert_close(value.first(), (table[bits] - table[0]).T)
    assert_close(value.last(), (table[31] - table[31 - bits]).T)
    assert_close(value.totals(), np.c_[table[31], table[31] - table[0]])


def test_pmvd_weights_each_ordering_by_what_is_left_to_gain():
    value = Tabled(FREE)
    value.values += 10 * np.bitwise_count(np.arange(32))[:, None]
    along, gains = map(np.array, zip(*orderings(value), strict=True))
    weights = 1 / (along[:, -1:] - along[:, :-1]).prod(axis=1)[..., None]
    assert_close(pmvd(value), (weights * gains).sum(axis=0) / weights.sum(axis=0))


def test_the_table_holds_every_subset_by_its_mask(monkeypatch):
    monkeypatch.setattr("pycare.games.value._SUBSETS_AT_ONCE", 8)
    value = Tabled(FREE)
    assert_close(value.table(), value.values)
