"""The tables of a summary, in text, HTML, LaTeX, Markdown and CSV."""

import csv
import html
import io
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd
from statsmodels.iolib.table import SimpleTable

from pycare.report.cells import Cell, Name, cell_of, presented, stub_of
from pycare.report.escaping import markdown_text, one_line, spreadsheet_text
from pycare.report.labels import Labeller
from pycare.report.latex import latex_text
from pycare.report.text import WIDTH, Rows, column_widths, width_of, wrapped

RESPONSE = "Dep. variable"
_MOST_STRETCH = 8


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
