"""CAT with covariates, weights and segments, against least squares and scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from pycare import CAR, CAT, AssumptionWarning, ConstantColumnWarning, InputError
from pycare.cat.discriminant import Shrinkage
from pycare.cat.scores import cat_scores
from pycare.resampling.schemes import StratifiedFolds
from tests.helpers import assert_close, assert_same_table, labelled, words

UNSHRUNK = {"lambda_var": 0, "lambda_freqs": 0}


def study(sizes, p, seed=1):
    """Batches and ages that go with the classes, and move every column; and weights."""
    (labels, X), rng = labelled(seed, sizes, p), np.random.default_rng(seed)
    n = len(labels)
    batch = np.where(rng.random(n) < 0.4, labels, rng.integers(3, size=n))
    Z = pd.DataFrame({"batch": pd.Categorical(batch), "age": rng.normal(50 + 3 * labels, 5)})
    z = np.column_stack([batch == 1, batch == 2, Z["age"] / 10])
    return labels, X + z @ rng.normal(size=(3, p)), Z, z, rng.uniform(0.3, 3, n)


def least_squares(x, labels, z, w):
    """The classes' means at the covariates' means come first."""
    members = np.eye(labels.max() + 1)[labels]
    return sm.WLS(x, np.hstack([members, z - np.average(z, 0, w)]), w).fit()


@pytest.mark.parametrize("sizes", [(20, 13), (18, 12, 9)])
@pytest.mark.parametrize("weighted", [False, True])
def test_diagonal_scores_and_pvalues_are_those_of_least_squares(sizes, weighted):
    labels, X, Z, z, w = study(sizes, 12)
    w, k = w if weighted else np.ones(len(w)), len(sizes)
    model = CAT(labels, X, covariates=Z, weights=w if weighted else None)
    results = model.fit(diagonal=True, **UNSHRUNK)
    contrasts = np.hstack([np.eye(k) - np.bincount(labels, w) / w.sum(), np.zeros((k, 3))])
    fits = [least_squares(x, labels, z, w) for x in X.T]
    assert_close(results.scores, [fit.t_test(contrasts).tvalue for fit in fits])
    expected = np.array([fit.f_test(contrasts[1:]).pvalue for fit in fits])
    untouched = expected > 0.05  # smaller ones may get the permutations' tail
    assert untouched.sum() > 5
    assert_close(results.pvalues[untouched], expected[untouched])
    assert (results.pvalues >= expected * (1 - 1e-8)).all()


@pytest.mark.parametrize("p", [6, 60])
def test_the_scores_are_decorrelated_by_the_residuals_of_both(p):
    labels, X, Z, z, w = study((18, 12, 9), p)
    model = CAT(labels, X, covariates=Z, weights=w)
    cov = np.cov([least_squares(x, labels, z, w).resid for x in X.T], aweights=w)
    values, vectors = np.linalg.eigh(0.7 * cov / np.sqrt(np.outer(*[cov.diagonal()] * 2)))
    t = model.fit(diagonal=True, lambda_var=0).scores.to_numpy()
    expected = vectors / np.sqrt(values + 0.3) @ vectors.T @ t
    assert_close(model.fit(lambda_=0.3, lambda_var=0).scores, expected)


def test_the_classifier_is_lda_of_the_columns_less_the_covariates_part():
    labels, X, Z, z, _ = study((18, 12, 9), 5)
    counts = np.arange(39) % 3  # as weights, and as copies of the rows
    results = CAT(labels, X, covariates=Z, weights=counts).fit(lambda_=0, **UNSHRUNK)
    fit = pickle.loads(pickle.dumps(results.select("top", k=5).refit().remove_data()))
    slopes = np.array([least_squares(x, labels, z, counts).params[3:] for x in X.T])
    adjusted, rows = X - z @ slopes.T, np.repeat(np.arange(39), counts)
    lda = LinearDiscriminantAnalysis(solver="lsqr").fit(adjusted[rows], labels[rows])
    # scikit-learn divides the sums of squares by the rows, and not by the degrees of freedom.
    priors, ratio = np.log(lda.priors_), (26 - 6) / 26
    expected = np.exp(priors + ratio * (lda.decision_function(adjusted) - priors))
    expected /= expected.sum(axis=1, keepdims=True)
    assert_close(fit.predict_proba(X, covariates=Z), expected)
    assert (fit.predict(X, covariates=Z) == expected.argmax(axis=1)).all()
    inputs = np.column_stack([X[:, results.ranks.argsort()], z * [1, 1, 10]])
    by_table = np.exp(fit.alpha.to_numpy() + inputs @ fit.beta.to_numpy().T)
    assert_close(by_table / by_table.sum(axis=1, keepdims=True), expected)
    assert len(fit.plot().get_yticks()) == 5
    assert "overconfident" in words(fit)
    with pytest.raises(InputError, match="pass covariates="):
        fit.predict(X)


def test_a_classifier_of_no_columns_gives_the_frequencies():
    labels, X, Z, _, w = study((18, 12), 5)
    fit = CAT(labels, X, covariates=Z, weights=w).fit(**UNSHRUNK).select("top", k=0).refit()
    assert_close(fit.predict_proba(X, covariates=Z).iloc[0], np.bincount(labels, w) / w.sum())
    assert (fit.beta == 0).all(axis=None)


def test_the_frequencies_shrink_by_the_effective_number_of_rows():
    (labels, X), w = labelled(1, (30, 10), 4), np.tile([1.0, 3.0], 20)
    u, effective = np.average(labels, weights=w), w.sum() ** 2 / (w @ w)
    expected = u * (1 - u) / (effective - 1) / (u - 0.5) ** 2
    assert CAT(labels, X, weights=w).fit().lambda_freqs == pytest.approx(expected)


def test_cross_validation_adjusts_inside_each_training_set():
    labels, X, Z, _, w = study((22, 14, 12), 20)
    expected = np.empty((48, 3))
    for (counts,) in StratifiedFolds(labels, 3).counts(np.random.default_rng(5), 3):
        train = counts == 1
        model = CAT(labels[train], X[train], covariates=Z[train], weights=w[train])
        fit = model.fit(lambda_var=0).select("top", k=4).refit()
        expected[~train] = fit.predict_proba(X[~train], covariates=Z[~train])
    results = CAT(labels, X, covariates=Z, weights=w).fit(lambda_var=0)
    validation = results.cross_validate(4, folds=3, repeats=1, rng=5)
    assert_close(validation.predictions().filter(like="proba."), expected)


def test_batches_that_go_with_the_labels_make_no_discoveries():
    labels, X = labelled(1, (30, 24, 20), 300)
    batch = pd.Categorical(np.where(np.arange(74) % 4, labels, 2 - labels // 2))
    X[:, 3:40] += 4 * (batch == 1)[:, None]
    assert len(CAT(labels, X).fit(diagonal=True, lambda_var=0).select().names) > 30
    assert sorted(CAT(labels, X, covariates=batch).fit().select().names) == ["X1", "X2", "X3"]


def test_a_confounded_batch_is_named():
    labels, X, Z, _, _ = study((18, 12, 9), 5)
    Z["site"] = np.where(labels == 2, "far", np.where(np.arange(39) % 2, "near", "here"))
    with pytest.raises(InputError, match=r"covariate 'site' is confounded .* of class 2,"):
        CAT(labels, X, covariates=Z[["batch", "site", "age"]]).fit()
    with pytest.raises(InputError, match="every row of class 1 has weight 0"):
        CAT(labels, X, weights=labels != 1).fit()


def test_a_training_set_that_is_confounded_by_chance_scores_the_rest():
    labels, X = labelled(1, (18, 12, 9), 5)
    data = CAT(labels, X, covariates=labels == 2)._design.data
    scores = cat_scores(data, Shrinkage(0, 0, 0, diagonal=True), "entropy")
    fits = [sm.OLS(x, np.eye(3)[labels]).fit() for x in X.T]
    assert_close(scores.values[:, 0], [fit.t_test([1, -1, 0]).tvalue.item() for fit in fits])
    assert_close(scores.pvalues[3:], [fit.f_test([1, -1, 0]).pvalue for fit in fits[3:]])
    wholly = CAT(labels == 2, X, covariates=labels == 2)._design.data
    nothing = cat_scores(wholly, Shrinkage(), "entropy")
    assert not nothing.values.any()
    assert (nothing.pvalues == 1).all()


def test_a_column_that_the_covariates_explain_separates_nothing():
    labels, X, Z, z, _ = study((18, 12, 9), 5)
    X[:, 4] = z @ [0.3, 1, 7]
    with pytest.warns(ConstantColumnWarning, match="the covariates explain.*'X5'"):
        results = CAT(labels, X, covariates=Z).fit()
    assert results.importance["X5"] == 0
    assert np.isnan(results.pvalues["X5"])


@pytest.mark.parametrize("model", [CAR, CAT])
def test_the_summary_says_how_each_covariate_was_taken(model):
    labels, X, Z, _, _ = study((18, 12, 9), 5)
    Z = Z.assign(age=Z["age"].round(), sex=np.arange(39) % 2)
    text = words(model(labels, X, covariates=Z).fit())
    assert "'batch' as a factor of 3 levels; 'age', 'sex' by a slope" in text
    assert "whole numbers" not in text
    as_numbers = model(labels, X, covariates=Z.astype(int)).fit()
    for results in (as_numbers, as_numbers.select()):
        assert "Covariate 'batch' has only a few whole numbers" in words(results)


def test_segments_may_lack_a_class():
    labels, X, Z, _, w = study((40, 30, 30), 6)
    data = pd.DataFrame(X, columns=list("abcdef")).assign(y=np.array(list("pqr"))[labels], w=w, **Z)
    site = np.where((labels > 0) & (np.arange(100) % 2 == 1), "east", "west").astype(object)
    site[np.flatnonzero(labels == 0)[:8]] = "north"

    def fit(rows):
        return CAT.from_formula("y ~ .", data[rows], covariates=["batch", "age"], weights="w").fit()

    with pytest.warns(AssumptionWarning, match="'north' .* only one class"):
        segments = fit(site != "").by(site)
    for name in ("east", "west"):
        assert_same_table(segments[name].to_frame(), fit(site == name).to_frame())
        assert_close(segments.estimates[name].sort_index(), segments[name].importance)
    assert "'east': There is no row of class 'p'" in words(segments)
    of_class = segments.to_frame(metric="cat.p").set_index(["segment", "term"])["estimate"]
    assert of_class["east"].isna().all()
    assert_close(of_class["west"].sort_index(), segments["west"].scores["p"])


def test_a_wide_spread_in_the_batch_that_holds_both_classes_is_no_difference(rng):
    batch, labels = np.repeat([0, 1, 2], 20), np.r_[np.zeros(20), np.arange(20) % 2, np.ones(20)]
    X = rng.normal(size=(60, 1000)) * np.where(batch == 1, 3, 1)[:, None]
    results = CAT(labels, X, covariates=pd.Categorical(batch)).fit(diagonal=True, **UNSHRUNK)
    assert np.mean(results.scores[1].abs() > 3.25) > 0.02  # least squares' p-value of 0.002
    assert np.mean(results.pvalues < 0.002) < 0.006
