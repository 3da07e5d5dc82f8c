"""Interleaved timings, and the rows that they make."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any, NamedTuple

from pycare.rbridge.session import as_r, evaluate

Timer = Callable[[], float]

_SHORTEST_RUN = 0.2
_LONGEST_TOTAL = 3  # seconds, after which a slow call is not timed again
_R_LOOP = """start <- Sys.time(); runs <- 0
repeat {{
  {code}
  runs <- runs + 1
  spent <- as.numeric(Sys.time() - start, units = "secs")
  if (spent >= {shortest}) break
}}
spent / runs"""


class Row(NamedTuple):
    task: str
    ours: str
    other: str
    ratio: str
    target: str
    met: bool


def in_python(function: Callable[[], object]) -> Timer:
    def timer() -> float:
        start, runs = time.perf_counter(), 0
        while (spent := time.perf_counter() - start) < _SHORTEST_RUN:
            function()
            runs += 1
        return spent / runs

    return timer


def in_r(code: str, **inputs: Any) -> Timer:
    """Timed inside R, on data that are already there."""
    values = {name: as_r(value) for name, value in inputs.items()}
    return lambda: evaluate(_R_LOOP.format(code=code, shortest=_SHORTEST_RUN), values)[0]


def medians(timers: Mapping[str, Timer], rounds: int = 5) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            if sum(times[name]) > _LONGEST_TOTAL:
                continue
            time.sleep(0.2)  # the other BLAS's threads spin for a while after their work
            times[name].append(timer())
    return {name: median(values) for name, values in times.items()}


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def faster(task: str, ours: float, rival: str, theirs: float, target: float) -> Row:
    ratio = theirs / ours
    shown = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}"
    other = f"{rival}: {seconds(theirs)}"
    return Row(task, seconds(ours), other, f"{shown}x faster", f"{target:,}x", ratio >= target)


def within(task: str, ours: float, base: str, theirs: float, target: float) -> Row:
    ratio, other = ours / theirs, f"{base}: {seconds(theirs)}"
    return Row(task, seconds(ours), other, f"{ratio:.2f} of its time", f"{target}", ratio <= target)
