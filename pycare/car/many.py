"""CAR scores of many responses, which share the Gram matrix of X and its eigenvectors."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pycare.blocks.sizes import cores_kept_for_passes
from pycare.car.scores import Scores, Settings
from pycare.core.limits import check_memory
from pycare.core.types import FloatArray
from pycare.shrinkage.intensities import correlation_intensities
from pycare.shrinkage.moments import Responses
from pycare.shrinkage.nuisance import adjusted
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import compute_moments
from pycare.shrinkage.scaling import standardise_columns
from pycare.shrinkage.whitener import Whitener, Whiteners


@dataclass(frozen=True, eq=False)
class ManyScores:
    settings: Settings
    lambdas: FloatArray
    directions: FloatArray  # columns x responses
    whiteners: Whiteners
    responses: Responses

    def scores(self, k: int) -> Scores:
        """Those of one response, as `car_scores` gives them."""
        whitener = Whitener(self.whiteners.moments, float(self.whiteners.lambdas[k]))
        y, correlations = self.responses.y[:, k], self.responses.correlations[:, k]
        lambda_, direction = float(self.lambdas[k]), self.directions[:, k]
        scores = Scores.of(self.settings, lambda_, whitener, y, direction, correlations)
        return replace(scores, shared_spreads=partial(self.spreads, k))

    def spreads(self, k: int) -> FloatArray:
        """Those of one response; one read of X serves them all."""
        return self._spreads[:, k]

    @cached_property
    def _spreads(self) -> FloatArray:
        check_tables_fit(4, "the p-values", *self.directions.shape)
        varies = self.whiteners.moments.scaling.varies[:, None]
        return np.sqrt(np.where(varies, self.whiteners.decorrelated_variances(), np.nan))


def check_tables_fit(tables: int, what: str, p: int, responses: int) -> None:
    check_memory(
        tables * p * responses,
        f"computing {what} of {p:,} columns for {responses:,} responses",
        "fit fewer responses at a time",
    )


def many_scores(data: Observations, settings: Settings) -> ManyScores:
    """`data.y` has a column for each response, and each gets its own intensity."""
    with cores_kept_for_passes(data.x.shape):
        return _many_scores(adjusted(data), settings)


def _many_scores(data: Observations, settings: Settings) -> ManyScores:
    given = settings.lambda_
    pairs = given is None or not settings.diagonal
    moments = compute_moments(data.x, None, data.weights, pairs=pairs, n_nuisance=data.n_nuisance)
    responses = Responses(moments, standardise_columns(data.y, moments.rows.w)[0])
    count = data.y.shape[1]
    lambdas = correlation_intensities(responses) if given is None else np.full(count, given)
    whiteners = Whiteners(moments, np.ones(count) if settings.diagonal else lambdas)
    directions = whiteners.power_times_correlations(-0.5, responses)
    return ManyScores(settings, lambdas, directions, whiteners, responses)
