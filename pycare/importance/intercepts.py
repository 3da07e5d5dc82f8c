"""Models with and without random intercepts, on any subset of their columns.

Each method takes `columns`, which is subsets x (the constant, and the columns of X), and gives a
`Fit` for each subset in turn. Binomial and count models with intercepts are left to gpboost.

For a Gaussian model, let z = (1, X, y), and θ be the groups' variance over the residual variance.
Generalised least squares needs only M(θ) = W + Σ a z̄ z̄', where W holds the cross-products within
groups, z̄ is the mean of a group of n rows, and a = n / (1 + nθ). So the rows are read once. Further
grouping factors join z as indicator columns, whose coefficients are penalised (Bates, Mächler,
Bolker and Walker 2015).
"""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np

from pycare.core.dependencies import import_extra
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.importance.families import Family
from pycare.importance.newton import GLMRows
from pycare.importance.refitted import NoFitError

# Values of log(1 + θ times the mean size of a group). A grid guards against a second minimum.
_GRID = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 5, 6.5, 8, 10, 13, 17, 22, 28])
_BISECTIONS = 34
_START, _LARGEST = 2.0, 25.0  # on the same scale, for several factors
_REML_SEARCH: Any = {"method": "L-BFGS-B", "jac": True, "options": {"ftol": 1e-14, "gtol": 1e-6}}
_MAX_SLOPE = 1e-6  # at an optimum, for each row
_DENSE_CELLS = 50_000  # up to which a sparse product costs more than it saves
_NO_RESIDUAL = "it leaves no variance within the groups"

_LIKELIHOODS = {
    "binomial": "binomial_logit",
    "Poisson": "poisson",
    "negative binomial": "negative_binomial",
}
# With gpboost's own tolerance, an R² can be off by 1e-3.
_LAPLACE_SEARCH = {
    "delta_rel_conv": 1e-12,
    "max_num_restarts_lbfgs": 3,
    "cold_restart_lbfgs": False,
}
_STUCK, _RESTART = 1e-4, 0.01  # a variance that ends below the first starts again from the second


class Fit(NamedTuple):
    """What Nakagawa's R² needs of a submodel."""

    beta: FloatArray  # the constant's first, and 0 outside the subset
    random: float  # the sum of the random intercepts' variances
    dispersion: float  # the Gaussian σ², the negative binomial's α, or 0


def least_squares_fits(z: FloatArray, columns: BoolArray) -> Iterator[Fit]:
    beta, rss = _regress(*_blocks((z.T @ z)[None], columns))
    return map(Fit, beta, np.zeros(len(beta)), rss / (len(z) - columns.sum(axis=1)))


def glm_fits(family: Family, rows: GLMRows, columns: BoolArray) -> Iterator[Fit]:
    for own in columns:
        fitted, optimum = rows._replace(x=rows.x[:, own]).optimum(family)
        if np.isnan(optimum.loss):
            raise NoFitError("Newton's method stopped short")
        yield Fit(_padded(optimum.beta, own), 0, fitted.parameter)


