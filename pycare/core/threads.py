"""Using every core: our own threads over whole blocks, with BLAS held to one thread in each."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache
from itertools import islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class _BlasLimit:
    """The limit is the whole process's, so the last thread to leave it is the one to lift it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._restore = threading.Lock(), 0, ExitStack()
        self._before = 1

    def allowed(self) -> int:
        """The threads that the user allows BLAS, whether or not this limit holds."""
        with self._lock:
            return self._before if self._holders else _blas_threads()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._before = _blas_threads()
                self._restore.enter_context(_blas().limit(limits=1))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._restore.close()


_ONE_THREAD = _BlasLimit()


def one_blas_thread() -> _BlasLimit:
    """For many small products, which a threaded BLAS slows down greatly on a busy machine."""
    return _ONE_THREAD


def n_threads() -> int:
    """As many as the user allows BLAS and the process; 1 if the caller is a thread of others."""
    if threading.current_thread() is not threading.main_thread():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(_ONE_THREAD.allowed(), cores or 1)


def _blas_threads() -> int:
    return int(min((library.num_threads for library in _blas().lib_controllers), default=1))


@contextmanager
def in_order(tasks: Iterable[Callable[[], T]], threads: int, held: int) -> Iterator[Iterator[T]]:
    """The tasks' results in their own order, so that no sum depends on which thread was first.

    At most `held` tasks are begun and not yet used, which bounds memory and the wait after Ctrl-C.
    """
    if threads < 2:
        yield (task() for task in tasks)
        return
    # A caller that only waits is woken on a busy core by every result. But while it works it hands
    # out nothing, so it can be one of the threads only if there are tasks to spare.
    helps = held > threads
    with one_blas_thread():
        pool = ThreadPoolExecutor(threads - 1 if helps else threads, "pycare")
        try:
            yield _results((_Job(pool, task) for task in tasks), held, helps)
        finally:
            pool.shutdown(cancel_futures=True)


class _Job(Generic[T]):
    """A task that is offered to the pool, and that the calling thread may take back."""

    def __init__(self, pool: ThreadPoolExecutor, task: Callable[[], T]) -> None:
        self._task, self.future = task, pool.submit(copy_context().run, task)

    def run_here(self) -> bool:
        """False if it has begun already."""
        if not self.future.cancel():
            return False
        self.future = Future()
        self.future.set_result(self._task())
        return True


def _results(jobs: Iterator[_Job[T]], held: int, helps: bool) -> Iterator[T]:
    offered = deque(islice(jobs, held))
    while offered:
        if helps and not offered[0].future.done() and any(job.run_here() for job in offered):
            continue
        yield offered.popleft().future.result()
        offered.extend(islice(jobs, 1))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    # It searches the loaded libraries, which takes milliseconds.
    return ThreadpoolController().select(user_api="blas")
