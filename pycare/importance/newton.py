"""Newton's method for a GLM on many subsets of its columns at once.

A subset's coefficients are 0 outside it, so that a batch of subsets takes three matrix products a
step. Those give the score and Hessian of all columns, from which a larger subset gets its first
step free.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.observations import Observations
from pycare.importance.families import (
    FAMILIES,
    Family,
    at_edge,
    best_alpha,
    is_convex,
    link,
    row_terms,
    saturated_loss,
)
from pycare.importance.refitted import NoFitError

MAX_STEPS = 100
_TOLERANCE = 1e-9  # of the predicted gain, as a part of half the null deviance
_RIDGE = 1e-13  # keeps the Hessian regular under separation
_BATCH_CELLS = 100_000  # enough for an efficient matrix product, and few enough for the cache
_MAX_PRODUCTS = 20_000_000


class Point(NamedTuple):
    """Coefficients, with the loss and its derivatives there. Each has a row for each fit."""

    beta: FloatArray
    loss: FloatArray
    score: FloatArray
    hessian: FloatArray

    def take(self, rows: IntArray | BoolArray) -> "Point":
        return Point(*(field[rows] for field in self))


class Optimum(NamedTuple):
    position: int
    loss: float  # NaN if the fit did not converge
    beta: FloatArray
    separated: bool


class Newton:
    def __init__(self, family: Family, rows: "GLMRows") -> None:
        x, y, w, offset, _ = rows
        self.family, self._y, self._w = family, y, w
        self._x, self._weighted_x = np.ascontiguousarray(x.T), x * w[:, None]
        self._offset = offset if offset.any() else None
        self._reach = np.abs(x).max(axis=0)
        self._pairs = i, j = np.triu_indices(x.shape[1])
        fits = len(x) * len(i) <= _MAX_PRODUCTS
        self._products = self._weighted_x[:, i] * x[:, j] if fits else None
        self._batch = max(_BATCH_CELLS // max(len(x), len(i)), 1)
        self.saturated_loss = float(w @ saturated_loss(family, y))
        self._start = self._first_guess(offset)
        self.null_loss = self._fit_null()
        self.null_deviance = 2 * (self.null_loss - self.saturated_loss)
        if not np.isfinite(self.null_loss):
            raise not_converged("the null model")
        if not self.null_deviance > 2e-12 * abs(self.saturated_loss):
            raise NoFitError("the null model fits exactly, so there is nothing to explain")

    @np.errstate(all="ignore")
    def loss_at(self, eta: FloatArray) -> float:
        return float(row_terms(self.family, self._y, eta).loss @ self._w)

    def optima(self, columns: BoolArray, parents: IntArray) -> Iterator[Optimum]:
        """Fit subsets x columns. Each starts from its parent's optimum, or at -1 from the null."""
        k, start = len(columns), self._start
        tolerance = _TOLERANCE * (start.loss[0] - self.saturated_loss)
        slack = tolerance + 1e-13 * abs(start.loss[0])  # for the rounding of the loss
        beta, loss = np.repeat(start.beta, k, axis=0), np.repeat(start.loss, k)
        step, n_steps, separated = np.empty_like(beta), np.zeros(k, int), np.zeros(k, bool)
        queue = np.flatnonzero(parents < 0)
        for first in range(0, len(queue), self._batch):
            roots = queue[first : first + self._batch]
            step[roots] = self._step(start, columns[roots])
        while len(queue):
            now, queue = queue[: self._batch], queue[self._batch :]
            trial = self._evaluate(beta[now] + step[now])
            improved = trial.loss <= loss[now] + slack
            step[now[~improved]] /= 2
            moved, point = now[improved], trial.take(improved)
            beta[moved], loss[moved] = point.beta, point.loss
            step[moved] = self._step(point, columns[moved])
            gains = np.vecdot(point.score, step[moved]) / 2
            n_steps[now] += 1

            converged = gains <= tolerance
            done, point = moved[converged], point.take(converged)
            separated[done] |= self._drifts(point.beta, step[done], tolerance)
            for i, gain in zip(done.tolist(), gains[converged], strict=True):
                yield Optimum(i, loss[i] - gain, beta[i] + step[i], separated[i])

            children, which = np.nonzero(parents[:, None] == done)
            if len(children):
                beta[children], loss[children] = point.beta[which], point.loss[which]
                step[children] = self._step(point.take(which), columns[children])
                separated[children] = separated[done[which]]
            unfinished = now[~np.isin(now, done)]
            for i in unfinished[n_steps[unfinished] >= MAX_STEPS].tolist():
                yield Optimum(i, np.nan, beta[i], False)
                return
            queue = np.concatenate([unfinished, queue, children])

    @np.errstate(all="ignore")
    def _first_guess(self, offset: FloatArray) -> Point:
        level = link(self.family, float(np.average(self._y, weights=self._w)))
        beta = np.zeros((3, len(self._x)))
        # With a bounded link, an intercept that suits the mean offset may be out of range.
        beta[:, 0] = level - np.array([offset.mean(), offset.min(), offset.max()])
        guesses = self._evaluate(beta)
        return guesses.take(np.argsort(guesses.loss)[:1])

    def _fit_null(self) -> float:
        """Twice, since the tolerance of the first fit is only as good as the guess."""
        intercept = np.arange(len(self._x))[None] == 0
        loss = float(self._start.loss[0])
        for _ in range(0 if self._offset is None else 2):
            if np.isfinite(loss):
                (null,) = self.optima(intercept, np.array([-1]))
                loss, self._start = null.loss, self._evaluate(null.beta[None])
        return loss

    def _predictors(self, beta: FloatArray) -> FloatArray:
        eta = beta @ self._x
        return eta if self._offset is None else np.add(eta, self._offset, out=eta)

    @np.errstate(all="ignore")
    def _evaluate(self, beta: FloatArray) -> Point:
        loss, score, curvature = row_terms(self.family, self._y, self._predictors(beta))
        if self._products is None:
            hessian = np.array([(self._x * row) @ self._weighted_x for row in curvature])
        else:
            (i, j), hessian = self._pairs, np.empty((*beta.shape, beta.shape[1]))
            hessian[:, i, j] = hessian[:, j, i] = curvature @ self._products
        total = np.where(np.isfinite(hessian[:, 0, 0]), loss @ self._w, np.nan)
        return Point(beta, total, score @ self._weighted_x, hessian)

    def _step(self, point: Point, columns: BoolArray) -> FloatArray:
        diagonal = np.abs(np.linalg.diagonal(point.hessian))
        scale = columns / np.sqrt(np.maximum(diagonal, 1e-280))  # 0 outside the subset
        hessian = point.hessian * scale[:, None] * scale[:, :, None]
        score = (point.score * scale)[..., None]
        if is_convex(self.family):
            hessian += _RIDGE * np.eye(columns.shape[1])
            return np.linalg.solve(hessian, score)[..., 0] * scale
        # Where the loss curves down, Newton's step would go uphill, so it is turned round.
        values, vectors = np.linalg.eigh(hessian)
        along = vectors.mT @ score / (np.abs(values[..., None]) + _RIDGE)
        return (vectors @ along)[..., 0] * scale

    @np.errstate(all="ignore")
    def _drifts(self, beta: FloatArray, step: FloatArray, tolerance: float) -> BoolArray:
        """The sign of separation: the last step still uses up the score of a row at the edge.

        For the logit that is a move of η by about 1; at a finite optimum the moves are tiny.
        """
        drifts = np.zeros(len(step), dtype=bool)
        suspects = np.abs(step) @ self._reach > 0.01
        if suspects.any():
            _, score, curvature = row_terms(self.family, self._y, self._predictors(beta[suspects]))
            moves = step[suspects] @ self._x
            used_up = np.abs(curvature * moves) > np.abs(score) / 2
            matters = self._w * score * moves > 1e-6 * tolerance
            drifts[suspects] = (used_up & matters & at_edge(self.family, self._y)).any(axis=1)
        return drifts


