"""Repeated K-fold cross-validation of the whole recipe: prescreen, rank, keep the top k, refit."""

from dataclasses import dataclass

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.car.cutoffs import Rule, cut
from pycare.car.nested import nested_predictions
from pycare.car.scores import Scores, car_scores
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.resampling.indices import fold_rows
from pycare.resampling.streams import Stream


@dataclass(frozen=True)
class Recipe:
    prescreen: Rule | None
    lambda_: float | None
    diagonal: bool
    lambda_var: float | None

    def rank(
        self, matrix: Matrix, y: FloatArray, weights: FloatArray | None
    ) -> tuple[IntArray, Scores | None]:
        """The columns that pass the prescreen, and their scores; None if no column passes."""
        columns = np.arange(matrix.shape[1])
        if self.prescreen is not None:
            marginal = car_scores(matrix, y, weights, lambda_=0.0, diagonal=True)
            columns = np.sort(cut(marginal, self.prescreen).kept)
            matrix = matrix.take(columns=columns)
        if not len(columns):
            return columns, None
        return columns, car_scores(matrix, y, weights, self.lambda_, self.diagonal)


def fold_losses(
    matrix: Matrix,
    y: FloatArray,
    weights: FloatArray | None,
    recipe: Recipe,
    sizes: IntArray,
    folds: int,
    repeats: int,
    stream: Stream,
) -> tuple[FloatArray, IntArray]:
    """Mean squared errors (repeats x folds x sizes), and how many columns each fold could use."""
    tests = (test for _ in range(repeats) for test in fold_rows(stream, len(y), folds))
    losses, available = [], []
    for test in progress(tests, "cross-validating", total=repeats * folds):
        train = np.delete(np.arange(len(y)), test)
        w_train, w_test = (None, None) if weights is None else (weights[train], weights[test])
        columns, scores = recipe.rank(matrix.take(rows=train), y[train], w_train)
        if scores is not None:
            columns = columns[scores.order[: np.count_nonzero(scores.varies)]]
        x = matrix.take(columns=columns[: sizes[-1]]).to_numpy()
        predicted = nested_predictions(
            x[train],
            y[train],
            w_train,
            x[test],
            np.minimum(sizes, len(columns)),
            recipe.lambda_,
            recipe.lambda_var,
        )
        losses.append(np.average((predicted - y[test, None]) ** 2, axis=0, weights=w_test))
        available.append(len(columns))
    return np.reshape(losses, (repeats, folds, len(sizes))), np.array(available)
