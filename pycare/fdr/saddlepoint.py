"""The p-value of a correlation under all permutations of the response, with nothing drawn.

Let each row draw one of the response's values on its own. Given that every value is drawn as often
as it occurs, the draws are a permutation, and Skovgaard's (1987) double saddlepoint gives the tail
of their weighted sum. Without that condition an outlier could repeat and a class's size could vary,
which costs most of the power.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtrc, gammaln, ndtr

from pycare.core.types import BoolArray, FloatArray, IntArray

REFINED_BELOW = 0.01  # larger p-values decide nothing, and keep the Beta null's value
SMALLEST_PVALUE = 1e-300
# A few points stand for the response's values. A far tail depends on their detail, and gets more.
_FEW_POINTS, _MANY_POINTS, _FAR_TAIL = 10, 48, 1e-15
_MOST_ENTRIES = 2000  # of a column; a longer one has those of similar rank merged
_NEWTON_STEPS = 200
_CONVERGED = 1e-6  # what the exponent may still gain
_RIDGE = 1e-12  # at the end of the support the curvature vanishes
_TIED = 1e-9  # standardised values that are closer than this differ only by rounding
_FINEST_LATTICE = 1e-4  # on a finer one, rounding would decide where the steps lie
_UNEQUAL_SPREADS = 0.05  # the level of their test; to allow for them needlessly costs power
_SCORING_STEPS, _LEAST_VARIANCE = 12, 1e-4  # a variance of 0 is approached by a factor of e a step


class PermutationNull:
    """The null of the correlations of any columns with one response."""

    def __init__(self, response: FloatArray) -> None:
        self._z = np.sort(response - response.mean()) / response.std()
        self._n_distinct = 1 + int(np.count_nonzero(np.diff(self._z) > _TIED))

    def pvalues(self, columns: FloatArray, correlations: FloatArray) -> FloatArray:
        """Two-sided, for each row of `columns`, whose correlation must lie in a tail."""
        a = (columns - columns.mean(axis=1, keepdims=True)) * np.sign(correlations)[:, None]
        a = np.sort(a, axis=1) / np.linalg.norm(a, axis=1, keepdims=True)
        # No permutation exceeds the product of the sorted values, though a weighted sum may.
        sums = np.minimum(np.abs(correlations) * np.sqrt(len(self._z)), a @ self._z)
        pvalues = self._both_tails(self._few, a, sums)
        far = pvalues < _FAR_TAIL
        if far.any() and self._n_distinct > _FEW_POINTS:
            pvalues[far] = self._both_tails(self._many, a[far], sums[far])
        return pvalues

    def _both_tails(
        self, draws: "_IndependentDraws", a: FloatArray, sums: FloatArray
    ) -> FloatArray:
        # The sums of genotypes and classes lie on a lattice, which need not be symmetric about 0.
        span = _smallest_gap(a) * _smallest_gap(self._z)
        opposite = sums + np.where(span > _FINEST_LATTICE, (_TIED - 2 * sums) % span - _TIED, 0)
        a, sums, span = np.vstack([a, -a[:, ::-1]]), np.append(sums, opposite), np.tile(span, 2)
        ends, tails = a @ self._z, np.zeros(len(a))
        possible = sums <= ends + _TIED
        starts = np.maximum(sums - span / 2, sums / 10)  # between two steps of the lattice
        tails[possible] = draws.tails(a[possible], starts[possible], ends[possible], span[possible])
        return np.clip(tails.reshape(2, -1).sum(axis=0), draws.least_chance, 1)

    @cached_property
    def _few(self) -> "_IndependentDraws":
        return _IndependentDraws.of(self._z, min(self._n_distinct, _FEW_POINTS))

    @cached_property
    def _many(self) -> "_IndependentDraws":
        return _IndependentDraws.of(self._z, min(self._n_distinct, _MANY_POINTS))


@dataclass(frozen=True, eq=False)
class ResidualNull:
    """The null of the correlations with what covariates leave of a weighted response.

    Its spread may differ between rows: a disease may be commoner in one ancestry, or the weights
    may be no precisions. A column that spreads most in the same rows would then pass a permutation
    test far too often. Moving each row's spread over to the column keeps their product, and leaves
    a response that may be permuted.
    """

    z: FloatArray  # each row's part in the response, with mean square 1
    covariates: FloatArray  # with a constant
    log_weights: FloatArray

    @classmethod
    def of(cls, y: FloatArray, covariates: FloatArray, w: FloatArray) -> Self:
        """`y` is standardised under the weights, which sum to 1."""
        relative, with_constant = len(w) * w, np.column_stack([np.ones(len(w)), covariates])
        return cls(y * np.sqrt(relative), with_constant, np.log(relative))

    def equal_spread_pvalue(self, variance_of_squares: float) -> float:
        """Breusch and Pagan's test. z² has variance 2 if z is normal; Koenker estimates it."""
        coefficients, _, rank, _ = np.linalg.lstsq(self._predictors, self.z**2 - 1)
        if rank == 1 or variance_of_squares < _TIED:
            return 1.0
        explained = np.sum((self._predictors @ coefficients) ** 2)
        return float(chdtrc(rank - 1, explained / variance_of_squares))

    @cached_property
    def variances(self) -> FloatArray:
        """Of each row: the log-linear fit of z², or 1 if that explains too little."""
        squares, logs, x = self.z**2, np.zeros(len(self.z)), self._predictors
        if self.equal_spread_pvalue(float(squares.var())) < _UNEQUAL_SPREADS:
            for _ in range(_SCORING_STEPS):  # Fisher scoring, as for a Poisson regression
                root, working = np.exp(logs / 2), logs + squares / np.exp(logs) - 1
                logs = x @ np.linalg.lstsq(x * root[:, None], working * root)[0]
                logs = np.clip(logs, np.log(_LEAST_VARIANCE), np.log(squares.max()))
        return np.exp(logs)

    def pvalues(self, columns: FloatArray) -> FloatArray:
        """Two-sided, for each row of `columns`."""
        a = (columns * np.sqrt(self.variances))[:, self._rows]
        correlations = a @ self._unit_response / np.linalg.norm(a, axis=1)
        return self._permutations.pvalues(a, correlations)

    @cached_property
    def _predictors(self) -> FloatArray:
        return np.column_stack([self.covariates, self.log_weights])

    @cached_property
    def _rows(self) -> BoolArray:
        """A batch in which the response is constant takes no part."""
        return np.maximum(self.variances, self.z**2) > 2 * _LEAST_VARIANCE

    @cached_property
    def _unit_response(self) -> FloatArray:
        """Residuals have the same length in fewer dimensions, so this is a little below 1."""
        z = (self.z / np.sqrt(self.variances))[self._rows]
        dimensions = len(z) + 1 - np.linalg.matrix_rank(self.covariates[self._rows])
        return z / np.linalg.norm(z) * np.sqrt(max(dimensions, 2) / len(z))

    @cached_property
    def _permutations(self) -> PermutationNull:
        return PermutationNull(self._unit_response)


