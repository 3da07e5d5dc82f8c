"""How a table's variables become the columns of a model: terms, factors and dummies."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd

from pycare.blocks.matrix import non_finite_error
from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.core.limits import check_memory
from pycare.design.frames import is_factor
from pycare.formula.columns import Coder, treatment_coder
from pycare.formula.factors import levels_of
from pycare.formula.vectors import dictionary_order

# Digits with any separators, sign, currency or per cent mark.
_LOOKS_NUMERIC = r"[-+−$€£( ]*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?[%$€£) ]*"


@dataclass(frozen=True)
class Term:
    """Columns that enter a model together: a number, a factor's dummies, or an interaction."""

    name: Hashable
    columns: tuple[int, ...]
    variables: tuple[Hashable, ...]  # more than one in an interaction
    categorical: bool = False


class Coding(Protocol):
    """How a model's columns are made from the variables of a frame."""

    def terms(self) -> tuple[Term, ...]: ...

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame: ...


def terms_among(terms: Sequence[Term], kept: Sequence[int]) -> tuple[Term, ...]:
    """The terms that are left, renumbered, in a matrix of only the `kept` columns."""
    position = {column: j for j, column in enumerate(kept)}
    renumbered = (
        replace(term, columns=tuple(position[j] for j in term.columns if j in position))
        for term in terms
    )
    return tuple(term for term in renumbered if term.columns)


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
    share_of_rows = numeric.mean()
    share_of_levels = numeric[~text.duplicated().to_numpy()].mean()
    if max(share_of_rows, share_of_levels) > 0.5 and len(odd):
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


def with_levels(column: pd.Series, dtype: pd.CategoricalDtype) -> pd.Series:
    """A column as the factor that was fitted. Gaps stay, and any other level is refused."""
    if column.dtype == dtype and column.cat.categories.equals(dtype.categories):
        return column
    # As objects, since an index of intervals would take a number for the interval that holds it.
    codes = dtype.categories.astype(object).get_indexer(pd.Index(column, dtype=object))
    unseen = column[column.notna() & (codes < 0)]
    if len(unseen):
        raise InputError(
            f"factor {listing([column.name])} has {listing(unseen.iloc[:1])} in row "
            f"{listing(unseen.index[:1])}, but the model knows only {listing(dtype.categories)}"
        )
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), column.index)


def check_distinct_labels(labels: pd.Index) -> None:
    if not labels.is_unique:
        raise InputError(
            f"two columns of the model would be called {listing(labels[labels.duplicated()])}: "
            "rename the column or the level"
        )


@dataclass(frozen=True, eq=False)
class DummyCoding:
    """Every factor, ordered or not, gets a column for each level but the first."""

    variables: pd.Index
    coders: dict[Hashable, Coder]  # of the factors

    @classmethod
    def of(
        cls, frame: pd.DataFrame, numbers: pd.Index, factors: Sequence[Hashable]
    ) -> "DummyCoding":
        """The coding of these columns, with the levels that occur in the frame."""
        coders = {}
        for name in factors:
            column = _complete(frame[name])
            check_text_is_factor(column)
            coders[name] = treatment_coder(name, levels_of(as_categories(column)))
        coding = cls(frame.columns[frame.columns.isin([*numbers, *factors])], coders)
        dummies = [label for coder in coders.values() for label in coder.labels]
        size = f"coding {len(dummies):,} dummies for {len(frame):,} rows"
        check_memory(len(frame) * len(dummies) / 4, size, "merge levels, or leave a factor out")
        check_distinct_labels(pd.Index([*numbers, *dummies]))
        return coding

    def terms(self) -> tuple[Term, ...]:
        terms, start = [], 0
        for variable in self.variables:
            stop = start + len(self._labels(variable))
            columns = tuple(range(start, stop))
            terms.append(Term(variable, columns, (variable,), variable in self.coders))
            start = stop
        return tuple(terms)

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame:
        """The model's columns, or at least the wanted ones, from a frame of its variables."""
        columns: dict[Hashable, object] = {}
        for variable in self.variables:
            labels = self._labels(variable)
            is_wanted = wanted is None or any(label in wanted for label in labels)
            if variable not in frame or not is_wanted:
                continue
            coder = self.coders.get(variable)
            if coder is None or coder.levels is None:
                columns[variable] = frame[variable].array
            else:
                factor = with_levels(_complete(frame[variable]), pd.CategoricalDtype(coder.levels))
                dummies = coder.columns(str(variable), factor).astype(np.int8)
                columns.update(zip(labels, dummies.T, strict=True))
        # A copy joins the dummies into one array, which pandas cuts much faster. It is made only
        # if the other columns, at 8 bytes a value, take no more room than they do.
        n_dummies = sum(len(coder.labels) for coder in self.coders.values())
        mostly_dummies = 8 * (len(self.variables) - len(self.coders)) <= n_dummies
        return pd.DataFrame(columns, index=frame.index, copy=mostly_dummies)

    def _labels(self, variable: Hashable) -> Sequence[Hashable]:
        return self.coders[variable].labels if variable in self.coders else [variable]


def _complete(column: pd.Series) -> pd.Series:
    if column.hasnans:
        marks = np.where(column.isna(), np.nan, 0)
        raise non_finite_error(marks, f"column {listing([column.name])}", column.index)
    return column
