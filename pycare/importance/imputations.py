"""Shares that are pooled over multiply imputed data sets, by Rubin's rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.types import Data, FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.frames import as_frame
from pycare.design.rows import row_labels
from pycare.importance.bootstrap import BootstrapEstimate, Replicates, Statistic
from pycare.importance.estimate import ImportanceEstimate, Problem
from pycare.importance.players import Groups, Labels
from pycare.resampling.streams import RSeed


def data_sets(frames: Iterable[Data]) -> list[Data]:
    if isinstance(frames, Mapping):
        frames = frames.values()
    is_one = (
        isinstance(frames, str) or not isinstance(frames, Iterable) or hasattr(frames, "columns")
    )
    sets = [] if is_one else list(frames)
    if len(sets) < 2 or any(as_frame(each) is None for each in sets):
        raise InputError("frames must be a list of at least two completed data frames")
    _check_row_order([row_labels(each) for each in sets])
    return sets


def _check_row_order(indexes: list[pd.Index | None]) -> None:
    """Weights, clusters and strata that are given as arrays meet each data set by position."""
    seen: dict[tuple[str, ...], tuple[int, list[str]]] = {}
    for number, index in enumerate(indexes, 1):
        labels = [] if index is None else list(map(str, index))  # whatever the index's dtype
        earlier, order = seen.setdefault(tuple(sorted(labels)), (number, labels))
        if labels != order:
            raise InputError(
                f"data set {number} has the rows of data set {earlier} in another order: sort them "
                "alike"
            )


@dataclass(frozen=True, eq=False)
class ImputedProblem(Problem):
    """The first data set's problem, beside those of all."""

    sets: tuple[Problem, ...] = ()

    @classmethod
    def of_designs(
        cls, designs: Iterable[Design], always: Labels | None, groups: Groups | None
    ) -> Self:
        sets: list[Problem] = []
        try:
            for design in designs:
                problem = Problem.of_design(design, always, groups)
                _check_alike(problem, sets[0] if sets else problem)
                sets.append(problem)
        except InputError as error:
            error.args = (f"data set {len(sets) + 1}: {error}",)
            raise
        return cls(sets[0].sample, sets[0].players, sets=tuple(sets))

    def solve(self, *options: Any, **keywords: Any) -> ImportanceEstimate:
        sets = tuple(problem.solve(*options, **keywords) for problem in self.sets)
        first = sets[0].without_data()  # so that nothing can mistake one data set for the whole
        note = f"The estimates are means over {len(sets)} imputed data sets."
        return replace(
            first,
            sample=replace(first.sample, notes=(*first.sample.notes, note)),
            shares=np.mean([each.shares for each in sets], axis=0),
            rsquared=float(np.mean([each.rsquared for each in sets])),
            rsquared_decomposed=float(np.mean([each.rsquared_decomposed for each in sets])),
            imputations=sets,
        )


def _check_alike(problem: Problem, first: Problem) -> None:
    ours, theirs = problem.sample, first.sample
    if ours.nobs != theirs.nobs:
        raise InputError(f"it has {ours.nobs} rows, and the first has {theirs.nobs}")
    if ours.endog_name != theirs.endog_name or not ours.names.equals(theirs.names):
        raise InputError("its variables, their order or their levels are not those of the first")


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledBootstrap(BootstrapEstimate):
    """Its replicates are those of all data sets, one set after another."""

    boots: tuple[BootstrapEstimate, ...]

    @classmethod
    def of(
        cls, point: ImportanceEstimate, boots: list[BootstrapEstimate], seed: RSeed | None
    ) -> Self:
        shares = np.concatenate([boot.replicates.shares for boot in boots])
        rsquared = np.concatenate([boot.replicates.rsquared for boot in boots])
        return cls(
            **point.point_fields(boots[0].shown),
            replicates=Replicates(shares, rsquared, np.empty(0), None),
            n_resamples=boots[0].n_resamples,
            fixed=False,
            seed=seed,
            strata=boots[0].strata,
            boots=tuple(boots),
        )

    @property
    def n_singular(self) -> int:
        return sum(boot.n_singular for boot in self.boots)

    def errors(self, statistic: Statistic) -> tuple[FloatArray, FloatArray]:
        m = len(self.boots)
        within = np.mean([boot.errors(statistic)[0] ** 2 for boot in self.boots], axis=0)
        estimates = statistic(np.array([boot.shares for boot in self.boots]))
        between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
        ratio = np.divide(within, between, out=np.full_like(within, np.inf), where=between > 0)
        return np.sqrt(within + between), (m - 1) * (1 + ratio) ** 2

    @cached_property
    def verdicts(self) -> IntArray:
        return np.concatenate([boot.verdicts for boot in self.boots])

    def without_data(self) -> Self:
        boots = tuple(boot.without_data() for boot in self.boots)
        return replace(super().without_data(), boots=boots)
