"""The three null models. Each sees a statistic through its size: |x|, or 1 - x for a p-value."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import betainc, erf, ndtr, ndtri

from pycare.core.types import EPS, FloatArray
from pycare.fdr import correlation

# R's optimize stops at this absolute tolerance; stopping there too reproduces its estimates.
_R_TOLERANCE = EPS**0.25
_NORMAL_IQR = 2 * ndtri(0.75)


def minimise(loss: Callable[[float], float], low: float, high: float, tolerance: float) -> float:
    from scipy.optimize import minimize_scalar

    best = minimize_scalar(loss, bounds=(low, high), method="bounded", options={"xatol": tolerance})
    return float(best.x)


def normal_scale(x: FloatArray) -> float:
    """The standard deviation of the normal with the same interquartile range."""
    low, high = np.quantile(x, [0.25, 0.75])
    return float((high - low) / _NORMAL_IQR)


class UniformNull:
    """The null of p-values, which has nothing to estimate."""

    def cdf(self, size: float) -> float:
        return size

    def pvalues(self, x: FloatArray) -> FloatArray:
        return x

    def density(self, size: FloatArray) -> FloatArray:
        return np.ones_like(size)

    def count_at_least(self, x: FloatArray, levels: FloatArray) -> FloatArray:
        """How many of the statistics have a p-value of at least each level."""
        return np.array([np.count_nonzero(x >= level) for level in levels])


@dataclass(frozen=True)
class ScaledNull(ABC):
    """A symmetric null with one parameter."""

    scale: float
    parameter: ClassVar[str]

    @classmethod
    @abstractmethod
    def from_quartiles(cls, x: FloatArray) -> Self: ...

    @abstractmethod
    def cdf(self, size: float) -> float: ...

    @abstractmethod
    def pvalues(self, x: FloatArray) -> FloatArray: ...

    @abstractmethod
    def density(self, size: FloatArray) -> FloatArray: ...

    @abstractmethod
    def size_at(self, pvalues: FloatArray) -> FloatArray: ...

    @staticmethod
    @abstractmethod
    def sufficient(x: FloatArray) -> float:
        """The one number that the likelihood needs from the statistics."""

    @abstractmethod
    def mean_log_density(self, sufficient: float) -> float:
        """Up to a constant."""

    @abstractmethod
    def search(self) -> tuple[float, float, float]:
        """The bounds and the tolerance of a search that starts from this null."""

    def count_at_least(self, x: FloatArray, levels: FloatArray) -> FloatArray:
        sizes = np.abs(x)
        return np.array([np.count_nonzero(sizes <= size) for size in self.size_at(levels)])


class NormalNull(ScaledNull):
    parameter = "sd"

    @classmethod
    def from_quartiles(cls, x: FloatArray) -> Self:
        return cls(normal_scale(x))

    def cdf(self, size: float) -> float:
        return float(erf(size / self.scale / np.sqrt(2)))

    def pvalues(self, x: FloatArray) -> FloatArray:
        return 2 * ndtr(-np.abs(x) / self.scale)

    def density(self, size: FloatArray) -> FloatArray:
        return np.sqrt(2 / np.pi) * np.exp(-((size / self.scale) ** 2) / 2) / self.scale

    def size_at(self, pvalues: FloatArray) -> FloatArray:
        return -self.scale * ndtri(pvalues / 2)

    @staticmethod
    def sufficient(x: FloatArray) -> float:
        largest = np.abs(x).max()
        return float(largest * np.sqrt(np.mean((x / largest) ** 2)))

    def mean_log_density(self, sufficient: float) -> float:
        return float(-np.log(self.scale) - (sufficient / self.scale) ** 2 / 2)

    def search(self) -> tuple[float, float, float]:
        # An absolute tolerance is too coarse for statistics in small units.
        tolerance = _R_TOLERANCE if self.scale > 0.25 else 1e-9 * self.scale
        return self.scale / 1000, self.scale * 1000, tolerance


class CorrelationNull(ScaledNull):
    parameter = "kappa"
    _LOWEST, _HIGHEST = 3, 1e9

    @classmethod
    def from_quartiles(cls, x: FloatArray) -> Self:
        spread = normal_scale(x) * _NORMAL_IQR

        def mismatch(kappa: float) -> float:
            return float((2 * correlation.quantile(0.75, kappa) - spread) ** 2)

        return cls(minimise(mismatch, cls._LOWEST, cls._HIGHEST, _R_TOLERANCE))

    def cdf(self, size: float) -> float:
        return float(betainc(0.5, (self.scale - 1) / 2, min(size, 1) ** 2))

    def pvalues(self, x: FloatArray) -> FloatArray:
        return correlation.two_sided_pvalues(x, self.scale)

    def density(self, size: FloatArray) -> FloatArray:
        return 2 * np.exp(correlation.log_density(size, self.scale))

    def size_at(self, pvalues: FloatArray) -> FloatArray:
        return -correlation.quantile(pvalues / 2, self.scale)

    @staticmethod
    def sufficient(x: FloatArray) -> float:
        with np.errstate(divide="ignore"):
            return float(np.mean(np.log1p(-x * x)))

    def mean_log_density(self, sufficient: float) -> float:
        return (self.scale - 3) / 2 * sufficient - correlation.log_normaliser(self.scale)

    def search(self) -> tuple[float, float, float]:
        low, high = max(self.scale / 1000, self._LOWEST), min(self.scale * 1000, self._HIGHEST)
        return low, high, _R_TOLERANCE


Null = UniformNull | ScaledNull
