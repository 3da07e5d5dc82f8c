"""Checks of scalar options and of the size of a request."""

from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real

from pycare.core.errors import InputError, listing
from pycare.core.spelling import option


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


def check_count(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= least and (most is None or count <= most):
            return count
    bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise InputError(f"{option(name)} must be a whole number {bounds}, not {value}", argument=name)


def check_intensity(name: str, value: object) -> float | None:
    """A shrinkage intensity; None asks for its estimate."""
    return None if value is None else check_fraction(name, value)
