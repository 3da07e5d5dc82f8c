"""The table of several results, with a column for each."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pycare.core.errors import listing
from pycare.report.cells import Cell, Name, Number, cell_of
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.segments.estimate import problem_of
from pycare.segments.grid import Grid


def segments_summary(grid: Grid, top: int | None, digits: int | None) -> Summary:
    estimate, first = grid.estimate, grid.first
    facts = {
        "Segments": len(estimate.segments),
        "Divided by": None if estimate.name is None else Name(estimate.name),
        "No. observations": estimate.nobs,
        "Shares of": first.whole,
        "Intervals": grid.intervals,
    }
    shown, cut = leading_rows(grid.terms.to_frame(), top, "terms")
    spec = ".1%" if first.normalized else ".4f"
    tables = [_table(grid, metric, len(shown), spec, digits) for metric in grid.metrics]
    known = {label: value for label, value in facts.items() if value is not None}
    return Summary("Side by Side", known, tables, [*cut, *_notes(grid)])


def _table(grid: Grid, metric: str, n_terms: int, spec: str, digits: int | None) -> Table:
    segments = grid.estimate.segments
    rows: list[list[Cell]] = [[metric, *map(str, segments)]]
    values, lower, upper = (
        grid.wide(metric, part).to_numpy() for part in ("estimate", "lower", "upper")
    )
    for j, term in enumerate(grid.terms[:n_terms]):
        rows.append([Name(term), *(cell_of(value, spec) for value in values[j])])
        if grid.intervals:
            limits = zip(lower[j], upper[j], strict=True)
            rows.append(["", *(_interval(pair, spec, digits) for pair in limits)])
    fits = pd.DataFrame([grid.figures[k].fit if k in grid.figures else {} for k in segments])
    for symbol, column in fits.items():
        rows.append([str(symbol), *(cell_of(value, spec) for value in column)])
    rows.append(["No. observations", *(cell_of(each.nobs, "d") for each in segments.values())])
    if any(each.problem for each in segments.values()):
        rows.append(["", *((each.problem or "").partition(":")[0] for each in segments.values())])
    return Table(rows, "l" + "r" * len(segments), header=True)


def _interval(limits: tuple[float, float], spec: str, digits: int | None) -> str:
    if np.isnan(limits).any():
        return ""
    lower, upper = (
        Number(x, spec).with_digits(digits) if digits else Number(x, spec) for x in limits
    )
    return f"({lower}, {upper})"


def _notes(grid: Grid) -> list[str]:
    """The problems, then each of the results' notes once, with the segments that it concerns."""
    segments = grid.estimate.segments
    problems = [problem_of(k, each) for k, each in segments.items() if each.problem]
    notes = [f"{problem[0].upper()}{problem[1:]}." for problem in problems]
    concerned: dict[str, list[Hashable]] = {}
    for label, figures in grid.figures.items():
        for note in figures.notes:
            concerned.setdefault(note, []).append(label)
    for note, labels in concerned.items():
        notes.append(note if len(labels) == len(grid.figures) else f"{listing(labels)}: {note}")
    return list(dict.fromkeys([*notes, *grid.estimate.notes]))
