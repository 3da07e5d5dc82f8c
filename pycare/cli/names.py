"""The columns that the flags name, in whatever letter case the header has them."""

import re
from argparse import Namespace
from collections.abc import Collection
from typing import Any

from pycare.cli.layout import note
from pycare.core.errors import listing

_GROUPING_FLAGS = ("by", "clusters", "strata")
_NAMING_FLAGS = ("target", "drop", "factor", "weights", "covariates", "always", *_GROUPING_FLAGS)

# A string is matched only to pass over it. Before ( or = stands a function or its argument.
_IN_FORMULA = re.compile(
    r""""[^"]*"|'[^']*'|`(?P<quoted>[^`]+)`|(?<![\w.])(?P<bare>[^\W\d][\w.]*+)(?!\s*(\(|=(?!=)))"""
)
_CONSTANTS = {"T", "F", "TRUE", "FALSE", "True", "False", "NA", "NULL", "Inf", "pi"}
_MADE_A_FACTOR = re.compile(r"\b(?:factor|ordered|C)\(\s*`?([^`,()]+?)`?\s*[,)]")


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

    def in_formula(match: re.Match[str]) -> str:
        name = match["quoted"] or match["bare"]
        if name is None or (name in _CONSTANTS and name not in columns):
            return match[0]
        return match[0].replace(name, respelled(name))

    for flag in filter(vars(args).get, _NAMING_FLAGS):
        setattr(args, flag, respelled(getattr(args, flag)))
    if getattr(args, "group", None):
        args.group = [(name, respelled(members)) for name, members in args.group]
    if args.formula is not None:
        args.formula = _IN_FORMULA.sub(in_formula, args.formula)
    if changed := {given: found for given, found in spellings.items() if given != found}:
        note(f"{listing(changed)} is taken to mean the header's {listing(changed.values())}")
    return set(spellings.values())


def groupings(args: Namespace) -> tuple[str, ...]:
    """The columns whose values only tell groups apart, beside those of --factor."""
    named = [getattr(args, flag, None) for flag in _GROUPING_FLAGS]
    return (*filter(None, named), *_MADE_A_FACTOR.findall(args.formula or ""))
