"""A measure of fit: what a kind of model supplies in order to have its fit shared out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Self

import numpy as np

from pycare.core.types import FloatArray, IntArray
from pycare.design.sample import Sample
from pycare.games.value import SubsetValue
from pycare.importance.players import Players
from pycare.resampling.schemes import Scheme
from pycare.resampling.streams import Stream


class Refits(NamedTuple):
    """The submodels on a batch of resamples."""

    counts: IntArray  # resamples x rows, of only those resamples that could be fitted
    value: SubsetValue
    response_variance: FloatArray = np.empty(0)  # relative to the data's, where R reports it


class Refitter(ABC):
    """The rows of data, held in the form in which the submodels are quickest to fit again."""

    n_rows: int
    batch: int  # the most resamples that the memory allows at once

    @abstractmethod
    def refit(self, counts: IntArray) -> Refits:
        """Fit with each row's weight multiplied by its count, given resamples x rows."""

    def resample(self, scheme: Scheme, stream: Stream, size: int, batch: int) -> Iterator[Refits]:
        return map(self.refit, scheme.counts(stream, size, batch))


class Measure(ABC):
    """The value of a subset is the measure of the model of its terms and those in `always`."""

    name: ClassVar[str]  # in the header of a summary
    symbol: ClassVar[str]  # in sentences and titles
    whole: ClassVar[str]  # what an unnormalised share is a part of, in a summary
    whole_on_axis: ClassVar[str]

    @abstractmethod
    def value(self, players: Players) -> SubsetValue:
        """The value of subsets on the data as given, which are one weighting."""

    @abstractmethod
    def refitter(self, sample: Sample, players: Players, *, fixed: bool) -> Refitter:
        """What a bootstrap needs; `fixed` asks to resample residuals instead of rows."""

    def check(self, sample: Sample) -> None:  # noqa: B027
        """Refuse, or warn of, data on which the submodels cannot be fitted well."""

    def without_data(self) -> Self:
        return self
