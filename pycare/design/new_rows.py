"""How new rows differ from those that a model was fitted to: in alleles, gaps, levels or scale.

Each of these would give plausible predictions that mean nothing.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.blocks.stores import Bed
from pycare.core.errors import AssumptionWarning, InputError, MissingDataWarning, listing, warn
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.coding import Coding
from pycare.design.frames import frame_matrix

_MOST_ROWS, _MOST_COLUMNS = 1000, 200  # that are compared; more would cost time and tell no more
_ROUNDING = 1e-3  # in standard deviations
_UNKNOWN_ALLELE = "0"  # as PLINK writes it where every sample has the other one


def counting_alike(x: Matrix, fitted: pd.DataFrame) -> Matrix:
    """Genotypes that count the alleles that the fit counted, which `fitted` lists by variant."""
    if not isinstance(x.source, Bed):
        return x
    variants = x.source_columns
    ours, theirs = fitted.to_numpy(), x.source.alleles.to_numpy()[variants]

    def match(alleles: np.ndarray) -> BoolArray:
        unknown = (ours == _UNKNOWN_ALLELE) | (alleles == _UNKNOWN_ALLELE)
        return ((ours == alleles) | unknown).all(axis=1)

    same, exchanged = match(theirs), match(theirs[:, ::-1])
    if (other := ~(same | exchanged)).any():
        first = other.argmax()
        raise InputError(
            f"variant {listing(x.names[other], most=5)} has other alleles than in the fit, such as "
            f"{'/'.join(theirs[first])} for {'/'.join(ours[first])}: put both files on one strand "
            "and one genome build"
        )
    return replace(x, source=x.source.counting_other(variants[~same]))


def check_gaps(x: Matrix) -> None:
    """Before the gaps take the fitted means, which carry nothing of the new rows."""
    n, p = x.shape
    if not (n and p):
        return
    gaps_by_row = x.fold(1, lambda block: np.isnan(block).sum(axis=1), np.add)
    if gaps_by_row.min() == p:
        raise InputError(
            f"the new rows have no value in any of the model's {p:,} columns, such as "
            f"{listing(x.names[:3])}: check that they are named as in the fit",
            reason="missing_value",
        )
    # In a few rows a column is easily empty by chance, and so is most of a row of a few columns.
    sparse = gaps_by_row > p / 2
    may_lack_columns = n >= 10 and gaps_by_row.min() > 0
    empty = x.map(1, lambda block: np.isnan(block).all(axis=0)) if may_lack_columns else []
    if np.any(empty):
        lacking = f"the new rows have no value in {np.sum(empty):,} of the model's {p:,} columns"
        lacking += f" ({listing(x.names[empty], most=5)})"
    elif sparse.mean() > (0 if p >= 10 else 0.5):
        lacking = f"{sparse.sum():,} of the {n:,} new rows lack up to {gaps_by_row.max():,} of the "
        lacking += f"model's {p:,} columns"
    else:
        return
    warn(
        f"{lacking}; the fitted means stand in, so predictions are drawn to the average",
        MissingDataWarning,
    )


@dataclass(frozen=True, eq=False)
class FittedRange:
    """Where the fitted rows lie in a model's columns, when these are standardised.

    A row's level is its mean, which a shift of the whole cohort moves far more than chance does.
    Its distance is its root mean square, which other units inflate. Neither shows one column
    among many that has other units or codes, so each column has its own extremes too.
    """

    columns: IntArray  # those that are compared, among the model's
    mean: FloatArray
    sd: FloatArray
    extremes: tuple[FloatArray, FloatArray]
    levels: tuple[float, float]
    greatest_distance: float
    nobs: int

    @classmethod
    def of(cls, x: Matrix) -> "FittedRange | None":
        """`x` holds the model's columns. None if none of them varies."""
        columns = _evenly(x.shape[1], _MOST_COLUMNS)
        values = _some_rows(x, columns)
        with np.errstate(all="ignore"):
            mean, sd = values.mean(axis=0), values.std(axis=0)
        varies = (np.ptp(values, axis=0) > 0) & (sd > 0) & np.isfinite(sd)
        if not varies.any():
            return None
        z = (values - mean)[:, varies] / sd[varies]
        level, distance = _level_and_distance(z)
        extent = (z.min(axis=0), z.max(axis=0)), (level.min(), level.max()), distance.max()
        return cls(columns[varies], mean[varies], sd[varies], *extent, len(values))

    def check(self, x: Matrix) -> None:
        z = (_some_rows(x, self.columns) - self.mean) / self.sd
        if not len(z) or not np.isfinite(z).all():  # which the prediction refuses
            return
        level, distance = _level_and_distance(z)
        low, high = self.levels
        margin, distance = 0.05 * (high - low), distance / self.greatest_distance
        outside = (level < low - margin) | (level > high + margin) | (distance > 1.5)
        # About 2 in nobs rows of the same population lie outside by chance.
        is_many = outside.sum() >= 5 and outside.mean() > max(0.25, 10 / self.nobs)
        if is_many or np.median(distance) > 3:
            names = listing(x.take(columns=self.columns).names, most=3)
            finding = (
                f"{outside.mean():.0%} of the new rows lie outside the range of the fitted ones, "
                f"and the mean of {names} has moved by {level.mean():+.3g} standard deviations"
            )
        elif len(moved := self._moved_columns(z)):
            names = listing(x.take(columns=moved).names, most=5)
            finding = f"most new values of {names} lie outside the range of the fitted ones"
        else:
            return
        warn(
            f"{finding}. Unless both are on one scale (logged, normalised and coded alike), the "
            "predictions mean nothing",
            AssumptionWarning,
        )

    def _moved_columns(self, z: FloatArray) -> IntArray:
        """Those with most of their new values beyond one extreme, and more than chance explains."""
        low, high = self.extremes
        beyond = np.maximum((z < low - _ROUNDING).sum(axis=0), (z > high + _ROUNDING).sum(axis=0))
        # A bound on the chance that the k most extreme of all values are new ones.
        chance = (len(z) / (len(z) + self.nobs)) ** beyond
        return self.columns[(beyond > len(z) / 2) & (2 * len(chance) * chance < 0.001)]


