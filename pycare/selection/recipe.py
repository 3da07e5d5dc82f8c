"""What a method that ranks columns supplies, from which its whole selection workflow follows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from pycare.core.types import FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.observations import Observations
from pycare.report.results import Estimate
from pycare.resampling.schemes import Folds, Scheme, Subsamples
from pycare.resampling.streams import Stream
from pycare.selection.cutoffs import Ranking, Rule, cut

R = TypeVar("R", bound=Ranking)


@dataclass(frozen=True, eq=False)
class Ranked(Estimate, Generic[R]):
    scores: R

    @classmethod
    def of(cls, design: Design, scores: R) -> Self:
        return cls(design.schema, scores.fitted.holding(design), scores)


@dataclass(frozen=True)
class Recipe(ABC):
    """What a method does with some of the rows: a segment, a training set or a subsample."""

    method: ClassVar[str]
    measures: ClassVar[dict[str, str]]  # each loss's name and meaning; the first picks the size
    has_folds_of_r: ClassVar[bool] = True  # whether R's crossval deals the same folds

    prescreen: Rule | None = field(default=None, kw_only=True)

    @abstractmethod
    def fit(self, design: Design) -> Ranked[Any]:
        """With all the checks and warnings that a user's own fit gets."""

    @abstractmethod
    def score(self, data: Observations, *, marginal: bool) -> Ranking: ...

    @abstractmethod
    def losses(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        """Measures x sizes, for the models of the first so many columns."""

    @abstractmethod
    def with_permutations(self, data: Observations, stream: Stream) -> Iterable[Observations]:
        """The response, and then at least 19 permuted copies: one by one, or as columns of y."""

    @abstractmethod
    def strengths(self, data: Observations) -> FloatArray:
        """What ranks the columns for each of those responses, as responses x columns."""

    def folds(self, design: Design, count: int) -> Scheme:
        return Folds(len(design.data.of_positive_weight()), count)

    def subsamples(self, data: Observations, size: int) -> Scheme:
        return Subsamples(len(data), size)

    def rank(self, data: Observations) -> tuple[IntArray, Ranking | None]:
        """The columns that pass the prescreen, and their scores; None if no column passes."""
        columns = np.arange(data.x.shape[1])
        if self.prescreen is not None:
            columns = np.sort(cut(self.score(data, marginal=True), self.prescreen).kept)
            data = data.columns(columns)
        return columns, self.score(data, marginal=False) if len(columns) else None
