"""A table from a file of any kind, which its ending tells."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from pycare.cli.delimited import parse_table
from pycare.cli.layout import Layout, encoding_of, note
from pycare.cli.names import spelling_among
from pycare.core.dependencies import import_extra
from pycare.core.errors import InputError, listing
from pycare.design.frames import with_columns

_WORKBOOKS = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
# The extra to install, and pyreadstat's function.
_LABELLED = {
    ".sav": ("spss", "read_sav"),
    ".zsav": ("spss", "read_sav"),
    ".por": ("spss", "read_por"),
    ".dta": ("stata", "read_dta"),
}


def is_workbook(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in _WORKBOOKS


def read_table(path: Path, layout: Layout) -> pd.DataFrame:
    """Row names become the index; without them, rows count from 1.

    The variable labels of SPSS and Stata are left in ``attrs["labels"]``.
    """
    if not path.is_file():
        raise InputError(f"there is no file {str(path)!r}")
    ending, file = path.suffix.lower(), repr(path.name)
    if ending in (".xls", ".ods"):
        raise InputError(f"{ending} files cannot be read: save {file} as xlsx or CSV")
    if ending in _WORKBOOKS:
        text = _worksheet_as_csv(path, layout.sheet)
        return parse_table(text, replace(layout, sep=",", decimal="."), file)
    if ending in _PARQUET:
        return _with_gaps(_read_parquet(path), layout.na)
    if ending in _LABELLED:
        return _read_labelled(path, layout)
    return parse_table(_read_text(path, layout.encoding), layout, file)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each format and each decompressor has errors of its own
        raise InputError(
            f"{path.name!r} cannot be read, and may be cut off or damaged: {error}"
        ) from error


def _read_text(path: Path, encoding: str | None) -> str:
    with (
        _reporting_damage(path),
        get_handle(path, "rb", compression="infer", is_text=False) as opened,
    ):
        content = opened.handle.read()
    try:
        stream = io.TextIOWrapper(
            io.BytesIO(content), encoding or encoding_of(content, repr(path.name))
        )
        return stream.read().removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"the file is not {encoding or 'UTF-8, UTF-16 or cp1252'} text: pass its --encoding, "
            "such as cp1250 or cp932"
        ) from error


def _worksheet_as_csv(path: Path, sheet: str | None) -> str:
    """So that titles, row names and gaps follow the same rules. No number loses a bit."""
    import_extra("openpyxl", "xlsx")
    with _reporting_damage(path), pd.ExcelFile(path, engine="openpyxl") as book:
        names = book.sheet_names
        if sheet is not None and sheet not in names:
            raise InputError(f"--sheet must be one of {listing(names, 20)}, not {sheet!r}")
        if sheet is None and len(names) > 1:
            note(f"of the sheets of {path.name!r}, {names[0]!r} is read (see --sheet)")
        cells = pd.read_excel(book, sheet or 0, header=None, dtype=object, na_filter=False)
    return cells.to_csv(header=False, index=False, lineterminator="\n")


def _read_parquet(path: Path) -> pd.DataFrame:
    import_extra("pyarrow", "parquet")
    with _reporting_damage(path):
        return _require_rows(pd.read_parquet(path))


def _read_labelled(path: Path, layout: Layout) -> pd.DataFrame:
    extra, function = _LABELLED[path.suffix.lower()]
    read = getattr(import_extra("pyreadstat", extra), function)
    options = {"encoding": layout.encoding} if layout.encoding else {}
    with _reporting_damage(path):
        frame, dictionary = read(str(path), **options)  # user-defined missing codes become NaN
    frame = _require_rows(frame).infer_objects().set_axis(pd.RangeIndex(1, len(frame) + 1))
    return with_labels(_with_gaps(frame, ("", *layout.na)), dictionary, layout)


def _require_rows(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty:
        raise InputError("the file has no rows")
    return frame


def _with_gaps(frame: pd.DataFrame, marks: tuple[str, ...]) -> pd.DataFrame:
    if not marks:
        return frame
    codes = pd.to_numeric(pd.Series(marks), errors="coerce").dropna()
    is_gap = frame.isin([*marks, *codes])
    names = frame.columns[is_gap.any()]
    return with_columns(frame, {name: frame[name].mask(is_gap[name]) for name in names})


def with_labels(frame: pd.DataFrame, dictionary: Any, layout: Layout) -> pd.DataFrame:
    """A labelled item stays a number unless it is declared a factor."""
    names, value_labels = list(frame.columns), dictionary.variable_value_labels
    factors = {spelling_among(name, names) for name in layout.factors}.intersection(names)
    columns = {name: _factor(frame[name], value_labels.get(name, {})) for name in factors}
    for name in {names[key] if isinstance(key, int) else key for key in layout.ids} & {*names}:
        columns[name] = frame[name].map(_as_written, na_action="ignore")
    groupings = layout.groupings(frame.columns)
    numbers = [
        name
        for name in frame.select_dtypes("number")
        if name not in {*columns, *groupings} and frame[name].isin(value_labels.get(name, ())).any()
    ]
    if numbers:
        note(f"the labelled codes of {listing(numbers)} are read as numbers (see --factor)")
    frame = with_columns(frame, columns)
    labels = dictionary.column_names_to_labels
    frame.attrs["labels"] = {name: label for name, label in labels.items() if label}
    return frame


def _factor(column: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Its levels are in the order of the codes. Codes that share a label stay apart."""
    factor = column.astype("category")
    codes = factor.cat.categories
    levels = [labels.get(code) or _as_written(code) for code in codes]
    if len(set(levels)) < len(levels):
        levels = [
            f"{_as_written(code)}: {level}" for code, level in zip(codes, levels, strict=True)
        ]
    return factor.cat.rename_categories(levels)


def _as_written(code: object) -> str:
    """SPSS stores every number as a float."""
    return str(code).removesuffix(".0") if isinstance(code, float) else str(code)
