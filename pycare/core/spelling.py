"""Options in messages: as keywords for a caller in Python, and as flags for the command."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_FLAGGED: ContextVar[Collection[str]] = ContextVar("flagged", default=())


@contextmanager
def as_flags(keywords: Collection[str]) -> Iterator[None]:
    """Within this block, messages spell these keywords as flags."""
    token = _FLAGGED.set(keywords)
    try:
        yield
    finally:
        _FLAGGED.reset(token)


def option(keyword: str) -> str:
    """``lambda_`` or ``--lambda``."""
    if keyword not in _FLAGGED.get():
        return keyword
    return "--" + keyword.strip("_").replace("_", "-")


def setting(keyword: str, value: object, within: str = "{}") -> str:
    """``null="beta"``, placed `within` a call, or ``--null beta``."""
    if keyword in _FLAGGED.get():
        return option(keyword) if value is True else f"{option(keyword)} {value}"
    return within.format(f'{keyword}="{value}"' if isinstance(value, str) else f"{keyword}={value}")
