"""Laying out a table's rows in plain text, with long labels wrapped."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from pycare.report.escaping import one_line

WIDTH = 78
_NARROWEST = 24  # a shorter label is never wrapped

Rows = Sequence[Sequence[str]]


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