def laplace_fits(
    family: Family, rows: GLMRows, groups: IntArray, columns: BoolArray
) -> Iterator[Fit]:
    """By the Laplace approximation to the likelihood.

    gpboost searches the logarithms of the variances, so one that comes near 0 stays there. Hence no
    fit starts from the variances of another subset, and one that ends near 0 gets a second try.
    """
    gpboost = import_extra("gpboost", "mixed")

    def fitted(own: BoolArray, start: dict[str, FloatArray]) -> Any:
        with redirect_stdout(io.StringIO()):  # where it prints its warnings
            model = gpboost.GPModel(
                group_data=groups,
                likelihood=_LIKELIHOODS[family.distribution],
                weights=rows.w if family.distribution == "binomial" else None,
                matrix_inversion_method="cholesky",  # the default is stochastic
                num_parallel_threads=1,
            )
            try:
                model.fit(rows.y, rows.x[:, own], _LAPLACE_SEARCH | start, offset=rows.offset)
            except gpboost.basic.GPBoostError as error:
                raise NoFitError(f"gpboost says: {error}") from error
        return model

    for own in columns:
        model = fitted(own, {})
        variances = model.get_cov_pars(format_pandas=False)
        if variances.min() < _STUCK:
            beta, raised = model.get_coef(format_pandas=False), np.maximum(variances, _RESTART)
            again = fitted(own, {"init_coef": beta, "init_cov_pars": raised})
            model = min(model, again, key=lambda each: each.get_current_neg_log_likelihood())
        if model._get_convergence_status() != 0:  # noqa: SLF001
            raise NoFitError("gpboost stopped short of the optimum")
        has_shape = family.distribution == "negative binomial"
        yield Fit(
            _padded(model.get_coef(format_pandas=False), own),
            model.get_cov_pars(format_pandas=False).sum(),
            1 / model.get_aux_pars(format_pandas=False).item() if has_shape else 0,
        )


def _padded(beta: FloatArray, columns: BoolArray) -> FloatArray:
    padded = np.zeros(len(columns))
    padded[columns] = beta
    return padded


