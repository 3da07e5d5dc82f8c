"""Designs from formulas. A formula may run Python, so it must be trusted input."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.blocks.matrix import Matrix, non_finite_error
from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.core.labels import locate
from pycare.core.options import check_choice
from pycare.core.types import BoolArray, Data, FloatArray, Missing
from pycare.design.arrays import as_vector, frame_matrix
from pycare.design.columns import Column
from pycare.design.design import Design, Given, checked
from pycare.design.factors import check_text_is_factor
from pycare.design.formula_coding import FormulaCoding
from pycare.design.formula_columns import Columns
from pycare.design.formula_gaps import (
    add_gaps_of_removed,
    check_no_gaps,
    is_missing,
    warn_about_undefined,
)
from pycare.design.frames import as_numbers, is_factor, non_numeric_columns, require_frame
from pycare.design.rows import GivenRows, check_aligned, complete_rows, row_labels
from pycare.design.table import columns_of_ones
from pycare.formula.columns import recipes_of
from pycare.formula.evaluation import Scope
from pycare.formula.python import Contrasted
from pycare.formula.terms import Formula, read_formula
from pycare.formula.variables import Expression, Variable, columns_in, ignores_units
from pycare.formula.vectors import State, Value, kind_of, numbers


def design_from_formula(
    text: str, data: Data, *, weights: Data = None, missing: Missing = "raise"
) -> Design:
    """`weights` may also be the name of a column, which ``.`` then leaves out.

    As in R, the variables are evaluated on all rows, and only then are incomplete rows dropped.
    """
    check_choice("missing", missing, ("raise", "drop"))
    frame = _with_text_labels(require_frame(data, "a formula"))
    not_in_dot = [weights] if isinstance(weights, str) else []
    if not_in_dot:
        weights = frame.iloc[:, locate(frame.columns, weights, "weights")[0]]
    w = None if weights is None else Column.read(weights, "weights")
    if w is not None:
        check_aligned(GivenRows("data", len(frame), row_labels(data)), w.given)

    columns, states = Columns(frame), dict[str, State]()
    formula = read_formula(text, columns, not_in_dot)
    scope = Scope(columns, len(frame), states)
    plain, coded = _split_terms(formula, frame)
    variables = [formula.response, *formula.offsets]
    variables += [formula.variables[number] for i in coded for number in formula.terms[i]]
    values = {variable: scope.evaluate(variable) for variable in dict.fromkeys(variables)}
    removed = {variable: scope.evaluate(variable) for variable in _removed(formula, missing)}
    _warn_about_times(values, frame)

    as_read = replace(formula, is_r=formula.is_r and not scope.used_python)
    row_weights = None if w is None else w.values
    given = Given(frame, None, row_weights, missing, as_read)

    kept = frame
    if missing == "raise":
        check_no_gaps(values, columns, frame.index)
    else:
        warn_about_undefined(values, columns, frame.index)
        gaps = np.logical_or.reduce([is_missing(value) for value in values.values()])
        if plain:
            gaps |= frame_matrix(frame[list(plain.values())]).incomplete_rows()
        if w is not None:
            gaps |= w.gaps()
        complete = complete_rows([add_gaps_of_removed(removed, gaps)])
        if not complete.all():
            values = {variable: _rows(value, complete) for variable, value in values.items()}
            kept = frame[complete]
            row_weights = None if row_weights is None else row_weights[complete]
    for variable in values:
        if isinstance(variable, str) and variable != formula.response and is_factor(kept[variable]):
            check_text_is_factor(kept[variable])

    recipes = recipes_of(formula, coded, values, len(kept))
    fitted = {name: column.iloc[:0].copy() for name, column in columns.read.items()}
    exog, coding = _coded(FormulaCoding(formula, plain, recipes, states, fitted), kept, values)
    design = Design(
        endog=_response(formula.response, values, kept),
        exog=exog,
        endog_name=str(formula.response),
        weights=row_weights,
        coding=coding,
        n_dropped=len(frame) - len(kept),
        notes=tuple(f"{term} is subtracted from the response." for term in formula.offsets),
        given=given,
    )
    return checked(design.less(_offset(formula, values, kept.index)) if formula.offsets else design)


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
    in_no_term = set(range(len(formula.variables))).difference(*formula.terms)
    unused = [formula.variables[number] for number in sorted(in_no_term)]
    return [v for v in unused if missing == "drop" or isinstance(v, Expression)]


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
    response: Variable, values: Mapping[Variable, Value], frame: pd.DataFrame
) -> FloatArray:
    if isinstance(response, str):
        return as_numbers(frame[response]).copy()
    value = values[response]
    if isinstance(value, pd.DataFrame):
        return as_vector(value, f"the response {response}")[0]
    if isinstance(value, Contrasted) or kind_of(value) in ("text", "factor"):
        raise InputError(
            f"the response {response} is not numeric: it holds categories", reason="not_numeric"
        )
    return numbers(value).copy()


def _offset(formula: Formula, values: Mapping[Variable, Value], index: pd.Index) -> FloatArray:
    offsets = [numbers(values[offset]) for offset in formula.offsets]
    for variable, offset in zip(formula.offsets, offsets, strict=True):
        if not np.isfinite(offset).all():
            raise non_finite_error(offset, str(variable), index)
    return np.sum(offsets, axis=0)
