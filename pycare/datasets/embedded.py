"""The small data sets that come with the package."""

from importlib.resources import files

import pandas as pd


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
