"""What every estimate needs to know of the data, and the interface of the two ways to get it.

Z is X centred, with row k times the root of its weight and each column scaled to unit norm, so
that Z'Z is the correlation matrix P. Z is never stored: each pass makes it again block by block.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pycare.blocks.held import Fingerprint
from pycare.blocks.matrix import Matrix
from pycare.blocks.threads import MAX_BREADTH_FOR_THREADS, run_of, unbuffered
from pycare.core.types import BoolArray, FloatArray, IntArray

# Up to this many standard deviations from zero, one rounded mean centres a column to 1e-13.
NEAR = 1e3
# Squares of a spread in this range neither overflow nor underflow.
SMALLEST, LARGEST = 1e-100, 1e100
_PANEL_ROWS = 768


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


@dataclass(frozen=True, eq=False)
class Rows:
    """The weights, which are positive and sum to 1, and the standardised response."""

    w: FloatArray
    equal_weights: bool
    y: FloatArray  # all 0 if there is no response
    y_scaling: Scaling
    dof: int  # the dimensions that a column can vary in: centring and each nuisance take one

    @classmethod
    def of(
        cls, n: int, y: FloatArray | None, weights: FloatArray | None, n_nuisance: int = 0
    ) -> "Rows":
        w = cls.normalised(n, weights)
        z, scaling = standardise_columns(np.zeros((n, 1)) if y is None else y[:, None], w)
        return cls(w, weights is None, z[:, 0], scaling, n - 1 - n_nuisance)

    @staticmethod
    def normalised(n: int, weights: FloatArray | None) -> FloatArray:
        return np.full(n, 1 / n) if weights is None else weights / weights.sum()

    @cached_property
    def sum_of_squared_weights(self) -> float:
        return float(self.w @ self.w)

    @cached_property
    def y_kurtosis(self) -> float:
        return float(self.w @ np.square(self.y * self.y))

    @property
    def bessel(self) -> float:
        """The factor that makes a root mean square a standard deviation."""
        return (1 - self.sum_of_squared_weights) ** -0.5


class Products:
    """z z', summed over blocks.

    A large square takes a third as long to write and to add as to compute. So a long z is kept,
    and must not be changed, until a merge adds its product to the sum's lower triangle in place.
    """

    def __init__(self, z: FloatArray) -> None:
        self.in_place = len(z) > MAX_BREADTH_FOR_THREADS
        self._waiting = z if self.in_place else None
        self._sum = np.empty((0, 0)) if self.in_place else z @ z.T

    def add(self, other: Self) -> None:
        self._start()
        if other._waiting is None:
            self._sum += other._sum
        else:
            self._add_product(other._waiting)

    def total(self) -> FloatArray:
        self._start()
        if self.in_place:
            for rows in self._panels():
                self._sum[: rows.start, rows] = self._sum[rows, : rows.start].T
        return self._sum

    def _start(self) -> None:
        if (z := self._waiting) is not None:
            self._sum, self._waiting = np.zeros((len(z), len(z))), None
            self._add_product(z)

    def _add_product(self, z: FloatArray) -> None:
        for rows in self._panels():
            self._sum[rows, : rows.start] += z[rows] @ z[: rows.start].T
            self._sum[rows, rows] += z[rows] @ z[rows].T

    def _panels(self) -> list[slice]:
        return [slice(top, top + _PANEL_ROWS) for top in range(0, len(self._sum), _PANEL_ROWS)]


class FourthMoments(NamedTuple):
    kurtosis: FloatArray  # the mean of z⁴, for each column of X
    of_rows: float  # the mean over rows of (y² + the row's sum of z²)²


class Spectrum(NamedTuple):
    """Z = U D V', cut to its rank, on the side of the smaller Gram matrix."""

    values: FloatArray  # d², ascending
    vectors: FloatArray  # V for tall data, U for wide data
    response: FloatArray  # V'ρ for tall data, U'ỹ for wide data


@dataclass(frozen=True, eq=False)
class Moments(ABC):
    matrix: Matrix
    rows: Rows
    scaling: Scaling
    gram: FloatArray  # the smaller of Z'Z and ZZ'
    correlations: FloatArray  # ρ = Z'ỹ
    fingerprint: Fingerprint

    @property
    def n(self) -> int:
        return len(self.rows.w)

    @cached_property
    def n_varying(self) -> int:
        return int(np.count_nonzero(self.scaling.scale))

    @property
    def nuisance(self) -> FloatArray:
        """Columns that span what has been projected out, besides the mean; there may be none."""
        return getattr(self.matrix, "basis", np.empty((self.n, 0)))

    @abstractmethod
    def fourth_moments(self) -> FourthMoments: ...

    @abstractmethod
    def sum_of_squared_correlations(self) -> float:
        """Over the ordered pairs of different columns of X."""

    @cached_property
    @abstractmethod
    def spectrum_of_gram(self) -> Spectrum:
        """Quick, but it squares the condition number, and leaves the rank undecided."""

    @cached_property
    @abstractmethod
    def spectrum_of_data(self) -> Spectrum:
        """From a QR factorisation of Z itself, at the cost of another pass."""

    @abstractmethod
    def squared_coordinates(self, spectrum: Spectrum) -> FloatArray:
        """(V'ρ)², elementwise."""

    @abstractmethod
    def apply_to_correlations(self, spectrum: Spectrum, f: FloatArray) -> FloatArray:
        """V diag(f) V'ρ."""

    @abstractmethod
    def apply(self, spectrum: Spectrum, f: FloatArray, a: FloatArray) -> FloatArray:
        """V diag(f) V'a, for a matrix with p rows."""

    @abstractmethod
    def diagonal(self, spectrum: Spectrum, f: FloatArray) -> FloatArray:
        """The diagonal of V diag(f d²) V'; a column for each column of f, if it is a matrix."""

    @abstractmethod
    def cross(self, y: FloatArray) -> FloatArray:
        """The correlations of the columns with some standardised responses, p x m."""

    @abstractmethod
    def joint_sums(self, responses: "Responses") -> tuple[FloatArray, FloatArray]:
        """For each response: the sum of ρ², and the mean over rows of y² times their sum of z²."""

    @abstractmethod
    def apply_to_responses(
        self, spectrum: Spectrum, f: FloatArray, responses: "Responses"
    ) -> FloatArray:
        """V diag(f) V'ρ for each response, with its own column of f."""

    @abstractmethod
    def mixed_columns(self, spectrum: Spectrum, f: FloatArray, columns: IntArray) -> FloatArray:
        """These columns of Z V diag(f) V'."""

    def own_columns(self, columns: IntArray) -> FloatArray:
        """These columns of Z."""
        self.fingerprint.check(columns)
        z = self.scaling[columns].standardise(self.matrix.take(columns=columns).read())
        return z * np.sqrt(self.rows.w)[:, None]

    def _rounding_of_columns(self) -> FloatArray:
        """How many epsilons of each column's spread were lost when its values were stored."""
        return np.abs(self.scaling.mean) * self.scaling.inverse


@dataclass(frozen=True, eq=False)
class Responses:
    """Any number of responses that were not part of the first pass."""

    moments: Moments
    y: FloatArray  # standardised, rows x responses

    @cached_property
    def correlations(self) -> FloatArray:
        return self.moments.cross(self.y)


def stack_triangles(first: FloatArray, second: FloatArray) -> FloatArray:
    """The R factor of two stacked matrices, from theirs."""
    return triangle_of(np.vstack([first, second]))


def triangle_of(matrix: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.qr(matrix, mode="r"))
