"""The brain-ageing data, which come with R's care and not with this package."""

from os import PathLike
from pathlib import Path

import pandas as pd

from pycare.core.errors import InputError
from pycare.design.files import read_table
from pycare.rbridge.importing import from_r
from pycare.rbridge.session import evaluate

_FROM_CARE = """utils::data(lu2004, package = "care", envir = environment())
cbind(y = lu2004$y, lu2004$x)"""


def load_lu2004(path: str | PathLike[str] | None = None) -> pd.DataFrame:
    """The age `y` of 30 people, then the expression of 403 genes in their frontal cortex.

    From Lu et al. (2004), "Gene regulation and DNA damage in the ageing human brain", Nature 429,
    883-891. The genes were screened on all 30 samples, so any prediction error is optimistic.

    Parameters
    ----------
    path
        A CSV file with the age in column ``y``, such as R writes for
        ``write.csv(cbind(y = lu2004$y, lu2004$x), path)``. By default the data are read through
        rpy2 from your installed care package.
    """
    if path is None:
        return from_r(evaluate(_FROM_CARE, packages=["care"]))
    frame = read_table(Path(path))
    if "y" not in frame:
        raise InputError(f"{path} has no column 'y' for the age")
    return frame[["y", *frame.columns.drop("y")]]
