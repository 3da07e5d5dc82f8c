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
from pycare.core.options import check_count, option, setting
from pycare.design.coding import as_categories, check_single_values, with_whole_levels
from pycare.design.frames import non_numeric_columns, with_columns

WHITE_SPACE = r"\s+"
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
    na: Sequence[str] = ()
    ids: Sequence[str | int] = ()  # columns of a text file that stay text, by name or position
    factors: Sequence[str] = ()
    # Given the first row of text, the names of the columns if that row is no header.
    names_for: Callable[[list[str]], list[str] | None] = lambda _: None

    def __post_init__(self) -> None:
        for name, mark in {"sep": self.sep, "decimal": self.decimal}.items():
            if mark not in (None, WHITE_SPACE) and not re.fullmatch(r"[\0-\x7f]", str(mark)):
                raise InputError(f"{option(name)} must be one ASCII character, not {mark!r}")
        if self.sep == "." and self.decimal in (None, "."):
            raise InputError(f"{option('sep')} and {option('decimal')} are the same")
        for name, least in {"skip_rows": 0, "header_rows": 1}.items():
            if (count := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_count(name, count, least))


@dataclass(frozen=True, eq=False)
class Contents:
    frame: pd.DataFrame
    layout: Layout  # with the decimal mark that text was found to have
    stored: Matrix | None = None  # further columns, which stay in the file
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    design: Mapping[str, str] = field(default_factory=dict)  # weights, clusters, strata: a column
    # Each note, with {} in the place of its columns, and those columns.
    notes: Mapping[str, Collection[str]] = field(default_factory=dict)
    header: Sequence[str] = ()  # of text, with its nameless columns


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


def with_gaps(contents: Contents) -> Contents:
    """The values that the user marks are missing, and so are the codes with such a label."""
    frame, marks = contents.frame, contents.layout.na
    if not marks:
        return contents
    is_gap = frame.isin([*marks, *_codes(marks)])
    is_gap[frame.select_dtypes("bool").columns] = False  # FALSE is no code, though it equals 0
    for name in frame.select_dtypes("float32"):  # in which -99.9 is another number
        is_gap[name] = frame[name].isin(_codes(marks).astype(np.float32))
    for name, labels in contents.value_labels.items():
        is_gap[name] |= frame[name].isin([code for code in labels if labels[code] in marks])
    columns = {name: frame[name].mask(is_gap[name]) for name in frame.columns[is_gap.any()]}
    return replace(contents, frame=with_columns(frame, columns))


def _codes(marks: Collection[str]) -> pd.Series:
    return pd.to_numeric(pd.Series(list(marks), dtype=object), errors="coerce").dropna()


def interpreted(
    contents: Contents, used: Collection[str], response: str | None = None
) -> pd.DataFrame:
    """The frame for a model that takes the `used` columns as numbers, if that is what they are."""
    frame, used = contents.frame, set(contents.frame.columns).intersection(used)
    numbers, text_notes = _numbers_in_text(contents, used, response)
    strays = {
        name: _stray_codes(frame[name], labels)
        for name, labels in contents.value_labels.items()
        if name in used and frame[name].dtype.kind in "iuf" and frame[name].isin(labels).any()
    }
    as_numbers = f"the labelled codes of {{}} are read as numbers (see {option('factor')})"
    for message, columns in {**contents.notes, **text_notes, as_numbers: strays}.items():
        if concerned := [name for name in columns if name in used]:
            note(message.format(listing(concerned)))
    for name, codes in strays.items():
        if codes:
            warn(
                f"in {name!r}, {', '.join(codes)} is read as a number, but seems to be no part of "
                f"the scale: if it marks a gap, give {option('na')} the label, or the code to make "
                "it a gap in every column",
                AssumptionWarning,
            )
    frame = with_columns(frame, numbers)
    _point_out_totals(frame)
    return frame


