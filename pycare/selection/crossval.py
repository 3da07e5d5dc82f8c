"""Repeated cross-validation of a whole recipe: prescreen, rank, keep the top k, refit."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.errors import InputError
from pycare.core.labels import as_list
from pycare.core.limits import check_resamples
from pycare.core.options import check_count
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.design.sample import Sample, SampleEstimate
from pycare.resampling.schemes import Folds, Scheme
from pycare.resampling.streams import Rng, RSeed, as_stream
from pycare.selection.cutoffs import Rule, cut
from pycare.selection.ranking import Ranking
from pycare.shrinkage.observations import Observations


@dataclass(frozen=True)
class Recipe(ABC):
    """What a method does with a training set."""

    method: ClassVar[str]
    measures: ClassVar[dict[str, str]]  # each loss's name and meaning; the first picks the size
    has_folds_of_r: ClassVar[bool] = True  # whether R's crossval deals the same folds

    prescreen: Rule | None

    @abstractmethod
    def score(self, data: Observations, *, marginal: bool) -> Ranking: ...

    @abstractmethod
    def losses(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        """Measures x sizes, for the models of the first so many columns."""

    def folds(self, sample: Sample, count: int) -> Scheme:
        return Folds(len(Observations.of(sample.design).y), count)

    def rank(self, data: Observations) -> tuple[IntArray, Ranking | None]:
        """The columns that pass the prescreen, and their scores; None if no column passes."""
        columns = np.arange(data.x.shape[1])
        if self.prescreen is not None:
            columns = np.sort(cut(self.score(data, marginal=True), self.prescreen).kept)
            data = data.columns(columns)
        return columns, self.score(data, marginal=False) if len(columns) else None


@dataclass(frozen=True, eq=False)
class Validation(SampleEstimate):
    recipe: Recipe
    sizes: IntArray
    losses: FloatArray  # measures x repeats x folds x sizes
    available: IntArray  # how many columns each training set had to offer
    seed: RSeed | None


def checked_sizes(sizes: Iterable[int] | int | None, prescreen: Rule | None, p: int) -> IntArray:
    most = p if prescreen is None else prescreen.k or p
    if sizes is None:
        spaced = np.arange(1, most + 1) if most <= 20 else np.geomspace(1, min(most, 1000), 20)
        return np.unique(np.round(spaced).astype(np.intp))
    tried = [check_count("each of sizes", size, 0, most) for size in as_list(sizes)]
    if not tried:
        raise InputError("sizes is empty")
    return np.unique(tried)


def cross_validate(
    sample: Sample, recipe: Recipe, sizes: IntArray, folds: int, repeats: int, rng: Rng
) -> Validation:
    data, stream = Observations.of(sample.design), as_stream(rng)
    n = len(data.y)
    folds = check_count("folds", folds, 2, n)
    repeats = check_resamples("repeats", repeats, floats_each=3 * folds * len(sizes))
    if n - np.ceil(n / folds) < 3:
        raise InputError(f"too few rows: {folds} folds of {n} leave fewer than 3 to train on")

    resamples = recipe.folds(sample, folds).counts(stream, repeats * folds)
    losses, available = [], []
    for (counts,) in progress(resamples, "cross-validating", total=repeats * folds):
        train, test = np.flatnonzero(counts), np.flatnonzero(counts == 0)
        columns, scores = recipe.rank(data.rows(train))
        if scores is not None:
            columns = columns[scores.order[: np.count_nonzero(scores.varies)]]
        best = replace(data, x=Matrix(data.x.take(columns=columns[: sizes[-1]]).to_numpy()))
        possible = np.minimum(sizes, len(columns))
        losses.append(recipe.losses(best.rows(train), best.rows(test), possible))
        available.append(len(columns))
    by_measure = np.stack(losses, axis=1).reshape(-1, repeats, folds, len(sizes))
    seed = rng if isinstance(rng, RSeed) else None
    return Validation(sample, recipe, sizes, by_measure, np.array(available), seed)
