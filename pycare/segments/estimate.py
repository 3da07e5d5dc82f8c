"""The record of several results of one kind, and how the segments' are fitted."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

from pycare.core.errors import (
    AssumptionWarning,
    DataUnavailableError,
    InputError,
    MissingDataWarning,
    ResamplingWarning,
    listing,
    warn,
)
from pycare.core.types import IntArray
from pycare.design.sample import Sample
from pycare.report.results import Results
from pycare.segments.splitting import Split, fixed_note

AnyResults = Results[Any]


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
