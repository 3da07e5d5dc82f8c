"""Tables on a sheet of an Excel workbook, with numbers as numbers and text as text."""

import re
from collections.abc import Sequence
from math import isfinite
from typing import Any

from pycare.core.errors import InputError
from pycare.core.extras import import_extra
from pycare.report.cells import Cell, Number
from pycare.report.escaping import one_line, spreadsheet_text
from pycare.report.tables import Table

_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14
_WIDEST_COLUMN = 50


def workbook_of(tables: Sequence[Table], notes: Sequence[str]) -> Any:
    """The tables stand one below the other, and the notes below them."""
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


def _check_size(tables: Sequence[Table], notes: Sequence[str]) -> None:
    rows = sum(len(table.cells) + 2 for table in tables) + len(notes)
    if rows > _MOST_ROWS or any(len(table.align) > _MOST_COLUMNS for table in tables):
        raise InputError(
            f"a sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns, and the summary "
            "needs more: lower top, or write CSV"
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
