"""The errors that pycare raises and the warnings that it gives."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path


class InputError(ValueError):
    """The data or an option cannot be used; the message names the column, row or argument."""


class LimitError(InputError):
    """The request is past a stated limit; the message gives its size and an alternative."""


class DataUnavailableError(InputError):
    """A result needs its data again, but they were changed or removed after the fit."""


class BridgeError(RuntimeError):
    """R cannot be started, lacks a package, or failed; the message says what mends it."""


class PycareWarning(UserWarning):
    """Base class of every warning that pycare gives."""


class ConstantColumnWarning(PycareWarning):
    """A column does not vary, so it was left out of the estimates."""


class RankWarning(PycareWarning):
    """Columns are linearly dependent."""


class ShrinkageWarning(PycareWarning):
    """A shrinkage estimate is degenerate, or depends strongly on the units of the data."""


class MissingDataWarning(PycareWarning):
    """Incomplete rows were dropped."""


class FdrWarning(PycareWarning):
    """The fitted null, and so the false discovery rates, should not be trusted."""


class ResamplingWarning(PycareWarning):
    """Some resamples could not be used, or there are too few for what was asked."""


class AssumptionWarning(PycareWarning):
    """The data appear to break an assumption of the method."""


def warn(message: str, category: type[PycareWarning]) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    package = str(Path(__file__).parents[1])
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(labels: Iterable[object], most: int = 8) -> str:
    """Quote labels for a message: ``'a', 'b' and 3 more``."""
    labels = list(labels)
    shown = ", ".join(
        repr(str(label)) if isinstance(label, str) else str(label) for label in labels[:most]
    )
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"
