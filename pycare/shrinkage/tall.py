"""Moments of data with more rows than columns, from blocks of whole rows."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pycare.blocks.held import Fingerprint, probe_of
from pycare.blocks.matrix import Matrix
from pycare.core.types import EPS, FloatArray, IntArray
from pycare.shrinkage.moments import (
    LARGEST,
    SMALLEST,
    FourthMoments,
    Moments,
    NotFiniteError,
    Products,
    Responses,
    Rows,
    Scaling,
    Spectrum,
    split_sum,
    stack_triangles,
    triangle_of,
)


class _RowSums(NamedTuple):
    linear: FloatArray  # the sums with the weights, the response and the probe
    products: Products


class _Sums(NamedTuple):
    """Of (x - origin) / unit."""

    mean: FloatArray
    with_y: FloatArray  # the covariances with the standardised response
    probed: FloatArray
    covariances: FloatArray


@dataclass(frozen=True, eq=False)
class TallMoments(Moments):
    @classmethod
    def of(cls, matrix: Matrix, rows: Rows) -> "TallMoments":
        # Sums about one of the rows can simply be added up, and lose nothing to a large offset.
        first, probe = int(rows.w.argmax()), probe_of(rows.w)
        origin, unit = matrix.read(slice(first, first + 1))[0], None
        sums = _central_sums(matrix, rows, probe, origin, unit)
        if not _is_accurate(sums.mean, sums.covariances.diagonal()):
            low, high = matrix.fold(0, _extremes, _widen)
            if not np.isfinite([low, high]).all():
                raise NotFiniteError
            unit = np.where(high > low, high - low, 1)
            origin = np.where(np.isfinite(sums.mean), np.clip(origin + sums.mean, low, high), low)
            sums = _central_sums(matrix, rows, probe, origin, unit)

        spread = np.sqrt(sums.covariances.diagonal())
        inverse = 1 / np.where(spread > 0, spread, np.inf)
        gram = sums.covariances
        gram *= inverse
        gram *= inverse[:, None]
        shift, spread = (sums.mean, spread) if unit is None else (sums.mean * unit, spread * unit)
        scaling = Scaling(*split_sum(origin, shift), spread)
        fingerprint = Fingerprint(matrix, probe, origin.copy(), spread, sums.probed * inverse)
        return cls(matrix, rows, scaling, gram, sums.with_y * inverse, fingerprint)

    def fourth_moments(self) -> FourthMoments:
        return self._fourth

    @cached_property
    def _fourth(self) -> FourthMoments:
        sums = self.matrix.fold(
            0, partial(_fourth_sums, self.scaling), np.add, self.rows.w, self.rows.y
        )
        return FourthMoments(sums[:-1], sums[-1])

    def sum_of_squared_correlations(self) -> float:
        off_diagonal = self.gram.copy()
        np.fill_diagonal(off_diagonal, 0)
        return float(np.vdot(off_diagonal, off_diagonal))

    @cached_property
    def spectrum_of_gram(self) -> Spectrum:
        varies = self.scaling.varies
        every = self.n_varying == len(varies)
        values, vectors = np.linalg.eigh(self.gram if every else self.gram[np.ix_(varies, varies)])
        vectors = vectors if every else self._with_constant_columns(vectors)
        return Spectrum(values, vectors, self.correlations @ vectors)

    @cached_property
    def spectrum_of_data(self) -> Spectrum:
        triangle, varies = self.triangle, self.scaling.varies
        u, d, vt = np.linalg.svd(triangle[:, :-1][:, varies], full_matrices=False)
        stored = 4 * np.linalg.norm(vt * self._rounding_of_columns()[varies], axis=1)
        kept = np.flatnonzero(d > EPS * (self.n * d[0] + stored))[: self.rows.dof][::-1]
        vectors = self._with_constant_columns(vt[kept].T)
        return Spectrum(d[kept] ** 2, vectors, (d * (triangle[:, -1] @ u))[kept])

    @cached_property
    def triangle(self) -> FloatArray:
        """The R factor of Z with ỹ as its last column."""
        factor = partial(_triangle, self.scaling)
        return self.matrix.fold(0, factor, stack_triangles, self.rows.w, self.rows.y)

    def squared_coordinates(self, spectrum: Spectrum) -> FloatArray:
        return spectrum.response**2

    def apply_to_correlations(self, spectrum: Spectrum, f: FloatArray) -> FloatArray:
        return spectrum.vectors @ (f * spectrum.response)

    def apply(self, spectrum: Spectrum, f: FloatArray, a: FloatArray) -> FloatArray:
        return (spectrum.vectors * f) @ (spectrum.vectors.T @ a)

    def diagonal(self, spectrum: Spectrum, f: FloatArray) -> FloatArray:
        return spectrum.vectors**2 @ (f.T * spectrum.values).T

    def cross(self, y: FloatArray) -> FloatArray:
        return self.matrix.fold(0, partial(_cross, self.scaling), np.add, self.rows.w, y)

    def joint_sums(self, responses: Responses) -> tuple[FloatArray, FloatArray]:
        row_norms = self.matrix.map(0, partial(_row_norms, self.scaling))
        return (responses.correlations**2).sum(axis=0), (self.rows.w * row_norms) @ responses.y**2

    def apply_to_responses(
        self, spectrum: Spectrum, f: FloatArray, responses: Responses
    ) -> FloatArray:
        return spectrum.vectors @ (f * (spectrum.vectors.T @ responses.correlations))

    def mixed_columns(self, spectrum: Spectrum, f: FloatArray, columns: IntArray) -> FloatArray:
        self.fingerprint.check()
        mixture = (spectrum.vectors * f) @ spectrum.vectors[columns].T
        mixed = self.matrix.map(0, partial(_combine, self.scaling, mixture))
        return mixed * np.sqrt(self.rows.w)[:, None]

    def _with_constant_columns(self, vectors: FloatArray) -> FloatArray:
        padded = np.zeros((len(self.gram), vectors.shape[1]))
        padded[self.scaling.varies] = vectors
        return padded


def _central_sums(
    matrix: Matrix, rows: Rows, probe: FloatArray, origin: FloatArray, unit: FloatArray | None
) -> _Sums:
    summarise = partial(_sums, origin, unit, rows.equal_weights)
    (mean, with_y, probed), products = matrix.fold(0, summarise, _merge, rows.w, rows.y, probe)
    covariances = products.total()
    with np.errstate(all="ignore"):
        if rows.equal_weights:
            covariances *= rows.w[0]
        covariances -= mean * mean[:, None]
    return _Sums(mean, with_y, probed, covariances)


def _sums(
    origin: FloatArray,
    unit: FloatArray | None,
    equal_weights: bool,
    block: FloatArray,
    w: FloatArray,
    y: FloatArray,
    probe: FloatArray,
) -> _RowSums:
    with np.errstate(all="ignore"):
        x = block - origin
        if unit is not None:
            x /= unit
        linear = np.array([w, w * y, probe]) @ x
        if not equal_weights:
            x *= np.sqrt(w)[:, None]
        return _RowSums(linear, Products(x.T))


def _merge(total: _RowSums, part: _RowSums) -> _RowSums:
    with np.errstate(all="ignore"):
        total.products.add(part.products)
        return _RowSums(total.linear + part.linear, total.products)


def _is_accurate(shift: FloatArray, variance: FloatArray) -> bool:
    """False if the origin was an outlier, the units are extreme, or a value is not finite."""
    constant = (shift == 0) & (variance == 0)
    in_range = (variance > SMALLEST**2) & (variance < LARGEST**2)
    return bool((constant | in_range & (np.abs(shift) < 10 * np.sqrt(np.abs(variance)))).all())


def _extremes(block: FloatArray) -> FloatArray:
    return np.array([block.min(axis=0), block.max(axis=0)])


def _widen(first: FloatArray, second: FloatArray) -> FloatArray:
    return _extremes(np.vstack([first, second]))


def _fourth_sums(scaling: Scaling, block: FloatArray, w: FloatArray, y: FloatArray) -> FloatArray:
    z = scaling.standardise(block)
    z *= z
    of_rows = z @ np.ones(z.shape[1]) + y * y
    z *= z
    return np.append(w @ z, w @ (of_rows * of_rows))


def _triangle(scaling: Scaling, block: FloatArray, w: FloatArray, y: FloatArray) -> FloatArray:
    joint = np.column_stack([scaling.standardise(block), y]) * np.sqrt(w)[:, None]
    return triangle_of(joint)


def _cross(scaling: Scaling, block: FloatArray, w: FloatArray, y: FloatArray) -> FloatArray:
    return scaling.standardise(block).T @ (y * w[:, None])


def _row_norms(scaling: Scaling, block: FloatArray) -> FloatArray:
    z = scaling.standardise(block)
    return np.vecdot(z, z)


def _combine(scaling: Scaling, mixture: FloatArray, block: FloatArray) -> FloatArray:
    return scaling.standardise(block) @ mixture
