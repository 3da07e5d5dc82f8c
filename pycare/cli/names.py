"""The columns that the flags name, in whatever letter case the header has them."""

from argparse import Namespace
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from pycare.cli.layout import note
from pycare.core.errors import InputError, listing
from pycare.formula.functions import CONSTANTS
from pycare.formula.grammar import RESERVED, renamed
from pycare.formula.terms import read_formula

_GROUPING_FLAGS = ("by", "clusters", "strata")
_NAMING_FLAGS = ("target", "drop", "factor", "weights", "covariates", "always", *_GROUPING_FLAGS)

_CONSTANTS = {*CONSTANTS, *RESERVED, "True", "False"}


def spelling_among(name: str, columns: Collection[Any]) -> str:
    """The one column that differs from the name only in case, or else the name."""
    if name in columns:
        return name
    alike = [str(column) for column in columns if str(column).casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def respell_flags(args: Namespace, columns: Collection[Any]) -> set[str]:
    """Give the names in the flags the header's spelling, and return them."""
    spellings: dict[str, str] = {}

    def respelled(given: Any) -> Any:
        if isinstance(given, list):
            return [respelled(name) for name in given]
        return given and spellings.setdefault(given, spelling_among(given, columns))

    for flag in filter(vars(args).get, _NAMING_FLAGS):
        setattr(args, flag, respelled(getattr(args, flag)))
    if getattr(args, "group", None):
        args.group = [(name, respelled(members)) for name, members in args.group]
    if args.formula is not None:
        args.formula = _respelled_formula(args.formula, respelled)
    if changed := {given: found for given, found in spellings.items() if given != found}:
        note(f"{listing(changed)} is taken to mean the header's {listing(changed.values())}")
    return set(spellings.values())


def _respelled_formula(formula: str, respell: Callable[[str], str]) -> str:
    return renamed(formula, lambda name: name if name in _CONSTANTS else respell(name))


def groupings(args: Namespace, columns: Collection[str]) -> set[str]:
    """The columns whose values only tell groups apart, beside those of --factor."""
    respell = partial(spelling_among, columns=columns)
    named = {respell(name) for name in map(vars(args).get, _GROUPING_FLAGS) if name}
    if args.formula is not None:
        with suppress(InputError):  # the fit reports it, once the table has its final shape
            formula = read_formula(_respelled_formula(args.formula, respell), columns)
            named |= formula.made_factors(columns)
    return named
