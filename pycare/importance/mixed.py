"""The marginal R² of a random-intercept model as a measure.

With z = (1, X, y) and θ the groups' variance over the residual variance, generalised least squares
needs only M(θ) = W + Σ a z̄ z̄', where W holds the cross-products within groups, z̄ is the mean of
a group of n rows, and a = n / (1 + nθ). So the rows are read once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pycare.core.errors import AssumptionWarning, InputError, warn
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.observations import Observations
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import check_measure
from pycare.importance.players import Players
from pycare.importance.refitted import NoFitError, Refitted, Submodels

# Values of log(1 + θ times the mean size of a group). A grid guards against a second minimum.
_GRID = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 5, 6.5, 8, 10, 13, 17, 22, 28])
_BISECTIONS = 34

# statsmodels stops well short of the optimum, most of all where the groups' variance is near 0.
_MAX_GAP = 1e-3


class Fits(NamedTuple):
    marginal_rsquared: FloatArray  # NaN where no variance is left within the groups
    beta: FloatArray


class RandomIntercepts:
    """`groups` numbers them from 0, and `copies` says how often each is in the sample."""

    def __init__(self, z: FloatArray, groups: IntArray, copies: FloatArray, reml: bool) -> None:
        sizes, w = np.bincount(groups), copies[groups]
        self._reml, self._n, self.n_groups = reml, w.sum(), copies.sum()
        z = z - np.average(z, axis=0, weights=w)
        z = np.column_stack([np.ones(len(z)), z / np.sqrt(np.average(z**2, axis=0, weights=w))])
        means = np.column_stack([np.bincount(groups, column) for column in z.T]) / sizes[:, None]
        deviations = z - means[groups]
        self.within = (deviations.T * w) @ deviations
        self._covariance = (z[:, 1:-1].T * w) @ z[:, 1:-1] / (self._n - 1)
        # Groups of one size share a term of M.
        self._sizes = np.unique(sizes)
        of_size = [np.flatnonzero(sizes == size) for size in self._sizes]
        self._n_of_size = np.array([copies[own].sum() for own in of_size])
        self._between = np.array([(means[own].T * copies[own]) @ means[own] for own in of_size])

    def fit(self, columns: BoolArray) -> Fits:
        """From subsets x (the constant, and the columns of X)."""
        dof = self._n - self._reml * columns.sum(axis=1)
        criteria = [self._criterion(self._theta(u[None]), columns, dof) for u in _GRID]
        best = np.argmin(criteria, axis=0)
        low, high = _GRID[np.maximum(best - 1, 0)], _GRID[np.minimum(best + 1, len(_GRID) - 1)]
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            rising = self._slope(self._theta(middle), columns, dof) > 0
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        theta = self._theta(low)
        beta, rss = _regress(*self._equations(self._precisions(theta), columns))
        fixed = np.vecdot(beta[:, 1:] @ self._covariance, beta[:, 1:])
        rsquared = fixed / (fixed + (1 + theta) * rss / dof)
        return Fits(np.where(best == len(_GRID) - 1, np.nan, rsquared), beta)

    def _theta(self, u: FloatArray) -> FloatArray:
        return np.expm1(u) * self.n_groups / self._n

    def _precisions(self, theta: FloatArray) -> FloatArray:
        return self._sizes / (1 + self._sizes * theta[:, None])

    def _sum_over_groups(self, factors: FloatArray) -> FloatArray:
        flat = factors @ self._between.reshape(len(self._sizes), -1)
        return flat.reshape(-1, *self.within.shape)

    def _equations(
        self, a: FloatArray, columns: BoolArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """M's blocks XX, Xy and yy, with the identity in the place of unused columns."""
        m = self.within + self._sum_over_groups(a)
        used = columns[:, None] & columns[:, :, None]
        xx = np.where(used, m[:, :-1, :-1], np.eye(columns.shape[1]))
        return xx, m[:, :-1, -1] * columns, m[:, -1, -1]

    def _criterion(self, theta: FloatArray, columns: BoolArray, dof: FloatArray) -> FloatArray:
        """Minus twice the profiled log-likelihood, less a constant."""
        xx, xy, yy = self._equations(self._precisions(theta), columns)
        spread = np.log1p(self._sizes * theta[:, None]) @ self._n_of_size
        criterion = dof * np.log(_regress(xx, xy, yy)[1]) + spread
        return criterion + np.linalg.slogdet(xx)[1] if self._reml else criterion

    def _slope(self, theta: FloatArray, columns: BoolArray, dof: FloatArray) -> FloatArray:
        a = self._precisions(theta)
        xx, xy, yy = self._equations(a, columns)
        beta, rss = _regress(xx, xy, yy)
        change = self._sum_over_groups(-(a**2))
        e = np.column_stack([-beta, np.ones(len(beta))])
        slope = dof * np.vecdot(e, np.vecdot(change, e[:, None])) / rss + a @ self._n_of_size
        if not self._reml:
            return slope
        traces = np.vecdot(np.linalg.inv(xx), change[:, :-1, :-1])
        return slope + np.vecdot(traces, columns)


