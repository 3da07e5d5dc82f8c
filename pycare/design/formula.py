"""Designs from R-style formulas. A formula runs Python, so it must be trusted input."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.options import check_choice, did_you_mean
from pycare.core.types import Data, Missing
from pycare.design.arrays import as_matrix, as_vector
from pycare.design.design import (
    Design,
    check_complete,
    check_enough_complete,
    check_same_rows,
    checked,
    design_from_data,
)
from pycare.design.factors import Term, check_levels, check_text_is_factor, observed_levels
from pycare.design.frames import as_numbers, is_factor, require_frame

_TOKEN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[\w.]+|\^""")


def design_from_formula(
    formula: str, data: Data, *, weights: Data = None, missing: Missing = "raise"
) -> Design:
    """`weights` may also be the name of a column, which ``.`` then leaves out."""
    check_choice("missing", missing, ("raise", "drop"))
    frame = require_frame(data, "a formula").rename(columns=str)
    if not isinstance(formula, str) or formula.count("~") != 1:
        raise InputError(f"the formula must look like 'y ~ a + b', not {formula!r}")
    left, right = (side.strip() for side in formula.split("~"))
    dot = frame.columns.drop(_variables(left, frame.columns))
    if isinstance(weights, str):
        _require_columns([weights], frame)
        weights, dot = frame[weights], dot.drop(weights, errors="ignore")
    w = None if weights is None else as_vector(weights, "weights")[0]
    check_same_rows(("data", data, len(frame)), weights=(weights, w))
    if right == "." and left.strip("`") in frame:
        # No parsing is needed, which for thousands of columns would take minutes.
        response = frame[left.strip("`")]
        return design_from_data(response, frame[dot], weights=w, missing=missing, factors="any")

    parsed = _parse(
        f"{_as_python(left, frame.columns, dot)} ~ {_as_python(right, frame.columns, dot)}"
    )
    if any(term in parsed.rhs for term in parsed.lhs):
        raise InputError(f"the response {left!r} is also on the right-hand side of the formula")
    used = frame[_used_columns([*parsed.lhs, *parsed.rhs], frame)]
    complete = used.notna().all(axis=1).to_numpy() & (True if w is None else ~np.isnan(w))
    if missing == "drop":
        check_enough_complete(complete)
        used, w = used[complete], None if w is None else w[complete]
    check_complete(used)
    for name in _bare_names(parsed.rhs):
        if is_factor(used[name]):
            check_text_is_factor(used[name])
    for name in _bare_names(parsed.lhs):
        as_numbers(used[name])

    levels = {name: observed_levels(used[name]) for name in used if is_factor(used[name])}
    matrices = _evaluate(parsed, used, levels)
    _check_columns(matrices, used.index)
    y, response_name = as_vector(pd.DataFrame(matrices.lhs), "the response")
    coding = FormulaCoding(matrices.rhs.model_spec, levels)
    exog = as_matrix(pd.DataFrame(matrices.rhs).iloc[:, 1:].set_axis(used.index))
    return checked(Design(y, exog, response_name, w, coding, len(frame) - len(used)))


@dataclass(frozen=True)
class FormulaCoding:
    """The fitted right-hand side of a formula."""

    spec: Any
    levels: dict[str, pd.Index]

    def terms(self) -> tuple[Term, ...]:
        factors = {factor.expr for factor in self.spec.factor_contrasts}
        terms = []
        for term, columns in list(self.spec.term_indices.items())[1:]:
            variables = tuple(factor.expr for factor in term.factors)
            positions = tuple(j - 1 for j in columns)
            terms.append(
                Term(":".join(variables), positions, variables, bool(factors & {*variables}))
            )
        return tuple(terms)

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame:
        names = self.spec.column_names
        needed = [
            term
            for term, columns in self.spec.term_indices.items()
            if wanted is None or any(j == 0 or names[j] in wanted for j in columns)
        ]
        frame = frame.rename(columns=str)
        used = frame[_used_columns(needed, frame)]
        check_complete(used)
        columns = _evaluate(self.spec.subset(needed), used, self.levels)
        return pd.DataFrame(columns).iloc[:, 1:].set_axis(frame.index)


def _variables(code: str, columns: pd.Index) -> list[str]:
    names = (m.group().strip("`\"'") for m in _TOKEN.finditer(code) if not _is_called(m))
    return [name for name in dict.fromkeys(names) if name in columns and not name.isdigit()]


