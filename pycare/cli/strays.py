"""What a spreadsheet holds beside its data: a column of remarks, and a row of totals."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.cli.layout import note
from pycare.core.errors import AssumptionWarning, listing, warn
from pycare.design.frames import non_numeric_columns

_ALL_OTHERS = re.compile(r"(?<![\w.])\.(?![\w.])")
_FEWEST_ROWS = 6  # among fewer, a row can be the sum of the others by chance
_ROUNDING = 1e-3


def without_remarks(
    table: pd.DataFrame, named: Collection[str], formula: str | None
) -> pd.DataFrame:
    """Leave out the columns that repeat one text, unless a flag names them."""
    if len(table) < 2 or (formula is not None and not _ALL_OTHERS.search(formula)):
        return table
    others = (table[name] for name in non_numeric_columns(table) if name not in named)
    remarks = [column.name for column in others if _repeats_one_text(column)]
    if not remarks:
        return table
    note(f"columns with the same text in every row are left out: {listing(remarks)}")
    return table.drop(columns=remarks)


def _repeats_one_text(column: pd.Series) -> bool:
    is_text = infer_dtype(column) in ("string", "categorical")
    return is_text and not column.hasnans and column.nunique() == 1


def point_out_totals(table: pd.DataFrame) -> None:
    """Warn if, in most columns, the first or the last row is the sum of the others."""
    if len(table) < _FEWEST_ROWS:
        return
    values = table.select_dtypes("number").to_numpy(np.float64, na_value=np.nan)
    for row, others in [(0, values[1:]), (-1, values[:-1])]:
        with np.errstate(all="ignore"):
            sums = np.nansum(others, axis=0)
            # A column of zeros or of one rare variant matches its sum too easily.
            telling = ((np.abs(others) > 0).sum(axis=0) > 2) & (np.abs(values[row]) > 0)
            matches = telling & (np.abs(values[row] - sums) <= _ROUNDING * np.abs(sums))
        if matches.sum() > max(telling.sum() / 2, 1):
            warn(
                f"row {listing([table.index[row]])} looks like a row of totals, and is read as an "
                "observation: remove it from the file",
                AssumptionWarning,
            )
