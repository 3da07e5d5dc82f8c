"""Large data, beside the one Gram product that no method can avoid."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pycare
from r_reference.benchmarks.memory import memory_row, traced
from r_reference.benchmarks.races import simulate, simulate_factors
from r_reference.benchmarks.timing import Row, in_python, medians, within


def floors() -> Iterator[Row]:
    for (n, p), target in [((200, 50_000), 2), ((1000, 20_000), 1.6)]:
        (X, y), task = simulate(n, p), f"`carscore`, {n:,} x {p:,}"
        layouts = {
            "C order": X,
            "Fortran order": np.asfortranarray(X),
            "DataFrame": pd.DataFrame(X),
        }
        timers = {name: in_python(partial(pycare.carscore, x, y)) for name, x in layouts.items()}
        times = medians(timers | {"floor": in_python(lambda X=X: X @ X.T)})
        for name in layouts:
            yield within(f"{task}, {name}", times[name], "floor", times["floor"], target)

    X, y = simulate(200, 50_000)
    scores = in_python(partial(pycare.carscore, X, y))
    both, alone = medians(
        {"": in_python(lambda: pycare.carscore(X, y).pvalues), "scores": scores}
    ).values()
    yield within("scores and p-values, 200 x 50,000", both, "the scores", alone, 3)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            (busy,) = medians({"busy": scores}).values()
        finally:
            neighbour.kill()
    yield within("`carscore`, 200 x 50,000, beside a busy process", busy, "alone", alone, 2)


def large() -> Iterator[Row]:
    for n, p, target in [(3000, 6000, 2.2), (6000, 3000, 2.5), (3000, 3000, 6)]:
        X, y = simulate_factors(n, p)
        run, short = partial(pycare.carscore, X, y), X if p >= n else X.T
        timers = {"ours": in_python(run), "floor": in_python(lambda z=short: z @ z.T)}
        ours, floor = medians(timers, 3).values()
        yield within(f"`carscore`, {n:,} x {p:,}", ours, "floor", floor, target)
    X, y = simulate_factors(6000, 12_000)
    yield from _single_runs(X, y, "6,000 x 12,000")


def on_disk() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        rng = np.random.default_rng(1)
        genotypes = np.memmap(Path(folder) / "x", np.int8, "w+", shape=(1000, 10**6))
        for row in genotypes:
            row[:] = (rng.random((2, 10**6), np.float32) < rng.uniform(0.2, 0.4)).sum(axis=0)
        y = genotypes[:, :20].sum(axis=1) + rng.normal(size=1000)
        part = genotypes[:, :50_000].astype(float)

        def gram() -> np.ndarray:
            return sum(part @ part.T for _ in range(20))

        def run() -> pd.Series:
            return pycare.CAR(y, genotypes).fit().pvalues

        ours, peak = traced(run)
        task = "scores and p-values, 1,000 x 1,000,000 int8 map"
        yield within(task, ours, "floor", in_python(gram)(), 3)
        yield memory_row(f"memory of {task}", peak, 1e9, "file: 1,000 MB")


def reach() -> Iterator[Row]:
    n, p, task = 15_000, 20_000, "15,000 x 20,000 float32 map"
    with tempfile.TemporaryDirectory() as folder:
        X, y = simulate_factors(n, p, np.memmap(Path(folder) / "x", np.float32, "w+", shape=(n, p)))
        yield from _single_runs(X, y, task)


def _single_runs(X: np.ndarray, y: np.ndarray, size: str) -> Iterator[Row]:
    """The scores and then the p-values of wide data, with the peak memory of both."""
    z, of_scores = np.asarray(X, float), []
    floor = in_python(partial(np.matmul, z, z.T))()
    del z

    def run() -> None:
        start = time.perf_counter()
        fit = pycare.carscore(X, y)
        of_scores.append(time.perf_counter() - start)
        fit.pvalues.min()

    both, peak = traced(run)
    yield within(f"`carscore`, {size}", of_scores[0], "floor", floor, 1.8)
    yield within(f"scores and p-values, {size}", both, "floor", floor, 3.3)
    square = 8 * len(X) ** 2
    beside = f"Gram matrix: {square / 1e6:,.0f} MB"
    yield memory_row(f"memory of scores and p-values, {size}", peak, 2.5 * square, beside)