def _evenly(length: int, most: int) -> IntArray:
    return np.arange(min(length, most)) * length // max(min(length, most), 1)


def _some_rows(x: Matrix, columns: IntArray) -> FloatArray:
    n = x.shape[0]
    return x.take(rows=None if n <= _MOST_ROWS else _evenly(n, _MOST_ROWS), columns=columns).read()


def _level_and_distance(z: FloatArray) -> tuple[FloatArray, FloatArray]:
    return z.mean(axis=1), np.hypot.reduce(z, axis=1, initial=0) / np.sqrt(z.shape[1])


class Aliasing(NamedTuple):
    """How the fitted rows tie a term's columns together, so that some of them were left out."""

    term: Hashable
    own: pd.Index  # the term's columns, with those left out
    columns: pd.Index  # its main effects' columns, and then its own
    relations: FloatArray  # (1, columns) times this is 0 in every fitted row

    def check(self, coding: Coding, frame: pd.DataFrame) -> None:
        """New rows that break the tie would silently get the prediction of another level."""
        x = frame_matrix(coding.encode(frame, self.columns)[self.columns]).to_numpy()
        x = np.column_stack([np.ones(len(x)), x])
        rounding = 1e-6 * (1 + np.abs(x) @ np.abs(self.relations))
        unseen = (np.abs(x @ self.relations) > rounding).any(axis=1)
        if unseen.any():
            raise InputError(
                f"row {listing(frame.index[unseen], most=5)} has a level of {listing([self.term])} "
                "that none of the fitted rows has, so the model cannot predict it"
            )
