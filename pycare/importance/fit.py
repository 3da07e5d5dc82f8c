"""The record of a decomposition, and how a model's problem becomes one."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pycare.blocks.held import without_data
from pycare.core.errors import InputError
from pycare.core.options import setting
from pycare.core.types import Data, FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.frames import as_frame, row_labels
from pycare.design.schema import Schema
from pycare.games.pmvd import check_pmvd_size
from pycare.games.shapley import ExactShapley, SampledShapley
from pycare.importance.families import FAMILIES
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import NAKAGAWA_NAMES, Measure
from pycare.importance.metrics import Decomposition, check_defined, checked_metrics
from pycare.importance.mixed import NakagawaRSquared
from pycare.importance.players import Groups, Labels, Players, players_of
from pycare.importance.subsets import average_coefficients
from pycare.report.results import Estimate
from pycare.segments.fit import AnyResults, SegmentsEstimate, Split, fit_segments


class Shown(NamedTuple):
    """What R's style of report adds to the shares."""

    ranks: bool = True
    differences: bool = False
    sort: bool = False


@dataclass(frozen=True, eq=False)
class ImportanceEstimate(Estimate):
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
    def shares_all(self) -> bool:
        """Whether the whole of the measure is shared out, and not only what the terms add."""
        return self.measure.starts_at_zero and not self.players.always

    @property
    def order(self) -> IntArray:
        """The players by falling share of the first metric."""
        return np.argsort(-self.shares[0], kind="stable")

    @property
    def least_squares(self) -> LeastSquares:
        if not isinstance(self.measure, LeastSquares):
            raise InputError(
                "this needs least squares and the plain R² of one response, not the "
                f"{self.measure.symbol} of {self.schema.endog_name}"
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

    def term_names(self, columns: tuple[int, ...]) -> list[Hashable]:
        return [term.name for term in self.schema.terms if term.columns[0] in columns]

    def point_fields(self, shown: Shown) -> dict[str, Any]:
        """This record's fields, as keywords for a subclass that adds a bootstrap to them."""
        names = [each.name for each in fields(ImportanceEstimate)]
        return {name: getattr(self, name) for name in names} | {"shown": shown}


class Sampled(NamedTuple):
    """The settings of lmg over random orderings."""

    seed: int
    tolerance: float


@dataclass(frozen=True, eq=False)
class Problem:
    """What a model knows before its fit."""

    measures: tuple[Measure, ...]  # one, or one for each imputed data set
    players: Players

    @classmethod
    def of(cls, measure: Measure, always: Labels | None, groups: Groups | None) -> Self:
        return cls((measure,), players_of(measure.schema.terms, always, groups))

    @classmethod
    def of_imputations(
        cls,
        frames: Iterable[Data],
        measure_of: Callable[[Data], Measure],
        always: Labels | None,
        groups: Groups | None,
    ) -> Self:
        measures = _measures_alike(measure_of, _data_sets(frames))
        return cls(measures, players_of(measures[0].schema.terms, always, groups))

    def with_measure(self, name: str) -> Self:
        return replace(self, measures=tuple(_chosen(each, name) for each in self.measures))

    def without_hierarchy(self) -> Self:
        return replace(self, players=self.players.without_hierarchy())

    def solve(
        self, metrics: str | Iterable[str], normalize: bool, sampled: Sampled | None = None
    ) -> ImportanceEstimate:
        metrics = checked_metrics(metrics)
        sets = tuple(self._solve(each, metrics, bool(normalize), sampled) for each in self.measures)
        if len(sets) == 1:
            return sets[0]
        return replace(
            without_data(sets[0]),  # so that nothing can mistake one data set for the whole
            shares=np.mean([each.shares for each in sets], axis=0),
            rsquared=float(np.mean([each.rsquared for each in sets])),
            rsquared_decomposed=float(np.mean([each.rsquared_decomposed for each in sets])),
            imputations=sets,
        )

    def _solve(
        self, measure: Measure, metrics: tuple[str, ...], normalize: bool, sampled: Sampled | None
    ) -> ImportanceEstimate:
        players = self.players
        if sampled and "lmg" not in metrics:
            raise InputError(
                f"{setting('method', 'sampled')} is for lmg; the other metrics are always exact"
            )
        if "pmvd" in metrics:
            check_pmvd_size(players)
        lmg: ExactShapley | SampledShapley | None = None
        if "lmg" in metrics and not sampled:
            measure.check_exact(players)
            lmg = ExactShapley(players)
        measure.check()
        check_defined(metrics, players, measure.metrics)

        value, known_lmg = measure.value(players), None
        if sampled:
            lmg, known_lmg = SampledShapley.draw(value, *sampled)
        decomposition = Decomposition(players, metrics, normalize, lmg)
        (shares,) = decomposition.shares(value, known_lmg)
        if normalize and not measure.never_negative:
            _check_positive_totals(shares, metrics)
        total, decomposed = map(float, value.totals()[0])
        held = measure.schema, measure.design, measure.remembering(value)
        return ImportanceEstimate(*held, decomposition, shares, total, decomposed, Shown())


def _chosen(measure: Measure, name: str) -> Measure:
    """Nakagawa's R² is built on least squares, which therefore cannot offer it itself."""
    if isinstance(measure, LeastSquares) and name in NAKAGAWA_NAMES:
        return NakagawaRSquared.of(measure.design.get(), FAMILIES["gaussian"]).choose(name)
    return measure.choose(name)


def _check_positive_totals(shares: FloatArray, metrics: tuple[str, ...]) -> None:
    for metric, total in zip(metrics, shares.sum(axis=1), strict=True):
        if total < 0:
            raise InputError(
                f"the {metric} shares have a negative sum, so scaling them to sum to 1 would "
                "reverse their signs and their ranks: leave them unnormalised",
                argument="normalize",
            )


def _data_sets(frames: Iterable[Data]) -> list[Data]:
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


def _measures_alike(measure_of: Callable[[Any], Measure], sets: list[Any]) -> tuple[Measure, ...]:
    """Shares are averaged by position, so every data set must give the same columns."""
    measures: list[Measure] = []
    for number, data in enumerate(sets, 1):
        try:
            measures.append(measure_of(data))
            _check_alike(measures[-1].schema, measures[0].schema)
        except InputError as error:
            if len(sets) > 1:
                error.args = (f"data set {number}: {error}",)
            raise
    return tuple(measures)


def _check_alike(schema: Schema, first: Schema) -> None:
    if schema.nobs != first.nobs:
        raise InputError(f"it has {schema.nobs} rows, and the first has {first.nobs}")
    if schema.endog_name != first.endog_name or not schema.names.equals(first.names):
        raise InputError("its variables, their order or their levels are not those of the first")


def shares_by(
    whole: ImportanceEstimate, labels: Data, labelled: Callable[[ImportanceEstimate], AnyResults]
) -> SegmentsEstimate:
    splits = [Split.of(each.design.get(), labels) for each in whole.data_sets]
    _check_same_rows(splits)
    lmg = whole.decomposition.lmg
    sampled = Sampled(lmg.seed, lmg.tolerance) if isinstance(lmg, SampledShapley) else None

    def fit(rows: IntArray) -> AnyResults:
        designs = [_with_enough_rows(split.part(rows)) for split in splits]
        measures = _measures_alike(whole.measure.for_rows, designs)
        problem = Problem(measures, _players_of_segment(whole, designs[0].schema))
        estimate = problem.solve(whole.metrics, whole.decomposition.normalize, sampled)
        return labelled(replace(estimate, shown=whole.shown))

    return fit_segments(whole.schema, splits[0], fit)


def _check_same_rows(splits: list[Split]) -> None:
    first = splits[0].rows
    for split in splits[1:]:
        if not all(np.array_equal(rows, split.rows.get(k, ())) for k, rows in first.items()):
            raise InputError(
                "the labels were imputed, so the segments differ between the data sets: pass the "
                "labels as they were observed, with their gaps",
                argument="by",
            )


def _with_enough_rows(design: Design) -> Design:
    n, p = design.data.of_positive_weight().x.shape
    if n < p + 2:  # with one row fewer, any response would be fitted exactly
        raise InputError(f"too few rows: {p} columns need at least {p + 2}, and there are {n}")
    return design


def _players_of_segment(whole: ImportanceEstimate, schema: Schema) -> Players:
    """The whole sample's groups and terms in always, less the terms that the segment lacks."""
    present = {term.name for term in schema.terms}

    def kept(columns: tuple[int, ...]) -> list[Hashable]:
        return [name for name in whole.term_names(columns) if name in present]

    members = zip(whole.players.labels, map(kept, whole.players.columns), strict=True)
    groups = {label: names for label, names in members if names not in ([], [label])}
    players = players_of(schema.terms, kept(whole.players.always) or None, groups)
    return players if whole.players.hierarchy else players.without_hierarchy()
