"""Refusing a request that is too large for the machine."""

import os

from pycare.core.errors import LimitError


def check_memory(n_floats: int, what: str, alternative: str) -> None:
    """Refuse a request whose float64 arrays exceed the machine's memory."""
    # Windows has no sysconf.
    known = hasattr(os, "sysconf")
    available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else 64e9
    if 8 * n_floats > available:
        raise LimitError(
            f"{what} needs {8 * n_floats / 1e9:,.0f} GB of memory, and the limit here is "
            f"{available / 1e9:,.0f} GB: {alternative}"
        )
