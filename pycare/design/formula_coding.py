"""A formula's right side as it was fitted, which codes new rows in the same way."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pycare.blocks.matrix import non_finite_error
from pycare.core.errors import InputError, listing
from pycare.core.options import did_you_mean
from pycare.core.types import FloatArray
from pycare.design.factors import Term, check_distinct_labels
from pycare.design.formula_columns import Columns
from pycare.design.formula_gaps import check_no_gaps
from pycare.formula.columns import Recipe, stacked
from pycare.formula.evaluation import Scope
from pycare.formula.terms import Formula
from pycare.formula.variables import Variable, columns_in
from pycare.formula.vectors import State, Value, numbers


@dataclass(frozen=True, eq=False)
class FormulaCoding:
    formula: Formula
    plain: dict[int, str]  # the terms that are one column of numbers, by position
    recipes: dict[int, Recipe]  # the other terms
    states: dict[str, State]
    fitted: dict[str, pd.Series]  # the columns that were read, without their rows

    def terms(self) -> tuple[Term, ...]:
        terms, start = [], 0
        for position, labels in self._labels.items():
            recipe = self.recipes.get(position)
            variables = tuple(labels if recipe is None else map(str, recipe.typed))
            categorical = recipe is not None and any(c.is_factor for c in recipe.coders.values())
            columns = tuple(range(start, start + len(labels)))
            terms.append(Term(":".join(variables), columns, variables, categorical))
            start += len(labels)
        return tuple(terms)

    def factors(self) -> list[Hashable]:
        mains = (recipe for recipe in self.recipes.values() if len(recipe.typed) == 1)
        return [str(r.typed[0]) for r in mains if any(c.is_factor for c in r.coders.values())]

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame:
        """The model's columns, or at least the wanted ones, for new rows."""
        frame, positions = frame.rename(columns=str), list(self._labels)
        if wanted is not None:
            sought = set(wanted)
            positions = [i for i, labels in self._labels.items() if not sought.isdisjoint(labels)]
        variables = (v for i in positions if i in self.recipes for v in self.recipes[i].typed)
        _require_columns([self.plain[i] for i in positions if i in self.plain], frame)
        return self.assemble(frame, self._evaluate(variables, frame), positions)

    def offset(self, frame: pd.DataFrame) -> FloatArray:
        values = self._evaluate(self.formula.offsets, frame.rename(columns=str))
        return sum(map(numbers, values.values()), np.zeros(len(frame)))

    def assemble(
        self,
        frame: pd.DataFrame,
        values: Mapping[Variable, Value],
        positions: Sequence[int] | None = None,
    ) -> pd.DataFrame:
        """The columns of these terms, or all: plain ones from the frame, others from `values`."""
        positions = sorted([*self.plain, *self.recipes]) if positions is None else positions
        place = {name: j for j, name in enumerate(frame.columns.tolist())}  # quicker than pandas
        plain = frame.take([place[self.plain[i]] for i in positions if i in self.plain], axis=1)
        recipes = [self.recipes[i] for i in positions if i in self.recipes]
        if not recipes:
            return plain
        labels = [label for i in positions if i in self.recipes for label in self._labels[i]]
        made = pd.DataFrame(stacked(recipes, values), frame.index, labels, copy=False)
        finite = np.isfinite(made.to_numpy()).all(axis=0)
        if not finite.all():
            first = int(np.argmin(finite))
            raise non_finite_error(made.iloc[:, first].to_numpy(), labels[first], frame.index)
        both = pd.concat([plain.reset_index(drop=True), made.reset_index(drop=True)], axis=1)
        check_distinct_labels(both.columns)
        return both[[label for i in positions for label in self._labels[i]]].set_axis(frame.index)

    @cached_property
    def _labels(self) -> dict[int, list[str]]:
        """The labels of each term's columns, in the model's order."""
        return {
            i: [self.plain[i]] if i in self.plain else self.recipes[i].labels
            for i in sorted([*self.plain, *self.recipes])
        }

    def _evaluate(
        self, variables: Iterable[Variable], frame: pd.DataFrame
    ) -> dict[Variable, Value]:
        needed = list(dict.fromkeys(variables))
        _require_columns([name for v in needed for name in columns_in(v, self.fitted)], frame)
        # Only the fit's columns, so that a new one called pi or T cannot take a constant's place.
        columns = Columns(frame.loc[:, frame.columns.isin(list(self.fitted))], self.fitted)
        scope = Scope(columns, len(frame), deepcopy(self.states))
        values = {variable: scope.evaluate(variable) for variable in needed}
        check_no_gaps(values, columns, frame.index)
        return values


def _require_columns(names: list[str], frame: pd.DataFrame) -> None:
    for name in names:
        if name not in frame:
            raise InputError(f"there is no column {listing([name])}{did_you_mean(name, frame)}")
