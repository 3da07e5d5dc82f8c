"""The null of a'z when the entries of z are drawn from a response's own distribution.

The Beta null takes that distribution for normal. With a skewed response and a column that is
concentrated in a few rows, its far tail is then much too thin. This is the saddlepoint method of
SPACox (Bi et al. 2020).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from pycare.core.types import FloatArray

_STEP, _REACH = 0.04, 400  # the table's points are sinh(_STEP i) for |i| up to _REACH
_NEWTON_STEPS = 60
REFINED_BELOW = 0.01  # larger p-values decide nothing, and keep the Beta null's value
SMALLEST_PVALUE = 1e-300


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
