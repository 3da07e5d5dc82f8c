"""Lets a result stand where R has a plain vector."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pycare.core.labels import locate

_Operator = Callable[[Any, Any], Any]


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
