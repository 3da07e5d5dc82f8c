"""Tails of a weighted sum, for a response that is not normal and for class labels.

The Beta null takes that distribution for normal. With a skewed response and a column that is
concentrated in a few rows, its far tail is then much too thin. This is the saddlepoint method of
SPACox (Bi et al. 2020).

Let each row join the class on its own, and condition on the class's size. Skovgaard's (1987) double
saddlepoint gives the tail of that law. Without the condition, as in `saddlepoint`, the class's size
would vary too, which costs a small class most of its power.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from pycare.core.types import FloatArray

_STEP, _REACH = 0.04, 400  # the table's points are sinh(_STEP i) for |i| up to _REACH
_NEWTON_STEPS = 60
REFINED_BELOW = 0.01  # larger p-values decide nothing, and keep the Beta null's value
SMALLEST_PVALUE = 1e-300
_DOUBLE_NEWTON_STEPS = 100
_CONVERGED = 1e-6  # what the exponent may still gain; stopping early errs towards a larger tail
_RIDGE = 1e-14  # at the end of the support the curvature vanishes


@dataclass(frozen=True, eq=False)
class Cumulants:
    """K₀(t) = log mean exp(t z), tabulated with three derivatives."""

    unit: float  # of t: 1 over the largest |z|
    table: FloatArray  # t, K₀ and its derivatives, by point
    lowest: float
    highest: float

    @classmethod
    def of(cls, z: FloatArray) -> "Cumulants":
        """`z` has mean 0 and mean square 1."""
        values, counts = np.unique(z, return_counts=True)
        unit = 1 / np.abs(values).max()
        points = unit * np.sinh(_STEP * np.arange(-_REACH, _REACH + 1))
        table = np.array([_tilted(t, values, counts / len(z)) for t in points]).T
        return cls(unit, np.ascontiguousarray(table), values[0], values[-1])

    def at(self, t: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """K₀, K₀' and K₀'', by Taylor's series about the nearest point."""
        nearest = np.clip(np.rint(np.arcsinh(t / self.unit) / _STEP), -_REACH, _REACH)
        point, k0, k1, k2, k3 = self.table.take(nearest.astype(np.intp) + _REACH, axis=1)
        h = t - point
        return (
            k0 + h * (k1 + h * (k2 / 2 + h * k3 / 6)),
            k1 + h * (k2 + h * k3 / 2),
            np.maximum(k2 + h * k3, 0),
        )

    def two_sided(self, a: FloatArray, sums: FloatArray) -> FloatArray:
        """The chance of |a'z| ≥ |sum|, for each row of `a`, which has unit norm."""
        size = np.abs(sums)
        return np.clip(self._upper_tail(a, size) + self._upper_tail(-a, size), SMALLEST_PVALUE, 1)

    def _upper_tail(self, a: FloatArray, s: FloatArray) -> FloatArray:
        largest_sum = np.maximum(a * self.lowest, a * self.highest).sum(axis=1)
        tail, possible = np.zeros(len(s)), s <= largest_sum * (1 + 1e-9)
        a, s = a[possible], np.minimum(s, largest_sum * (1 - 1e-9))[possible]
        t = self._saddlepoint(a, s)
        k0, _, k2 = self.at(a * t[:, None])
        exponent = t * s - k0.sum(axis=1)
        w, v = np.sqrt(2 * exponent), t * np.sqrt(np.vecdot(a * a, k2))
        with np.errstate(divide="ignore"):
            approximation = ndtr(-(w + np.log(v / w) / w))
        # Chernoff's bound always holds, and takes over at the end of the support, where v is 0.
        tail[possible] = np.minimum(approximation, np.exp(-exponent))
        return tail

    def _saddlepoint(self, a: FloatArray, s: FloatArray) -> FloatArray:
        """The root of K'(t) = s, by Newton's steps that are kept inside a bracket."""
        t, low, high = s.copy(), np.zeros(len(s)), np.full(len(s), np.inf)
        open_ = np.arange(len(s))
        for _ in range(_NEWTON_STEPS):
            rows, now = a[open_], t[open_]
            _, k1, k2 = self.at(rows * now[:, None])
            excess, slope = np.vecdot(rows, k1) - s[open_], np.vecdot(rows * rows, k2)
            low[open_] = np.where(excess < 0, now, low[open_])
            high[open_] = np.where(excess > 0, now, high[open_])
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                newton = now - excess / slope
            ceiling = np.minimum(high[open_], 4 * now)
            inside = (newton >= low[open_]) & (newton <= ceiling)
            t[open_] = np.where(inside, newton, (low[open_] + ceiling) / 2)
            open_ = open_[np.abs(t[open_] - now) > 1e-4 * now]
            if not len(open_):
                break
        return t


