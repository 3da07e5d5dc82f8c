"""The records of CAR fits and shrinkage regressions."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from pycare.blocks.fingerprint import Fingerprint
from pycare.car.diagnostics import warn_about_scores
from pycare.car.regression import Regression, shrinkage_regression
from pycare.car.scores import Scores, Settings, car_scores
from pycare.core.errors import InputError, ShrinkageWarning, listing, warn
from pycare.core.options import check_intensity
from pycare.core.types import IntArray
from pycare.design.design import Design
from pycare.design.sample import Sample, SampleEstimate
from pycare.shrinkage.diagnostics import column_doubts, units_doubts, warn_once_each
from pycare.shrinkage.nuisance import EXPLAINED, Nuisance, adjusted
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import moments_of
from pycare.shrinkage.scaling import standardise_columns


@dataclass(frozen=True, eq=False)
class CAREstimate(SampleEstimate):
    scores: Scores

    def without_data(self) -> Self:
        return replace(super().without_data(), scores=self.scores.without_data())


def fit_scores(design: Design, settings: Settings) -> CAREstimate:
    data = Observations.of(design)
    check_unexplained(data, [design.endog_name])
    scores = car_scores(data, settings)
    warn_about_scores(scores)
    return CAREstimate(Sample.of(design), scores)


def check_unexplained(data: Observations, responses: Iterable[Hashable]) -> None:
    if data.covariates is None:
        return
    nuisance = Nuisance.of(data.covariates, data.weights)
    y, _ = standardise_columns(data.y.reshape(len(data.y), -1), nuisance.w)
    explained = (nuisance.fit(y)[1] ** 2).sum(axis=0) > 1 - EXPLAINED
    if explained.any():
        raise InputError(
            f"the covariates explain the response {listing(compress(responses, explained))} "
            "wholly, so nothing is left for X",
            argument="covariates",
        )


@dataclass(frozen=True, eq=False)
class Regressions(SampleEstimate):
    """Models of one response. The intensities here are those given; None means estimated."""

    models: tuple[Regression, ...]
    names: pd.Index
    lambda_: float | None = None
    lambda_var: float | None = None
    diagonal: bool = False
    fingerprints: tuple[Fingerprint, ...] = ()

    def without_data(self) -> Self:
        return replace(super().without_data(), fingerprints=())


def fit_regressions(
    sample: Sample,
    models: Sequence[IntArray],
    lambda_: float | None,
    lambda_var: float | None,
    *,
    diagonal: bool = False,
) -> Regressions:
    """A regression on each list of columns. Each estimates the intensities that are not given."""
    lambda_ = check_intensity("lambda_", lambda_)
    lambda_var = check_intensity("lambda_var", lambda_var)
    data, fits, fingerprints, doubts = Observations.of(sample.design), [], [], []
    for columns in models:
        every = np.array_equal(columns, np.arange(data.x.shape[1]))
        own = adjusted(data if every else data.columns(columns))
        moments = moments_of(own, pairs=lambda_ is None or not diagonal)
        fit = shrinkage_regression(moments, columns, lambda_, lambda_var, diagonal)
        fits.append(fit)
        fingerprints.append(moments.fingerprint)
        doubts += column_doubts(moments, fit.rank)
        doubts += units_doubts(sample.endog_name, moments, fit.lambda_var)
    warn_once_each(doubts)
    if any(fit.rsquared > 1 for fit in fits):
        warn(
            "with diagonal=True, R2 is a sum of squared marginal correlations and no real R²: "
            "it exceeds 1, so sd_resid is NaN",
            ShrinkageWarning,
        )
    names = pd.Index([f"SIZE.{len(columns)}" for columns in models])
    given = lambda_, lambda_var, diagonal
    return Regressions(sample, tuple(fits), names, *given, tuple(fingerprints))
