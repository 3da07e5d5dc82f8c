"""The linear predictor of a matrix that is read in blocks."""

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.types import FloatArray


def centred_product(matrix: Matrix, centre: FloatArray, slopes: FloatArray) -> FloatArray:
    """(X - centre) @ slopes, refusing a value of X that is not finite.

    Centring first spares the cancellation against an intercept at large offsets.
    """
    with np.errstate(invalid="ignore"):
        if matrix.shape[1] > matrix.shape[0]:
            product = matrix.fold(1, _linear, np.add, centre, slopes)
        else:
            product = matrix.map(0, lambda block: _linear(block, centre, slopes))
    if not np.isfinite(product).all():
        matrix.require_finite()
    return product


def _linear(block: FloatArray, centre: FloatArray, slopes: FloatArray) -> FloatArray:
    return (block - centre) @ slopes
