"""Control of BLAS's threads."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


def one_blas_thread() -> AbstractContextManager[object]:
    """For many small products, which a threaded BLAS slows down greatly on a busy machine."""
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()  # it searches the loaded libraries, which takes milliseconds
