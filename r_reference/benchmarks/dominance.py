"""The timed comparison of dominance and commonality."""

from collections.abc import Iterator

import pandas as pd

from pycare import RelativeImportance
from r_reference.benchmarks.races import simulate
from r_reference.benchmarks.timing import Row, faster, in_python, in_r, medians

_DOMIR = """domir::domir(reformulate(names(d)[-1], "y"), function(formula) {
  summary(lm(formula, d))$r.squared
})"""


def dominance() -> Iterator[Row]:
    """domir gives the three kinds of dominance; our time includes commonality too."""
    X, y = simulate(500, 12)

    def ours() -> object:
        results = RelativeImportance(y, X).fit()
        levels, parts = results.dominance(), results.commonality()
        return levels.general, levels.conditional, levels.complete, parts.coefficients

    d = pd.DataFrame({"y": y}).join(pd.DataFrame(X).add_prefix("x"))
    times = medians({"ours": in_python(ours), "R": in_r(_DOMIR, d=d)}, rounds=3)
    task = "dominance and commonality, 12 terms, 500 rows"
    yield faster(task, times["ours"], "domir", times["R"], 2000)
