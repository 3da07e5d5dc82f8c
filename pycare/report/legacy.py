"""What every results class offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import pandas as pd

from pycare.design.sample import Sample
from pycare.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class LegacyResults(ABC):
    """Subclasses are frozen dataclasses that keep arrays private and hand out labelled copies."""

    @property
    @abstractmethod
    def nobs(self) -> int | None: ...

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def plot(self, ax: "Axes | None" = None) -> "Axes": ...

    @abstractmethod
    def _headline(self) -> str:
        """A few words and figures for the repr."""

    def remove_data(self) -> Self:
        """A small result without the data, with anything lazy computed first."""
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._headline()}>"


@dataclass(frozen=True, eq=False, repr=False)
class SampleResults(LegacyResults):
    """Results of a model that was fitted to a response and predictors."""

    _sample: Sample

    @property
    def nobs(self) -> int | None:
        """The number of rows used; None if no rows were given."""
        return self._sample.nobs

    def remove_data(self) -> Self:
        """A small copy without the data, with anything lazy computed first."""
        return replace(self, _sample=self._sample.without_data())
