"""How the variables of fitted and new rows become a model's columns, by dummies or by a formula."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from pycare.blocks.matrix import non_finite_error
from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.core.limits import check_memory
from pycare.core.options import did_you_mean
from pycare.core.types import BoolArray, FloatArray
from pycare.design.frames import as_numbers, is_factor, without_gap_codes
from pycare.formula.columns import Coder, TermRecipe, stacked, treatment_coder
from pycare.formula.evaluation import Scope
from pycare.formula.factors import levels_of
from pycare.formula.python import Contrasted
from pycare.formula.terms import Formula, Variable, columns_in
from pycare.formula.vectors import State, Value, dictionary_order, kind_of, numbers, vector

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
    warn_about_slips(text)


def warn_about_slips(text: pd.Series) -> None:
    levels = text.dropna().drop_duplicates()
    spelling = levels.str.normalize("NFKC").str.casefold().str.strip(" .")
    if len(alike := spelling[spelling.duplicated()]):
        variants = levels[spelling == alike.iloc[0]]
        slip = f"levels that look alike but are kept apart, {listing(variants)}"
    elif (spelling == "").any():
        slip = "blank values, which are a level and not gaps"
    else:
        return
    warn(
        f"column {listing([text.name])} has {slip}: mend them, or declare it a factor",
        AssumptionWarning,
    )


def as_categories(column: pd.Series) -> pd.Series:
    """A factor as it is, and text with its levels in R's order."""
    if not is_factor(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype("category")
    levels = sorted(column.dropna().unique(), key=lambda level: dictionary_order(str(level)))
    return column.astype(pd.CategoricalDtype(levels))


def with_whole_levels(factor: pd.Series) -> pd.Series:
    """Codes that were stored as floats, as by SPSS or beside a gap, read 2 and not 2.0."""
    codes = factor.cat.categories
    are_whole = codes.dtype.kind == "f" and all(code.is_integer() for code in codes)
    return factor.cat.rename_categories(int) if are_whole else factor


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
