"""The figures of several results, lined up by term."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatch
from typing import Any, Literal

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.options import check_choice, check_fraction
from pycare.report.results import Results
from pycare.resampling.intervals import IntervalMethod
from pycare.segments.fit import SegmentsEstimate

Part = Literal["estimate", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class Figures:
    kind: str  # results are compared only with those of the same
    estimates: pd.DataFrame  # terms x metrics
    usual: tuple[str, ...]  # the metrics that are shown unless one is asked for
    ranked: bool = False  # the usual metrics put the terms in order, largest first
    fractions: bool = False  # every metric is a part of a whole
    normalized: bool = False  # so that a table shows percentages
    whole: str | None = None  # of which they are shares
    fit: dict[str, float] = field(default_factory=dict)  # such as R², under its symbol
    limits: tuple[pd.DataFrame, pd.DataFrame] | None = None  # lower and upper, like the estimates
    intervals: str | None = None  # how the limits were found
    signs: dict[Hashable, str] = field(default_factory=dict)  # in words, where a share hides them
    notes: tuple[str, ...] = ()


@singledispatch
def figures_of(results: Results[Any], alpha: float, method: IntervalMethod | None) -> Figures:
    """Unless a kind of result says otherwise, the real numbers of its frame."""
    estimates = results.to_frame().select_dtypes("float")
    estimates.index = estimates.index.to_flat_index()
    ranked = "importance" in estimates
    usual = "importance" if ranked else estimates.columns[0]
    return Figures(type(results).__name__, estimates, (usual,), ranked)


@singledispatch
def with_conf_int(results: Results[Any], figures: Figures, alpha: float) -> Figures:
    """The figures, with the intervals that need no bootstrap."""
    raise InputError(
        f"conf_int is for the results of RelativeImportance.fit, not {type(results).__name__}",
        argument="conf_int",
    )


@dataclass(frozen=True, eq=False)
class Grid:
    estimate: SegmentsEstimate
    figures: dict[Hashable, Figures]  # of the segments that were fitted
    metrics: tuple[str, ...]

    @classmethod
    def of(
        cls,
        estimate: SegmentsEstimate,
        metric: str | None = None,
        alpha: float = 0.05,
        method: IntervalMethod | None = None,
        conf_int: bool = False,
    ) -> "Grid":
        alpha = check_fraction("alpha", alpha, closed=False)
        figures = {k: figures_of(results, alpha, method) for k, results in estimate.fitted.items()}
        (name, first), *others = figures.items()
        for other_name, other in others:
            if other.kind != first.kind:
                raise InputError(
                    f"the results must be of one kind, but {listing([name])} holds {first.kind} "
                    f"and {listing([other_name])} holds {other.kind}"
                )
        if metric is None:
            metrics = tuple(
                m for m in first.usual if all(m in each.estimates for _, each in others)
            )
        else:  # a segment may lack it, as it lacks the score of a class without rows
            known = dict.fromkeys(str(m) for each in figures.values() for m in each.estimates)
            check_choice("metric", metric, list(known))
            metrics = (metric,)
        if not metrics:
            raise InputError("the results have no metric in common")
        if conf_int and any(each.limits for each in figures.values()):
            raise InputError("conf_int is for results without a bootstrap", argument="conf_int")
        grid = cls(estimate, figures, metrics)
        return grid._with_conf_int(alpha) if conf_int else grid

    def _with_conf_int(self, alpha: float) -> "Grid":
        """A segment that can have no intervals keeps its estimates."""
        figures, segments, errors = dict(self.figures), dict(self.estimate.segments), []
        for label, results in self.estimate.fitted.items():
            try:
                figures[label] = with_conf_int(results, figures[label], alpha)
            except InputError as error:
                errors.append(error)
                segments[label] = replace(segments[label], problem=f"no intervals: {error}")
        if len(errors) == len(figures):
            raise errors[0]
        return Grid(replace(self.estimate, segments=segments), figures, self.metrics)

    @property
    def first(self) -> Figures:
        return next(iter(self.figures.values()))

    @property
    def intervals(self) -> str | None:
        """How the limits were found; None if there are none."""
        kinds = dict.fromkeys(each.intervals for each in self.figures.values() if each.intervals)
        return "; ".join(kinds) or None

    @cached_property
    def terms(self) -> pd.Index:
        """Those of any segment: by their mean importance, or else as they come."""
        first, *others = (each.estimates.index for each in self.figures.values())
        terms = first.append(others).unique().rename("term")
        if not self.first.ranked:
            return terms
        metric = self.metrics[0] if self.metrics[0] in self.first.usual else self.first.usual[0]
        columns = [
            each.estimates.reindex(terms, columns=[metric]) for each in self.figures.values()
        ]
        return terms[np.argsort(-np.nansum(columns, axis=(0, 2)), kind="stable")]

    def wide(self, metric: str, part: Part = "estimate") -> pd.DataFrame:
        """Terms x segments, with NaN where a segment has no such figure."""
        values = np.full((len(self.terms), len(self.estimate.segments)), np.nan)
        for k, label in enumerate(self.estimate.segments):
            if (each := self.figures.get(label)) and metric in each.estimates:
                lower, upper = each.limits or (None, None)
                frame = {"estimate": each.estimates, "lower": lower, "upper": upper}[part]
                if frame is not None:
                    values[:, k] = frame[metric].reindex(self.terms)
        labels = pd.Index(list(self.estimate.segments), name="segment", tupleize_cols=False)
        return pd.DataFrame(values, self.terms.copy(), labels)

    def negative_signs(self, n_terms: int) -> np.ndarray:
        """Terms x segments: the sign in words where it is negative, and elsewhere no text."""
        signs = [self.figures[k].signs if k in self.figures else {} for k in self.estimate.segments]
        words = np.array([[each.get(t, "") for each in signs] for t in self.terms[:n_terms]])
        return np.where(np.strings.startswith(words, "negative"), words, "")

    def tidy(self) -> pd.DataFrame:
        parts: list[Part] = ["estimate", "lower", "upper"] if self.intervals else ["estimate"]
        frames = []
        for metric in self.metrics:
            wide = {part: self.wide(metric, part).to_numpy() for part in parts}
            for k, (label, segment) in enumerate(self.estimate.segments.items()):
                columns: dict[str, object] = {"segment": [label] * len(self.terms)}
                columns |= {"nobs": segment.nobs, "metric": metric, "term": self.terms}
                columns |= {part: values[:, k] for part, values in wide.items()}
                frames.append(pd.DataFrame(columns | {"problem": segment.problem or ""}))
        return pd.concat(frames, ignore_index=True)
