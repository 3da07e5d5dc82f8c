"""Read the numbers back from a summary or a plot, as a user sees them."""

import csv
import io

import numpy as np
import pandas as pd


def _blocks(summary):
    blocks = summary.as_csv().split("\n\n")
    return [list(csv.reader(io.StringIO(block))) for block in blocks]


def facts(summary):
    """The header block, as text by label."""
    cells = [cell for row in _blocks(summary)[0][1:] for cell in row]
    labels, values = cells[::2], cells[1::2]
    return {label.removesuffix(":"): value for label, value in zip(labels, values, strict=True)}


def table(summary, position=0):
    """A table below the header block, as text, indexed by its first column."""
    header, *rows = (row for row in _blocks(summary)[position + 1] if len(row) > 1)
    return pd.DataFrame([row[1:] for row in rows], [row[0] for row in rows], header[1:])


def prose(summary):
    """The whole text on one line."""
    return " ".join(str(summary).split())


def assert_printed(text, expected, *, decimals=None, digits=None):
    """Equal but for rounding to this many decimals, or significant digits."""
    rtol, atol = (0, 0.51 * 10.0**-decimals) if digits is None else (5.1 * 10.0**-digits, 0)
    np.testing.assert_allclose(np.asarray(text, dtype=float), expected, rtol=rtol, atol=atol)


def bars(ax, group=0):
    """The lengths of one group of horizontal bars, by row label from the top."""
    labels = [label.get_text() for label in ax.get_yticklabels()]
    groups = [container for container in ax.containers if hasattr(container, "patches")]
    return pd.Series([bar.get_width() for bar in groups[group]], labels)


def drawn(ax, label):
    """The one artist whose legend entry starts like this."""
    (artist,) = (each for each in ax.get_children() if str(each.get_label()).startswith(label))
    return artist
