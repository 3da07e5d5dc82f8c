"""Designs from a response and predictors that are passed as they are."""

from dataclasses import replace

import numpy as np

from pycare.core.errors import InputError
from pycare.core.types import Data, Missing
from pycare.design.codebook import carried_labels
from pycare.design.containers import is_container
from pycare.design.covariates import named_covariates
from pycare.design.design import Design, Given, assembled
from pycare.design.extras import Extras
from pycare.design.frames import require_frame
from pycare.design.gaps import check_missing, warn_about_unfilled
from pycare.design.origin import Origin
from pycare.design.response import Response, ResponseKind
from pycare.design.rows import check_aligned, check_not_transposed, complete_rows
from pycare.design.table import Factors, Table


def design_from_data(
    endog: Data,
    exog: Data,
    *,
    weights: Data = None,
    covariates: Data = None,
    missing: Missing = "raise",
    factors: Factors = "declared",
    drop_intercept: bool = True,
    response: ResponseKind = "one",
    fills: bool = False,
) -> Design:
    """`covariates` may also name columns of `exog`, which are then no predictors."""
    check_missing(missing, fills=fills)
    if response != "separate":
        _check_not_swapped(endog, exog)
    labels = carried_labels(endog, covariates, exog)
    if names := named_covariates(covariates, exog):
        frame = require_frame(exog, "X")
        covariates, exog = frame[names], frame.drop(columns=names)
    y, x = Response.of(endog, response), Table.read(exog, "X", factors)
    extras = Extras.read(weights, covariates)
    check_not_transposed(y.given, x.given, x.numbers)
    check_aligned(x.given, y.given, *extras.given)
    origin = Origin.of(x.given, y.given, *extras.given)
    table = x.numbers if x.frame is None else x.frame
    given = Given(table, y.values, extras, missing, drops_intercept=drop_intercept)

    if missing != "raise":
        gaps = [y.gaps(), *extras.gaps()]
        if missing == "mean":
            warn_about_unfilled(x.factor_gaps(), np.logical_or.reduce(gaps))
        gaps += [x.gaps()] if missing == "drop" else x.factor_gaps().values()
        complete = complete_rows(gaps)
        x, y, extras = x.keep(complete), y.keep(complete), extras.keep(complete)
        origin = origin.take(np.flatnonzero(complete))
    if drop_intercept:
        x = x.without_intercept()
    return replace(assembled(y, *x.coded(), extras, given), origin=origin, labels=labels)


def _check_not_swapped(endog: Data, exog: Data) -> None:
    y_shape: tuple[int, ...] = getattr(endog, "shape", ())
    y_is_table = len(y_shape) == 2 and y_shape[1] > 1
    if y_is_table and not is_container(exog) and np.shape(exog)[1:] in ((), (1,)):
        raise InputError(
            f"y has {y_shape[1]} columns and X has one, so they look swapped: "
            "carscore and slm take (X, y), and everything else (y, X)"
        )
