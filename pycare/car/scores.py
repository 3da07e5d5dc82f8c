"""CAR scores, ω = P_λ^(-1/2) (1 - λ) ρ, of one response or of many, and their p-values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, Self, get_args

import numpy as np

from pycare.blocks.threads import cores_kept_for_passes
from pycare.car.nulls import NullName, TailShape, not_normal, saddlepoint_pvalues
from pycare.core.errors import DataUnavailableError, InputError, listing
from pycare.core.limits import check_memory
from pycare.core.options import check_choice, check_intensity
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.fdr import correlation
from pycare.fdr.fit import Rates, estimate_rates
from pycare.fdr.mixture import adjusted_pvalues
from pycare.selection.cutoffs import CRITERIA, RULES, Ranking
from pycare.shrinkage.intensities import correlation_intensities, correlation_intensity
from pycare.shrinkage.moments import Responses, standardise_columns
from pycare.shrinkage.nuisance import adjusted
from pycare.shrinkage.observations import Observations
from pycare.shrinkage.passes import compute_moments, moments_of
from pycare.shrinkage.whitener import Whitener, Whiteners

# A score that spreads this much more widely passes a cut-off at 1e-5 ten times as often.
_UNEQUAL_SPREADS = 1.15


@dataclass(frozen=True)
class Settings:
    lambda_: float | None = None  # as given; None asks for the estimate
    diagonal: bool = False
    null: NullName = "beta"

    @classmethod
    def checked(cls, lambda_: float | None, diagonal: bool, null: NullName = "beta") -> Self:
        check_choice("null", null, get_args(NullName))
        return cls(check_intensity("lambda_", lambda_), bool(diagonal), null)


class Known(NamedTuple):
    """What would otherwise take another read of X."""

    spreads: FloatArray
    pvalues: FloatArray
    tail_shape: TailShape | None


@dataclass(frozen=True, eq=False)
class Scores(Ranking):
    method: ClassVar = "CAR"
    importance_label: ClassVar = "Importance (squared CAR score)"

    settings: Settings
    lambda_: float
    direction: FloatArray  # ω / (1 - λ), which still ranks the columns when λ is 1
    correlations: FloatArray
    varies: BoolArray
    rank: int
    nobs: int  # the rows of positive weight
    dof: int  # those less 1, and less the covariates' columns
    rsquared_null: float
    fitted: tuple[Whitener, FloatArray] | None  # with the standardised response
    known: Known | None = None
    shared_spreads: Callable[[], FloatArray] | None = None  # of a fit of many responses

    @classmethod
    def of(
        cls,
        settings: Settings,
        lambda_: float,
        whitener: Whitener,
        y: FloatArray,
        direction: FloatArray,
        correlations: FloatArray,
    ) -> Self:
        varies, dof = whitener.moments.scaling.varies, whitener.dof
        noise = (1 - lambda_) ** 2 * whitener.total_variance() / dof
        given = settings, lambda_, direction, correlations
        return cls(*given, varies, whitener.rank, len(y), dof, noise, (whitener, y))

    @property
    def values(self) -> FloatArray:
        return (1 - self.lambda_) * self.direction + 0.0  # no negative zeros

    @property
    def importance(self) -> FloatArray:
        return self.values**2

    @property
    def rsquared(self) -> float:
        total = float(self.values @ self.values)
        return total if self.settings.diagonal else min(total, 1.0)

    @cached_property
    def order(self) -> IntArray:
        return np.argsort(np.where(self.varies, -np.abs(self.direction), 1), kind="stable")

    @cached_property
    def spreads(self) -> FloatArray:
        """c / (1 - λ): the length of each decorrelated column; NaN for a constant one."""
        if self.known is not None:
            return self.known.spreads
        if self.shared_spreads is not None:
            return self.shared_spreads()
        return np.sqrt(np.where(self.varies, self.whitener.decorrelated_variances(), np.nan))

    @cached_property
    def standardised(self) -> FloatArray:
        """ω / c: the correlation of the response with each decorrelated column."""
        return np.clip(self.direction / self.spreads, -1, 1)

    @cached_property
    def pvalues(self) -> FloatArray:
        if self.known is not None:
            return self.known.pvalues
        beta = correlation.two_sided_pvalues(self.standardised, self.dof)
        return beta if self.settings.null == "beta" else saddlepoint_pvalues(*self._data, beta)

    @cached_property
    def rates(self) -> Rates:
        # A skewed response narrows the centre of the scores, to which the null is fitted, and
        # widens their tails. So a fitted null may not undercut the saddlepoint's p-values.
        at_least = self.pvalues if self.settings.null == "saddlepoint" else None
        return estimate_rates(self.standardised, "correlation", at_least=at_least)

    @property
    def unstandardised(self) -> FloatArray:
        """What R's recipe fits a null to: the scores, or their limit if λ is 1."""
        scores = self.values if self.lambda_ < 1 else self.direction
        return np.where(self.varies, np.clip(scores, -1, 1), np.nan)

    def unstandardised_rates(self) -> Rates:
        rates, spreads = estimate_rates(self.unstandardised, "correlation"), self.spreads
        ratio = np.nanmax(spreads) / np.nanmedian(spreads)
        if ratio < _UNEQUAL_SPREADS:
            return rates
        doubt = (
            f"under pure noise some of these scores spread {ratio:.1f} times as widely as most, so "
            "one null makes false discoveries of them: use fdr() with standardize=True"
        )
        return replace(rates, doubts=(*rates.doubts, doubt))

    def doubts(self, kept: IntArray) -> tuple[str, ...]:
        if self.settings.null != "beta" or not len(kept):
            return ()
        # Where false discoveries begin: a column far beyond it passes under any null.
        cutoff = max(self.pvalues[kept].max(), 0.05 * len(kept) / np.count_nonzero(self.varies))
        return (not_normal(),) if self._tail_shape.distorts(kept, cutoff) else ()

    def doubts_about_discoveries(self) -> tuple[str, ...]:
        """The doubts about what the default rule would keep."""
        return self.doubts(np.flatnonzero(adjusted_pvalues(self.pvalues) <= 0.05))

    def penalised_threshold(self, criterion: str) -> float:
        n, p = self.dof + 1, int(np.count_nonzero(self.varies))
        others = listing([rule for rule in RULES if rule not in CRITERIA])
        if p >= self.dof:
            raise InputError(
                f"rule {criterion!r} needs a residual variance, which {p} columns and {n} rows do "
                f"not leave: use one of {others}"
            )
        if self.rsquared > 1:
            raise InputError(
                f"rule {criterion!r} needs an R², but these diagonal scores sum to more than 1: "
                f"use one of {others}"
            )
        penalty = {"aic": 2, "cp": 2, "bic": np.log(n), "ric": 2 * np.log(max(p, 1))}[criterion]
        # In an exact fit, a score that is only rounding must not pass a threshold of 0.
        return max(float(penalty * (1 - self.rsquared) / n), 1e-26)

    @property
    def whitener(self) -> Whitener:
        return self._data[0]

    @property
    def response(self) -> FloatArray:
        """Standardised, after any adjustment for covariates."""
        return self._data[1]

    def without_data(self) -> Self:
        shape = self._tail_shape if self.settings.null == "beta" else None
        known = Known(self.spreads, self.pvalues, shape)
        return replace(self, fitted=None, known=known, shared_spreads=None)

    @cached_property
    def _tail_shape(self) -> TailShape:
        if self.known is not None and self.known.tail_shape is not None:
            return self.known.tail_shape
        return TailShape.of(*self._data, self.pvalues)

    @property
    def _data(self) -> tuple[Whitener, FloatArray]:
        if self.fitted is None:
            raise DataUnavailableError("this needs the data, which remove_data() has removed")
        return self.fitted


def car_scores(data: Observations, settings: Settings) -> Scores:
    given = settings.lambda_
    with cores_kept_for_passes(data.x.shape):
        moments = moments_of(adjusted(data), pairs=given is None or not settings.diagonal)
        lambda_ = correlation_intensity(moments) if given is None else given
        whitener = Whitener(moments, 1.0 if settings.diagonal else lambda_)
        direction = whitener.power_times_correlations(-0.5)
        return Scores.of(
            settings, lambda_, whitener, moments.rows.y, direction, moments.correlations
        )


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
