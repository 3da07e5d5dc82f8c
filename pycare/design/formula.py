"""Designs from formulas. A formula may run Python, so it must be trusted input."""

import ast
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.blocks.matrix import Matrix, non_finite_error
from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.core.options import locate
from pycare.core.types import BoolArray, Data, FloatArray, Missing
from pycare.design.coding import check_text_is_factor
from pycare.design.covariates import named_covariates
from pycare.design.design import Design, Given, assembled, checked
from pycare.design.extras import Extras
from pycare.design.formula_coding import (
    Columns,
    FormulaCoding,
    add_gaps_of_removed,
    check_no_gaps,
    is_missing,
    warn_about_undefined,
)
from pycare.design.frames import frame_matrix, is_factor, non_numeric_columns, require_frame
from pycare.design.gaps import check_missing, warn_about_unfilled
from pycare.design.origin import Origin
from pycare.design.response import USE_CAT, Response, ResponseKind
from pycare.design.rows import GivenRows, check_aligned, complete_rows, row_labels
from pycare.design.table import columns_of_ones
from pycare.formula.columns import recipes_of
from pycare.formula.evaluation import Scope
from pycare.formula.python import Contrasted
from pycare.formula.terms import (
    Expression,
    Formula,
    Variable,
    column_name,
    columns_in,
    function_name,
    ignores_units,
    read_formula,
)
from pycare.formula.vectors import State, Value, kind_of, numbers


def design_from_formula(
    text: str,
    data: Data,
    *,
    weights: Data = None,
    covariates: Data = None,
    missing: Missing = "raise",
    response: ResponseKind = "one",
    fills: bool = False,
) -> Design:
    """`weights` and `covariates` may also name columns, which ``.`` then leaves out.

    As in R, the variables are evaluated on all rows, and only then are incomplete rows dropped.
    """
    check_missing(missing, fills=fills)
    frame = _with_text_labels(require_frame(data, "a formula"))
    not_in_dot = named_covariates(covariates, frame)
    covariates = frame[not_in_dot] if not_in_dot else covariates
    if isinstance(weights, str):
        not_in_dot.append(weights)
        weights = frame.iloc[:, locate(frame.columns, weights, "weights")[0]]
    extras = Extras.read(weights, covariates)
    check_aligned(GivenRows("data", len(frame), row_labels(data)), *extras.given)

    columns, states = Columns(frame), dict[str, State]()
    formula, scope = read_formula(text, columns, not_in_dot), Scope(columns, len(frame), states)
    plain, coded = _split_terms(formula, frame)
    variables = [formula.response, *formula.offsets]
    variables += [formula.variables[number] for i in coded for number in formula.terms[i]]
    values = {variable: scope.evaluate(variable) for variable in dict.fromkeys(variables)}
    removed = {variable: scope.evaluate(variable) for variable in _removed(formula, missing)}
    _warn_about_times(values, frame)

    as_read = replace(formula, is_r=formula.is_r and not scope.used_python)
    given = Given(frame, None, extras, missing, as_read)
    y = _response(formula.response, values[formula.response], frame, response)

    kept, origin = frame, Origin(len(frame), None, row_labels(data), frame)
    if missing == "raise":
        check_no_gaps(values, columns, frame.index)
    else:
        warn_about_undefined(values, columns, frame.index)
        gaps = [is_missing(value) for v, value in values.items() if v != formula.response]
        gaps += [y.gaps(), *extras.gaps()]
        if missing == "mean":
            _warn_about_unfilled(values, formula, [y.gaps(), *extras.gaps()])
            removed = {}
        elif plain:
            gaps.append(frame_matrix(frame[list(plain.values())]).incomplete_rows())
        complete = complete_rows([add_gaps_of_removed(removed, np.logical_or.reduce(gaps))])
        if not complete.all():
            values = {variable: _rows(value, complete) for variable, value in values.items()}
            kept, y, extras = frame[complete], y.keep(complete), extras.keep(complete)
            origin = origin.take(np.flatnonzero(complete))
    for variable in values:
        if isinstance(variable, str) and variable != formula.response and is_factor(kept[variable]):
            check_text_is_factor(kept[variable])

    recipes = recipes_of(formula, coded, values, len(kept))
    fitted = {name: column.iloc[:0].copy() for name, column in columns.read.items()}
    exog, coding = _coded(FormulaCoding(formula, plain, recipes, states, fitted), kept, values)
    design = replace(assembled(y, exog, coding, extras, given), origin=origin)
    if not formula.offsets:
        return design
    if response == "generalised":
        return replace(design, offset=_offset(formula, values, kept.index))
    if response == "classes":
        raise InputError(f"{formula.offsets[0]} cannot be subtracted from class labels")
    notes = tuple(f"{term} is subtracted from the response." for term in formula.offsets)
    design = replace(design.less(_offset(formula, values, kept.index)), notes=notes)
    return checked(design) if design.endog.ndim == 1 else design


