"""Confidence intervals for shares of R², without resampling.

A term with no effect still gets a share, as a chi-square of its degrees of freedom has a mean. So
each share is taken to be a scaled noncentral chi-square, whose scale comes from the rows' influence
and whose bias is what adjusted R² removes. Differences and normalised shares combine those
intervals by Zou's MOVER. This is a heuristic: experiments/share_coverage.py measures its coverage.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chndtrinc, ndtri

from pycare.core.errors import InputError, LimitError, listing
from pycare.core.options import check_choice, check_fraction
from pycare.core.types import FloatArray, IntArray
from pycare.games.shapley import ExactShapley
from pycare.importance.fit import ImportanceEstimate
from pycare.importance.least_squares import Adjusted, LeastSquares
from pycare.importance.metrics import differences_of
from pycare.importance.players import Players
from pycare.importance.subsets import every_regression
from pycare.shrinkage.moments import Rows, standardise_columns

MAX_TERMS = 20
_METRICS = ("lmg", "last", "first")
_NEARLY_NORMAL = 1e4  # a noncentrality past which the chi-square's series is slow, and needless
_LEAN = 2  # with 0, differences of weak terms were covered in only 89% of samples
_ROUNDING = 1e-14


class Sampling(NamedTuple):
    """How one metric's shares vary from sample to sample."""

    raw: FloatArray  # the shares of R²
    bias: FloatArray  # their excess over the shares of adjusted R²
    covariance: FloatArray
    widths: IntArray  # the columns of each term


def share_limits(point: ImportanceEstimate, alpha: float, of: str) -> FloatArray:
    """(lower, upper) x metrics x terms, or x pairs of terms."""
    alpha = check_fraction("alpha", alpha, closed=False)
    check_choice("of", of, ("shares", "differences"))
    terms = np.eye(len(point.players))
    contrasts = terms if of == "shares" else differences_of(terms).T
    limits = []
    for sampling in _samplings(_least_squares(point), point):
        mover = _Mover(sampling, alpha)
        lower = mover.lower_of_ratio if point.decomposition.normalize else mover.lower
        limits.append([lower(contrasts), -lower(-contrasts)])
    return np.clip(np.stack(limits, axis=1), 0 if of == "shares" else -1, 1)


def _least_squares(point: ImportanceEstimate) -> LeastSquares:
    """The measure of R², once the fit is seen to be one that these intervals cover."""
    measure = point.measure.rsquared if isinstance(point.measure, Adjusted) else point.measure
    refusal = "intervals without a bootstrap are not offered for {}: use the bootstrap"
    if not isinstance(measure, LeastSquares):
        raise InputError(refusal.format(f"the {measure.symbol} of {point.schema.endog_name}"))
    if point.imputations:
        raise InputError(refusal.format("imputed data"))
    if others := [metric for metric in point.metrics if metric not in _METRICS]:
        raise InputError(refusal.format(f"metric {listing(others)}, only for {listing(_METRICS)}"))
    if measure.design.unchecked().data.clusters is not None:
        raise InputError(refusal.format("a fit with clusters"))
    if point.schema.bootstrap_obstacle:
        raise InputError(f"there are no intervals for this fit: {point.schema.bootstrap_obstacle}")
    if len(point.players) > MAX_TERMS:
        limit = f"{len(point.players)} terms, since their limit is {MAX_TERMS}"
        raise LimitError(refusal.format(limit))
    return measure


def _samplings(measure: LeastSquares, point: ImportanceEstimate) -> list[Sampling]:
    """With y standardised, a row's influence on the R² of a submodel is (1 - R²) y² - e².

    A share is a weighted sum of R², so its influence is a quadratic form in the row.
    """
    players, data = point.players, measure.design.get().data.of_positive_weight()
    (n, p), w = data.x.shape, Rows.normalised(len(data), data.weights)
    z, _ = standardise_columns(np.column_stack([data.x.to_numpy(), data.y]), w)
    y = z[:, -1]
    residuals = y - z[:, :-1] @ measure.full_slopes()
    n_effective = _effective_rows(w, y**2 + residuals**2)
    if n_effective < p + 3:
        weighted = f", whose weights make them count as {n_effective:.1f}" * (n_effective < n - 0.1)
        raise InputError(
            f"too few rows: intervals for {p} columns need {p + 3}, and there are {n}{weighted}"
        )
    raw, bias, forms = _weighted_sums(measure, players, point.metrics, n_effective)
    z = _less_always(z, measure.correlations, players)
    samplings = []
    for shares, excess, quadratic in zip(raw, bias, forms, strict=True):
        squares = np.array([np.vecdot(z @ form, z) for form in quadratic])
        influence = -w * (np.outer(shares, y**2) + squares)
        covariance = influence @ influence.T * n_effective / (n_effective - 1 - p)
        samplings.append(Sampling(shares, excess, covariance, players.widths))
    return samplings


