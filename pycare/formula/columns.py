"""The columns of a model's terms, as R's ``model.matrix`` makes them."""

import ast
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, LimitError, listing
from pycare.core.limits import check_memory
from pycare.core.types import FloatArray
from pycare.formula.factors import known_codes, levels_of
from pycare.formula.python import Contrasted
from pycare.formula.terms import Expression, Formula, Variable, margins_present
from pycare.formula.vectors import Value, kind_of, numbers

MAX_LEVELS = 20_000
MAX_COLUMNS = 200_000


@dataclass(frozen=True, eq=False)
class Coder:
    """How a number, a matrix or a factor becomes columns."""

    labels: list[str]
    levels: pd.Index | None = None
    matrix: FloatArray | None = None  # levels x columns; None if each label is a level's dummy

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
    names = levels.astype(int) if levels.dtype == bool and _is_call_on_column(variable) else levels
    if not contrasted:
        return Coder([f"{label}[{name}]" for name in names], levels)
    if contrasts is not None:
        labels, matrix = _given_contrasts(label, names, contrasts)
        return Coder(labels, levels, matrix)
    if kind == "factor" and value.cat.ordered:
        degrees = [".L", ".Q", ".C", *(f"^{k}" for k in range(4, len(levels)))][: len(levels) - 1]
        labels = [f"{label}[{degree}]" for degree in degrees]
        return Coder(labels, levels, _polynomial_contrasts(len(levels)))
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


def _is_call_on_column(variable: Variable) -> bool:
    """True for factor(flag), whose levels are then called 0 and 1, and not for factor(a > 1)."""
    call = variable.tree if isinstance(variable, Expression) else None
    return isinstance(call, ast.Call) and any(isinstance(x, ast.Name) for x in call.args[:1])


def _polynomial_contrasts(n_levels: int) -> FloatArray:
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


def _given_contrasts(label: str, levels: pd.Index, given: Any) -> tuple[list[str], FloatArray]:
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


@dataclass(frozen=True, eq=False)
class TermRecipe:
    """How one term's columns are made. As in R, the first variable's columns vary fastest."""

    coders: dict[Variable, Coder]  # in the order in which the formula first names the variables
    typed: tuple[Variable, ...]  # in the order of this term's text, which its labels follow

    @property
    def width(self) -> int:
        return prod(len(coder.labels) for coder in self.coders.values())

    @property
    def labels(self) -> list[str]:
        slowest_first = list(self.coders)[::-1]
        places = [slowest_first.index(variable) for variable in self.typed]
        combinations = product(*(self.coders[variable].labels for variable in slowest_first))
        return [":".join(parts[place] for place in places) for parts in combinations]

    def columns(self, coded: "CodedVariables") -> FloatArray:
        products, *others = (coded[variable, coder] for variable, coder in self.coders.items())
        for columns in others:
            products = (columns[:, :, None] * products[:, None, :]).reshape(len(columns), -1)
        return products


class CodedVariables(dict[tuple[Variable, Coder], FloatArray]):
    """The coded columns of the variables, each made once however many terms it is in."""

    def __init__(self, values: Mapping[Variable, Value]) -> None:
        self._values = values

    def __missing__(self, key: tuple[Variable, Coder]) -> FloatArray:
        variable, coder = key
        return self.setdefault(key, coder.columns(str(variable), self._values[variable]))


def recipes_of(
    formula: Formula, positions: Sequence[int], values: Mapping[Variable, Value], n: int
) -> dict[int, TermRecipe]:
    """The recipes of some of the formula's terms, with the levels that these `n` rows have."""
    coders: dict[tuple[int, bool], Coder] = {}

    def coder(number: int, contrasted: bool) -> Coder:
        if (number, contrasted) not in coders:
            variable = formula.variables[number]
            coders[number, contrasted] = coder_of(variable, values[variable], contrasted=contrasted)
        return coders[number, contrasted]

    recipes = {}
    for position, margins in zip(positions, margins_present(formula.terms, positions), strict=True):
        term = formula.terms[position]
        in_order = sorted(zip(term, margins, strict=True))
        recipes[position] = TermRecipe(
            {formula.variables[number]: coder(number, margin) for number, margin in in_order},
            tuple(formula.variables[number] for number in term),
        )
    _check_size(list(recipes.values()), n)
    return recipes


def spans_intercept(recipe: TermRecipe, values: Mapping[Variable, Value]) -> bool:
    """Whether the term's columns, as R codes them in a model without an intercept, sum to 1."""
    if len(recipe.coders) > 1:
        coders = recipe.coders.values()
        return all(c.levels is not None and len(c.labels) == len(c.levels) for c in coders)
    ((variable, coder),) = recipe.coders.items()
    if coder.levels is not None:  # R would give it one more column, if its contrasts are complete
        return len(coder.labels) >= len(coder.levels) - 1
    return isinstance(values[variable], pd.Series) and kind_of(values[variable]) == "logical"


def stacked(recipes: Sequence[TermRecipe], values: Mapping[Variable, Value]) -> FloatArray:
    coded = CodedVariables(values)
    with np.errstate(all="ignore"):  # the caller reports what is not finite
        return np.hstack([recipe.columns(coded) for recipe in recipes], dtype=np.float64)


def _check_size(recipes: list[TermRecipe], n: int) -> None:
    width = sum(recipe.width for recipe in recipes)
    widest = ":".join(map(str, max(recipes, key=lambda r: r.width).typed)) if recipes else ""
    remedy = f"its widest term is {widest!r}; merge levels, or leave it out"
    if width > MAX_COLUMNS:
        raise LimitError(
            f"the model makes {width:,} columns, and the limit is {MAX_COLUMNS:,}: {remedy}"
        )
    check_memory(3 * n * width, f"a model of {n:,} rows and {width:,} columns", remedy)
