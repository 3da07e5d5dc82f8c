"""Relative-importance results under the names, and in the order, of relaimpo's slots."""

import numpy as np

from pycare.core.types import FloatArray, IntArray
from pycare.importance.bootstrap import DERIVED
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.estimate import ImportanceEstimate
from pycare.report.results import estimate_of
from pycare.rstyle.relaimpo import booteval_relimp
from pycare.rstyle.relimp_results import BootEvalEstimate, BootEvalResults

_SUFFIXES = {"shares": "", "ranks": ".rank", "differences": ".diff"}


def evaluated(results: BootstrapResults) -> BootEvalResults:
    """With the intervals that the results give by default."""
    return booteval_relimp(results, bty="t" if estimate_of(results).imputations else "perc")


def share_slots(estimate: ImportanceEstimate) -> dict[str, FloatArray]:
    shares = estimate.shares[:, player_order(estimate)]
    return {
        metric + suffix: values
        for of, suffix in _SUFFIXES.items()
        for metric, values in zip(estimate.metrics, DERIVED[of](shares), strict=True)
    }


def interval_slots(estimate: BootEvalEstimate) -> dict[str, FloatArray]:
    """The replicates, and the limits as levels x items."""
    boot, order, slots = estimate.boot, player_order(estimate), {}
    for of, suffix in _SUFFIXES.items():
        replicates = DERIVED[of](boot.replicates.shares[..., order])
        limits = np.array(
            [boot.limits(1 - level, estimate.method, of, order) for level in estimate.levels]
        )
        for i, metric in enumerate(estimate.metrics):
            slots[f"{metric}{suffix}.boot"] = replicates[:, i]
            slots[f"{metric}{suffix}.lower"] = limits[:, 0, i]
            slots[f"{metric}{suffix}.upper"] = limits[:, 1, i]
    return slots


def player_order(estimate: ImportanceEstimate) -> IntArray:
    """R's order is ours, except that R has no groups of one column and puts interactions last."""
    degrees, players = _degrees(estimate), estimate.players

    def place(player: int) -> tuple[bool, int, int]:
        columns = players.columns[player]
        single = len(columns) == 1
        return single, degrees[list(columns)].min(), columns[0] if single else player

    return np.array(sorted(range(len(players)), key=place))


def column_order(estimate: ImportanceEstimate) -> IntArray:
    """Of the rows of the average coefficients."""
    shared = np.sort(estimate.players.positions)
    return np.argsort(_degrees(estimate)[shared], kind="stable")


def _degrees(estimate: ImportanceEstimate) -> IntArray:
    terms = sorted(estimate.sample.terms, key=lambda term: term.columns)
    return np.repeat([len(term.variables) for term in terms], [len(term.columns) for term in terms])
