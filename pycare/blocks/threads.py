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

T = TypeVar("T")

BLOCK_CELLS = 100_000  # data up to this size are one block
LARGE_CELLS = 5_000_000  # from this size on, a block takes most of a megabyte
MAX_SLAB_CELLS = 32_000_000  # the most that is fetched from a frame or a store at once
_CELLS_IN_CACHE = 200_000
_MIN_CELLS_FOR_THREADS = 1_000_000
# With a larger Gram matrix, its product is nearly all of the work, and BLAS's threads do that well.
MAX_BREADTH_FOR_THREADS = 2000
_SMALL_GRAM_SIDE = 400  # up to this side, a second thread hardly helps an eigendecomposition
_LONG_RUN = 128


def block_length(shape: tuple[int, int], axis: int) -> int:
    """The rows or columns in a block. Threads do not change it, so they change no rounding."""
    length, breadth = shape[axis], max(shape[1 - axis], 1)
    cells = min(max(length * breadth // 48, BLOCK_CELLS // 2), _CELLS_IN_CACHE)
    # A thin block would spend its time writing the Gram matrix, not computing it.
    least = min(3 * breadth // 4, 1024, MAX_SLAB_CELLS // breadth)
    return max(cells // breadth, least, 1)


def threads_for(shape: tuple[int, int], axis: int) -> int:
    length, breadth = shape[axis], shape[1 - axis]
    if length * breadth < _MIN_CELLS_FOR_THREADS or breadth > MAX_BREADTH_FOR_THREADS:
        return 1
    # Each thread holds about two blocks, and together they should stay small beside X.
    return min(n_threads(), max(length // (12 * block_length(shape, axis)), 2))


def spare_blocks(shape: tuple[int, int], axis: int) -> int:
    """How many more blocks are queued, to keep threads busy. None are if summaries are large."""
    return min(shape[axis] // (48 * max(shape[1 - axis], 1)), 3)


def cores_kept_for_passes(shape: tuple[int, int]) -> AbstractContextManager[None]:
    """Keeps small products between passes on one thread, since BLAS's threads spin after a product
    and would take the cores from the next pass."""
    threaded = shape[0] * shape[1] >= _MIN_CELLS_FOR_THREADS
    return one_blas_thread() if threaded and min(shape) <= _SMALL_GRAM_SIDE else nullcontext()


def n_threads() -> int:
    """As many as the user allows BLAS and the process; 1 if the user's own threads are calling."""
    if threading.current_thread() is not threading.main_thread():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with _BLAS_LOCK:
        allowed = next((limit.before for limit in _LIMITS_IN_FORCE), _threads_of(_blas()))
    return min([cores or 1, *allowed])  # threadpoolctl knows no limit of some, such as Accelerate


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small products, which a threaded BLAS slows down greatly on a busy machine."""
    limit = _BlasLimit()
    try:
        limit.impose()
        yield
        limit.lift()  # if Ctrl-C interrupts either call, the other does the work
    finally:
        limit.lift()


class _BlasLimit:
    """Some libraries have one limit for the process, and others one for each thread.

    So a thread limits only the libraries that it finds threaded, and it restores them itself, as
    threadpoolctl requires. A second thread then leaves a shared limit to the first.
    """

    before: list[int]
    _limiter: Any = None

    def impose(self) -> None:
        with _BLAS_LOCK:
            self.before = _threads_of(_blas())
            if threaded := _blas().select(num_threads=[n for n in self.before if n > 1]):
                # The old limits are recorded before any is changed, in case of Ctrl-C.
                self._limiter = threaded.limit(limits=None).__enter__()
                _LIMITS_IN_FORCE.add(self)
                threaded.limit(limits=1)
                if min(_threads_of(threaded)) > 1:  # another of the user's threads has control
                    self.lift()

    def lift(self) -> None:
        with _BLAS_LOCK:
            _LIMITS_IN_FORCE.discard(self)
            if self._limiter is not None:
                self._limiter.__exit__(None, None, None)
                self._limiter = None


_BLAS_LOCK = threading.RLock()
_LIMITS_IN_FORCE: set[_BlasLimit] = set()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    # It searches the loaded libraries, which takes milliseconds.
    return ThreadpoolController().select(user_api="blas")


def _threads_of(libraries: Any) -> list[int]:
    return [library["num_threads"] for library in libraries.info()]


@contextmanager
def results_in_order(
    tasks: Iterable[Callable[[], T]], threads: int, spare: int
) -> Iterator[Iterator[T]]:
    """The tasks' results in their own order, so that no sum depends on which thread was first.

    Only `threads + spare` tasks are pending at once, which bounds memory and the wait after Ctrl-C.
    """
    if threads < 2:
        yield (task() for task in tasks)
        return
    # It is quicker if the caller works too. But it queues no tasks while it works, so the other
    # threads would be idle unless there are spare ones.
    caller_works = spare > 0
    with one_blas_thread(), _workers(threads - 1 if caller_works else threads) as queue:
        yield _results(map(_Job, tasks), queue, threads + spare, caller_works)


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
            del self._task  # it may hold a block
            self.unfinished.release()

    def result(self) -> T:
        with self.unfinished:
            if self._error is not None:
                raise self._error
            return self._result


@contextmanager
def _workers(count: int) -> Iterator[SimpleQueue[Any]]:
    """Threads that run the jobs of a queue, each until it meets None."""
    queue: SimpleQueue[Any] = SimpleQueue()

    def work() -> None:
        with one_blas_thread():  # for a library such as MKL, whose limit is each thread's own
            while job := queue.get():
                job.run()
                del job  # so that its result is not held during the wait

    started = []
    try:
        for number in range(count):
            in_context = partial(copy_context().run, work)  # with numpy's error settings
            thread = threading.Thread(target=in_context, name=f"pycare_{number}", daemon=True)
            thread.start()
            started.append(thread)
        yield queue
    finally:
        with suppress(Empty):
            while True:
                queue.get_nowait()
        for _ in range(count):
            queue.put(None)
        for thread in started:
            thread.join()


def _results(
    jobs: Iterator[_Job[T]], queue: SimpleQueue[Any], max_pending: int, caller_works: bool
) -> Iterator[T]:
    pending: deque[_Job[T]] = deque()
    while True:
        for job in islice(jobs, max_pending - len(pending)):
            pending.append(job)
            queue.put(job)
        if not pending:
            return
        with suppress(Empty):
            while caller_works and pending[0].unfinished.locked():
                queue.get_nowait().run()
        yield pending.popleft().result()


@contextmanager
def unbuffered(run: int) -> Iterator[None]:
    """For arithmetic without warnings on blocks whose values are contiguous in runs this long.

    numpy copies a broadcast operand through a buffer, which doubles the time if the runs are long.
    """
    with np.errstate(all="ignore"):  # leaving it also restores the buffer's size
        if run >= _LONG_RUN:
            np.setbufsize(_LONG_RUN)
        yield


def run_of(block: FloatArray) -> int:
    """How many of a block's values lie side by side in memory."""
    return block.shape[-1] if block.strides[0] >= block.strides[-1] else block.shape[0]


@cache
def reuse_freed_memory() -> None:
    """Call it before a loop that would get megabytes from the system afresh in each round.

    glibc keeps freed arrays for reuse only up to the size of the largest that it has seen freed
    (mallopt(3), on the dynamic threshold). From here on the whole process keeps them up to 8 MB,
    as it would after any other array of that size. vignettes/benchmark.md has the gain.
    """
    np.empty(1_000_000)
