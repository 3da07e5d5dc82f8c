"""Categorical predictors and their dummy columns."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.design.frames import is_factor
from pycare.formula.collation import dictionary_order

# Digits with any separators, sign, currency or per cent mark.
_LOOKS_NUMERIC = r"[-+−$€£( ]*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?[%$€£) ]*"


@dataclass(frozen=True)
class Term:
    """Columns that enter a model together: a number, a factor's dummies, or an interaction."""

    name: Hashable
    columns: tuple[int, ...]
    variables: tuple[Hashable, ...]  # more than one in an interaction
    categorical: bool = False


def check_single_values(column: pd.Series) -> None:
    if column.dtype == object and not column.map(pd.api.types.is_hashable).all():
        raise InputError(
            f"column {listing([column.name])} holds lists or records, not single values: drop it"
        )


def check_text_is_factor(column: pd.Series) -> None:
    """Refuse text that is really a damaged number column or an identifier; warn of typing slips."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    check_single_values(column)
    name, text = listing([column.name]), column.dropna().astype(str)
    numeric = text.str.normalize("NFKC").str.fullmatch(_LOOKS_NUMERIC)
    odd = text[pd.to_numeric(text, errors="coerce").isna()]
    if max(numeric.mean(), numeric[~text.duplicated().to_numpy()].mean()) > 0.5 and len(odd):
        stray = text[~numeric] if not numeric.all() else odd
        raise InputError(
            f"column {name} looks numeric but holds {stray.iloc[0]!r} in row "
            f"{listing(stray.index[:1])}: mend it, or declare the column a factor",
            reason="looks_numeric",
        )
    if text.nunique() > max(len(text) / 2, 3):
        raise InputError(
            f"column {name} is text with {text.nunique()} different values in {len(text)} rows, "
            "like an identifier: leave it out, or declare it a factor",
            reason="identifier",
        )
    levels = text.drop_duplicates()
    spelling = levels.str.normalize("NFKC").str.casefold().str.strip(" .")
    alike = spelling[spelling.duplicated()]
    if len(alike):
        warn(
            f"column {name} has levels that look alike but are kept apart, "
            f"{listing(levels[spelling == alike.iloc[0]])}: mend them, or declare it a factor",
            AssumptionWarning,
        )


def as_categories(column: pd.Series) -> pd.Series:
    """A factor as it is, and text with its levels in R's order."""
    if not is_factor(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype("category")
    levels = sorted(column.dropna().unique(), key=lambda level: dictionary_order(str(level)))
    return column.astype(pd.CategoricalDtype(levels))


def observed_levels(column: pd.Series) -> pd.Index:
    levels = as_categories(column).cat.remove_unused_categories().cat.categories
    if len(levels) < 2:
        raise InputError(
            f"factor {listing([column.name])} is constant: its only level is {listing(levels)}",
            reason="constant_column",
        )
    return levels


def check_levels(column: pd.Series, levels: pd.Index) -> None:
    unseen = column[~column.isin(levels)]
    if len(unseen):
        raise InputError(
            f"factor {listing([column.name])} has {listing(unseen.iloc[:1])} in row "
            f"{listing(unseen.index[:1])}, but the model knows only {listing(levels)}"
        )


@dataclass(frozen=True)
class DummyCoding:
    """Treatment coding of a frame's factors: a column for each level but the first."""

    variables: pd.Index
    levels: Mapping[Hashable, pd.Index]

    def __post_init__(self) -> None:
        names = pd.Index([name for variable in self.variables for name in self._names(variable)])
        if not names.is_unique:
            raise InputError(
                f"two columns of the model would be called {listing(names[names.duplicated()])}, "
                "which is the name of a factor's dummy: rename the column or the level"
            )

    def _names(self, variable: Hashable) -> list[Hashable]:
        if variable not in self.levels:
            return [variable]
        return [f"{variable}[T.{level}]" for level in self.levels[variable][1:]]

    def terms(self) -> tuple[Term, ...]:
        terms, start = [], 0
        for variable in self.variables:
            stop = start + len(self._names(variable))
            columns = tuple(range(start, stop))
            terms.append(Term(variable, columns, (variable,), variable in self.levels))
            start = stop
        return tuple(terms)

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame:
        """The model's columns, or at least the wanted ones, from a frame of its variables."""
        columns: dict[Hashable, object] = {}
        for variable in self.variables:
            names = self._names(variable)
            if variable not in frame or not (wanted is None or any(n in wanted for n in names)):
                continue
            if variable in self.levels:
                levels = self.levels[variable]
                check_levels(frame[variable], levels)
                codes = levels.get_indexer(frame[variable])
                columns |= {name: (codes == i).astype(np.int8) for i, name in enumerate(names, 1)}
            else:
                columns[variable] = frame[variable].array
        return pd.DataFrame(columns, index=frame.index, copy=False)
