"""Moments of data with at least as many columns as rows, from blocks of whole columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pycare.blocks.held import Fingerprint, probe_of
from pycare.blocks.matrix import Matrix
from pycare.core.types import EPS, FloatArray, IntArray
from pycare.shrinkage.moments import (
    NEAR,
    FourthMoments,
    Moments,
    Products,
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


class _BlockSums(NamedTuple):
    cross: Products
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
        gram, of_rows = total.cross.total(), np.nan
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
        return self.transpose_times(spectrum.vectors @ (f * spectrum.response))

    def apply(self, spectrum: Spectrum, f: FloatArray, a: FloatArray) -> FloatArray:
        # Repeated rows leave eigenvalues of 0, whose directions Z' annihilates anyway.
        u, values = spectrum.vectors, np.where(spectrum.values > 0, spectrum.values, np.inf)
        return self.through_rows(lambda b: (u * (f / values)) @ (u.T @ b), a)

    def diagonal(self, spectrum: Spectrum, f: FloatArray) -> FloatArray:
        found = self.map_columns(partial(_weighted_norms, spectrum.vectors.T, f))
        return found if f.ndim > 1 else found[:, 0]

    def cross(self, y: FloatArray) -> FloatArray:
        return self.transpose_times(y * np.sqrt(self.rows.w)[:, None])

    def joint_sums(self, responses: Responses) -> tuple[FloatArray, FloatArray]:
        unit = responses.y * np.sqrt(self.rows.w)[:, None]
        return (unit * (self.gram @ unit)).sum(axis=0), self.gram.diagonal() @ responses.y**2

    def apply_to_responses(
        self, spectrum: Spectrum, f: FloatArray, responses: Responses
    ) -> FloatArray:
        unit, u = responses.y * np.sqrt(self.rows.w)[:, None], spectrum.vectors
        return self.transpose_times(u @ (f * (u.T @ unit)))

    def mixed_columns(self, spectrum: Spectrum, f: FloatArray, columns: IntArray) -> FloatArray:
        return (spectrum.vectors * f) @ (spectrum.vectors.T @ self.own_columns(columns))

    @property
    def unit_response(self) -> FloatArray:
        """ỹ."""
        return np.sqrt(self.rows.w) * self.rows.y

    def through_rows(
        self, function: Callable[[FloatArray], FloatArray], a: FloatArray
    ) -> FloatArray:
        """Z' function(Z a), for a matrix with p rows."""
        probe = self.fingerprint.probe
        with np.errstate(invalid="ignore"):  # if X has changed, the fingerprint will say so
            mixed = function(self._times(a))
            found = self.transpose_times(np.column_stack([probe / np.sqrt(self.rows.w), mixed]))
        self.fingerprint.compare(found[:, 0] + _uncentred(probe, self.scaling))
        return found[:, 1:]

    def map_columns(self, function: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """A row for each column of Z. `function` gets blocks of them, and may write over them."""
        probe = self.fingerprint.probe
        found = self.matrix.map(1, partial(_probed, function, probe, self.rows), self.scaling)
        self.fingerprint.compare(found[:, 0] + _uncentred(probe, self.scaling))
        return found[:, 1:]

    def transpose_times(self, u: FloatArray) -> FloatArray:
        weighted = (u.T * np.sqrt(self.rows.w)).T
        if not self._centres_products:
            return self.matrix.map(1, partial(_project, weighted), self.scaling)
        product = self.matrix.transpose_times(weighted).T
        product -= np.multiply.outer(weighted.sum(axis=0), self.scaling.mean)
        product *= self.scaling.inverse
        return product.T

    def _spectrum(self, values: FloatArray, vectors: FloatArray) -> Spectrum:
        return Spectrum(values, vectors, self.unit_response @ vectors)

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


def _uncentred(probe: FloatArray, scaling: Scaling) -> FloatArray:
    """What a fingerprint's sums gain by being taken about the rounded mean."""
    return probe.sum() * scaling.remainder * scaling.inverse


def _summarise(w: FloatArray, probes: FloatArray, pairs: bool, block: FloatArray) -> _BlockSums:
    z, scaling = standardise_columns(block, w)
    cross = Products(z if pairs else z[:0])
    probed = [probe @ z for probe in probes]  # one product of both would first copy z
    squares = np.square(z, out=None if cross.in_place else z)
    by_column = np.vstack(
        [scaling.mean, scaling.remainder, scaling.scale, mean_squares(squares, w), *probed]
    )
    return _BlockSums(cross, [by_column])


def _merge(total: _BlockSums, part: _BlockSums) -> _BlockSums:
    total.cross.add(part.cross)
    total.by_column.extend(part.by_column)
    return total


def _project(u: FloatArray, block: FloatArray, scaling: Scaling) -> FloatArray:
    return scaling.standardise(block).T @ u


def _probed(
    function: Callable[[FloatArray], FloatArray],
    probe: FloatArray,
    rows: Rows,
    block: FloatArray,
    scaling: Scaling,
) -> FloatArray:
    """For each column: its fingerprint's sum, then what the function gives."""
    z = scaling.standardise(block)
    sums = probe @ z
    z *= np.sqrt(rows.w[0] if rows.equal_weights else rows.w[:, None])
    return np.column_stack([sums, function(z)])


def _weighted_norms(basis: FloatArray, f: FloatArray, z: FloatArray) -> FloatArray:
    coordinates = basis @ z
    coordinates *= coordinates
    return coordinates.T @ f


def _combine(block: FloatArray, scaling: Scaling, b: FloatArray) -> FloatArray:
    return scaling.standardise(block) @ b


def _triangle(root: FloatArray, block: FloatArray, scaling: Scaling) -> FloatArray:
    return triangle_of(scaling.standardise(block).T * root)
