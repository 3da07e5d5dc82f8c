"""What cross-validation and the estimators do with a training set of labelled rows."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pycare.cat.discriminant import discriminant
from pycare.cat.scores import ClassScores, RankingName, cat_scores
from pycare.cat.within import Shrinkage, indicators
from pycare.core.errors import InputError, listing
from pycare.core.types import FloatArray, IntArray
from pycare.design.sample import Sample
from pycare.resampling.schemes import Scheme
from pycare.resampling.stratified import StratifiedFolds
from pycare.selection.crossval import Recipe
from pycare.shrinkage.observations import Observations


@dataclass(frozen=True)
class CATRecipe(Recipe):
    method: ClassVar = "CAT"
    measures: ClassVar = {
        "error": "error rate",
        "balanced_error": "mean of the classes' error rates",
        "brier": "squared error of the probabilities, summed over the classes",
    }
    has_folds_of_r: ClassVar = False

    shrinkage: Shrinkage
    ranking: RankingName

    def folds(self, sample: Sample, count: int) -> Scheme:
        codes = sample.design.endog.astype(np.intp)
        sizes = np.bincount(codes)
        if sizes.min() < count:
            smallest = listing([sample.classes[int(sizes.argmin())]])
            remedy = f"pass folds={sizes.min()}" if sizes.min() > 1 else "leave that class out"
            raise InputError(
                f"each of {count} folds needs a row of every class, but class {smallest} has "
                f"{sizes.min()}: {remedy}"
            )
        return StratifiedFolds(codes, count)

    def score(self, data: Observations, *, marginal: bool) -> ClassScores:
        shrinkage = replace(self.shrinkage, diagonal=True) if marginal else self.shrinkage
        return cat_scores(data, shrinkage, self.ranking)

    def losses(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        truth, by_size = indicators(test.y), {}
        for size in np.unique(sizes):
            first = np.arange(size)
            model = discriminant(train.columns(first), self.shrinkage)
            posterior = model.posterior(test.x.take(columns=first))
            wrong = posterior.argmax(axis=1) != test.y
            by_class = wrong @ truth / truth.sum(axis=0)
            brier = np.square(posterior - truth).sum(axis=1)
            by_size[size] = [wrong.mean(), by_class.mean(), brier.mean()]
        return np.transpose([by_size[size] for size in sizes])
