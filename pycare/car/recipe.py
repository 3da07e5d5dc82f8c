"""What cross-validation and the estimators do with a training set: rank by CAR score, and refit."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pycare.car.nested import nested_predictions
from pycare.car.scores import Scores, car_scores
from pycare.core.types import FloatArray, IntArray
from pycare.selection.crossval import Recipe
from pycare.shrinkage.observations import Observations


@dataclass(frozen=True)
class CARRecipe(Recipe):
    method: ClassVar = "CAR"
    measures: ClassVar = {"mse": "mean squared error"}

    lambda_: float | None
    diagonal: bool
    lambda_var: float | None

    def score(self, data: Observations, *, marginal: bool) -> Scores:
        if marginal:
            return car_scores(data, lambda_=0.0, diagonal=True)
        return car_scores(data, self.lambda_, self.diagonal)

    def losses(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        predicted = nested_predictions(train, test.x.read(), sizes, self.lambda_, self.lambda_var)
        return np.average((predicted - test.y[:, None]) ** 2, 0, test.weights, keepdims=True)
