"""Separate columns that belong to the same rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pycare.blocks.matrix import non_finite_error
from pycare.core.errors import listing
from pycare.core.options import check_choice
from pycare.core.types import Data, FloatArray, Missing
from pycare.design.arrays import as_vector
from pycare.design.design import check_same_rows


def read_columns(arguments: Mapping[str, Data], missing: Missing) -> tuple[FloatArray, pd.Index]:
    """Finite values side by side, under their own names or else their arguments'."""
    check_choice("missing", missing, ("raise", "drop"))
    read = {argument: as_vector(data, argument) for argument, data in arguments.items()}
    first = next(iter(arguments))
    pairs = {argument: (arguments[argument], values) for argument, (values, _) in read.items()}
    check_same_rows((first, arguments[first], len(read[first][0])), **pairs)
    names = pd.Index([argument if name is None else name for argument, (_, name) in read.items()])
    table = np.column_stack([values for values, _ in read.values()])
    labelled = (data.index for data in arguments.values() if isinstance(data, pd.Series))
    index = next(labelled, pd.RangeIndex(len(table)))
    if missing == "drop":
        complete = ~np.isnan(table).any(axis=1)
        table, index = table[complete], index[complete]
    for j in np.flatnonzero(~np.isfinite(table).all(axis=0)):
        raise non_finite_error(table[:, j], listing([names[j]]), index)
    return table, names
