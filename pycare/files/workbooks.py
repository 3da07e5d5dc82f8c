"""A table from a sheet of Excel. It becomes text, so that both follow the same rules."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

from pycare.core.dependencies import import_extra
from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.core.options import option
from pycare.files.contents import Contents, Layout, note, reporting_damage
from pycare.files.delimited import decimal_of, parse_table

Cells = dict[tuple[int, int], Any]  # by row and column, which count from 1


def read_workbook(path: Path, layout: Layout) -> Contents:
    file = repr(path.name)
    sheet = _sheet(path, layout.sheet, results=True)
    values = _values(sheet, file)
    texts = [value for value in values.values() if isinstance(value, str)]
    decimal = layout.decimal or decimal_of([texts], "\t", file, sep_is_given=True)
    layout = replace(layout, sep=";", decimal=decimal)
    contents = parse_table(_as_text(values, decimal), layout, file)

    filled = sorted({row for row, _ in values})
    if rows := [row for row in filled if sheet.row_dimensions[row].hidden]:
        warn(
            f"{len(rows):,} rows of {file} are hidden or filtered out, but all are read: delete "
            f"them if you mean to leave them out (rows {listing(rows, 5)} of the sheet)",
            AssumptionWarning,
        )
    return replace(contents, notes=_notes(path, sheet, contents))


def _sheet(path: Path, name: str | None, *, results: bool) -> Any:
    """It holds either the formulas or their `results`. Read-only, it would hide its layout."""
    with reporting_damage(path):
        book = import_extra("openpyxl", "xlsx").load_workbook(path, data_only=results)
    names = [sheet.title for sheet in book.worksheets]
    if name is None:
        name = min(names, key=lambda each: book[each].sheet_state != "visible")
        if len(names) > 1:
            note(f"of the sheets of {path.name!r}, {name!r} is read", see="sheet")
    if name not in names:
        raise InputError(f"{option('sheet')} must be one of {listing(names, 20)}, not {name!r}")
    return book[name]


def _cells(sheet: Any) -> Cells:
    # The public way makes every empty cell up to the last that has a format: there can be billions.
    return sheet._cells  # noqa: SLF001


def _values(sheet: Any, file: str) -> Cells:
    """A value that is merged down stands in each of its rows, and an error is a gap."""
    from openpyxl.worksheet.cell_range import CellRange

    cells = _cells(sheet).items()
    values = {place: "NA" if cell.data_type == "e" else cell.value for place, cell in cells}
    for merged in sheet.merged_cells:
        values |= dict.fromkeys(merged.left, values.get(merged.left[0]))
    for table in sheet.tables.values():
        if table.totalsRowCount:
            values |= dict.fromkeys(CellRange(table.ref).bottom)
            note(f"the row of totals of the table {table.name!r} in {file} is left out")
    return {place: value for place, value in values.items() if value is not None}


def _as_text(values: Cells, decimal: str) -> str:
    """No number loses a bit."""
    height, width = (max((place[axis] for place in values), default=0) for axis in (0, 1))
    rows = [[""] * width for _ in range(height)]
    for (row, column), value in values.items():
        is_float = isinstance(value, float)
        rows[row - 1][column - 1] = str(value).replace(".", decimal) if is_float else str(value)
    text = io.StringIO()
    csv.writer(text, delimiter=";", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _notes(path: Path, sheet: Any, contents: Contents) -> dict[str, list[str]]:
    def names(columns: set[int]) -> list[str]:
        return [name for j, name in enumerate(contents.header, 1) if name and j in columns]

    spans = [span for span in sheet.column_dimensions.values() if span.hidden]
    hidden = names({j for span in spans for j in range(span.min, span.max + 1)})
    covered = names({j for merged in sheet.merged_cells for _, j in merged.top[1:]})
    # Formulas take a second read to find. A program that writes them leaves 0, or no result.
    blank = contents.frame.columns[(contents.frame.isna() | (contents.frame == 0)).all()]
    cells = _cells(_sheet(path, sheet.title, results=False)) if len(blank) else {}
    formulas = names({j for (_, j), cell in cells.items() if cell.data_type == "f"})
    return {
        "{} is hidden in the sheet, but is read": hidden,
        "a cell that is merged across columns fills only the first, and may be a gap in {}": [
            name for name in covered if contents.frame[name].hasnans
        ],
        "the formulas of {} seem never to have been calculated: open the file and save it": [
            name for name in formulas if name in blank
        ],
    }
