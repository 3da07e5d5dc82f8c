"""relaimpo's S4 objects, filled with our numbers."""

from itertools import combinations
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.types import FloatArray
from pycare.games.shapley import ExactShapley
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.estimate import ImportanceEstimate, Shown
from pycare.importance.results import RelativeImportanceResults
from pycare.rbridge.exporting import object_of
from pycare.rbridge.relaimpo.slots import (
    column_order,
    evaluated,
    interval_slots,
    player_order,
    share_slots,
)
from pycare.rbridge.session import evaluate
from pycare.rbridge.values import as_r_matrix, labels, with_attributes
from pycare.report.results import estimate_of
from pycare.rstyle.relaimpo import BTY_OF
from pycare.rstyle.relimp_results import BootEvalEstimate, BootEvalResults, RelimpResults

_NEW = """object <- methods::new(methods::getClass(class, where = asNamespace("relaimpo")))
for (name in names(slots)) methods::slot(object, name) <- slots[[name]]
object@call <- quote(pycare())
object"""
_MAX_TERMS_AVERAGED = 20  # beyond, the average coefficients take long and print as a wall
_LETTERS = ascii_letters.swapcase()


@object_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> Any:
    return evaluate(
        _NEW, {"class": "relimplm", "slots": _point_slots(estimate_of(results))}, ["relaimpo"]
    )


@object_of.register
def _(results: BootstrapResults) -> Any:
    return object_of(evaluated(results))


@object_of.register
def _(results: BootEvalResults) -> Any:
    estimate = estimate_of(results)
    boot, shown = estimate.boot, estimate.shown
    intervals, shares, replicates = interval_slots(estimate), share_slots(estimate), boot.replicates
    players = estimate.players.labels[player_order(estimate)]
    pairs = [f"{first}-{second}" for first, second in combinations(players, 2)]
    slots = _point_slots(estimate) | _as_shown(intervals, shown)
    slots |= {
        "var.y.boot": replicates.response_variance * results.var_y,
        "R2.boot": replicates.rsquared[:, 0],
        "R2.decomp.boot": replicates.rsquared[:, 1],
        "level": list(estimate.levels),
        "nboot": float(len(replicates.shares)),
        "rank": shown.ranks,
        "diff": shown.differences,
        "fixed": boot.fixed,
        "sort": shown.sort,
        "bty": BTY_OF[estimate.method],
        "type": list(estimate.selected),
        "mark": _marks(estimate, shares | intervals, list(players), ""),
    }
    if shown.differences and pairs:
        slots["markdiff"] = _marks(estimate, shares | intervals, pairs, ".diff")
    return evaluate(_NEW, {"class": "relimplmbooteval", "slots": slots}, ["relaimpo"])


def _point_slots(estimate: ImportanceEstimate) -> dict[str, Any]:
    results = RelimpResults(estimate)
    game, names, order = estimate.players, estimate.sample.names, player_order(estimate)
    players = estimate.players.labels[order]
    slots: dict[str, Any] = {
        "var.y": results.var_y,
        "R2": results.R2,
        "R2.decomp": results.R2_decomp,
        "namen": labels([estimate.sample.endog_name, *players]),
        "type": list(estimate.metrics),
        "rela": estimate.decomposition.normalize,
    }
    for name, values in _as_shown(share_slots(estimate), estimate.shown).items():
        slots[name] = with_attributes(values, names=None if "diff" in name else labels(players))
    if estimate.nobs is not None:
        slots["nobs"] = estimate.nobs
    if game.always:
        always = np.array(game.always)
        slots |= {"always": always + 2, "alwaysnam": labels(names[always])}
    if game.widths.max() > 1:
        members = tuple(labels(names[list(game.columns[j])]) for j in order)
        slots["groupdocu"] = (tuple(map(str, players)), members)
    if isinstance(estimate.decomposition.lmg, ExactShapley) and len(game) <= _MAX_TERMS_AVERAGED:
        slots["ave.coeffs"] = as_r_matrix(results.ave_coeffs.iloc[column_order(estimate)])
    return slots


def _as_shown(slots: dict[str, FloatArray], shown: Shown) -> dict[str, FloatArray]:
    wanted = {"rank": shown.ranks, "diff": shown.differences}
    hidden = [part for part, is_shown in wanted.items() if not is_shown]
    return {name: values for name, values in slots.items() if not any(h in name for h in hidden)}


def _marks(
    estimate: BootEvalEstimate, slots: dict[str, FloatArray], items: list[Any], suffix: str
) -> Any:
    """The table of text that R prints: the estimate, its marks, and the limits at each level."""
    rows, index = [], []
    for metric in estimate.selected:
        point, lower, upper = (slots[metric + suffix + end] for end in ("", ".lower", ".upper"))
        size = np.abs(point) if suffix else point
        for j in np.argsort(-size, kind="stable") if estimate.shown.sort else range(len(items)):
            marks = []
            if suffix:
                excludes_zero = (lower[:, j] > 0) | (upper[:, j] < 0)
                marks = [" * " if excludes else " " for excludes in excludes_zero]
            elif estimate.shown.ranks:
                ranks = zip(
                    slots[f"{metric}.rank.lower"], slots[f"{metric}.rank.upper"], strict=True
                )
                marks = [_rank_letters(low[j], high[j], len(items)) for low, high in ranks]
            limits = [f"{value:.4f}" for value in (*lower[:, j], *upper[:, j])]
            rows.append([f"{point[j]:.4f}", *marks, *limits])
            index.append(f"{items[j]}.{metric}")
    levels = [f"{level:g}" for level in estimate.levels]
    per_level = 3 if suffix or estimate.shown.ranks else 2  # a mark, and the two limits
    columns = ["difference" if suffix else "percentage", *levels * per_level]
    return as_r_matrix(pd.DataFrame(rows, index, columns))


def _rank_letters(lower: float, upper: float, g: int) -> str:
    return "".join(c if lower <= rank <= upper else "_" for rank, c in enumerate(_LETTERS[:g], 1))
