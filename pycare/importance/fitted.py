"""Reading a model that statsmodels has already fitted."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import AssumptionWarning, InputError, refuse_r_object, warn
from pycare.core.types import EPS, FloatArray
from pycare.design.arguments import GivenRows
from pycare.design.coding import Term, terms_among
from pycare.design.design import Design, checked
from pycare.design.frames import as_matrix, carried_labels, snapshot
from pycare.design.observations import Observations
from pycare.design.source import Source
from pycare.formula.terms import INTERCEPT_KEPT
from pycare.importance.families import FAMILIES, Distribution, Family
from pycare.importance.glm import PseudoRSquared
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import Measure
from pycare.importance.mixed import NakagawaRSquared
from pycare.segments.fit import capitalised

MAX_REPEATED_CELLS = 20_000_000
_INDEPENDENT_ROWS = ("nonrobust", "fixed scale", "fixed_scale", "hc0", "hc1", "hc2", "hc3")
_CAUSES = (
    "it is constrained or penalised, did not converge (see maxiter and method), lost its digits "
    "to badly scaled columns, or its data were changed afterwards"
)
# By the name of the class in lower case, without underscores, which covers the older spellings.
_LINKS = {
    name: name for name in ("logit", "probit", "cloglog", "loglog", "log", "identity", "sqrt")
} | {"cauchy": "cauchit", "inversepower": "inverse", "inversesquared": "1/mu^2"}
_SPEC_NAMES = ("model_spec", "design_info")

# An iterative fit that has converged falls short of the best R² by far less.
_MAX_SHORTFALL = 1e-7
# MixedLM stops well short of the optimum, most of all where the groups' variance is near 0.
_MAX_MIXED_GAP = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit:
    """The data and terms of an R ``lm`` or ``glm`` fit, for `from_results` or `calc_relimp`."""

    _measure: Measure

    def __repr__(self) -> str:
        schema = self._measure.schema
        return f"<LinearFit of {schema.endog_name} on {len(schema.names)} columns>"


def is_fitted(candidate: object) -> bool:
    if isinstance(candidate, pd.DataFrame | pd.Series):  # their columns pass for attributes
        return False
    return (
        isinstance(candidate, LinearFit)
        or hasattr(candidate, "fit")
        or hasattr(candidate, "params")
    )


def measure_of_fit(results: Any) -> Measure:
    if isinstance(results, LinearFit):
        return results._measure  # noqa: SLF001
    refuse_r_object(results)
    model: Any = getattr(results, "model", None)
    # By exact class, since a subclass, such as GEE, GLSAR or GLMGam, is another model.
    read = _READERS.get((_own_name(model), _own_name(getattr(results, "_results", results))))
    if read is None:
        kind = type(results).__name__ + ("" if model is None else f" of {type(model).__name__}")
        raise InputError(
            "pass a fitted statsmodels model without a penalty: least squares, GLM, Logit, Probit, "
            f"Poisson, NegativeBinomial or MixedLM, not {kind}. RelativeImportance.from_function "
            "serves any other model"
        )
    _check_options(results)
    return read(results)


def _read_linear(results: Any) -> Measure:
    model = results.model
    if not hasattr(model, "family"):
        _check_no_ignored_options(model, ["offset", "exposure", "freq_weights", "var_weights"])
    design = _design_of(results, _weights(model))
    design = checked(less_offset(design, getattr(model, "offset", None)))
    params = np.asarray(results.params, dtype=np.float64)
    # Redundant columns can get huge coefficients, which cancel only to within rounding.
    rounding = 10 * EPS * (np.abs(model.exog) @ np.abs(params))
    check_least_squares(design.data, model.exog @ params, _CAUSES, rounding)
    return LeastSquares.of(_repeated(_with_dependence(design, results), model))


def _read_glm(results: Any) -> Measure:
    family = _family_of(results)
    if (family.distribution, family.link) == ("Gaussian", "identity"):
        return _read_linear(results)
    trials, weights = results.model.n_trials, results.model.var_weights
    family = replace(family, weighted_trials=bool(np.any(trials != 1) and np.any(weights != 1)))
    return _generalised(results, family, _weights(results.model) * trials)


def _read_discrete(family: Family, results: Any) -> Measure:
    ignored = ["weights", "freq_weights", "var_weights"]
    _check_no_ignored_options(
        results.model, ignored if family.link == "log" else [*ignored, "exposure"]
    )
    return _generalised(results, family, 1)


def _read_negative_binomial(results: Any) -> Measure:
    """Every submodel has the full model's dispersion."""
    method = results.model.loglike_method
    if method == "nb1":
        raise InputError("a negative binomial model must be nb2 or geometric, and not nb1")
    alpha = 1.0 if method == "geometric" else float(np.asarray(results.params)[-1])
    return _read_discrete(Family("negative binomial", "log", alpha), results)


