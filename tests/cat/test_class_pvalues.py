"""CAT's p-values against permutations, and the error rates of its rules."""

import numpy as np
import pytest
from scipy import stats

from pycare import CAT, InputError
from tests.helpers import assert_close, labelled

pytestmark = pytest.mark.filterwarnings("ignore::pycare.PycareWarning")
RULES = ("bh", "by", "qvalue", "lfdr", "fndr", "hc")


def one_factor(rng):
    return rng.normal(size=(60, 400)) + rng.normal(size=(60, 1)) * rng.uniform(0, 3, 400)


def sparse_counts(rng):
    return rng.poisson(np.exp(rng.normal(-2.5, 1.5, (60, 400)))).astype(float)


@pytest.mark.parametrize(("carriers", "shared"), [(5, 4), (12, 6), (30, 10)])
def test_a_binary_column_gets_the_exact_test_from_diagonal_scores(carriers, shared):
    is_case, x = np.arange(100) < 12, np.roll(np.arange(100) < carriers, 12 - shared)
    pvalue = CAT(is_case, x + 0.0).fit(diagonal=True).pvalues.item()
    assert pvalue == pytest.approx(stats.hypergeom.sf(shared - 1, 100, 12, carriers), rel=0.05)


def test_no_pvalue_is_below_that_of_the_best_permutation(rng):
    x = np.append([50, 60, 70], rng.normal(size=27))
    pvalue = CAT(np.arange(30) < 3, x).fit().pvalues.item()
    assert pvalue == pytest.approx(1 / 4060, rel=0.15)  # 30 choose 3


@pytest.mark.parametrize("sizes", [(25, 15), (20, 8, 12)])
def test_the_pvalues_are_the_anova_of_columns_decorrelated_without_labels(sizes):
    labels, X = labelled(1, sizes, 70)
    values, vectors = np.linalg.eigh(0.6 * np.corrcoef(X.T) + 0.4 * np.eye(70))
    decorrelated = stats.zscore(X) @ (vectors / np.sqrt(values) @ vectors.T)
    anova = stats.f_oneway(*(decorrelated[labels == k] for k in range(len(sizes)))).pvalue
    ours = CAT(labels, X).fit(lambda_=0.4).pvalues.to_numpy()
    assert_close(ours[anova > 0.05], anova[anova > 0.05])
    assert (ours >= anova * (1 - 1e-6)).all()


@pytest.mark.parametrize("make", [one_factor, sparse_counts])
@pytest.mark.parametrize("sizes", [(54, 6), (33, 15, 7, 5)])
def test_shuffled_labels_rarely_find_anything(make, sizes, rng):
    X, labels = make(rng), np.repeat(np.arange(len(sizes)), sizes)
    fits = [CAT(rng.permutation(labels), X).fit() for _ in range(30)]
    alarms = {rule: sum(bool(fit.select(rule).names) for fit in fits) for rule in RULES}
    assert max(alarms.values()) <= 4, alarms


@pytest.mark.parametrize("sizes", [(30, 30), (50, 10), (30, 18, 12)])
def test_every_rule_finds_a_few_true_columns(sizes, rng):
    X, labels = one_factor(rng), np.repeat(np.arange(len(sizes)), sizes)
    X[:, :3] += 3 * labels[:, None]
    results = CAT(labels, X).fit()
    for rule in RULES:
        assert {0, 1, 2} <= set(results.select(rule).positions), rule
    assert len(results.select().positions) <= 5


def test_a_lenient_rule_says_what_it_withheld(rng):
    selection = CAT(np.arange(60) % 2, one_factor(rng)).fit().select("hc")
    assert selection.names == []
    assert "cannot tell them from pure noise" in " ".join(str(selection.summary()).split())


@pytest.mark.parametrize("rule", ["aic", "cp", "bic", "ric"])
def test_the_penalised_rules_are_refused_by_name(rule):
    with pytest.raises(InputError, match=f"rule '{rule}' needs the R²"):
        CAT(*labelled(1, (20, 20), 4)).fit().select(rule)


@pytest.mark.parametrize("size", [8, 20])
def test_a_small_pvalue_is_the_larger_of_the_permutations_and_the_anova(size, rng):
    x, is_case = rng.exponential(size=40), np.arange(40) < size
    x[is_case] += 1
    x[0] += 2
    shuffled = rng.permuted(np.tile(x - x.mean(), (200_000, 1)), axis=1)
    chance = np.mean(np.abs(shuffled[:, :size].sum(axis=1)) >= abs((x - x.mean())[is_case].sum()))
    anova = stats.f_oneway(x[is_case], x[~is_case]).pvalue
    assert CAT(is_case, x).fit().pvalues.item() == pytest.approx(max(chance, anova), rel=0.25)


def test_diagonal_scores_get_the_plain_anova_and_the_frame_adjusts_it():
    labels, X = labelled(1, (20, 8, 12), 70)
    anova = stats.f_oneway(*(X[labels == k] for k in range(3))).pvalue
    frame = CAT(labels, X).fit(diagonal=True).to_frame()
    ours = frame["pvalue"][[f"X{j + 1}" for j in range(70)]].to_numpy()
    assert_close(ours[anova > 0.05], anova[anova > 0.05])
    assert_close(frame["pvalue_adj"], stats.false_discovery_control(frame["pvalue"]))


def test_one_discovery_opens_the_lenient_rules_and_hardly_lowers_eta0(rng):
    X, labels = one_factor(rng), np.arange(60) % 2
    X[:, 0] += 4 * labels
    results = CAT(labels, X).fit()
    assert results.select().positions == [0]
    assert 0 in results.select("hc").positions
    assert results.fdr().eta0 == pytest.approx(1 - 0.95 / 400)


def test_a_lone_discovery_has_a_small_local_fdr(rng):
    X, labels = one_factor(rng), np.arange(60) % 2
    X[:, 0] += 4 * labels
    results = CAT(labels, X).fit()
    rates, (p, *others) = results.fdr(), results.pvalues
    # The nulls' density over that of the mixture, whose other part lies wholly below p.
    assert rates.lfdr.iloc[0] == pytest.approx(rates.eta0 / (rates.eta0 + (1 - rates.eta0) / p))
    assert rates.lfdr.iloc[0] < 1e-3 < min(others)
    assert rates.lfdr.iloc[1:].min() > 0.9
