"""The record of a decomposition, and how a model's problem becomes one."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pycare.blocks.held import Held, without_data
from pycare.core.errors import InputError, listing
from pycare.core.options import as_list, check_choice, check_fraction, locate, setting
from pycare.core.types import Data, FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.frames import as_frame, carried_labels, read_covariance, row_labels
from pycare.design.schema import Schema
from pycare.games.pmvd import check_pmvd_size
from pycare.games.shapley import ExactShapley, SampledShapley
from pycare.importance.families import FAMILIES
from pycare.importance.function import UserValue, ValueFunction
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import NAKAGAWA_NAMES, Measure
from pycare.importance.metrics import Decomposition, check_defined, checked_metrics
from pycare.importance.mixed import NakagawaRSquared
from pycare.importance.players import Groups, Labels, Players, players_of
from pycare.importance.responses import linear_measure
from pycare.importance.subsets import average_coefficients
from pycare.report.results import Estimate
from pycare.resampling.streams import Rng, as_stream
from pycare.segments.fit import AnyResults, SegmentsEstimate, Split, fit_segments


class Shown(NamedTuple):
    """What R's style of report adds to the shares."""

    ranks: bool
    differences: bool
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

    def point_fields(self, shown: Shown) -> dict[str, Any]:
        """The fields that start any other record about the same shares."""
        names = [each.name for each in fields(ImportanceEstimate)]
        return {name: getattr(self, name) for name in names} | {"shown": shown}


@dataclass(frozen=True, eq=False)
class Problem:
    """What a model knows before its fit."""

    measure: Measure
    players: Players

    @classmethod
    def of(cls, measure: Measure, always: Labels | None, groups: Groups | None) -> Self:
        return cls(measure, players_of(measure.schema.terms, always, groups))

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
        schema = Schema.named(getattr(value, "__name__", "function").strip("<>"), names)
        return cls.of(UserValue(schema, Held(), value), always, groups)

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
        schema = replace(Schema.named(name, names), labels=carried_labels(cov))
        measure = LeastSquares(
            schema, Held(), correlations[np.ix_(order, order)], deviations[order]
        )
        return cls.of(measure, always, groups)

    def solve(
        self,
        metrics: str | Iterable[str],
        normalize: bool,
        method: str = "exact",
        tolerance: float = 1e-3,
        rng: Rng = None,
        measure_name: str | None = None,
        seed: int | None = None,
        hierarchy: bool = True,
    ) -> ImportanceEstimate:
        """`seed` is that of sampled orderings, if it was drawn from an `rng` before."""
        check_choice("method", method, ("exact", "sampled"))
        players = self.players if hierarchy else self.players.without_hierarchy()
        chosen = checked_metrics(metrics)
        if method == "sampled" and "lmg" not in chosen:
            raise InputError(
                f"{setting('method', 'sampled')} is for lmg; the other metrics are always exact"
            )
        if "pmvd" in chosen:
            check_pmvd_size(players)
        if "lmg" in chosen and method == "exact":
            self.measure.check_exact(players)
        lmg: ExactShapley | SampledShapley | None
        lmg = ExactShapley(players) if "lmg" in chosen and method == "exact" else None

        self.measure.check()
        measure = self.measure if measure_name is None else _chosen(self.measure, measure_name)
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
        held = measure.schema, measure.design, measure.keeping(value)
        return ImportanceEstimate(*held, decomposition, shares, total, decomposed, shown)


def _chosen(measure: Measure, name: str) -> Measure:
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
                problem = Problem.of(linear_measure(design), always, groups)
                _check_alike(problem, sets[0] if sets else problem)
                sets.append(problem)
        except InputError as error:
            error.args = (f"data set {len(sets) + 1}: {error}",)
            raise
        return cls(sets[0].measure, sets[0].players, sets=tuple(sets))

    def solve(self, *options: Any, **keywords: Any) -> ImportanceEstimate:
        sets = tuple(problem.solve(*options, **keywords) for problem in self.sets)
        first = without_data(sets[0])  # so that nothing can mistake one data set for the whole
        return replace(
            first,
            shares=np.mean([each.shares for each in sets], axis=0),
            rsquared=float(np.mean([each.rsquared for each in sets])),
            rsquared_decomposed=float(np.mean([each.rsquared_decomposed for each in sets])),
            imputations=sets,
        )


def _check_alike(problem: Problem, first: Problem) -> None:
    ours, theirs = problem.measure.schema, first.measure.schema
    if ours.nobs != theirs.nobs:
        raise InputError(f"it has {ours.nobs} rows, and the first has {theirs.nobs}")
    if ours.endog_name != theirs.endog_name or not ours.names.equals(theirs.names):
        raise InputError("its variables, their order or their levels are not those of the first")


def shares_by(
    whole: ImportanceEstimate, labels: Data, labelled: Callable[[ImportanceEstimate], AnyResults]
) -> SegmentsEstimate:
    splits = [Split.of(each.design.get(), labels) for each in whole.data_sets]
    _check_same_rows(splits)

    def fit(rows: IntArray) -> AnyResults:
        pairs = zip(whole.data_sets, splits, strict=True)
        problem, *others = (_problem(each, split.part(rows)) for each, split in pairs)
        if others:
            problem = ImputedProblem(problem.measure, problem.players, sets=(problem, *others))
        return labelled(replace(_solve_as(whole, problem), shown=whole.shown))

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


def _problem(whole: ImportanceEstimate, design: Design) -> Problem:
    n, p = design.data.of_positive_weight().x.shape
    if n < p + 2:  # with one row fewer, any response would be fitted exactly
        raise InputError(f"too few rows: {p} columns need at least {p + 2}, and there are {n}")
    return Problem(whole.measure.on(design), _players(whole, design.schema))


def _players(whole: ImportanceEstimate, schema: Schema) -> Players:
    """The whole sample's groups and terms in always, less the terms that the segment lacks."""
    present = {term.name for term in schema.terms}

    def names_of(columns: tuple[int, ...]) -> list[Hashable]:
        return [t.name for t in whole.schema.terms if t.columns[0] in columns and t.name in present]

    teams = zip(whole.players.labels, map(names_of, whole.players.columns), strict=True)
    groups = {label: names for label, names in teams if names not in ([], [label])}
    players = players_of(schema.terms, names_of(whole.players.always) or None, groups)
    return players if whole.players.hierarchy else players.without_hierarchy()


def _solve_as(whole: ImportanceEstimate, problem: Problem) -> ImportanceEstimate:
    lmg, normalize = whole.decomposition.lmg, whole.decomposition.normalize
    if isinstance(lmg, SampledShapley):
        return problem.solve(whole.metrics, normalize, "sampled", lmg.tolerance, seed=lmg.seed)
    return problem.solve(whole.metrics, normalize)
