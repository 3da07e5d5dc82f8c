"""The ``pycare`` command: a thin layer over the library."""

from pycare.cli.run import main

__all__ = ["main"]
