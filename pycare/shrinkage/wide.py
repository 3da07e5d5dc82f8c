"""Moments of data with at least as many columns as rows, from blocks of whole columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pycare.blocks.held import Fingerprint, probe_of
from pycare.blocks.matrix import Matrix
from pycare.blocks.threads import cores_kept_for_passes
from pycare.core.types import EPS, FloatArray, IntArray
from pycare.shrinkage.moments import (
    NEAR,
    FourthMoments,
    Moments,
    Responses,
    Rows,
    Scaling,
    Spectrum,
    mean_squares,
    stack_triangles,
    standardise_columns,
    triangle_of,
)
from pycare.shrinkage.nuisance import Residuals

_PANEL = 48  # rows of a triangular matrix that are multiplied at once


class _BlockSums(NamedTuple):
    cross: FloatArray  # z z', summed over the columns
    by_column: list[FloatArray]


@dataclass(frozen=True, eq=False)
class WideMoments(Moments):
    _fourth: FourthMoments

    @classmethod
    def of(cls, matrix: Matrix, rows: Rows, *, pairs: bool = True) -> "WideMoments":
        """Without `pairs` the Gram matrix is left empty, and only single columns are described."""
        probe = probe_of(rows.w)
        summarise = partial(_summarise, rows.w, np.array([rows.w * rows.y, probe]), pairs)
        total = matrix.fold(1, summarise, _merge)
        mean, remainder, scale, kurtosis, correlations, probed = np.hstack(total.by_column)
        gram, of_rows = total.cross, np.nan
        if pairs:
            of_rows = float(rows.w @ (gram.diagonal() + rows.y**2) ** 2)
            gram *= np.sqrt(rows.w)
            gram *= np.sqrt(rows.w)[:, None]
        fourth = FourthMoments(kurtosis, of_rows)
        scaling = Scaling(mean, remainder, scale)
        fingerprint = Fingerprint(matrix, probe, mean, scale, probed + _uncentred(probe, scaling))
        return cls(matrix, rows, scaling, gram, correlations, fingerprint, fourth)

    def fourth_moments(self) -> FourthMoments:
        return self._fourth

    def sum_of_squared_correlations(self) -> float:
        return float(np.vdot(self.gram, self.gram)) - self.n_varying

    @cached_property
    def spectrum_of_gram(self) -> Spectrum:
        values, vectors = np.linalg.eigh(self.gram)
        null = self.n - min(self.rows.dof, self.n_varying)
        return self._spectrum(values[null:], vectors[:, null:])

    @cached_property
    def spectrum_of_data(self) -> Spectrum:
        root = np.sqrt(self.rows.w)
        triangle = self.matrix.fold(1, partial(_triangle, root), stack_triangles, self.scaling)
        _, d, ut = np.linalg.svd(triangle, full_matrices=False)
        stored = 4 * np.linalg.norm(self._rounding_of_columns()) / np.sqrt(self.n)
        rank = min(self.rows.dof, np.sum(d > EPS * (max(self.matrix.shape) * d[0] + stored)))
        return self._spectrum(d[:rank][::-1] ** 2, ut[:rank][::-1].T)

    def squared_coordinates(self, spectrum: Spectrum) -> FloatArray:
        return spectrum.response**2 * spectrum.values

    def apply_to_correlations(self, spectrum: Spectrum, f: FloatArray) -> FloatArray:
        return self._transpose_times(spectrum.vectors @ (f * spectrum.response))

    def apply(self, spectrum: Spectrum, f: FloatArray, a: FloatArray) -> FloatArray:
        u, root, probe = spectrum.vectors, np.sqrt(self.rows.w), self.fingerprint.probe
        # Repeated rows leave eigenvalues of 0, whose directions Z' annihilates anyway.
        values = np.where(spectrum.values > 0, spectrum.values, np.inf)
        with np.errstate(invalid="ignore"):  # if X has changed, the fingerprint will say so
            mixed = (u * (f / values)) @ (u.T @ self._times(a))
            found = self._transpose_times(np.column_stack([probe / root, mixed]))
        self.fingerprint.compare(found[:, 0] + _uncentred(probe, self.scaling))
        return found[:, 1:]

    def diagonal(self, spectrum: Spectrum, f: FloatArray) -> FloatArray:
        basis, probe = spectrum.vectors.T * np.sqrt(self.rows.w), self.fingerprint.probe
        if f.ndim > 1:
            norms = partial(_weighted_norms, basis, f)
        else:  # the same lengths under a triangular matrix, whose products take half the time
            with cores_kept_for_passes(self.matrix.shape):
                norms = partial(_triangular_norms, triangle_of(basis * np.sqrt(f)[:, None]))
        found = self.matrix.map(1, partial(_probed, norms, probe), self.scaling)
        self.fingerprint.compare(found[:, 0] + _uncentred(probe, self.scaling))
        return found[:, 1:] if f.ndim > 1 else found[:, 1]

    def cross(self, y: FloatArray) -> FloatArray:
        return self._transpose_times(y * np.sqrt(self.rows.w)[:, None])

    def joint_sums(self, responses: Responses) -> tuple[FloatArray, FloatArray]:
        unit = responses.y * np.sqrt(self.rows.w)[:, None]
        return (unit * (self.gram @ unit)).sum(axis=0), self.gram.diagonal() @ responses.y**2

    def apply_to_responses(
        self, spectrum: Spectrum, f: FloatArray, responses: Responses
    ) -> FloatArray:
        unit, u = responses.y * np.sqrt(self.rows.w)[:, None], spectrum.vectors
        return self._transpose_times(u @ (f * (u.T @ unit)))

    def mixed_columns(self, spectrum: Spectrum, f: FloatArray, columns: IntArray) -> FloatArray:
        return (spectrum.vectors * f) @ (spectrum.vectors.T @ self.own_columns(columns))

    def _spectrum(self, values: FloatArray, vectors: FloatArray) -> Spectrum:
        return Spectrum(values, vectors, (np.sqrt(self.rows.w) * self.rows.y) @ vectors)

    @cached_property
    def _centres_products(self) -> bool:
        """Whether no digits are lost by centring a product and not X, so that a pass only reads."""
        subtracted = np.abs(self.scaling.mean)
        if isinstance(self.matrix, Residuals):
            subtracted += self.matrix.fitted_sizes
        return bool((subtracted * self.scaling.inverse <= NEAR).all())

    def _times(self, a: FloatArray) -> FloatArray:
        if self._centres_products:
            scaled = a * self.scaling.inverse[:, None]
            product: FloatArray = self.matrix.times(scaled) - self.scaling.mean @ scaled
        else:
            product = self.matrix.fold(1, _combine, np.add, self.scaling, a)
        return np.sqrt(self.rows.w)[:, None] * product

    def _transpose_times(self, u: FloatArray) -> FloatArray:
        weighted = (u.T * np.sqrt(self.rows.w)).T
        if not self._centres_products:
            return self.matrix.map(1, partial(_project, weighted), self.scaling)
        product = self.matrix.transpose_times(weighted).T
        product -= np.multiply.outer(weighted.sum(axis=0), self.scaling.mean)
        product *= self.scaling.inverse
        return product.T


def _uncentred(probe: FloatArray, scaling: Scaling) -> FloatArray:
    """What a fingerprint's sums gain by being taken about the rounded mean."""
    return probe.sum() * scaling.remainder * scaling.inverse


