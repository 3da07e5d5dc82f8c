"""How a file is laid out: what the flags say, and what its first lines show of the rest."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from pycare.core.errors import InputError, PycareWarning, warn

WHITE_SPACE = r"\s+"
CHECK_LAYOUT = "check --sep, --decimal and --skip-rows"

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_QUOTED = re.compile(r'(?<![^,;\t|\n ])"(?:[^"]|"")*+"')
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is the likeliest


class ReadingNote(PycareWarning):
    """Something was assumed about a file."""


@dataclass(frozen=True)
class Layout:
    """None leaves it to the file."""

    sep: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    na: tuple[str, ...] = ()
    ids: tuple[str | int, ...] = ()  # columns that stay text, by name or position
    factors: tuple[str, ...] = ()  # these too
    # Given the header, the columns in which n/a can be a level.
    groupings: Callable[[Collection[str]], Collection[str]] = lambda _: ()


def note(message: str) -> None:
    warn(message, ReadingNote)


def encoding_of(content: bytes, file: str) -> str:
    from charset_normalizer import from_bytes

    # Left to choose among all encodings by plausibility, it misreads short tables, even in UTF-8.
    matches = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    if not matches:
        raise UnicodeError
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
    if encoding != "utf_8":
        note(f"{file} is read as {encoding.replace('_', '-')} text (see --encoding)")
    return encoding


def separator_of(head: list[str], decimal: str | None, file: str) -> str:
    lines = [line for line in _QUOTED.sub("x", "\n".join(head)).split("\n") if line.strip()]
    body = lines[len(lines) // 2 :]  # below any title
    marks = [
        mark
        for mark in _SEPARATORS
        if mark != decimal and 2 * sum(mark in line for line in body) >= len(body) > 0
    ]
    sep = _sniff(lines, marks) if len(marks) > 1 else "".join(marks) or " "
    if sep != "," and lines:
        note(f"{file} is read as separated by {_SEPARATORS.get(sep, 'spaces')} (see --sep)")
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
        raise InputError(f"the fields could be separated by {either}: pass --sep") from error


def records(lines: Iterable[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """The fields of each row that has any, after the number of the line on which it ends."""
    if sep == WHITE_SPACE:
        lines = (line.strip().replace("\t", " ") for line in lines)
    delimiter = " " if sep == WHITE_SPACE else sep
    ended = (f"{line}\n" for line in lines)
    csv.field_size_limit(2**31 - 1)  # pandas has no limit on a cell
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=sep != " ")
    return ((reader.line_num, fields) for fields in reader if fields)


def count_title_rows(rows: list[list[str]]) -> int:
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
        note(f"{file} is read with decimal commas (see --decimal)")
        return ","
    if points and sep == ";" and not sep_is_given and _could_mark_thousands(points):
        raise InputError(
            f"the point in {points[0]} could mark decimals or thousands: pass --decimal . for "
            "decimals, or save the file without marks between thousands"
        )
    return "."


def _could_mark_thousands(numbers: list[str]) -> bool:
    return all(re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", number) for number in numbers)
