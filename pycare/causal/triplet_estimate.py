"""The record of one triplet's criterion, with a bootstrap that runs on first use."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pycare.causal.criterion import criterion
from pycare.core.errors import DataUnavailableError, InputError, ResamplingWarning, warn
from pycare.core.options import check_fraction
from pycare.core.types import FloatArray
from pycare.resampling.covariances import Reweighted, as_correlations
from pycare.resampling.intervals import interval
from pycare.resampling.schemes import Rows
from pycare.resampling.streams import Stream


@dataclass(frozen=True, eq=False)
class TripletEstimate:
    names: pd.Index
    nobs: int | None
    statistic: float
    pvalue: float
    sd_ratio: float  # sd(x3) / sd(x2)
    z: FloatArray | None  # the standardised rows
    n_resamples: int
    stream: Stream
    kept_replicates: FloatArray | None = None  # these take the place of removed rows

    @property
    def direction(self) -> str:
        if self.pvalue > 0.05 or abs(self.statistic) < 1e-14:
            return "undetermined"
        _, x2, x3 = self.names
        return f"{x2} -> {x3}" if self.statistic > 0 else f"{x3} -> {x2}"

    @property
    def has_bootstrap(self) -> bool:
        return self.z is not None or self.kept_replicates is not None

    @cached_property
    def replicates(self) -> FloatArray:
        if self.kept_replicates is not None:
            return self.kept_replicates
        if self.z is None:
            raise DataUnavailableError("a bootstrap needs rows of data, not a covariance matrix")
        values = _bootstrap(self.z, self.sd_ratio, self.n_resamples, deepcopy(self.stream))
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

    def without_data(self) -> Self:
        return self if self.z is None else replace(self, z=None, kept_replicates=self.replicates)


def _bootstrap(z: FloatArray, sd_ratio: float, n_resamples: int, stream: Stream) -> FloatArray:
    data = Reweighted(z)
    batches = Rows(len(z)).counts(stream, n_resamples, data.batch)
    covariances = np.concatenate([data.covariances(counts) for counts in batches])
    r, _ = as_correlations(covariances)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = sd_ratio * np.sqrt(covariances[:, 2, 2] / covariances[:, 1, 1])
        return criterion(r[:, 0, 1], r[:, 0, 2], r[:, 1, 2], ratio)
