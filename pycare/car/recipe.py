"""What cross-validation and the estimators do with a training set: rank by CAR score, and refit."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pycare.car.nested import nested_predictions
from pycare.car.scores import Scores, Settings, car_scores
from pycare.core.types import FloatArray, IntArray
from pycare.selection.crossval import Recipe
from pycare.shrinkage.nuisance import Adjustment
from pycare.shrinkage.observations import Observations


@dataclass(frozen=True)
class CARRecipe(Recipe):
    method: ClassVar = "CAR"
    measures: ClassVar = {"mse": "mean squared error"}

    settings: Settings
    lambda_var: float | None

    def score(self, data: Observations, *, marginal: bool) -> Scores:
        settings = replace(self.settings, lambda_=0.0, diagonal=True) if marginal else self.settings
        return car_scores(data, settings)

    def losses(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        if train.covariates is not None:
            adjustment = Adjustment.of(train, train.covariates)
            train, test = adjustment.apply(train), adjustment.apply(test)
        intensities = self.settings.lambda_, self.lambda_var
        predicted = nested_predictions(train, test.x.read(), sizes, *intensities)
        return np.average((predicted - test.y[:, None]) ** 2, 0, test.weights, keepdims=True)
