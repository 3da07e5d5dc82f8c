"""The saddlepoint against every permutation, counted exactly or drawn a million times."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from pycare.fdr.saddlepoint import PermutationNull

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "counts": lambda rng, n: rng.poisson(0.7, n),
    "cases": lambda rng, n: np.arange(n) < n // 8,
    "sparse": lambda rng, n: (np.arange(n) < n // 6) + 0.1 * rng.normal(size=n),
}


def pvalues(y, x, correlations):
    columns = np.tile(x, (len(correlations), 1)).astype(float)
    return PermutationNull(y.astype(float)).pvalues(columns, correlations)


def assert_tails_of(shuffled, y, x, levels, rel):
    sizes = np.abs(shuffled)
    observed = np.quantile(sizes, 1 - np.array(levels), method="higher")
    chances = [np.mean(sizes >= size - 1e-6) for size in observed]
    signed = [shuffled[np.argmax(sizes == size)] for size in observed]
    assert pvalues(y, x, np.array(signed)) == pytest.approx(chances, rel=rel)


def test_every_permutation_of_six_cases_in_24_rows(rng):
    values, cases = stats.zscore([rng.lognormal(size=24), np.arange(24) < 6], axis=1)
    shuffled = values[list(combinations(range(24), 6))].sum(axis=1) * np.ptp(cases) / 24
    assert_tails_of(shuffled, cases, values, [0.01, 0.001, 0], rel=0.15)
    assert_tails_of(shuffled, values, cases, [0.01, 0.001], rel=0.15)


def test_a_million_permutations(rng):
    ys, xs = ({k: stats.zscore(make(rng, 40) + 0.0) for k, make in SHAPES.items()} for _ in "yx")
    orders = rng.permuted(np.tile(np.arange(40, dtype=np.int8), (10**6, 1)), axis=1)
    for y, x in [("skewed", "sparse"), ("counts", "skewed"), ("cases", "normal")]:
        shuffled = np.concatenate([ys[y][part] @ xs[x] / 40 for part in np.split(orders, 100)])
        # At 2e-4 the standard error of the permutations is itself 7%.
        assert_tails_of(shuffled, ys[y], xs[x], [1e-2, 1e-3, 2e-4], rel=0.21)


def subset_sums(values, size):
    """The chance of each sum of `size` of these whole numbers, by counting the subsets."""
    ways = np.zeros((size + 1, np.sort(values)[-size:].sum() + 1))
    ways[0, 0] = 1
    for value in values:
        ways[1:, value:] += ways[:-1, : ways.shape[1] - value].copy()
    return ways[size] / ways[size].sum()


@pytest.mark.parametrize(("n", "size", "mean"), [(500, 130, 2.5), (3000, 70, 1)])
def test_far_tails_are_those_of_counting_subsets(n, size, mean, rng):
    values, member = np.round(mean * rng.lognormal(size=n)).astype(int), np.arange(n) < size
    chances = subset_sums(values, size)
    excess = np.arange(len(chances)) - size * values.mean()
    tails = np.array([chances[np.abs(excess) >= abs(e)].sum() for e in excess])
    upper = np.flatnonzero((excess > 0) & (tails > 0))
    at = [upper[np.abs(np.log10(tails[upper]) + e).argmin()] for e in (3, 8, 14, 16, 50, 100)]
    correlations = excess[at] / n / values.std() / member.std()
    assert tails[at[-1]] < 1e-99
    np.testing.assert_allclose(pvalues(values, member, correlations), tails[at], rtol=0.2)
    np.testing.assert_allclose(pvalues(member, values, correlations), tails[at], rtol=0.2)


@pytest.mark.parametrize(("cases", "carriers"), [(20, 6), (20, 60), (100, 70)])
def test_two_binary_columns_get_the_hypergeometric_tails(cases, carriers):
    y, x, shared = np.arange(200) < cases, np.arange(200) < carriers, np.arange(71)
    chances = stats.hypergeom.pmf(shared, 200, cases, carriers)
    r = (shared / 200 - y.mean() * x.mean()) / y.std() / x.std()
    tails = np.array([chances[np.abs(r) >= abs(each) - 1e-12].sum() for each in r])
    tested = (chances > 0) & (tails < 0.02)
    np.testing.assert_allclose(pvalues(y, x, r[tested]), tails[tested], rtol=0.12)


@pytest.mark.parametrize("shape", ["normal", "skewed"])
def test_tiny_pvalues_stay_ordered_up_to_a_perfect_column(shape, rng):
    y = SHAPES[shape](rng, 100)
    found = pvalues(y, y, np.array([0.4, 0.6, 0.8, 0.9, 0.95, 0.99, 0.995, 0.999, 1]))
    assert (np.diff(found) < 0).all()
    assert 1e-158 < found[-1] < 1e-100  # one permutation has the chance 1.07e-158
