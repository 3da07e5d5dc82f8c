"""relaimpo's S4 objects, filled with our numbers."""

from itertools import combinations
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.types import FloatArray
from pycare.importance.bootstrap import BootstrapResults
from pycare.importance.lmg import ExactLmg
from pycare.importance.results import RelativeImportanceResults
from pycare.rbridge.exporting import object_of
from pycare.rbridge.relaimpo.slots import column_order, interval_slots, player_order, share_slots
from pycare.rbridge.session import evaluate
from pycare.rbridge.values import as_r_matrix, labels, with_attributes
from pycare.rstyle.relaimpo import BTY_OF, booteval_relimp
from pycare.rstyle.relimp_results import BootEvalResults, RelimpResults, Shown

_NEW = """object <- methods::new(methods::getClass(class, where = asNamespace("relaimpo")))
for (name in names(slots)) methods::slot(object, name) <- slots[[name]]
object@call <- quote(pycare())
object"""
_MAX_TERMS_AVERAGED = 20  # beyond, the average coefficients take long and print as a wall
_LETTERS = ascii_letters.swapcase()


@object_of.register
def _(results: RelativeImportanceResults) -> Any:
    if not isinstance(results, RelimpResults):
        results = RelimpResults(*results._estimate(), Shown(ranks=True, differences=False))
    return evaluate(_NEW, {"class": "relimplm", "slots": _estimate(results)}, ["relaimpo"])


@object_of.register
def _(results: BootstrapResults) -> Any:
    return object_of(booteval_relimp(results))


@object_of.register
def _(results: BootEvalResults) -> Any:
    boot, shown = results._boot, results._shown
    intervals, shares, replicates = interval_slots(results), share_slots(results), boot._replicates
    players = results._labels[player_order(results)]
    pairs = [f"{first}-{second}" for first, second in combinations(players, 2)]
    slots = _estimate(results) | _as_shown(intervals, shown)
    slots |= {
        "var.y.boot": replicates.response_variance * results.var_y,
        "R2.boot": replicates.rsquared[:, 0],
        "R2.decomp.boot": replicates.rsquared[:, 1],
        "level": list(results._levels),
        "nboot": float(len(replicates.shares)),
        "rank": shown.ranks,
        "diff": shown.differences,
        "fixed": boot._fixed,
        "sort": shown.sort,
        "bty": BTY_OF[results._method],
        "type": list(results._selected),
        "mark": _marks(results, shares | intervals, list(players), ""),
    }
    if shown.differences and pairs:
        slots["markdiff"] = _marks(results, shares | intervals, pairs, ".diff")
    return evaluate(_NEW, {"class": "relimplmbooteval", "slots": slots}, ["relaimpo"])


def _estimate(results: RelimpResults) -> dict[str, Any]:
    game, names, order = results._decompose.game, results._sample.names, player_order(results)
    players = results._labels[order]
    slots: dict[str, Any] = {
        "var.y": results.var_y,
        "R2": results.R2,
        "R2.decomp": results.R2_decomp,
        "namen": labels([results._sample.endog_name, *players]),
        "type": list(results._decompose.metrics),
        "rela": results._decompose.normalize,
    }
    for name, values in _as_shown(share_slots(results), results._shown).items():
        slots[name] = with_attributes(values, names=None if "diff" in name else labels(players))
    if results.nobs is not None:
        slots["nobs"] = results.nobs
    if game.always:
        always = np.array(game.always)
        slots |= {"always": always + 2, "alwaysnam": labels(names[always])}
    if game.widths.max() > 1:
        members = tuple(labels(names[list(game.columns[j])]) for j in order)
        slots["groupdocu"] = (tuple(map(str, players)), members)
    if isinstance(results._decompose.lmg, ExactLmg) and len(game) <= _MAX_TERMS_AVERAGED:
        slots["ave.coeffs"] = as_r_matrix(results.ave_coeffs.iloc[column_order(results)])
    return slots


def _as_shown(slots: dict[str, FloatArray], shown: Shown) -> dict[str, FloatArray]:
    hidden = [".rank"] * (not shown.ranks) + [".diff"] * (not shown.differences)
    return {name: values for name, values in slots.items() if not any(h in name for h in hidden)}


def _marks(
    results: BootEvalResults, slots: dict[str, FloatArray], items: list[Any], suffix: str
) -> Any:
    """The table of text that R prints: the estimate, its marks, and the limits at each level."""
    rows, index, levels = [], [], [f"{level:g}" for level in results._levels]
    for metric in results._selected:
        estimate, lower, upper = (slots[metric + suffix + end] for end in ("", ".lower", ".upper"))
        size = -np.abs(estimate) if suffix else -estimate
        for j in np.argsort(size, kind="stable") if results._shown.sort else range(len(items)):
            if suffix:
                marks = np.where((lower[:, j] > 0) | (upper[:, j] < 0), " * ", " ").tolist()
            else:
                ranks = zip(
                    *(slots[f"{metric}.rank.{end}"][:, j] for end in ("lower", "upper")),
                    strict=True,
                )
                marks = [_rank_letters(low, high, len(items)) for low, high in ranks]
            limits = [f"{value:.4f}" for value in (*lower[:, j], *upper[:, j])]
            rows.append(
                [f"{estimate[j]:.4f}", *marks * bool(suffix or results._shown.ranks), *limits]
            )
            index.append(f"{items[j]}.{metric}")
    columns = ["difference" if suffix else "percentage", *levels * (len(rows[0]) // len(levels))]
    return as_r_matrix(pd.DataFrame(rows, index, columns[: len(rows[0])]))


def _rank_letters(lower: float, upper: float, g: int) -> str:
    return "".join(c if lower <= rank <= upper else "_" for rank, c in enumerate(_LETTERS[:g], 1))
