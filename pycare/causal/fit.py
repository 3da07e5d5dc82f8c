"""Relevance-Causal selections and triplets: their checks, their warnings and their records."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np
import pandas as pd

from pycare.blocks.held import Fingerprint, Held, Record
from pycare.causal.criterion import (
    BY_VARIANCE,
    COLLINEAR,
    STANDARDISED,
    criterion,
    explained_by_variance,
)
from pycare.causal.forward import (
    N_SCREENED,
    Candidates,
    SearchSettings,
    SelectionPath,
    Start,
    Step,
    select_forward,
)
from pycare.core.errors import (
    AssumptionWarning,
    ConstantColumnWarning,
    InputError,
    RankWarning,
    ResamplingWarning,
    listing,
    warn,
)
from pycare.core.limits import check_memory
from pycare.core.options import check_choice, check_count, check_fraction, setting
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.observations import Observations
from pycare.report.results import Estimate
from pycare.resampling.covariances import Reweighted, as_correlations
from pycare.resampling.intervals import interval
from pycare.resampling.schemes import RowBootstrap, Subsamples
from pycare.resampling.streams import Stream

_SCORE_PARTS = ("mean_c", "relevance_term", "causal_term", "score", "margin")
PairSearch = Literal["auto", "exhaustive", "screened"]
MAX_EXHAUSTIVE = 1000
UNUSABLE = "collinear with the selected columns, or giving a row leverage 1"


@dataclass(frozen=True, eq=False)
class RCEstimate(Estimate):
    settings: SearchSettings
    path: SelectionPath
    criteria: FloatArray  # C(row, column, response) among the selected
    sd_ratio: FloatArray  # sd(y) / sd(x), for every candidate
    y_scale: float
    warning: str | None  # how the variances break what C assumes

    @classmethod
    def of(
        cls,
        design: Design,
        data: Candidates,
        settings: SearchSettings,
        path: SelectionPath,
        warning: str | None,
    ) -> Self:
        units, rho = data.units[path.columns], data.correlations[path.columns]
        criteria = criterion(units @ units.T, rho[:, None], rho, data.sd_ratio[path.columns])
        scale = data.y_scale / np.where(data.sd_ratio > 0, data.sd_ratio, np.inf)
        held = Held(design, (Fingerprint.of(design.data.x, data.offsets * scale, scale),))
        variances = data.sd_ratio, data.y_scale, warning
        return cls(design.schema, held, settings, path, criteria, *variances)

    @property
    def selected(self) -> pd.Index:
        return self.schema.take(self.path.columns)

    @property
    def flagged(self) -> pd.Index:
        """Selected members of the initial pair that add no relevance to the other."""
        return self.schema.take(np.intersect1d(self.path.columns, self.path.idle).astype(np.intp))

    def path_frame(self) -> pd.DataFrame:
        steps, n = pd.DataFrame(self.path.steps, columns=Step._fields), self.nobs or 0
        intercept_only = (n / (n - 1)) ** 2
        errors = np.append(intercept_only, steps["error"]) * self.y_scale**2
        rivals = steps["runner_up"].to_numpy()
        rival_names = self.schema.take(rivals.clip(0)).to_numpy(object, copy=True)
        rival_names[rivals < 0] = None
        columns = {
            "step": np.arange(1, len(steps) + 1),
            "loo_mse": errors[1:],
            "loo_change": np.diff(errors),
            **{name: steps[name].to_numpy(np.float64) for name in _SCORE_PARTS},
            "runner_up": rival_names,
            "variance_ratio": self.sd_ratio[self.path.columns] ** -2,
        }
        return pd.DataFrame(columns, self.selected)

    def criteria_frame(self) -> pd.DataFrame:
        names = self.selected
        return pd.DataFrame(self.criteria, names.rename("given"), names.rename("judged"), copy=True)


def warn_about_variances(
    data: Candidates, settings: SearchSettings, path: SelectionPath
) -> str | None:
    """Warn if the variances break what C assumes, and return the reason."""
    if settings.causal_weight == 0 or not path.steps:
        return None
    if data.look_standardised():
        warning = STANDARDISED
    elif explained_by_variance(path.columns, data.sd_ratio, data.correlations, len(data.y)):
        warning = f"{BY_VARIANCE}: compare {setting('causal_weight', 0)}"
    else:
        return None
    warn(warning, AssumptionWarning)
    return warning


def warn_about_skipped(design: Design, path: SelectionPath) -> None:
    constant = [j for j, why in path.skipped.items() if why == "constant"]
    others = [j for j, why in path.skipped.items() if why != "constant"]
    if constant:
        names = listing(design.names[constant])
        warn(f"constant columns are skipped: {names}", ConstantColumnWarning)
    if others:
        warn(f"skipped {listing(design.names[others])} ({UNUSABLE})", RankWarning)


def checked_settings(
    shape: tuple[int, int],
    k: int | None,
    causal_weight: float,
    start: Start,
    pair_search: PairSearch,
) -> SearchSettings:
    n, p = shape
    check_choice("start", start, get_args(Start))
    check_choice("pair_search", pair_search, get_args(PairSearch))
    if n < 3:
        raise InputError(f"too few rows: a leave-one-out error needs at least 3, not {n}")
    most = min(p, n - 2)
    if k is not None and check_count("k", k) > most:
        raise InputError(f"k is {k}, but {p} columns and {n} rows allow at most {most}")
    widest = {"auto": MAX_EXHAUSTIVE, "exhaustive": p, "screened": N_SCREENED}[pair_search]
    exhaustive = p <= widest
    check_memory(3 * n * p, f"RC on {n:,} x {p:,} values", "prescreen the columns")
    if exhaustive and start == "pair":
        check_memory(
            12 * p * p,
            f"searching all pairs of {p:,} columns",
            f"use {setting('pair_search', 'screened')}",
        )
    weight = check_fraction("causal_weight", causal_weight)
    return SearchSettings(min(5, most) if k is None else int(k), weight, start, exhaustive)


def candidates_of(data: Observations) -> Candidates:
    data.check_options("RC", used=("offset",))
    return Candidates.of(data.x.to_numpy(), data.y)


def check_candidates(design: Design, data: Candidates) -> None:
    if not data.sd_ratio.any():
        raise InputError("every column is constant", reason="constant_column")
    copies = 1 - data.correlations**2 <= COLLINEAR
    if copies.any():
        raise InputError(
            f"column {listing(design.names[copies])} is collinear with the response, so C is not "
            "defined: drop it"
        )


def selection_frequency(
    estimate: RCEstimate, n_resamples: int, fraction: float, stream: Stream
) -> FloatArray:
    data, k = estimate.design.get().data, len(estimate.path.steps)
    x, y = data.x.to_numpy(), data.y
    size = round(len(y) * fraction)
    if size < k + 2:
        raise InputError(
            f"subsamples of {size} rows are too few to select {k} columns: raise fraction, or "
            "lower k"
        )
    counts = np.zeros(x.shape[1])
    subsamples = Subsamples(len(y), size).counts(stream, n_resamples)
    for _ in progress(range(n_resamples), "subsampling"):
        rows = np.flatnonzero(next(subsamples))
        if np.ptp(y[rows]) > 0:
            path = select_forward(Candidates.of(x[rows], y[rows]), estimate.settings)
            counts += _shared_among_copies(x[rows], path.columns)
    return counts / n_resamples


def _shared_among_copies(x: FloatArray, selected: IntArray) -> FloatArray:
    """The search takes the first of identical columns, but each has the same claim."""
    shares = np.zeros(x.shape[1])
    for j in selected:
        alike = np.flatnonzero(x[0] == x[0, j])
        copies = alike[(x[:, alike] == x[:, [j]]).all(axis=0)]
        shares[copies] += 1 / len(copies)
    return shares


@dataclass(frozen=True, eq=False)
class TripletEstimate(Record):
    names: pd.Index
    nobs: int | None
    statistic: float
    pvalue: float
    sd_ratio: float  # sd(x3) / sd(x2)
    z: Held[FloatArray]  # the standardised rows
    has_bootstrap: bool
    n_resamples: int
    stream: Stream

    @property
    def direction(self) -> str:
        if self.pvalue > 0.05 or abs(self.statistic) < 1e-14:
            return "undetermined"
        _, x2, x3 = self.names
        return f"{x2} -> {x3}" if self.statistic > 0 else f"{x3} -> {x2}"

    @cached_property
    def replicates(self) -> FloatArray:
        values = _bootstrap(self.z.get(), self.sd_ratio, self.n_resamples, deepcopy(self.stream))
        singular = np.isnan(values)
        if singular.sum() > len(values) - 2:
            raise InputError("too few distinct rows for a bootstrap: the resamples are singular")
        if singular.any():
            warn(f"{singular.sum()} singular resamples were dropped", ResamplingWarning)
        return values[~singular]

    def limits(self, alpha: float) -> FloatArray:
        alpha, observed = check_fraction("alpha", alpha, closed=False), np.array([self.statistic])
        return interval("percentile", observed, self.replicates[:, None], alpha)[:, 0]

    def frame(self) -> pd.DataFrame:
        row = {"statistic": self.statistic, "pvalue": self.pvalue, "direction": self.direction}
        return pd.DataFrame([row], ["C"])

    def _lazy_fields(self) -> Iterable[str]:
        return ["replicates"] if self.has_bootstrap else []


def _bootstrap(z: FloatArray, sd_ratio: float, n_resamples: int, stream: Stream) -> FloatArray:
    data = Reweighted(z)
    batches = RowBootstrap(len(z)).counts(stream, n_resamples, data.batch)
    covariances = np.concatenate([data.covariances(counts) for counts in batches])
    r, _ = as_correlations(covariances)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = sd_ratio * np.sqrt(covariances[:, 2, 2] / covariances[:, 1, 1])
        return criterion(r[:, 0, 1], r[:, 0, 2], r[:, 1, 2], ratio)
