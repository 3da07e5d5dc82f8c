"""The rows that a kernel works on, without their labels."""

from dataclasses import dataclass, replace

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.types import FloatArray, IntArray
from pycare.design.design import Design


@dataclass(frozen=True, eq=False)
class Observations:
    x: Matrix
    y: FloatArray  # one response, or a column for each of many
    weights: FloatArray | None = None  # all positive
    covariates: FloatArray | None = None  # still to be projected out
    n_nuisance: int = 0  # the dimensions that have been projected out

    @classmethod
    def of(cls, design: Design) -> "Observations":
        """The design's rows of positive weight."""
        every = cls(design.exog, design.endog, design.weights, design.covariate_values)
        if design.weights is None or design.weights.all():
            return every
        return every.rows(np.flatnonzero(design.weights))

    def rows(self, rows: IntArray) -> "Observations":
        weights = None if self.weights is None else self.weights[rows]
        covariates = None if self.covariates is None else self.covariates[rows]
        return Observations(self.x.take(rows=rows), self.y[rows], weights, covariates)

    def columns(self, columns: IntArray) -> "Observations":
        return replace(self, x=self.x.take(columns=columns))
