"""Clusters, out-of-fold predictions and the rule "cv", for CAR and CAT alike."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from pycare import CAR, CAT, DataUnavailableError, InputError
from pycare.car.fit import CARRecipe
from pycare.car.scores import ScoreSettings
from pycare.estimators import CARRegressor, CATClassifier
from pycare.resampling.schemes import ClusterSplits, Permutations
from tests.helpers import assert_close, labelled, problem, words


def replicated(seed, patients=24, p=150):
    """Three nearly equal rows for each patient, in any order, and labels that mean nothing."""
    rng = np.random.default_rng(seed)
    patient = rng.permutation(np.repeat(np.arange(patients), 3))
    X = rng.normal(size=(patients, p))[patient] + 0.3 * rng.normal(size=(len(patient), p))
    return patient % 2, X, patient


@pytest.mark.parametrize(("model", "chance"), [(CAR, 0.25), (CAT, 0.5)])
def test_replicates_do_not_predict_each_other(model, chance):
    labels, X, patient = replicated(1)
    results = model(labels, X).fit()
    leaky = results.cross_validate(50, repeats=2, rng=1)
    honest = results.cross_validate(50, repeats=2, rng=1, clusters=patient)
    assert leaky.to_frame().iloc[0, 0] < 0.3 * chance
    assert honest.to_frame().iloc[0, 0] > 0.7 * chance
    assert (honest.predictions().loc[1, "fold"].groupby(patient).nunique() == 1).all()


def test_folds_and_subsamples_of_clusters_are_balanced(rng):
    clusters = np.repeat(np.arange(60), rng.integers(1, 6, 60))
    codes = np.select([clusters < 5, clusters < 40], [2, 1], np.arange(len(clusters)) % 2)
    members = np.eye(3)[codes] / np.bincount(codes)
    tested = 1 - np.vstack(list(ClusterSplits.folds(clusters, codes, 5).counts(rng, 20)))
    assert (tested[:5].sum(axis=0) == 1).all()
    assert (tested @ members > 0).all()
    assert np.abs(tested @ members - 0.2)[:, :2].max() < 0.06
    assert len(np.unique(tested, axis=0)) == 20
    drawn = np.vstack(list(ClusterSplits.subsamples(clusters, codes, 0.7).counts(rng, 30)))
    assert np.abs(drawn @ members - 0.7)[:, :2].max() < 0.08
    assert 0.3 < drawn.mean(axis=0).min() <= drawn.mean(axis=0).max() < 1


def test_permutations_keep_to_batches_and_move_replicates_together(rng):
    patient = rng.permutation(np.repeat(np.arange(30), np.arange(30) % 4 + 1))
    y, batch = 1.0 * patient, patient % 3
    covariates = np.column_stack([batch == 1, batch == 2, rng.normal(size=len(y))])
    for clusters in (None, patient):
        rows = Permutations(y, covariates, clusters).draw(rng)
        assert (batch[rows] == batch).all()
        assert np.mean(y[rows] == y) < 0.3
    assert len(set(zip(patient, y[rows], strict=True))) == len(set(y[rows])) == 30


def test_permutations_swap_the_two_tissues_of_a_patient(rng):
    patient, tissue = np.repeat(np.arange(40), 4), np.tile([0.0, 0, 1, 1], 40)
    permuted = tissue[Permutations(tissue, None, patient).draw(rng)].reshape(40, 4)
    assert {tuple(row) for row in permuted} == {(0, 0, 1, 1), (1, 1, 0, 0)}


def test_many_binary_covariates_leave_something_to_permute(rng):
    y, covariates = rng.normal(size=100), rng.integers(2, size=(100, 12))
    assert np.mean(Permutations(y, covariates, None).draw(rng) == np.arange(100)) < 0.35


def test_a_permuted_response_has_the_precision_of_its_new_row(rng):
    w = np.tile([100.0, 1], 100)
    y = rng.normal(size=200) / np.sqrt(w)
    data = CAR(y, rng.normal(size=(200, 2)), weights=w)._design.data
    recipe = CARRecipe(ScoreSettings())
    (copies,) = recipe.with_permutations(data, Permutations(y, None, None), rng)
    scaled = np.sort(copies.y * np.sqrt(w)[:, None], axis=0)
    assert_close(scaled, np.tile(np.sort((y - np.average(y, weights=w)) * np.sqrt(w)), (40, 1)).T)


@pytest.mark.parametrize("model", [CAR, CAT])
def test_replicates_make_nothing_stable(model):
    labels, X, patient = replicated(1, 30, 40)
    X[:, 0] += 4 * labels
    results = model(labels, X).fit(diagonal=True)
    stable = results.stability(3, n_resamples=10, rng=1, clusters=patient)
    by_rows = results.stability(3, n_resamples=10, rng=1)
    assert stable.frequency["X1"] == 1
    assert stable.frequency[1:].max() <= stable.threshold
    assert stable.frequency[1:].max() < by_rows.frequency[1:].max()
    assert "Clusters: 30" in words(stable)


@pytest.mark.parametrize("sizes", [(25, 14), (20, 12, 10)])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_figures_are_scikit_learns_of_the_predictions(sizes, weighted, rng):
    labels, X = labelled(1, sizes, 10)
    w = rng.uniform(0.2, 3, len(X)) if weighted else np.ones(len(X))
    model = CAT(labels, X + rng.normal(0, 2, X.shape), weights=w if weighted else None)
    validation = model.fit().cross_validate([0, 4], folds=3, repeats=2, rng=1)

    def figures(fold):
        proba, truth = fold.filter(like="proba.").to_numpy(), fold["observed"]
        own = {"sample_weight": w[fold.index.get_level_values(1)]}
        scores = proba[:, 1] if len(sizes) == 2 else proba
        return [
            1 - metrics.accuracy_score(truth, fold["predicted"], **own),
            1 - metrics.balanced_accuracy_score(truth, fold["predicted"], **own),
            sum(
                metrics.brier_score_loss(truth == label, own_proba, **own)
                for label, own_proba in zip(np.unique(truth), proba.T, strict=True)
            ),
            metrics.roc_auc_score(truth, scores, multi_class="ovr", **own),
            metrics.log_loss(truth, proba, **own),
        ]

    frame = validation.to_frame()[["error", "balanced_error", "brier", "auc", "log_loss"]]
    for size in (0, 4):
        folds = validation.predictions(size).groupby(["repeat", "fold"])
        assert_close(frame.loc[size], np.mean([figures(fold) for _, fold in folds], axis=0))


def test_cars_predictions_are_those_of_a_refit_without_the_fold(rng):
    y, X = problem(1, 40, 6)
    data = pd.DataFrame(X, np.arange(40)[::-1] + 100, list("abcdez"))
    data = data.assign(y=y, w=np.arange(40) % 5, id=np.arange(40) // 2)

    def fit(rows):
        formula = "y ~ a + b + c + d + offset(e)"
        return CAR.from_formula(formula, rows, covariates="z", weights="w").fit()

    validation = fit(data).cross_validate([2, 3], repeats=2, rng=1, clusters="id")
    found, used = validation.predictions(2).loc[1], data[data["w"] > 0]
    assert found.index.equals(used.index)
    assert_close(found["observed"], used["y"])
    tested = found["fold"] == 3
    expected = fit(used[~tested]).select("top", k=2).refit().predict(used[tested])
    assert_close(found["predicted"][tested], expected)
    with pytest.raises(InputError, match="size 1 was not tried, only 2, 3"):
        validation.predictions(1)
    with pytest.raises(DataUnavailableError):
        validation.remove_data().predictions()


@pytest.mark.parametrize(("model", "estimator"), [(CAR, CARRegressor), (CAT, CATClassifier)])
def test_rule_cv_keeps_the_best_size(model, estimator, few_repeats):
    labels, X = np.arange(60) % 2, np.random.default_rng(1).normal(size=(60, 8))
    X[:, 2:5] += 1.5 * labels[:, None]
    results = model(labels, X).fit()
    selection, validation = results.select("cv"), results.cross_validate(repeats=2, rng=0)
    assert 1 < validation.best_size < 8
    assert selection.names == results.ordering[: validation.best_size]
    least = validation.to_frame().iloc[:, 0].min()
    assert f"{least:.3g}. That is optimistic" in words(selection.remove_data())
    assert estimator("cv").fit(X, labels).selected_.tolist() == selection.positions


def test_rule_cv_takes_as_many_folds_as_the_clusters_allow(few_repeats):
    labels, X, patient = replicated(1, 7, 2)
    assert "of 3 folds" in words(CAT(labels, X).fit().select("cv", clusters=patient))


def test_bad_clusters_are_refused():
    labels, X, patient = replicated(1, 7, 3)
    car, cat = CAR(labels, X).fit(), CAT(labels, X).fit()
    for call, message in [
        (lambda: cat.cross_validate(clusters=patient), "cluster of every class, but class 1 has 3"),
        (lambda: car.cross_validate(clusters=patient % 4), "pass folds=4"),
        (lambda: cat.stability(clusters=np.where(labels, -1, patient)), "hold every class"),
        (lambda: car.stability(clusters=np.zeros(21)), "in one cluster"),
        (lambda: car.select("bh", clusters=patient), "only for rule 'cv'"),
        (lambda: car.cross_validate(prescreen="cv"), "no prescreen"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
