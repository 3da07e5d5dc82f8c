"""The Relevance-Causal forward selection, equation (14) of Bontempi's paper."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pycare.blocks.threads import unbuffered
from pycare.causal.criterion import COLLINEAR, criterion, look_standardised
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.shrinkage.moments import standardise_columns

Start = Literal["pair", "single"]
N_SCREENED = 100
_TIE = 1e-12
_BLOCK_CELLS = 40_000  # a few such blocks stay in the cache
_FULL_LEVERAGE = 1e-10


@dataclass(frozen=True, eq=False)
class Candidates:
    """The columns and the response, centred and of unit norm. A constant column is 0."""

    units: FloatArray  # a row for each column
    y: FloatArray
    sd_ratio: FloatArray  # sd(y) / sd(x)
    y_scale: float
    offsets: FloatArray  # mean / sd

    @classmethod
    def of(cls, x: FloatArray, y: FloatArray) -> "Candidates":
        n, p = x.shape
        w, units = np.full(n, 1 / n), np.empty((p, n))
        mean, inverse = np.empty((2, p))
        for block in _blocks(p, n, 2 * _BLOCK_CELLS):
            z, scaling = standardise_columns(x[:, block], w)
            np.multiply(z.T, n**-0.5, out=units[block])
            mean[block], inverse[block] = scaling.mean, scaling.inverse
        z, scaling = standardise_columns(y[:, None], w)
        y_scale = float(scaling.scale[0])
        return cls(units, z[:, 0] / n**0.5, y_scale * inverse, y_scale, mean * inverse)

    @cached_property
    def correlations(self) -> FloatArray:
        """Of each column with the response."""
        return self.units @ self.y

    def look_standardised(self) -> bool:
        varies = self.sd_ratio > 0
        ratios = self.sd_ratio[varies]
        with_y = np.append(ratios, 1)
        # Dropping a few rows after scaling moves the variances, but leaves the means
        # far nearer to 0 than those of a sample.
        centred = len(ratios) > 3 and np.mean(self.offsets[varies] ** 2) * len(self.y) < 0.1
        nearly = centred and with_y.max() < 1.3 * with_y.min()
        return bool(nearly) or look_standardised(ratios if len(ratios) > 1 else with_y)


class GrowingRegression:
    """A regression on an intercept and a growing set of columns.

    It keeps the residuals of the response and of every candidate, and 1 less each row's leverage.
    """

    def __init__(self, units: FloatArray, y: FloatArray) -> None:
        self._residuals, self._e = units, y
        self._slack = np.full(len(y), 1 - 1 / len(y))
        self._shared = True  # the residuals are still the caller's array

    def add(self, column: int) -> None:
        old = self._residuals
        v = old[column] / np.linalg.norm(old[column])
        self._e, self._slack = self._e - v * (v @ self._e), self._slack - v * v
        if self._shared:
            self._residuals, self._shared = np.empty_like(old), False
        along = old @ v
        with unbuffered(len(v)):
            for block in _blocks(*old.shape):
                np.subtract(old[block], along[block, None] * v, out=self._residuals[block])

    def errors(self) -> FloatArray:
        """With each candidate z added: the sum of ((e - z z'e / z'z) / (1 - h - z² / z'z))².

        NaN for a candidate that the set determines, and infinite if it gives a row leverage 1.
        """
        z, blocks = self._residuals, _blocks(*self._residuals.shape)
        norms, errors = np.vecdot(z, z), np.empty(len(z))
        inverse = 1 / np.where(norms > COLLINEAR, norms, np.nan)[:, None]
        slopes = (z @ self._e)[:, None] * inverse
        buffers = np.empty((2, *z[blocks[0]].shape))
        with unbuffered(z.shape[1]):
            for block in blocks:
                slack, left_out = buffers[:, : len(z[block])]
                np.square(z[block], out=slack)
                slack *= inverse[block]
                np.subtract(self._slack, slack, out=slack)
                np.multiply(z[block], slopes[block], out=left_out)
                left_out -= self._e
                left_out /= slack
                np.vecdot(left_out, left_out, out=errors[block])
                if not slack.min() > _FULL_LEVERAGE:
                    errors[block][slack.min(axis=1) <= _FULL_LEVERAGE] = np.inf
        return errors


def _blocks(p: int, n: int, cells: int = _BLOCK_CELLS) -> list[slice]:
    """Runs of the p columns, each of about this many values."""
    step = max(cells // n, 1)
    return [slice(start, start + step) for start in range(0, p, step)]


@dataclass(frozen=True)
class SearchSettings:
    k: int
    causal_weight: float
    start: Start
    exhaustive: bool


class Step(NamedTuple):
    column: int
    error: float  # leave-one-out, of the columns so far, over the variance of y
    mean_c: float
    relevance_term: float
    causal_term: float
    score: float
    margin: float
    runner_up: int  # -1 if there is none


@dataclass
class SelectionPath:
    """The steps of a selection: fewer than k if the usable candidates ran out."""

    steps: list[Step] = field(default_factory=list)
    skipped: dict[int, str] = field(default_factory=dict)
    paired: bool = False
    idle: list[int] = field(default_factory=list)  # of the pair, those that add no relevance

    @property
    def columns(self) -> IntArray:
        return np.array([step.column for step in self.steps], dtype=np.intp)


def select_forward(data: Candidates, settings: SearchSettings) -> SelectionPath:
    rho, regression = data.correlations, GrowingRegression(data.units, data.y)
    remaining = data.sd_ratio > 0
    path = SelectionPath(skipped=dict.fromkeys(np.flatnonzero(~remaining).tolist(), "constant"))
    sum_of_c, added = np.zeros(len(rho)), 0
    while len(path.steps) < settings.k:
        for column in path.columns[added:]:
            with np.errstate(divide="ignore", invalid="ignore"):
                sum_of_c += criterion(
                    data.units @ data.units[column], rho[column], rho, data.sd_ratio
                )
            regression.add(column)
            remaining[column], added = False, added + 1
        errors = regression.errors()
        for column in np.flatnonzero(remaining & ~np.isfinite(errors + sum_of_c)).tolist():
            path.skipped[column] = "leverage 1" if np.isinf(errors[column]) else "collinear"
            remaining[column] = False
        candidates = np.flatnonzero(remaining)
        if not len(candidates):
            break
        if not added and settings.start == "pair":
            _add_pair(path, data, candidates, errors, settings)
        if len(path.steps) == added:
            mean_c = sum_of_c[candidates] / added if added else None
            step = _best(errors[candidates], mean_c, settings.causal_weight)
            runner_up = candidates[step.runner_up] if step.runner_up >= 0 else -1
            path.steps.append(step._replace(column=candidates[step.column], runner_up=runner_up))
    del path.steps[settings.k :]
    return path


def _add_pair(
    path: SelectionPath,
    data: Candidates,
    candidates: IntArray,
    alone: FloatArray,
    settings: SearchSettings,
) -> None:
    """The best ordered pair, if any is usable: the member that C judges, then the other."""
    rho = data.correlations[candidates]
    if not settings.exhaustive:
        screened = np.sort(np.argsort(-np.abs(rho), kind="stable")[:N_SCREENED])
        candidates, rho = candidates[screened], rho[screened]
    units = data.units[candidates]
    errors = _pair_errors(units, data.y)
    c = criterion(units @ units.T, rho, rho[:, None], data.sd_ratio[candidates, None])
    judged, given = np.nonzero(np.isfinite(errors + c))
    if not len(judged):
        return
    step = _best(errors[judged, given], c[judged, given], settings.causal_weight, judged, given)
    pair = candidates[[judged[step.column], given[step.column]]]
    if settings.causal_weight == 0 and alone[pair[1]] < alone[pair[0]]:
        # Without C both orders score alike, so the more relevant member goes first.
        pair, swapped = pair[::-1], c[given[step.column], judged[step.column]]
        causal_term = _normalised(np.append(c[judged, given], swapped))[-1]
        step = step._replace(mean_c=swapped, causal_term=causal_term)
    step = step._replace(runner_up=-1)
    path.steps += [
        step._replace(column=pair[0], error=alone[pair[0]]),
        step._replace(column=pair[1]),
    ]
    partner_does_as_well = alone[pair[::-1]] <= step.error
    path.paired, path.idle = True, pair[partner_does_as_well].tolist()


def _pair_errors(units: FloatArray, y: FloatArray) -> FloatArray:
    errors = np.full((len(units), len(units)), np.nan)
    for i in progress(range(len(units) - 1), "searching pairs"):
        regression = GrowingRegression(units[i:], y)
        regression.add(0)
        errors[i, i + 1 :] = errors[i + 1 :, i] = regression.errors()[1:]
    return errors


def _best(
    errors: FloatArray, mean_c: FloatArray | None, causal_weight: float, *members: IntArray
) -> Step:
    """The best of some candidates, or of pairs with these members. Without C, relevance decides.

    Ties go by relevance, then by position.
    """
    relevance = score = _normalised(-errors)
    causal = np.full(len(errors), np.nan)
    if mean_c is not None:
        causal = _normalised(mean_c)
        score = (1 - causal_weight) * relevance + causal_weight * causal
    tied = np.flatnonzero(score >= score.max() - _TIE)
    most_relevant = tied[relevance[tied] >= relevance[tied].max() - _TIE]
    best = most_relevant[0]
    rivals = score.copy()
    rivals[best] = -np.inf
    if members:  # the same pair in the other order is no rival
        judged, given = members
        rivals[(judged == given[best]) & (given == judged[best])] = -np.inf
    runner_up = int(rivals.argmax()) if np.isfinite(rivals.max()) else -1
    return Step(
        column=best,
        error=errors[best],
        mean_c=np.nan if mean_c is None else mean_c[best],
        relevance_term=relevance[best],
        causal_term=causal[best],
        score=score[best],
        margin=max(score[best] - score[runner_up], 0) if runner_up >= 0 else np.nan,
        runner_up=runner_up,
    )


def _normalised(values: FloatArray) -> FloatArray:
    """Onto [0, 1]; all 0 if the values differ only by rounding."""
    low, high = values.min(), values.max()
    flat = high - low <= _TIE * max(abs(low), abs(high), _TIE)
    return np.zeros(len(values)) if flat else (values - low) / (high - low)
