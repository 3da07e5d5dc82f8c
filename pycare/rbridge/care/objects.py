"""The objects that care and crossval would have made."""

from typing import Any

import pandas as pd

from pycare.car.path import SLMResults
from pycare.car.refit import RefitResults
from pycare.car.results import CARResults
from pycare.core.errors import InputError
from pycare.rbridge.exporting import object_of
from pycare.rbridge.session import missing_packages
from pycare.rbridge.values import as_r, as_r_matrix, labels, with_attributes
from pycare.report.results import estimate_of
from pycare.selection.validation import CrossValidationResults


@object_of.register
def _(results: CARResults) -> Any:
    missing_packages(["corpcor"])  # loads its print method, if it is there
    attributes = {
        "names": labels(results.scores.index),
        "class": "shrinkage",
        "lambda": results.lambda_,
        "lambda.estimated": estimate_of(results).scores.settings.lambda_ is None,
    }
    return with_attributes(results.scores.to_numpy(), **attributes)


@object_of.register
def _(results: SLMResults) -> Any:
    missing_packages(["care"])  # loads its predict method, if it is there
    models = labels(results.R2.index)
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
    if estimate_of(results).of_covariates is not None:
        raise InputError("R's slm has no covariates: convert the refit's to_frame()")
    return object_of(SLMResults(estimate_of(results)))


@object_of.register
def _(results: CrossValidationResults) -> Any:
    frame, by_fold = results.to_frame(), estimate_of(results).losses[0]
    repeats, folds, _ = by_fold.shape
    rows = [f"B{b + 1}.F{k + 1}" for b in range(repeats) for k in range(folds)]
    losses = pd.DataFrame(by_fold.reshape(len(rows), -1), rows, frame.index)
    return as_r({"stat.cv": as_r_matrix(losses), "stat": frame["mse"], "stat.se": frame["se_r"]})
