"""R's data and fits as Python objects."""

from typing import Any

import numpy as np
import pandas as pd

from pycare.car.path import SLMResults
from pycare.car.regression import Regression
from pycare.core.errors import InputError, listing
from pycare.core.types import FloatArray
from pycare.design.arrays import as_matrix
from pycare.design.design import Design, checked
from pycare.design.factors import Term
from pycare.design.fitted import KnownTerms, LinearFit
from pycare.design.frames import BY_POSITION
from pycare.design.sample import Sample
from pycare.rbridge.embedded import call, exclusive, robjects
from pycare.rbridge.session import evaluate

_PARTS_OF_LM = """
design <- model.matrix(fit)
frame <- model.frame(fit)
uses <- attr(terms(fit), "factors")
list(
  least_squares = class(fit)[1] %in% c("lm", "aov") || class(fit)[1] == "glm" &&
    family(fit)$family == "gaussian" && family(fit)$link == "identity",
  intercept = attr(terms(fit), "intercept") == 1,
  offset = any(model.offset(frame) != 0),
  response = names(frame)[1],
  y = as.vector(model.response(frame)),
  x = design[, -1, drop = FALSE],
  weights = as.vector(model.weights(frame)),
  owner = attr(design, "assign")[-1],
  variables = apply(uses > 0, 2, function(used) rownames(uses)[used], simplify = FALSE)
)"""


@exclusive
def from_r(obj: Any) -> Any:
    """An R object from rpy2, with its names, factor levels and missing values.

    A data frame or a matrix gives a DataFrame, a vector a Series, and a list a dict or a list.
    Integers and logicals with NA get pandas' nullable types. An ``lm`` fit gives a `LinearFit`
    for `calc_relimp`, and an ``slm`` fit gives `SLMResults` that predict. Numbers are not
    changed: take 1 from R's positions, such as a predlist, before you use them here.
    """
    if not isinstance(obj, robjects().rinterface.Sexp):
        raise InputError(f"from_r takes an R object from rpy2, not {type(obj).__name__}")
    classes, kind = list(call("class", obj)), call("typeof", obj)[0]
    if kind == "NULL":
        return None
    if "lm" in classes:
        return _linear_fit(obj)
    if "slm" in classes:
        return _shrinkage_fit(obj)
    if "data.frame" in classes:
        return _frame(obj)
    if kind == "list" and "POSIXlt" not in classes:
        items, names = [from_r(item) for item in _items(obj)], _names(call("names", obj))
        return (
            dict(zip(names, items, strict=True)) if names is not None and names.is_unique else items
        )
    shape = tuple(call("dim", obj) or ())
    if len(shape) > 2:
        raise InputError(f"an R array of {len(shape)} dimensions cannot be converted")
    if len(shape) == 2:
        return _matrix(obj, *shape)
    return _with_rows(pd.Series(_values(obj)), _names(call("names", obj)))


def floats(vector: Any) -> FloatArray:
    """Any numbers as a flat array, column by column, with NaN for NA."""
    doubles = call("as.double", call("unclass", vector))
    return np.array(doubles.memoryview()) if len(doubles) else np.empty(0)


def _items(sequence: Any) -> list[Any]:
    return list(call("as.list", call("unclass", sequence)))


def _names(strings: Any) -> pd.Index | None:
    return None if call("is.null", strings)[0] else pd.Index(_values(strings))


def _values(vector: Any) -> Any:
    classes, kind = set(call("class", vector)), call("typeof", vector)[0]
    if "POSIXlt" in classes:
        return _values(call("as.POSIXct", vector))
    if kind == "character":
        absent = floats(call("is.na", vector)) == 1
        texts = np.array([str(text) for text in call("enc2utf8", vector)], dtype=object)
        texts[absent] = None
        return pd.Series(texts).array
    if kind not in ("double", "integer", "logical") or "integer64" in classes:
        raise InputError(f"an R object of class {listing(sorted(classes))} cannot be converted")
    numbers = floats(vector)
    if "factor" in classes:
        levels = _values(call("levels", vector))
        if pd.isna(levels).any():  # addNA's level is a missing value again
            return _values(call("factor", vector, levels=call("levels", vector)))
        codes = np.nan_to_num(numbers).astype(np.intp) - 1
        return pd.Categorical.from_codes(codes, levels, ordered="ordered" in classes)
    if "Date" in classes:
        return pd.to_datetime(numbers, unit="D").array
    if "POSIXct" in classes:
        return pd.to_datetime(numbers, unit="s", utc=True).array
    if kind == "double":
        return numbers
    plain, nullable = (np.int64, "Int64") if kind == "integer" else (bool, "boolean")
    return pd.array(numbers, dtype=nullable) if np.isnan(numbers).any() else numbers.astype(plain)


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
    index = (
        pd.RangeIndex(call("nrow", frame)[0])
        if automatic
        else _names(call("attr", frame, "row.names"))
    )
    return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)


def _linear_fit(fit: Any) -> LinearFit:
    if not len(evaluate("labels(terms(fit))", {"fit": fit})):
        raise InputError("there are no predictors")
    parts = from_r(evaluate(_PARTS_OF_LM, {"fit": fit}))
    if not parts["least_squares"].item():
        raise InputError(
            f"an R fit of class {listing(call('class', fit))} is not linear least squares of one "
            "response"
        )
    if not parts["intercept"].item():
        raise InputError("the model needs an intercept: take '- 1' or '+ 0' out of the formula")
    if parts["offset"].item():
        raise InputError("an offset is not supported: subtract it from the response")
    terms = tuple(
        Term(name, tuple(np.flatnonzero(parts["owner"] == number).tolist()), tuple(variables))
        for number, (name, variables) in enumerate(dict(parts["variables"]).items(), 1)
    )
    y, weights = (
        None if (v := parts[key]) is None else v.to_numpy(np.float64) for key in ("y", "weights")
    )
    design = Design(
        np.asarray(y), as_matrix(parts["x"]), parts["response"].item(), weights, KnownTerms(terms)
    )
    return LinearFit(checked(design))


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
            )
        )
    sample = Sample.named("y", table.columns[1:])
    return SLMResults(sample, tuple(regressions), table.index, (None, None, False))
