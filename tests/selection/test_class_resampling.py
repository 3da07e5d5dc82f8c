"""Stratified cross-validation and stability."""

import numpy as np
import pytest
from sklearn import metrics

from pycare import CAT, InputError, catscore, sda
from pycare.resampling.schemes import StratifiedFolds, StratifiedSubsamples
from tests.helpers import assert_close, labelled


def test_the_schemes_keep_the_classes_shares(rng):
    codes = rng.permutation(np.repeat([0, 1, 2], [21, 9, 3]))
    members = codes[:, None] == np.arange(3)
    tested = 1 - np.vstack(list(StratifiedFolds(codes, 3).counts(rng, 6, 4)))
    assert (tested[:3].sum(axis=0) == 1).all()
    assert (tested @ members == [7, 3, 1]).all()
    assert (tested[:3] != tested[3:]).any()
    drawn = np.vstack(list(StratifiedSubsamples(codes, 1 / 3).counts(rng, 50)))
    assert (drawn @ members == [7, 3, 1]).all()
    assert drawn.any(axis=0).all()


def test_cross_validation_is_the_literal_loop():
    labels, X = labelled(1, (22, 11, 9), 30)
    losses = []
    for (counts,) in StratifiedFolds(labels, 3).counts(np.random.default_rng(5), 6):
        train, truth = counts == 1, labels[counts == 0]
        top = np.argsort(-catscore(X[train], labels[train]).importance.to_numpy())[:6]
        guess, posterior = sda(X[train][:, top], labels[train]).predict(X[~train][:, top])
        accuracies = metrics.accuracy_score, metrics.balanced_accuracy_score
        brier = ((posterior.to_numpy() - np.eye(3)[truth]) ** 2).sum() / len(truth)
        losses.append([*(1 - accuracy(truth, guess) for accuracy in accuracies), brier])
    frame = CAT(labels, X).fit().cross_validate([0, 6], folds=3, repeats=2, rng=5).to_frame()
    assert_close(frame.loc[6, ["error", "balanced_error", "brier"]], np.mean(losses, axis=0))
    assert_close(frame.loc[0, "balanced_error"], 2 / 3)


@pytest.mark.parametrize("prescreen", [None, 50, "bh"])
def test_noise_is_predicted_no_better_than_by_chance(prescreen, rng):
    results = CAT(np.arange(60) % 2, rng.normal(size=(60, 800))).fit()
    validation = results.cross_validate(10, prescreen=prescreen, repeats=2, rng=1)
    assert validation.to_frame()["error"].item() > 0.35


def test_too_small_a_class_is_named():
    with pytest.raises(InputError, match="class 1 has 3: pass folds=3"):
        CAT(*labelled(1, (20, 3), 4)).fit().cross_validate()


def test_stability_finds_the_true_columns_and_repeats():
    results = CAT(*labelled(2, (40, 30, 20), 60)).fit()
    first, second = (results.stability(3, n_resamples=12) for _ in range(2))
    assert sorted(first.names) == ["X1", "X2", "X3"]
    assert first.to_frame().equals(second.to_frame())
    assert first.threshold == second.threshold


def test_the_fits_options_hold_in_the_prescreen_the_ranks_and_the_classifier():
    labels, X = labelled(1, (22, 11, 9), 30)
    given, briers = {"lambda_": 0.05, "lambda_var": 0.9, "lambda_freqs": 0.8}, []
    for (counts,) in StratifiedFolds(labels, 3).counts(np.random.default_rng(5), 3):
        train, columns = counts == 1, np.arange(30)
        for diagonal, k in ((True, 12), (False, 6)):
            model = CAT(labels[train], X[train][:, columns])
            ranks = model.fit(diagonal=diagonal, ranking="max", **given).ranks
            columns = columns[ranks <= k]
        fit = sda(X[train][:, columns], labels[train], **given)
        posterior = fit.predict(X[~train][:, columns]).posterior.to_numpy()
        briers.append(((posterior - np.eye(3)[labels[~train]]) ** 2).sum(axis=1).mean())
    results = CAT(labels, X).fit(ranking="max", **given)
    validation = results.cross_validate(6, prescreen=12, folds=3, repeats=1, rng=5)
    assert_close(validation.to_frame().loc[6, "brier"], np.mean(briers))
    assert_close(results.select("top", k=6).refit().regularization, list(given.values()))


def test_stability_is_the_literal_loop():
    (labels, X), rng = labelled(2, (12, 10, 8), 12), np.random.default_rng(1)
    options = {"lambda_": 0.05, "lambda_var": 0, "ranking": "max"}

    def frequency(codes):
        drawn = np.vstack(list(StratifiedSubsamples(codes, 0.5).counts(rng, 4))) == 1
        return np.mean([CAT(codes[r], X[r]).fit(**options).ranks <= 2 for r in drawn], axis=0)

    observed = frequency(labels)
    in_noise = [frequency(rng.permutation(labels)).max() for _ in range(19)]
    stable = CAT(labels, X).fit(**options).stability(2, n_resamples=4, rng=1)
    assert_close(stable.frequency, observed)
    assert stable.threshold == max(in_noise)
