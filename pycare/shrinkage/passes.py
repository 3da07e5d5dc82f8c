"""The first pass over the data, along their longer side."""

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.limits import check_memory
from pycare.core.options import setting
from pycare.core.types import FloatArray
from pycare.design.observations import Observations
from pycare.shrinkage.moments import Moments, NotFiniteError, Rows
from pycare.shrinkage.nuisance import Residuals, adjusted
from pycare.shrinkage.tall import TallMoments
from pycare.shrinkage.wide import WideMoments

_SMALL_SIDE = 1000
_SQUARES_HELD = 2.5  # the Gram matrix, half of one for its factor, Lanczos's basis, and some blocks
_SQUARES_OF_SPECTRUM = 6  # the Gram matrix, its eigenvectors, and their workspace


def compute_moments(
    matrix: Matrix,
    y: FloatArray | None = None,
    weights: FloatArray | None = None,
    *,
    pairs: bool = True,
) -> Moments:
    """Rows of weight 0 are left out. `pairs=False` promises not to use the Gram matrix."""
    if weights is not None and not weights.all():
        positive = np.flatnonzero(weights)
        matrix, weights = matrix.take(rows=positive), weights[positive]
        y = None if y is None else y[positive]
    n, p = matrix.shape
    if pairs:
        check_gram_fits(n, p)
    rows = Rows.of(n, y, weights, matrix.rank if isinstance(matrix, Residuals) else 0)
    try:
        if p >= n or (p > _SMALL_SIDE and not pairs):
            return WideMoments.of(matrix, rows, pairs=pairs)
        return TallMoments.of(matrix, rows)
    except NotFiniteError:
        matrix.require_finite()
        raise


def moments_of(data: Observations, *, pairs: bool = True) -> Moments:
    """Of what any covariates leave. A column that they explain wholly counts as constant.

    The response takes part in this pass only if it is a single one.
    """
    if pairs:
        check_gram_fits(*data.x.shape)
    data = adjusted(data)
    x, y = data.x, data.y if data.y.ndim == 1 else None
    moments = compute_moments(x, y, data.weights, pairs=pairs)
    if isinstance(x, Residuals) and (explained := moments.scaling.scale < x.rounding).any():
        return compute_moments(x.with_zeros(explained), y, data.weights, pairs=pairs)
    return moments


def check_gram_fits(n: int, p: int) -> None:
    _check_squares(_SQUARES_HELD, "working with", n, p)


def check_spectrum_fits(n: int, p: int) -> None:
    _check_squares(_SQUARES_OF_SPECTRUM, "decomposing", n, p)


def _check_squares(squares: float, work: str, n: int, p: int) -> None:
    side = min(n, p)
    if side > _SMALL_SIDE:
        check_memory(
            squares * side**2,
            f"{work} the {side:,} x {side:,} Gram matrix of {n:,} x {p:,} data",
            f"prescreen with {setting('diagonal', True)}, {setting('lambda_', 0)}, or use a "
            "sample of the rows",
        )