def _effective_rows(w: FloatArray, squares: FloatArray) -> float:
    """Kish's number for sampling weights, and more if heavy rows are also more precise."""
    return float(w @ squares / (w**2 @ squares))


def _less_always(z: FloatArray, correlations: FloatArray, players: Players) -> FloatArray:
    """The players' columns and y, with the columns in `always` regressed out."""
    kept, always = np.append(players.positions, -1), np.array(players.always, dtype=np.intp)
    with_always = correlations[always]
    return z[:, kept] - z[:, always] @ np.linalg.solve(with_always[:, always], with_always[:, kept])


def _weighted_sums(
    measure: LeastSquares, players: Players, metrics: tuple[str, ...], n: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Metrics x players: the share, its bias, and the matrix of its sum of squared residuals."""
    matrices, side = measure.value(players).matrices, len(players.positions) + 1
    raw, bias = np.zeros((2, len(metrics), len(players)))
    forms = np.zeros((*raw.shape, side, side))
    shapley = ExactShapley(players)
    for masks, gains, slopes in every_regression(matrices, players):
        weights = np.array([_weights(metric, shapley, players, masks) for metric in metrics])
        columns = len(players.always) + players.members(masks) @ players.widths
        raw += weights @ gains
        bias += weights @ ((matrices[0, -1, -1] - gains) * columns / (n - 1 - columns))
        to_residual = np.vstack([-slopes, np.ones(len(masks))])
        for place in np.ndindex(raw.shape):
            forms[place] += (to_residual * weights[place]) @ to_residual.T
    return raw, bias, forms


def _weights(metric: str, shapley: ExactShapley, players: Players, masks: IntArray) -> FloatArray:
    """Players x subsets: the weight of each subset's R² in each share."""
    if metric == "lmg":
        return shapley.weights(masks)[np.argsort(players.order)]
    holds, sizes = players.members(masks).T, np.bitwise_count(masks)
    joined = 0 if metric == "first" else len(players) - 1  # the size of the model that a term joins
    return np.where(holds, 1.0 * (sizes == joined + 1), -1.0 * (sizes == joined))


def _noncentral_limits(sampling: Sampling, alpha: float) -> tuple[FloatArray, FloatArray]:
    """s times a chi-square of noncentrality share / s has a variance of about 4 s share."""
    raw, bias, covariance, widths = sampling
    # The influences on a share near 0 can cancel by chance. Its scale therefore leans on the one
    # that it has under no effect, which is the bias for each column.
    lean = _LEAN * bias.clip(_ROUNDING)
    scale = ((covariance.diagonal() / 4 + lean * bias / widths) / (raw + lean)).clip(_ROUNDING)
    df, observed = np.maximum(bias / scale, 1), np.maximum(raw - bias, 0) / scale
    lower, upper = (_noncentrality(observed, df, level) for level in (1 - alpha / 2, alpha / 2))
    return scale * lower, scale * upper


def _noncentrality(observed: FloatArray, df: FloatArray, level: float) -> FloatArray:
    """That under which observed + df is this quantile; 0 if it is a lower one even under 0."""
    found = observed - ndtri(level) * np.sqrt(4 * observed + 2 * df)
    small = observed < _NEARLY_NORMAL
    found[small] = chndtrinc((observed + df)[small], df[small], level)
    return np.where(chdtr(df, observed + df) > level, found, 0)


class _Mover:
    """Zou's lower limit for a contrast of the shares, from the limits of each. A row is one."""

    def __init__(self, sampling: Sampling, alpha: float) -> None:
        lower, upper = _noncentral_limits(sampling, alpha)
        self._centre = np.clip(sampling.raw - sampling.bias, lower, upper)
        self._below, self._above = self._centre - lower, upper - self._centre
        spread = np.sqrt(sampling.covariance.diagonal()).clip(_ROUNDING)
        self._correlations = sampling.covariance / np.outer(spread, spread)
        np.fill_diagonal(self._correlations, 1)

    def lower(self, contrasts: FloatArray) -> FloatArray:
        margins = contrasts * np.where(contrasts > 0, self._below, self._above)
        squared = np.vecdot(margins @ self._correlations, margins)
        return contrasts @ self._centre - np.sqrt(squared.clip(0))

    def lower_of_ratio(self, contrasts: FloatArray) -> FloatArray:
        """As Fieller did: the least r at which the contrast less r times the total may be 0."""
        low, high = contrasts.min(axis=1), contrasts.max(axis=1)
        for _ in range(45):
            middle = (low + high) / 2
            is_too_low = self.lower(contrasts - middle[:, None]) > 0
            low, high = np.where(is_too_low, middle, low), np.where(is_too_low, high, middle)
        return low
