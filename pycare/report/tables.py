"""The tables of a summary, in text, HTML, LaTeX, Markdown and CSV."""

import csv
import html
import io
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from numbers import Integral
from typing import Any

import pandas as pd
from statsmodels.iolib.table import SimpleTable

from pycare.report.escaping import latex_text, markdown_text, one_line, spreadsheet_text
from pycare.report.labels import Labeller

_PRECISION = re.compile(r"\.([1-9]\d*)([efg%])")
RESPONSE = "Dep. variable"
_MOST_STRETCH = 8
WIDTH = 78
_NARROWEST = 24  # a shorter label is never wrapped
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Name:
    """The name of a column or a term, for which a label may stand."""

    name: object

    def __str__(self) -> str:
        return str(self.name)


@dataclass(frozen=True)
class Phrase:
    """Finished text, where a name is expected."""

    text: str


@dataclass(frozen=True)
class Number:
    value: float
    spec: str = ".4f"
    bracketed: bool = False

    def __str__(self) -> str:
        text = format(self.value, self.spec)
        return f"({text})" if self.bracketed else text

    def with_digits(self, digits: int) -> "Number":
        """A number that is shown whole, such as a rank, stays so."""
        # At three digits these are 0.123, 0.0123, 1.23e-05 and 12.3%.
        places = {"f": digits, "g": digits, "e": digits - 1, "%": max(digits - 2, 0)}
        spec = _PRECISION.sub(lambda found: f".{places[found[2]]}{found[2]}", self.spec)
        return replace(self, spec=spec)


@dataclass(frozen=True)
class Limits:
    """An interval, which text shows in one cell and a workbook in two."""

    lower: Number
    upper: Number

    def __str__(self) -> str:
        return f"({self.lower}, {self.upper})"

    def with_digits(self, digits: int) -> "Limits":
        return Limits(self.lower.with_digits(digits), self.upper.with_digits(digits))


Cell = str | Name | Number | Limits


def stub_of(key: object) -> Cell:
    return key.text if isinstance(key, Phrase) else Name(key)


def cell_of(value: object, spec: str) -> Cell:
    if isinstance(value, Name | Number):
        return value
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return Number(int(value), "d")
    return Number(value, spec) if isinstance(value, float) else str(value)


def presented(cell: Cell, label: Labeller, digits: int | None) -> Cell:
    if isinstance(cell, Name):
        return label(cell.name)
    return cell.with_digits(digits) if isinstance(cell, Number | Limits) and digits else cell


