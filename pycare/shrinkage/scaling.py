"""Centring and scaling that stay accurate at any offset and in any units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pycare.core.arithmetic import run_of, unbuffered
from pycare.core.types import BoolArray, FloatArray, IntArray

# Up to this many standard deviations from zero, one rounded mean centres a column to 1e-13.
NEAR = 1e3
# Squares of a spread in this range neither overflow nor underflow.
SMALLEST, LARGEST = 1e-100, 1e100


class NotFiniteError(ArithmeticError):
    """A block holds a NaN or an infinity; whoever has the labels says where."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """Weighted means and root mean squared deviations. A constant column has scale 0."""

    mean: FloatArray
    remainder: FloatArray  # what rounding took from the mean: 1e-7 at an offset of 1e9
    scale: FloatArray

    @cached_property
    def varies(self) -> BoolArray:
        return self.scale > 0

    @cached_property
    def inverse(self) -> FloatArray:
        return 1 / np.where(self.varies, self.scale, np.inf)

    @cached_property
    def near_zero(self) -> bool:
        return bool((np.abs(self.mean) * self.inverse <= NEAR).all())

    def __getitem__(self, columns: slice | IntArray) -> "Scaling":
        return Scaling(self.mean[columns], self.remainder[columns], self.scale[columns])

    def standardise(self, block: FloatArray) -> FloatArray:
        with unbuffered(run_of(block)):
            z = block - self.mean
            if not self.near_zero:
                z -= self.remainder
            z *= self.inverse
        return z


def standardise_columns(block: FloatArray, w: FloatArray) -> tuple[FloatArray, Scaling]:
    """Whole columns with weighted mean 0 and mean square 1, and the scaling that makes them so."""
    with unbuffered(run_of(block)):
        mean = w @ block
        z = block - mean
        scale = np.sqrt(mean_squares(z, w))
        z *= 1 / scale
    remainder = np.zeros(len(mean))
    plain = (np.abs(mean) <= NEAR * scale) & (scale > SMALLEST) & (scale < LARGEST)
    if not plain.all():
        j = np.flatnonzero(~plain)
        z[:, j], mean[j], remainder[j], scale[j] = _standardise_with_care(block[:, j], w)
    return z, Scaling(mean, remainder, scale)


def mean_squares(z: FloatArray, w: FloatArray) -> FloatArray:
    """Of each column. A second array of a block's size would cost more than the arithmetic."""
    if (w == w[0]).all():
        return w[0] * np.einsum("ij,ij->j", z, z)
    return np.einsum("i,ij,ij->j", w, z, z)


def _standardise_with_care(block: FloatArray, w: FloatArray) -> tuple[FloatArray, ...]:
    if not np.isfinite(block).all():
        raise NotFiniteError
    origin = block[w.argmax()]
    z = block - origin  # exact at a large offset, and exactly 0 in a constant column
    unit = np.abs(z).max(axis=0)
    z /= np.where(unit > 0, unit, 1)
    shift = w @ z
    z -= shift
    scale = np.sqrt(w @ np.square(z))
    z /= np.where(unit > 0, scale, 1)
    return z, *split_sum(origin, shift * unit), scale * unit


def split_sum(origin: FloatArray, shift: FloatArray) -> tuple[FloatArray, FloatArray]:
    """origin + shift, as its rounded value and the remainder."""
    total = origin + shift
    return total, shift - (total - origin)
