"""Peak memory beyond the data, as Python's tracemalloc sees numpy allocate it."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import pycare
from r_reference.benchmarks.races import simulate
from r_reference.benchmarks.timing import Row


def traced(function: Callable[[], object]) -> tuple[float, int]:
    """The seconds and the peak bytes of one call."""
    tracemalloc.start()
    start = time.perf_counter()
    function()
    spent, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return spent, peak


def memory_row(task: str, peak: int, limit: float, other: str = "") -> Row:
    used, allowed = f"{peak / 1e6:,.0f} MB", f"{limit / 1e6:,.0f} MB"
    return Row(task, "", other, used, allowed, peak < limit)


def memory() -> Iterator[Row]:
    for n, p in [(200, 50_000), (1000, 20_000), (200_000, 50)]:
        X, y = simulate(n, p)
        (_, peak), size = traced(partial(pycare.carscore, X, y)), f"X: {X.nbytes / 1e6:.0f} MB"
        yield memory_row(f"memory of `carscore`, {n:,} x {p:,}", peak, X.nbytes / 4, size)
    X, y = simulate(500, 30)
    _, peak = traced(lambda: pycare.calc_relimp(y, X))
    yield memory_row("memory of exact lmg, 30 terms", peak, 1e9)
