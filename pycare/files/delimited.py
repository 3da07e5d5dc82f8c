"""A table from delimited text. The first lines give the layout, and pandas parses the rest once."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, takewhile
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from pycare.core.dependencies import EXACT_FLOATS
from pycare.core.errors import InputError
from pycare.core.options import option, setting
from pycare.design.frames import non_numeric_columns, require_frame, with_columns
from pycare.files.contents import (
    MISSING_AMONG_NUMBERS,
    WHITE_SPACE,
    Contents,
    Layout,
    note,
    reporting_damage,
    spelling_among,
)

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_QUOTED = re.compile(r'(?<![^,;\t|\n ])"(?:[^"]|"")*+"')
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is the likeliest
# pandas would also take the factor levels "None" and "null" for missing.
_MISSING = ["", "NA", "NaN", "nan"]
_QUANTITY = re.compile(r"\W*\d[\d.,]*\s?\S*")  # a number, with any sign or unit
_FEWEST_LINES, _MOST_LINES, _HEAD_SIZE = 10, 200, 200_000
_MOST_WORDING_ROWS = 3


def read_delimited(path: Path, layout: Layout) -> Contents:
    file = repr(path.name)
    with reporting_damage(path), get_handle(path, "rb", compression="infer", is_text=False) as raw:
        content = raw.handle.read()
    try:
        encoding = layout.encoding or _encoding_of(content, file)
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"the file is not {layout.encoding or 'UTF-8, UTF-16 or cp1252'} text: pass its "
            f"{option('encoding')}, such as cp1250 or cp932"
        ) from error
    return parse_table(text.removeprefix("\ufeff"), layout, file)


def _encoding_of(content: bytes, file: str) -> str:
    from charset_normalizer import from_bytes

    # Left to choose among all encodings by plausibility, it misreads short tables, even in UTF-8.
    matches = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    if not matches:
        raise UnicodeError
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
    if encoding != "utf_8":
        note(f"{file} is read as {encoding.replace('_', '-')} text", see="encoding")
    return encoding


def parse_table(text: str, layout: Layout, file: str) -> Contents:
    try:
        return _parse(text, layout, file)
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise _layout_error(f"the file is not a table ({cause})") from error


def _layout_error(cause: str) -> InputError:
    return InputError(
        f"{cause}: check {option('sep')}, {option('decimal')} and {option('skip_rows')}"
    )


def _parse(text: str, layout: Layout, file: str) -> Contents:
    # Lines are emptied rather than removed, so that pandas' messages count them rightly.
    lines = _emptied(text.split("\n"), layout.skip_rows or 0)
    sep = layout.sep or _separator_of(_head(lines), layout.decimal, file)
    padding = re.compile(rf'(?:[ \t]|{re.escape(sep)}|"")*+')
    lines = ["" if padding.fullmatch(line) else line for line in lines]
    head = list(_records(_head(lines), sep))
    if not head:
        skipped = f" after {option('skip_rows')}" if layout.skip_rows else ""
        raise InputError(f"the file is empty{skipped}")
    if layout.skip_rows is None and (n_titles := _count_title_rows([row for _, row in head])):
        lines, head = _emptied(lines, head[n_titles - 1][0]), head[n_titles:]
        note(f"the header of {file} is taken from line {head[0][0]}", see="skip_rows")
    if given := layout.names_for(head[0][1]):
        head.insert(0, (0, given))
    ends, (header, *body) = zip(*head, strict=True)
    if len(header) == 1:
        raise _layout_error(f"the header is a single column, {header[0][:40]!r}")
    if len(body) < (layout.header_rows or 1):
        raise InputError("the file has a header but no rows")
    decimal = layout.decimal or decimal_of(body, sep, file, sep_is_given=layout.sep is not None)
    layout = replace(layout, sep=sep, decimal=decimal)

    # R's write.table gives the row names no heading.
    n_unnamed = max(len(body[0]) - len(header), 0)
    names = [""] * n_unnamed + [name.strip() for name in header]
    header_rows = layout.header_rows or 1 + _count_wording_rows(names, body, layout.na, file)
    frame = _cells(_emptied(lines, ends[header_rows - 1]), names, sep, layout)
    if n_unnamed:
        could_be_data = frame[0].dtype.kind == "f" and sep not in (" ", WHITE_SPACE)
        ends_in_separator = body[0][-1] == "" and frame.iloc[:, -1].isna().all()
        if could_be_data or ends_in_separator or n_unnamed > 1:
            raise _layout_error("the rows have more fields than the header has names")
    frame = _with_tidy_text(_with_names(frame.set_axis(names, axis=1)), layout)
    # A single word under a name is more often a unit than a label.
    wording = zip(names, body[0] if header_rows > 1 else [], strict=False)
    labels = {name: words.strip() for name, words in wording if name and " " in words.strip()}
    return Contents(frame, layout, labels=labels, header=names)


def _emptied(lines: list[str], count: int) -> list[str]:
    return [""] * min(count, len(lines)) + lines[count:]


def _head(lines: list[str]) -> list[str]:
    """The first lines, with enough that are not empty to show the layout."""
    written = [number for number, line in enumerate(lines, 1) if line][:_MOST_LINES]
    sizes = accumulate(len(lines[number - 1]) for number in written)
    count = max(sum(size <= _HEAD_SIZE for size in sizes), _FEWEST_LINES)
    return lines[: max(written[:count], default=0)]


def _separator_of(head: list[str], decimal: str | None, file: str) -> str:
    lines = [line for line in _QUOTED.sub("x", "\n".join(head)).split("\n") if line.strip()]
    body = lines[len(lines) // 2 :]  # below any title
    marks = [
        mark
        for mark in _SEPARATORS
        if mark != decimal and 2 * sum(mark in line for line in body) >= len(body) > 0
    ]
    if not marks and decimal == "," and all("," in line for line in lines):
        marks = [","]  # the numbers are then in quotes
    sep = _sniff(lines, marks) if len(marks) > 1 else "".join(marks) or " "
    if sep != "," and lines:
        note(f"{file} is read as separated by {_SEPARATORS.get(sep, 'spaces')}", see="sep")
    return sep


def _sniff(lines: list[str], marks: list[str]) -> str:
    """The sniffer sees only the marks, so that no apostrophe or title can mislead it."""
    skeletons = [re.sub(f"[^{''.join(marks)}]+", "", line) for line in lines]
    typical = len(skeletons[len(skeletons) // 2])
    sample = "\n".join(skeleton for skeleton in skeletons if 3 * len(skeleton) >= typical)
    try:
        return csv.Sniffer().sniff(sample, "".join(marks)).delimiter
    except csv.Error as error:
        either = " or by ".join(_SEPARATORS[mark] for mark in marks)
        raise InputError(
            f"the fields could be separated by {either}: pass {option('sep')}"
        ) from error


def _records(lines: Iterable[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """The fields of each row that has any, after the number of the line on which it ends."""
    if sep == WHITE_SPACE:
        lines = (line.strip().replace("\t", " ") for line in lines)
    delimiter = " " if sep == WHITE_SPACE else sep
    ended = (f"{line}\n" for line in lines)
    csv.field_size_limit(2**31 - 1)  # pandas has no limit on a cell
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=sep != " ")
    return ((reader.line_num, fields) for fields in reader if fields)


def _count_title_rows(rows: list[list[str]]) -> int:
    """Those at the top that fill too few cells to be a header, which may lack just one name."""
    filled = [len(row) - row.count("") for row in rows]
    most = max(filled)
    for position, (row, count) in enumerate(zip(rows, filled, strict=True)):
        is_lone_cell = count == 1 < most and row[0] != ""
        is_sparse = count < most - 1 and 2 * count <= most
        if not (is_lone_cell or is_sparse):
            return position
    return 0


def decimal_of(rows: list[list[str]], sep: str, file: str, *, sep_is_given: bool) -> str:
    """A comma only if some number proves it: in 1,234 it could as well mark thousands."""
    if sep == ",":
        return "."
    cells = "\n".join(cell.strip() for row in rows for cell in row)
    commas, points = (
        re.findall(rf"(?m)^[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)?$", cells) for mark in ",."
    )
    if not points and not _could_mark_thousands(commas):
        note(f"{file} is read with decimal commas", see="decimal")
        return ","
    if points and sep == ";" and not sep_is_given and _could_mark_thousands(points):
        raise InputError(
            f"the point in {points[0]} could mark decimals or thousands: pass "
            f"{setting('decimal', '.')} for decimals, or save the file without marks between "
            "thousands"
        )
    return "."


def _could_mark_thousands(numbers: list[str]) -> bool:
    return all(re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", number) for number in numbers)


def _count_wording_rows(
    names: list[str], body: list[list[str]], na: Collection[str], file: str
) -> int:
    """Those under the names that hold words above columns of numbers, as survey sites write."""

    def lacks_numbers(row: list[str]) -> bool:
        cells = zip(names, row, strict=False)
        return not any(name and _QUANTITY.fullmatch(cell.strip()) for name, cell in cells)

    count = len(list(takewhile(lacks_numbers, body)))
    if not 0 < count <= min(_MOST_WORDING_ROWS, len(body) - 1):
        return 0
    gaps = {*MISSING_AMONG_NUMBERS, *map(str.lower, na)}
    n_numeric = n_worded = 0
    for column in zip(*body, strict=False):
        cells = [cell.strip().lower() for cell in column]
        words, below = (
            [c for c in part if c not in gaps] for part in (cells[:count], cells[count:])
        )
        if not set(words).isdisjoint(below):  # an observation, such as one that refused to answer
            return 0
        if 2 * sum(bool(_QUANTITY.fullmatch(cell)) for cell in below) > len(below):
            n_numeric, n_worded = n_numeric + 1, n_worded + len(words)
    if n_worded < 2 or n_worded <= (count - 0.5) * n_numeric:  # a row of them is mostly empty
        return 0
    note(f"the header of {file} is taken to have {count + 1} rows", see="header_rows")
    return count


def _cells(lines: list[str], names: list[str], sep: str, layout: Layout) -> pd.DataFrame:
    keys = [*layout.ids, *layout.factors]
    texts = {key if isinstance(key, int) else spelling_among(key, names) for key in keys}
    frame = pd.read_csv(
        io.BytesIO("\n".join(lines).encode()),
        sep=sep,
        decimal=layout.decimal or ".",
        header=None,
        names=range(len(names)),
        skipinitialspace=sep not in (" ", WHITE_SPACE),
        keep_default_na=False,
        na_values=[*_MISSING, *layout.na],
        dtype={j: str for j, name in enumerate(names) if j in texts or name in texts} or None,
        low_memory=False,
        **EXACT_FLOATS,
    )
    if frame.iloc[:, -1].isna().any():  # pandas pads a short row, and leaves no trace of it
        for row, (_, fields) in enumerate(_records(lines, sep), 1):
            if len(fields) < len(names):
                raise _layout_error(f"data row {row} has too few fields")
    # The copy joins the columns into one array, of which each later step takes a slice.
    return frame.copy().set_axis(pd.RangeIndex(1, len(frame) + 1))


def _with_names(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns[0] == "" and frame.iloc[:, 0].notna().any():  # R's write.csv
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0].rename(None))
    nameless = frame.columns == ""
    if frame.loc[:, nameless].notna().any(axis=None):
        raise InputError(
            "a column has values but no name: name it, or if a title is above the header, "
            f"pass {option('skip_rows')}"
        )
    return require_frame(frame.loc[:, ~nameless], "the file")


def _with_tidy_text(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Without the spaces around it. A factor's numbers stay as written, but 2 comes before 10."""
    names = [name for name in non_numeric_columns(frame) if infer_dtype(frame[name]) == "string"]
    columns = {name: frame[name].str.strip() for name in names}
    for name in columns.keys() & {spelling_among(name, frame) for name in layout.factors}:
        levels = columns[name].dropna().drop_duplicates().sort_values().to_numpy()
        numbers = pd.to_numeric([level.replace(layout.decimal, ".") for level in levels], "coerce")
        if pd.notna(numbers).all():
            columns[name] = pd.Categorical(columns[name], levels[numbers.argsort(kind="stable")])
    return with_columns(frame, columns)
