"""R's data and fits as Python objects."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.car.fit import Regressions
from pycare.car.regression import Regression
from pycare.car.regression_results import SLMResults
from pycare.core.errors import InputError, listing
from pycare.core.types import FloatArray
from pycare.design.coding import Term
from pycare.design.design import Design, checked
from pycare.design.frames import BY_POSITION, as_matrix
from pycare.design.observations import Observations
from pycare.design.schema import Schema
from pycare.design.source import Source
from pycare.formula.terms import INTERCEPT_KEPT, NEEDS_INTERCEPT
from pycare.importance.families import Distribution, Family
from pycare.importance.fitted import LinearFit, check_least_squares, less_offset
from pycare.importance.glm import PseudoRSquared
from pycare.importance.least_squares import LeastSquares
from pycare.rbridge.session import call, evaluate, exclusive, robjects
from pycare.rbridge.twins import floats

_CAUSES = (
    "R set the coefficient of a nearly collinear column to NA, or the data of a fit with "
    "model = FALSE were changed afterwards"
)

_DISTRIBUTIONS = {each.lower(): each for each in get_args(Distribution)}


@exclusive()
def from_r(obj: Any) -> Any:
    """An R object from rpy2, with its names, factor levels and missing values.

    A data frame or a matrix gives a DataFrame, a vector a Series, and a list a dict or a list.
    Integers and logicals with NA get pandas' nullable types. The missing codes of haven's labelled
    columns are missing, and a ``difftime`` is a number in its own units. A class that R does not
    read as the numbers it stores, such as ``Surv``, is refused.

    An ``lm`` or ``glm`` fit gives a `LinearFit` for `RelativeImportance.from_results`, and an
    ``slm`` fit gives `SLMResults` that predict. Numbers are not changed: take 1 from R's positions,
    such as a predlist, before you use them here.

    Parameters
    ----------
    obj
        The R object, as rpy2 holds it.

    Returns
    -------
    DataFrame, Series, dict, list, LinearFit or SLMResults
        According to the object's class in R.

    References
    ----------
    Gautier, L. *rpy2: R in Python*. https://rpy2.github.io

    Examples
    --------
    >>> import pandas as pd
    >>> from pycare.rbridge import from_r, to_r
    >>> from_r(to_r(pd.Series({"low": 1.5, "high": 3.0}))).to_dict()
    {'low': 1.5, 'high': 3.0}
    """
    if not isinstance(obj, robjects().rinterface.Sexp):
        raise InputError(f"from_r takes an R object from rpy2, not {type(obj).__name__}")
    if obj.typeof.name in ("LANGSXP", "SYMSXP"):  # passing it to an R function would run it
        raise InputError("an R formula, call or name cannot be converted: pass its text")
    classes, kind = list(call("class", obj)), call("typeof", obj)[0]
    if kind == "NULL":
        return None
    if kind not in ("list", "character", "double", "integer", "logical"):
        raise _unconvertible(obj)
    if "lm" in classes or "aovlist" in classes:
        return _linear_fit(obj)
    if "slm" in classes:
        return _shrinkage_fit(obj)
    if "data.frame" in classes:
        return _frame(obj)
    if kind == "list" and "POSIXlt" not in classes:
        return _list(obj)
    shape = tuple(call("dim", obj) or ())
    if len(shape) > 2:
        raise InputError(f"an R array of {len(shape)} dimensions cannot be converted")
    if len(shape) == 2:
        return _matrix(obj, *shape)
    return _with_rows(pd.Series(_values(obj)), _names(call("names", obj)))


def _list(obj: Any) -> dict[str, Any] | list[Any]:
    try:
        items = [from_r(item) for item in _items(obj)]
    except InputError as error:
        if call("is.object", obj)[0]:  # such as the fit of another model
            raise _unconvertible(obj) from error
        raise
    names = _names(call("names", obj))
    return dict(zip(names, items, strict=True)) if names is not None and names.is_unique else items


def _items(sequence: Any) -> list[Any]:
    return list(call("as.list", call("unclass", sequence)))


def _names(strings: Any) -> pd.Index | None:
    return None if call("is.null", strings)[0] else pd.Index(_values(strings))


def _matrix(matrix: Any, n: int, p: int) -> pd.DataFrame:
    values, names = _values(matrix), _names(call("colnames", matrix))
    if isinstance(values, np.ndarray):
        frame = pd.DataFrame(values.reshape(p, n).T)
    else:
        frame = pd.DataFrame({j: values[j * n : (j + 1) * n] for j in range(p)})
    frame.columns = [f"X{j + 1}" for j in range(p)] if names is None else names
    return _with_rows(frame, _names(call("rownames", matrix)))


def _with_rows(data: Any, names: pd.Index | None) -> Any:
    if names is None:
        data.attrs[BY_POSITION] = True
    return data if names is None else data.set_axis(names)


def _frame(frame: Any) -> pd.DataFrame:
    names, columns = [], []
    for name, item in zip(_values(call("names", frame)), _items(frame), strict=True):
        if call("is.null", call("dim", item))[0]:
            names.append(name)
            columns.append(_values(item))
            continue
        inner = pd.DataFrame(from_r(item))  # a matrix in a column, spread out as R prints it
        names += [name] if inner.shape[1] == 1 else [f"{name}.{part}" for part in inner]
        columns += [column.array for _, column in inner.items()]
    automatic = call(".row_names_info", frame)[0] <= 0
    labels = call("attr", frame, "row.names")
    index = pd.RangeIndex(len(labels)) if automatic else _names(labels)
    return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)


def _linear_fit(fit: Any) -> LinearFit:
    classes = list(call("class", fit))
    if classes[0] not in ("lm", "aov", "glm"):
        raise InputError(
            f"an R fit of class {listing(classes)} is neither linear least squares of one response "
            "nor a plain glm"
        )
    family = _family(fit) if classes[0] == "glm" else None
    if not len(evaluate("labels(terms(fit))", {"fit": fit})):
        raise InputError("there are no predictors")
    parts = from_r(evaluate("parts_of_lm(fit, is_glm)", {"fit": fit, "is_glm": bool(family)}))
    if parts["y"] is None:
        raise InputError("a glm with y = FALSE has not kept its response: fit again")
    if not parts["spans_intercept"].item():
        raise InputError(NEEDS_INTERCEPT)
    y, fitted = parts["y"].to_numpy(), parts["fitted"].to_numpy()
    if len(parts["x"]) != len(fitted):
        raise InputError("the data of a fit with model = FALSE were changed afterwards: fit again")
    weights, offset = (
        None if parts[key] is None else parts[key].to_numpy() for key in ("weights", "offset")
    )
    x, name, dropped = as_matrix(parts["x"]), parts["response"].item(), parts["dropped"].to_numpy()
    source = Source.of_fit(dropped - 1, len(y))
    design = Design.of(Observations(x, y, weights), source, name, given_terms=_terms(parts))
    if not parts["has_intercept"].item():
        design = design.with_note(INTERCEPT_KEPT)
    if family is not None:
        family = replace(family, weighted_trials=bool(parts["weighted_trials"].item()))
        weights = None if np.all(weights == 1) else weights
        design = checked(design.with_data(weights=weights, offset=offset))
        return LinearFit(PseudoRSquared.of(design, family, fitted))
    design = checked(less_offset(design, offset))
    check_least_squares(design.data, fitted if offset is None else fitted - offset, _CAUSES)
    return LinearFit(LeastSquares.of(design))


def _family(fit: Any) -> Family | None:
    """None for least squares."""
    name, link, alpha = (part.item() for part in from_r(evaluate("family_of(fit)", {"fit": fit})))
    # R writes quasipoisson, inverse.gaussian and Negative Binomial(2.5).
    plain = name.lower().removeprefix("quasi").replace(".", " ").partition("(")[0]
    distribution = _DISTRIBUTIONS.get(plain)
    if distribution is None:
        raise InputError(f"the family {name!r} is not supported")
    if (distribution, link) == ("Gaussian", "identity"):
        return None
    parameter = alpha if distribution == "negative binomial" else 0
    return Family(distribution, link, parameter, scaled=name.startswith("quasi"))


def _terms(parts: dict[str, Any]) -> tuple[Term, ...]:
    terms = []
    for number, (name, variables) in enumerate(parts["variables"].items(), 1):
        columns = tuple(np.flatnonzero(parts["owner"] == number).tolist())
        if columns:  # R gives none to a response that is repeated on the right
            terms.append(Term(name, columns, tuple(variables), bool(parts["categorical"][name])))
    return tuple(terms)


def _shrinkage_fit(fit: Any) -> SLMResults:
    parts = from_r(call("unclass", fit))
    table, standardised = parts["coefficients"], parts["std.coefficients"].to_numpy()
    if not np.isfinite(table.to_numpy()).all():
        raise InputError("the R fit has coefficients that are NA, as R gives for a constant column")
    regressions = []
    for i, (intercept, *row) in enumerate(table.to_numpy().tolist()):
        columns = np.flatnonzero(row)
        regressions.append(
            Regression(
                columns=columns,
                size=int(parts["numpred"].iloc[i]),
                level=intercept,
                centre=np.zeros(len(columns)),
                slopes=np.array(row)[columns],
                standardised=standardised[i, columns + 1],
                rsquared=parts["R2"].iloc[i],
                sd_resid=parts["sd.resid"].iloc[i],
                lambda_=parts["regularization"].iloc[i, 0],
                lambda_var=parts["regularization"].iloc[i, 1],
                rank=len(columns),
            )
        )
    schema = Schema.named("y", table.columns[1:])
    return SLMResults(Regressions(schema, Held(), tuple(regressions), table.index))


def _unconvertible(obj: Any) -> InputError:
    return InputError(f"an R object of class {listing(call('class', obj))} cannot be converted")


def _values(vector: Any) -> Any:
    """A flat array, of numpy's or of pandas'."""
    classes, kind = set(call("class", vector)), call("typeof", vector)[0]
    if "POSIXlt" in classes:
        return _values(call("as.POSIXct", vector))
    if kind == "character":
        stored = call("enc2utf8", call("unclass", vector))
        texts = np.array([str(text) for text in stored], dtype=object)
        texts[floats(evaluate("is_missing(x)", {"x": vector})) == 1] = None
        return pd.Series(texts).array
    if kind not in ("double", "integer", "logical"):
        raise _unconvertible(vector)
    numbers = floats(vector)
    if "factor" in classes:
        return _factor(vector, numbers, ordered="ordered" in classes)
    if "Date" in classes:
        return pd.to_datetime(numbers, unit="D").array
    if "POSIXct" in classes:
        return pd.to_datetime(numbers, unit="s", utc=True).array
    if "integer64" in classes:  # integers in the bits of doubles; the smallest stands for NA
        integers = numbers.view(np.int64)
        absent = integers == np.iinfo(np.int64).min
        return pd.arrays.IntegerArray(integers, absent) if absent.any() else integers
    if call("is.object", vector)[0]:
        numbers = floats(evaluate("plain_numbers(x)", {"x": vector}))
        if len(numbers) != len(vector):
            raise _unconvertible(vector)
    if kind == "double":
        return numbers
    if np.isnan(numbers).any():
        return pd.Series(numbers).astype("Int64" if kind == "integer" else "boolean").array
    return numbers.astype(np.int64 if kind == "integer" else bool)


def _factor(vector: Any, numbers: FloatArray, *, ordered: bool) -> Any:
    levels = _values(call("levels", vector))
    if pd.isna(levels).any():  # addNA's level is a missing value again
        return _values(call("factor", vector, levels=call("levels", vector)))
    codes = np.nan_to_num(numbers).astype(np.intp) - 1
    return pd.Categorical.from_codes(codes, levels, ordered=ordered)
