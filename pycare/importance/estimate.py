"""The record of a decomposition, and how a model's problem becomes one."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.labels import as_list, locate
from pycare.core.options import check_choice, check_fraction
from pycare.core.spelling import setting
from pycare.core.types import Data, FloatArray, IntArray
from pycare.design.codebook import Codebook, carried_labels
from pycare.design.covariance import read_covariance
from pycare.design.design import Design
from pycare.design.estimable import estimable
from pycare.design.models import AnyModel, Generalised
from pycare.design.sample import Sample, SampleEstimate
from pycare.games.pmvd import check_pmvd_size
from pycare.games.sampled import SampledShapley
from pycare.games.shapley import ExactShapley
from pycare.importance.function import UserValue, ValueFunction
from pycare.importance.glm import PseudoRSquared
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import Measure
from pycare.importance.metrics import Decomposition, check_defined, checked_metrics
from pycare.importance.mixed import MarginalRSquared
from pycare.importance.players import Groups, Labels, Players, players_of
from pycare.importance.responses import JointRSquared
from pycare.importance.subsets import average_coefficients
from pycare.resampling.streams import Rng, as_stream


class Shown(NamedTuple):
    """What R's style of report adds to the shares."""

    ranks: bool
    differences: bool
    sort: bool = False


@dataclass(frozen=True, eq=False)
class ImportanceEstimate(SampleEstimate):
    measure: Measure
    decomposition: Decomposition
    shares: FloatArray  # metrics x players
    rsquared: float
    rsquared_decomposed: float
    shown: Shown
    imputations: "tuple[ImportanceEstimate, ...]" = field(default=(), kw_only=True)

    @property
    def data_sets(self) -> "tuple[ImportanceEstimate, ...]":
        """The estimates of which this one is the mean."""
        return self.imputations or (self,)

    @property
    def players(self) -> Players:
        return self.decomposition.players

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.decomposition.metrics

    @property
    def order(self) -> IntArray:
        """The players by falling share of the first metric."""
        return np.argsort(-self.shares[0], kind="stable")

    @property
    def least_squares(self) -> LeastSquares:
        if not isinstance(self.measure, LeastSquares):
            raise InputError(
                "this needs least squares and the plain R² of one response, not the "
                f"{self.measure.symbol} of {self.sample.endog_name}"
            )
        return self.measure

    @cached_property
    def average_coefficients(self) -> FloatArray:
        """The players' columns x model sizes, in the units of the data."""
        measure, players = self.least_squares, self.players
        if not isinstance(self.decomposition.lmg, ExactShapley):
            raise InputError("average coefficients come with exact lmg only")
        units = measure.deviations[-1] / measure.deviations[players.positions, None]
        return average_coefficients(measure.value(players).matrices, players) * units

    def without_data(self) -> Self:
        measure, sets = self.measure.without_data(), (s.without_data() for s in self.imputations)
        return replace(super().without_data(), measure=measure, imputations=tuple(sets))

    def point_fields(self, shown: Shown) -> dict[str, Any]:
        """The fields that start any other record about the same shares."""
        names = [each.name for each in fields(ImportanceEstimate)]
        return {name: getattr(self, name) for name in names} | {"shown": shown}


