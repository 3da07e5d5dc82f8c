"""Importing the optional dependencies, and what differs among the supported versions."""

from importlib import import_module
from types import ModuleType
from typing import Any

import pandas as pd

_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))

# Options of read_csv. Before 3.1 its default misses the last bits; since then this is deprecated.
EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
COPIES_ON_WRITE = _PANDAS >= (3, 0)  # so that a shallow copy of a frame never changes


def install_command(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in your clone of pycare'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"this needs {package}: {install_command(extra)}") from error