def _coded(
    coding: FormulaCoding, frame: pd.DataFrame, values: Mapping[Variable, Value]
) -> tuple[Matrix, FormulaCoding]:
    """The model's columns and their coding, both without any plain column of ones."""
    exog = frame_matrix(coding.assemble(frame, values))
    intercepts = set(exog.names[columns_of_ones(exog)])
    if not intercepts:
        return exog, coding
    others = {position: name for position, name in coding.plain.items() if name not in intercepts}
    coding = replace(coding, plain=others)
    return frame_matrix(coding.assemble(frame, values)), coding


def _with_text_labels(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.inferred_type == "string":
        return frame.copy(deep=False)  # so that a column which the user adds later is not ours
    return require_frame(frame.rename(columns=str), "a formula")


def _split_terms(formula: Formula, frame: pd.DataFrame) -> tuple[dict[int, str], list[int]]:
    """The terms that are just a column of numbers, and the positions of the others.

    There can be many thousands of the first kind, so they are never handled one by one.
    """
    factors = {name for name in non_numeric_columns(frame) if is_factor(frame[name])}
    plain, coded = {}, []
    for position, term in enumerate(formula.terms):
        variable = formula.variables[term[0]]
        if len(term) == 1 and isinstance(variable, str) and variable not in factors:
            plain[position] = variable
        else:
            coded.append(position)
    return plain, coded


def _removed(formula: Formula, missing: Missing) -> list[Variable]:
    """The variables of no term that need a look: for their gaps, or for a slip of the pen."""
    numbers = set(range(len(formula.variables))).difference(*formula.terms)
    unused = [formula.variables[number] for number in sorted(numbers)]
    return [v for v in unused if missing == "drop" or isinstance(v, Expression)]


def _warn_about_unfilled(
    values: Mapping[Variable, Value], formula: Formula, other_gaps: list[BoolArray]
) -> None:
    gaps: dict[object, BoolArray] = {
        str(variable): is_missing(value)
        for variable, value in values.items()
        if variable != formula.response
    }
    warn_about_unfilled(gaps, np.logical_or.reduce(other_gaps))


def _warn_about_times(values: Mapping[Variable, Value], frame: pd.DataFrame) -> None:
    """R counts a Date in days, and pandas does not tell a date from a time."""
    for variable in values:
        if isinstance(variable, Expression) and not ignores_units(variable):
            kinds = {name: infer_dtype(frame[name]) for name in columns_in(variable, frame)}
            times = [name for name, kind in kinds.items() if kind.startswith(("date", "timedelta"))]
            if times:
                warn(
                    f"in {variable}, {listing(times)} counts seconds, where R counts a Date in "
                    "days: add a column of numbers, in the unit that you mean, to the data",
                    AssumptionWarning,
                )


def _rows(value: Value, kept: BoolArray) -> Value:
    if isinstance(value, Contrasted):
        return value._replace(values=value.values[kept])
    return value[kept]


def _response(
    variable: Variable, value: Value, frame: pd.DataFrame, kind: ResponseKind
) -> Response:
    label = str(variable)
    if isinstance(variable, str):
        return Response.of(frame[variable], kind)
    value = value.values if isinstance(value, Contrasted) else value
    if isinstance(value, pd.DataFrame):
        if kind in ("one", "classes") and value.shape[1] > 1:
            raise InputError(f"the response {label} must be one column, not {value.shape[1]}")
        if function_name(variable.tree) == "cbind" and isinstance(variable.tree, ast.Call):
            names = [column_name(x, frame) or str(Expression.of(x)) for x in variable.tree.args]
            return Response.of(value.set_axis(names, axis=1), kind)
        return replace(Response.of(value.to_numpy(), kind), name=label)
    if kind not in ("classes", "generalised") and kind_of(value) in ("text", "factor"):
        raise InputError(
            f"the response {label} is not numeric: it holds categories; {USE_CAT}",
            reason="not_numeric",
        )
    return Response.of(value.rename(label), kind)


def _offset(formula: Formula, values: Mapping[Variable, Value], index: pd.Index) -> FloatArray:
    offsets = [numbers(values[offset]) for offset in formula.offsets]
    for variable, offset in zip(formula.offsets, offsets, strict=True):
        if not np.isfinite(offset).all():
            raise non_finite_error(offset, str(variable), index)
    return np.sum(offsets, axis=0)
