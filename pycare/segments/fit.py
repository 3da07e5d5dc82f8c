"""Dividing a design's rows among segments, and fitting each."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from pycare.blocks.held import Record
from pycare.blocks.matrix import Matrix
from pycare.core.errors import (
    AssumptionWarning,
    DataUnavailableError,
    InputError,
    LimitError,
    MissingDataWarning,
    ResamplingWarning,
    listing,
    warn,
)
from pycare.core.types import Data, IntArray
from pycare.design.coding import as_categories, with_whole_levels
from pycare.design.design import Design, checked, estimable
from pycare.design.schema import Schema
from pycare.design.source import Membership
from pycare.report.results import Results
from pycare.resampling.streams import RSeed

MAX_SEGMENTS = 500
_ARGUMENT = "by"
AnyResults = Results[Any]


@dataclass(frozen=True, eq=False)
class Split:
    name: Hashable  # of the labels, or None
    rows: dict[Hashable, IntArray]  # of each segment, among those of the design
    design: Design  # without the terms that the segments fix
    fixed_terms: tuple[Hashable, ...]
    whole: Design  # with them
    labels: pd.Series  # of each of its rows

    @classmethod
    def of(cls, design: Design, labels: Data) -> "Split":
        given, places = design.source.read_labels(labels, _ARGUMENT)
        levels, codes = _segments(given)
        codes = codes[places]
        rows = {level: np.flatnonzero(codes == k) for k, level in enumerate(levels)}
        whole = design.with_source(clusters=design.given_clusters)
        design, fixed = _without_fixed_terms(whole, codes)
        if design.names.empty:
            raise InputError(
                "no term varies within any segment, so there is nothing to compare",
                argument=_ARGUMENT,
            )
        if design.covariates is not None:
            covariates, more = _without_fixed_terms(design.covariates, codes)
            design, fixed = design.with_covariates(covariates), fixed + more
        return cls(given.name, rows, design, fixed, whole, given.iloc[places])

    @property
    def n_unlabelled(self) -> int:
        return self.design.nobs - sum(map(len, self.rows.values()))

    def part(self, rows: IntArray) -> Design:
        """The design of one segment, after the checks that new data get."""
        if len(rows) < 3:
            raise InputError(f"too few rows: a segment needs at least 3, and there are {len(rows)}")
        design = self.design.rows(rows).with_schema(n_dropped=0)
        design = design.with_source(segment=Membership(self.whole, self.labels, rows))
        if design.covariates is not None:
            design = design.with_covariates(estimable(design.covariates))
        return estimable(checked(design))


def _segments(labels: pd.Series) -> tuple[list[Hashable], IntArray]:
    """Their labels, in a factor's own order or else sorted, and the segment of each row.

    A segment that has lost all its rows is among them. A row without a label has -1.
    """
    n = labels.nunique()
    if n == 0:
        raise InputError("no row has a label to segment by", argument=_ARGUMENT)
    if n > MAX_SEGMENTS:
        raise LimitError(
            f"there are {n:,} different labels, and at most {MAX_SEGMENTS} segments are fitted: "
            "cut a measurement into bands first",
            argument=_ARGUMENT,
        )
    factor = with_whole_levels(as_categories(labels).cat.remove_unused_categories()).cat
    return factor.categories.tolist(), np.asarray(factor.codes, np.intp)


def _without_fixed_terms(design: Design, codes: IntArray) -> tuple[Design, tuple[Hashable, ...]]:
    """The design without the terms that vary only between segments, and their names."""
    fixed = set(_fixed_columns(design.data.x, codes).tolist())
    terms = design.schema.terms if fixed else ()
    between = [t for t in terms if fixed.issuperset(t.columns) and _varies(design, t.columns)]
    if not between:
        return design, ()
    names = tuple(term.name for term in between)
    kept = np.delete(np.arange(len(design.names)), [j for term in between for j in term.columns])
    return design.columns(kept, fixed_note(names)), names


def fixed_note(names: tuple[Hashable, ...]) -> str:
    return f"Left out, since it is constant within each segment: {listing(names)}."


def _varies(design: Design, columns: tuple[int, ...]) -> bool:
    return bool(np.ptp(design.data.x.take(columns=np.array(columns)).read(), axis=0).any())


def _fixed_columns(x: Matrix, codes: IntArray) -> IntArray:
    """The columns that are constant within every segment, found by reading as little as tells."""
    rows = np.flatnonzero(codes >= 0)
    _, firsts, segment = np.unique(codes[rows], return_index=True, return_inverse=True)
    ascending = np.sort(firsts)  # some stores give their rows in no other order
    first_values = x.take(rows=rows[ascending]).read()[np.searchsorted(ascending, firsts)]
    candidates, start = np.arange(x.shape[1]), 0
    while len(candidates) and start < len(rows):
        step = slice(start, 2 * start + 32)
        block = x.take(rows=rows[step], columns=candidates).read()
        same = block == first_values[np.ix_(segment[step], candidates)]
        candidates, start = candidates[same.all(axis=0)], step.stop
    return candidates


@dataclass(frozen=True, eq=False)
class Segment(Record):
    nobs: int | None
    results: AnyResults | None  # None if it could not be fitted
    problem: str | None = None  # why it has no results, or no intervals


@dataclass(frozen=True, eq=False)
class SegmentsEstimate(Record):
    segments: dict[Hashable, Segment]
    name: Hashable = None  # of what the rows were divided by
    notes: tuple[str, ...] = ()
    seed: RSeed | None = None  # of a bootstrap, from which the segments drew in turn

    @property
    def nobs(self) -> int | None:
        sizes = [segment.nobs for segment in self.segments.values()]
        return None if None in sizes else sum(filter(None, sizes))

    @property
    def fitted(self) -> dict[Hashable, AnyResults]:
        return {k: each.results for k, each in self.segments.items() if each.results is not None}


def fit_segments(
    schema: Schema, split: Split, fit: Callable[[IntArray], AnyResults]
) -> SegmentsEstimate:
    """`fit` takes the rows of one segment."""
    notes = [fixed_note(split.fixed_terms)] if split.fixed_terms else []
    if schema.n_dropped:
        notes.append(f"{schema.n_dropped:,} incomplete rows were dropped from the whole sample.")
    if split.n_unlabelled:
        message = f"{split.n_unlabelled:,} of {schema.nobs:,} rows have no label"
        message += ", and are in no segment"
        warn(message, MissingDataWarning)
        notes.append(f"{message}.")
    segments = {}
    for label, rows in split.rows.items():
        try:
            segments[label] = Segment(len(rows), _naming_warnings(label, partial(fit, rows)))
        except DataUnavailableError:
            raise
        except InputError as error:
            segments[label] = Segment(len(rows), None, f"not fitted: {error}")
    estimate = SegmentsEstimate(segments, split.name, tuple(notes))
    problems = [problem_of(k, each) for k, each in segments.items() if each.problem]
    if not estimate.fitted:
        raise InputError(f"none of the {len(segments)} segments can be fitted; {problems[0]}")
    for problem in problems:
        warn(problem, AssumptionWarning)
    return estimate


def resample_segments(
    estimate: SegmentsEstimate, resample: Callable[[Any], AnyResults]
) -> SegmentsEstimate:
    """A segment that cannot be resampled keeps its estimates, and its results know why."""
    segments, errors = dict(estimate.segments), {}
    for label, results in estimate.fitted.items():
        try:
            resampled = _naming_warnings(label, partial(resample, results))
            segments[label] = Segment(segments[label].nobs, resampled)
        except InputError as error:
            errors[label] = error
            problem = f"no intervals: {error}"
            marked = cast(Any, results)._lacking_intervals(str(error))  # noqa: SLF001
            segments[label] = Segment(segments[label].nobs, marked, problem)
    if len(errors) == len(estimate.fitted):  # so the fault is hardly a segment's
        raise next(iter(errors.values()))
    for label in errors:
        warn(problem_of(label, segments[label]), ResamplingWarning)
    return replace(estimate, segments=segments)


def capitalised(message: str) -> str:
    """Unlike `str.capitalize`, it leaves the names in a message as they are."""
    return message[0].upper() + message[1:]


def problem_of(label: Hashable, segment: Segment) -> str:
    state, _, reason = str(segment.problem).partition(": ")
    return f"segment {listing([label])} ({state}): {reason}"


def _naming_warnings(label: Hashable, compute: Callable[[], AnyResults]) -> AnyResults:
    """The results, with the segment's name put before each of their warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        results = compute()
    for each in caught:
        category: Any = each.category
        warn(f"segment {listing([label])}: {each.message}", category)
    return results
