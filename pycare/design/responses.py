"""The response as a model reads it, and the functions that make one from a user's columns."""

from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.core.errors import InputError
from pycare.core.options import advice
from pycare.core.types import Data, FloatArray
from pycare.design.arguments import Argument, GivenRows, check_aligned
from pycare.design.coding import as_categories, warn_about_slips
from pycare.design.frames import BY_POSITION, array_matrix, as_frame, is_factor
from pycare.design.schema import ResponseKind
from pycare.formula.responses import SurvivalResiduals, blom_scores, survival_residuals

# The response of a "generalised" model is read as classes, or as one or two columns of numbers.
ResponseForm = ResponseKind | Literal["generalised"]


class Response(NamedTuple):
    """One column of numbers, several, or the codes of classes; in all rows, with NaN for a gap."""

    rows: GivenRows
    values: FloatArray
    name: Hashable
    kind: ResponseKind = "one"
    labels: pd.Index | None = None  # of the responses, or of the classes
    outcomes: FloatArray | None = None  # the times and events behind residuals of survival

    @classmethod
    def read(cls, data: Data, kind: ResponseForm) -> "Response":
        if kind == "generalised":
            kind = "classes" if isinstance(data, pd.Series) and is_factor(data) else "joint"
        if kind == "classes":
            return cls._of_classes(Argument.read(data, "labels"))
        given = Argument.read(data, "Y" if kind == "separate" else "y")
        if kind == "separate" or (kind == "joint" and given.width != 1):
            return cls._of_several(given, kind)
        try:
            y = given.vector()
        except InputError as error:
            if error.reason != "not_numeric":
                raise
            remedy = f"if these are class labels, use {advice('CAT', 'pycare cat')}"
            raise InputError(f"{error}; {remedy}", reason="not_numeric") from error
        if isinstance(data, SurvivalResiduals) and np.array_equal(y, data.as_made, equal_nan=True):
            return cls(given.rows, y, given.name, outcomes=data.outcomes)
        return cls(given.rows, y, given.name)

    @classmethod
    def none(cls, exog: Data) -> "Response":
        frame = as_frame(exog)
        n = array_matrix(exog, "X").shape[0] if frame is None else len(frame)
        return cls(GivenRows("X", n, None), np.empty((n, 0)), None, "none")

    @classmethod
    def _of_several(cls, given: Argument, kind: ResponseKind) -> "Response":
        if not given.width:
            raise InputError("Y has no responses")
        labels = given.names
        labels = pd.Index([f"Y{k + 1}" for k in range(given.width)]) if labels is None else labels
        name = ", ".join(map(str, labels)) if given.width <= 3 else f"{given.width} responses"
        return cls(given.rows, given.numbers(), name, kind, labels)

    @classmethod
    def _of_classes(cls, given: Argument) -> "Response":
        if given.width != 1:
            raise InputError("the labels must be one column, with a label for each row")
        labels = pd.Series(given.labels(), name=given.name)
        if infer_dtype(labels) == "string":
            warn_about_slips(labels)
        classes = as_categories(labels).cat
        codes = np.where(classes.codes < 0, np.nan, classes.codes)
        infinite = np.flatnonzero(classes.categories.astype(object).isin([np.inf, -np.inf]))
        codes[np.isin(codes, infinite)] = np.inf  # which `checked` refuses
        return cls(given.rows, codes, given.name, "classes", classes.categories)


def check_not_dates(times: pd.Series, name: str) -> None:
    if infer_dtype(times).startswith("date"):
        raise InputError(f"{name} holds dates: subtract the day on which each follow-up began")


def normal_scores(y: Data) -> Any:
    """The response with its ranks kept and its shape made normal.

    A few extreme rows of a skewed response decide most of its correlations, and so cost power.
    The score of rank r among n values is Φ⁻¹((r − 3/8) / (n + 1/4)), and tied values share the mean
    of their scores. A formula can use it too, as in ``"normal_scores(y) ~ ."``.

    Parameters
    ----------
    y
        The response itself, and not its residuals; or a table with a column for each response.

    Returns
    -------
    Series or DataFrame
        With the labels of `y` if that is from pandas, and otherwise an array. Gaps stay gaps.

    References
    ----------
    Blom, G. (1958). Statistical Estimates and Transformed Beta-Variables. Wiley.

    Examples
    --------
    >>> from pycare import normal_scores
    >>> normal_scores([1, 10, 1000]).round(3).tolist()
    [-0.869, 0.0, 0.869]
    """
    given = Argument.read(y, "y")
    scores = np.apply_along_axis(blom_scores, 0, given.numbers())
    if isinstance(y, pd.DataFrame):
        return pd.DataFrame(scores, y.index, y.columns)
    if isinstance(y, pd.Series):
        return pd.Series(scores[:, 0], y.index, name=y.name)
    return scores if np.ndim(y) == 2 else scores[:, 0]


def Surv(time: Data, status: Data) -> pd.Series:
    """Right-censored survival times, as a response for `CAR`.

    The response is the martingale residual of a Cox model: the row's event, less the events that
    its time at risk leads one to expect. That model holds the `covariates` of `CAR` and nothing
    else. A positive score then means a higher hazard, and a refit predicts the risk beyond that of
    the covariates. A formula can use it too, as in ``"Surv(time, status) ~ ."``.

    Parameters
    ----------
    time
        When the event happened, or when the row was last seen without it.
    status
        1 or True for an event, and 0 or False for a censored time. As in R, 2 and 1 serve too.

    Returns
    -------
    Series
        The residuals without covariates: the status less the Nelson-Aalen cumulative hazard.
        A copy or a part of this Series, or any calculation with it, is plain numbers, which
        covariates adjust by least squares and not by a Cox model.

    References
    ----------
    Therneau, T. M., Grambsch, P. M. and Fleming, T. R. (1990). Martingale-based residuals for
    survival models. Biometrika 77, 147-160.

    Examples
    --------
    >>> from pycare import Surv
    >>> Surv([2, 3, 5, 8], [1, 0, 1, 0]).tolist()
    [0.75, -0.25, 0.25, -0.75]
    """
    times, events = Argument.read(time, "time"), Argument.read(status, "status")
    check_not_dates(times.labels(), "time")
    labels = check_aligned(times.rows, events.rows)
    residuals = survival_residuals(times.vector(), events.vector(), labels)
    if labels is None:
        residuals.attrs[BY_POSITION] = True
    return residuals
