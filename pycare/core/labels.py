"""Finding columns by label or by position."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool, is_integer, is_integer_dtype

from pycare.core.errors import InputError, listing
from pycare.core.options import did_you_mean
from pycare.core.types import IntArray

INTERCEPT = "(Intercept)"


def as_list(keys: Any) -> list[Any]:
    """One key or several, as a list."""
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]


def locate(names: pd.Index, keys: Any, what: str, *, positions: bool = True) -> IntArray:
    """The positions of `keys` among `names`. Integers are positions, unless the names are too."""
    keys = as_list(keys)
    if any(is_bool(key) for key in keys):
        raise InputError(f"{what} must list columns, not True and False", argument=what)
    found = names.get_indexer(pd.Index(keys, dtype=object, tupleize_cols=False))
    for i in np.flatnonzero(found < 0):
        key = keys[i]
        if not (positions and is_integer(key)) or is_integer_dtype(names):
            raise _no_such_column(key, names, what)
        if not 0 <= key < len(names):
            last = len(names) - 1
            raise InputError(f"{what}: position {key} is outside 0 to {last}", argument=what)
        found[i] = key
    distinct, counts = np.unique(found, return_counts=True)
    if (counts > 1).any():
        repeated = listing(names[distinct[counts > 1]])
        raise InputError(f"{what} lists {repeated} more than once", argument=what)
    return found


def _no_such_column(key: Any, names: pd.Index, what: str) -> InputError:
    message = f"{what}: there is no column {listing([key])}"
    if dummies := [name for name in names if str(name).startswith(f"{key}[")]:
        message += f"; the factor's columns are {listing(dummies)}"
    elif isinstance(key, str) and (suggestion := did_you_mean(key, names)):
        return InputError(message + suggestion, reason="misspelt_column", argument=what)
    return InputError(message, reason="unknown_column", argument=what)
