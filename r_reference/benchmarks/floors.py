"""Passes over wide data, beside the one Gram product that no method can avoid."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pycare
from r_reference.benchmarks.memory import memory_row
from r_reference.benchmarks.races import simulate
from r_reference.benchmarks.timing import Row, in_python, medians, within


def floors() -> Iterator[Row]:
    for (n, p), target in [((200, 50_000), 1.5), ((1000, 20_000), 1.25)]:
        (X, y), task = simulate(n, p), f"`carscore`, {n:,} x {p:,}"
        layouts = {
            "C order": X,
            "Fortran order": np.asfortranarray(X),
            "DataFrame": pd.DataFrame(X),
        }
        timers = {name: in_python(partial(pycare.carscore, x, y)) for name, x in layouts.items()}
        times = medians(timers | {"floor": in_python(lambda X=X: np.linalg.eigh(X @ X.T))}, 9)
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

        ours, floor = medians({"ours": in_python(run), "Gram": in_python(gram)}).values()
        task = "scores and p-values, 1,000 x 1,000,000 int8 map"
        yield within(task, ours, "a Gram product", floor, 3)
        yield memory_row(f"memory of {task}", run, 1e9, "file: 1,000 MB")