class GLMRows(NamedTuple):
    x: FloatArray  # its first column is constant
    y: FloatArray
    w: FloatArray  # all positive
    offset: FloatArray
    kept: IntArray  # the positions of these rows in the data

    @classmethod
    def of(cls, data: Observations, counts: IntArray | None = None) -> "GLMRows":
        """The rows of positive weight, with each run of repeated rows as one."""
        w = np.ones(len(data)) if data.weights is None else data.weights
        offset = np.zeros(len(data)) if data.offset is None else data.offset
        table = np.column_stack([data.x.to_numpy(), data.y, offset])
        starts = np.flatnonzero(np.r_[True, (table[1:] != table[:-1]).any(axis=1)])
        w = np.add.reduceat(w if counts is None else w * counts, starts)
        kept = starts[w > 0]
        x = table[kept, :-2]
        x = np.column_stack([np.ones(len(x)), x - np.median(x, axis=0)])
        return cls(x, data.y[kept], w[w > 0], offset[kept], kept)

    def optimum(self, family: Family) -> tuple[Family, Optimum]:
        """Of the model of all columns. A negative binomial without an α gets the likeliest."""
        every_column, no_parent = np.ones((1, self.x.shape[1]), bool), np.array([-1])
        lacks_alpha = family == FAMILIES["negative_binomial"]
        family = replace(family, parameter=1.0) if lacks_alpha else family
        # α and the coefficients are orthogonal, so fitting them in turn takes few rounds.
        for _ in range(MAX_STEPS):
            (full,) = Newton(family, self).optima(every_column, no_parent)
            if not lacks_alpha or np.isnan(full.loss):
                return family, full
            alpha = best_alpha(self.y, np.exp(self.x @ full.beta + self.offset), self.w)
            if abs(alpha - family.parameter) <= 1e-8 * (alpha + 1 / self.y.mean()):
                return family, full
            family = replace(family, parameter=alpha)
        return family, full._replace(loss=np.nan)


def not_converged(name: str) -> NoFitError:
    return NoFitError(
        f"{name} did not converge in {MAX_STEPS} steps. That happens when its best mean lies at "
        "the edge of what the link allows: try a link without bounds, such as the logit for "
        "proportions or the log for other responses"
    )
