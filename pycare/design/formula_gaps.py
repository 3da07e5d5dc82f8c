"""Missing values among the variables of a formula."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pycare.blocks.matrix import non_finite_error
from pycare.core.errors import InputError, MissingDataWarning, listing, warn
from pycare.core.types import BoolArray
from pycare.design.formula_columns import Columns
from pycare.formula.python import Contrasted
from pycare.formula.variables import Variable, columns_in
from pycare.formula.vectors import Value


def is_missing(value: Value) -> BoolArray:
    value = value.values if isinstance(value, Contrasted) else value
    absent = value.isna().to_numpy()
    return absent if absent.ndim == 1 else absent.any(axis=1)


def check_no_gaps(values: Mapping[Variable, Value], columns: Columns, index: pd.Index) -> None:
    """Name the column that has the gap, or else the expression that made it."""
    for variable, value in values.items():
        absent, what = is_missing(value), str(variable)
        if not absent.any():
            continue
        for name in columns_in(variable, columns):
            if (gaps := absent & is_missing(columns[name])).any():
                absent, what = gaps, f"column {listing([name])}"
                break
        raise non_finite_error(np.where(absent, np.nan, 0), what, index)


def add_gaps_of_removed(removed: Mapping[Variable, Value], gaps: BoolArray) -> BoolArray:
    """R also drops the rows with a gap in a variable that the formula names only to remove it."""
    for variable, value in removed.items():
        lost = is_missing(value) & ~gaps
        if lost.any():
            warn(
                f"{str(variable)!r} is in no term, but as in R its gaps cost {lost.sum()} of the "
                "rows: to keep them, leave it out of the data and of the formula",
                MissingDataWarning,
            )
        gaps = gaps | lost
    return gaps


def warn_about_undefined(
    values: Mapping[Variable, Value], columns: Columns, index: pd.Index
) -> None:
    """Rows that are complete, and yet are lost, as to the logarithm of a negative number."""
    for variable, value in values.items():
        undefined = is_missing(value)
        for name in columns_in(variable, columns):
            undefined = undefined & ~is_missing(columns[name])
        if undefined.any():
            if is_missing(value).all():
                raise InputError(
                    f"{variable} is missing in every row; a summary such as mean() of a column "
                    "with gaps needs na.rm = TRUE"
                )
            warn(
                f"{variable} is undefined (NA) in {undefined.sum()} complete rows, which were "
                f"dropped: {listing(index[undefined], most=5)}",
                MissingDataWarning,
            )