def _summarise(w: FloatArray, probes: FloatArray, pairs: bool, block: FloatArray) -> _BlockSums:
    z, scaling = standardise_columns(block, w)
    cross = z @ z.T if pairs else np.empty((0, 0))
    probed = [probe @ z for probe in probes]  # one product of both would first copy z
    z *= z
    by_column = np.vstack(
        [scaling.mean, scaling.remainder, scaling.scale, mean_squares(z, w), *probed]
    )
    return _BlockSums(cross, [by_column])


def _merge(total: _BlockSums, part: _BlockSums) -> _BlockSums:
    np.add(total.cross, part.cross, out=total.cross)
    total.by_column.extend(part.by_column)
    return total


def _project(u: FloatArray, block: FloatArray, scaling: Scaling) -> FloatArray:
    return scaling.standardise(block).T @ u


def _probed(
    norms: Callable[[FloatArray], FloatArray],
    probe: FloatArray,
    block: FloatArray,
    scaling: Scaling,
) -> FloatArray:
    """For each column: its fingerprint's sum, then its norms."""
    z = scaling.standardise(block)
    return np.column_stack([probe @ z, norms(z)])


def _weighted_norms(basis: FloatArray, f: FloatArray, z: FloatArray) -> FloatArray:
    coordinates = basis @ z
    coordinates *= coordinates
    return coordinates.T @ f


def _triangular_norms(triangle: FloatArray, z: FloatArray) -> FloatArray:
    total, height = np.zeros(z.shape[1]), max(_PANEL, len(triangle) // 8)
    for top in range(0, len(triangle), height):
        coordinates = triangle[top : top + height, top:] @ z[top:]
        total += np.einsum("kj,kj->j", coordinates, coordinates)
    return total


def _combine(block: FloatArray, scaling: Scaling, b: FloatArray) -> FloatArray:
    return scaling.standardise(block) @ b


def _triangle(root: FloatArray, block: FloatArray, scaling: Scaling) -> FloatArray:
    return triangle_of(scaling.standardise(block).T * root)
