"""What a file holds and declares about itself, and the one rule for every format.

What gives a value its meaning is honoured. What bears on the analysis is left to the user, and
is pointed out if it concerns the rows, or a column that the model uses.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.blocks.matrix import Matrix
from pycare.core.errors import AssumptionWarning, InputError, ReadingNote, listing, warn
from pycare.core.options import option, setting
from pycare.design.coding import as_categories, check_single_values
from pycare.design.frames import non_numeric_columns, with_columns

MISSING_AMONG_NUMBERS = ["", "n/a", "#n/a", "n.a.", "na", "nan", "null", "."]
# The columns by which SPSS, SAS, mice, Stata and its ice number the copies of imputed data.
_IMPUTATION = ("Imputation_", "_Imputation_", ".imp", "_mi_m", "_mj")
_SPSS_FILTER = "filter_$"
_NO_ANSWER = re.compile(
    r"(?i)\b(do(n.?t| not) know|refus(ed|al)|no answer|not applicable|prefer not|missing|dk|n/a)\b"
)
_MOST_CODES, _MOST_CLUSTERS = 12, 50
_FEWEST_ROWS = 6  # among fewer, a row can be the sum of the others by chance
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. None leaves it to the file."""

    sep: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    header_rows: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    frame: str | None = None
    layer: str | None = None
    na: tuple[str, ...] = ()
    ids: tuple[str | int, ...] = ()  # columns that stay text, by name or position
    factors: tuple[str, ...] = ()  # these too
    # Given the first row of text, the names of the columns if that row is no header.
    names_for: Callable[[list[str]], list[str] | None] = lambda _: None

    def texts(self, names: Sequence[str]) -> set[str]:
        """The ids and the factors among these columns."""
        keys = [*self.ids, *self.factors]
        found = {names[k] if isinstance(k, int) else spelling_among(k, names) for k in keys}
        return found.intersection(names)


@dataclass(frozen=True, eq=False)
class Contents:
    frame: pd.DataFrame
    stored: Matrix | None = None  # further columns, which stay in the file
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    design: Mapping[str, str] = field(default_factory=dict)  # weights, clusters, strata: a column
    # Each note, with {} in the place of its columns, and those columns.
    notes: Mapping[str, Collection[str]] = field(default_factory=dict)
    header: Sequence[str] = ()  # of text, with its nameless columns
    decimal: str | None = None  # the mark that text was found to have
    categories_are_text: bool = False  # as in AnnData, which stores any text so


def note(message: str, see: str | None = None) -> None:
    """Tell of an assumption, and of any option that overrides it."""
    warn(f"{message} (see {option(see)})" if see else message, ReadingNote)


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each format and each decompressor has errors of its own
        raise InputError(
            f"{path.name!r} cannot be read, and may be cut off or damaged: {error}"
        ) from error


