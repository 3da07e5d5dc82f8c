"""How large a block is, and how many threads work on the blocks of a pass."""

from contextlib import AbstractContextManager, nullcontext

from pycare.core.threads import n_threads, one_blas_thread

BLOCK_CELLS = 100_000  # data of this size are one block
LARGE_CELLS = 5_000_000  # from here on, a block takes most of a megabyte
MAX_SLAB_CELLS = 32_000_000

_CACHED_CELLS = 200_000
_LEAST_THREADED_CELLS = 1_000_000
# Beyond this side, the Gram product is nearly all of the work, which BLAS's threads share well.
_MOST_THREADED_BREADTH = 2000
_MOST_UNTHREADED_SIDE = 400  # up to here, a second thread hardly helps an eigendecomposition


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
