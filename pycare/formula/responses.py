"""Responses that are made from the data: normal scores, and the residuals of survival times."""

from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pycare.core.errors import AssumptionWarning, InputError, warn
from pycare.core.types import FloatArray
from pycare.formula.vectors import State, Value, numbers

SURVIVAL_NOTE = (
    "The response is the martingale residual of a Cox model of the covariates alone, if any. "
    "A higher value means a higher hazard than the covariates account for."
)


def blom_scores(values: FloatArray) -> FloatArray:
    """Tied values share the mean of their scores, and NaN stays."""
    present, scores = ~np.isnan(values), np.full(len(values), np.nan)
    _, place, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    quantiles = ndtri((np.arange(1, len(place) + 1) - 3 / 8) / (len(place) + 1 / 4))
    scores[present] = (np.bincount(np.sort(place), quantiles) / counts)[place]
    return scores


def normal_scores_in_formula(y: Value, *, state: State) -> Value:
    """New rows get their scores by interpolation between the fitted ones."""
    if isinstance(y, pd.DataFrame):
        return y.apply(lambda x: normal_scores_in_formula(x, state=state.setdefault(x.name, {})))
    values = numbers(y)
    if not state:
        fitted = np.sort(values[~np.isnan(values)])
        state |= {"xp": fitted, "fp": blom_scores(fitted)}
    return pd.Series(np.interp(values, **state))


class SurvivalResiduals(pd.Series):
    """Residuals that keep their times and events, so that a model can add its covariates."""

    _metadata: ClassVar = ["_name", "outcomes", "as_made"]
    outcomes: FloatArray  # the time and the event of each row
    as_made: FloatArray  # the outcomes no longer apply if the Series is sorted or edited in place


def survival_residuals(
    times: FloatArray, status: FloatArray, index: pd.Index | None = None
) -> SurvivalResiduals:
    """Those without covariates. As in R, an event is 1 beside 0, or 2 beside 1."""
    codes = set(status[~np.isnan(status)].tolist())
    if not (codes <= {0, 1} or codes <= {1, 2}):
        raise InputError(
            f"status must be 0 or 1, with 1 for an event, but it runs from {min(codes):g} to "
            f"{max(codes):g}: say which value is the event, as in status == {max(codes):g}"
        )
    if len(negative := times[times < 0]):
        warn(
            f"{len(negative):,} of the times are negative, down to {negative.min():g}: check that "
            "they are no codes for gaps, and that no dates were subtracted the wrong way round",
            AssumptionWarning,
        )
    outcomes = np.column_stack([times, status - (2 in codes)])
    complete, values = ~np.isnan(outcomes).any(axis=1), np.full(len(times), np.nan)
    values[complete] = martingale_residuals(outcomes[complete])
    residuals = SurvivalResiduals(values, index, name="Surv")
    residuals.outcomes, residuals.as_made = outcomes, values.copy()
    return residuals


def survival_in_formula(time: Value, event: Value, *more: Value) -> SurvivalResiduals:
    if more:
        raise InputError("only right censoring is supported, as in Surv(time, status)")
    times, status = np.broadcast_arrays(numbers(time), numbers(event))
    return survival_residuals(times, status)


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
