"""Properties that stand for relaimpo's slots, of which each metric has a dozen."""

from typing import Any

import pandas as pd

from pycare.importance.bootstrap import DERIVED, Quantity
from pycare.importance.shares import pairs_of
from pycare.report.results import estimate_of

Three = tuple[Any, Any, Any]


def point_slots(metric: str) -> Three:
    """The shares, their ranks and their differences."""

    def slot(field: str) -> property:
        def get(results: Any) -> pd.Series:
            _position(results, metric)
            return getattr(results, field)[metric]

        return property(get, doc=f"The {metric} column of `{field}`.")

    return slot("importance"), slot("ranks"), slot("differences")


def bootstrap_slots(metric: str, of: Quantity) -> Three:
    """The lower limits, the upper limits and the replicates."""
    items = "pairs of terms" if of == "differences" else "terms"

    def columns(results: Any) -> pd.Index:
        terms = estimate_of(results).players.labels.copy()
        return pairs_of(terms) if of == "differences" else terms

    def limit(side: int, name: str) -> property:
        def get(results: Any) -> pd.DataFrame:
            i, estimate = _position(results, metric), estimate_of(results)
            limits = [estimate.boot.limits(1 - p, estimate.method, of) for p in estimate.levels]
            levels = pd.Index(estimate.levels, name="level")
            return pd.DataFrame([each[side, i] for each in limits], levels, columns(results))

        return property(get, doc=f"The {name} limits of the {metric} {of}, levels x {items}.")

    def replicates(results: Any) -> pd.DataFrame:
        shares = estimate_of(results).boot.replicates.shares[:, _position(results, metric)]
        return pd.DataFrame(DERIVED[of](shares), columns=columns(results), copy=True)

    doc = f"The resampled {metric} {of}, resamples x {items}."
    return limit(0, "lower"), limit(1, "upper"), property(replicates, doc=doc)


def _position(results: Any, metric: str) -> int:
    metrics: tuple[str, ...] = estimate_of(results).metrics
    if metric not in metrics:
        raise AttributeError(f"{metric} was not computed: add it to type")
    return metrics.index(metric)
