"""A covariance or correlation matrix that a user gives in place of rows."""

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.types import Data, FloatArray
from pycare.design.frames import as_matrix

_ROUNDING = 1e-7  # in a correlation; it admits matrices stored in single precision


def read_covariance(cov: Data) -> tuple[FloatArray, FloatArray, pd.Index | None]:
    """The correlations, the standard deviations, and the labels if there are any."""
    matrix = as_matrix(cov, "cov")
    values, names, index = matrix.to_numpy(), matrix.names, matrix.index
    if values.shape[0] != values.shape[1]:
        raise InputError("a covariance matrix must be square, not {} x {}".format(*values.shape))
    if index.is_unique and set(index) == set(names):
        values = values[index.get_indexer(names)]
    flat = values.diagonal() <= 0
    if flat.any():
        raise InputError(f"the variance of {listing(names[flat])} is not positive: is it constant?")
    deviations = np.sqrt(values.diagonal())
    correlations = values / deviations / deviations[:, None]
    gaps = np.abs(correlations - correlations.T)
    if gaps.max() > _ROUNDING:
        pair = names[np.argwhere(gaps == gaps.max())[0]]
        raise InputError(f"the covariance matrix is not symmetric at {listing(pair)}")
    correlations = (correlations + correlations.T) / 2
    smallest = np.linalg.eigvalsh(correlations)[0]
    if smallest < -_ROUNDING:
        raise InputError(
            f"the matrix is not positive definite (smallest eigenvalue {smallest:.4f} as "
            "correlations), so no data have it: pairwise-complete estimates often do this"
            if smallest < -1e-3
            else f"the matrix is not positive definite (smallest eigenvalue {smallest:.1e} as "
            "correlations): pass it unrounded"
        )
    return correlations, deviations, matrix.column_labels
