"""Fast elementwise arithmetic on blocks."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pycare.core.types import FloatArray

_LONG_RUN = 128

# Until glibc has seen one large array freed, it hands the memory of every block back to the system,
# and faulting it in again can double the time of a pass (mallopt(3), on the dynamic threshold).
# This array is never touched, so it costs nothing.
np.empty(2_000_000)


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
