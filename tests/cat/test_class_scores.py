"""CAT scores and classifiers against their definitions, and on awkward input."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from statsmodels.multivariate.manova import MANOVA

import pycare
from pycare import CAR, CAT, InputError, catscore, sda, sda_ranking
from pycare.estimators import CATClassifier, CATSelector
from tests.helpers import assert_close, labelled, literal_cat

IRIS = pycare.datasets.load_iris()
SPECIES, FLOWERS = IRIS["Species"], IRIS.iloc[:, 1:]
UNSHRUNK = {"lambda_": 0, "lambda_var": 0, "lambda_freqs": 0}


@pytest.mark.parametrize(("sizes", "p"), [((20, 7), 5), ((9, 5, 6), 60), ((3000, 900, 1), 30)])
def test_the_scores_are_their_definition(sizes, p):
    labels, X = labelled(1, sizes, p)
    cat = CAT(labels, X).fit()
    assert_close(cat, literal_cat(X, labels, cat.lambda_, cat.lambda_var, cat.freqs))


def test_unshrunk_importance_sums_to_the_lawley_hotelling_trace():
    test = MANOVA.from_formula(
        "FLOWERS ~ SPECIES", {"FLOWERS": FLOWERS.to_numpy(), "SPECIES": SPECIES}
    )
    trace = test.mv_test()["SPECIES"]["stat"].loc["Hotelling-Lawley trace", "Value"]
    assert_close(catscore(FLOWERS, SPECIES, **UNSHRUNK).importance.sum(), 147 * trace)


def test_the_unshrunk_classifier_is_linear_discriminant_analysis():
    labels, X = labelled(2, (30, 12, 18), 5)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(X, labels).decision_function(X)
    priors = np.log(np.bincount(labels) / 60)
    odds = np.exp((theirs - priors) * 57 / 60 + priors)  # scikit-learn divides by n, not n - K
    fit = sda(X, labels, **UNSHRUNK)
    assert_close(fit.predict(X).posterior, odds / odds.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("p", [8, 200])
def test_an_offset_changes_nothing(p):
    labels, X = labelled(3, (14, 9, 8), p)
    X = np.round(X * 1024) / 1024  # so that adding the offset loses no digit
    plain, moved = CAT(labels, X).fit(), CAT(labels, X + 2**30).fit()
    assert_close(moved, plain)
    assert_close(np.log(moved.pvalues), np.log(plain.pvalues), 1e-6)


@pytest.mark.parametrize("sizes", [(25, 9, 16), (2000, 700)])
@pytest.mark.parametrize("store", [sparse.csr_array, lambda X: da.from_array(X, (999, 999))])
def test_containers_give_the_same(store, sizes):
    labels, X = labelled(4, sizes, 110_000 // sum(sizes))
    plain, stored = CAT(labels, X).fit(), CAT(labels, store(X)).fit()
    assert_close(stored.to_frame(), plain.to_frame())
    fits = (results.select("top", k=5).refit() for results in (stored, plain))
    assert_close(next(fits).predict_proba(store(X)), next(fits).predict_proba(X))


def test_gaps_take_their_columns_mean():
    labels, X = labelled(5, (12, 10), 40)
    X[0, 0] = X[3, 7] = np.nan
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    assert_close(CAT(labels, X, missing="mean").fit(), CAT(labels, filled).fit())
    with pytest.raises(InputError, match="'X1' has a missing value"):
        CAT(labels, np.tile(X, 200)).fit()


def test_the_classes_keep_a_factors_order_and_labels():
    levels = ["virginica", "unused", "setosa", "versicolor"]
    cat = CAT(pd.Categorical(SPECIES, levels), FLOWERS).fit()
    assert cat.scores.columns.tolist() == ["virginica", "setosa", "versicolor"]
    assert (cat.select().refit().predict(FLOWERS) != SPECIES).sum() == 3


def test_predict_matches_columns_by_name():
    fit = sda(FLOWERS, SPECIES)
    assert_close(fit.predict(FLOWERS.iloc[:, ::-1]).posterior, fit.predict(FLOWERS).posterior)
    with pytest.raises(InputError, match="lack the column 'Sepal.Length'"):
        fit.predict(FLOWERS.iloc[:, 1:])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (SPECIES.mask(SPECIES.index == 4), "'Species' has a missing value .* row 4"),
        (np.repeat([0, 1, np.inf], [74, 74, 2]), "an infinite value in rows 148, 149"),
        (["a"] * 150, "only one class"),
        (FLOWERS["Sepal.Length"], "looks like a measurement: use CAR"),
        (np.arange(150) ** 2 // 100, "looks like a measurement: use CAR"),
        ([f"id{i}" for i in range(150)], "150 classes need at least 152"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(InputError, match=message):
        catscore(FLOWERS, labels)


@pytest.mark.parametrize("p", [4, 50])
def test_a_constant_column_scores_0_and_changes_no_other(p):
    labels, X = labelled(6, (11, 9, 7), p)
    with pytest.warns(pycare.ConstantColumnWarning, match=f"X{p + 1}"):
        cat = catscore(np.column_stack([X, np.full(27, 0.1)]), labels)
    assert_close(cat, np.vstack([catscore(X, labels), np.zeros(3)]))
    assert cat.pvalues.isna().tolist() == [False] * p + [True]


def test_a_column_that_separates_the_classes_is_named_or_else_ranks_first():
    X = FLOWERS.assign(code=0.1 * SPECIES.factorize()[0])
    with pytest.raises(InputError, match="'code' is constant within every class .* separates"):
        catscore(X, SPECIES)
    classifier = CATClassifier("top", k=1).fit(X, SPECIES)
    assert (classifier.selected_.tolist(), classifier.score(X, SPECIES)) == ([4], 1)


@pytest.mark.parametrize("name", UNSHRUNK)
def test_an_intensity_outside_0_to_1_is_refused(name):
    with pytest.raises(InputError, match=name):
        catscore(FLOWERS, SPECIES, **{name: 1.5})


def test_units_matter_only_through_variance_shrinkage_which_warns():
    rescaled = FLOWERS * [1, 1, 1, 1e-3]
    with pytest.warns(pycare.ShrinkageWarning, match="Petal.Width.*lambda_var=0"):
        catscore(rescaled, SPECIES)
    assert_close(*(catscore(X, SPECIES, lambda_var=0) for X in (rescaled, FLOWERS)))


def test_car_points_to_cat():
    for call in (
        lambda: CAR(SPECIES, FLOWERS),
        lambda: CAR(SPECIES.to_numpy(), FLOWERS),
        lambda: CAR.from_formula("Species ~ .", IRIS),
        lambda: CAR.from_formula("factor(Species) ~ .", IRIS),
    ):
        with pytest.raises(InputError, match="use CAT"):
            call()


def test_sda_ranking_warns_of_its_null():
    labels, X = labelled(7, (15, 15), 300)
    with pytest.warns(pycare.FdrWarning, match="pure noise"):
        assert sorted(sda_ranking(X, labels)["idx"][:3]) == [0, 1, 2]


def test_a_change_to_x_is_noticed():
    labels, X = labelled(8, (10, 10), 50)
    cat = CAT(labels, X).fit()
    X[0, 0] += 1
    for later in (cat.summary, cat.cross_validate, cat.stability, cat.select("top", k=50).refit):
        with pytest.raises(pycare.DataUnavailableError, match="X1"):
            later()


def test_an_empty_selection_predicts_the_most_frequent_class():
    labels, X = labelled(9, (5, 25), 6)
    fit = CAT(labels, X).fit(lambda_freqs=0).select("top", k=0).refit()
    assert_close(fit.predict_proba(X[:1]), [[1 / 6, 5 / 6]])
    assert "most frequent class" in str(fit.summary())


def test_the_estimators_are_the_same_recipe():
    codes, X = labelled(10, (20, 12, 14), 80)
    labels = np.array(["a", "b", "c"])[codes]
    selection = CAT(labels, X).fit().select()
    assert CATSelector().fit(X, labels).selected_.tolist() == selection.positions != []
    classifier, refit = CATClassifier().fit(X, labels), selection.refit()
    assert_close(classifier.predict_proba(X), refit.predict_proba(X))
    linear = X @ classifier.coef_.T + classifier.intercept_
    assert classifier.classes_[linear.argmax(axis=1)].tolist() == refit.predict(X).tolist()
