"""What may come with each row beside y and X: a weight, and covariates."""

from dataclasses import dataclass

from pycare.core.types import BoolArray, Data
from pycare.design.columns import Column
from pycare.design.covariates import read_covariates
from pycare.design.rows import GivenRows
from pycare.design.table import Table


@dataclass(frozen=True, eq=False)
class Extras:
    weights: Column | None
    covariates: Table | None

    @classmethod
    def read(cls, weights: Data, covariates: Data) -> "Extras":
        column = None if weights is None else Column.read(weights, "weights")
        return cls(column, read_covariates(covariates))

    @property
    def given(self) -> list[GivenRows]:
        return [part.given for part in (self.weights, self.covariates) if part]

    def gaps(self) -> list[BoolArray]:
        return [part.gaps() for part in (self.weights, self.covariates) if part]

    def keep(self, rows: BoolArray) -> "Extras":
        weights, covariates = self.weights, self.covariates
        return Extras(weights and weights.keep(rows), covariates and covariates.keep(rows))
