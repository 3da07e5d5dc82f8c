"""Fast elementwise arithmetic on blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from pycare.core.types import FloatArray

_LONG_RUN = 128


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
