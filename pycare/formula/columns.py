"""The columns of a model's terms, as R's ``model.matrix`` makes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from pycare.core.errors import LimitError
from pycare.core.limits import check_memory
from pycare.core.types import FloatArray
from pycare.formula.contrasts import Coder, coder_of
from pycare.formula.terms import Formula, margins_present
from pycare.formula.variables import Variable
from pycare.formula.vectors import Value

MAX_COLUMNS = 200_000


@dataclass(frozen=True, eq=False)
class Recipe:
    """How one term's columns are made. As in R, the first variable's columns vary fastest."""

    coders: dict[Variable, Coder]  # in the order in which the formula first names the variables
    typed: tuple[Variable, ...]  # as the term itself was written, which the labels follow

    @property
    def width(self) -> int:
        return prod(len(coder.labels) for coder in self.coders.values())

    @property
    def labels(self) -> list[str]:
        slowest_first = list(self.coders)[::-1]
        places = [slowest_first.index(variable) for variable in self.typed]
        combinations = product(*(self.coders[variable].labels for variable in slowest_first))
        return [":".join(parts[place] for place in places) for parts in combinations]

    def columns(self, blocks: "Blocks") -> FloatArray:
        first, *others = (blocks[pair] for pair in self.coders.items())
        for block in others:
            first = (block[:, :, None] * first[:, None, :]).reshape(len(block), -1)
        return first


class Blocks(dict[tuple[Variable, Coder], FloatArray]):
    """The coded columns of the variables, each made once however many terms it is in."""

    def __init__(self, values: Mapping[Variable, Value]) -> None:
        self._values = values

    def __missing__(self, key: tuple[Variable, Coder]) -> FloatArray:
        variable, coder = key
        return self.setdefault(key, coder.columns(str(variable), self._values[variable]))


def recipes_of(
    formula: Formula, positions: Sequence[int], values: Mapping[Variable, Value], n: int
) -> dict[int, Recipe]:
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
        recipes[position] = Recipe(
            {formula.variables[number]: coder(number, margin) for number, margin in in_order},
            tuple(formula.variables[number] for number in term),
        )
    _check_size(list(recipes.values()), n)
    return recipes


def stacked(recipes: Sequence[Recipe], values: Mapping[Variable, Value]) -> FloatArray:
    blocks = Blocks(values)
    with np.errstate(all="ignore"):  # the caller reports what is not finite
        return np.hstack([recipe.columns(blocks) for recipe in recipes], dtype=np.float64)


def _check_size(recipes: list[Recipe], n: int) -> None:
    width = sum(recipe.width for recipe in recipes)
    widest = ":".join(map(str, max(recipes, key=lambda r: r.width).typed)) if recipes else ""
    remedy = f"its widest term is {widest!r}; merge levels, or leave it out"
    if width > MAX_COLUMNS:
        raise LimitError(
            f"the model makes {width:,} columns, and the limit is {MAX_COLUMNS:,}: {remedy}"
        )
    check_memory(3 * n * width, f"a model of {n:,} rows and {width:,} columns", remedy)
