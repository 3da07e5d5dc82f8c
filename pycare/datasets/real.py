"""The small data sets that come with the package, and the brain-ageing data of R's care."""

from importlib.resources import files
from os import PathLike

import pandas as pd

from pycare.core.dependencies import EXACT_FLOATS
from pycare.core.errors import InputError
from pycare.rbridge.importing import from_r
from pycare.rbridge.session import evaluate

_FROM_CARE = """utils::data(lu2004, package = "care", envir = environment())
cbind(y = lu2004$y, lu2004$x)"""


def load_diabetes() -> pd.DataFrame:
    """Disease progression after a year in 442 patients, then ten baseline measurements.

    Returns
    -------
    pandas.DataFrame
        A row for each patient, with the response first. The values are not scaled.

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani (2004), "Least angle regression", Annals of
    Statistics 32, 407-499, by way of scikit-learn's unscaled copy.

    Examples
    --------
    >>> load_diabetes().shape
    (442, 11)
    """
    return _read("diabetes")


def load_iris() -> pd.DataFrame:
    """The species of 150 irises, then four measurements of their flowers in centimetres.

    Returns
    -------
    pandas.DataFrame
        A row for each flower, with the class label first.

    References
    ----------
    Fisher (1936), "The use of multiple measurements in taxonomic problems", Annals of Eugenics 7,
    179-188. Edgar Anderson measured them. This copy is by way of R's datasets package.

    Examples
    --------
    >>> load_iris()["Species"].unique().tolist()
    ['setosa', 'versicolor', 'virginica']
    """
    return _read("iris")


def load_swiss() -> pd.DataFrame:
    """Fertility in 47 French-speaking Swiss provinces around 1888, then five social indicators.

    Returns
    -------
    pandas.DataFrame
        A row for each province, indexed by its name, with the response first.

    References
    ----------
    Mosteller and Tukey (1977), "Data Analysis and Regression", who had the data from Francine
    van de Walle of Princeton's Office of Population Research, by way of R's datasets package.

    Examples
    --------
    >>> load_swiss().columns[0]
    'Fertility'
    """
    return _read("swiss").set_index("Province")


def _read(name: str) -> pd.DataFrame:
    with (files("pycare.datasets") / "data" / f"{name}.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file)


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
