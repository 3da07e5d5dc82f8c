"""Peak memory beyond the data, as Python's tracemalloc sees numpy allocate it."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import pycare
from r_reference.benchmarks.races import simulate
from r_reference.benchmarks.timing import Row, seconds


def _row(task: str, function: Callable[[], object], limit: float, other: str = "") -> Row:
    start = time.perf_counter()
    function()
    spent = time.perf_counter() - start
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    used, allowed = f"{peak / 1e6:,.0f} MB", f"{limit / 1e6:,.0f} MB"
    return Row(task, seconds(spent), other, used, allowed, peak < limit)


def memory() -> Iterator[Row]:
    for n, p in [(200, 50_000), (1000, 20_000), (200_000, 50)]:
        X, y = simulate(n, p)
        run, size = partial(pycare.carscore, X, y), f"X: {X.nbytes / 1e6:.0f} MB"
        yield _row(f"memory of `carscore`, {n:,} x {p:,}", run, X.nbytes / 4, size)
    X, y = simulate(500, 30)
    yield _row("memory of exact lmg, 30 terms", lambda: pycare.calc_relimp(y, X), 1e9)

    with tempfile.TemporaryDirectory() as folder:
        rng = np.random.default_rng(1)
        genotypes = np.memmap(Path(folder) / "x", np.int8, "w+", shape=(1000, 10**6))
        for row in genotypes:
            row[:] = rng.binomial(2, rng.uniform(0.2, 0.4), 10**6)
        y = genotypes[:, :20].sum(axis=1) + rng.normal(size=1000)
        task = "memory of scores and p-values, 1,000 x 1,000,000 int8 map"
        yield _row(task, lambda: pycare.CAR(y, genotypes).fit().pvalues, 1e9, "file: 1,000 MB")
