"""Dividing a design's rows among segments, and fitting each."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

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
from pycare.design.coding import as_categories, check_single_values
from pycare.design.covariates import check_covariates
from pycare.design.design import Design, checked
from pycare.design.estimable import estimable, with_only
from pycare.design.origin import Origin
from pycare.design.sample import Sample
from pycare.report.results import Results

MAX_SEGMENTS = 500
_ARGUMENT = "by"
AnyResults = Results[Any]


@dataclass(frozen=True, eq=False)
class Split:
    name: Hashable  # of the labels, or None
    rows: dict[Hashable, IntArray]  # of each segment, among those of the design
    design: Design  # without the terms that the segments fix
    fixed_terms: tuple[Hashable, ...]

    @classmethod
    def of(cls, design: Design, labels: Data) -> "Split":
        origin = design.origin or Origin(design.nobs)
        labels = origin.column(labels, _ARGUMENT)
        used = origin.read_labels(labels, _ARGUMENT, gaps=True)
        levels = _levels(labels)
        codes = levels.astype(object).get_indexer(pd.Index(used, dtype=object))
        rows = {level: np.flatnonzero(codes == k) for k, level in enumerate(levels.tolist())}

        design, fixed = _without_fixed_terms(design, codes)
        if design.names.empty:
            raise InputError(
                "no term varies within any segment, so there is nothing to compare",
                argument=_ARGUMENT,
            )
        if design.covariates is not None:
            covariates, more = _without_fixed_terms(design.covariates, codes)
            design = replace(design, covariates=None if covariates.names.empty else covariates)
            fixed += more
        return cls(getattr(labels, "name", None), rows, design, fixed)

    @property
    def n_unlabelled(self) -> int:
        return self.design.nobs - sum(map(len, self.rows.values()))

    def part(self, rows: IntArray) -> Design:
        """The design of one segment, after the checks that new data get."""
        if len(rows) < 3:
            raise InputError(f"too few rows: a segment needs at least 3, and there are {len(rows)}")
        # What the user gave is the whole sample, from which R would fit another model.
        design = replace(self.design.take(rows), n_dropped=0, given=None)
        if design.endog_labels is None:
            checked(design)
        else:
            for y, name in zip(design.endog.T, design.endog_labels, strict=True):
                checked(replace(design, endog=y, endog_name=name))
        if design.covariates is not None:
            covariates = estimable(design.covariates)
            check_covariates(covariates.exog, design.weights)
            design = replace(design, covariates=covariates)
        return estimable(design)


def _levels(labels: Data) -> pd.Index:
    """In a factor's own order, or else sorted. A segment that lost all its rows is among them."""
    is_factor = isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype)
    column = pd.Series(labels if is_factor else np.asarray(labels, object).ravel(), name=_ARGUMENT)
    check_single_values(column)
    levels = as_categories(column.dropna().infer_objects()).cat.remove_unused_categories()
    n = len(levels.cat.categories)
    if n == 0:
        raise InputError("no row has a label to segment by", argument=_ARGUMENT)
    if n > MAX_SEGMENTS:
        raise LimitError(
            f"there are {n:,} different labels, and at most {MAX_SEGMENTS} segments are fitted: "
            "cut a measurement into bands first",
            argument=_ARGUMENT,
        )
    return pd.Index(levels.cat.categories)


def _without_fixed_terms(design: Design, codes: IntArray) -> tuple[Design, tuple[Hashable, ...]]:
    """The design without the terms that vary only between segments, and their names."""
    fixed = set(_fixed_columns(design.exog, codes).tolist())
    terms = Sample.of(design).terms if fixed else ()
    between = [t for t in terms if fixed.issuperset(t.columns) and _varies(design, t.columns)]
    if not between:
        return design, ()
    names = tuple(term.name for term in between)
    kept = np.delete(np.arange(len(design.names)), [j for term in between for j in term.columns])
    return with_only(design, kept, fixed_note(names)), names


def fixed_note(names: tuple[Hashable, ...]) -> str:
    return f"Left out, since it is constant within each segment: {listing(names)}."


def _varies(design: Design, columns: tuple[int, ...]) -> bool:
    return bool(np.ptp(design.exog.take(columns=np.array(columns)).read(), axis=0).any())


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


class Segment(NamedTuple):
    nobs: int | None
    results: AnyResults | None  # None if it could not be fitted
    problem: str | None = None  # why it has no results, or no intervals


@dataclass(frozen=True, eq=False)
class SegmentsEstimate:
    segments: dict[Hashable, Segment]
    name: Hashable = None  # of what the rows were divided by
    notes: tuple[str, ...] = ()

    @property
    def nobs(self) -> int | None:
        sizes = [segment.nobs for segment in self.segments.values()]
        return None if None in sizes else sum(filter(None, sizes))

    @property
    def fitted(self) -> dict[Hashable, AnyResults]:
        return {k: each.results for k, each in self.segments.items() if each.results is not None}

    def without_data(self) -> Self:
        small = {
            k: self.segments[k]._replace(results=r.remove_data()) for k, r in self.fitted.items()
        }
        return replace(self, segments=self.segments | small)


def fit_segments(
    sample: Sample, split: Split, fit: Callable[[IntArray], AnyResults]
) -> SegmentsEstimate:
    """`fit` takes the rows of one segment."""
    notes = [fixed_note(split.fixed_terms)] if split.fixed_terms else []
    if sample.n_dropped:
        notes.append(f"{sample.n_dropped:,} incomplete rows were dropped from the whole sample.")
    if split.n_unlabelled:
        message = f"{split.n_unlabelled:,} of {sample.nobs:,} rows have no label"
        message += ", and are in no segment"
        warn(message, MissingDataWarning)
        notes.append(f"{message}.")
    segments = {}
    for label, rows in split.rows.items():
        try:
            segments[label] = Segment(len(rows), _naming(label, partial(fit, rows)))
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
    """A segment that cannot be resampled keeps its estimates."""
    segments, errors = dict(estimate.segments), {}
    for label, results in estimate.fitted.items():
        try:
            resampled = _naming(label, partial(resample, results))
            segments[label] = Segment(segments[label].nobs, resampled)
        except InputError as error:
            errors[label] = error
            segments[label] = segments[label]._replace(problem=f"no intervals: {error}")
    if len(errors) == len(estimate.fitted):  # so the fault is hardly a segment's
        raise next(iter(errors.values()))
    for label in errors:
        warn(problem_of(label, segments[label]), ResamplingWarning)
    return replace(estimate, segments=segments)


def problem_of(label: Hashable, segment: Segment) -> str:
    state, _, reason = str(segment.problem).partition(": ")
    return f"segment {listing([label])} ({state}): {reason}"


def _naming(label: Hashable, compute: Callable[[], AnyResults]) -> AnyResults:
    """The results, with the segment's name put before each of their warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        results = compute()
    for each in caught:
        category: Any = each.category
        warn(f"segment {listing([label])}: {each.message}", category)
    return results
