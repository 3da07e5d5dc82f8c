"""Results as the objects that R's packages would have made."""

from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from pycare.car.path import SLMResults
from pycare.car.refit import RefitResults
from pycare.car.results import CARResults
from pycare.car.validation import CrossValidationResults
from pycare.core.errors import InputError
from pycare.fdr.results import FdrResults
from pycare.rbridge.embedded import exclusive, robjects
from pycare.rbridge.session import missing_packages
from pycare.rbridge.values import as_r, as_r_matrix, labels, with_attributes


@exclusive
def to_r(results: Any) -> Any:
    """The rpy2 object that R would have made, for R's own ``predict``, ``print`` and ``plot``.

    Parameters
    ----------
    results
        Those of `CAR`, `slm`, a refit, a cross-validation, `fdrtool`, relative importance or its
        bootstrap; or a DataFrame, a Series or an array.

    Returns
    -------
    rpy2 object
        Of the class that R's function returns, which for a bootstrap is ``booteval.relimp``. Plain
        data become a data frame, a vector or a matrix.

    References
    ----------
    Gautier, L. *rpy2: R in Python*. https://rpy2.github.io

    Examples
    --------
    >>> import pandas as pd
    >>> from pycare.rbridge import from_r, to_r
    >>> list(to_r(pd.DataFrame({"dose": [1.5, 3.0]})).rclass)
    ['data.frame']
    """
    converted, converter = object_of(results), robjects().default_converter
    with converter.context():  # rpy2's classes consult the active converter as they are built
        return converter.rpy2py(converted)


@singledispatch
def object_of(results: object) -> Any:
    if isinstance(results, pd.DataFrame | pd.Series | np.ndarray):
        return as_r(results)
    raise InputError(f"R has no counterpart of {type(results).__name__}: convert its to_frame()")


@object_of.register
def _(results: CARResults) -> Any:
    missing_packages(["corpcor"])  # loads its print method, if it is there
    attributes = {
        "names": labels(results.scores.index),
        "class": "shrinkage",
        "lambda": results.lambda_,
        "lambda.estimated": results._scores.given_lambda is None,
    }
    return with_attributes(results.scores.to_numpy(), **attributes)


@object_of.register
def _(results: SLMResults) -> Any:
    missing_packages(["care"])  # loads its predict method, if it is there
    models = labels(results._model_names)
    fields = {
        "regularization": as_r_matrix(
            results.regularization.set_axis(["lambda", "lambda.var"], axis=1)
        ),
        "std.coefficients": as_r_matrix(results.std_coefficients),
        "coefficients": as_r_matrix(results.coefficients),
        "numpred": with_attributes(results.numpred, names=models),
        "R2": with_attributes(results.R2, names=models),
        "sd.resid": with_attributes(results.sd_resid, names=models),
    }
    return with_attributes(fields, **{"class": "slm"})


@object_of.register
def _(results: RefitResults) -> Any:
    name = pd.Index([f"SIZE.{results._regression.size}"])
    return object_of(
        SLMResults(results._sample, (results._regression,), name, (*results._given, False))
    )


@object_of.register
def _(results: CrossValidationResults) -> Any:
    frame, (repeats, folds, _) = results.to_frame(), results._losses.shape
    rows = [f"B{b + 1}.F{k + 1}" for b in range(repeats) for k in range(folds)]
    losses = pd.DataFrame(results._losses.reshape(len(rows), -1), rows, frame.index)
    return as_r({"stat.cv": as_r_matrix(losses), "stat": frame["mse"], "stat.se": frame["se_r"]})


@object_of.register
def _(results: FdrResults) -> Any:
    names = labels(results.param.index.str.replace("_", "."))
    param = with_attributes(results.param.to_numpy()[None], dimnames=(None, names))
    rates = {"pval": results.pval, "qval": results.qval, "lfdr": results.lfdr}
    return as_r(rates | {"statistic": results.statistic, "param": param})
