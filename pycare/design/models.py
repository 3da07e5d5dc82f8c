"""Models other than least squares: a design, and what else it takes to fit it."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from pycare.core.errors import InputError, listing
from pycare.core.types import FloatArray
from pycare.design.design import Design, checked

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
        parameter = f"({self.parameter:g})" if has_parameter else ""
        return f"{self.distribution}{parameter}, {self._link}"


class Generalised(NamedTuple):
    """A GLM. The design's offset is not subtracted, and its weights include binomial trials."""

    design: Design
    family: Family
    fitted: FloatArray | None = None  # the linear predictor of somebody else's fit


class RandomIntercept(NamedTuple):
    """A linear mixed model, whose groups are the design's clusters."""

    design: Design
    reml: bool
    marginal_rsquared: float | None = None  # of somebody else's fit


AnyModel = Design | Generalised | RandomIntercept


def generalised(design: Design, family: Family) -> Generalised:
    """From a response of numbers; or, if binomial, of two classes or successes and failures."""
    y, labels, name = design.endog, design.endog_labels, listing([design.endog_name])
    if labels is None:
        return Generalised(design, family)
    if family.distribution != "binomial":
        raise InputError(
            f"a {family.distribution} response is one column of numbers, unlike {name}"
        )
    if len(labels) != 2:
        raise InputError(
            f"a binomial response has two classes, or the two columns of successes and failures, "
            f"but {name} has {listing(labels)}"
        )
    if y.ndim == 1:
        note = f"The model is of the chance that {name} is {listing(labels[1:])}."
        return Generalised(replace(design, endog_labels=None, notes=(*design.notes, note)), family)
    negative = np.flatnonzero((y < 0).any(axis=1))
    if len(negative):
        raise InputError(
            f"{name} has a negative count in row {listing(design.exog.index[negative])}"
        )
    trials = y.sum(axis=1)
    shares = np.divide(y[:, 0], trials, out=np.zeros(len(y)), where=trials > 0)
    weights = trials if design.weights is None else trials * design.weights
    design = replace(design, endog=shares, endog_name=labels[0], endog_labels=None, weights=weights)
    return Generalised(checked(design), family)


def check_range(design: Design, family: Family) -> None:
    y = design.endog
    if family.distribution == "binomial":
        outside, allowed = (y < 0) | (y > 1), "from 0 to 1"
    elif family.distribution == "negative binomial" or 0 < family.variance_power < 2:
        outside, allowed = y < 0, "0 or more"
    else:
        outside, allowed = (y <= 0) & (family.variance_power != 0), "positive"
    if outside.any():
        first = int(np.argmax(outside))
        name, row = listing([design.endog_name]), listing([design.exog.index[first]])
        raise InputError(
            f"a {family.distribution} response must be {allowed}, and {name} is {y[first]:g} in "
            f"row {row}"
        )
