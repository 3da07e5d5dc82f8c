"""RC against our own literal R version, in rc.R."""

from itertools import product
from typing import Any

from pycare import RC, causal_criterion
from r_reference.harness import Case, Inputs


def _path(weight: float, start: str) -> Case:
    def ours(i: Inputs) -> dict[str, Any]:
        path = RC(i.y, i.X).fit(k=5, causal_weight=weight, start=start).path
        renamed = path.rename(columns={"relevance_term": "relevance", "causal_term": "causal"})
        shared = renamed[["loo_mse", "mean_c", "relevance", "causal", "score"]]
        return {"selected": i.X.columns.get_indexer(path.index) + 1, **shared}

    return Case(f"rc-{start}-{weight}", "causal", f'rc(X, y, 5, {weight}, "{start}")', ours)


CASES = [
    Case(
        "rc-criterion",
        "causal",
        "list(C = sapply(2:7, function(j) criterion(X[, 1], X[, j], y)))",
        lambda i: {
            "C": [causal_criterion(i.X["noise1"], i.X[j], i.y).statistic for j in i.X.columns[1:]]
        },
    ),
    *(_path(*choice) for choice in product([0, 0.5, 1], ["pair", "single"])),
]