def _regress(xx: FloatArray, xy: FloatArray, yy: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The coefficients, and the residual sum of squares."""
    beta = np.linalg.solve(xx, xy[..., None])[..., 0]
    return beta, np.maximum(yy - np.vecdot(beta, xy), 1e-15 * yy)


@dataclass(frozen=True, eq=False)
class MarginalRSquared(Refitted):
    name = "Marginal R-squared"
    symbol = "marginal R²"
    whole = "total variance"
    whole_on_axis = "the response's variance"

    reml: bool
    n_groups: int
    slopes: FloatArray  # of the full model

    @classmethod
    def of(cls, design: Design, reml: bool, theirs: float | None = None) -> Self:
        """The groups are the design's clusters. `theirs` is the measure of somebody else's fit."""
        linear = LeastSquares.of(design)
        linear.check()
        data = linear.design.unchecked().data
        full = _fitter(data, reml).fit(np.ones((1, data.x.shape[1] + 1), bool))
        (ours,) = full.marginal_rsquared
        if np.isnan(ours):
            raise _no_residual("the full model")
        if theirs is not None and not abs(ours - theirs) <= _MAX_GAP:
            warn(
                f"the fit has a marginal R² of {theirs:.4f}, and the optimum on its data has "
                f"{ours:.4f}: it did not converge (try method='powell'), or its data were changed "
                "afterwards. The shares are those of the optimum",
                AssumptionWarning,
            )
        n_groups = int(group_numbers(data).max()) + 1
        return cls(linear.schema, linear.design, reml, n_groups, full.beta[0, 1:])

    def on(self, design: Design) -> Self:
        return self.of(design, self.reml)

    def choose(self, name: str) -> Self:
        check_measure(name, ["marginal"], "a mixed model")
        return self

    def full_slopes(self) -> FloatArray:
        return self.slopes

    def facts(self) -> dict[str, object]:
        return {"No. groups": self.n_groups, "Method": "REML" if self.reml else "ML"}

    def notes(self) -> list[str]:
        return [
            "The marginal R² is the part of the variance that the fixed effects explain. Every "
            "submodel has the random intercept, which gets no share. A share can be negative."
        ]

    def submodels(
        self, data: Observations, players: Players, counts: IntArray | None = None
    ) -> Submodels:
        return _MixedModels(_fitter(data, self.reml, counts), players)


class _MixedModels(Submodels):
    def __init__(self, fitter: RandomIntercepts, players: Players) -> None:
        super().__init__(players)
        self._fitter = fitter

    def fit(self, members: BoolArray) -> Iterator[tuple[int, float]]:
        values = self._fitter.fit(self.columns(members)).marginal_rsquared
        if np.isnan(values).any():
            raise _no_residual(self.name(members[np.isnan(values)][0]))
        return enumerate(values.tolist())


def group_numbers(data: Observations) -> IntArray:
    assert data.clusters is not None
    return pd.factorize(data.clusters)[0]


def _fitter(data: Observations, reml: bool, counts: IntArray | None = None) -> RandomIntercepts:
    data.check_options("a mixed model", used=("clusters",))
    groups = group_numbers(data)
    copies = np.ones(groups.max() + 1)
    if counts is not None:
        copies[groups] = counts
        if (copies[groups] != counts).any():
            raise InputError(
                "a mixed model is resampled by whole groups: each must lie within one cluster"
            )
    z = np.column_stack([data.x.to_numpy(), data.y])
    fitter = RandomIntercepts(z, groups, copies, reml)
    # Each direction of X that is constant within groups uses up the mean of one group.
    constant_within = np.linalg.eigvalsh(fitter.within[:-1, :-1]) < 1e-12 * len(data)
    if np.count_nonzero(copies) <= constant_within.sum():
        raise NoFitError(
            "the fixed effects fit the mean of every group, so the variance of the random "
            "intercept cannot be estimated: there are too few groups, or a term repeats them"
        )
    return fitter


def _no_residual(name: str) -> NoFitError:
    return NoFitError(f"{name} did not converge: it leaves no variance within the groups")
