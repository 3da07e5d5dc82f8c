"""How a result holds its data: it checks that they are unchanged, and it can drop them.

A result refers to the user's X, and keeps no copy of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Generic, TypeVar

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.errors import DataUnavailableError, listing
from pycare.core.types import FloatArray, IntArray

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Held(Generic[T]):
    """Anything that has rows, with the fingerprints of X that the fit took."""

    _value: T | None = None
    fingerprints: tuple["Fingerprint", ...] = ()

    @property
    def is_present(self) -> bool:
        return self._value is not None

    def get(self, columns: IntArray | None = None) -> T:
        """The data, once these columns of X (None for all) are seen to be as they were."""
        for fingerprint in self.fingerprints:
            fingerprint.check(columns)
        return self.unchecked()

    def unchecked(self) -> T:
        """For what does not read X, or compares the fingerprint in a pass of its own."""
        if self._value is None:
            raise DataUnavailableError(
                "this needs the rows of data, and the result has none: it came from a summary of "
                "them, or from remove_data()"
            )
        return self._value

    def holding(self, value: U) -> "Held[U]":
        """Something else of the same X."""
        return Held(value, self.fingerprints)


class Record:
    """The base of a frozen dataclass whose data are all in `Held` fields, or in other records."""

    def _lazy_fields(self) -> Iterable[str]:
        """The cached properties that need the data, and that outlive them."""
        return ()


def without_data(value: Any) -> Any:
    """A copy in which every `Held` is empty, and the lazy fields have been computed first."""
    if isinstance(value, Held):
        return Held()
    if isinstance(value, Record):
        record: Any = value
        lazy = {name: getattr(value, name) for name in value._lazy_fields()}  # noqa: SLF001
        stored = {each.name: getattr(value, each.name) for each in fields(record)}
        small = replace(record, **without_data(stored))
        vars(small).update(without_data(lazy))  # where a cached property looks first
        return small
    if type(value) is dict:
        return {key: without_data(each) for key, each in value.items()}
    return tuple(map(without_data, value)) if type(value) is tuple else value


def probe_of(w: FloatArray) -> FloatArray:
    """Row weights without a pattern, so that no ordinary edit leaves a weighted sum as it was."""
    return w * (2 + np.cos(np.arange(len(w), dtype=np.float32)))


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """For each column, the sum over its rows of probe * (x - origin) / unit.

    A pass that standardises the columns gets these sums almost free.
    """

    matrix: Matrix
    probe: FloatArray
    origin: FloatArray
    unit: FloatArray  # the column's spread; 0 for a constant column, whose sum is 0 in any unit
    sums: FloatArray

    @classmethod
    def of(cls, matrix: Matrix, origin: FloatArray, unit: FloatArray) -> "Fingerprint":
        """By a pass of its own."""
        probe = probe_of(np.full(matrix.shape[0], 1 / matrix.shape[0]))
        return cls(matrix, probe, origin, unit, _sums(matrix, probe, origin, unit))

    def check(self, columns: IntArray | None = None) -> None:
        """Read these columns again (None for all), and raise an error if one has changed."""
        part = slice(None) if columns is None else columns
        matrix = self.matrix.take(columns=columns)
        self.compare(_sums(matrix, self.probe, self.origin[part], self.unit[part]), columns)

    def compare(self, sums: FloatArray, columns: IntArray | None = None) -> None:
        """The same check, for a pass that has formed the sums itself."""
        same = np.abs(sums - self.sums[slice(None) if columns is None else columns]) < 1e-11
        if not same.all():
            changed = listing(self.matrix.take(columns=columns).names[~same], most=3)
            raise DataUnavailableError(f"X has changed since the fit (column {changed}): fit again")


def _sums(matrix: Matrix, probe: FloatArray, origin: FloatArray, unit: FloatArray) -> FloatArray:
    with np.errstate(all="ignore"):
        if matrix.shape[0] > matrix.shape[1]:
            sums = matrix.fold(0, lambda x, own: own @ (x - origin), np.add, probe)
        else:
            sums = matrix.map(1, lambda x, own: probe @ (x - own), origin)
        return sums / np.where(unit > 0, unit, 1)
