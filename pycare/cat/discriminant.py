"""Linear discriminant analysis from shrunk frequencies, variances and correlations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from pycare.blocks.matrix import Matrix
from pycare.blocks.products import centred_product
from pycare.cat.within import Classes, Shrinkage, Within
from pycare.core.types import FloatArray
from pycare.shrinkage.observations import Observations


@dataclass(frozen=True, eq=False)
class Discriminant:
    """The log posterior of each class is level + (x - centre) · slopes, up to a constant."""

    classes: Classes
    levels: FloatArray
    centre: FloatArray
    slopes: FloatArray  # columns x classes
    deviations: FloatArray
    lambda_: float
    lambda_var: float

    @classmethod
    def of(cls, within: Within) -> Self:
        whitener = within.whitener
        standardised = whitener.power_times(-1, within.per_deviation(within.differences))
        slopes = within.per_deviation(standardised)
        levels = np.log(within.classes.freqs) - (slopes * within.differences).sum(axis=0) / 2
        columns = within.pooled_mean, slopes, within.deviations
        return cls(within.classes, levels, *columns, whitener.lambda_, within.lambda_var)

    @classmethod
    def of_no_columns(cls, classes: Classes) -> Self:
        none, slopes = np.empty(0), np.empty((0, len(classes.freqs)))
        return cls(classes, np.log(classes.freqs), none, slopes, none, np.nan, np.nan)

    @property
    def intercepts(self) -> FloatArray:
        return self.levels - self.centre @ self.slopes

    def posterior(self, matrix: Matrix) -> FloatArray:
        """Rows x classes. `matrix` holds just this model's columns."""
        n, p = matrix.shape
        if not n or not p:
            return np.tile(self.classes.freqs, (n, 1))
        return softmax(self.levels + centred_product(matrix, self.centre, self.slopes), axis=1)


def discriminant(data: Observations, shrinkage: Shrinkage) -> Discriminant:
    if not data.x.shape[1]:
        return Discriminant.of_no_columns(Classes.of(data.y, shrinkage.lambda_freqs))
    return Discriminant.of(Within.of(data, shrinkage))
