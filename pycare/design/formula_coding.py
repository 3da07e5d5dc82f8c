"""A formula's right side as it was fitted, which codes new rows in the same way."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pycare.blocks.matrix import non_finite_error
from pycare.core.errors import InputError, MissingDataWarning, listing, warn
from pycare.core.options import did_you_mean
from pycare.core.types import BoolArray, FloatArray
from pycare.design.coding import Term, check_distinct_labels, with_levels
from pycare.design.frames import as_numbers, is_factor, without_gap_codes
from pycare.formula.columns import TermRecipe, stacked
from pycare.formula.evaluation import Scope
from pycare.formula.python import Contrasted
from pycare.formula.terms import Formula, Variable, columns_in
from pycare.formula.vectors import State, Value, kind_of, numbers, vector


class Columns(Mapping[str, pd.Series]):
    """A frame's columns as R's vectors, converted on first use."""

    def __init__(self, frame: pd.DataFrame, fitted: Mapping[str, pd.Series] | None = None) -> None:
        """New rows are read as the `fitted` ones were, of which only the dtypes matter."""
        self._frame, self._fitted = frame, fitted
        self._names = dict.fromkeys(frame.columns.tolist())
        self.read: dict[str, pd.Series] = {}

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self.read:
            column = without_gap_codes(self._frame[name])
            like = None if self._fitted is None else self._fitted.get(name)
            values = _as_vector(column) if like is None else _like(column, like)
            self.read[name] = values.reset_index(drop=True)
        return self.read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _as_vector(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if is_factor(column):
        return column.astype("string[python]")
    if pd.api.types.infer_dtype(column) in ("boolean", "integer"):
        return vector(column.astype(object).array)
    return pd.Series(as_numbers(column))


def _like(column: pd.Series, fitted: pd.Series) -> pd.Series:
    kind = kind_of(fitted)
    if kind == "text":
        return column.astype("string[python]")
    if kind == "factor":
        return with_levels(column, pd.CategoricalDtype(fitted.cat.categories, fitted.cat.ordered))
    values = as_numbers(column)
    if kind == "number":
        return _as_vector(column) if column.dtype.kind in "iu" else pd.Series(values)
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise InputError(f"column {listing([column.name])} must hold True and False, as it did")
    return pd.Series(values).astype("boolean")


def is_missing(value: Value) -> BoolArray:
    value = value.values if isinstance(value, Contrasted) else value
    absent = value.isna().to_numpy()
    return absent if absent.ndim == 1 else absent.any(axis=1)


def check_no_gaps(values: Mapping[Variable, Value], columns: Columns, index: pd.Index) -> None:
    """Name the column that has the gap, or else the expression that made it."""
    for variable, value in values.items():
        absent, what = is_missing(value), str(variable)
        if not absent.any():
            continue
        for name in columns_in(variable, columns):
            if (gaps := absent & is_missing(columns[name])).any():
                absent, what = gaps, f"column {listing([name])}"
                break
        raise non_finite_error(np.where(absent, np.nan, 0), what, index)


def add_gaps_of_removed(removed: Mapping[Variable, Value], gaps: BoolArray) -> BoolArray:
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


def warn_about_undefined(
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


@dataclass(frozen=True, eq=False)
class FormulaCoding:
    formula: Formula
    plain: dict[int, str]  # the terms that are one column of numbers, by position
    recipes: dict[int, TermRecipe]  # the other terms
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
