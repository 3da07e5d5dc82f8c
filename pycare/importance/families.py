"""The families and links of GLMs, and the loss of a row: minus its log-likelihood, less constants.

Each function takes linear predictors as fits x rows, and gives the loss with its first two
derivatives in them. A predictor outside the link's range gives NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import digamma, entr, gammaln, log_ndtr, logit, ndtri, xlogy

from pycare.core.errors import InputError
from pycare.core.types import BoolArray, FloatArray

Distribution = Literal[
    "binomial", "Poisson", "negative binomial", "gamma", "inverse Gaussian", "Gaussian", "Tweedie"
]
VARIANCE_POWERS = {"Gaussian": 0.0, "Poisson": 1.0, "gamma": 2.0, "inverse Gaussian": 3.0}
BINOMIAL_LINKS = ("logit", "probit", "cloglog", "loglog", "cauchit", "log", "identity")
LINK_POWERS = {"log": 0.0, "identity": 1.0, "sqrt": 0.5, "inverse": -1.0, "1/mu^2": -2.0}


@dataclass(frozen=True)
class Family:
    distribution: Distribution
    link: str | float  # R's name, or the power of the mean
    parameter: float = 0.0  # the negative binomial's α, or Tweedie's power of the variance
    scaled: bool = False  # the dispersion was not taken to be 1
    weighted_trials: bool = False  # a row's weight is its binomial trials times another weight

    def __post_init__(self) -> None:
        if self.distribution == "binomial":
            known = self.link in BINOMIAL_LINKS
        else:
            known = self.link in LINK_POWERS or not isinstance(self.link, str)
        if not known:
            raise InputError(f"the {self.distribution} family is not supported with {self._link}")

    @property
    def has_likelihood(self) -> bool:
        """With a free dispersion, the log-likelihood moves with the units of the response."""
        return self.distribution in ("binomial", "Poisson", "negative binomial") and not self.scaled

    @property
    def variance_power(self) -> float:
        return VARIANCE_POWERS.get(self.distribution, self.parameter)

    @property
    def link_power(self) -> float:
        return LINK_POWERS[self.link] if isinstance(self.link, str) else self.link

    @property
    def _link(self) -> str:
        return f"{self.link} link" if isinstance(self.link, str) else f"power {self.link:g} link"

    def __str__(self) -> str:
        has_parameter = self.distribution in ("negative binomial", "Tweedie")
        parameter = f"({self.parameter:g})" if has_parameter and self.parameter else ""
        return f"{self.distribution}{parameter}, {self._link}"


FamilyName = Literal["gaussian", "binomial", "poisson", "gamma", "negative_binomial"]
FAMILIES = {
    "gaussian": Family("Gaussian", "identity"),
    "binomial": Family("binomial", "logit"),
    "poisson": Family("Poisson", "log"),
    "gamma": Family("gamma", "log"),
    "negative_binomial": Family("negative binomial", "log"),  # whose α is still to be estimated
}


class RowTerms(NamedTuple):
    loss: FloatArray
    score: FloatArray  # the slope of the log-likelihood
    curvature: FloatArray  # observed, since Fisher scoring is slow off the canonical link


def row_terms(family: Family, y: FloatArray, eta: FloatArray) -> RowTerms:
    if family.link == "logit":
        return _logistic(y, eta)
    if family.distribution == "binomial":
        return _binomial(y, _CURVES[str(family.link)](eta))
    power = family.link_power
    if power == 0:
        return _by_log_mean(family, y, eta)
    loss, score, curvature = _by_log_mean(family, y, np.log(eta ** (1 / power)))
    slope = 1 / (power * eta)  # of the log mean
    return RowTerms(loss, score * slope, (curvature + power * score) * slope**2)


def link(family: Family, mean: float) -> float:
    if family.distribution == "binomial":
        return float(_QUANTILES[str(family.link)](mean))
    power = family.link_power
    return float(np.log(mean) if power == 0 else np.power(mean, power))


def saturated_loss(family: Family, y: FloatArray) -> FloatArray:
    """The loss where the mean is y itself. Twice the excess over it is the deviance."""
    if family.distribution == "binomial":
        return entr(y) + entr(1 - y)
    if family.distribution == "negative binomial":
        alpha = family.parameter
        return (y + 1 / alpha) * np.log1p(alpha * y) - xlogy(y, y)
    p = family.variance_power
    if p == 1:
        return y - xlogy(y, y)
    return np.log(y) + 1 if p == 2 else y ** (2 - p) * (1 / (2 - p) - 1 / (1 - p))


def likelihood_constant(family: Family, y: FloatArray) -> FloatArray:
    """The log-likelihood plus the loss. Trials are repeated rows, so they have no coefficient."""
    if family.distribution == "negative binomial":
        size = 1 / family.parameter
        return gammaln(y + size) - gammaln(size) - gammaln(y + 1) - y * np.log(size)
    return -gammaln(y + 1) if family.distribution == "Poisson" else np.zeros_like(y)


def best_alpha(y: FloatArray, mean: FloatArray, w: FloatArray) -> float:
    """The negative binomial's likeliest α at these means; tiny without overdispersion."""
    from scipy.optimize import brentq

    def score(log_size: float) -> float:
        r = np.exp(log_size)
        return w @ (digamma(y + r) - digamma(r) - np.log1p(mean / r) + (mean - y) / (r + mean))

    low, high = np.log(1e-8), np.log(1e6 * max(y.mean(), 1))
    return float(np.exp(-(high if score(high) >= 0 else brentq(score, low, high))))


