"""The printable summary of a result, and its exports."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from copy import copy
from math import isfinite
from os import PathLike
from typing import Any, BinaryIO, Self

import pandas as pd
from statsmodels.iolib import summary as statsmodels_summary

from pycare.core.dependencies import import_extra
from pycare.core.errors import InputError
from pycare.core.options import advice, check_count, option
from pycare.report.escaping import latex_text, markdown_text, one_line, spreadsheet_text
from pycare.report.labels import Labeller
from pycare.report.tables import WIDTH, Cell, Limits, Name, Number, Table, csv_text, html_text

MOST_DIGITS = 15
_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14
_WIDEST_COLUMN = 50


class Summary(statsmodels_summary.Summary):  # type: ignore[misc]
    """A header block, tables and notes, as every result's ``summary()`` returns them.

    Print it, or export it with ``as_text``, ``as_html``, ``as_latex``, ``as_markdown``,
    ``as_csv`` or ``to_excel``. Labels stay text in each format.
    """

    def __init__(
        self,
        title: str,
        facts: Mapping[str, object],
        tables: Sequence[Table],
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.tables = [Table.of_facts(facts, title), *tables]
        self._notes = [f"[{number}] {note}" for number, note in enumerate(notes, 1)]

    def _presented(self, label: Labeller, digits: int | None) -> Self:
        shown = copy(self)
        shown.tables = [table.presented(label, digits) for table in self._tables()]
        if label.stem:
            shown.tables[1] = shown.tables[1].under(label.stem)
        shown._notes = list(map(label.in_sentence, self._notes))  # noqa: SLF001
        return shown

    def _tables(self) -> list[Table]:
        # statsmodels' add_table_params and add_table_2cols append tables of its own.
        return [Table.of_table(table) for table in self.tables]

    def _paragraphs(self) -> list[str]:
        # statsmodels' add_extra_txt fills extra_txt.
        return [*self._notes, *(self.extra_txt or "").splitlines()]

    def as_text(self) -> str:
        """The summary as plain text."""
        tables = self._tables()
        width = max(WIDTH, *(table.width for table in tables))
        text, rule = tables[0].as_text(width), "=" * width
        for table in tables[1:]:
            more = table.as_text(width)
            text += "\n\n" + more if table.title else more.removeprefix(rule)
        notes = [
            textwrap.fill(one_line(p), WIDTH, subsequent_indent="    ") for p in self._paragraphs()
        ]
        return "\n".join([text, "", "Notes:", *notes]) if notes else text

    def as_html(self) -> str:
        """The summary as an HTML fragment."""
        notes = [f"<p>{html_text(note)}</p>" for note in self._paragraphs()]
        return "\n".join([*(table.as_html() for table in self._tables()), *notes])

    def as_latex(self) -> str:
        """The summary as a LaTeX fragment that needs no package."""
        notes = [rf"\noindent {latex_text(note)}" for note in self._paragraphs()]
        return "\n\n".join([*(table.as_latex_tabular() for table in self._tables()), *notes])

    def as_markdown(self) -> str:
        """The summary as Markdown, with the pipe tables of GitHub, Quarto and Pandoc."""
        notes = map(markdown_text, self._paragraphs())
        return "\n\n".join([*(table.as_markdown() for table in self._tables()), *notes])

    def to_excel(self, path: str | PathLike[str] | BinaryIO) -> None:
        """Write the summary as an Excel workbook. This needs the ``xlsx`` extra.

        Numbers keep their full precision, and are shown as they are printed.

        Parameters
        ----------
        path
            The name of an .xlsx file, which is replaced if it exists, or an open binary file.

        Returns
        -------
        None
        """
        workbook_of(self._tables(), self._paragraphs()).save(path)

    def as_csv(self) -> str:
        """The summary as CSV, rounded as printed; ``to_frame()`` has full precision."""
        notes = csv_text([[note] for note in self._paragraphs()])
        return "\n".join([*(table.as_csv() for table in self._tables()), notes])

    def _repr_latex_(self) -> None:
        """Notebooks show the HTML; their LaTeX renderer has no tables."""


def present(summary: Summary, label: Labeller, digits: int | None) -> Summary:
    """The summary with labels for its names, and its numbers to so many digits."""
    if len(summary.tables) > 1:  # the first is the header block
        stubs = (row[0] for row in summary.tables[1].cells)
        label = label.without_stem(stub.name for stub in stubs if isinstance(stub, Name))
    if digits is not None:
        digits = check_count("digits", digits, most=MOST_DIGITS)
    elif not label.labels:
        return summary
    return summary._presented(label, digits)  # noqa: SLF001


def leading_rows(
    frame: pd.DataFrame, top: int | None, noun: str, source: str = "to_frame()"
) -> tuple[pd.DataFrame, list[str]]:
    """The first `top` rows (all for None), and a note if that leaves some out."""
    if top is None or len(frame) <= (top := check_count("top", top)):
        return frame, []
    source = advice(source, "--top 0")
    note = f"The table shows the top {top} of {len(frame)} {noun}; {source} has them all."
    return frame.head(top), [note]


def workbook_of(tables: Sequence[Table], notes: Sequence[str]) -> Any:
    """The tables stand one below the other, and the notes below them."""
    tables = list(map(_with_rows_of_limits, tables))
    _check_size(tables, notes)
    openpyxl = import_extra("openpyxl", "xlsx")
    book, bold = openpyxl.Workbook(), openpyxl.styles.Font(bold=True)
    sheet, row = book.active, 1
    sheet.title = "Summary"
    sides = {
        "l": openpyxl.styles.Alignment("left", wrap_text=True),
        "r": openpyxl.styles.Alignment("right"),
    }
    for table in tables:
        if table.title:
            _write(sheet.cell(row, 1), table.title).font = bold
            row += 1
        for i, cells in enumerate(table.cells):
            for column, (cell, side) in enumerate(zip(cells, table.align, strict=True), 1):
                written = _write(sheet.cell(row + i, column), cell)
                written.alignment = sides[side]
                if table.has_header and i == 0:
                    written.font = bold
                size = sheet.column_dimensions[written.column_letter]
                size.width = min(max(size.width, len(str(cell)) + 2), _WIDEST_COLUMN)
        row += len(table.cells) + 1
    for i, note in enumerate(notes):
        _write(sheet.cell(row + i, 1), note)
    return book


def _with_rows_of_limits(table: Table) -> Table:
    """A row of intervals becomes one for each limit, so that they stay numbers."""
    rows = []
    for row in table.cells:
        if any(isinstance(cell, Limits) for cell in row):
            rows += [[end, *(getattr(c, end, c) for c in row[1:])] for end in ("lower", "upper")]
        else:
            rows.append(list(row))
    return Table(rows, table.align, header=table.has_header, title=table.title)


def _check_size(tables: Sequence[Table], notes: Sequence[str]) -> None:
    rows = sum(len(table.cells) + 2 for table in tables) + len(notes)
    if rows > _MOST_ROWS or any(len(table.align) > _MOST_COLUMNS for table in tables):
        raise InputError(
            f"a sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns, and the summary "
            f"needs more: lower {option('top')}, or write CSV"
        )


def _write(target: Any, cell: Cell) -> Any:
    if isinstance(cell, Number) and isfinite(cell.value):
        target.value, target.number_format = cell.value, _number_format(cell)
    elif text := one_line(str(cell)):
        # openpyxl would take "=1+1" for a formula, and "#N/A" for an error.
        target.value, target.data_type = text, "s"
        target.quotePrefix = spreadsheet_text(text) != text  # so that editing does not run it
    return target


def _number_format(number: Number) -> str:
    """Excel's format that shows the number as the text does: 12.3% gives 0.0%."""
    mantissa, _, exponent = str(number).partition("e")
    decimals = len(re.sub(r"\D", "", mantissa.partition(".")[2]))
    shown = f"0.{'0' * decimals}".rstrip(".") + "E+00" * bool(exponent) + "%" * ("%" in mantissa)
    return f"({shown})" if number.bracketed else shown
