"""Peak memory beyond the data, as Python's tracemalloc sees numpy allocate it."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import pycare
from r_reference.benchmarks.races import simulate
from r_reference.benchmarks.timing import Row


def memory_row(task: str, function: Callable[[], object], limit: float, other: str = "") -> Row:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    used, allowed = f"{peak / 1e6:,.0f} MB", f"{limit / 1e6:,.0f} MB"
    return Row(task, "", other, used, allowed, peak < limit)


def memory() -> Iterator[Row]:
    for n, p in [(200, 50_000), (1000, 20_000), (200_000, 50)]:
        X, y = simulate(n, p)
        run, size = partial(pycare.carscore, X, y), f"X: {X.nbytes / 1e6:.0f} MB"
        yield memory_row(f"memory of `carscore`, {n:,} x {p:,}", run, X.nbytes / 4, size)
    X, y = simulate(500, 30)
    yield memory_row("memory of exact lmg, 30 terms", lambda: pycare.calc_relimp(y, X), 1e9)