@dataclass(frozen=True, eq=False)
class _IndependentDraws:
    """Each row draws a point. The statistics are the weighted sum and the count of each point.

    The other counts determine that of the first point, so the sum takes its place in the vectors.
    """

    points: FloatArray  # the commonest first
    counts: FloatArray
    edges: IntArray  # the ranks between which a column's entries are merged
    sorted_totals: FloatArray  # of the sorted points, between those ranks

    @classmethod
    def of(cls, z: FloatArray, size: int) -> Self:
        (points, counts), edges = _gauss_quadrature(z, size), _rank_edges(len(z))
        ranks, totals = np.append(0, counts).cumsum(), np.append(0, counts * points).cumsum()
        order = np.argsort(-counts.round(6), kind="stable")  # so that rounding breaks no tie
        return cls(points[order], counts[order], edges, np.diff(np.interp(edges, ranks, totals)))

    @property
    def least_chance(self) -> float:
        """That of one arrangement of the points."""
        log_chance = gammaln(self.counts + 1).sum() - gammaln(self.edges[-1] + 1)
        return max(float(np.exp(log_chance)), SMALLEST_PVALUE)

    def tails(
        self, a: FloatArray, sums: FloatArray, ends: FloatArray, span: FloatArray
    ) -> FloatArray:
        """The chance of exceeding `sums`, for sorted rows of `a` whose largest sums are `ends`."""
        a = np.add.reduceat(a, self.edges[:-1], axis=1) / self._sizes
        a /= np.sqrt(a**2 @ self._sizes)[:, None]
        # The points' largest sum is not quite the response's; the last stretch makes them meet.
        mismatch = a @ self.sorted_totals - ends
        stretch = 1.25 * np.abs(mismatch) + _TIED
        sums = sums + mismatch * np.clip(1 - (ends - sums) / stretch, 0, 1)

        tilt, exponent, covariances = self._saddlepoint(a, sums)
        untilted = np.diag(self.counts) - np.outer(self.counts, self.counts) / self.edges[-1]
        # How much more likely the tilts make the right counts.
        gain = _peak_chance(covariances[:, 1:, 1:]) / _peak_chance(untilted[1:, 1:])
        deviation = np.abs(np.linalg.inv(covariances)[:, 0, 0]) ** -0.5  # of the sum, given these
        w = np.sqrt(2 * exponent)
        r = 2 * np.sinh(np.minimum(tilt * span / 2, 100)) / span * deviation / gain
        # Chernoff's bound takes over at the end of the support, where r is 0.
        return np.minimum(ndtr(-w - np.log(r / w) / w), gain * np.exp(-exponent))

    @cached_property
    def _sizes(self) -> FloatArray:
        return np.diff(self.edges).astype(np.float64)

    def _saddlepoint(
        self, a: FloatArray, sums: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The sum's tilt, the exponent and the covariances where the statistics are as expected.

        Newton's method climbs the concave exponent, and shortens a step that overshoots.
        """
        targets = np.column_stack([sums, np.tile(self.counts[1:], (len(a), 1))])
        tilts, steps = np.zeros_like(targets), np.zeros_like(targets)
        steps[:, 0] = sums  # the first step from 0 is known
        covariances = np.empty((*targets.shape, len(self.counts)))
        exponent, reach, open_ = np.zeros(len(a)), np.ones(len(a)), np.arange(len(a))
        for _ in range(_NEWTON_STEPS):
            if not len(open_):
                break
            trial = tilts[open_] + reach[open_, None] * steps[open_]
            cumulant, means, curvature = self._cumulants(a[open_], trial)
            value, slope = np.vecdot(trial, targets[open_]) - cumulant, targets[open_] - means
            step = np.linalg.solve(curvature, slope[..., None])[..., 0]
            better = value > exponent[open_]
            moved = open_[better]
            tilts[moved], exponent[moved] = trial[better], value[better]
            steps[moved], covariances[moved] = step[better], curvature[better]
            reach[open_] = np.where(better, np.minimum(2 * reach[open_], 1), reach[open_] / 4)
            has_converged = better & (np.vecdot(slope, step) < _CONVERGED)
            open_ = open_[~has_converged & (value < -2 * np.log(SMALLEST_PVALUE))]
        return tilts[:, 0], exponent, covariances

    def _cumulants(
        self, a: FloatArray, tilts: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The cumulant function of the statistics, and their means and covariances under tilts."""
        sizes, identity = self._sizes, np.eye(len(self.points))
        log_shares = np.log(self.counts / self.edges[-1]) + tilts * (1 - identity[0])
        chances = self.points[:, None] * (tilts[:, :1] * a)[:, None]  # columns x points x entries
        chances += log_shares[..., None]
        peak = chances.max(axis=1, keepdims=True)
        chances -= peak
        np.exp(chances, out=chances)
        total = chances.sum(axis=1, keepdims=True)
        chances /= total

        with_a, with_squares = (np.vecdot(chances, (sizes * x)[:, None]) for x in (a, a * a))
        products = (chances @ sizes)[:, None] * identity
        products[:, 0] = products[:, :, 0] = with_a * self.points
        products[:, 0, 0] = with_squares @ self.points**2
        means = chances  # of each entry's part in the statistics
        means[:, 0] = a * (self.points @ chances)
        covariances = products - (means * sizes) @ means.mT + _RIDGE * identity
        return (peak + np.log(total))[:, 0] @ sizes, means @ sizes, covariances


def _peak_chance(covariances: FloatArray) -> FloatArray:
    """That counts equal their means: a normal density, which goes to 1 as they become certain."""
    return np.prod(np.hypot(2 * np.pi * np.linalg.eigvalsh(covariances), 1) ** -0.5, axis=-1)


def _gauss_quadrature(z: FloatArray, size: int) -> tuple[FloatArray, FloatArray]:
    """Points and counts with the first 2 size - 1 moments of z, by Lanczos's method.

    An outlier gets a point of its own, and if z has only `size` values, they are the points.
    """
    basis, vector = np.empty((size, len(z))), np.ones(len(z))
    for k in range(size):
        for _ in range(2):  # the second pass removes what rounding left
            vector = vector - (basis[:k] @ vector) @ basis[:k]
        basis[k] = vector / np.linalg.norm(vector)
        vector = z * basis[k]
    points, vectors = np.linalg.eigh((basis * z) @ basis.T)
    return points, len(z) * vectors[0] ** 2


def _rank_edges(n: int) -> IntArray:
    """Groups of ranks that grow towards the middle, so that the extremes stay apart."""
    if n <= _MOST_ENTRIES:
        return np.arange(n + 1)
    lower = np.geomspace(1, n / 2, _MOST_ENTRIES // 2).astype(np.intp)
    return np.unique([0, *lower, *(n - lower), n])


def _smallest_gap(ordered: FloatArray) -> FloatArray:
    gaps = np.diff(ordered)
    return np.where(gaps > _TIED, gaps, np.inf).min(axis=-1)
