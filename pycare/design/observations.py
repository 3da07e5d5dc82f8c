"""The numbers that a kernel works on, without their labels."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.core.errors import InputError
from pycare.core.types import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Observations:
    """Rows for a model with an intercept, which `x` does not hold.

    A large `x` is checked for NaN and infinity by the first pass that reads it.
    """

    x: Matrix
    y: FloatArray  # one response, or a column for each of any number, none included
    weights: FloatArray | None = None  # as given, not normalised
    covariates: FloatArray | None = None  # still to be projected out
    offset: FloatArray | None = None  # already subtracted from `y`, except in a GLM
    clusters: np.ndarray | None = None  # a label for each row
    groups: IntArray | None = None  # rows x the grouping factors of random intercepts, as codes

    def __len__(self) -> int:
        return len(self.y)

    @property
    def covariate_columns(self) -> FloatArray:
        """The covariates, as a matrix of no columns if there are none."""
        return np.empty((len(self), 0)) if self.covariates is None else self.covariates

    def rows(self, rows: IntArray) -> "Observations":
        options = {name: values[rows] for name, values in self._options().items()}
        return Observations(self.x.take(rows=rows), self.y[rows], **options)

    def columns(self, columns: IntArray) -> "Observations":
        is_all = len(columns) == self.x.shape[1] and (columns == np.arange(len(columns))).all()
        return self if is_all else replace(self, x=self.x.take(columns=columns))

    def of_positive_weight(self) -> "Observations":
        if self.weights is None or self.weights.all():
            return self
        return self.rows(np.flatnonzero(self.weights))

    def check_options(self, method: str, used: Collection[str]) -> None:
        """A kernel lists the options that it honours, so that it ignores none in silence."""
        for name in self._options():
            if name not in used:
                raise InputError(f"{method} takes no {name}", argument=name)

    def _options(self) -> dict[str, Any]:
        given = ((each.name, getattr(self, each.name)) for each in fields(self)[2:])
        return {name: values for name, values in given if values is not None}


def combined(codes: Iterable[IntArray]) -> IntArray:
    """A number for each row's combination of these codes, from 0 in order of first appearance."""
    numbers: Any = 0
    for each in codes:
        numbers = pd.factorize(numbers * (each.max() + 1) + each)[0]
    return numbers