class OneIntercept:
    """With one θ, a bisection serves all subsets at once. `groups` numbers them from 0."""

    def __init__(self, z: FloatArray, groups: IntArray, reml: bool) -> None:
        sizes, means = np.bincount(groups), group_means(z, groups)
        self._reml, self._n, self._n_groups = reml, len(z), len(sizes)
        deviations = z - means[groups]
        self._within = deviations.T @ deviations
        # Groups of one size share a term of M.
        self._sizes, self._n_of_size = np.unique(sizes, return_counts=True)
        of_size = (means[sizes == size] for size in self._sizes)
        self._between = np.array([own.T @ own for own in of_size])

    def __call__(self, columns: BoolArray) -> Iterator[Fit]:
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
        for i, fit in enumerate(map(Fit, beta, theta * rss / dof, rss / dof)):
            if best[i] == len(_GRID) - 1:
                raise NoFitError(_NO_RESIDUAL)
            yield fit

    def _theta(self, u: FloatArray) -> FloatArray:
        return np.expm1(u) * self._n_groups / self._n

    def _precisions(self, theta: FloatArray) -> FloatArray:
        return self._sizes / (1 + self._sizes * theta[:, None])

    def _sum_over_groups(self, factors: FloatArray) -> FloatArray:
        flat = factors @ self._between.reshape(len(self._sizes), -1)
        return flat.reshape(-1, *self._within.shape)

    def _equations(
        self, a: FloatArray, columns: BoolArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        return _blocks(self._within + self._sum_over_groups(a), columns)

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


class SeveralIntercepts:
    """By REML. `groups` is rows x factors; the factor of most levels needs no indicators."""

    def __init__(self, z: FloatArray, groups: IntArray) -> None:
        from scipy import sparse

        levels = groups.max(axis=0) + 1
        order = np.argsort(-levels, kind="stable")
        self._n, self._levels = len(z), levels[order]
        self._owners = np.repeat(np.arange(len(order) - 1), self._levels[1:])  # of the indicators
        first, *others = (
            sparse.csr_array((np.ones(len(z)), (np.arange(len(z)), groups[:, j]))) for j in order
        )
        table: Any = sparse.hstack([*others, sparse.csr_array(z)], format="csr")
        self._sizes = np.bincount(groups[:, order[0]])
        means = sparse.diags_array(1 / self._sizes) @ first.T @ table
        self._means = means.toarray() if np.prod(means.shape) <= _DENSE_CELLS else means
        self._within = (table.T @ table).toarray() - _weighted_products(self._means, self._sizes)

    def __call__(self, columns: BoolArray) -> Iterator[Fit]:
        return map(self._fit, columns)

    def _fit(self, columns: BoolArray) -> Fit:
        from scipy.optimize import minimize

        n_indicators, dof = len(self._owners), self._n - columns.sum()
        kept = np.flatnonzero(np.r_[np.ones(n_indicators, bool), columns, True])
        subset = self._within[np.ix_(kept, kept)], self._means[:, kept], dof

        def value_and_slopes(u: FloatArray) -> Any:
            return self._criterion(u, *subset)[:2]

        start, bounds = [_START] * len(self._levels), [(0, _LARGEST)] * len(self._levels)
        best = minimize(value_and_slopes, start, bounds=bounds, **_REML_SEARCH)
        _, slopes, coefficients, rss = self._criterion(best.x, *subset)
        if best.x.max() >= _LARGEST:
            raise NoFitError(_NO_RESIDUAL)
        if np.where(best.x > 0, np.abs(slopes), -slopes).max() > _MAX_SLOPE * self._n:
            raise NoFitError("the search for its variances stopped short")
        beta = np.zeros(len(columns))
        beta[columns] = coefficients[n_indicators:]
        return Fit(beta, float(self._theta(best.x).sum() * rss / dof), rss / dof)

    def _theta(self, u: FloatArray) -> FloatArray:
        return np.expm1(u) * self._levels / self._n

    def _criterion(
        self, u: FloatArray, within: FloatArray, means: Any, dof: int
    ) -> tuple[float, FloatArray, FloatArray, float]:
        """Minus twice the profiled log-likelihood, its slopes in u, the coefficients, the RSS."""
        from scipy.linalg.lapack import dpotrf, dtrtri

        theta, indicators = self._theta(u), np.arange(len(self._owners))
        a = self._sizes / (1 + self._sizes * theta[0])
        m = within + _weighted_products(means, a)
        # Scaling the indicators by √θ makes the penalty 1, and keeps θ = 0 an ordinary point.
        scale = np.ones(len(m))
        scale[indicators] = np.sqrt(theta[1:])[self._owners]
        penalised = m * scale * scale[:, None]
        penalised[indicators, indicators] += 1
        root, failed = dpotrf(penalised)
        if failed:
            raise NoFitError(_NO_RESIDUAL)
        rss, log_determinant = root[-1, -1] ** 2, 2 * np.log(root.diagonal()[:-1]).sum()
        value = dof * np.log(rss) + np.log1p(self._sizes * theta[0]).sum() + log_determinant

        # The inverse's last column makes the residual, and its others span what was fitted.
        inverse = dtrtri(root)[0] * scale[:, None]
        weights = np.append(np.ones(len(m) - 1), dof)
        of_first = a.sum() - a**2 @ (means @ inverse) ** 2 @ weights
        of_indicators = m.diagonal()[indicators] - (m[indicators] @ inverse) ** 2 @ weights
        slopes = np.append(of_first, np.bincount(self._owners, of_indicators))
        coefficients = -inverse[:-1, -1] / inverse[-1, -1]
        return value, slopes * np.exp(u) * self._levels / self._n, coefficients, rss


def group_means(z: FloatArray, groups: IntArray) -> FloatArray:
    sums = np.column_stack([np.bincount(groups, column) for column in z.T])
    return sums / np.bincount(groups)[:, None]


def _weighted_products(means: Any, weights: FloatArray | IntArray) -> Any:
    """Σ w z̄ z̄', of dense or sparse means."""
    return (means.T * weights) @ means


def _blocks(m: FloatArray, columns: BoolArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """M's blocks XX, Xy and yy, with the identity in the place of unused columns."""
    used = columns[:, None] & columns[:, :, None]
    xx = np.where(used, m[:, :-1, :-1], np.eye(columns.shape[1]))
    return xx, m[:, :-1, -1] * columns, m[:, -1, -1]


def _regress(xx: FloatArray, xy: FloatArray, yy: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The coefficients, and the residual sum of squares."""
    beta = np.linalg.solve(xx, xy[..., None])[..., 0]
    return beta, np.maximum(yy - np.vecdot(beta, xy), 1e-15 * yy)
