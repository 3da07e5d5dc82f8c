"""What every results class offers, and the record behind it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

import pandas as pd

from pycare.design.sample import SampleEstimate
from pycare.report.labels import GivenLabels, Labeller, Names
from pycare.report.summary import Summary, present

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Estimate(Protocol):
    """A plain frozen record of a fit's numbers and settings."""

    @property
    def nobs(self) -> int | None: ...

    def without_data(self) -> Self: ...


E_co = TypeVar("E_co", bound=Estimate, covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class Results(ABC, Generic[E_co]):
    """A result holds one estimate, and hands out labelled copies of its numbers."""

    _estimate: E_co

    @property
    def nobs(self) -> int | None:
        """The number of rows used; None if no rows were given."""
        return self._estimate.nobs

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def plot(self, ax: "Axes | None" = None) -> "Axes": ...

    @abstractmethod
    def _headline(self) -> str:
        """A few words and figures for the repr."""

    def _names(self) -> Names:
        """The names that can have a label. A result adds those that are not in its sample."""
        return Names([self._estimate.sample] if isinstance(self._estimate, SampleEstimate) else [])

    def _labeller(self, labels: GivenLabels) -> Labeller:
        return Labeller.of(self._names(), labels)

    def _presented(self, summary: Summary, labels: GivenLabels, digits: int | None) -> Summary:
        return present(summary, self._labeller(labels), digits)

    def remove_data(self) -> Self:
        """A small copy without the data, with anything lazy computed first."""
        return replace(self, _estimate=self._estimate.without_data())

    def __str__(self) -> str:
        return self.summary().as_text()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._headline()}>"


def names_of(results: Results[Any]) -> Names:
    return results._names()  # noqa: SLF001


def estimate_of(results: Results[E_co]) -> E_co:
    """The record behind a result: the one way in for the rest of the package."""
    return results._estimate  # noqa: SLF001