def _numbers_in_text(
    contents: Contents, used: set[str], response: str | None
) -> tuple[dict[str, pd.Series], dict[str, list[str]]]:
    """The columns of text that hold only numbers and marks such as n/a, and the notes on them."""
    frame, decimal = contents.frame, contents.layout.decimal or "."
    number = rf"[-+]?(\d+|\d*{re.escape(decimal)}\d+)([eE][-+]?\d+)?"
    # AnnData stores any text as categories. Elsewhere the writer chose text, which counts for more.
    is_anndata = contents.stored is not None
    kinds = ("string", "categorical") if is_anndata else ("string",)
    most_codes = _MOST_CODES if is_anndata else max(_MOST_CODES, len(frame) // 2)
    columns, marks, marked, coded = {}, set(), [], []
    for name in non_numeric_columns(frame):
        if name not in used or infer_dtype(frame[name]) not in kinds:
            continue
        text = frame[name].astype("string").str.strip()
        is_mark = text.str.lower().isin(MISSING_AMONG_NUMBERS)
        values = text[~is_mark].dropna().drop_duplicates()
        if len(values) < 2 or not values.str.fullmatch(number).all():
            continue
        if is_mark.any():
            marked.append(name)
            marks.update(text[is_mark])
        elif name != response and _are_codes(values, most_codes):
            coded.append(name)
            continue
        digits = text.mask(is_mark).str.replace(decimal, ".")
        numbers = pd.Series(digits.to_numpy(object, na_value=np.nan), frame.index, np.float64)
        columns[name] = numbers.mask(numbers.isin(_codes(contents.layout.na)))
    see = f"(see {option('factor')})"
    return columns, {
        f"{listing(sorted(marks))} is read as missing in {{}} {see}": marked,
        f"the text of {{}} is read as numbers {see}": [n for n in columns if n not in marked],
        "the whole numbers of {} are stored as text, and so are read as a factor": coded,
    }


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
    factor = as_categories(column)
    if not labels:
        return with_whole_levels(factor)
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


def point_out_design(contents: Contents, given: Mapping[str, str | None]) -> None:
    """Warn of the file's weights, clusters, strata and filter, unless the user has seen to them.

    `given` has a key for each option that the analysis takes, with the user's column or None.
    """
    for role, name in contents.design.items():
        if given.get(role) is None and (role in given or role == "weights"):
            remedy = f"pass {setting(role, name)}" if role in given else "this method takes none"
            warn(
                f"the file declares {name!r} as its {role}, which are not applied: {remedy}",
                AssumptionWarning,
            )
    if _SPSS_FILTER in contents.frame and _SPSS_FILTER not in given.values():
        kept = contents.frame[_SPSS_FILTER]
        if count := (kept.isin([0]) | kept.isna()).sum():
            warn(
                f"SPSS's filter {_SPSS_FILTER!r} leaves out {count:,} of the rows, but all are "
                "read: save the file without them if you mean to leave them out",
                AssumptionWarning,
            )


def _stray_codes(column: pd.Series, labels: Mapping[Any, str]) -> list[str]:
    """The labelled codes that lie apart from the scale, or whose labels say "no answer"."""
    observed = column.dropna().unique()
    labelled = [code for code in labels if not isinstance(code, str) and np.isfinite(code)]
    values = np.union1d(observed, labelled).astype(np.float64)
    steps = np.diff(values)
    # The scale holds the unlabelled values, or else starts at the first code that is not negative.
    plain = np.flatnonzero(~np.isin(values, labelled))
    first, last = (plain[0], plain[-1]) if len(plain) else [np.argmax(values >= 0)] * 2
    # It ends at a step of twice the usual size.
    usual = steps[first:last].max(initial=np.quantile(steps, 0.25) if len(steps) else 0)
    runs = np.cumsum([0, *(steps >= 2 * usual)])
    apart = values[runs != runs[first]]
    stray = [c for c in labelled if c in observed and (c in apart or _NO_ANSWER.search(labels[c]))]
    return [f"{as_written(code)} ({labels[code]!r})" for code in stray]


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
