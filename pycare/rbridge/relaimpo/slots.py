"""Relative-importance results under the names, and in the order, of relaimpo's slots."""

import numpy as np

from pycare.core.types import FloatArray, IntArray
from pycare.importance.bootstrap import DERIVED
from pycare.importance.shares import Shares
from pycare.rstyle.relimp_results import BootEvalResults

_SUFFIXES = {"shares": "", "ranks": ".rank", "differences": ".diff"}


def share_slots(results: Shares) -> dict[str, FloatArray]:
    shares = results._shares[:, player_order(results)]
    return {
        metric + suffix: values
        for of, suffix in _SUFFIXES.items()
        for metric, values in zip(results._decompose.metrics, DERIVED[of](shares), strict=True)
    }


def interval_slots(results: BootEvalResults) -> dict[str, FloatArray]:
    """The replicates, and the limits as levels x items."""
    boot, order, slots = results._boot, player_order(results), {}
    for of, suffix in _SUFFIXES.items():
        replicates = DERIVED[of](boot._replicates.shares[..., order])
        limits = np.array(
            [boot._limits(1 - level, results._method, of, order) for level in results._levels]
        )
        for i, metric in enumerate(results._decompose.metrics):
            slots[f"{metric}{suffix}.boot"] = replicates[:, i]
            slots[f"{metric}{suffix}.lower"] = limits[:, 0, i]
            slots[f"{metric}{suffix}.upper"] = limits[:, 1, i]
    return slots


def player_order(results: Shares) -> IntArray:
    """Ours is R's, but that R has no groups of one column, and puts interactions last."""
    degrees, game = _degrees(results), results._decompose.game
    keys = [
        (len(columns) == 1, degrees[list(columns)].min(), columns[0] if len(columns) == 1 else j)
        for j, columns in enumerate(game.columns)
    ]
    return np.array(sorted(range(len(game)), key=keys.__getitem__))


def column_order(results: Shares) -> IntArray:
    """Of the rows of the average coefficients."""
    shared = np.sort(results._decompose.game.positions)
    return np.argsort(_degrees(results)[shared], kind="stable")


def _degrees(results: Shares) -> IntArray:
    terms = sorted(results._sample.terms, key=lambda term: term.columns)
    return np.repeat([len(term.variables) for term in terms], [len(term.columns) for term in terms])