def _generalised(results: Any, family: Family, weights: Any) -> Measure:
    model = results.model
    parts = [getattr(model, name, None) for name in ("offset", "exposure")]  # which is logged
    offset = sum((part for part in parts if part is not None), np.zeros(len(model.endog)))
    design = _design_of(results, weights).with_data(offset=offset if offset.any() else None)
    repeated = _repeated(_with_dependence(checked(design), results), model)
    fitted = model.exog @ np.asarray(results.params, np.float64)[: model.exog.shape[1]] + offset
    if repeated.data.x is not design.data.x:
        fitted = np.repeat(fitted, np.asarray(model.freq_weights).astype(np.intp))
    return PseudoRSquared.of(repeated, family, fitted)


def _read_mixed(results: Any) -> Measure:
    _check_random_intercept(results)
    groups = pd.factorize(np.asarray(results.model.groups))[0][:, None]
    design = checked(_design_of(results, 1)).with_data(groups=groups)
    design = design.with_schema(group_names=(str(results.model.data.exog_re_names[0]),))
    measure = NakagawaRSquared.of(design, FAMILIES["gaussian"], reml=results.method == "REML")
    fixed, full = measure.full_fixed, measure.full
    ours, theirs = fixed / (fixed + full.random + full.dispersion), _marginal_rsquared(results)
    if not abs(ours - theirs) <= _MAX_MIXED_GAP:
        warn(
            f"the fit has a marginal R² of {theirs:.4f}, and the optimum on its data has "
            f"{ours:.4f}: it did not converge (try method='powell'), or its data were changed "
            "afterwards. The shares are those of the optimum",
            AssumptionWarning,
        )
    return measure


# By the classes of the model and of its results.
_READERS: dict[tuple[str, str], Callable[[Any], Measure]] = {
    **dict.fromkeys(
        product(["OLS", "WLS", "GLS"], ["OLSResults", "RegressionResults"]), _read_linear
    ),
    ("GLM", "GLMResults"): _read_glm,
    ("Logit", "LogitResults"): partial(_read_discrete, Family("binomial", "logit")),
    ("Probit", "ProbitResults"): partial(_read_discrete, Family("binomial", "probit")),
    ("Poisson", "PoissonResults"): partial(_read_discrete, Family("Poisson", "log")),
    ("NegativeBinomial", "NegativeBinomialResults"): _read_negative_binomial,
    ("MixedLM", "MixedLMResults"): _read_mixed,
}


def less_offset(design: Design, offset: FloatArray | None) -> Design:
    """A fit has no formula to show its offset, so the name of the response does."""
    if offset is None or not np.any(offset):
        return design
    return design.less(offset).with_schema(endog_name=f"{design.schema.endog_name} - offset")


def _check_options(results: Any) -> None:
    model = results.model
    if model.exog is None or model.endog is None:
        raise InputError("the fit has no data, since remove_data() was called on it")
    for mark, method in (("constraints", "fit_constrained"), ("regularized", "fit_regularized")):
        if getattr(results, mark, None) is not None:
            raise InputError(f"the result of {method} has no R² to share out: pass that of fit()")
    if np.ndim(model.endog) != 1:
        raise InputError(f"the model must have one response, not {model.endog.shape[1]}")


def _design_of(results: Any, weights: Any) -> Design:
    model = results.model
    exog = np.array(model.exog, dtype=np.float64)
    names = pd.Index(model.exog_names[: exog.shape[1]])  # a dispersion may follow them
    terms = _formula_terms(model, names)
    intercept = _intercept(model, exog, terms or [])
    kept = np.delete(np.arange(len(names)), intercept).tolist()
    x = as_matrix(pd.DataFrame(exog[:, kept], model.data.row_labels, names[kept]))
    data = Observations(x, np.array(model.endog, dtype=np.float64), _unless_ones(weights))
    response, source = model.endog_names, _source_of(results)
    design = Design.of(
        data,
        source,
        response[0] if isinstance(response, list) else response,  # successes, then failures
        given_terms=None if terms is None else terms_among(terms, kept),
        variables=None if source.frame is None else source.frame.columns,
        labels=carried_labels(source.frame),
    )
    if np.ptp(exog[:, intercept]) == 0:
        return design
    return design.with_note(INTERCEPT_KEPT)


def _source_of(results: Any) -> Source:
    model = results.model
    dropped = getattr(model.data, "missing_row_idx", ())
    source = Source.of_fit(dropped, len(model.endog), model.data.row_labels)
    frame = getattr(model.data, "frame", None)
    if not isinstance(frame, pd.DataFrame):
        return source
    if not _holds_fitted_rows(frame, source, results):
        return replace(source, frame_fault="the formula's data were changed after the fit")
    # With missing="drop", a MixedLM keeps only the formula's columns, and not its groups'.
    if hasattr(model, "groups") and all(str(name) in model.formula for name in frame):
        name = model.data.exog_re_names[0]
        if name != "Group" and name not in frame:  # "Group" stands for any unnamed groups
            frame = frame.assign(**{name: model.groups})
        fault = "with missing='drop', a MixedLM keeps only the columns of its formula"
        source = replace(source, frame_fault=fault)
    return replace(source, frame=snapshot(frame))