def at_edge(family: Family, y: FloatArray) -> BoolArray:
    """The responses that only an infinite predictor fits exactly."""
    return (y == 0) | (y == 1) & (family.distribution == "binomial")


def is_convex(family: Family) -> bool:
    """Whether the loss is sure to be."""
    if family.distribution == "binomial":
        return family.link != "cauchit"
    if family.distribution == "negative binomial":
        return family.link_power == 0
    p = family.variance_power
    return family.link_power == 1 - p or (family.link_power == 0 and 1 <= p <= 2)


def _logistic(y: FloatArray, eta: FloatArray) -> RowTerms:
    """The commonest model, with one exp and one log a row, and few temporary arrays."""
    eta = np.minimum(eta, 700)
    odds = np.exp(eta)
    total = odds + 1
    loss = np.log(total)
    loss -= np.multiply(y, eta, out=eta)
    mean = np.divide(odds, total, out=odds)
    return RowTerms(loss, np.subtract(y, mean, out=eta), np.divide(mean, total, out=total))


class _Curve(NamedTuple):
    """A binomial link's inverse F at η, in logarithms so that both tails keep their digits."""

    log_success: FloatArray  # F
    log_failure: FloatArray  # 1 - F
    log_density: FloatArray | float  # F'
    bend: FloatArray | float  # F'' / F'


def _binomial(y: FloatArray, curve: _Curve) -> RowTerms:
    up = np.exp(curve.log_density - curve.log_success)
    down = np.exp(curve.log_density - curve.log_failure)
    return RowTerms(
        loss=-y * curve.log_success - (1 - y) * curve.log_failure,
        score=y * up - (1 - y) * down,
        curvature=y * up * (up - curve.bend) + (1 - y) * down * (down + curve.bend),
    )


def _probit(eta: FloatArray) -> _Curve:
    return _Curve(log_ndtr(eta), log_ndtr(-eta), -(eta**2 + np.log(2 * np.pi)) / 2, -eta)


def _cloglog(eta: FloatArray) -> _Curve:
    eta = np.clip(eta, -700, 30)
    hazard = np.exp(eta)
    return _Curve(np.log(-np.expm1(-hazard)), -hazard, eta - hazard, 1 - hazard)


def _cauchit(eta: FloatArray) -> _Curve:
    success, failure = np.arctan2(1, -eta) / np.pi, np.arctan2(1, eta) / np.pi
    spread = 1 + eta**2
    return _Curve(np.log(success), np.log(failure), -np.log(np.pi * spread), -2 * eta / spread)


def _log(eta: FloatArray) -> _Curve:
    return _Curve(eta, np.log(-np.expm1(eta)), eta, 1)


def _mirrored(curve: _Curve) -> _Curve:
    """Of 1 - F(-η), given that of F at -η."""
    return _Curve(curve.log_failure, curve.log_success, curve.log_density, -curve.bend)


_CURVES: dict[str, Callable[[FloatArray], _Curve]] = {
    "probit": _probit,
    "cloglog": _cloglog,
    "loglog": lambda eta: _mirrored(_cloglog(-eta)),
    "cauchit": _cauchit,
    "log": _log,
    "identity": lambda eta: _Curve(np.log(eta), np.log1p(-eta), 0, 0),
}
_QUANTILES: dict[str, Callable[[float], float]] = {
    "logit": logit,
    "probit": ndtri,
    "cloglog": lambda p: np.log(-np.log1p(-p)),
    "loglog": lambda p: -np.log(-np.log(p)),
    "cauchit": lambda p: np.tan(np.pi * (p - 0.5)),
    "log": np.log,
    "identity": float,
}


def _by_log_mean(family: Family, y: FloatArray, t: FloatArray) -> RowTerms:
    """With derivatives in t, the logarithm of the mean."""
    if family.distribution == "negative binomial":
        alpha, mean = family.parameter, np.exp(t)
        loss, excess = (y + 1 / alpha) * np.log1p(alpha * mean) - y * t, 1 + alpha * mean
        return RowTerms(loss, (y - mean) / excess, mean * (1 + alpha * y) / excess**2)
    p = family.variance_power
    if p == 1:
        mean = np.exp(t)
        return RowTerms(mean - y * t, y - mean, mean)
    observed = y * np.exp((1 - p) * t)
    if p == 2:
        return RowTerms(t + observed, observed - 1, observed)
    expected = np.exp((2 - p) * t)
    loss = expected / (2 - p) - observed / (1 - p)
    return RowTerms(loss, observed - expected, (2 - p) * expected - (1 - p) * observed)
