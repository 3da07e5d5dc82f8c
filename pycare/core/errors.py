"""The errors that pycare raises and the warnings that it gives."""

import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

Reason = Literal[
    "constant_column",
    "identifier",
    "looks_numeric",
    "missing_value",
    "misspelt_column",
    "not_numeric",
    "too_many_terms",
    "unknown_column",
]


class InputError(ValueError):
    """The data or an option cannot be used; the message names the column, row or argument.

    Parameters
    ----------
    *args
        The message, as for any exception.
    reason
        The kind of fault, for programs that react to it; None for any fault but these:

        - ``"constant_column"``: a predictor does not vary.
        - ``"identifier"``: a text column has nearly as many values as rows.
        - ``"looks_numeric"``: a text column is mostly numbers.
        - ``"missing_value"``: the data have a gap.
        - ``"not_numeric"``: something else stands where numbers are needed.
        - ``"too_many_terms"``: an exact metric is past its limit.
        - ``"unknown_column"``: an argument names a column that is not there.
        - ``"misspelt_column"``: the same, but the message can suggest what was meant.
    argument
        The name of the argument at fault, where it is known.
    """

    def __init__(
        self, *args: object, reason: Reason | None = None, argument: str | None = None
    ) -> None:
        super().__init__(*args)
        self.reason = reason
        self.argument = argument


class LimitError(InputError):
    """The request is past a stated limit; the message gives its size and an alternative.

    Parameters
    ----------
    *args, reason, argument
        As for `InputError`.
    """


class DataUnavailableError(InputError):
    """A result needs its data again, but they were changed or removed after the fit.

    Parameters
    ----------
    *args, reason, argument
        As for `InputError`.
    """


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
    """The null, and so the false discovery rates, should not be trusted."""


class ResamplingWarning(PycareWarning):
    """Some resamples could not be used, or there are too few for what was asked."""


class AssumptionWarning(PycareWarning):
    """The data appear to break an assumption of the method."""


class ReadingNote(PycareWarning):
    """Something was assumed about a file."""


def warn(message: str, category: type[PycareWarning]) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    package = str(Path(__file__).parents[1])
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(labels: Iterable[object], most: int = 8) -> str:
    """Quote labels for a message: ``'a', 'b' and 3 more``."""
    labels = list(labels)
    shown = ", ".join(
        repr(str(label)) if isinstance(label, str) else str(label) for label in labels[:most]
    )
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"


def refuse_r_object(given: object) -> None:
    """Say what to pass in place of an object that has come through rpy2 or reticulate."""
    remedy = 'pass the formula as text, such as "y ~ a + b", and its data frame'
    if type(given).__module__.startswith("rpy2"):  # numpy would read its integer NA as a number
        raise InputError(
            f"this is an R object: convert data or a fit with pycare.rbridge.from_r, or {remedy}"
        )
    # reticulate makes a dict of a fit that is a list, and wraps a formula or any other fit.
    is_fit = isinstance(given, dict) and given.keys() >= {"coefficients", "call"}
    if is_fit or type(given).__name__ == "PyCapsule":
        raise InputError(f"this is an R model or formula, which Python cannot read: {remedy}")
