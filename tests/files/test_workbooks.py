"""A sheet is read as it looks, and what it hides is named."""

import re
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
from openpyxl.worksheet.table import Table

from pycare import ReadingNote, read_table

DATA = Path(__file__).with_name("data")
PLAIN = pytest.approx([0.52139234, 0.15082771], abs=1e-8)


@pytest.fixture
def sheet():
    """price, staff and liking in A1:C49."""
    survey, sheet = (
        pd.read_csv(DATA / "question-rows.csv", skiprows=[1, 2]),
        openpyxl.Workbook().active,
    )
    for row in [survey.columns, *survey.to_numpy().tolist()]:
        sheet.append(list(row))
    return sheet


@pytest.fixture
def saved(sheet, tmp_path):
    def saved():
        sheet.parent.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return saved


def test_a_value_that_is_merged_down(shares_and_notes):
    expected = pytest.approx([0.54692613, 0.01031998], abs=1e-8)
    assert shares_and_notes(DATA / "merged-cells.xlsx", "--missing", "drop") == (expected, "")


def test_cells_that_are_merged_across(sheet, saved, shares_and_notes, refusal):
    sheet.insert_rows(1, 2)
    sheet["A1"] = "A title"
    sheet.merge_cells("A1:H2")
    shares, notes = shares_and_notes(saved())
    assert (shares, "merged" in notes) == (PLAIN, False)
    sheet.merge_cells("A9:B9")
    assert "may be a gap in 'staff'" in refusal("relimp", saved(), "--target", "liking")


def test_what_is_hidden(sheet, saved, shares_and_notes):
    sheet.column_dimensions.group("A", "B", hidden=True)
    sheet.parent.create_sheet("lists", 0).sheet_state = "hidden"
    sheet.parent.active = sheet
    for row in (5, 7, 60):
        sheet.row_dimensions[row].hidden = True
    shares, notes = shares_and_notes(saved())
    assert shares == PLAIN
    assert all(words in notes for words in ("rows 5, 7 of", "'price', 'staff' is hidden"))
    assert "'price'" not in shares_and_notes(saved(), formula="liking ~ staff")[1]


def test_the_row_of_totals_of_a_table(sheet, saved, shares_and_notes):
    sheet.append([0.1, 48, 2.5])
    sheet.add_table(Table(displayName="Answers", ref="A1:C50", totalsRowCount=1))
    shares, notes = shares_and_notes(saved())
    assert (shares, "totals of the table 'Answers'" in notes) == (PLAIN, True)


def test_formulas_without_results_and_errors(sheet, saved, shares_and_notes, refusal):
    sheet["D1"], sheet["D2"] = "sum", "=A2+B2"
    assert shares_and_notes(saved()) == (PLAIN, "")
    assert "formulas of 'sum' seem never" in refusal("relimp", saved(), "--target", "liking")
    sheet.append(["#DIV/0!"] * 3)
    shares, notes = shares_and_notes(saved(), "--missing", "drop")
    assert (shares, "gaps: 1; rows used: 48" in notes) == (PLAIN, True)


def test_formulas_whose_results_are_saved_as_0(sheet, saved, tmp_path):
    """As XlsxWriter leaves them."""
    sheet["D1"], sheet["D2"], sheet["E1"], sheet["E2"] = "sum", "=A2+B2", "zero", 0
    with ZipFile(saved()) as old, ZipFile(tmp_path / "zeros.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", old.read(name)))
    with pytest.warns(ReadingNote, match="formulas of 'sum' seem never"):
        assert read_table(tmp_path / "zeros.xlsx")["sum"][1] == 0


def test_text_with_decimal_commas_among_numbers(sheet, saved, shares_and_notes, refusal):
    for cell in [*sheet["A"][1:], *sheet["B"][5:9]]:
        cell.value = str(cell.value).replace(".", ",")
    shares, notes = shares_and_notes(saved())
    assert (shares, "decimal commas" in notes) == (PLAIN, True)
    sheet["A2"] = "1.234"
    assert "looks numeric" in refusal("relimp", saved(), "--target", "liking", "--decimal", ",")


def test_a_format_in_the_last_cell_costs_nothing(sheet, saved, shares_and_notes):
    sheet["XFD1048576"].number_format = "0.0"
    assert shares_and_notes(saved()) == (PLAIN, "")
