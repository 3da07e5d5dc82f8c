"""The permutation null of a class's sum of a column, without drawing permutations.

Let each row join the class on its own, and condition on the class's size. Skovgaard's (1987) double
saddlepoint gives the tail of that law. Without the condition, as in `saddlepoint`, the class's size
would vary too, which costs a small class most of its power.
"""

import numpy as np
from scipy.special import expit, ndtr

from pycare.core.types import FloatArray

_NEWTON_STEPS = 100
_CONVERGED = 1e-6  # what the exponent may still gain; stopping early errs towards a larger tail
_RIDGE = 1e-14  # at the end of the support the curvature vanishes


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
    for _ in range(_NEWTON_STEPS):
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
