"""The functions of R's care package."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from pycare.car.fit import fit_regressions, fit_scores
from pycare.car.regression_results import SLMResults
from pycare.car.results import CARResults
from pycare.car.scores import ScoreSettings
from pycare.core.errors import InputError
from pycare.core.options import as_list, check_count, locate
from pycare.core.types import Data
from pycare.design.data import design_from_data

Predlist = Mapping[str, Iterable[Hashable]] | Iterable[Iterable[Hashable]]


def carscore(
    X: Data, y: Data, *, lambda_: float | None = None, diagonal: bool = False, verbose: bool = False
) -> CARResults:
    """CAR scores of the columns of X.

    Parameters
    ----------
    X, y
        The predictors and the response. As in R, a column of ones is a constant, with score 0.
    lambda_, diagonal
        As in `CAR.fit`.
    verbose
        Print the intensity.

    Returns
    -------
    CARResults
        They also act as the vector of scores.

    References
    ----------
    Zuber, V. and Strimmer, K. (2011). High-dimensional regression and variable selection using CAR
    scores. Statistical Applications in Genetics and Molecular Biology 10, article 34.

    Examples
    --------
    >>> import pycare
    >>> X = pycare.datasets.load_diabetes()
    >>> y = X.pop("progression")
    >>> car = pycare.carscore(X, y, lambda_=0)
    >>> round(car["bmi"], 4)
    0.4128
    """
    design = design_from_data(y, X, drop_intercept=False)
    results = CARResults(fit_scores(design, ScoreSettings.checked(lambda_, diagonal)))
    if verbose:
        print(f"lambda (correlations): {results.lambda_:.4g}")
    return results


def slm(
    X: Data,
    y: Data,
    predlist: Predlist | None = None,
    *,
    lambda_: float | None = None,
    lambda_var: float | None = None,
    diagonal: bool = False,
    verbose: bool = False,
) -> SLMResults:
    """Linear models from shrunk correlations and variances.

    Parameters
    ----------
    X, y
        The predictors and the response.
    predlist
        The columns of each model, as labels or as positions from 0: a dict by model name, such as
        `make_predlist` returns, or a list. By default, one model of all columns.
    lambda_, lambda_var
        The intensities for the correlations and the variances; each model estimates those that are
        None. With both 0 the fit is least squares. Any other `lambda_var` makes the predictions
        depend on the units.
    diagonal
        Ignore the correlations among the predictors.
    verbose
        Print each model's intensities.

    Returns
    -------
    SLMResults

    References
    ----------
    Zuber, V. and Strimmer, K. (2011). High-dimensional regression and variable selection using CAR
    scores. Statistical Applications in Genetics and Molecular Biology 10, article 34.

    Examples
    --------
    >>> import pycare
    >>> X = pycare.datasets.load_diabetes()
    >>> y = X.pop("progression")
    >>> models = pycare.make_predlist(pycare.carscore(X, y).ordering, [1, 3], name="CAR")
    >>> pycare.slm(X, y, models, lambda_=0, lambda_var=0).R2.round(3).to_dict()
    {'CAR.1': 0.344, 'CAR.3': 0.48}
    """
    design = design_from_data(y, X, drop_intercept=False)
    if predlist is None:
        models = [np.arange(design.data.x.shape[1])]
    else:
        entries = list(predlist.values() if isinstance(predlist, Mapping) else predlist)
        if not entries:
            raise InputError("predlist is empty")
        models = [locate(design.names, entry, "predlist") for entry in entries]
    fit = fit_regressions(design, models, lambda_, lambda_var, diagonal=bool(diagonal))
    if isinstance(predlist, Mapping):
        fit = replace(fit, names=pd.Index(list(predlist)))
    results = SLMResults(fit)
    if verbose:
        print(results.regularization)
    return results


def make_predlist(
    ordering: Iterable[Hashable], numpred: Iterable[int] | int, *, name: str = "SIZE"
) -> dict[str, list[Hashable]]:
    """Nested models for `slm`: the first k of the ordering, for each k in `numpred`.

    Parameters
    ----------
    ordering
        Labels or positions of columns, most important first.
    numpred
        The size of each model.
    name
        The start of the models' names.

    Returns
    -------
    dict
        Each model's columns, under a name such as ``SIZE.3``.

    References
    ----------
    Zuber, V. and Strimmer, K. (2011). High-dimensional regression and variable selection using CAR
    scores. Statistical Applications in Genetics and Molecular Biology 10, article 34.

    Examples
    --------
    >>> from pycare import make_predlist
    >>> make_predlist(["bmi", "s5", "bp"], [0, 2], name="CAR")
    {'CAR.0': [], 'CAR.2': ['bmi', 's5']}
    """
    labels = pd.Index(as_list(ordering)).tolist()
    sizes = [check_count("each of numpred", k, 0, len(labels)) for k in as_list(numpred)]
    if len(set(sizes)) < len(sizes):
        raise InputError("numpred lists a size more than once")
    return {f"{name}.{k}": labels[:k] for k in sizes}
