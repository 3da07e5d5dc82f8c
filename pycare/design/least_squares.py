"""The check that somebody else's fit is the least-squares fit that we take it for."""

import numpy as np

from pycare.core.errors import InputError
from pycare.core.types import FloatArray
from pycare.design.design import Design

# An iterative fit that has converged falls short of the best R² by far less.
_MAX_SHORTFALL = 1e-7


def check_least_squares(
    design: Design, fitted: FloatArray, causes: str, rounding: FloatArray | float = 0.0
) -> None:
    """`fitted` excludes any offset, and `rounding` is the error that each value may have."""
    weights = np.ones(design.nobs) if design.weights is None else design.weights
    weights = weights / weights.sum()
    root, mean = np.sqrt(weights), weights @ design.endog
    y, x = (design.endog - mean) * root, design.exog.to_numpy()
    x = (x - weights @ x) * root[:, None]
    lengths = np.linalg.norm(x, axis=0)
    x /= np.where(lengths > 0, lengths, 1)
    ours = x @ np.linalg.lstsq(x, y)[0]
    distance = np.sum(((fitted - mean) * root - ours) ** 2)
    if not distance <= _MAX_SHORTFALL * (y @ y) + np.sum((rounding * root) ** 2):
        raise InputError(
            f"the fitted values are not those of least squares on the fit's data: {causes}. "
            "Fit it again, or use from_formula"
        )