def spelling_among(name: str, columns: Collection[Any]) -> str:
    """The one column that differs from the name only in case, or else the name."""
    if name in columns:
        return name
    alike = [str(column) for column in columns if str(column).casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def with_gaps(contents: Contents, marks: Collection[str]) -> Contents:
    """These values are missing, and so are the codes that have them as labels."""
    if not marks:
        return contents
    frame, codes = contents.frame, _codes(marks)
    is_gap = frame.isin([*marks, *codes])
    for name in frame.select_dtypes("float32"):  # in which -99.9 is another number
        is_gap[name] = frame[name].isin(codes.astype(np.float32))
    for name, labels in contents.value_labels.items():
        if labelled := [code for code, label in labels.items() if label in marks]:
            is_gap[name] |= frame[name].isin(labelled)
    columns = {name: frame[name].mask(is_gap[name]) for name in frame.columns[is_gap.any()]}
    return replace(contents, frame=with_columns(frame, columns))


def _codes(marks: Collection[str]) -> pd.Series:
    return pd.to_numeric(pd.Series(list(marks), dtype=object), errors="coerce").dropna()


def with_numbers(
    contents: Contents, layout: Layout, levels: Collection[str], response: str | None = None
) -> Contents:
    """Text that holds only numbers and marks such as n/a becomes numbers, unless it is `levels`."""
    frame, decimal = contents.frame, contents.decimal or layout.decimal or "."
    number = rf"[-+]?(\d+|\d*{re.escape(decimal)}\d+)([eE][-+]?\d+)?"
    kinds = ("string", "categorical") if contents.categories_are_text else ("string",)
    # Where the writer chose to store text, that counts for more.
    most_codes = max(_MOST_CODES, 0 if contents.categories_are_text else len(frame) // 2)
    columns, marks, marked, coded = {}, set(), [], []
    for name in non_numeric_columns(frame):
        if name in levels or infer_dtype(frame[name]) not in kinds:
            continue
        text = frame[name].astype("string").str.strip()
        is_mark = text.str.lower().isin(MISSING_AMONG_NUMBERS)
        values = text[~is_mark].dropna().drop_duplicates()
        if len(values) < 2 or not values.str.fullmatch(number).all():
            continue
        if not is_mark.any() and name != response and _are_codes(values, most_codes):
            coded.append(name)
            continue
        digits = text.mask(is_mark).str.replace(decimal, ".")
        numbers = pd.Series(digits.to_numpy(object, na_value=np.nan), frame.index, np.float64)
        columns[name] = numbers.mask(numbers.isin(_codes(layout.na)))
        if is_mark.any():
            marked.append(name)
            marks.update(text[is_mark])
    see = f"(see {option('factor')})"
    notes = {
        f"{listing(sorted(marks))} is read as missing in {{}} {see}": marked,
        f"the text of {{}} is read as numbers {see}": [n for n in columns if n not in marked],
        "the whole numbers of {} are stored as text, and so are read as a factor": coded,
    }
    return replace(contents, frame=with_columns(frame, columns), notes={**contents.notes, **notes})


def _are_codes(values: pd.Series, most: int) -> bool:
    """Ids such as 007, a few whole numbers, or the numbers of clusters, which count from 0."""
    if not values.str.isdecimal().all():
        return False
    counts_from_0 = len(values) <= _MOST_CLUSTERS and {*values} == {*map(str, range(len(values)))}
    are_ids = bool(values.str.fullmatch(r"0\d+|\d{16,}").any())
    return are_ids or len(values) <= most or counts_from_0


def as_factor(column: pd.Series, labels: Mapping[Any, str] | None = None) -> pd.Series:
    """Any labels name its levels, in the order of the codes. Codes that share one stay apart."""
    check_single_values(column)
    if labels is None:
        return as_categories(column)
    factor = column.astype("category")
    codes = factor.cat.categories
    levels = [labels.get(code) or as_written(code) for code in codes]
    if len(set(levels)) < len(levels):
        levels = [f"{as_written(code)}: {level}" for code, level in zip(codes, levels, strict=True)]
    return factor.cat.rename_categories(levels)


def as_written(code: object) -> str:
    """SPSS stores every number as a float."""
    return str(code).removesuffix(".0") if isinstance(code, float) else str(code)


def stacked_imputations(frame: pd.DataFrame) -> str | None:
    """The column that numbers the copies, if the rows are several imputations of the data."""
    return next((name for name in _IMPUTATION if name in frame and frame[name].nunique() > 1), None)


def point_out(contents: Contents, used: Collection[str], given: Mapping[str, str | None]) -> None:
    """Tell what bears on a model of the `used` columns.

    `given` has the column that the user chose for weights, clusters, strata or by, or None, under
    each of these that the analysis could take.
    """
    frame = contents.frame
    used = set(frame.columns).intersection(used)
    labelled = [
        name
        for name, labels in contents.value_labels.items()
        if labels
        and name in used
        and frame[name].dtype.kind in "iuf"
        and frame[name].isin(labels).any()
    ]
    as_numbers = f"the labelled codes of {{}} are read as numbers (see {option('factor')})"
    for message, columns in {**contents.notes, as_numbers: labelled}.items():
        if concerned := [name for name in columns if name in used]:
            warn(message.format(listing(concerned)), ReadingNote)
    for name in labelled:
        _point_out_stray_codes(frame[name], contents.value_labels[name])
    for role, name in contents.design.items():
        if given.get(role) is None and (role in given or role == "weights"):
            remedy = f"pass {setting(role, name)}" if role in given else "this method takes none"
            warn(
                f"the file declares {name!r} as its {role}, which are not applied: {remedy}",
                AssumptionWarning,
            )
    has_filter = _SPSS_FILTER in frame and _SPSS_FILTER not in given.values()
    if has_filter and (count := (frame[_SPSS_FILTER].isin([0]) | frame[_SPSS_FILTER].isna()).sum()):
        warn(
            f"SPSS's filter {_SPSS_FILTER!r} leaves out {count:,} of the rows, but all are read: "
            "save the file without them if you mean to leave them out",
            AssumptionWarning,
        )
    _point_out_totals(frame)


def _point_out_stray_codes(column: pd.Series, labels: Mapping[Any, str]) -> None:
    """Warn of labelled codes that lie apart from the scale, or whose labels say "no answer"."""
    observed = column.dropna().unique()
    labelled = [code for code in labels if not isinstance(code, str) and np.isfinite(code)]
    values = np.union1d(observed, labelled).astype(np.float64)
    steps = np.diff(values)
    # The scale holds the unlabelled values, or else starts at the first code that is not negative.
    plain = np.flatnonzero(~np.isin(values, labelled))
    first, last = (plain[0], plain[-1]) if len(plain) else [np.argmax(values >= 0)] * 2
    usual = steps[first:last].max(initial=np.quantile(steps, 0.25) if len(steps) else 0)
    runs = np.cumsum([0, *(steps >= 2 * usual)])
    apart = values[runs != runs[first]]
    stray = [c for c in labelled if c in observed and (c in apart or _NO_ANSWER.search(labels[c]))]
    if stray:
        shown = ", ".join(f"{as_written(code)} ({labels[code]!r})" for code in stray)
        warn(
            f"in {listing([column.name])}, {shown} is read as a number, but seems to be no part of "
            f"the scale: if it marks a gap, give {option('na')} the label, or the code to make it "
            "a gap in every column",
            AssumptionWarning,
        )


def _point_out_totals(table: pd.DataFrame) -> None:
    """Warn if, in most columns, the first or the last row is the sum of the others."""
    if len(table) < _FEWEST_ROWS:
        return
    values = table.select_dtypes("number").to_numpy(np.float64, na_value=np.nan)
    for row, others in [(0, values[1:]), (-1, values[:-1])]:
        with np.errstate(all="ignore"):
            sums = np.nansum(others, axis=0)
            # A column of zeros or of one rare variant matches its sum too easily.
            telling = ((np.abs(others) > 0).sum(axis=0) > 2) & (np.abs(values[row]) > 0)
            matches = telling & (np.abs(values[row] - sums) <= _ROUNDING * np.abs(sums))
        if matches.sum() > max(telling.sum() / 2, 1):
            warn(
                f"row {listing([table.index[row]])} looks like a row of totals, and is read like "
                "any other: remove it from the file",
                AssumptionWarning,
            )
