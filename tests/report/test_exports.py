"""Any name stays text, in one row, in every format of a summary."""

import csv
import io

import pytest
from statsmodels.regression.linear_model import OLS

import pycare
from pycare.report.escaping import latex_text


def summary_with(name, X, y):
    return pycare.CAR(y.rename(name), X.rename(columns={"Education": name + "x"})).fit().summary()


@pytest.mark.parametrize("control", "\r\n\t\x00\x0b\x0c\x1b\x7f\x85\u2028")
def test_a_control_character_breaks_no_row(X, y, control):
    odd, plain = summary_with(f"a{control}b", X, y), summary_with("a b", X, y)
    for export in ("as_text", "as_html", "as_latex"):
        assert getattr(odd, export)() == getattr(plain, export)()
    rows, plain_rows = (list(csv.reader(io.StringIO(s.as_csv(), newline=""))) for s in (odd, plain))
    assert list(map(len, rows)) == list(map(len, plain_rows))
    assert [f"a{control}bx"] in [row[:1] for row in rows]


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("β≥1", r"\ensuremath{\beta}\ensuremath{\geq}1"),
        ("µg/m³", r"\ensuremath{\mu}g/m\textsuperscript{3}"),
        ("CO₂", r"CO\textsubscript{2}"),
        ("Größe", r"Gr\"{o}\ss{}e"),
        ("e\u0301", r"\'{e}"),
        ("％", r"\%"),
        ("中", "{[}U+4E2D{]}"),
    ],
)
def test_latex_spells_what_pdflatex_cannot_read(text, spelt):
    assert latex_text(text) == spelt


@pytest.mark.parametrize("export", ["as_text", "as_html", "as_latex", "as_csv"])
def test_statsmodels_tables_can_be_added(X, y, export):
    fit = OLS(y, X.rename(columns={"Education": "<b>"})).fit()
    summary = pycare.CAR(y, X).fit().summary()
    summary.add_table_params(fit)
    summary.add_table_2cols(fit, gleft=[("Left:", ["one"])], gright=[("Right:", ["two"])])
    summary.add_extra_txt(["A remark."])
    text = getattr(summary, export)()
    assert all(part in text for part in (f"{fit.params['<b>']:.4f}", "two", "A remark."))
    assert ("<b>" in text) == (export in ("as_text", "as_csv"))
