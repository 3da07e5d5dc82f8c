"""The brain-ageing data, which come with R's care and not with this package."""

from os import PathLike

import pandas as pd

from pycare.core.compat import EXACT_FLOATS
from pycare.core.errors import InputError
from pycare.rbridge.importing import from_r
from pycare.rbridge.session import evaluate

_FROM_CARE = """utils::data(lu2004, package = "care", envir = environment())
cbind(y = lu2004$y, lu2004$x)"""


def load_lu2004(path: str | PathLike[str] | None = None) -> pd.DataFrame:
    """The age `y` of 30 people, then the expression of 403 genes in their frontal cortex.

    The genes were screened on all 30 samples, so any prediction error is optimistic.

    Parameters
    ----------
    path
        A CSV file with the age in column ``y``, such as R writes for
        ``write.csv(cbind(y = lu2004$y, lu2004$x), path)``. By default the data are read through
        rpy2 from your installed care package.

    Returns
    -------
    pandas.DataFrame
        A row for each person, with `y` first.

    References
    ----------
    Lu et al. (2004), "Gene regulation and DNA damage in the ageing human brain", Nature 429,
    883-891.

    Examples
    --------
    With R and care installed, ``load_lu2004()`` is enough. A small file stands in for R's here.

    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "lu2004.csv")
    ...     _ = path.write_text("gene,y\\n7.5,26\\n8.1,73\\n")
    ...     load_lu2004(path).columns.tolist()
    ['y', 'gene']
    """
    if path is None:
        return from_r(evaluate(_FROM_CARE, packages=["care"]))
    try:
        frame: pd.DataFrame = pd.read_csv(path, **EXACT_FLOATS)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as CSV: {error}", argument="path") from error
    if frame.columns[0] == "Unnamed: 0":  # write.csv gives the row names no heading
        frame = frame.set_index("Unnamed: 0").rename_axis(None)
    elif isinstance(frame.index, pd.RangeIndex):
        frame.index += 1  # as R numbers rows
    if "y" not in frame:
        raise InputError(f"{path} has no column 'y' for the age")
    return frame[["y", *frame.columns.drop("y")]]
