"""Responses that are made from the data: normal scores, and the residuals of survival times."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pycare.core.errors import InputError
from pycare.core.types import Data, FloatArray
from pycare.formula.vectors import State, Value, numbers

SURVIVAL_NOTE = (
    "The response is the martingale residual of a Cox model of the covariates alone, if any. "
    "A higher value means a higher hazard."
)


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
    if isinstance(y, pd.DataFrame):
        return y.apply(normal_scores)
    if np.ndim(y) == 2:
        return np.apply_along_axis(normal_scores, 0, y)
    values = numbers(y)
    present, scores = ~np.isnan(values), np.full(len(values), np.nan)
    _, place, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    quantiles = ndtri((np.arange(1, len(place) + 1) - 3 / 8) / (len(place) + 1 / 4))
    scores[present] = (np.bincount(np.sort(place), quantiles) / counts)[place]
    return pd.Series(scores, y.index, name=y.name) if isinstance(y, pd.Series) else scores


def normal_scores_in_formula(y: Value, *, state: State) -> Value:
    """New rows get their scores by interpolation between the fitted ones."""
    if isinstance(y, pd.DataFrame):
        return y.apply(lambda x: normal_scores_in_formula(x, state=state.setdefault(x.name, {})))
    values = numbers(y)
    if not state:
        fitted = np.sort(values[~np.isnan(values)])
        state |= {"xp": fitted, "fp": normal_scores(fitted)}
    return pd.Series(np.interp(values, **state))


class SurvivalResiduals(pd.Series):
    """Residuals that keep their times and events, so that a model can add its covariates."""

    _metadata: ClassVar = ["_name", "outcomes"]
    outcomes: FloatArray  # the time and the event of each row


def Surv(time: Data, status: Data) -> pd.Series:
    """Right-censored survival times, as a response for `CAR`.

    The response is the martingale residual of a Cox model: the row's event, less the events that
    its time at risk leads one to expect. That model holds the `covariates` of `CAR` and nothing
    else. A positive score then means a higher hazard, and a refit predicts a risk score. A formula
    can use it too, as in ``"Surv(time, status) ~ ."``.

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
        A part of this Series, or any calculation with it, is plain numbers.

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
    times, events = numbers(time), numbers(status)
    labels = [column.index for column in (time, status) if isinstance(column, pd.Series)]
    if len(times) != len(events):
        raise InputError(f"there are {len(times)} times, but {len(events)} values of status")
    if labels and not labels[0].equals(labels[-1]):
        raise InputError("time and status have different row labels")
    codes = set(events[~np.isnan(events)].tolist())
    if not (codes <= {0, 1} or codes <= {1, 2}):
        raise InputError(
            f"status must be 0 or 1, with 1 for an event, but it runs from {min(codes):g} to "
            f"{max(codes):g}: say which value is the event, as in status == {max(codes):g}"
        )
    outcomes = np.column_stack([times, events - (2 in codes)])
    complete, values = ~np.isnan(outcomes).any(axis=1), np.full(len(times), np.nan)
    values[complete] = martingale_residuals(outcomes[complete])
    residuals = SurvivalResiduals(values, labels[0] if labels else None, name="Surv")
    residuals.outcomes = outcomes
    return residuals


def martingale_residuals(outcomes: FloatArray, covariates: FloatArray | None = None) -> FloatArray:
    """Those of the Cox model, with Breslow's treatment of ties."""
    times, events = outcomes.T
    if not events.any():
        raise InputError("every time is censored, so there is nothing to explain")
    order = np.argsort(times)
    first, after = (np.searchsorted(times[order], times, side) for side in ("left", "right"))

    def loss_and_residuals(log_risks: FloatArray) -> tuple[float, FloatArray]:
        # In logarithms, since a covariate's level without events has an infinite coefficient.
        log_at_risk = np.logaddexp.accumulate(log_risks[order][::-1])[::-1][first]
        log_jumps = np.where(events == 1, -log_at_risk, -np.inf)
        log_hazard = np.logaddexp.accumulate(log_jumps[order])[after - 1]
        return events @ (log_at_risk - log_risks), events - np.exp(log_risks + log_hazard)

    if covariates is None:
        return loss_and_residuals(np.zeros(len(times)))[1]
    from scipy.optimize import minimize, root

    basis = np.linalg.qr(covariates - covariates.mean(axis=0)).Q

    def loss_and_slope(coefficients: FloatArray) -> tuple[float, FloatArray]:
        loss, residuals = loss_and_residuals(basis @ coefficients)
        return loss, -residuals @ basis

    def slope(coefficients: FloatArray) -> FloatArray:
        return loss_and_slope(coefficients)[1]

    # The loss is flat at its least, so its slope gives the last digits.
    near = minimize(loss_and_slope, np.zeros(basis.shape[1]), jac=True).x
    best = root(slope, near, tol=1e-13).x
    residuals = loss_and_residuals(basis @ best)[1]
    if np.abs(residuals).max() < 1e-3:
        raise InputError(
            "the covariates explain the order of the times wholly, so nothing is left for X",
            argument="covariates",
        )
    return residuals
