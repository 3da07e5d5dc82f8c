"""CAR scores, ω = P_λ^(-1/2) (1 - λ) ρ, of one response or of many, and their p-values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, Self, get_args

import numpy as np

from pycare.blocks.held import Held
from pycare.blocks.threads import cores_kept_for_passes
from pycare.car.nulls import NullName, TailShape, is_skewed, not_normal, saddlepoint_pvalues
from pycare.core.errors import InputError, listing
from pycare.core.limits import check_memory
from pycare.core.options import check_choice, check_intensity
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.observations import Observations
from pycare.fdr import correlation
from pycare.fdr.fit import Rates, estimate_rates
from pycare.fdr.mixture import discoveries
from pycare.selection.cutoffs import CRITERIA, RULES, Ranking
from pycare.shrinkage.intensities import correlation_intensities, correlation_intensity
from pycare.shrinkage.moments import Responses, standardise_columns
from pycare.shrinkage.nuisance import adjusted
from pycare.shrinkage.passes import check_spectrum_fits, moments_of
from pycare.shrinkage.whitener import Whitener, Whiteners

# A score that spreads this much more widely passes a cut-off at 1e-5 ten times as often.
_UNEQUAL_SPREADS = 1.15


@dataclass(frozen=True)
class ScoreSettings:
    lambda_: float | None = None  # as given; None asks for the estimate
    diagonal: bool = False
    null: NullName = "beta"

    @classmethod
    def checked(cls, lambda_: float | None, diagonal: bool, null: NullName = "beta") -> Self:
        check_choice("null", null, get_args(NullName))
        return cls(check_intensity("lambda_", lambda_), bool(diagonal), null)


class Fitted(NamedTuple):
    """What the lazy fields of the scores are computed from."""

    whitener: Whitener
    y: FloatArray  # standardised, after any adjustment for covariates
    shared_spreads: Callable[[], FloatArray] | None = None  # of a fit of many responses


@dataclass(frozen=True, eq=False)
class Scores(Ranking):
    method: ClassVar = "CAR"
    importance_label: ClassVar = "Importance (squared CAR score)"
    lenient_rules: ClassVar = ("qvalue",)

    settings: ScoreSettings
    lambda_: float
    direction: FloatArray  # ω / (1 - λ), which still ranks the columns when λ is 1
    correlations: FloatArray
    varies: BoolArray
    rank: int
    nobs: int  # the rows of positive weight
    dof: int  # those less 1, and less the covariates' columns
    fitted: Held[Fitted]

    @classmethod
    def of(
        cls,
        settings: ScoreSettings,
        lambda_: float,
        fitted: Fitted,
        direction: FloatArray,
        correlations: FloatArray,
    ) -> Self:
        whitener = fitted.whitener
        varies, dof = whitener.moments.scaling.varies, whitener.dof
        given = settings, lambda_, direction, correlations
        held = Held(fitted, (whitener.moments.fingerprint,))
        return cls(*given, varies, whitener.rank, len(fitted.y), dof, held)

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
    def rsquared_null(self) -> float:
        return (1 - self.lambda_) ** 2 * float(np.nansum(self.spreads**2)) / self.dof

    @cached_property
    def order(self) -> IntArray:
        return np.argsort(np.where(self.varies, -np.abs(self.direction), 1), kind="stable")

    @cached_property
    def spreads(self) -> FloatArray:
        """c / (1 - λ): the length of each decorrelated column; NaN for a constant one."""
        whitener, _, shared = self.fitted.unchecked()
        if shared is not None:
            return shared()
        return np.sqrt(np.where(self.varies, whitener.decorrelated_variances(), np.nan))

    @cached_property
    def standardised(self) -> FloatArray:
        """ω / c: the correlation of the response with each decorrelated column."""
        return np.clip(self.direction / self.spreads, -1, 1)

    @cached_property
    def beta_pvalues(self) -> FloatArray:
        return correlation.two_sided_pvalues(self.standardised, self.dof)

    @cached_property
    def null(self) -> NullName:
        """The one in use: "auto" keeps the Beta null unless that distorts its own discoveries."""
        if self.settings.null != "auto":
            return self.settings.null
        return "saddlepoint" if self._is_distorted(discoveries(self.beta_pvalues)) else "beta"

    @cached_property
    def pvalues(self) -> FloatArray:
        if self.null == "beta":
            return self.beta_pvalues
        whitener, y, _ = self.fitted.unchecked()
        return saddlepoint_pvalues(whitener, y, self.beta_pvalues)

    @cached_property
    def is_skewed(self) -> bool:
        return is_skewed(self.fitted.unchecked().y)

    @cached_property
    def rates(self) -> Rates:
        # A skewed response narrows the centre of the scores, to which the null is fitted, and
        # widens their tails. So a fitted null may not undercut the saddlepoint's p-values.
        at_least = self.pvalues if self.null == "saddlepoint" else None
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
        warning = (
            f"under pure noise some of these scores spread {ratio:.1f} times as widely as most, so "
            "one null makes false discoveries of them: use fdr() with standardize=True"
        )
        return replace(rates, warnings=(*rates.warnings, warning))

    def warnings(self, kept: IntArray) -> tuple[str, ...]:
        return (not_normal(),) if self.null == "beta" and self._is_distorted(kept) else ()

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

    def _is_distorted(self, kept: IntArray) -> bool:
        return bool(len(kept)) and self._tail_shape.distorts(kept, self.beta_pvalues)

    @cached_property
    def _tail_shape(self) -> TailShape:
        whitener, y, _ = self.fitted.unchecked()
        return TailShape.of(whitener, y, self.beta_pvalues)

    def _count_found_alone(self, least: int) -> int:
        whitener, y, _ = self.fitted.unchecked()
        fitted, r = Fitted(Whitener(whitener.moments, 1), y), self.correlations
        diagonal = Scores.of(replace(self.settings, diagonal=True), 0, fitted, r, r)
        by_beta = len(discoveries(diagonal.beta_pvalues))
        return by_beta if by_beta < least else len(diagonal.discovered)

    def _lazy_fields(self) -> Iterable[str]:
        of_beta = ["_tail_shape"] if self.null == "beta" else []
        return ["spreads", "rsquared_null", "null", "is_skewed", *of_beta, *super()._lazy_fields()]


def car_scores(data: Observations, settings: ScoreSettings) -> Scores:
    given = settings.lambda_
    if given == 0 and not settings.diagonal:
        check_spectrum_fits(*data.x.shape)
    with cores_kept_for_passes(data.x.shape):
        moments = moments_of(data, pairs=given is None or not settings.diagonal)
        lambda_ = correlation_intensity(moments) if given is None else given
        whitener = Whitener(moments, 1.0 if settings.diagonal else lambda_)
        direction = whitener.power_times_correlations(-0.5)
        fitted = Fitted(whitener, moments.rows.y)
        return Scores.of(settings, lambda_, fitted, direction, moments.correlations)


@dataclass(frozen=True, eq=False)
class ManyScores:
    settings: ScoreSettings
    lambdas: FloatArray
    directions: FloatArray  # columns x responses
    whiteners: Whiteners
    responses: Responses

    def scores(self, k: int) -> Scores:
        """Those of one response, as `car_scores` gives them."""
        whitener = Whitener(self.whiteners.moments, float(self.whiteners.lambdas[k]))
        y, correlations = self.responses.y[:, k], self.responses.correlations[:, k]
        lambda_, direction = float(self.lambdas[k]), self.directions[:, k]
        fitted = Fitted(whitener, y, partial(self.spreads, k))
        return Scores.of(self.settings, lambda_, fitted, direction, correlations)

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


def many_scores(data: Observations, settings: ScoreSettings) -> ManyScores:
    """`data.y` has a column for each response, and each gets its own intensity."""
    given, count = settings.lambda_, data.y.shape[1]
    if not settings.diagonal:
        check_spectrum_fits(*data.x.shape)
    with cores_kept_for_passes(data.x.shape):
        data = adjusted(data)
        moments = moments_of(data, pairs=given is None or not settings.diagonal)
        responses = Responses(moments, standardise_columns(data.y, moments.rows.w)[0])
        lambdas = correlation_intensities(responses) if given is None else np.full(count, given)
        whiteners = Whiteners(moments, np.ones(count) if settings.diagonal else lambdas)
        directions = whiteners.power_times_correlations(-0.5, responses)
    return ManyScores(settings, lambdas, directions, whiteners, responses)
