"""The leave-one-out error of adding each candidate to a regression, by rank-one updates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pycare.causal.criterion import COLLINEAR
from pycare.causal.diagnostics import look_standardised
from pycare.core.arithmetic import unbuffered
from pycare.core.types import FloatArray
from pycare.shrinkage.scaling import standardise_columns

_BLOCK_CELLS = 40_000  # a few such blocks stay in the cache
_FULL_LEVERAGE = 1e-10


@dataclass(frozen=True, eq=False)
class Candidates:
    """The columns and the response, centred and of unit norm. A constant column is 0."""

    units: FloatArray  # a row for each column
    y: FloatArray
    sd_ratio: FloatArray  # sd(y) / sd(x)
    y_scale: float
    offsets: FloatArray  # mean / sd

    @classmethod
    def of(cls, x: FloatArray, y: FloatArray) -> "Candidates":
        n, p = x.shape
        w, units = np.full(n, 1 / n), np.empty((p, n))
        mean, inverse = np.empty((2, p))
        for block in _blocks(p, n, 2 * _BLOCK_CELLS):
            z, scaling = standardise_columns(x[:, block], w)
            np.multiply(z.T, n**-0.5, out=units[block])
            mean[block], inverse[block] = scaling.mean, scaling.inverse
        z, scaling = standardise_columns(y[:, None], w)
        y_scale = float(scaling.scale[0])
        return cls(units, z[:, 0] / n**0.5, y_scale * inverse, y_scale, mean * inverse)

    @cached_property
    def correlations(self) -> FloatArray:
        """Of each column with the response."""
        return self.units @ self.y

    def look_standardised(self) -> bool:
        varies = self.sd_ratio > 0
        ratios = self.sd_ratio[varies]
        with_y = np.append(ratios, 1)
        # Dropping a few rows after scaling moves the variances, but leaves the means
        # far nearer to 0 than those of a sample.
        centred = len(ratios) > 3 and np.mean(self.offsets[varies] ** 2) * len(self.y) < 0.1
        nearly = centred and with_y.max() < 1.3 * with_y.min()
        return bool(nearly) or look_standardised(ratios if len(ratios) > 1 else with_y)


class Regression:
    """A regression on an intercept and a growing set of columns.

    It keeps the residuals of the response and of every candidate, and 1 less each row's leverage.
    """

    def __init__(self, units: FloatArray, y: FloatArray) -> None:
        self._residuals, self._e = units, y
        self._slack = np.full(len(y), 1 - 1 / len(y))
        self._shared = True  # the residuals are still the caller's array

    def add(self, column: int) -> None:
        old = self._residuals
        v = old[column] / np.linalg.norm(old[column])
        self._e, self._slack = self._e - v * (v @ self._e), self._slack - v * v
        if self._shared:
            self._residuals, self._shared = np.empty_like(old), False
        along = old @ v
        with unbuffered(len(v)):
            for block in _blocks(*old.shape):
                np.subtract(old[block], along[block, None] * v, out=self._residuals[block])

    def errors(self) -> FloatArray:
        """With each candidate z added: the sum of ((e - z z'e / z'z) / (1 - h - z² / z'z))².

        NaN for a candidate that the set determines, and infinite if it gives a row leverage 1.
        """
        z, blocks = self._residuals, _blocks(*self._residuals.shape)
        norms, errors = np.vecdot(z, z), np.empty(len(z))
        inverse = 1 / np.where(norms > COLLINEAR, norms, np.nan)[:, None]
        slopes = (z @ self._e)[:, None] * inverse
        buffers = np.empty((2, *z[blocks[0]].shape))
        with unbuffered(z.shape[1]):
            for block in blocks:
                slack, left_out = buffers[:, : len(z[block])]
                np.square(z[block], out=slack)
                slack *= inverse[block]
                np.subtract(self._slack, slack, out=slack)
                np.multiply(z[block], slopes[block], out=left_out)
                left_out -= self._e
                left_out /= slack
                np.vecdot(left_out, left_out, out=errors[block])
                if not slack.min() > _FULL_LEVERAGE:
                    errors[block][slack.min(axis=1) <= _FULL_LEVERAGE] = np.inf
        return errors


def _blocks(p: int, n: int, cells: int = _BLOCK_CELLS) -> list[slice]:
    """Runs of the p columns, each of about this many values."""
    step = max(cells // n, 1)
    return [slice(start, start + step) for start in range(0, p, step)]
