"""The Relevance-Causal forward selection, equation (14) of Bontempi's paper."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from pycare.causal.criterion import criterion
from pycare.causal.relevance import Candidates, Regression
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray

Start = Literal["pair", "single"]

N_SCREENED = 100
_TIE = 1e-12


@dataclass(frozen=True)
class Settings:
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
class Path:
    """The steps of a selection: fewer than k if the usable candidates ran out."""

    steps: list[Step] = field(default_factory=list)
    skipped: dict[int, str] = field(default_factory=dict)
    paired: bool = False
    idle: list[int] = field(default_factory=list)  # of the pair, those that add no relevance

    @property
    def columns(self) -> IntArray:
        return np.array([step.column for step in self.steps], dtype=np.intp)


def select_forward(data: Candidates, settings: Settings) -> Path:
    rho, regression = data.correlations, Regression(data.units, data.y)
    remaining = data.sd_ratio > 0
    path = Path(skipped=dict.fromkeys(np.flatnonzero(~remaining).tolist(), "constant"))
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
    path: Path, data: Candidates, candidates: IntArray, alone: FloatArray, settings: Settings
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
        regression = Regression(units[i:], y)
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
