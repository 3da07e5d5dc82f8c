"""Refusing, at once, a request that is too large."""

import os
from collections.abc import Iterator
from pathlib import Path

from pycare.core.errors import LimitError
from pycare.core.options import check_count

MAX_RESAMPLES = 10_000_000
_TRIFLE = 1e7  # bytes that need no look at the limits
_PROCESS, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


def check_memory(n_floats: float, what: str, alternative: str) -> None:
    """Refuse a request whose float64 arrays exceed the memory that this process may use."""
    if 8 * n_floats < _TRIFLE:
        return
    available, whose = min(_memory_limits())
    if 8 * n_floats > available:
        raise LimitError(
            f"{what} needs {_gigabytes(8 * n_floats)} of memory, and the limit here is "
            f"{_gigabytes(available)} ({whose}): {alternative}"
        )


def check_resamples(name: str, value: object, least: int = 1, floats_each: int = 1) -> int:
    """A number of resamples, of each of which so many numbers are kept."""
    count = check_count(name, value, least)
    alternative = "a few thousand are enough for nearly any purpose"
    if count > MAX_RESAMPLES:
        raise LimitError(f"{name} is {count:,}, and the limit is {MAX_RESAMPLES:,}: {alternative}")
    check_memory(count * floats_each, f"keeping {count:,} resamples", alternative)
    return count


def _memory_limits() -> Iterator[tuple[float, str]]:
    if not hasattr(os, "sysconf"):  # Windows
        yield 64e9, "assumed"
        return
    page = os.sysconf("SC_PAGE_SIZE")
    yield os.sysconf("SC_PHYS_PAGES") * page, "the machine's"
    yield from _process_limits(page)
    yield from _container_limits()


def _process_limits(page: int) -> Iterator[tuple[float, str]]:
    """What ``ulimit -v`` and ``ulimit -d`` leave beyond what the process holds already."""
    import resource

    pages = _words(_PROCESS / "statm") or ["0"] * 6
    for kind, used in [(resource.RLIMIT_AS, pages[0]), (resource.RLIMIT_DATA, pages[5])]:
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            yield max(limit - int(used) * page, 0), "what the process's ulimit leaves"


def _container_limits() -> Iterator[tuple[float, str]]:
    """The caps of the process's control group and of its parents, in version 1 or 2."""
    for entry in _words(_PROCESS / "cgroup"):
        controllers, _, group = entry.partition(":")[2].partition(":")
        if controllers and "memory" not in controllers.split(","):
            continue
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            for cap in filter(str.isdecimal, _words(_CGROUPS / controllers / folder / file)):
                yield int(cap), "the container's or the job's"


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:  # not Linux, or not such a limit
        return []


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{0 if size >= 1e10 else 2}f} GB"
