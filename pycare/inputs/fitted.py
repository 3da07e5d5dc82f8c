"""The design of a linear model that has already been fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pycare.errors import InputError
from pycare.inputs.arrays import as_matrix
from pycare.inputs.design import Design, checked
from pycare.inputs.factors import Term
from pycare.inputs.types import FloatArray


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
    kept = np.delete(np.arange(exog.shape[1]), constant[0])
    frame = pd.DataFrame(exog[:, kept], model.data.row_labels, [model.exog_names[j] for j in kept])
    spec = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    coding = None if spec is None else KnownTerms(_terms(spec, int(constant[0])))
    endog = np.array(model.endog, dtype=np.float64)
    if endog.ndim != 1:
        raise InputError(f"the model must have one response, not {endog.shape[1]}")
    return checked(Design(endog, as_matrix(frame), model.endog_names, weights, coding))


def _least_squares_weights(results: Any) -> FloatArray | None:
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM, GLMResultsWrapper
    from statsmodels.regression.linear_model import OLS, WLS, RegressionResultsWrapper

    model: Any = getattr(results, "model", None)
    if type(model) in (OLS, WLS) and isinstance(results, RegressionResultsWrapper):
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


def _terms(spec: Any, intercept: int) -> tuple[Term, ...]:
    """patsy's and formulaic's terms alike, with columns counted without the intercept."""
    terms = []
    for term, span in spec.term_slices.items():
        columns = tuple(j - (j > intercept) for j in range(span.start, span.stop) if j != intercept)
        if columns:
            variables = tuple(getattr(f, "expr", None) or f.name() for f in term.factors)
            terms.append(Term(":".join(variables), columns, variables))
    return tuple(terms)
