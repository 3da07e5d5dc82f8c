"""Reading a model that statsmodels has already fitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.types import EPS, FloatArray
from pycare.design.coding import Term
from pycare.design.design import Design, checked
from pycare.design.estimable import KnownTerms
from pycare.design.frames import as_matrix
from pycare.design.origin import Origin
from pycare.importance.families import Distribution, Family

MAX_REPEATED_CELLS = 20_000_000
_INDEPENDENT_ROWS = ("nonrobust", "fixed scale", "fixed_scale", "hc0", "hc1", "hc2", "hc3")
_CAUSES = (
    "it is constrained or penalised, did not converge (see maxiter and method), lost its digits "
    "to badly scaled columns, or its data were changed afterwards"
)
# By the name of the class in lower case, without underscores, which covers the older spellings.
_LINKS = {
    name: name for name in ("logit", "probit", "cloglog", "loglog", "log", "identity", "sqrt")
}
_SPEC_NAMES = ("model_spec", "design_info")

# An iterative fit that has converged falls short of the best R² by far less.
_MAX_SHORTFALL = 1e-7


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


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit:
    """The data and terms of an R ``lm`` or ``glm`` fit, for `from_results` or `calc_relimp`."""

    _model: Design | Generalised

    def __model__(self) -> Design | Generalised:
        """Hands the model to the rest of the package without making it a public name."""
        return self._model

    def __repr__(self) -> str:
        design = self._model if isinstance(self._model, Design) else self._model.design
        return f"<LinearFit of {design.endog_name} on {len(design.names)} columns>"


def is_fitted(candidate: object) -> bool:
    if isinstance(candidate, pd.DataFrame | pd.Series):  # their columns pass for attributes
        return False
    return (
        isinstance(candidate, LinearFit)
        or hasattr(candidate, "fit")
        or hasattr(candidate, "params")
    )


def design_from_fitted(results: Any) -> Design:
    """Of a least-squares fit."""
    model = model_from_fitted(results)
    if not isinstance(model, Design):
        kind = f"a GLM ({model.family})" if isinstance(model, Generalised) else "a MixedLM"
        raise InputError(
            f"this takes only linear least squares, not {kind}: use RelativeImportance.from_results"
        )
    return model


def model_from_fitted(results: Any) -> AnyModel:
    if isinstance(results, LinearFit):
        return results.__model__()
    read = _reader(results)
    _check_options(results)
    return read(results)


def _linear(results: Any) -> Design:
    model = results.model
    if not hasattr(model, "family") and np.any(getattr(model, "offset", None)):
        raise InputError(
            f"statsmodels' {type(model).__name__} ignores its offset when it fits: subtract the "
            "offset from the response, or fit a Gaussian GLM"
        )
    design = checked(
        less_offset(_design_of(model, _weights(model)), getattr(model, "offset", None))
    )
    params = np.asarray(results.params, dtype=np.float64)
    # Redundant columns can get huge coefficients, which cancel only to within rounding.
    rounding = 10 * EPS * (np.abs(model.exog) @ np.abs(params))
    check_least_squares(design, model.exog @ params, _CAUSES, rounding)
    design = _with_dependence(design, results)
    return _repeated(design, model) if hasattr(model, "freq_weights") else design


def _generalised(results: Any) -> Generalised:
    model, family = results.model, family_of(results)
    is_glm = hasattr(model, "n_trials")
    weights = _weights(model) * model.n_trials if is_glm else 1
    parts = [getattr(model, name, None) for name in ("offset", "exposure")]  # that is logged
    offset = sum((part for part in parts if part is not None), np.zeros(len(model.endog)))
    design = replace(_design_of(model, weights), offset=offset if offset.any() else None)
    design = _with_dependence(checked(design), results)
    fitted = model.exog @ np.asarray(results.params, dtype=np.float64) + offset
    repeated = _repeated(design, model) if is_glm else design
    if repeated.exog is not design.exog:
        fitted = np.repeat(fitted, np.asarray(model.freq_weights).astype(np.intp))
    return Generalised(repeated, family, fitted)


def _mixed(results: Any) -> RandomIntercept:
    check_random_intercept(results)
    design = replace(checked(_design_of(results.model, 1)), clusters=np.array(results.model.groups))
    return RandomIntercept(design, results.method == "REML", marginal_rsquared(results))


def less_offset(design: Design, offset: FloatArray | None) -> Design:
    """A fit has no formula to show its offset, so the name of the response does."""
    if offset is None or not np.any(offset):
        return design
    return replace(design.less(offset), endog_name=f"{design.endog_name} - offset")


def _reader(results: Any) -> Callable[[Any], AnyModel]:
    from statsmodels.discrete import discrete_model as discrete
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM, GLMResults
    from statsmodels.regression.linear_model import GLS, OLS, WLS, RegressionResults
    from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMResults

    model: Any = getattr(results, "model", None)
    unwrapped = getattr(results, "_results", results)
    # A subclass, such as GEE, GLSAR or GLMGam, is another model.
    if type(model) in (OLS, WLS, GLS) and isinstance(unwrapped, RegressionResults):
        return _linear
    if type(model) is GLM and isinstance(unwrapped, GLMResults):
        family, link = model.family, model.family.link
        linear = isinstance(family, families.Gaussian) and isinstance(link, families.links.Identity)
        return _linear if linear else _generalised
    unpenalised = (discrete.LogitResults, discrete.ProbitResults, discrete.PoissonResults)
    is_discrete = type(model) in (discrete.Logit, discrete.Probit, discrete.Poisson)
    if is_discrete and type(unwrapped) in unpenalised:
        return _generalised
    if type(model) is MixedLM and isinstance(unwrapped, MixedLMResults):
        return _mixed
    kind = type(results).__name__ + ("" if model is None else f" of {type(model).__name__}")
    raise InputError(
        "pass a fitted statsmodels model without a penalty: least squares, GLM, Logit, Probit, "
        f"Poisson or MixedLM, not {kind}. RelativeImportance.from_function serves any other model"
    )


def _check_options(results: Any) -> None:
    model = results.model
    if model.exog is None or model.endog is None:
        raise InputError("the fit has no data, since remove_data() was called on it")
    for mark, method in (("constraints", "fit_constrained"), ("regularized", "fit_regularized")):
        if getattr(results, mark, None) is not None:
            raise InputError(f"the result of {method} has no R² to share out: pass that of fit()")
    if np.ndim(model.endog) != 1:
        raise InputError(f"the model must have one response, not {model.endog.shape[1]}")


def _design_of(model: Any, weights: Any) -> Design:
    exog, names = np.array(model.exog, dtype=np.float64), pd.Index(model.exog_names)
    kept = np.delete(np.arange(len(names)), _intercept(model, exog)).tolist()
    terms, response = formula_terms(model), model.endog_names
    return Design(
        np.array(model.endog, dtype=np.float64),
        as_matrix(pd.DataFrame(exog[:, kept], model.data.row_labels, names[kept])),
        response[0] if isinstance(response, list) else response,  # successes, then failures
        _unless_ones(weights),
        None if terms is None else KnownTerms.among(terms, kept),
        len(getattr(model.data, "missing_row_idx", ())),
        origin=Origin.of_model(model),
    )


def _intercept(model: Any, exog: FloatArray) -> int:
    constant = np.flatnonzero((exog == exog[0]).all(axis=0) & (exog[0] != 0))
    if not len(constant):
        raise InputError("the model needs an intercept: fit it with a constant column")
    if not model.k_constant:
        raise InputError("with hasconst=False the fit's R² is not centred: fit it without that")
    return int(constant[0])


def _weights(model: Any) -> Any:
    if hasattr(model, "family"):
        return model.var_weights * model.freq_weights
    if hasattr(model, "weights"):
        return model.weights
    if model.sigma is None:
        return 1
    if model.sigma.ndim == 1:
        return 1 / model.sigma
    if np.count_nonzero(model.sigma) > len(model.sigma):
        raise InputError(
            "R² can be shared out only for uncorrelated errors, and this GLS has a sigma that is "
            "not diagonal"
        )
    return 1 / model.sigma.diagonal()


def _unless_ones(weights: Any) -> FloatArray | None:
    return None if np.all(weights == 1) else np.array(weights, dtype=np.float64)


def _with_dependence(design: Design, results: Any) -> Design:
    """A covariance type leaves the estimate alone, but says whether rows may be resampled."""
    cov_type = results.cov_type
    if cov_type.lower() in _INDEPENDENT_ROWS:
        return design
    groups = results.cov_kwds.get("groups")
    is_one_way = groups is not None and np.shape(groups) in ((design.nobs,), (design.nobs, 1))
    if is_one_way and cov_type.lower() in ("cluster", "hac-panel"):
        return replace(design, clusters=np.array(groups).ravel())
    obstacle = (
        f"the fit has cov_type={cov_type!r}, so its rows are not independent, and resampling them "
        "would give intervals that are too narrow: pass clusters= if blocks of rows are independent"
    )
    return replace(design, bootstrap_obstacle=obstacle)


def _repeated(design: Design, model: Any) -> Design:
    """Each row as often as its frequency says. Where that cannot be, they stay weights."""
    frequencies = np.asarray(model.freq_weights, dtype=np.float64)
    if (frequencies == 1).all():
        return design
    obstacle, cells = None, frequencies.sum() * (len(design.names) + 1)
    if (frequencies % 1 != 0).any() or (frequencies < 0).any():
        obstacle = "the freq_weights are not counts, so they serve as plain weights (var_weights)"
    elif cells > MAX_REPEATED_CELLS:
        obstacle = (
            f"the freq_weights stand for {frequencies.sum():,.0f} rows, more than the "
            f"{MAX_REPEATED_CELLS:,} values that are written out, so they serve as plain weights"
        )
    if obstacle:
        note = f"{obstacle[0].upper()}{obstacle[1:]}, and each row counts as one observation."
        return replace(design, bootstrap_obstacle=obstacle, notes=(note,))
    rows = np.repeat(np.arange(design.nobs), frequencies.astype(np.intp))
    return replace(
        design,
        endog=design.endog[rows],
        exog=as_matrix(pd.DataFrame(design.exog.to_numpy()[rows], columns=design.names)),
        weights=_unless_ones((model.var_weights * model.n_trials)[rows]),
        offset=None if design.offset is None else design.offset[rows],
        clusters=None if design.clusters is None else design.clusters[rows],
        origin=design.origin and design.origin.take(rows),
    )


_DISTRIBUTIONS: dict[str, Distribution] = {
    "Binomial": "binomial",
    "Poisson": "Poisson",
    "NegativeBinomial": "negative binomial",
    "Gamma": "gamma",
    "InverseGaussian": "inverse Gaussian",
    "Gaussian": "Gaussian",
    "Tweedie": "Tweedie",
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


def formula_terms(model: Any) -> list[Term] | None:
    """A statsmodels model's terms, from patsy or formulaic; None if it was given bare columns."""
    holders = [model.data, model.data.orig_exog]
    specs = [getattr(holder, name, None) for holder in holders for name in _SPEC_NAMES]
    spec = next((spec for spec in specs if hasattr(spec, "term_slices")), None)
    if spec is None:
        return None
    # By name, since the model may have dropped some of the formula's columns.
    positions = pd.Index(model.exog_names).get_indexer(spec.column_names)
    if (positions >= 0).sum() < len(model.exog_names):
        raise InputError("the fit has columns that its formula lacks: use from_formula")
    terms = []
    for term, span in spec.term_slices.items():
        columns = tuple(j for j in positions[span].tolist() if j >= 0)
        variables = tuple(getattr(f, "expr", None) or f.name() for f in term.factors)
        categorical = any(_is_categorical(factor, spec) for factor in term.factors)
        terms.append(Term(":".join(variables), columns, variables, categorical))
    return terms


def _is_categorical(factor: Any, spec: Any) -> bool:
    if hasattr(spec, "factor_infos"):  # patsy
        return bool(spec.factor_infos[factor].type == "categorical")
    return factor in spec.factor_contrasts


def check_least_squares(
    design: Design, fitted: FloatArray, causes: str, rounding: FloatArray | float = 0.0
) -> None:
    """`fitted` excludes any offset, and `rounding` is the error that each value may have."""
    weights = np.ones(design.nobs) if design.weights is None else design.weights
    weights = weights / weights.sum()
    root, mean = np.sqrt(weights), weights @ design.endog
    y, x = (design.endog - mean) * root, design.exog.to_numpy()
    x = (x - weights @ x) * root[:, None]
    lengths = np.linalg.norm(x, axis=0)
    x /= np.where(lengths > 0, lengths, 1)
    ours = x @ np.linalg.lstsq(x, y)[0]
    distance = np.sum(((fitted - mean) * root - ours) ** 2)
    if not distance <= _MAX_SHORTFALL * (y @ y) + np.sum((rounding * root) ** 2):
        raise InputError(
            f"the fitted values are not those of least squares on the fit's data: {causes}. "
            "Fit it again, or use from_formula"
        )
