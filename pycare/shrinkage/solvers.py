"""Two ways to apply the shrunk Gram matrix, M = (1 - λ) G + λ I, without its eigenvectors."""

from contextlib import nullcontext
from itertools import count

import numpy as np

from pycare.blocks.threads import one_blas_thread
from pycare.core.progress import progress
from pycare.core.types import FloatArray

_TOLERANCE = 1e-12
_MOST_UNTHREADED_SIDE = 1000  # up to here, a product with a vector is too brief to share out
_PANELS, _LEAST_HEIGHT, _MOST_HEIGHT = 16, 48, 512


def lanczos(
    gram: FloatArray, lambda_: float, b: FloatArray, most_steps: int
) -> tuple[FloatArray, FloatArray] | None:
    """Ritz values and vectors of M, which stand in for its eigenpairs in M^(-1/2) b.

    It returns None if that has not converged in time.
    """
    # numpy and scipy each have a BLAS. Their threads would fight if a step used both.
    from scipy.linalg import eigh_tridiagonal
    from scipy.linalg.blas import ddot, dgemm, dgemv, dnrm2, dsymv

    basis = np.empty((64, len(b)))
    basis[0] = b / dnrm2(b)
    diagonal: list[float] = []
    beside: list[float] = []
    residual, pivot, coupling = 1.0, 1.0, 0.0
    with one_blas_thread() if len(b) <= _MOST_UNTHREADED_SIDE else nullcontext():
        for k in progress(count(), "decorrelating"):
            latest, known = basis[k], basis[: k + 1].T
            v = dsymv(1 - lambda_, gram.T, latest, lambda_, latest)
            diagonal.append(ddot(latest, v))
            v -= diagonal[k] * latest + coupling * basis[max(k - 1, 0)]
            # Rounding would bring back directions that are done with, and delay convergence.
            v = dgemv(-1, known, dgemv(1, known, v, trans=1), 1, v)

            # The residual of conjugate gradients, over √λ, bounds the error of M^(-1/2) b.
            pivot = diagonal[k] - coupling**2 / pivot
            coupling = dnrm2(v)
            residual *= coupling / pivot
            if abs(residual) <= _TOLERANCE * (lambda_ / diagonal[0]) ** 0.5:
                break
            if k + 1 >= most_steps:
                return None
            if k + 1 == len(basis):
                basis = np.vstack([basis, np.empty((len(basis) // 2, len(b)))])
            basis[k + 1] = v / coupling
            beside.append(coupling)
        values, vectors = eigh_tridiagonal(diagonal, beside)
        return values, dgemm(1, known, vectors)


class Cholesky:
    """M = L L'.

    L is held as the steps of a forward substitution: each panel gives some rows of L⁻¹b from those
    of b and the rows found before. Unlike LAPACK's factor, that takes half a Gram matrix, shows its
    progress, and is applied by plain products, which the threads of a pass can run side by side.
    """

    def __init__(self, gram: FloatArray, lambda_: float) -> None:
        self._side = side = len(gram)
        self._panels: list[tuple[slice, FloatArray]] = []
        height = min(max(side // _PANELS, _LEAST_HEIGHT), _MOST_HEIGHT)
        for top in progress(range(0, side, height), "factoring"):
            rows = slice(top, min(top + height, side))
            left = self.forward((1 - lambda_) * gram[:top, rows]).T
            corner = (1 - lambda_) * gram[rows, rows] + lambda_ * np.eye(len(left))
            inverse = np.linalg.inv(np.linalg.cholesky(corner - left @ left.T))
            self._panels.append((rows, np.hstack([-inverse @ left, inverse])))

    def forward(self, b: FloatArray, first: int = 0) -> FloatArray:
        """L⁻¹b, written over b, whose rows before `first` are 0."""
        for rows, panel in self._panels:
            if rows.stop > first:
                b[rows] = panel[:, first:] @ b[first : rows.stop]
        return b

    def solve(self, b: FloatArray) -> FloatArray:
        """M⁻¹b."""
        x = self.forward(b.copy())
        for rows, panel in reversed(self._panels):
            product = panel.T @ x[rows]
            x[rows] = 0
            x[: rows.stop] += product
        return x

    def squared_norms(self, b: FloatArray, first: int = 0) -> FloatArray:
        """The diagonal of b'M⁻¹b. It writes over b, as `forward` does."""
        x = self.forward(b, first)
        return np.einsum("ij,ij->j", x, x)

    def inverse_diagonal(self) -> FloatArray:
        diagonal = np.empty(self._side)
        for rows, panel in progress(self._panels, "inverting"):
            unit_vectors = np.eye(self._side, len(panel), -rows.start)
            diagonal[rows] = self.squared_norms(unit_vectors, rows.start)
        return diagonal
