"""The marginal R² of a random-intercept model as a measure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.models import RandomIntercept
from pycare.design.sample import Sample
from pycare.importance.intercepts import RandomIntercepts
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import check_measure
from pycare.importance.players import Players
from pycare.importance.refitted import NoFitError, Refitted, Submodels

# statsmodels stops well short of the optimum, most of all where the groups' variance is near 0.
_MAX_GAP = 1e-3


@dataclass(frozen=True, eq=False)
class MarginalRSquared(Refitted):
    name = "Marginal R-squared"
    symbol = "marginal R²"
    whole = "total variance"
    whole_on_axis = "the response's variance"

    reml: bool
    n_groups: int
    slopes: FloatArray  # of the full model

    @classmethod
    def of(cls, model: RandomIntercept, sample: Sample) -> Self:
        design = sample.design
        measure = cls(design, model.reml, int(group_numbers(design).max()) + 1, np.empty(0))
        LeastSquares.of(design).check(sample)  # for constant or collinear columns
        full = _fitter(design, model.reml).fit(np.ones((1, len(design.names) + 1), bool))
        (ours,), theirs = full.marginal_rsquared, model.marginal_rsquared
        if np.isnan(ours):
            raise _no_residual("the full model")
        if theirs is not None and not abs(ours - theirs) <= _MAX_GAP:
            raise InputError(
                f"the fit has a marginal R² of {theirs:.4f}, and the optimum on its data has "
                f"{ours:.4f}: it did not converge (try method='powell'), or its data were changed "
                "afterwards"
            )
        return replace(measure, slopes=full.beta[0, 1:])

    def on(self, sample: Sample) -> Self:
        return self.of(RandomIntercept(sample.design, self.reml), sample)

    def choose(self, name: str, sample: Sample) -> Self:
        check_measure(name, ["marginal"], "a mixed model")
        return self

    def full_slopes(self) -> FloatArray:
        return self.slopes

    def facts(self) -> dict[str, object]:
        return {"No. groups": self.n_groups, "Method": "REML" if self.reml else "ML"}

    def notes(self, sample: Sample) -> list[str]:
        return [
            "The marginal R² is the part of the variance that the fixed effects explain. Every "
            "submodel has the random intercept, which gets no share. A share can be negative."
        ]

    def submodels(self, players: Players, counts: IntArray | None = None) -> Submodels:
        return _MixedModels(_fitter(self.data, self.reml, counts), players)


class _MixedModels(Submodels):
    def __init__(self, fitter: RandomIntercepts, players: Players) -> None:
        super().__init__(players)
        self._fitter = fitter

    def fit(self, members: BoolArray) -> Iterator[tuple[int, float]]:
        values = self._fitter.fit(self.columns(members)).marginal_rsquared
        if np.isnan(values).any():
            raise _no_residual(self.name(members[np.isnan(values)][0]))
        return enumerate(values.tolist())


def group_numbers(design: Design) -> IntArray:
    assert design.clusters is not None
    return pd.factorize(design.clusters)[0]


def _fitter(design: Design, reml: bool, counts: IntArray | None = None) -> RandomIntercepts:
    groups = group_numbers(design)
    copies = np.ones(groups.max() + 1)
    if counts is not None:
        copies[groups] = counts
        if (copies[groups] != counts).any():
            raise InputError(
                "a mixed model is resampled by whole groups: each must lie within one cluster"
            )
    z = np.column_stack([design.exog.to_numpy(), design.endog])
    fitter = RandomIntercepts(z, groups, copies, reml)
    # Each direction of X that is constant within groups uses up the mean of one group.
    constant_within = np.linalg.eigvalsh(fitter.within[:-1, :-1]) < 1e-12 * design.nobs
    if np.count_nonzero(copies) <= constant_within.sum():
        raise NoFitError(
            "the fixed effects fit the mean of every group, so the variance of the random "
            "intercept cannot be estimated: there are too few groups, or a term repeats them"
        )
    return fitter


def _no_residual(name: str) -> NoFitError:
    return NoFitError(f"{name} did not converge: it leaves no variance within the groups")
