"""Covariates: columns that are adjusted for, and neither scored nor selected."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.core.errors import InputError, listing
from pycare.core.options import as_list, locate
from pycare.core.types import BoolArray, Data, FloatArray
from pycare.design.frames import as_frame
from pycare.design.table import Table

# What rounding leaves of a redundant column, as a part of its length.
_ROUNDING = 1e-12


def named_covariates(covariates: Data, data: Data) -> list[str]:
    """The columns of the data that `covariates` names; none if it holds values of its own."""
    is_list = isinstance(covariates, str | list | tuple | pd.Index)
    if not is_list or not all(isinstance(name, str) for name in as_list(covariates)):
        return []
    frame, names = as_frame(data), as_list(covariates)
    if frame is not None and len(names) == len(frame) and not frame.columns.isin(names).any():
        return []  # a label for each row, such as its batch
    if frame is None:
        raise InputError("covariates can be names only with a data frame: pass their values")
    return frame.columns[locate(frame.columns, names, "covariates", positions=False)].tolist()


def read_covariates(covariates: Data) -> Table | None:
    """Text columns are factors, and unnamed columns are Z1, Z2, ..."""
    if covariates is None or (isinstance(covariates, list | tuple) and not covariates):
        return None
    return Table.read(named_frame(covariates), "covariates", "any")


def named_frame(covariates: Data, names: Sequence[Hashable] | None = None) -> Data:
    """Covariates that have no names get these, or else Z1, Z2, ..."""
    if isinstance(covariates, pd.Series) and covariates.name is None:
        return covariates.to_frame(names[0] if names else "Z1")
    if as_frame(covariates) is not None:
        return covariates.to_frame() if isinstance(covariates, pd.Series) else covariates
    frame = pd.DataFrame(covariates).infer_objects()
    names = names or [f"Z{j + 1}" for j in range(frame.shape[1])]
    if len(names) != frame.shape[1]:
        raise InputError(f"covariates has {frame.shape[1]} columns, and the model {listing(names)}")
    return {name: frame.iloc[:, j].array for j, name in enumerate(names)}


def check_covariates(covariates: Matrix, weights: FloatArray | None) -> None:
    z = covariates.to_numpy()
    z = z if weights is None else z[weights > 0]
    if len(z) < z.shape[1] + 3:
        raise InputError(
            f"too few rows: covariates of {z.shape[1]} columns need at least {z.shape[1] + 3}, "
            f"and there are {len(z)}"
        )
    redundant = adds_nothing(np.column_stack([np.ones(len(z)), z - z[0]]))[1:]
    if redundant.any():
        raise InputError(
            f"covariate {listing(covariates.names[redundant])} is redundant: it is constant, or "
            "the covariates before it determine it",
            argument="covariates",
        )


def adds_nothing(x: FloatArray) -> BoolArray:
    """Which columns lie in the span of those before them."""
    triangle = np.asarray(np.linalg.qr(x, mode="r"))  # the same lengths and angles, in few rows
    basis, rank = np.empty_like(triangle.T), 0
    redundant = np.ones(x.shape[1], dtype=bool)
    for j, column in enumerate(triangle.T):
        rest = column
        for _ in range(2):  # the second pass removes the rounding of the first
            rest = rest - basis[:rank] @ rest @ basis[:rank]
        length = np.linalg.norm(rest)
        if length > _ROUNDING * np.linalg.norm(column):
            basis[rank], redundant[j] = rest / length, False
            rank += 1
    return redundant
