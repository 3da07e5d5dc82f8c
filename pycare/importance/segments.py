"""The same decomposition in each segment of the rows, and its figures beside those of others."""

from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import Data, IntArray
from pycare.design.design import Design
from pycare.design.sample import Sample
from pycare.games.sampled import SampledShapley
from pycare.importance.bootstrap import BootstrapEstimate
from pycare.importance.dominance_results import DominanceResults
from pycare.importance.estimate import ImportanceEstimate, Problem
from pycare.importance.imputations import ImputedProblem
from pycare.importance.metrics import SUM_TO_RSQUARED
from pycare.importance.players import Players, players_of
from pycare.importance.shares import Shares
from pycare.importance.summary import model_notes, resampling_notes
from pycare.report.results import estimate_of
from pycare.resampling.intervals import IntervalMethod
from pycare.segments.estimate import AnyResults, SegmentsEstimate, fit_segments
from pycare.segments.figures import Figures, figures_of
from pycare.segments.splitting import Split

_FEW_ROWS_PER_COLUMN = 10


def shares_by(
    whole: ImportanceEstimate, labels: Data, labelled: Callable[[ImportanceEstimate], AnyResults]
) -> SegmentsEstimate:
    splits = [Split.of(each.sample.design, labels) for each in whole.data_sets]
    _check_same_rows(splits)

    def fit(rows: IntArray) -> AnyResults:
        pairs = zip(whole.data_sets, splits, strict=True)
        problem, *others = (_problem(each, split.part(rows)) for each, split in pairs)
        if others:
            problem = ImputedProblem(problem.sample, problem.players, sets=(problem, *others))
        return labelled(replace(_solve_as(whole, problem), shown=whole.shown))

    return fit_segments(whole.sample, splits[0], fit)


def _check_same_rows(splits: list[Split]) -> None:
    first = splits[0].rows
    for split in splits[1:]:
        if not all(np.array_equal(rows, split.rows.get(k, ())) for k, rows in first.items()):
            raise InputError(
                "the labels were imputed, so the segments differ between the data sets: pass the "
                "labels as they were observed, with their gaps",
                argument="by",
            )


def _problem(whole: ImportanceEstimate, design: Design) -> Problem:
    n = design.nobs if design.weights is None else np.count_nonzero(design.weights)
    p = len(design.names)
    if n < p + 2:  # with one row fewer, any response would be fitted exactly
        raise InputError(f"too few rows: {p} columns need at least {p + 2}, and there are {n}")
    sample = Sample.of(design)
    return Problem(sample, _players(whole, sample), whole.measure.on(sample))


def _players(whole: ImportanceEstimate, sample: Sample) -> Players:
    """The whole sample's groups and terms in always, less the terms that the segment lacks."""
    present = {term.name for term in sample.terms}

    def names_of(columns: tuple[int, ...]) -> list[Hashable]:
        return [t.name for t in whole.sample.terms if t.columns[0] in columns and t.name in present]

    teams = zip(whole.players.labels, map(names_of, whole.players.columns), strict=True)
    groups = {label: names for label, names in teams if names not in ([], [label])}
    return players_of(sample.terms, names_of(whole.players.always) or None, groups)


def _solve_as(whole: ImportanceEstimate, problem: Problem) -> ImportanceEstimate:
    lmg, normalize = whole.decomposition.lmg, whole.decomposition.normalize
    if isinstance(lmg, SampledShapley):
        return problem.solve(whole.metrics, normalize, "sampled", lmg.tolerance, seed=lmg.seed)
    return problem.solve(whole.metrics, normalize)


@figures_of.register
def _(results: DominanceResults, alpha: float, method: IntervalMethod | None) -> Figures:
    kind = f"general dominance in {estimate_of(results).point.measure.symbol}"
    return Figures(kind, results.general.to_frame(), ("general",), ranked=True)


@figures_of.register(Shares)
def _(results: Shares[ImportanceEstimate], alpha: float, method: IntervalMethod | None) -> Figures:
    return share_figures(estimate_of(results), alpha, method)


def share_figures(
    estimate: ImportanceEstimate, alpha: float, method: IntervalMethod | None
) -> Figures:
    def by_term(values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values.T, estimate.players.labels, list(estimate.metrics))

    measure, normalized = estimate.measure, estimate.decomposition.normalize
    notes = model_notes(estimate)
    if estimate.nobs and estimate.nobs < _FEW_ROWS_PER_COLUMN * len(estimate.sample.names):
        notes.append(
            f"With under {_FEW_ROWS_PER_COLUMN} rows a column, much of a share can be chance."
        )
    figures = Figures(
        f"{'normalised ' * normalized}shares of {measure.symbol}",
        by_term(estimate.shares),
        estimate.metrics,
        ranked=True,
        fractions=measure.is_fraction or normalized,
        normalized=normalized,
        whole=_whole(estimate),
        fit={measure.symbol: estimate.rsquared},
        notes=tuple(notes),
    )
    if not isinstance(estimate, BootstrapEstimate):
        return figures
    method = method or ("t" if estimate.imputations else "percentile")
    lower, upper = map(by_term, estimate.limits(alpha, method, "shares"))
    return replace(
        figures,
        limits=(lower, upper),
        intervals=f"{100 * (1 - alpha):g}% {method}",
        notes=(*notes, *resampling_notes(estimate, method)),
    )


def _whole(estimate: ImportanceEstimate) -> str:
    if not estimate.decomposition.normalize:
        return estimate.measure.whole_on_axis
    adds_up = set(estimate.metrics) <= set(SUM_TO_RSQUARED) and not estimate.players.always
    return estimate.measure.symbol if adds_up else "the metric's total"
