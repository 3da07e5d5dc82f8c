"""The columns of RC's path, and the numbers in the causal summaries and plots."""

from itertools import permutations

import numpy as np
import pytest

from pycare import RC, causal_criterion
from r_reference.independent import loo_error, two_structures
from tests.helpers import assert_close, problem
from tests.reading import assert_printed, bars, table


def positions(results):
    return [int(name[1:]) - 1 for name in results.selected]


def test_the_paths_errors_mean_criteria_and_variance_ratios():
    y, X = problem(1, 30, 6)
    results = RC(y, X).fit(k=4, start="single")
    path, x = results.path, X[:, positions(results)]
    errors = [loo_error(x[:, :k], y) for k in range(5)]
    mean_c = [
        np.mean([two_structures(np.cov([x[:, i], x[:, j], y])) for i in range(j)])
        for j in (1, 2, 3)
    ]
    assert_close(path["loo_change"], np.diff(errors))
    assert_close(path["mean_c"].iloc[1:], mean_c)
    assert_close(path["variance_ratio"], x.var(axis=0) / y.var())
    assert_printed(table(results.summary())["var / var(y)"], x.var(axis=0) / y.var(), digits=3)


def test_the_pairs_margin_is_over_the_best_other_pair():
    y, X = problem(1, 30, 6)
    pairs = list(permutations(range(6), 2))
    errors = np.array([loo_error(X[:, pair], y) for pair in pairs])
    c = np.array(
        [two_structures(np.cov([X[:, given], X[:, judged], y])) for judged, given in pairs]
    )
    relevance, causal = ((v - v.min()) / np.ptp(v) for v in (-errors, c))
    score = 0.95 * relevance + 0.05 * causal
    best, reverse, rival = np.argsort(-score)[:3]
    assert pairs[reverse] == pairs[best][::-1]
    results = RC(y, X).fit(k=2, causal_weight=0.05)
    assert tuple(positions(results)) == pairs[best]
    assert_close(results.path["margin"], [score[best] - score[rival]] * 2)


def test_the_bars_are_the_two_weighted_terms():
    results = RC(*problem(1, 30, 6)).fit(k=4, causal_weight=0.3)
    ax = results.plot()
    assert_close(bars(ax, 0), 0.7 * results.path["relevance_term"])
    assert_close(bars(ax, 1), 0.3 * results.path["causal_term"])


def test_a_direction_needs_a_pvalue_of_five_percent():
    cov = [[1, 0, 0], [0, 1, 0.5], [0, 0.5, 2]]
    fits = [causal_criterion(cov=cov, nobs=n) for n in range(20, 45)]
    significant = [fit.pvalue <= 0.05 for fit in fits]
    assert set(significant) == {True, False}
    assert [fit.direction != "undetermined" for fit in fits] == significant


@pytest.mark.parametrize("alpha", [0.05, 0.3])
def test_the_summary_shows_the_interval_at_the_level_asked(alpha):
    y, X = problem(1, 40, 2)
    results = causal_criterion(*X.T, y, n_resamples=199, rng=1)
    shown = table(results.summary(alpha=alpha)).loc["C", ["lower", "upper"]]
    assert_printed(shown, results.conf_int(alpha), decimals=4)
