"""CAR fits and shrinkage regressions: their checks, their warnings and their records."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.blocks.matrix import Matrix, filled
from pycare.car.regression import Regression, nested_predictions, shrinkage_regression
from pycare.car.scores import (
    ManyScores,
    Scores,
    ScoreSettings,
    car_scores,
    check_tables_fit,
    many_scores,
)
from pycare.core.errors import InputError, MissingDataWarning, ShrinkageWarning, listing, warn
from pycare.core.options import check_intensity
from pycare.core.types import FloatArray, IntArray
from pycare.design.design import EXPLAINED, Design, adds_nothing
from pycare.design.observations import Observations
from pycare.design.schema import Schema
from pycare.report.results import Estimate
from pycare.resampling.schemes import Permutations
from pycare.resampling.streams import Stream
from pycare.selection.recipe import Ranked, Recipe
from pycare.shrinkage.diagnostics import column_warnings, units_warnings, warn_once_each
from pycare.shrinkage.intensities import variance_intensity
from pycare.shrinkage.moments import Rows, standardise_columns
from pycare.shrinkage.nuisance import Adjustment, Nuisance
from pycare.shrinkage.passes import moments_of

N_PERMUTATIONS = 39  # the threshold is then the second largest of their frequencies


def fit_scores(design: Design, settings: ScoreSettings) -> Ranked[Scores]:
    data = design.data.of_positive_weight()
    check_unexplained(data, [design.schema.endog_name])
    scores = car_scores(data, settings)
    warn_once_each(column_warnings(scores.fitted.unchecked().whitener.moments, scores.rank))
    if scores.lambda_ == 1 and settings.lambda_ is None:
        warn(
            "lambda is estimated as 1 (weak signal and uncorrelated predictors), so every score "
            "is 0; ranks and p-values come from the marginal correlations",
            ShrinkageWarning,
        )
    return Ranked.of(design, scores)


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
class Regressions(Estimate):
    """Models of one response. The intensities here are those given; None means estimated."""

    models: tuple[Regression, ...]
    names: pd.Index
    lambda_: float | None = None
    lambda_var: float | None = None
    diagonal: bool = False


def fit_regressions(
    design: Design,
    models: Sequence[IntArray],
    lambda_: float | None,
    lambda_var: float | None,
    *,
    diagonal: bool = False,
) -> Regressions:
    """A regression on each list of columns. Each estimates the intensities that are not given."""
    lambda_ = check_intensity("lambda_", lambda_)
    lambda_var = check_intensity("lambda_var", lambda_var)
    data, fits, fingerprints, warnings = design.data.of_positive_weight(), [], [], []
    for columns in models:
        moments = moments_of(data.columns(columns), pairs=lambda_ is None or not diagonal)
        fit = shrinkage_regression(moments, columns, lambda_, lambda_var, diagonal)
        fits.append(fit)
        fingerprints.append(moments.fingerprint)
        warnings += column_warnings(moments, fit.rank)
        warnings += units_warnings(design.schema.endog_name, moments, fit.lambda_var)
    warn_once_each(warnings)
    if any(fit.rsquared > 1 for fit in fits):
        warn(
            "with diagonal=True, R2 is a sum of squared marginal correlations and no real R²: "
            "it exceeds 1, so sd_resid is NaN",
            ShrinkageWarning,
        )
    names = pd.Index([f"SIZE.{len(columns)}" for columns in models])
    schema, held = design.predicting_from(columns_used(fits)), Held(design, tuple(fingerprints))
    return Regressions(schema, held, tuple(fits), names, lambda_, lambda_var, diagonal)


def columns_used(models: Sequence[Regression]) -> IntArray:
    """Those of any of the models, in the order in which they first appear."""
    return pd.unique(np.concatenate([model.columns for model in models]))


def warn_about_units(design: Design, columns: IntArray, lambda_var: float | None) -> None:
    """For a cross-validation: would variance shrinkage distort a model of these columns?"""
    if lambda_var != 0 and len(columns):
        moments = moments_of(design.data.of_positive_weight().columns(columns), pairs=False)
        intensity = variance_intensity(moments) if lambda_var is None else lambda_var
        warn_once_each(units_warnings(design.schema.endog_name, moments, intensity))


@dataclass(frozen=True, eq=False)
class MultiEstimate(Estimate):
    responses: pd.Index
    lambdas: FloatArray
    values: FloatArray  # columns x responses
    # Responses with the same gaps are fitted together: each one's fit, and its place in it.
    places: Held[list[tuple[ManyScores, int]]]

    @cached_property
    def scores(self) -> tuple[Scores, ...]:
        return tuple(fit.scores(place) for fit, place in self.places.unchecked())

    def single(self, k: int) -> Ranked[Scores]:
        if not self.design.is_present:
            return Ranked(self._schemas[k], Held(), self.scores[k])
        return Ranked.of(self.design.unchecked().of_response(k), self.scores[k])

    @cached_property
    def _schemas(self) -> list[Schema]:
        return [self.single(k).schema for k in range(len(self.responses))]

    def _lazy_fields(self) -> Iterable[str]:
        return "scores", "_schemas"


def fit_many(design: Design, settings: ScoreSettings) -> MultiEstimate:
    responses = design.schema.classes
    data, count = design.data.of_positive_weight(), len(responses)
    check_tables_fit(3, "the scores", data.x.shape[1], count)
    places: dict[int, tuple[ManyScores, int]] = {}
    lambdas, values = np.empty(count), np.empty((data.x.shape[1], count))
    for members, rows in _by_gaps(data.y):
        part = replace(data, y=data.y[:, members])
        if len(rows) < len(data.y):
            part = part.rows(rows)
            if len(rows) < 3 + data.covariate_columns.shape[1]:
                raise InputError(f"too few rows: {listing(responses[members])} has {len(rows)}")
            _warn_about_lost_levels(design, rows, responses[members])
            if design.schema.n_filled is not None:  # with the means of its own rows, as alone
                part = replace(part, x=filled(part.x, part.weights)[0])
        check_unexplained(part, responses[members])
        fit = many_scores(part, settings)
        places |= {k: (fit, place) for place, k in enumerate(members.tolist())}
        lambdas[members] = fit.lambdas
        if len(members) == count:  # spares two copies of a large table
            values = fit.directions * (1 - fit.lambdas)
        else:
            values[:, members] = fit.directions * (1 - fit.lambdas)
        warn_once_each(column_warnings(fit.whiteners.moments, fit.whiteners.rank))
    if settings.lambda_ is None and (lambdas == 1).any():
        warn(
            f"lambda is estimated as 1 for {listing(responses[lambdas == 1])}, so every score is "
            "0; ranks and p-values come from the marginal correlations",
            ShrinkageWarning,
        )
    in_order = Held([places[k] for k in range(count)])
    held = Held(design, (fit.whiteners.moments.fingerprint,))
    return MultiEstimate(design.schema, held, responses, lambdas, values, in_order)


def _warn_about_lost_levels(design: Design, rows: IntArray, responses: pd.Index) -> None:
    """All responses share one coding, where a fit of one would code the levels that it has."""

    def rank(dummies: FloatArray) -> int:
        return int(np.count_nonzero(~adds_nothing(dummies - dummies[0])))

    used = slice(None) if design.data.weights is None else design.data.weights > 0
    for part in (design, design.covariates):
        if part is None or not part.schema.is_coded:
            continue
        for term in (term for term in part.schema.terms if term.categorical):
            dummies = part.data.x.take(columns=np.array(term.columns)).read()[used]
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
    fitted: Held[FloatArray] = field(kw_only=True)  # without any offset


def refit(
    design: Design, columns: IntArray, lambda_: float | None, lambda_var: float | None
) -> Refit:
    data = design.data.columns(columns)
    fit = fit_regressions(design, [columns], lambda_, lambda_var)
    (model,), of_covariates = fit.models, None
    if data.covariates is not None:
        model, of_covariates = _with_covariates(model, data.of_positive_weight())
        fit = replace(fit, models=(model,))
    fitted = predictions(model, of_covariates, data)

    residuals, deviations = data.y - fitted, data.y - model.level
    unit = np.abs(deviations).max()  # so that no square overflows
    unexplained = np.average((residuals / unit) ** 2, weights=data.weights)
    total = np.average((deviations / unit) ** 2, weights=data.weights)
    rsquared = float(1 - unexplained / total)
    return Refit(**vars(fit), of_covariates=of_covariates, rsquared=rsquared, fitted=Held(fitted))


def predictions(
    model: Regression, of_covariates: Regression | None, data: Observations
) -> FloatArray:
    """Without any offset."""
    if of_covariates is None:
        return model.predict(data.x)
    return model.predict(data.x) + of_covariates.predict(Matrix(data.covariates))


def _with_covariates(model: Regression, data: Observations) -> tuple[Regression, Regression]:
    """The slopes of the residuals stay, and the covariates fit what they leave of y, unshrunk."""
    raw = moments_of(replace(data, covariates=None), pairs=False)
    level, y_scale = raw.rows.y_scaling.mean.item(), raw.rows.y_scaling.scale.item()
    model = replace(model, level=level, centre=raw.scaling.mean)
    nuisance = Nuisance.of(data.covariate_columns, data.weights)
    _, coefficients = nuisance.fit(data.y - model.predict(data.x))
    slopes, scaling = nuisance.slopes(coefficients), nuisance.scaling
    standardised = slopes * scaling.scale / y_scale
    return model, replace(
        model, level=0.0, centre=scaling.mean, slopes=slopes, standardised=standardised
    )


@dataclass(frozen=True)
class CARRecipe(Recipe):
    method: ClassVar = "CAR"
    measures: ClassVar = {"mse": "mean squared error"}

    settings: ScoreSettings
    lambda_var: float | None = 0

    def fit(self, design: Design) -> Ranked[Scores]:
        return fit_scores(design, self.settings)

    def score(self, data: Observations, *, marginal: bool) -> Scores:
        settings = replace(self.settings, lambda_=0.0, diagonal=True) if marginal else self.settings
        return car_scores(data, settings)

    def predict(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        observed = test.y
        if train.covariates is not None:
            adjustment = Adjustment.of(train)
            train, test = adjustment.apply(train), adjustment.apply(test)
        intensities = self.settings.lambda_, self.lambda_var
        of_covariates = (observed - test.y)[:, None]
        return of_covariates + nested_predictions(train, test.x.read(), sizes, *intensities)

    def losses(self, test: Observations, predicted: FloatArray) -> FloatArray:
        return np.average((predicted - test.y[:, None]) ** 2, 0, test.weights, keepdims=True)

    def tabulate(self, schema: Schema, rows: Observations, predicted: FloatArray) -> pd.DataFrame:
        offset = 0 if rows.offset is None else rows.offset
        return pd.DataFrame({"observed": rows.y + offset, "predicted": predicted + offset})

    def with_permutations(
        self, data: Observations, permutations: Permutations, stream: Stream
    ) -> Iterable[Observations]:
        # What the covariates leave of the response is exchangeable once precisions are taken out.
        w = Rows.normalised(len(data), data.weights)
        y = data.y if data.covariates is None else Nuisance.of(data.covariates, w).residuals(data.y)
        y, root = y - w @ y, np.sqrt(w)
        draws = (permutations.draw(stream) for _ in range(N_PERMUTATIONS))
        permuted = [(y * root)[rows] / root[permutations.own_rows] for rows in draws]
        return [replace(data, y=np.column_stack([y, *permuted]))]

    def strengths(self, data: Observations) -> FloatArray:
        return np.abs(many_scores(data, self.settings).directions.T)
