"""A measure of fit: what a kind of model supplies in order to have its fit shared out."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np

from pycare.core.errors import InputError, listing
from pycare.core.types import FloatArray, IntArray
from pycare.design.design import Design
from pycare.games.value import SubsetValue
from pycare.importance.players import Players
from pycare.report.results import Estimate
from pycare.resampling.schemes import Scheme
from pycare.resampling.streams import Stream
from pycare.segments.fit import capitalised

NakagawaName = Literal[
    "marginal",
    "conditional",
    "marginal_theoretical",
    "conditional_theoretical",
    "marginal_delta",
    "conditional_delta",
    "marginal_lognormal",
    "conditional_lognormal",
    "marginal_trigamma",
    "conditional_trigamma",
]
NAKAGAWA_NAMES = get_args(NakagawaName)
MeasureName = Literal[
    "r2", "adjusted", "mcfadden", "cox_snell", "nagelkerke", "estrella", "deviance", NakagawaName
]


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


@dataclass(frozen=True, eq=False)
class Measure(Estimate, ABC):
    """A model on its data. A subset's value is the fit of its terms and of those in `always`."""

    metrics: ClassVar[tuple[str, ...]] = ("lmg", "last", "first")
    never_negative: ClassVar[bool] = False  # true if no term can lower it
    is_fraction: ClassVar[bool] = True  # so that it can be shown as a percentage

    @property
    def name(self) -> str:
        """In the header of a summary."""
        return capitalised(self.symbol.replace("²", "-squared"))

    @property
    @abstractmethod
    def symbol(self) -> str:
        """In sentences and titles."""

    @property
    @abstractmethod
    def whole(self) -> str:
        """What an unnormalised share is a part of, in a summary."""

    @property
    @abstractmethod
    def whole_on_axis(self) -> str:
        """The same, in a plot."""

    @property
    def starts_at_zero(self) -> bool:
        """False if the model without any term already has some of the fit."""
        return True

    @abstractmethod
    def value(self, players: Players) -> SubsetValue:
        """The value of subsets on the data as given, which are one weighting."""

    @abstractmethod
    def refitter(self, players: Players) -> Refitter:
        """What a bootstrap of the rows needs."""

    def check(self) -> None:
        """Refuse, or warn of, data on which the submodels cannot be fitted well."""

    def check_exact(self, players: Players) -> None:
        """Refuse players whose subsets are too many to fit."""

    def full_slopes(self) -> FloatArray | None:
        """The full model's coefficients, in any positive units; None unless a column has one."""
        return None

    def choose(self, name: str) -> "Measure":
        """The same model under the measure of this name."""
        raise InputError(
            f"this model takes no measure: it has only its {self.symbol}", argument="measure"
        )

    def for_rows(self, design: Design) -> "Measure":
        """The same model under the same measure, fitted to some of its rows."""
        raise NotImplementedError

    def remembering(self, value: SubsetValue) -> Self:
        """The measure, with whatever costly fits this value has made for the shares."""
        return self

    def facts(self) -> dict[str, object]:
        """Entries for the header of a summary."""
        return {}

    def notes(self) -> list[str]:
        return []


def check_measure(name: str, allowed: Collection[str], model: str) -> str:
    if not isinstance(name, str) or name not in allowed:
        raise InputError(
            f"{model} has no measure {name!r}: use {listing(allowed, most=20)}", argument="measure"
        )
    return name
