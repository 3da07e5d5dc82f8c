"""The cells of a table, which keep their names and numbers until they are shown."""

import re
from dataclasses import dataclass, replace
from numbers import Integral

import pandas as pd

from pycare.report.labels import Labeller

_PRECISION = re.compile(r"\.([1-9]\d*)([efg%])")


@dataclass(frozen=True)
class Name:
    """The name of a column or a term, for which a label may stand."""

    name: object

    def __str__(self) -> str:
        return str(self.name)


@dataclass(frozen=True)
class Phrase:
    """Finished text, where a name is expected."""

    text: str


@dataclass(frozen=True)
class Number:
    value: float
    spec: str = ".4f"
    bracketed: bool = False

    def __str__(self) -> str:
        text = format(self.value, self.spec)
        return f"({text})" if self.bracketed else text

    def with_digits(self, digits: int) -> "Number":
        """A number that is shown whole, such as a rank, stays so."""
        # At three digits these are 0.123, 0.0123, 1.23e-05 and 12.3%.
        places = {"f": digits, "g": digits, "e": digits - 1, "%": max(digits - 2, 0)}
        spec = _PRECISION.sub(lambda found: f".{places[found[2]]}{found[2]}", self.spec)
        return replace(self, spec=spec)


Cell = str | Name | Number


def stub_of(key: object) -> Cell:
    return key.text if isinstance(key, Phrase) else Name(key)


def cell_of(value: object, spec: str) -> Cell:
    if isinstance(value, Name | Number):
        return value
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return Number(int(value), "d")
    return Number(value, spec) if isinstance(value, float) else str(value)


def presented(cell: Cell, label: Labeller, digits: int | None) -> Cell:
    if isinstance(cell, Name):
        return label(cell.name)
    return cell.with_digits(digits) if isinstance(cell, Number) and digits else cell