def _is_called(token: re.Match[str]) -> bool:
    return token.string[token.end() :].lstrip().startswith("(")


def _as_python(side: str, columns: pd.Index, dot: pd.Index) -> str:
    """Spell R's power, dot and dotted names so that formulaic reads them as R does."""

    def translate(match: re.Match[str]) -> str:
        token = match.group()
        if token == "^":
            return "**"
        if token == "`1`" or (token == "." and "1" in dot):
            raise InputError("a formula takes the column '1' for the intercept: rename it")
        if token == "as.factor":
            return "factor"
        if token == ".":
            return "(" + " + ".join(f"`{name}`" for name in dot) + ")"
        if token == "offset" and _is_called(match):
            raise InputError("an offset is not supported: subtract it from the response")
        return f"`{token}`" if "." in token and token in columns else token

    return _TOKEN.sub(translate, side)


def _parse(formula: str) -> Any:
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"the formula cannot be read: {_first_line(error)}") from error
    if not hasattr(parsed, "lhs") or isinstance(parsed.rhs, tuple):
        raise InputError("the formula must have one response and one list of predictors")
    if "1" not in map(str, parsed.rhs):
        raise InputError("the model needs an intercept: take '- 1' or '+ 0' out of the formula")
    return parsed


def _bare_names(terms: Iterable[Any]) -> list[str]:
    factors = (factor for term in terms for factor in term.factors)
    return list(dict.fromkeys(f.expr for f in factors if f.eval_method.value == "lookup"))


def _used_columns(terms: list[Any], frame: pd.DataFrame) -> list[str]:
    names = _bare_names(terms)
    _require_columns(names, frame)
    calls = ", ".join(f.expr for t in terms for f in t.factors if f.eval_method.value == "python")
    names = list(dict.fromkeys([*names, *_variables(calls, frame.columns)]))
    for token in filter(_is_called, _TOKEN.finditer(calls)):
        if token.group() in names:
            raise InputError(f"column {token.group()!r} hides the function of that name: rename it")
    return names


def _require_columns(names: list[str], frame: pd.DataFrame) -> None:
    for name in names:
        if name not in frame:
            raise InputError(f"there is no column {listing([name])}{did_you_mean(name, frame)}")


def _evaluate(spec: Any, used: pd.DataFrame, levels: dict[str, pd.Index]) -> Any:
    from formulaic.errors import DataMismatchWarning, FormulaicError

    columns: dict[str, Any] = {}
    for name in used:
        if name in levels:
            check_levels(used[name], levels[name])
            columns[name] = pd.Categorical(used[name].astype(object), categories=levels[name])
        else:
            columns[name] = as_numbers(used[name])  # as floats, since powers of integers overflow
    context = {"C": _factor, "factor": _factor, "log": _log}
    context |= {name: getattr(np, name) for name in ("sqrt", "log1p", "log2")}
    try:
        # A NaN that a transformation makes is reported later, with its term and row.
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            frame = pd.DataFrame(columns, index=pd.RangeIndex(len(used)))
            return spec.get_model_matrix(frame, context=context, na_action="ignore")
    except (FormulaicError, DataMismatchWarning) as error:
        raise InputError(f"the formula cannot be evaluated: {_first_line(error)}") from error


def _check_columns(matrices: Any, index: pd.Index) -> None:
    names = pd.Index(matrices.rhs.model_spec.column_names)
    if not names.is_unique:
        repeated = listing(names[names.duplicated()])
        raise InputError(f"two columns of the model would be called {repeated}: rename yours")
    for side in (matrices.lhs, matrices.rhs):
        undefined = ~np.isfinite(pd.DataFrame(side))
        for name in undefined.columns[undefined.any()]:
            rows = listing(index[undefined[name].to_numpy()], most=5)
            raise InputError(f"{name} has a value that is not finite in row {rows}")


def _log(values: Any, base: float = np.e) -> Any:
    return np.log(values) / np.log(base)


def _factor(values: pd.Series, *contrasts: Any, **options: Any) -> Any:
    from formulaic.transforms import C

    values = pd.Series(values)
    if values.dtype.kind == "f" and (values % 1 == 0).all():
        values = values.astype(np.int64)  # so that a level is called 2, not 2.0
    return C(values, *contrasts, **options)


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]
