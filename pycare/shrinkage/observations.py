"""The rows that a kernel works on, without their labels."""

from dataclasses import dataclass

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.types import FloatArray, IntArray
from pycare.design.design import Design


@dataclass(frozen=True, eq=False)
class Observations:
    x: Matrix
    y: FloatArray
    weights: FloatArray | None = None  # all positive

    @classmethod
    def of(cls, design: Design) -> "Observations":
        """The design's rows of positive weight."""
        every = cls(design.exog, design.endog, design.weights)
        if design.weights is None or design.weights.all():
            return every
        return every.rows(np.flatnonzero(design.weights))

    def rows(self, rows: IntArray) -> "Observations":
        weights = None if self.weights is None else self.weights[rows]
        return Observations(self.x.take(rows=rows), self.y[rows], weights)

    def columns(self, columns: IntArray) -> "Observations":
        return Observations(self.x.take(columns=columns), self.y, self.weights)
