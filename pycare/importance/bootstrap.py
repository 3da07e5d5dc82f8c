"""The record of a bootstrap of the shares, and its confidence limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np

from pycare.core.errors import InputError, ResamplingWarning, warn
from pycare.core.options import check_choice, check_count, check_fraction
from pycare.core.types import FloatArray, IntArray
from pycare.importance.estimate import ImportanceEstimate, Shown
from pycare.importance.metrics import differences_of, ranks_of
from pycare.importance.resample import (
    Replicates,
    bootstrap,
    jackknife_influence,
    regression_influence,
    warn_if_noisy,
)
from pycare.resampling.intervals import IntervalMethod, interval
from pycare.resampling.schemes import Rows
from pycare.resampling.streams import Rng, RSeed, as_stream

Quantity = Literal["shares", "ranks", "differences"]
DERIVED: dict[str, Callable[[FloatArray], FloatArray]] = {
    "shares": np.asarray,
    "ranks": ranks_of,
    "differences": differences_of,
}


@dataclass(frozen=True, eq=False)
class BootstrapEstimate(ImportanceEstimate):
    replicates: Replicates
    n_resamples: int
    fixed: bool
    seed: RSeed | None
    known_influence: FloatArray | None = None

    @property
    def n_singular(self) -> int:
        return self.n_resamples - len(self.replicates.shares)

    @cached_property
    def influence(self) -> FloatArray:
        """Rows x metrics x players, for the acceleration of BCa."""
        if self.known_influence is not None:
            return self.known_influence
        if self.replicates.counts is None:
            data = self.measure.refitter(self.sample, self.players, fixed=self.fixed)
            return jackknife_influence(data, self.decomposition)
        return regression_influence(self.replicates.counts, self.replicates.shares)

    def limits(
        self, alpha: float, method: IntervalMethod, of: str, order: IntArray | slice = slice(None)
    ) -> FloatArray:
        """(lower, upper) x metrics x items, with the terms in this order."""
        alpha = check_fraction("alpha", alpha, closed=False)
        check_choice("method", method, get_args(IntervalMethod))
        method = "percentile" if of == "ranks" else method

        def flat(shares: FloatArray) -> FloatArray:
            return DERIVED[of](shares[..., order]).reshape(len(shares), -1)

        estimate, replicates = flat(self.shares[None])[0], flat(self.replicates.shares)
        influence = flat(self.influence) if method == "bca" else None
        if method == "bca" and self.replicates.counts is not None and np.ptp(replicates) > 0:
            warn_if_noisy(self.replicates.counts)
        limits = interval(method, estimate, replicates, alpha, influence)
        return limits.reshape(2, len(self.shares), -1)

    def without_data(self) -> Self:
        return replace(super().without_data(), known_influence=self.influence)


def run_bootstrap(
    point: ImportanceEstimate, n_resamples: int, fixed: bool, rng: Rng
) -> BootstrapEstimate:
    n_resamples = check_count("the number of resamples", n_resamples, 2)
    data = point.measure.refitter(point.sample, point.players, fixed=fixed)
    scheme = Rows(data.n_rows)
    replicates = bootstrap(data, point.decomposition, scheme, as_stream(rng), n_resamples)
    singular = n_resamples - len(replicates.shares)
    cause = f"{singular} of {n_resamples} resamples were singular (few rows, or a rare level)"
    if len(replicates.shares) < 2:
        raise InputError(f"{cause}: use fewer terms, or fixed=True")
    if singular:
        warn(f"{cause}, and were dropped", ResamplingWarning)
    seed = rng if isinstance(rng, RSeed) else None
    start = point.point_fields(Shown(ranks=True, differences=True))
    return BootstrapEstimate(
        **start, replicates=replicates, n_resamples=n_resamples, fixed=fixed, seed=seed
    )
