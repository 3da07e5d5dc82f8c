"""The records of dominance and commonality, which transform the table of all submodels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pycare.core.errors import InputError, LimitError, listing
from pycare.core.types import FloatArray
from pycare.games.commonality import commonality, masks_by_size
from pycare.games.dominance import Dominance
from pycare.games.value import SubsetValue
from pycare.importance.bootstrap import BootstrapEstimate
from pycare.importance.estimate import ImportanceEstimate

MAX_TERMS = {"dominance": 24, "commonality": 20}


@dataclass(frozen=True, eq=False)
class Transform:
    point: ImportanceEstimate

    @property
    def nobs(self) -> int | None:
        return self.point.nobs

    def without_data(self) -> Self:
        return replace(self, point=self.point.without_data())


@dataclass(frozen=True, eq=False)
class DominanceEstimate(Transform):
    dominance: Dominance  # of one weighting
    reproducibility: FloatArray | None = None  # pairs x levels

    @classmethod
    def of(cls, point: ImportanceEstimate) -> Self:
        table, accuracy = _table(point, "dominance")
        dominance = Dominance.of(table, accuracy)
        if not isinstance(point, BootstrapEstimate):
            return cls(point, dominance)
        return cls(point, dominance, (point.verdicts == dominance.verdicts()).mean(axis=0))


@dataclass(frozen=True, eq=False)
class CommonalityEstimate(Transform):
    coefficients: FloatArray  # of the non-empty subsets, by size
    totals: FloatArray  # for each player, the sum over the subsets that hold it

    @classmethod
    def of(cls, point: ImportanceEstimate) -> Self:
        g, table = len(point.players), _table(point, "commonality")[0][:, 0]
        return cls(point, commonality(table)[masks_by_size(g)], table[1 << np.arange(g)])


def signs_of(point: ImportanceEstimate) -> FloatArray:
    """For each player that has one coefficient in the full model, its sign."""
    players, slopes = point.players, [each.measure.full_slopes() for each in point.data_sets]
    if slopes[0] is None:
        return np.full(len(players), np.nan)
    signs = np.sign(np.array(slopes).mean(axis=0))[[columns[0] for columns in players.columns]]
    return np.where(players.widths == 1, signs, np.nan)


def _table(point: ImportanceEstimate, analysis: str) -> tuple[FloatArray, float]:
    """The gains of all submodels, averaged over any imputations, and their accuracy."""
    players, limit = point.players, MAX_TERMS[analysis]
    if following := [j for j in players.bound if players.parents[j]]:
        raise InputError(
            f"{analysis} needs every subset of the terms, but {listing(players.labels[following])} "
            "may enter only after its main effects: put it in one group with them, or put them "
            "in always"
        )
    if len(players) > limit:
        raise LimitError(
            f"{analysis} of {len(players)} terms needs 2^{len(players)} submodels, and the limit "
            f"is {limit} terms: group the terms, or use lmg, which is general dominance"
        )
    point.measure.check_exact(players)
    values: list[SubsetValue] = [each.measure.value(players) for each in point.data_sets]
    return np.asarray(sum(value.gains() for value in values)) / len(values), values[0].accuracy
