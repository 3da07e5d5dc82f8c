"""CAT scores beside R's sda."""

from collections.abc import Iterator
from functools import partial

import pycare
from r_reference.benchmarks.memory import memory_row, traced
from r_reference.benchmarks.races import simulate
from r_reference.benchmarks.timing import Row, faster, in_python, in_r, medians


def cat() -> Iterator[Row]:
    X, y = simulate(200, 50_000)
    run, task = partial(pycare.catscore, X, y > 0), "`catscore`, 200 x 50,000"
    theirs = in_r("sda::catscore(X, factor(y > 0), verbose = FALSE)", X=X, y=y)
    times = medians({"ours": in_python(run), "R": theirs})
    yield faster(task, times["ours"], "sda", times["R"], 40)
    yield memory_row(
        f"memory of {task}", traced(run)[1], X.nbytes / 4, f"X: {X.nbytes / 1e6:.0f} MB"
    )
