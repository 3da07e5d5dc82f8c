"""What R starts from: the user's data and formula, in R's spelling, or else our own columns.

R must build the model itself wherever it can, or an input that we have misread would agree with
itself.
"""

import re
import warnings
from collections.abc import Container, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import FloatArray
from pycare.design.coding import Columns
from pycare.design.design import Design
from pycare.design.formula import design_from_formula
from pycare.design.frames import is_factor, with_columns
from pycare.design.source import Source
from pycare.formula.evaluation import Scope
from pycare.formula.grammar import spell, unquote
from pycare.formula.terms import Formula, read_formula

# R's table of terms by variables takes the square of this in memory, and more in time.
_MAX_R_VARIABLES = 10_000

_COLUMN = r"([\w.]+|`[^`]*`)"
_TREATMENT = r"""Treatment\((?:reference *= *)?('[^']*'|"[^"]*")\)"""
_AS_IN_R = {
    r"""\bQ\((["'])([^"'`\\]*)\1\)""": r"`\2`",
    r"\bnp\.(log|log2|log10|log1p|exp|expm1|sqrt|abs|sign|floor|sin|cos|tan|tanh)\(": r"\1(",
    rf"\bnp\.power\({_COLUMN}, *(\d+)\)": r"I(\1^\2)",
    rf"\bC\({_COLUMN}\)": r"factor(\1)",
    rf"\bC\({_COLUMN}, *{_TREATMENT}\)": r"relevel(factor(\1), \2)",
    rf"\bcenter\({_COLUMN}\)": r"scale(\1, scale = FALSE)",
    r"\{([^{}]*)\}": r"I(\1)",
    r" *\*\* *": "^",
    r"\bTrue\b": "TRUE",
    r"\bFalse\b": "FALSE",
}


def with_source_for_r(design: Design) -> tuple[Design, str | None]:
    """The design with a source that R can read, and the reason if that has cost its formula."""
    source = design.source
    is_fit = source.formula is None and source.x is None
    try:
        if source.segment is not None:
            raise InputError("this is a segment of a segment")
        if source.formula is not None:
            return _with_r_formula(design, source.formula), None
        if is_fit and design.schema.is_coded:
            return _with_formula_of_fit(design), None
    except InputError as reason:
        return _with_own_columns(design), str(reason)
    is_wide = isinstance(source.x, pd.DataFrame) and len(design.names) > _MAX_R_VARIABLES
    return _with_own_columns(design) if is_fit or is_wide else design, None


def unused(wanted: Hashable, taken: Container[Hashable]) -> str:
    label = str(wanted)
    while label in taken:
        label += "_"
    return label


def _with_own_columns(design: Design) -> Design:
    """As if the user had passed the model's columns."""
    data, given, covariates = design.data, design.source, design.schema.covariates
    source = Source(len(data), x=replace(data.x, means=None), y=data.y, weights=data.weights)
    if covariates is not None:
        source = replace(source, covariates=pd.DataFrame(data.covariates, columns=covariates.names))
    if given.missing == "mean":
        source = replace(source, missing="mean")
    if (outcomes := given.outcomes) is not None:
        source = replace(source, outcomes=outcomes if given.used is None else outcomes[given.used])
    return replace(design, source=source)


def _with_r_formula(design: Design, formula: Formula) -> Design:
    if design.schema.endog_kind == "one" and design.source.y is not None:
        raise InputError("the formula is that of several responses")
    if len(formula.variables) > _MAX_R_VARIABLES:
        raise InputError("the formula has too many variables for R's model.frame")
    if formula.is_r:
        return design
    frame = design.source.frame
    assert frame is not None
    in_patsys_c = map(unquote, re.findall(rf"\bC\({_COLUMN}", formula.text))
    frame = _with_patsys_levels(frame, filter(frame.__contains__, in_patsys_c))
    translated = _translated(formula.text, frame, formula.not_in_dot)
    return design.with_source(formula=translated, frame=frame)


def _translated(text: str, frame: pd.DataFrame, not_in_dot: list[str]) -> Formula:
    for python, r in _AS_IN_R.items():
        text = re.sub(python, r, text)
    columns = Columns(frame)
    scope = Scope(columns, len(frame), {})
    with suppress(InputError):
        formula = read_formula(text, columns, not_in_dot)
        for variable in (formula.response, *formula.variables, *formula.offsets):
            scope.evaluate(variable)
        if formula.is_r and not scope.used_python:
            return formula
    raise InputError("the formula holds Python that has no spelling in R")


def _with_patsys_levels(frame: pd.DataFrame, names: Iterable[Hashable]) -> pd.DataFrame:
    """patsy sorts capitals first, and gives dummies to an ordered factor too."""
    factors = [name for name in names if is_factor(frame[name])]
    return with_columns(frame, {n: frame[n].astype("category").cat.as_unordered() for n in factors})


def _with_formula_of_fit(design: Design) -> Design:
    """A statsmodels formula is put together from its terms, if R makes the same columns of it."""
    source, schema, data = design.source, design.schema, design.data
    if source.frame is None or len(source.frame) != source.n_given:
        raise InputError("the fit's columns cannot be traced to its data")
    frame, terms = source.frame.reset_index(drop=True), [str(term.name) for term in schema.terms]
    left, y = str(schema.endog_name), data.y
    if data.offset is not None:
        name = unused("offset", frame)
        frame[name] = source.for_given_rows(data.offset, np.nan)
        terms.append(f"offset({name})")
        if left.endswith(" - offset"):  # a linear model's response has lost it
            left, y = left.removesuffix(" - offset"), y + data.offset
    if data.groups is not None:
        name, codes = schema.group_names[0], source.for_given_rows(data.groups[:, 0], np.nan)
        if name not in frame or not np.array_equal(pd.factorize(frame[name])[0], codes):
            name = unused(name, frame)
            frame[name] = codes
        terms.append(f"(1 | {spell(name)})")
    formula = _translated(f"{left} ~ {' + '.join(terms)}", frame, [])
    frame = _with_patsys_levels(frame, formula.columns_read(frame))

    with warnings.catch_warnings(action="ignore"):
        again = design_from_formula(
            formula.text,
            frame,
            weights=None if data.weights is None else source.for_given_rows(data.weights, np.nan),
            missing="raise" if source.used is None else "drop",
            response="generalised",
            mixed=True,
        )
    _place(y, [again.data.y])
    theirs = list(again.data.x.to_numpy().T)
    kept = np.array([_place(column, theirs) for column in data.x.to_numpy().T])
    in_order = np.array_equal(kept, np.arange(len(again.names)))
    source = replace(again.source, kept_columns=None if in_order else kept)
    return replace(design, source=source).with_schema(coding=again.schema.coding)


def _place(column: FloatArray, among: list[FloatArray]) -> int:
    """It is an error if none of them equals the column."""
    allowed = 1e-12 * np.abs(column).max()
    for place, other in enumerate(among):
        if other.shape == column.shape and np.abs(other - column).max() <= allowed:
            return place
    raise InputError("R would make other rows or columns of the fit's formula")
