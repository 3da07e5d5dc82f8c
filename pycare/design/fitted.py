"""The design of a model that has already been fitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import EPS, FloatArray
from pycare.design.arrays import as_matrix
from pycare.design.design import Design, checked
from pycare.design.fitted_models import check_random_intercept, family_of, marginal_rsquared
from pycare.design.fitted_terms import KnownTerms, formula_terms
from pycare.design.least_squares import check_least_squares
from pycare.design.models import AnyModel, Generalised, RandomIntercept
from pycare.design.origin import Origin

MAX_REPEATED_CELLS = 20_000_000
_INDEPENDENT_ROWS = ("nonrobust", "fixed scale", "fixed_scale", "hc0", "hc1", "hc2", "hc3")
_CAUSES = (
    "it is constrained or penalised, did not converge (see maxiter and method), lost its digits "
    "to badly scaled columns, or its data were changed afterwards"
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
