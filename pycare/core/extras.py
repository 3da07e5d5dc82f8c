"""Importing the optional dependencies."""

from importlib import import_module
from types import ModuleType


def install_command(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in your clone of pycare'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"this needs {package}: {install_command(extra)}") from error
