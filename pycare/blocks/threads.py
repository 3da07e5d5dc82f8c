"""How a pass uses the machine: the size of its blocks, and the threads that take them.

Ctrl-C can strike between any two steps of the calling thread. `concurrent.futures` may then keep a
lock and hang, so this uses only the locks and the queue that are written in C.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import copy_context
from functools import cache, partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

import numpy as np

from pycare.core.types import FloatArray

BLOCK_CELLS = 100_000  # data of this size are one block
LARGE_CELLS = 5_000_000  # from here on, a block takes most of a megabyte
MAX_SLAB_CELLS = 32_000_000
_CACHED_CELLS = 200_000
_LEAST_THREADED_CELLS = 1_000_000
# Beyond this side, the Gram product is nearly all of the work, which BLAS's threads share well.
_MOST_THREADED_BREADTH = 2000
_MOST_UNTHREADED_SIDE = 400  # up to here, a second thread hardly helps an eigendecomposition
T = TypeVar("T")
_LONG_RUN = 128


def block_length(shape: tuple[int, int], axis: int) -> int:
    """It does not depend on the number of threads, so that neither does any sum's rounding."""
    length, breadth = shape[axis], max(shape[1 - axis], 1)
    cells = min(max(length * breadth // 48, BLOCK_CELLS // 2), _CACHED_CELLS)
    # A thin block would spend its time writing the Gram matrix, not computing it.
    least = min(3 * breadth // 4, 1024, MAX_SLAB_CELLS // breadth)
    return max(cells // breadth, least, 1)


def threads_for(shape: tuple[int, int], axis: int) -> int:
    length, breadth = shape[axis], shape[1 - axis]
    if length * breadth < _LEAST_THREADED_CELLS or breadth > _MOST_THREADED_BREADTH:
        return 1
    # Each thread holds about two blocks, and together they should stay small beside X.
    return min(n_threads(), max(length // (12 * block_length(shape, axis)), 2))


def spare_blocks(shape: tuple[int, int], axis: int) -> int:
    """A few in waiting keep the threads busy during a merge, if their summaries are small."""
    return min(shape[axis] // (48 * max(shape[1 - axis], 1)), 3)


def cores_kept_for_passes(shape: tuple[int, int]) -> AbstractContextManager[None]:
    """After any product, BLAS's idle threads spin for a while on the cores that a pass needs."""
    threaded = shape[0] * shape[1] >= _LEAST_THREADED_CELLS
    return one_blas_thread() if threaded and min(shape) <= _MOST_UNTHREADED_SIDE else nullcontext()


class _BlasLimit:
    """The limit is the whole process's, so its last holder is the one to lift it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._holders: set[object] = set()
        self._before: list[int] = []

    def allowed(self) -> int:
        """The threads that the user allows BLAS, whether or not this limit holds."""
        with self._lock:
            return min(self._before or _blas_threads(), default=1)

    def hold(self, holder: object) -> None:
        with self._lock:
            self._before = self._before or _blas_threads()
            self._holders.add(holder)
            for library in _blas_libraries():
                library.set_num_threads(1)

    def release(self, holder: object) -> None:
        """It can be called again, and then finishes what an interrupted call left undone."""
        with self._lock:
            self._holders.discard(holder)
            if self._before and not self._holders:
                for library, threads in zip(_blas_libraries(), self._before, strict=True):
                    library.set_num_threads(threads)
                self._before = []


_ONE_THREAD = _BlasLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small products, which a threaded BLAS slows down greatly on a busy machine."""
    holder = object()
    try:
        _ONE_THREAD.hold(holder)
        yield
        _ONE_THREAD.release(holder)  # so that Ctrl-C in one release leaves the other
    finally:
        _ONE_THREAD.release(holder)


def n_threads() -> int:
    """As many as the user allows BLAS and the process; 1 if the caller is a thread of others."""
    if threading.current_thread() is not threading.main_thread():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(_ONE_THREAD.allowed(), cores or 1)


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
    with one_blas_thread(), _workers(threads - 1 if helps else threads) as waiting:
        yield _results(map(_Job, tasks), waiting, held, helps)


class _Job(Generic[T]):
    """A task that any thread may run, and then its result or its error."""

    def __init__(self, task: Callable[[], T]) -> None:
        self._task = task
        self._error: Exception | None = None
        self.unfinished = threading.Lock()
        self.unfinished.acquire()

    def run(self) -> None:
        try:
            self._result = self._task()
        except Exception as error:
            self._error = error
        finally:
            del self._task  # which may hold a block
            self.unfinished.release()

    def result(self) -> T:
        with self.unfinished:
            if self._error is not None:
                raise self._error
            return self._result


@contextmanager
def _workers(count: int) -> Iterator[SimpleQueue[Any]]:
    """Threads that run the jobs of a queue, each until it meets None."""
    waiting: SimpleQueue[Any] = SimpleQueue()

    def work() -> None:
        while job := waiting.get():
            job.run()
            del job  # so that its result is not held during the wait

    started = []
    try:
        for number in range(count):
            in_context = partial(copy_context().run, work)  # which holds numpy's error settings
            thread = threading.Thread(target=in_context, name=f"pycare_{number}", daemon=True)
            thread.start()
            started.append(thread)
        yield waiting
    finally:
        with suppress(Empty):
            while True:
                waiting.get_nowait()
        for _ in range(count):
            waiting.put(None)
        for thread in started:
            thread.join()


def _results(
    jobs: Iterator[_Job[T]], waiting: SimpleQueue[Any], held: int, helps: bool
) -> Iterator[T]:
    offered: deque[_Job[T]] = deque()
    while True:
        for job in islice(jobs, held - len(offered)):
            offered.append(job)
            waiting.put(job)
        if not offered:
            return
        with suppress(Empty):
            while helps and offered[0].unfinished.locked():
                waiting.get_nowait().run()
        yield offered.popleft().result()


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _blas_libraries()]


@cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    # It searches the loaded libraries, which takes milliseconds.
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def unbuffered(run: int) -> Iterator[None]:
    """Quiet arithmetic on blocks whose values are contiguous in runs of this length.

    numpy copies a broadcast operand through a buffer, which doubles the time if the runs are long.
    """
    with np.errstate(all="ignore"):  # which also restores the buffer's size
        if run >= _LONG_RUN:
            np.setbufsize(_LONG_RUN)
        yield


def run_of(block: FloatArray) -> int:
    """How many of a block's values lie side by side in memory."""
    return block.shape[-1] if block.strides[0] >= block.strides[-1] else block.shape[0]


@cache
def reuse_freed_memory() -> None:
    """For loops whose arrays of a few megabytes would be faulted in afresh each time round.

    glibc keeps freed arrays for reuse only up to the size of the largest that it has seen freed
    (mallopt(3), on the dynamic threshold). From here on the whole process keeps them up to 8 MB,
    as it would after any other array of that size.
    """
    np.empty(1_000_000)
