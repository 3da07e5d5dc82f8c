"""CAR fits and shrinkage regressions: their checks, their warnings and their records."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from pycare.blocks.fingerprint import Fingerprint
from pycare.blocks.matrix import filled
from pycare.car.regression import Regression, nested_predictions, shrinkage_regression
from pycare.car.scores import (
    ManyScores,
    Scores,
    Settings,
    car_scores,
    check_tables_fit,
    many_scores,
)
from pycare.core.errors import InputError, MissingDataWarning, ShrinkageWarning, listing, warn
from pycare.core.options import check_intensity
from pycare.core.types import FloatArray, IntArray
from pycare.design.covariates import adds_nothing
from pycare.design.design import Design
from pycare.design.sample import Sample, SampleEstimate
from pycare.resampling.schemes import Subsamples
from pycare.resampling.streams import Stream
from pycare.selection.crossval import Recipe
from pycare.selection.stability import Stability, stability, subsample_size
from pycare.shrinkage.diagnostics import column_doubts, units_doubts, warn_once_each
from pycare.shrinkage.intensities import variance_intensity
from pycare.shrinkage.moments import standardise_columns
from pycare.shrinkage.nuisance import EXPLAINED, Adjustment, Nuisance, adjusted
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import moments_of

N_PERMUTATIONS = 39  # the threshold is then the second largest of their frequencies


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


def warn_about_scores(scores: Scores) -> None:
    warn_once_each(column_doubts(scores.whitener.moments, scores.rank))
    if scores.lambda_ == 1 and scores.settings.lambda_ is None:
        warn(
            "lambda is estimated as 1 (weak signal and uncorrelated predictors), so every score "
            "is 0; ranks and p-values come from the marginal correlations",
            ShrinkageWarning,
        )


def warn_about_units(sample: Sample, columns: IntArray, lambda_var: float | None) -> None:
    """Before a cross-validation: would variance shrinkage distort a model of these columns?"""
    if lambda_var != 0 and len(columns):
        moments = moments_of(adjusted(Observations.of(sample.design).columns(columns)), pairs=False)
        intensity = variance_intensity(moments) if lambda_var is None else lambda_var
        warn_once_each(units_doubts(sample.endog_name, moments, intensity))


@dataclass(frozen=True, eq=False)
class MultiEstimate(SampleEstimate):
    responses: pd.Index
    lambdas: FloatArray
    values: FloatArray  # columns x responses
    # Responses with the same gaps are fitted together: each one's fit, and its place in it.
    places: list[tuple[ManyScores, int]]
    known: list[CAREstimate] | None = None

    def single(self, k: int) -> CAREstimate:
        if self.known is not None:
            return self.known[k]
        return CAREstimate(Sample.of(self.sample.design.of_response(k)), self.scores[k])

    @cached_property
    def scores(self) -> list[Scores]:
        if self.known is not None:
            return [single.scores for single in self.known]
        return [fit.scores(place) for fit, place in self.places]

    def without_data(self) -> Self:
        known = [self.single(k).without_data() for k in range(len(self.responses))]
        return replace(super().without_data(), places=[], known=known)


def fit_many(design: Design, settings: Settings) -> MultiEstimate:
    responses = pd.Index([]) if design.endog_labels is None else design.endog_labels
    data, count = Observations.of(design), len(responses)
    check_tables_fit(3, "the scores", data.x.shape[1], count)
    places: dict[int, tuple[ManyScores, int]] = {}
    lambdas, values = np.empty(count), np.empty((data.x.shape[1], count))
    for members, rows in _by_gaps(data.y):
        part = replace(data, y=data.y[:, members])
        if len(rows) < len(data.y):
            part = part.rows(rows)
            if len(rows) < 3 + (0 if data.covariates is None else data.covariates.shape[1]):
                raise InputError(f"too few rows: {listing(responses[members])} has {len(rows)}")
            _warn_about_lost_levels(design, rows, responses[members])
            if design.n_filled is not None:  # with the means of its own rows, as alone
                part = replace(part, x=filled(part.x, part.weights)[0])
        check_unexplained(part, responses[members])
        fit = many_scores(part, settings)
        places |= {k: (fit, place) for place, k in enumerate(members.tolist())}
        lambdas[members] = fit.lambdas
        if len(members) == count:  # spares two copies of a large table
            values = fit.directions * (1 - fit.lambdas)
        else:
            values[:, members] = fit.directions * (1 - fit.lambdas)
        warn_once_each(column_doubts(fit.whiteners.moments, fit.whiteners.rank))
    if settings.lambda_ is None and (lambdas == 1).any():
        warn(
            f"lambda is estimated as 1 for {listing(responses[lambdas == 1])}, so every score is "
            "0; ranks and p-values come from the marginal correlations",
            ShrinkageWarning,
        )
    in_order = [places[k] for k in range(count)]
    return MultiEstimate(Sample.of(design), responses, lambdas, values, in_order)


def _warn_about_lost_levels(design: Design, rows: IntArray, responses: pd.Index) -> None:
    """All responses share one coding, where a fit of one would code the levels that it has."""

    def rank(dummies: FloatArray) -> int:
        return int(np.count_nonzero(~adds_nothing(dummies - dummies[0])))

    used = slice(None) if design.weights is None else design.weights > 0
    for part in (design, design.covariates):
        if part is None or part.coding is None:
            continue
        for term in (term for term in part.coding.terms() if term.categorical):
            dummies = part.exog.take(columns=np.array(term.columns)).read()[used]
            if rank(dummies[rows]) < rank(dummies):
                warn(
                    f"a level of {listing([term.name])} occurs only where {listing(responses)} is "
                    "missing, so that factor's scores or coefficients are not those of a single "
                    "fit, and predictions for that level mean nothing: use CAR for this response",
                    MissingDataWarning,
                )


def _by_gaps(y: FloatArray) -> Iterator[tuple[IntArray, IntArray]]:
    """The responses that are observed in the same rows, and those rows."""
    groups: dict[bytes, list[int]] = {}
    for k, observed in enumerate(~np.isnan(y.T)):
        groups.setdefault(observed.tobytes(), []).append(k)
    for members in groups.values():
        yield np.array(members), np.flatnonzero(~np.isnan(y[:, members[0]]))


@dataclass(frozen=True, eq=False)
class Refit(Regressions):
    """One regression, with its real R² and its fitted values."""

    # With covariates, the model is for the columns as given, and these add their own part.
    of_covariates: Regression | None = field(kw_only=True)
    rsquared: float = field(kw_only=True)
    fitted: FloatArray = field(kw_only=True)  # without any offset

    def without_data(self) -> Self:
        return replace(super().without_data(), fitted=np.empty(0))


def refit(
    sample: Sample, columns: IntArray, lambda_: float | None, lambda_var: float | None
) -> Refit:
    design, fit = sample.design, fit_regressions(sample, [columns], lambda_, lambda_var)
    (model,), of_covariates = fit.models, None
    if design.covariates is not None:
        model, of_covariates = _with_covariates(model, Observations.of(design).columns(columns))
        fit = replace(fit, models=(model,))
    fitted = model.predict(design.exog.take(columns=columns))
    if design.covariates is not None and of_covariates is not None:
        fitted += of_covariates.predict(design.covariates.exog)
    residuals, deviations = design.endog - fitted, design.endog - model.level
    unit = np.abs(deviations).max()  # so that no square overflows
    unexplained = np.average((residuals / unit) ** 2, weights=design.weights)
    total = np.average((deviations / unit) ** 2, weights=design.weights)
    rsquared = float(1 - unexplained / total)
    return Refit(**vars(fit), of_covariates=of_covariates, rsquared=rsquared, fitted=fitted)


def _with_covariates(model: Regression, data: Observations) -> tuple[Regression, Regression]:
    """The slopes of the residuals stay, and the covariates fit what they leave of y, unshrunk."""
    raw = moments_of(data, pairs=False)
    level, y_scale = raw.rows.y_scaling.mean.item(), raw.rows.y_scaling.scale.item()
    model = replace(model, level=level, centre=raw.scaling.mean)
    nuisance = Nuisance.of(np.asarray(data.covariates), data.weights)
    slopes, scaling = nuisance.slopes(data.y - model.predict(data.x)), nuisance.scaling
    standardised = slopes * scaling.scale / y_scale
    return model, replace(
        model, level=0.0, centre=scaling.mean, slopes=slopes, standardised=standardised
    )


@dataclass(frozen=True)
class CARRecipe(Recipe):
    method: ClassVar = "CAR"
    measures: ClassVar = {"mse": "mean squared error"}

    settings: Settings
    lambda_var: float | None

    def score(self, data: Observations, *, marginal: bool) -> Scores:
        settings = replace(self.settings, lambda_=0.0, diagonal=True) if marginal else self.settings
        return car_scores(data, settings)

    def losses(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        if train.covariates is not None:
            adjustment = Adjustment.of(train, train.covariates)
            train, test = adjustment.apply(train), adjustment.apply(test)
        intensities = self.settings.lambda_, self.lambda_var
        predicted = nested_predictions(train, test.x.read(), sizes, *intensities)
        return np.average((predicted - test.y[:, None]) ** 2, 0, test.weights, keepdims=True)


def car_stability(
    estimate: CAREstimate, k: int | None, n_resamples: int, fraction: float, stream: Stream
) -> Stability:
    scores, data = estimate.scores, Observations.of(estimate.sample.design)
    scores.whitener.moments.fingerprint.check()
    scheme = Subsamples(len(data.y), subsample_size(data, fraction))
    # What the covariates leave of the response is exchangeable once precisions are taken out.
    root = np.sqrt(scores.whitener.moments.rows.w)
    residuals = scores.response * root
    permuted = [residuals[stream.permutation(len(root))] / root for _ in range(N_PERMUTATIONS)]

    def strengths(subsample: Observations) -> FloatArray:
        return np.abs(many_scores(subsample, scores.settings).directions.T)

    data = replace(data, y=np.column_stack([scores.response, *permuted]))
    return stability(estimate.sample, "CAR", data, strengths, scheme, k, n_resamples, stream)
