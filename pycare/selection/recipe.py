"""What a method that ranks columns supplies: a model, a record, and the recipe of its workflow."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import Data, FloatArray, IntArray, Missing
from pycare.design.data import design_from_data
from pycare.design.design import Design, Model
from pycare.design.formula import design_from_formula
from pycare.design.observations import Observations
from pycare.design.schema import ResponseKind, Schema
from pycare.report.results import Estimate
from pycare.resampling.schemes import ClusterSplits, Folds, Permutations, Scheme, Subsamples
from pycare.resampling.streams import Stream
from pycare.selection.cutoffs import Ranking, Rule, cut

R = TypeVar("R", bound=Ranking)


@dataclass(frozen=True, eq=False)
class Ranked(Estimate, Generic[R]):
    """The record of a fit that ranks columns."""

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
    def predict(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        """Test rows x sizes (x classes), from the models of the first so many columns."""

    @abstractmethod
    def losses(self, test: Observations, predicted: FloatArray) -> FloatArray:
        """Measures x sizes."""

    @abstractmethod
    def tabulate(self, schema: Schema, rows: Observations, predicted: FloatArray) -> pd.DataFrame:
        """The observed response of these rows, and one model's predictions."""

    @abstractmethod
    def with_permutations(
        self, data: Observations, permutations: Permutations, stream: Stream
    ) -> Iterable[Observations]:
        """The response, and then at least 19 permuted copies: one by one, or as columns of y."""

    @abstractmethod
    def strengths(self, data: Observations) -> FloatArray:
        """What ranks the columns for each of those responses, as responses x columns."""

    def most_folds(self, data: Observations, clusters: IntArray | None) -> int:
        return count_clusters(clusters) or len(data)

    def folds(self, design: Design, count: int, clusters: IntArray | None) -> Scheme:
        if clusters is None:
            return Folds(len(design.data.of_positive_weight()), count)
        if count > (most := self.most_folds(design.data, clusters)):
            raise InputError(f"{count} folds need as many clusters: pass folds={most}")
        return ClusterSplits.folds(clusters, np.zeros_like(clusters), count)

    def subsamples(self, data: Observations, size: int, clusters: IntArray | None) -> Scheme:
        if clusters is None:
            return Subsamples(len(data), size)
        return ClusterSplits.subsamples(clusters, np.zeros_like(clusters), size / len(data))

    def rank(self, data: Observations) -> tuple[IntArray, Ranking | None]:
        """The columns that pass the prescreen, and their scores; None if no column passes."""
        columns = np.arange(data.x.shape[1])
        if self.prescreen is not None:
            columns = np.sort(cut(self.score(data, marginal=True), self.prescreen).kept)
            data = data.columns(columns)
        return columns, self.score(data, marginal=False) if len(columns) else None


def cluster_codes(design: Design, clusters: Data) -> IntArray | None:
    """For the rows of positive weight, counted from 0."""
    if clusters is None:
        return None
    labels, weights = design.source.complete_labels(clusters, "clusters"), design.data.weights
    codes, names = pd.factorize(labels if weights is None else labels[weights > 0])
    if len(names) == 1:
        raise InputError(
            "all rows are in one cluster, so none can be left out", argument="clusters"
        )
    return codes


def count_clusters(codes: IntArray | None) -> int | None:
    return None if codes is None else int(codes.max()) + 1


class ScoreModel(Model):
    """How the models that rank columns take their data."""

    _response: ClassVar[ResponseKind]

    def __init__(
        self,
        endog: Data,
        exog: Data,
        *,
        weights: Data = None,
        missing: Missing = "raise",
        covariates: Data = None,
    ) -> None:
        options = {"weights": weights, "missing": missing, "covariates": covariates}
        design = design_from_data(endog, exog, response=self._response, fills=True, **options)
        super().__init__(self._checked(design))

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        weights: Data = None,
        missing: Missing = "raise",
        covariates: Data = None,
    ) -> Self:
        """A model from a formula.

        Parameters
        ----------
        formula
            As in R, such as ``"y ~ ."``, or ``"cbind(y1, y2) ~ ."`` for `MultiCAR`. It may run
            Python, so it must be trusted input.
        data
            The data frame that holds its columns.
        weights, missing, covariates
            As for the class. `weights` and `covariates` may name columns, which ``.`` leaves out.

        Returns
        -------
        The model, ready to fit.
        """
        options = {"weights": weights, "missing": missing, "covariates": covariates}
        design = design_from_formula(formula, data, response=cls._response, fills=True, **options)
        return cls._of(cls._checked(design))

    @staticmethod
    def _checked(design: Design) -> Design:
        return design
