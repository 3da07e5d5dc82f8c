"""What statsmodels' GLMs, discrete models and mixed models say of themselves."""

from typing import Any

import numpy as np

from pycare.core.errors import InputError
from pycare.design.models import Distribution, Family

_DISTRIBUTIONS: dict[str, Distribution] = {
    "Binomial": "binomial",
    "Poisson": "Poisson",
    "NegativeBinomial": "negative binomial",
    "Gamma": "gamma",
    "InverseGaussian": "inverse Gaussian",
    "Gaussian": "Gaussian",
    "Tweedie": "Tweedie",
}
# By the name of the class in lower case, without underscores, which covers the older spellings.
_LINKS = {
    name: name for name in ("logit", "probit", "cloglog", "loglog", "log", "identity", "sqrt")
}
_LINKS |= {"cauchy": "cauchit", "inversepower": "inverse", "inversesquared": "1/mu^2"}
_DISCRETE = {
    "Logit": Family("binomial", "logit"),
    "Probit": Family("binomial", "probit"),
    "Poisson": Family("Poisson", "log"),
}


def family_of(results: Any) -> Family:
    model = results.model
    if type(model).__name__ in _DISCRETE:
        _check_no_ignored_options(model)
        return _DISCRETE[type(model).__name__]
    family = model.family
    if _own_name(family) not in _DISTRIBUTIONS:
        raise InputError(f"the family {type(family).__name__} is not supported")
    parameter = getattr(family, "alpha", getattr(family, "var_power", 0))
    distribution = _DISTRIBUTIONS[_own_name(family)]
    return Family(distribution, _link(family.link), float(parameter), bool(results.scale != 1))


def _link(link: Any) -> str | float:
    name = _own_name(link).lower().replace("_", "")
    if name == "power":
        return float(link.power)
    if name not in _LINKS:
        raise InputError(f"the link {type(link).__name__} is not supported")
    return _LINKS[name]


def _own_name(instance: object) -> str:
    """Of a class of statsmodels; a user's class of the same name may do anything."""
    kind = type(instance)
    return kind.__name__ if kind.__module__.startswith("statsmodels.") else ""


def _check_no_ignored_options(model: Any) -> None:
    ignored = ["weights", "freq_weights", "var_weights"]
    for option in ignored + ["exposure"] * (type(model).__name__ != "Poisson"):
        if getattr(model, option, None) is not None:
            raise InputError(
                f"statsmodels' {type(model).__name__} ignores {option} when it fits: use a GLM"
            )


def check_random_intercept(results: Any) -> None:
    model = results.model
    if model.k_vc:
        raise InputError("a mixed model may have one random intercept, but no variance components")
    if model.k_re != 1 or np.ptp(model.exog_re) > 0:
        raise InputError("a mixed model may have one random intercept, but no random slopes")
    if not hasattr(results, "freepat"):  # the only mark that it leaves
        raise InputError("the result of fit_regularized has no R² to share out: pass that of fit()")
    options = {"fe_pen": model.fe_pen, "cov_pen": results.cov_pen, "free": results.freepat}
    for name, option in options.items():
        if option is not None:
            raise InputError(f"a mixed model that was fitted with {name} is not supported")


def marginal_rsquared(results: Any) -> float:
    model = results.model
    fixed = np.var(model.exog @ np.asarray(results.fe_params), ddof=1)
    of_groups = np.asarray(results.cov_re).item() * model.exog_re[0, 0] ** 2
    return float(fixed / (fixed + of_groups + results.scale))
