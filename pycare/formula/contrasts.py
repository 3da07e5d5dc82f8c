"""The columns that one variable brings to a term."""

import ast
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, LimitError, listing
from pycare.core.limits import check_memory
from pycare.core.types import FloatArray
from pycare.formula.factors import known_codes, levels_of
from pycare.formula.python import Contrasted
from pycare.formula.variables import Expression, Variable
from pycare.formula.vectors import Value, kind_of, numbers

MAX_LEVELS = 20_000


@dataclass(frozen=True, eq=False)
class Coder:
    """How a number, a matrix or a factor becomes columns."""

    labels: list[str]
    levels: pd.Index | None = None
    matrix: FloatArray | None = None  # levels x columns; None for dummies of the last levels

    @property
    def is_factor(self) -> bool:
        return self.levels is not None and self.levels.dtype != bool

    def columns(self, label: str, value: Value) -> FloatArray:
        value = value.values if isinstance(value, Contrasted) else value
        if isinstance(value, pd.DataFrame):
            return value.to_numpy(np.float64)
        if self.levels is None:
            return numbers(value)[:, None]
        codes = known_codes(value, self.levels, f"factor {label!r}")
        if self.matrix is not None:
            return self.matrix[codes]
        return codes[:, None] == np.arange(len(self.levels))[-len(self.labels) :]


def coder_of(variable: Variable, value: Value, *, contrasted: bool) -> Coder:
    """A factor gets contrasts, or else a dummy for every level. A logical is a factor."""
    label = str(variable)
    if isinstance(value, pd.DataFrame):
        return Coder([f"{label}[{column}]" for column in value.columns])
    value, contrasts = value if isinstance(value, Contrasted) else (value, None)
    kind = kind_of(value)
    if kind == "number" or (kind == "logical" and contrasted):
        return Coder([label])
    levels = pd.Index([False, True]) if kind == "logical" else levels_of(value)
    _check_levels(label, levels)
    names = levels.astype(int) if _is_factor_of_flags(variable, levels) else levels
    if not contrasted:
        return Coder([f"{label}[{name}]" for name in names], levels)
    if contrasts is not None:
        labels, matrix = _by_contrasts(label, names, contrasts)
        return Coder(labels, levels, matrix)
    if kind == "factor" and value.cat.ordered:
        degrees = [".L", ".Q", ".C", *(f"^{k}" for k in range(4, len(levels)))][: len(levels) - 1]
        return Coder(
            [f"{label}[{degree}]" for degree in degrees], levels, _polynomials(len(levels))
        )
    return replace(treatment_coder(label, names), levels=levels)


def treatment_coder(label: Hashable, levels: pd.Index) -> Coder:
    """A dummy for each level but the first."""
    _check_levels(label, levels)
    return Coder([f"{label}[T.{level}]" for level in levels[1:]], levels)


def _check_levels(label: Hashable, levels: pd.Index) -> None:
    if len(levels) < 2:
        raise InputError(
            f"factor {listing([label])} is constant: its only level is {listing(levels)}",
            reason="constant_column",
        )
    if len(levels) > MAX_LEVELS:
        raise LimitError(
            f"factor {listing([label])} has {len(levels):,} levels, and the limit is "
            f"{MAX_LEVELS:,}: merge levels, or leave it out",
            reason="identifier",
        )


def _is_factor_of_flags(variable: Variable, levels: pd.Index) -> bool:
    """The levels of factor(flag) are labelled 0 and 1, as are those of a column of 0 and 1."""
    call = variable.tree if isinstance(variable, Expression) else None
    of_column = isinstance(call, ast.Call) and any(isinstance(x, ast.Name) for x in call.args[:1])
    return of_column and levels.dtype == bool


def _polynomials(n_levels: int) -> FloatArray:
    """R's contr.poly. Each degree is made from the last, since raw powers fail past 20 levels."""
    check_memory(n_levels**2, f"an ordered factor of {n_levels:,} levels", "use as.integer()")
    scores = np.linspace(-1, 1, n_levels)
    basis = np.full((n_levels, n_levels), n_levels**-0.5)
    for degree in range(1, n_levels):
        lower, column = basis[:degree], scores * basis[degree - 1]
        for _ in range(2):  # the second pass removes what rounding left of the lower degrees
            column -= (lower @ column) @ lower
        basis[degree] = column / np.linalg.norm(column)
    return basis[1:].T


def _by_contrasts(label: str, levels: pd.Index, given: Any) -> tuple[list[str], FloatArray]:
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts

    try:
        contrasts = given() if isinstance(given, type) else given
        if not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        table = contrasts.get_coding_matrix(levels.tolist())
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"the contrasts of {label!r} cannot be used: {error}") from error
    pattern = contrasts.get_factor_format(levels.tolist())
    labels = [pattern.format(name=label, field=column) for column in table.columns]
    return labels, table.to_numpy(np.float64)
