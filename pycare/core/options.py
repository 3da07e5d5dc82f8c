"""Checks of options and of the columns that they name, and how messages spell them."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool, is_integer, is_integer_dtype

from pycare.core.errors import InputError, listing
from pycare.core.types import IntArray

_FLAGGED: ContextVar[Collection[str]] = ContextVar("flagged", default=())
INTERCEPT = "(Intercept)"


@contextmanager
def as_flags(keywords: Collection[str]) -> Iterator[None]:
    """Within this block, messages spell these keywords as flags."""
    token = _FLAGGED.set(keywords)
    try:
        yield
    finally:
        _FLAGGED.reset(token)


def option(keyword: str) -> str:
    """``lambda_`` or ``--lambda``."""
    if keyword not in _FLAGGED.get():
        return keyword
    return "--" + keyword.strip("_").replace("_", "-")


def setting(keyword: str, value: object, within: str = "{}") -> str:
    """``null="beta"``, placed `within` a call, or ``--null beta``."""
    if keyword in _FLAGGED.get():
        return option(keyword) if value is True else f"{option(keyword)} {value}"
    return within.format(f'{keyword}="{value}"' if isinstance(value, str) else f"{keyword}={value}")


def advice(in_python: str, in_command: str) -> str:
    """Words for a remedy that is no option, and so differs between the two."""
    return in_command if _FLAGGED.get() else in_python


def did_you_mean(given: object, known: Collection[object]) -> str:
    """The end of an error message that offers the nearest known name, if one is near."""
    by_lower_case = {str(name).lower(): name for name in known}
    near = get_close_matches(str(given).lower(), by_lower_case, n=1)
    return f"; did you mean {listing([by_lower_case[near[0]]])}?" if near else ""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        known = listing(choices, most=20)
        raise InputError(f"{option(name)} must be one of {known}, not {value!r}", argument=name)


def check_fraction(name: str, value: object, *, closed: bool = True) -> float:
    """A number in [0, 1], or in (0, 1) if the interval is not closed."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < 1 or (closed and number in (0, 1)):
            return number
    interval = "[0, 1]" if closed else "(0, 1)"
    raise InputError(f"{option(name)} must be a number in {interval}, not {value!r}", argument=name)


def check_count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """The count as an int. It may be given as a float, such as 1e3, as R users write it."""
    count = int(value) if isinstance(value, float | np.floating) and value.is_integer() else value
    is_whole = isinstance(count, Integral) and not isinstance(count, bool)
    if is_whole and least <= count <= (np.inf if most is None else most):
        return int(count)
    bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise InputError(f"{option(name)} must be a whole number {bounds}, not {value}", argument=name)


def check_intensity(name: str, value: object) -> float | None:
    """A shrinkage intensity; None asks for its estimate."""
    return None if value is None else check_fraction(name, value)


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
