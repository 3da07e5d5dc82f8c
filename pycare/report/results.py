"""What every results class offers, and the record behind it."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Number
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pycare.blocks.held import Held, Record, without_data
from pycare.core.options import locate
from pycare.design.design import Design
from pycare.design.schema import Schema
from pycare.report.labels import GivenLabels, Labeller, Names
from pycare.report.summary import Summary, present

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Operator = Callable[[Any, Any], Any]


@dataclass(frozen=True, eq=False)
class Estimate(Record):
    """The start of the record of a fit's numbers and settings."""

    schema: Schema
    design: Held[Design]

    @property
    def nobs(self) -> int | None:
        return self.schema.nobs


class Counted(Protocol):
    """Any record behind a result: an `Estimate`, or one that has no schema."""

    @property
    def nobs(self) -> int | None: ...


E_co = TypeVar("E_co", bound=Counted, covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class Results(Record, ABC, Generic[E_co]):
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
        """The names that can have a label. A result adds those that are not in its schema."""
        return Names([self._estimate.schema] if isinstance(self._estimate, Estimate) else [])

    def _labeller(self, labels: GivenLabels) -> Labeller:
        return Labeller.of(self._names(), labels)

    def _presented(self, summary: Summary, labels: GivenLabels, digits: int | None) -> Summary:
        return present(summary, self._labeller(labels), digits)

    def remove_data(self) -> Self:
        """A small copy without the data, with anything lazy computed first."""
        return without_data(self)

    def __str__(self) -> str:
        return self.summary().as_text()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._headline()}>"


def names_of(results: Results[Any]) -> Names:
    return results._names()  # noqa: SLF001


def estimate_of(results: Results[E_co]) -> E_co:
    """The record behind a result: the one way in for the rest of the package."""
    return results._estimate  # noqa: SLF001


def _forward(operation: _Operator) -> _Operator:
    def method(self: "ActsAsSeries", other: Any) -> Any:
        if not (isinstance(other, Number | np.generic | np.ndarray) or is_list_like(other)):
            return NotImplemented  # so that `result == None` is one False
        return operation(self._series(), _plain(other))

    return method


def _reflected(operation: _Operator) -> _Operator:
    return _forward(lambda series, other: operation(other, series))


def _plain(value: Any) -> Any:
    """A result as its Series, and anything else as it is."""
    return value[:] if isinstance(value, ActsAsSeries) else value


class ActsAsSeries(ABC):
    """Arithmetic, comparisons, indexing and numpy's functions act on one labelled field."""

    # Above a Series', so that `series + result` matches labels as `result + series` does.
    __pandas_priority__ = 3500

    @abstractmethod
    def _series(self) -> pd.Series: ...

    def __len__(self) -> int:
        return len(self._series())

    def __iter__(self) -> Iterator[float]:
        return iter(self._series())

    def __getitem__(self, key: Any) -> Any:
        series = self._series()
        if isinstance(key, slice) or np.asarray(key).dtype == bool:
            return series[key]
        found = series.iloc[locate(series.index, key, "the index")]
        return found if is_list_like(key) else float(found.iloc[0])

    def __contains__(self, label: object) -> bool:
        return label in self._series()

    def __round__(self, digits: int = 0) -> pd.Series:
        return self._series().round(digits)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._series(), dtype=dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(_plain, inputs), **options)

    def __abs__(self) -> pd.Series:
        return abs(self._series())

    def __neg__(self) -> pd.Series:
        return -self._series()

    def __pos__(self) -> pd.Series:
        return self._series()

    def __hash__(self) -> int:
        return object.__hash__(self)

    __add__, __radd__ = _forward(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _forward(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _forward(operator.mul), _reflected(operator.mul)
    __truediv__, __rtruediv__ = _forward(operator.truediv), _reflected(operator.truediv)
    __floordiv__, __rfloordiv__ = _forward(operator.floordiv), _reflected(operator.floordiv)
    __mod__, __rmod__ = _forward(operator.mod), _reflected(operator.mod)
    __pow__, __rpow__ = _forward(operator.pow), _reflected(operator.pow)
    __matmul__, __rmatmul__ = _forward(operator.matmul), _reflected(operator.matmul)
    __divmod__, __rdivmod__ = _forward(divmod), _reflected(divmod)
    __eq__, __ne__ = _forward(operator.eq), _forward(operator.ne)
    __lt__, __le__ = _forward(operator.lt), _forward(operator.le)
    __gt__, __ge__ = _forward(operator.gt), _forward(operator.ge)
