"""Dividing a design's rows among segments."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.core.errors import InputError, LimitError, listing
from pycare.core.types import Data, IntArray
from pycare.design.covariates import check_covariates
from pycare.design.design import Design, checked
from pycare.design.estimable import estimable, with_only
from pycare.design.factors import as_categories, check_single_values
from pycare.design.origin import Origin
from pycare.design.sample import Sample

MAX_SEGMENTS = 500
_ARGUMENT = "by"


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
