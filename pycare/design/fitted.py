"""The design of a linear model that has already been fitted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import FloatArray
from pycare.design.arrays import as_matrix
from pycare.design.design import Design, checked
from pycare.design.factors import Term

_SPEC_NAMES = ("model_spec", "design_info")


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit:
    """The data and terms of an R ``lm`` fit, for `calc_relimp` or `from_results`."""

    _design: Design

    def __repr__(self) -> str:
        return f"<LinearFit of {self._design.endog_name} on {len(self._design.names)} columns>"


@dataclass(frozen=True)
class KnownTerms:
    """The coding of columns that somebody else has made."""

    known: tuple[Term, ...]

    def terms(self) -> tuple[Term, ...]:
        return self.known

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame:
        return frame


def is_fitted(candidate: object) -> bool:
    if isinstance(candidate, pd.DataFrame | pd.Series):  # their columns pass for attributes
        return False
    return (
        isinstance(candidate, LinearFit)
        or hasattr(candidate, "fit")
        or hasattr(candidate, "params")
    )


def design_from_fitted(results: Any) -> Design:
    if isinstance(results, LinearFit):
        return results._design
    weights, model = _least_squares_weights(results), results.model
    if model.exog is None or model.endog is None:
        raise InputError("the fit has no data, since remove_data() was called on it")
    exog = np.array(model.exog, dtype=np.float64)
    constant = np.flatnonzero((exog == exog[0]).all(axis=0) & (exog[0] != 0))
    if not len(constant):
        raise InputError("the model needs an intercept: fit it with a constant column")
    names, terms = pd.Index(model.exog_names), _terms(model, exog, int(constant[0]))
    kept = np.delete(np.arange(len(names)), constant[0])
    coding = None
    if terms is not None:
        kept = np.array([j for term in terms for j in term.columns], dtype=np.intp)
        renumbered = (
            replace(t, columns=tuple(np.flatnonzero(np.isin(kept, t.columns)).tolist()))
            for t in terms
        )
        coding = KnownTerms(tuple(renumbered))
    frame = pd.DataFrame(exog[:, kept], model.data.row_labels, names[kept])
    endog = np.array(model.endog, dtype=np.float64)
    if endog.ndim != 1:
        raise InputError(f"the model must have one response, not {endog.shape[1]}")
    return checked(Design(endog, as_matrix(frame), model.endog_names, weights, coding))


def _least_squares_weights(results: Any) -> FloatArray | None:
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM, GLMResultsWrapper
    from statsmodels.regression.linear_model import OLS, WLS, RegressionResults

    model: Any = getattr(results, "model", None)
    if type(model) in (OLS, WLS) and isinstance(
        getattr(results, "_results", results), RegressionResults
    ):
        weights = model.weights
    elif (
        type(model) is GLM
        and isinstance(results, GLMResultsWrapper)
        and isinstance(model.family, families.Gaussian)
        and isinstance(model.family.link, families.links.Identity)
    ):
        weights = model.var_weights * model.freq_weights
    else:
        kind = type(results).__name__ + ("" if model is None else f" of {type(model).__name__}")
        raise InputError(
            f"R² can be shared out only for linear least squares: pass a fitted statsmodels OLS "
            f"or WLS result, not {kind}"
        )
    if np.any(getattr(model, "offset", None)):
        raise InputError("an offset is not supported: subtract it from the response")
    return None if np.all(weights == 1) else np.array(weights, dtype=np.float64)


def _terms(model: Any, exog: FloatArray, intercept: int) -> list[Term] | None:
    """patsy's and formulaic's terms alike; None if the model was given bare columns."""
    holders = [model.data, model.data.orig_exog]
    specs = [getattr(holder, name, None) for holder in holders for name in _SPEC_NAMES]
    spec = next((spec for spec in specs if hasattr(spec, "term_slices")), None)
    if spec is None:
        return None
    # By name, since the model may have dropped some of the formula's columns.
    positions = pd.Index(model.exog_names).get_indexer(spec.column_names)
    if np.count_nonzero(positions >= 0) < exog.shape[1]:
        raise InputError("the fit has columns that its formula lacks: use from_formula")
    terms = []
    for term, span in spec.term_slices.items():
        columns = [j for j in positions[span].tolist() if j not in (-1, intercept)]
        if len(columns) > 1:
            columns = _independent(exog, columns)
        if columns:
            variables = tuple(getattr(f, "expr", None) or f.name() for f in term.factors)
            terms.append(Term(":".join(variables), tuple(columns), variables))
    return terms


def _independent(exog: FloatArray, columns: list[int]) -> list[int]:
    """Without the dummies that a factor's unused levels leave redundant."""
    used = [j for j in columns if exog[:, j].any()]
    reference_is_unused = (exog[:, used].sum(axis=1) == 1).all()
    return used[1:] if reference_is_unused else used