class Table(SimpleTable):  # type: ignore[misc]
    """statsmodels' table with exports that escape their text, which its own do not."""

    def __init__(
        self, cells: Sequence[Sequence[Cell]], align: str, *, header: bool, title: str = ""
    ) -> None:
        self._rows = [list(map(str, row)) for row in cells]
        super().__init__(self._rows, title=title)
        self.cells, self.align, self.has_header = cells, align, header

    @classmethod
    def of_facts(cls, facts: Mapping[str, object], title: str) -> "Table":
        """A header block: labelled values in two columns, the left filled first."""
        cells: list[tuple[Cell, Cell]] = [
            (f"{label}:", Name(value) if label == RESPONSE else cell_of(value, ".4g"))
            for label, value in facts.items()
        ]
        half = (len(cells) + 1) // 2
        right = [*cells[half:], ("", "")]
        rows = [(*first, *second) for first, second in zip(cells[:half], right, strict=False)]
        return cls(rows, "lrlr", header=False, title=title)

    @classmethod
    def of_frame(
        cls, frame: pd.DataFrame, formats: Mapping[str, str] | None = None, title: str = ""
    ) -> "Table":
        """A frame with its index; floats get four decimals unless `formats` names their column.

        The index is taken to hold names. A heading or a value is one if it is a `Name`.
        """
        specs = [(formats or {}).get(_plain(column), ".4f") for column in frame.columns]
        depth = frame.index.nlevels
        stub_names = ["" if name is None else str(name) for name in frame.index.names]
        headings = [each if isinstance(each, Name) else str(each) for each in frame.columns]
        rows: list[list[Cell]] = [[*stub_names, *headings]]
        for label, *values in frame.itertuples(name=None):
            stubs = map(stub_of, label if depth > 1 else [label])
            rows.append([*stubs, *map(cell_of, values, specs)])
        return cls(rows, "l" * depth + "r" * len(specs), header=True, title=title)

    @classmethod
    def of_table(cls, table: SimpleTable) -> "Table":
        """A table that statsmodels made, or one of ours as it is."""
        if isinstance(table, cls):
            return table
        rows = [[str(cell.data).strip() for cell in row] for row in table]
        sides = "".join("l" if cell.datatype == "stub" else "r" for cell in table[-1])
        return cls(rows, sides, header=table[0].datatype == "header", title=table.title or "")

    def presented(self, label: Labeller, digits: int | None) -> "Table":
        cells = [[presented(cell, label, digits) for cell in row] for row in self.cells]
        return Table(cells, self.align, header=self.has_header, title=self.title)

    def under(self, stem: str) -> "Table":
        """With a first row that holds the words which the other rows continue."""
        headings, *rows = self.cells
        cells = [headings, [stem, *[""] * (len(headings) - 1)], *rows]
        return Table(cells, self.align, header=self.has_header, title=self.title)

    @property
    def width(self) -> int:
        return max(width_of(self._layout[1]), len(self.title))

    @cached_property
    def _layout(self) -> tuple[list[Rows], list[int]]:
        """The lines of each row in plain text, and the width of each column."""
        rows = wrapped(self._rows, self.align)
        return rows, column_widths([line for row in rows for line in row])

    def as_text(self, width: int = WIDTH) -> str:
        rows, widths = self._layout
        width = max(width, self.width)
        stretched = [j for j, side in enumerate(self.align) if side == "r"] or [0]
        spare = width - width_of(widths)
        # Stretched too far, a few columns would drift away from their labels.
        if self.has_header:
            spare = min(spare, _MOST_STRETCH * len(stretched))
        for i in range(spare):
            widths[stretched[i % len(stretched)]] += 1
        lines = [
            "  ".join(
                cell.ljust(size) if side == "l" else cell.rjust(size)
                for cell, size, side in zip(line, widths, self.align, strict=True)
            )
            for row in rows
            for line in row
        ]
        if self.has_header:
            lines.insert(len(rows[0]), "-" * width)
        heading = [one_line(self.title).center(width)] if self.title else []
        return "\n".join(line.rstrip() for line in [*heading, "=" * width, *lines, "=" * width])

    def as_html(self) -> str:
        lines = ['<table class="simpletable">']
        if self.title:
            lines.append(f"<caption>{html_text(self.title)}</caption>")
        for i, row in enumerate(self._rows):
            tags = [
                "th" if side == "l" or (self.has_header and i == 0) else "td" for side in self.align
            ]
            cells = (
                f"<{tag}>{html_text(cell)}</{tag}>" for tag, cell in zip(tags, row, strict=True)
            )
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return "\n".join([*lines, "</table>"])

    def as_latex_tabular(self, center: bool = True) -> str:
        rows = [" & ".join(map(latex_text, row)) + r" \\" for row in self._rows]
        if self.has_header:
            rows.insert(1, r"\hline")
        span = rf"\multicolumn{{{len(self.align)}}}{{c}}{{{latex_text(self.title)}}} \\"
        lines = [rf"\begin{{tabular}}{{{self.align}}}"]
        if self.title:
            lines.append(span)
        lines += [r"\hline", *rows, r"\hline", r"\end{tabular}"]
        return "\n".join([r"\begin{center}", *lines, r"\end{center}"] if center else lines)

    def as_markdown(self) -> str:
        rows = [list(map(markdown_text, row)) for row in self._rows]
        if not self.has_header:  # Markdown has no table without one
            rows.insert(0, [""] * len(self.align))
        rows.insert(1, [":--" if side == "l" else "--:" for side in self.align])
        heading = [f"**{markdown_text(self.title)}**", ""] if self.title else []
        return "\n".join([*heading, *(f"| {' | '.join(row)} |" for row in rows)])

    def as_csv(self) -> str:
        return csv_text([[self.title], *self._rows] if self.title else self._rows)


def _plain(heading: Any) -> Any:
    return heading.name if isinstance(heading, Name) else heading


def html_text(text: str) -> str:
    return html.escape(one_line(text))


def csv_text(rows: Iterable[Sequence[str]]) -> str:
    return "".join(map(_csv_line, rows))


def _csv_line(row: Sequence[str]) -> str:
    # The writer quotes only the line breaks in its own line ending, so it is left at CRLF.
    line = io.StringIO()
    csv.writer(line).writerow(map(spreadsheet_text, row))
    return line.getvalue().removesuffix("\r\n") + "\n"


def column_widths(rows: Rows) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def width_of(widths: Sequence[int]) -> int:
    return sum(widths) + 2 * (len(widths) - 1)


def wrapped(rows: Rows, align: str) -> list[Rows]:
    """The lines of each row, once the widest columns have given way to fit the page."""
    widths = column_widths(rows)
    limit = min(max(widths), WIDTH)
    while limit > _NARROWEST and width_of([min(size, limit) for size in widths]) > WIDTH:
        limit -= 1

    def lines(cell: str, side: str) -> list[str]:
        if len(cell) <= limit:
            return [one_line(cell)]
        # A name without spaces stays whole, so that it can be searched for.
        return textwrap.wrap(
            one_line(cell),
            limit,
            subsequent_indent="  " if side == "l" else "",
            break_long_words=False,
            break_on_hyphens=False,
        )

    return [list(zip_longest(*map(lines, row, align), fillvalue="")) for row in rows]
