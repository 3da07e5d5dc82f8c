"""The record of a fit of many responses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pycare.blocks.means import filled
from pycare.car.estimates import CAREstimate, check_unexplained
from pycare.car.many import ManyScores, check_tables_fit, many_scores
from pycare.car.scores import Scores, Settings
from pycare.core.errors import InputError, MissingDataWarning, ShrinkageWarning, listing, warn
from pycare.core.types import FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.sample import Sample, SampleEstimate
from pycare.design.span import adds_nothing
from pycare.shrinkage.diagnostics import column_doubts, warn_once_each
from pycare.shrinkage.observations import Observations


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
