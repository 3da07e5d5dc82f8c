"""The criterion C, the RC selection, and the paper's comparators."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pycare import (
    RC,
    AssumptionWarning,
    InputError,
    RankWarning,
    RSeed,
    baselines,
    causal_criterion,
)
from pycare.datasets import make_network
from r_reference.harness import read_input
from r_reference.independent import loo_error, two_structures
from tests.helpers import assert_close, problem, seeds

coefficients = st.floats(0.2, 1.5) | st.floats(-1.5, -0.2)


@pytest.fixture
def network():
    d = read_input("causal")
    return d.pop("y"), d


def collider(rng, n, b2=0.8):
    x1, noise2, noise3 = rng.normal(size=(3, n))
    x2 = 0.5 * x1 + noise2
    return x1, x2, 0.6 * x1 + b2 * x2 + noise3


@pytest.mark.filterwarnings("ignore::pycare.AssumptionWarning")
@given(coefficients, coefficients, coefficients)
def test_the_papers_closed_forms(b1, b2, b3):
    a, c = b2**2, 1 / (b2**2 + b3**2 + 1) ** 2
    equations = {
        6: ([[0, 0, 0], [b1, 0, 0], [b3, b2, 0]], a**2 * (a + 2) / (a + 1) ** 2),
        9: ([[0, 0, 0], [b1, 0, b2], [b3, 0, 0]], -(a**2) * (a + 2) / (a + 1) ** 2),
        12: ([[0, 0, b3], [b1, 0, b2], [0, 0, 0]], a * (c - 1)),
        18: ([[0, b1, 0], [0, 0, 0], [b3, b2, 0]], a - a / (b1**2 + a + 1) ** 2),
        22: (
            [[0, b1, b3], [0, 0, b2], [0, 0, 0]],
            (b2 - b1 * b3) ** 2 * (c - 1 / (b1**2 + 1) ** 2),
        ),
    }
    for number, (edges, expected) in equations.items():
        total = np.linalg.inv(np.eye(3) - edges)
        assert causal_criterion(cov=total @ total.T).statistic == pytest.approx(
            expected, abs=1e-12
        ), number


@given(seeds)
def test_the_literal_definition_from_rows_and_from_their_covariance(seed):
    columns = collider(np.random.default_rng(seed), 30)
    rows, summary = causal_criterion(*columns), causal_criterion(cov=np.cov(columns), nobs=30)
    assert_close([rows.statistic, summary.statistic], [two_structures(np.cov(columns))] * 2)
    assert_close(summary.pvalue, rows.pvalue)


def test_the_pvalue_is_the_larger_of_two_correlation_tests(rng):
    x1, x2, x3 = collider(rng, 60)
    e2, e3 = (x - np.polyval(np.polyfit(x1, x, 1), x1) for x in (x2, x3))
    r = np.array([np.corrcoef(e2, e3)[0, 1], np.corrcoef(e2 + e3, e2 - e3)[0, 1]])
    expected = 2 * stats.t.sf(abs(r) * np.sqrt(57 / (1 - r**2)), 57)
    assert_close(causal_criterion(x1, x2, x3).pvalue, expected.max())


def test_directions(rng):
    x1, x2, x3 = collider(rng, 2000)
    cause, effect = pd.Series(x2, name="cause"), pd.Series(x3, name="effect")
    assert causal_criterion(x1, cause, effect).direction == "cause -> effect"
    assert causal_criterion(x1, effect, cause).direction == "cause -> effect"
    x1, x2, x3 = collider(rng, 2000, b2=0)
    assert causal_criterion(x1, x2, 3 * x3).direction == "undetermined"


def test_the_interval_is_the_percentile_bootstrap(rng):
    columns = np.array(collider(rng, 40))
    resamples = RSeed(1).stream().integers(40, size=(40, 199)).T
    expected = np.sort([two_structures(np.cov(columns[:, rows])) for rows in resamples])[[4, 194]]
    assert_close(causal_criterion(*columns, n_resamples=199, rng=RSeed(1)).conf_int(), expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a, b, c: (a, 2 * a, c), "collinear"),
        (lambda a, b, c: (a, b, 0 * c), "'x3' is constant"),
        (lambda a, b, c: (a, b[1:], c), "x2 has 9 rows"),
        (lambda a, b, c: (a, b * np.nan, c), "'x2' has a missing"),
        (lambda a, b, c: (a[:3], b[:3], c[:3]), "rows"),
        (lambda a, b, c: (np.cov([a, b, c]),), "cov="),
    ],
)
def test_bad_triplets(rng, spoil, message):
    with pytest.raises(InputError, match=message):
        causal_criterion(*spoil(*collider(rng, 10)))


@given(seeds, st.sampled_from([0, 0.3, 1]))
def test_each_step_is_equation_14(seed, weight):
    y, X = problem(seed, 25, 9)
    results = RC(y, X).fit(k=5, causal_weight=weight, start="single")
    path, chosen = results.path, [int(name[1:]) - 1 for name in results.selected]
    for d in range(1, 5):
        rest = [j for j in range(9) if j not in chosen[:d]]
        errors = np.array([loo_error(X[:, [*chosen[:d], j]], y) for j in rest])
        c = np.array(
            [[two_structures(np.cov([X[:, i], X[:, j], y])) for j in rest] for i in chosen[:d]]
        )
        terms = [(v - v.min()) / np.ptp(v) for v in (-errors, c.mean(axis=0))]
        score = (1 - weight) * terms[0] + weight * terms[1]
        second, best = np.argsort(score)[-2:]
        row = path.iloc[d]
        assert (rest[best], f"X{rest[second] + 1}") == (chosen[d], row["runner_up"])
        assert_close(
            row[["loo_mse", "score", "margin"]],
            [errors[best], score[best], score[best] - score[second]],
        )
        assert_close(results.criteria.iloc[:d, d], c[:, best])


def test_order_shift_and_a_common_unit_do_not_matter(network):
    y, X = network
    moved = RC((y + 1e6) * 1e-9, (X.iloc[:, ::-1] - 1e6) * 1e-9).fit()
    assert moved.selected == RC(y, X).fit().selected


def test_the_pair_search_can_be_chosen_and_is_reported():
    y, X = problem(1, 30, 130)
    assert "exhaustive" in str(RC(y, X).fit(k=2).summary())
    screened = RC(y, X).fit(k=2, pair_search="screened")
    assert "screened to 100" in str(screened.summary())
    top = np.sort(np.argsort(-abs(np.corrcoef(y, X.T)[0, 1:]))[:100])
    among = RC(y, pd.DataFrame(X[:, top], columns=[f"X{j + 1}" for j in top])).fit(k=2)
    pd.testing.assert_frame_equal(screened.path, among.path, rtol=1e-10, atol=1e-12)
    assert "screened" in str(RC(*problem(1, 20, 1001)).fit(k=2).summary())


def test_a_useless_member_of_the_pair_is_flagged():
    outcomes = set()
    for seed in range(10):
        network = make_network(100, 60, exponent=2.2, rng=seed)
        X = network.data
        y = X.pop(network.edges["child"].iloc[-1])
        results = RC(y, X).fit(k=2)
        pair, y = results.selected, y.to_numpy()
        idle = [a for a, b in (pair, pair[::-1]) if loo_error(X[[b]], y) <= loo_error(X[pair], y)]
        assert set(results.flagged) == set(idle)
        assert ("adds no relevance" in " ".join(str(results.summary()).split())) == bool(idle)
        outcomes.add(bool(idle))
    assert outcomes == {True, False}


def test_standardised_data_warn(network):
    y, X = network
    with pytest.warns(AssumptionWarning, match="standardised"):
        assert "standardised" in str(RC(y, X / X.std()).fit().summary())
    with pytest.warns(AssumptionWarning, match="standardised"):
        causal_criterion(cov=X.iloc[:, :3].corr())


def test_unusable_candidates_are_skipped_by_name(network):
    y, X = network
    X = X.assign(copy=2 * X["child1"], lone=np.arange(60) == 0)
    with pytest.warns(RankWarning, match="skipped"):
        text = str(RC(y, X).fit(k=7, causal_weight=0).summary())
    assert "Skipped (leverage 1): 'lone'" in text
    assert "Skipped (collinear): 'copy'" in text
    with pytest.raises(InputError, match="only 7 columns can be selected"):
        RC(y, X).fit(k=8)


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ({}, {"k": 8}, "at most 7"),
        ({}, {"k": 0}, "k must be"),
        ({}, {"causal_weight": 1.1}, "causal_weight"),
        ({}, {"start": "best"}, "start"),
        ({"flat": 2.0}, {"k": 8}, "'flat' had to be skipped .constant"),
        (
            {"leak": lambda _: 3 * read_input("causal")["y"]},
            {},
            "'leak' is collinear with the response",
        ),
    ],
)
def test_bad_selections(network, extra, options, message):
    with pytest.raises(InputError, match=message):
        RC(network[0], network[1].assign(**extra)).fit(**options)


def test_stability_counts_selections_in_subsamples(network):
    (y, X), stream = network, RSeed(1).stream()
    subsamples = [stream.choice(60, 48, replace=False) for _ in range(10)]
    chosen = pd.Series([RC(y.iloc[rows], X.iloc[rows]).fit(k=3).selected for rows in subsamples])
    frequency = RC(y, X).fit(k=3).stability(10, rng=RSeed(1))
    assert frequency[frequency > 0].to_dict() == (chosen.explode().value_counts() / 10).to_dict()


def test_baselines_on_a_known_graph(rng):
    a, b, *noise = rng.normal(size=(7, 3000))
    y = 0.8 * a + 0.6 * b + noise[0]
    child = 1.2 * y + 0.8 * noise[1] + noise[2]
    X = {
        "a": a,
        "b": b,
        "child": child,
        "spouse": noise[1],
        "grandchild": child + noise[3],
        "idle": noise[4],
    }
    assert set(baselines.iamb(y, X)) == {"a", "b", "child", "spouse"}
    assert set(baselines.iamb(y, X, smaller_variance=True)) == {"a", "b"}


@given(seeds)
def test_the_filters_follow_their_definitions(seed):
    y, X = problem(seed, 40, 8)

    def entropy(*columns):
        return np.linalg.slogdet(np.atleast_2d(np.cov(columns)))[1] / 2

    def shared(u, v):
        return entropy(u) + entropy(v) - entropy(u, v)

    def interaction(u, v):
        return shared(u, v) - (entropy(u, y) + entropy(v, y) - entropy(u, v, y) - entropy(y))

    for method, penalty in ((baselines.mrmr, shared), (baselines.mimr, interaction)):
        chosen = []
        for _ in range(4):
            score = {
                j: shared(X[:, j], y) - np.mean([penalty(X[:, i], X[:, j]) for i in chosen] or 0)
                for j in range(8)
                if j not in chosen
            }
            chosen.append(max(score, key=score.get))
        assert method(y, X, 4) == [f"X{j + 1}" for j in chosen]


def test_standardising_and_then_dropping_a_row_still_warns(swiss):
    with pytest.warns(AssumptionWarning, match="standardised"):
        RC.from_formula("Fertility ~ .", ((swiss - swiss.mean()) / swiss.std())[1:]).fit(2)
