"""What the option ``missing`` may be, and what it does to a factor or a computed term."""

from pycare.core.errors import InputError, MissingDataWarning, listing, warn
from pycare.core.options import check_choice, setting
from pycare.core.types import BoolArray, Missing


def check_missing(missing: Missing, *, fills: bool = False) -> None:
    """Only a model that `fills` takes ``"mean"``."""
    if isinstance(missing, str) and missing == "mean" and not fills:
        raise InputError(
            f"{setting('missing', 'mean')} is only for scoring many columns, as CAR does. It "
            "shrinks variances and correlations, which would bias this method: use 'drop'",
            argument="missing",
        )
    check_choice("missing", missing, ("raise", "drop", "mean") if fills else ("raise", "drop"))


def warn_about_unfilled(gaps: dict[object, BoolArray], dropped_anyway: BoolArray) -> None:
    """The rows that ``"mean"`` loses to variables that have no mean to take."""
    for name, absent in gaps.items():
        if lost := (absent & ~dropped_anyway).sum():
            warn(
                f"only plain columns of numbers are filled, so the gaps in {listing([name])} cost "
                f"{lost} of the rows",
                MissingDataWarning,
            )
