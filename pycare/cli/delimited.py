"""A table from delimited text. The first lines give the layout, and pandas parses the rest once."""

import csv
import io
import re
from collections.abc import Hashable
from itertools import accumulate

import pandas as pd
from pandas.api.types import infer_dtype

from pycare.cli.layout import (
    CHECK_LAYOUT,
    WHITE_SPACE,
    Layout,
    count_title_rows,
    decimal_of,
    note,
    records,
    separator_of,
)
from pycare.cli.names import spelling_among
from pycare.core.dependencies import EXACT_FLOATS
from pycare.core.errors import InputError, listing
from pycare.design.frames import non_numeric_columns, require_frame, with_columns

# pandas would also take the factor levels "None" and "null" for missing.
_MISSING = ["", "NA", "NaN", "nan"]
_MISSING_AMONG_NUMBERS = ["n/a", "#n/a", "n.a.", "na", "null", "."]
_FEWEST_LINES, _MOST_LINES, _HEAD_SIZE = 10, 200, 200_000


def parse_table(text: str, layout: Layout, file: str) -> pd.DataFrame:
    try:
        return _parse(text, layout, file)
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"the file is not a table ({cause}): {CHECK_LAYOUT}") from error


def _parse(text: str, layout: Layout, file: str) -> pd.DataFrame:
    # Lines are emptied rather than removed, so that pandas' messages count them rightly.
    lines = _emptied(text.split("\n"), layout.skip_rows or 0)
    sep = layout.sep or separator_of(_head(lines), layout.decimal, file)
    padding = re.compile(rf'(?:[ \t]|{re.escape(sep)}|"")*+')
    lines = ["" if padding.fullmatch(line) else line for line in lines]
    head = list(records(_head(lines), sep))
    if not head:
        raise InputError(f"the file is empty{' after --skip-rows' if layout.skip_rows else ''}")
    ends, rows = zip(*head, strict=True)
    n_titles = count_title_rows(list(rows)) if layout.skip_rows is None else 0
    header, *body = rows[n_titles:]
    if len(header) == 1:
        raise InputError(f"the header is a single column, {header[0][:40]!r}: {CHECK_LAYOUT}")
    if not body:
        raise InputError("the file has a header but no rows")
    if n_titles:
        note(f"the header of {file} is taken from line {ends[n_titles]} (see --skip-rows)")
    decimal = layout.decimal or decimal_of(body, sep, file, sep_is_given=layout.sep is not None)

    # R's write.table gives the row names no heading.
    n_unnamed = max(len(body[0]) - len(header), 0)
    names = [""] * n_unnamed + [name.strip() for name in header]
    lines = _emptied(lines, ends[n_titles])
    frame = _cells(lines, names, sep, decimal, layout)
    if n_unnamed:
        could_be_data = frame[0].dtype.kind == "f" and sep not in (" ", WHITE_SPACE)
        ends_in_separator = body[0][-1] == "" and frame.iloc[:, -1].isna().all()
        if could_be_data or ends_in_separator or n_unnamed > 1:
            raise InputError(f"the rows have more fields than the header has names: {CHECK_LAYOUT}")
    frame = _with_names(frame.set_axis(names, axis=1))
    frame.attrs["decimal"] = decimal  # for rows that prove to be numbers once transposed
    return _with_clean_text(
        frame, decimal, _kept_as_text(names, layout, *layout.groupings(dict.fromkeys(names)))
    )


def _emptied(lines: list[str], count: int) -> list[str]:
    return [""] * min(count, len(lines)) + lines[count:]


def _head(lines: list[str]) -> list[str]:
    """The first lines, with enough that are not empty to show the layout."""
    written = [number for number, line in enumerate(lines, 1) if line][:_MOST_LINES]
    sizes = accumulate(len(lines[number - 1]) for number in written)
    count = max(sum(size <= _HEAD_SIZE for size in sizes), _FEWEST_LINES)
    return lines[: max(written[:count], default=0)]


def _kept_as_text(names: list[str], layout: Layout, *others: str) -> set[Hashable]:
    ids = [names[key] if isinstance(key, int) else key for key in layout.ids]
    return {*ids, *(spelling_among(name, names) for name in (*layout.factors, *others))}


def _cells(
    lines: list[str], names: list[str], sep: str, decimal: str, layout: Layout
) -> pd.DataFrame:
    texts = _kept_as_text(names, layout)
    frame = pd.read_csv(
        io.BytesIO("\n".join(lines).encode()),
        sep=sep,
        decimal=decimal,
        header=None,
        names=range(len(names)),
        skipinitialspace=sep not in (" ", WHITE_SPACE),
        keep_default_na=False,
        na_values=[*_MISSING, *layout.na],
        dtype={j: str for j, name in enumerate(names) if name in texts} or None,
        low_memory=False,
        **EXACT_FLOATS,
    )
    if frame.iloc[:, -1].isna().any():  # pandas pads a short row, and leaves no trace of it
        for row, (_, fields) in enumerate(records(lines, sep), 1):
            if len(fields) < len(names):
                raise InputError(f"data row {row} has too few fields: {CHECK_LAYOUT}")
    # The copy joins the columns into one array, of which each later step takes a slice.
    return frame.copy().set_axis(pd.RangeIndex(1, len(frame) + 1))


def _with_names(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns[0] == "" and frame.iloc[:, 0].notna().any():  # R's write.csv
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0].rename(None))
    nameless = frame.columns == ""
    if frame.loc[:, nameless].notna().any(axis=None):
        raise InputError(
            "a column has values but no name: name it, or if a title is above the header, "
            "pass --skip-rows"
        )
    return require_frame(frame.loc[:, ~nameless], "the file")


def _with_clean_text(frame: pd.DataFrame, decimal: str, kept: set[Hashable]) -> pd.DataFrame:
    """Text loses its outer spaces, and a column of numbers and n/a becomes numbers with gaps."""
    names = [name for name in non_numeric_columns(frame) if infer_dtype(frame[name]) == "string"]
    columns = {name: frame[name].str.strip() for name in names}
    number = rf"[-+]?(\d+|\d*{re.escape(decimal)}\d+)([eE][-+]?\d+)?"
    mended, marks = [], set()
    for name in (name for name in names if name not in kept):
        column = columns[name]
        is_mark = column.str.lower().isin(_MISSING_AMONG_NUMBERS)
        rest = column[~is_mark].dropna()
        if is_mark.any() and rest.nunique() > 1 and rest.str.fullmatch(number).all():
            written = column.mask(is_mark).str.replace(decimal, ".")
            columns[name] = written.astype(object).astype(float)
            mended.append(name)
            marks.update(column[is_mark])
    if mended:
        note(f"{listing(sorted(marks))} is read as missing in {listing(mended)} (see --factor)")
    return with_columns(frame, columns)
