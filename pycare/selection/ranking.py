"""What selection needs to know of a method's scores."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.fdr.rates import Rates


class Ranking(ABC):
    method: ClassVar[str]  # for titles
    importance_label: ClassVar[str]  # for axes

    varies: BoolArray  # a constant column is no test

    @property
    @abstractmethod
    def importance(self) -> FloatArray: ...

    @property
    @abstractmethod
    def order(self) -> IntArray:
        """Positions from the most important down; ties in column order, constant columns last."""

    @property
    @abstractmethod
    def pvalues(self) -> FloatArray:
        """From the method's own null; NaN for a constant column."""

    @property
    @abstractmethod
    def rates(self) -> Rates:
        """From a null that is fitted to the scores."""

    def doubts(self, kept: IntArray) -> tuple[str, ...]:
        """Why the p-values of these columns should not be trusted, if there is a reason."""
        return ()

    def may_be_noise(self) -> bool:
        """Whether a test of all columns at once finds nothing; False if the method makes none."""
        return False

    @abstractmethod
    def penalised_threshold(self, criterion: str) -> float:
        """The importance that a column needs to pay the criterion's penalty."""

    @abstractmethod
    def without_data(self) -> Self: ...