def _holds_fitted_rows(frame: pd.DataFrame, source: Source, results: Any) -> bool:
    """statsmodels refers to the user's own frame, which may since have been sorted in place."""
    try:
        rows = frame.iloc[source.places_among(GivenRows("data", len(frame), frame.index))]
        with warnings.catch_warnings(action="ignore"):
            now = np.asarray(results.predict(rows))
            then = np.asarray(results.predict(results.model.exog, transform=False))
        return bool(np.allclose(now, then, rtol=0, atol=1e-8 * np.abs(then).max()))
    except Exception:  # the formula's engine has errors of its own for a column that is gone
        return False


def _intercept(model: Any, exog: FloatArray, terms: list[Term]) -> int:
    """The constant column; or else the first dummy of a factor that has one for every level."""
    columns = np.flatnonzero((exog == exog[0]).all(axis=0) & (exog[0] != 0)).tolist()
    factors = (term.columns for term in terms if term.categorical)
    columns += [own[0] for own in factors if (exog[:, own].sum(axis=1) == 1).all()]
    if not columns:
        raise InputError("the model needs an intercept: fit it with a constant column")
    if not model.k_constant:
        raise InputError("with hasconst=False the fit's R² is not centred: fit it without that")
    return int(columns[0])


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
        return design.with_data(clusters=np.array(groups).ravel())
    obstacle = (
        f"the fit has cov_type={cov_type!r}, so its rows are not independent, and resampling them "
        "would give intervals that are too narrow: pass clusters= if blocks of rows are independent"
    )
    return design.with_schema(bootstrap_obstacle=obstacle)


def _repeated(design: Design, model: Any) -> Design:
    """Each row as often as its frequency says. Where that cannot be, they stay weights."""
    frequencies = np.asarray(getattr(model, "freq_weights", 1), dtype=np.float64)
    if not hasattr(model, "family") or (frequencies == 1).all():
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
        note = f"{capitalised(obstacle)}, and each row counts as one observation."
        return design.with_schema(bootstrap_obstacle=obstacle).with_note(note)
    rows = np.repeat(np.arange(design.nobs), frequencies.astype(np.intp))
    design = design.with_source(frequencies=design.source.for_given_rows(frequencies, 1))
    return design.rows(rows).with_data(
        weights=_unless_ones((model.var_weights * model.n_trials)[rows])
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


def _family_of(results: Any) -> Family:
    family = results.model.family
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


def _check_no_ignored_options(model: Any, options: list[str]) -> None:
    for option in options:
        if np.any(getattr(model, option, None)):
            raise InputError(
                f"statsmodels' {type(model).__name__} ignores {option} when it fits: use a GLM"
            )


def _check_random_intercept(results: Any) -> None:
    model = results.model
    if model.k_vc:
        raise InputError(
            "a MixedLM may have one random intercept, but no variance components: for several, "
            "use from_formula with terms such as (1 | site/plot)"
        )
    if model.k_re != 1 or np.ptp(model.exog_re) > 0:
        raise InputError("a mixed model may have one random intercept, but no random slopes")
    if not hasattr(results, "freepat"):  # the only mark that it leaves
        raise InputError("the result of fit_regularized has no R² to share out: pass that of fit()")
    options = {"fe_pen": model.fe_pen, "cov_pen": results.cov_pen, "free": results.freepat}
    for name, option in options.items():
        if option is not None:
            raise InputError(f"a mixed model that was fitted with {name} is not supported")


def _marginal_rsquared(results: Any) -> float:
    model = results.model
    fixed = np.var(model.exog @ np.asarray(results.fe_params), ddof=1)
    of_groups = np.asarray(results.cov_re).item() * model.exog_re[0, 0] ** 2
    return float(fixed / (fixed + of_groups + results.scale))


def _formula_terms(model: Any, names: pd.Index) -> list[Term] | None:
    """A statsmodels model's terms, from patsy or formulaic; None if it was given bare columns."""
    holders = [model.data, model.data.orig_exog]
    specs = [getattr(holder, name, None) for holder in holders for name in _SPEC_NAMES]
    spec = next((spec for spec in specs if hasattr(spec, "term_slices")), None)
    if spec is None:
        return None
    # By name, since the model may have dropped some of the formula's columns.
    positions = names.get_indexer(spec.column_names)
    if (positions >= 0).sum() < len(names):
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
    data: Observations, fitted: FloatArray, causes: str, rounding: FloatArray | float = 0.0
) -> None:
    """`fitted` excludes any offset, and `rounding` is the error that each value may have."""
    weights = np.ones(len(data)) if data.weights is None else data.weights
    weights = weights / weights.sum()
    root, mean = np.sqrt(weights), weights @ data.y
    y, x = (data.y - mean) * root, data.x.to_numpy()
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
