"""Runs the benchmarks; without arguments, all but `reach`, and it rewrites the manual's table.

uv run --extra r --compile-bytecode --with ls-spa python -m r_reference.benchmarks [car fdr ...]
"""

import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from pycare.rbridge.session import evaluate, versions
from r_reference.benchmarks import floors, races
from r_reference.benchmarks.classes import cat
from r_reference.benchmarks.command import command
from r_reference.benchmarks.dominance import dominance
from r_reference.benchmarks.memory import memory
from r_reference.benchmarks.models import mixed, models
from r_reference.benchmarks.network import network
from r_reference.harness import HERE, PACKAGES
from r_reference.tables import markdown, with_table

PAGE = HERE.parent / "vignettes" / "benchmark.md"
BENCHMARKS = [
    races.car,
    races.car_large,
    floors.floors,
    floors.large,
    floors.on_disk,
    cat,
    races.scaling,
    races.many,
    races.formula,
    races.fdr,
    races.crossval,
    races.importance,
    races.corners,
    races.sampled,
    dominance,
    models,
    mixed,
    races.rc,
    network,
    command,
    races.importing,
    memory,
]
ON_REQUEST = [floors.reach]  # it takes five minutes and 6 GB


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = next((line.split(": ")[1] for line in lines if "model name" in line), platform.machine())
    in_python = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "ls-spa"))
    in_r = ", ".join(f"{name} {number}" for name, number in versions(PACKAGES).items())
    blas = Path(evaluate("La_library()")[0]).name
    kernels = {lib["architecture"] for lib in threadpool_info() if "architecture" in lib}
    return (
        f"Measured on {os.cpu_count()} cores of {cpu}: Python {platform.python_version()}, "
        f"{in_python}; {in_r}, on `{blas}`. OpenBLAS's kernels: {', '.join(sorted(kernels))}."
    )


def main(names: list[str]) -> None:
    known = {benchmark.__name__: benchmark for benchmark in [*BENCHMARKS, *ON_REQUEST]}
    if set(names) - set(known):
        raise SystemExit(f"the benchmarks are: {', '.join(known)}")
    rows = []
    for benchmark in [known[name] for name in names] or BENCHMARKS:
        for row in benchmark():
            target = row.target + ("" if row.met else " **missed**")
            cells = row.task, row.ours, row.other, row.ratio
            rows.append(dict(zip(["task", "pycare", "beside", "result"], cells, strict=True)))
            print(*cells, f"target {target}", sep=" | ", flush=True)
    if not names:
        table = f"{markdown(rows)}\n\n{machine()}"
        PAGE.write_text(with_table(PAGE.read_text("utf-8"), "benchmark", table), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
