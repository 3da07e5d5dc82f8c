"""Finding columns by label or by position."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool, is_integer, is_integer_dtype

from pycare.core.errors import InputError, listing
from pycare.core.options import did_you_mean
from pycare.core.types import IntArray


def as_list(keys: Any) -> list[Any]:
    """One key or several, as a list."""
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]


def locate(names: pd.Index, keys: Any, what: str, *, positions: bool = True) -> IntArray:
    """The positions of `keys` among `names`. Integers are positions, unless the names are too."""
    keys = as_list(keys)
    if any(is_bool(key) for key in keys):
        raise InputError(f"{what} must list columns, not True and False")
    found = names.get_indexer(pd.Index(keys, dtype=object))
    for i in np.flatnonzero(found < 0):
        key = keys[i]
        if not (positions and is_integer(key)) or is_integer_dtype(names):
            hint = did_you_mean(key, names) if isinstance(key, str) else ""
            dummies = [name for name in names if str(name).startswith(f"{key}[")]
            hint = f"; the factor's columns are {listing(dummies)}" if dummies else hint
            raise InputError(f"{what}: there is no column {listing([key])}{hint}")
        if not 0 <= key < len(names):
            raise InputError(f"{what}: position {key} is outside 0 to {len(names) - 1}")
        found[i] = key
    distinct, counts = np.unique(found, return_counts=True)
    if (counts > 1).any():
        raise InputError(f"{what} lists {listing(names[distinct[counts > 1]])} more than once")
    return found
