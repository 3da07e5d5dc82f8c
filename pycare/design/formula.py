"""Designs from formulas. A formula may run Python, so it must be trusted input."""

import ast
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.blocks.matrix import Matrix, non_finite_error
from pycare.core.errors import AssumptionWarning, InputError, MissingDataWarning, listing, warn
from pycare.core.options import advice
from pycare.core.types import BoolArray, Data, FloatArray, IntArray, Missing
from pycare.design.arguments import (
    GivenRows,
    check_missing,
    complete_rows,
    named_columns,
)
from pycare.design.coding import (
    Columns,
    FormulaCoding,
    check_no_gaps,
    check_text_is_factor,
    is_missing,
)
from pycare.design.data import (
    assembled,
    columns_of_ones,
    gaps_beside_x,
    read_source,
    warn_about_unfilled,
)
from pycare.design.design import Design, checked
from pycare.design.frames import (
    carried_labels,
    frame_matrix,
    is_factor,
    non_numeric_columns,
    require_frame,
    row_labels,
    snapshot,
)
from pycare.design.observations import combined
from pycare.design.responses import Response, ResponseForm, check_not_dates
from pycare.formula.columns import recipes_of, spans_intercept
from pycare.formula.evaluation import Scope
from pycare.formula.python import Contrasted
from pycare.formula.responses import SurvivalResiduals
from pycare.formula.terms import (
    INTERCEPT_KEPT,
    NEEDS_INTERCEPT,
    Expression,
    Formula,
    Variable,
    column_name,
    columns_in,
    function_name,
    ignores_units,
    is_survival,
    read_formula,
)
from pycare.formula.vectors import State, Value, numbers


def design_from_formula(
    text: str,
    data: Data,
    *,
    weights: Data = None,
    covariates: Data = None,
    missing: Missing = "raise",
    response: ResponseForm = "one",
    fills: bool = False,
    mixed: bool = False,
) -> Design:
    """`weights` and `covariates` may also name columns, which ``.`` then leaves out.

    As in R, the variables are evaluated on all rows, and only then are incomplete rows dropped.
    """
    check_missing(missing, fills=fills)
    frame = _with_text_labels(require_frame(data, "a formula"))
    not_in_dot = named_columns(covariates, frame, "covariates", [len(frame)])
    covariates = frame[not_in_dot] if not_in_dot else covariates
    if isinstance(weights, str):
        not_in_dot.append(weights)
        weights = frame[named_columns(weights, frame, "weights", [])]
    rows = GivenRows("data", len(frame), row_labels(data))
    source = read_source([rows], weights, covariates, missing)

    columns, states = Columns(frame), dict[str, State]()
    formula, scope = read_formula(text, columns, not_in_dot), Scope(columns, len(frame), states)
    if formula.groupings and not mixed:
        raise InputError(
            "this model takes no random intercepts: they are for "
            + advice("RelativeImportance.from_formula", "pycare relimp")
        )
    plain, coded = _split_terms(formula, frame)
    variables = [formula.response, *formula.offsets]
    variables += [formula.variables[number] for i in coded for number in formula.terms[i]]
    values = {variable: scope.evaluate(variable) for variable in dict.fromkeys(variables)}
    removed = {variable: scope.evaluate(variable) for variable in _removed(formula, missing)}
    _check_times(values, frame)
    if any(isinstance(values[variable], SurvivalResiduals) for variable in variables[1:]):
        raise InputError("Surv() can only be the response of a formula")
    values |= {v: scope.evaluate(v) for v in formula.grouping_variables if v not in values}

    as_read = replace(formula, is_r=formula.is_r and not scope.used_python)
    source = replace(source, frame=frame, formula=as_read)
    y = _response(formula.response, values[formula.response], frame, response)

    kept = frame
    if y.kind == "separate":  # R cannot get one of them from the formula
        source = replace(source, y=y.values)
    if missing == "raise":
        check_no_gaps(values, columns, frame.index)
    else:
        _warn_about_undefined(values, columns, frame.index)
        in_terms = {str(v): is_missing(each) for v, each in values.items() if v != formula.response}
        gaps = [gaps_beside_x(y, source), *in_terms.values()]
        if missing == "mean":
            warn_about_unfilled(in_terms, gaps[0])
            removed = {}
        elif plain:
            gaps.append(frame_matrix(frame[list(plain.values())]).incomplete_rows())
        complete = complete_rows([_add_gaps_of_removed(removed, np.logical_or.reduce(gaps))])
        if not complete.all():
            values = {variable: _rows(value, complete) for variable, value in values.items()}
            kept, source = frame[complete], source.rows(np.flatnonzero(complete))
    for variable in dict.fromkeys(variables):
        if isinstance(variable, str) and variable != formula.response and is_factor(kept[variable]):
            check_text_is_factor(kept[variable])

    recipes = recipes_of(formula, coded, values, len(kept))
    fitted = {name: column.iloc[:0].copy() for name, column in columns.read.items()}
    exog, coding = _coded(FormulaCoding(formula, plain, recipes, states, fitted), kept, values)
    described = {"coding": coding, "variables": frame.columns, "labels": carried_labels(frame)}
    design = assembled(y, exog, source, frame, **described)
    if not formula.has_intercept:
        has_logical = any(infer_dtype(frame[name]) == "boolean" for name in plain.values())
        if not (has_logical or any(spans_intercept(each, values) for each in recipes.values())):
            raise InputError(NEEDS_INTERCEPT)
        design = design.with_note(INTERCEPT_KEPT)
    if formula.groupings:
        design = _with_groups(design, formula, values, kept)
    if not formula.offsets:
        return checked(design)
    if response == "classes":
        raise InputError(f"{formula.offsets[0]} cannot be subtracted from class labels")
    offset = _offset(formula, values, kept.index)
    if response == "generalised":
        return checked(design.with_data(offset=offset))
    notes = tuple(f"{term} is subtracted from the response." for term in formula.offsets)
    return checked(design.less(offset).with_schema(own_notes=(*design.schema.own_notes, *notes)))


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


