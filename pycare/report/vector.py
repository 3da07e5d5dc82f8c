"""Lets a result stand where R has a plain vector."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pycare.core.labels import locate


class ActsAsSeries(ABC):
    """Arithmetic, indexing and numpy's functions act on one labelled field."""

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
        plain = (x._series() if isinstance(x, ActsAsSeries) else x for x in inputs)
        return getattr(ufunc, method)(*plain, **options)

    def __abs__(self) -> pd.Series:
        return abs(self._series())

    def __neg__(self) -> pd.Series:
        return -self._series()

    def __pow__(self, exponent: float) -> pd.Series:
        return self._series() ** exponent

    def __mul__(self, other: Any) -> pd.Series:
        return np.multiply(self, other)

    def __sub__(self, other: Any) -> pd.Series:
        return np.subtract(self, other)

    def __gt__(self, other: Any) -> pd.Series:
        return np.greater(self, other)

    def __lt__(self, other: Any) -> pd.Series:
        return np.less(self, other)

    __rmul__ = __mul__