@dataclass(frozen=True, eq=False)
class Problem:
    """What a model knows before its fit."""

    sample: Sample
    players: Players
    measure: Measure | None = None  # None stands for least squares on the sample's rows

    @classmethod
    def of_design(cls, design: Design, always: Labels | None, groups: Groups | None) -> Self:
        sample = Sample.of(estimable(design))
        return cls(sample, players_of(sample.terms, always, groups))

    @classmethod
    def of_model(cls, model: AnyModel, always: Labels | None, groups: Groups | None) -> Self:
        if isinstance(model, Design):
            return cls.of_design(model, always, groups)
        problem = cls.of_design(model.design, always, groups)
        if isinstance(model, Generalised):
            return replace(problem, measure=PseudoRSquared.of(model, problem.sample))
        return replace(problem, measure=MarginalRSquared.of(model, problem.sample))

    @classmethod
    def of_function(
        cls, value: ValueFunction, terms: Labels, always: Labels | None, groups: Groups | None
    ) -> Self:
        if not callable(value):
            raise InputError(f"value must be a function, not {type(value).__name__}")
        if isinstance(terms, set | frozenset):
            raise InputError("terms is a set, which has no order: pass a list")
        names = pd.Index(as_list(terms), tupleize_cols=False)
        if names.empty:
            raise InputError("there are no terms")
        if not names.is_unique:
            raise InputError(f"terms holds {listing(names[names.duplicated()].unique())} twice")
        sample = Sample.named(getattr(value, "__name__", "function").strip("<>"), names)
        return cls(sample, players_of(sample.terms, always, groups), UserValue(value, names))

    @classmethod
    def of_covariance(
        cls, cov: Data, response: Hashable | None, always: Labels | None, groups: Groups | None
    ) -> Self:
        correlations, deviations, labels = read_covariance(cov)
        p = len(deviations) - 1
        if p < 1:
            raise InputError("there are no predictors")
        default = pd.Index(["y", *(f"X{number}" for number in range(1, p + 1))])
        known = default if labels is None else labels
        y = 0 if response is None else int(locate(known, [response], "response")[0])
        order = np.append(np.delete(np.arange(p + 1), y), y)
        name, names = ("y", default[1:]) if labels is None else (labels[y], labels.delete(y))
        sample = replace(Sample.named(name, names), codebook=Codebook(carried_labels(cov)))
        measure = LeastSquares(correlations[np.ix_(order, order)], deviations[order])
        return cls(sample, players_of(sample.terms, always, groups), measure)

    def solve(
        self,
        metrics: str | Iterable[str],
        normalize: bool,
        method: str = "exact",
        tolerance: float = 1e-3,
        rng: Rng = None,
        measure_name: str | None = None,
        seed: int | None = None,
    ) -> ImportanceEstimate:
        """`seed` is that of sampled orderings, if it was drawn from an `rng` before."""
        check_choice("method", method, ("exact", "sampled"))
        players, chosen = self.players, checked_metrics(metrics)
        if method == "sampled" and "lmg" not in chosen:
            raise InputError(
                f"{setting('method', 'sampled')} is for lmg; the other metrics are always exact"
            )
        if "pmvd" in chosen:
            check_pmvd_size(players)
        if "lmg" in chosen and method == "exact" and self.measure:
            self.measure.check_exact(players)
        lmg: ExactShapley | SampledShapley | None
        lmg = ExactShapley(players) if "lmg" in chosen and method == "exact" else None

        measure = self._measure(measure_name)
        check_defined(chosen, players, measure.metrics)
        measure.check_metrics(chosen)
        value, known_lmg = measure.value(players), None
        if method == "sampled":
            seed = int(as_stream(rng).integers(2**31, size=1)[0]) if seed is None else seed
            bound = check_fraction("tolerance", tolerance, closed=False)
            lmg, known_lmg = SampledShapley.draw(value, seed, bound)
        decomposition = Decomposition(players, chosen, bool(normalize), lmg)
        (shares,) = decomposition.shares(value, known_lmg)
        if normalize and not measure.never_negative:
            _check_positive_totals(shares, chosen)
        total, decomposed = map(float, value.totals()[0])
        shown = Shown(ranks=True, differences=False)
        return ImportanceEstimate(
            self.sample, measure.keeping(value), decomposition, shares, total, decomposed, shown
        )

    def _measure(self, name: str | None) -> Measure:
        measure, sample = self.measure, self.sample
        if measure is None:
            design = sample.design
            measure = (
                LeastSquares.of(design) if design.endog.ndim == 1 else JointRSquared.of(sample)
            )
        measure.check(sample)
        return measure if name is None else measure.choose(name, sample)


def _check_positive_totals(shares: FloatArray, metrics: tuple[str, ...]) -> None:
    for metric, total in zip(metrics, shares.sum(axis=1), strict=True):
        if total < 0:
            raise InputError(
                f"the {metric} shares have a negative sum, so scaling them to sum to 1 would "
                "reverse their signs and their ranks: leave them unnormalised",
                argument="normalize",
            )
