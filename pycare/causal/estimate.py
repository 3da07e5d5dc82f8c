"""The record of a Relevance-Causal selection."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pycare.blocks.fingerprint import Fingerprint
from pycare.causal.criterion import criterion
from pycare.causal.forward import Path, Settings, Step
from pycare.causal.relevance import Candidates
from pycare.core.types import FloatArray
from pycare.design.sample import Sample, SampleEstimate

_SCORE_PARTS = ("mean_c", "relevance_term", "causal_term", "score", "margin")


@dataclass(frozen=True, eq=False)
class RCEstimate(SampleEstimate):
    settings: Settings
    path: Path
    criteria: FloatArray  # C(row, column, response) among the selected
    sd_ratio: FloatArray  # sd(y) / sd(x), for every candidate
    y_scale: float
    doubt: str | None  # how the variances break what C assumes
    fingerprint: Fingerprint | None

    @classmethod
    def of(
        cls, sample: Sample, data: Candidates, settings: Settings, path: Path, doubt: str | None
    ) -> Self:
        units, rho = data.units[path.columns], data.correlations[path.columns]
        criteria = criterion(units @ units.T, rho[:, None], rho, data.sd_ratio[path.columns])
        scale = data.y_scale / np.where(data.sd_ratio > 0, data.sd_ratio, np.inf)
        fingerprint = Fingerprint.of(sample.design.exog, data.offsets * scale, scale)
        variances = data.sd_ratio, data.y_scale, doubt
        return cls(sample, settings, path, criteria, *variances, fingerprint)

    def without_data(self) -> Self:
        return replace(super().without_data(), fingerprint=None)

    @property
    def selected(self) -> pd.Index:
        return self.sample.take(self.path.columns)

    @property
    def flagged(self) -> pd.Index:
        """Selected members of the initial pair that add no relevance to the other."""
        return self.sample.take(np.intersect1d(self.path.columns, self.path.idle).astype(np.intp))

    def path_frame(self) -> pd.DataFrame:
        steps, n = pd.DataFrame(self.path.steps, columns=Step._fields), self.nobs or 0
        intercept_only = (n / (n - 1)) ** 2
        errors = np.append(intercept_only, steps["error"]) * self.y_scale**2
        rivals = steps["runner_up"].to_numpy()
        rival_names = self.sample.take(rivals.clip(0)).to_numpy(object, copy=True)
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
