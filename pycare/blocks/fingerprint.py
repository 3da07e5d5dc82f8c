"""Has X changed since the fit? Results refer to the user's X, and keep no copy of it."""

from dataclasses import dataclass

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.errors import DataUnavailableError, listing
from pycare.core.types import FloatArray, IntArray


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