def _tilted(t: float, values: FloatArray, shares: FloatArray) -> list[float]:
    """t, K₀(t), and the mean, variance and third moment of z under the weights exp(t z)."""
    peak = values[-1] if t > 0 else values[0]
    weights = shares * np.exp(t * (values - peak))
    total = weights.sum()
    weights /= total
    mean = weights @ values
    deviations = values - mean
    squares = weights * deviations**2
    return [t, t * peak + np.log(total), mean, squares.sum(), squares @ deviations]


def permutation_pvalues(a: FloatArray, size: int, sums: FloatArray) -> FloatArray:
    """The chance that `size` entries of a row of `a`, drawn at random, sum to at least ±`sums`.

    Each row has mean 0 and unit norm, and its sum lies in the tail.
    """
    upper, lower = (_upper_tail(signed, size, np.abs(sums)) for signed in (a, -a))
    return np.minimum(upper + lower, 1)


def _upper_tail(a: FloatArray, size: int, sums: FloatArray) -> FloatArray:
    n, tail = a.shape[1], np.zeros(len(a))
    largest = np.partition(a, n - size, axis=1)[:, n - size :].sum(axis=1)
    possible = sums <= largest * (1 + 1e-9)
    a, sums = a[possible], np.minimum(sums, largest)[possible]

    tilts, exponent = _saddlepoint(a, size, sums)
    _, curvature = _derivatives(a, tilts)
    size_variance = size * (1 - size / n)
    determinant = np.maximum(np.linalg.det(curvature), 1e-300)
    w, v = np.sqrt(2 * exponent), tilts[:, 1] * np.sqrt(determinant / size_variance)
    approximation = ndtr(-(w + np.log(v / w) / w))
    # At the end of the support v is 0, and the tail is this mass of its last point.
    last_point = np.exp(-exponent) * np.sqrt(size_variance / (curvature[:, 0, 0] + 0.5 / np.pi))
    tail[possible] = np.minimum(approximation, last_point)
    return tail


def _saddlepoint(a: FloatArray, size: int, sums: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The log odds s + t a of joining that expect this size and sum, and the exponent there.

    Newton's method climbs the concave exponent, and shortens a step that overshoots.
    """
    targets = np.column_stack([np.full(len(a), size), sums])
    tilts = np.tile([np.log(size / (a.shape[1] - size)), 0], (len(a), 1))
    start = _objective(a, tilts, targets)
    best, reach, open_ = start.copy(), np.ones(len(a)), np.arange(len(a))
    for _ in range(_DOUBLE_NEWTON_STEPS):
        if not len(open_):
            break
        expected, curvature = _derivatives(a[open_], tilts[open_])
        slope = targets[open_] - expected
        step = np.linalg.solve(curvature + _RIDGE * np.eye(2), slope[..., None])[..., 0]
        trial = tilts[open_] + reach[open_, None] * step
        value = _objective(a[open_], trial, targets[open_])
        better = value > best[open_]
        tilts[open_[better]], best[open_[better]] = trial[better], value[better]
        reach[open_] = np.where(better, np.minimum(2 * reach[open_], 1), reach[open_] / 4)
        open_ = open_[np.vecdot(slope, step) > _CONVERGED]
    return tilts, best - start


def _objective(a: FloatArray, tilts: FloatArray, targets: FloatArray) -> FloatArray:
    log_odds = tilts[:, :1] + tilts[:, 1:] * a
    return np.vecdot(tilts, targets) - np.logaddexp(0, log_odds).sum(axis=1)


def _derivatives(a: FloatArray, tilts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The means and the covariance matrices of the class's size and sum, under these tilts."""
    chance = expit(tilts[:, :1] + tilts[:, 1:] * a)
    variance = chance * (1 - chance)
    mixed = np.vecdot(variance, a)
    means = np.column_stack([chance.sum(axis=1), np.vecdot(chance, a)])
    entries = [variance.sum(axis=1), mixed, mixed, np.vecdot(variance * a, a)]
    return means, np.column_stack(entries).reshape(-1, 2, 2)
