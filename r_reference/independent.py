"""The definitions, computed literally and slowly, with none of pycare's code."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import permutations
from typing import Any

import mpmath
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def exact_car(X: ArrayLike, y: ArrayLike, lambda_: float = 0) -> tuple[Floats, Floats]:
    """CAR scores and the slopes of the shrunk correlations, in 60 digits on the same doubles."""
    with mpmath.workdps(60):
        units, norms = [], []
        for column in np.column_stack([X, y]).astype(float).T.tolist():
            mean = mpmath.fsum(column) / len(column)
            centred = mpmath.matrix([value - mean for value in column])
            norms.append(mpmath.norm(centred))
            units.append(list(centred / norms[-1]))
        z, keep = mpmath.matrix(units[:-1]), 1 - mpmath.mpf(lambda_)
        values, vectors = mpmath.eigsy(keep * z * z.T + lambda_ * mpmath.eye(z.rows))
        root = vectors * mpmath.diag([value**-0.5 for value in values]) * vectors.T
        scores = root * (keep * z * mpmath.matrix(units[-1]))
        slopes = [b * norms[-1] / norm for b, norm in zip(root * scores, norms, strict=False)]
        return np.array(list(scores), dtype=float), np.array(slopes, dtype=float)


def intensities(data: ArrayLike, weights: ArrayLike | None = None) -> tuple[float, float]:
    """Both James-Stein intensities, through the p x p matrices of their definition."""
    x = np.asarray(data, dtype=float)
    w = np.ones(len(x)) if weights is None else np.asarray(weights, dtype=float)
    w = w / w.sum()
    kappa, centred = w @ w / (1 - w @ w), x - w @ x
    variance = w @ centred**2
    z, apart = centred / np.sqrt(variance), ~np.eye(x.shape[1], dtype=bool)
    m, s = (z.T * w) @ z, (z.T**2 * w) @ z**2
    of_correlations = kappa * (s - m**2)[apart].sum() / (m**2)[apart].sum()
    noise = (w @ centred**4 - variance**2).sum()
    of_variances = kappa * noise / ((variance - np.median(variance)) ** 2).sum()
    return min(of_correlations, 1), min(of_variances, 1)


def rsquared(X: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> float:
    response = np.asarray(y, dtype=float)
    w = np.ones(len(response)) if weights is None else np.asarray(weights, dtype=float)
    table = np.column_stack([X, response]).astype(float)
    table = (table - np.average(table, axis=0, weights=w)) * np.sqrt(w)[:, None]
    table /= np.linalg.norm(table, axis=0)
    fitted = table[:, :-1] @ np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
    return float(fitted @ fitted)


def by_orderings(
    players: Mapping[str, Any],
    y: ArrayLike,
    *,
    always: Sequence[Any] = (),
    after: Mapping[str, Sequence[str]] | None = None,
    weights: ArrayLike | None = None,
    pmvd: bool = False,
) -> dict[str, float]:
    """lmg, or pmvd, as the mean gain in R² over every ordering in which `after` holds."""

    @cache
    def explained(present: frozenset[str]) -> float:
        columns = [*always, *(players[name] for name in present)]
        return rsquared(np.column_stack(columns), y, weights) if columns else 0.0

    sums, total = dict.fromkeys(players, 0.0), 0.0
    for order in permutations(players):
        rules = (after or {}).items()
        if any(
            order.index(parent) > order.index(name) for name, parents in rules for parent in parents
        ):
            continue
        path = np.array([explained(frozenset(order[:k])) for k in range(len(order) + 1)])
        weight = 1 / np.prod(path[-1] - path[1:-1]) if pmvd else 1
        total += weight
        for name, gain in zip(order, np.diff(path), strict=True):
            sums[name] += weight * gain
    return {name: value / total for name, value in sums.items()}


def loo_error(X: ArrayLike, y: Floats) -> float:
    """One least-squares refit, and its leverages."""
    q, _ = np.linalg.qr(np.column_stack([np.ones(len(y)), X]))
    return float(np.mean(((y - q @ (q.T @ y)) / (1 - (q * q).sum(axis=1))) ** 2))


def two_structures(cov: Floats) -> float:
    """The criterion C by the paper's equations (5) and (6)."""

    def implied(parents: Mapping[int, list[int]]) -> Floats:
        a = np.zeros((3, 3))
        for child, given in parents.items():
            a[child, given] = np.linalg.solve(cov[np.ix_(given, given)], cov[given, child])
        inverse = np.linalg.inv(np.eye(3) - a)
        return inverse @ inverse.T

    difference = implied({1: [0], 2: [0, 1]}) - implied({2: [0], 1: [0, 2]})
    return float(difference[2, 2] + difference[1, 1])


def shapley(
    value: Callable[[list[str]], float],
    terms: Sequence[str],
    after: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, float]:
    """Each term's mean gain in any value, over the orderings that put it `after` its parents."""
    of = cache(lambda subset: value([term for term in terms if term in subset]))
    gains = []
    for order in permutations(terms):
        before = {term: frozenset(order[:i]) for i, term in enumerate(order)}
        if all(before[term] >= set(parents) for term, parents in (after or {}).items()):
            gains.append([of(before[term] | {term}) - of(before[term]) for term in terms])
    return dict(zip(terms, np.mean(gains, axis=0), strict=True))