def left_side(text: str, frame: pd.DataFrame, missing: Missing) -> Data:
    """A formula's response alone, for predictors that are not in the frame."""
    columns = Columns(frame)
    variable = read_formula(text, columns).response
    if isinstance(variable, str):
        return frame[variable]
    y = Scope(columns, len(frame), {}).evaluate(variable)
    _check_times({variable: y}, frame)
    if missing != "raise":
        _warn_about_undefined({variable: y}, columns, frame.index)
    y = y.values if isinstance(y, Contrasted) else y
    if isinstance(y, pd.DataFrame):
        return y.set_axis(frame.index)
    y.index, y.name = frame.index, str(variable)  # in place, since a copy forgets Surv's times
    return y


def _with_groups(
    design: Design, formula: Formula, values: Mapping[Variable, Value], frame: pd.DataFrame
) -> Design:
    def codes(variable: Variable) -> IntArray:
        # A column is read as it stands, since long identifiers would merge as floats.
        labels = frame[variable] if isinstance(variable, str) else values[variable]
        labels = labels.values if isinstance(labels, Contrasted) else labels
        if isinstance(labels, pd.DataFrame):
            raise InputError(f"the grouping factor {variable} must be one column")
        return pd.factorize(labels)[0]

    groups = [combined(map(codes, grouping)) for grouping in formula.groupings]
    names = tuple(":".join(map(str, grouping)) for grouping in formula.groupings)
    return design.with_data(groups=np.column_stack(groups)).with_schema(group_names=names)


def _with_text_labels(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.inferred_type != "string":
        frame = require_frame(frame.rename(columns=str), "a formula")
    return snapshot(frame)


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


def _add_gaps_of_removed(removed: Mapping[Variable, Value], gaps: BoolArray) -> BoolArray:
    """R also drops the rows with a gap in a variable that the formula names only to remove it."""
    for variable, value in removed.items():
        lost = is_missing(value) & ~gaps
        if lost.any():
            warn(
                f"{str(variable)!r} is in no term, but as in R its gaps cost {lost.sum()} of the "
                "rows: to keep them, leave it out of the data and of the formula",
                MissingDataWarning,
            )
        gaps = gaps | lost
    return gaps


def _warn_about_undefined(
    values: Mapping[Variable, Value], columns: Columns, index: pd.Index
) -> None:
    """Rows that are complete, and yet are lost, as to the logarithm of a negative number."""
    for variable, value in values.items():
        undefined = is_missing(value)
        for name in columns_in(variable, columns):
            undefined = undefined & ~is_missing(columns[name])
        if undefined.any():
            if is_missing(value).all():
                raise InputError(
                    f"{variable} is missing in every row; a summary such as mean() of a column "
                    "with gaps needs na.rm = TRUE"
                )
            warn(
                f"{variable} is undefined (NA) in {undefined.sum()} complete rows, which were "
                f"dropped: {listing(index[undefined], most=5)}",
                MissingDataWarning,
            )


def _check_times(values: Mapping[Variable, Value], frame: pd.DataFrame) -> None:
    """R counts a Date in days, and pandas does not tell a date from a time."""
    for variable in values:
        if is_survival(variable):
            for part in ast.iter_child_nodes(variable.tree):
                if name := column_name(
                    part.value if isinstance(part, ast.keyword) else part, frame
                ):
                    check_not_dates(frame[name], listing([name]))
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
    variable: Variable, value: Value, frame: pd.DataFrame, kind: ResponseForm
) -> Response:
    label = str(variable)
    if isinstance(variable, str):
        return Response.read(frame[variable], kind)
    value = value.values if isinstance(value, Contrasted) else value
    if isinstance(value, pd.DataFrame):
        if kind in ("one", "classes") and value.shape[1] > 1:
            raise InputError(f"the response {label} must be one column, not {value.shape[1]}")
        if function_name(variable.tree) == "cbind" and isinstance(variable.tree, ast.Call):
            names = [column_name(x, frame) or str(Expression.of(x)) for x in variable.tree.args]
            return Response.read(value.set_axis(names, axis=1), kind)
        return Response.read(value.to_numpy(), kind)._replace(name=label)
    named = value if isinstance(value, SurvivalResiduals) else value.rename(label)
    return Response.read(named, kind)._replace(name=label)


def _offset(formula: Formula, values: Mapping[Variable, Value], index: pd.Index) -> FloatArray:
    offsets = [numbers(values[offset]) for offset in formula.offsets]
    for variable, offset in zip(formula.offsets, offsets, strict=True):
        if not np.isfinite(offset).all():
            raise non_finite_error(offset, str(variable), index)
    return np.sum(offsets, axis=0)
