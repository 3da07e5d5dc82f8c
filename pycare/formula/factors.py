"""R's functions that make factors. Each keeps its levels, so that new rows get the same ones."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.limits import check_memory
from pycare.core.types import FloatArray, IntArray
from pycare.formula.vectors import (
    State,
    Value,
    dictionary_order,
    flag,
    kind_of,
    numbers,
    text_of,
    texts,
    vector,
    whole_number,
)


def factor(
    x: Value, levels: Value = None, labels: Value = None, *, ordered: Value = None, state: State
) -> pd.Series:
    """As in R, a value that is not among the given `levels` becomes missing."""
    x = vector(x)
    if levels is None:
        known: pd.Index = state.setdefault("levels", levels_of(x))
        codes = known_codes(x, known, "the factor")
    else:
        known = _as_levels(vector(levels).dropna())
        if not known.is_unique:
            raise InputError(f"level {listing(known[known.duplicated()])} is given twice")
        codes = _codes(x, known)
    if labels is not None:
        codes, known = _relabelled(codes, len(known), labels)
    was_ordered = kind_of(x) == "factor" and x.cat.ordered
    is_ordered = was_ordered if ordered is None else flag(ordered, "ordered")
    return pd.Series(pd.Categorical.from_codes(codes, known, is_ordered))


def as_factor(x: Value, *, state: State) -> pd.Series:
    """Unlike factor(), it keeps a factor's unused levels."""
    return x if kind_of(x) == "factor" else factor(x, state=state)


def ordered(x: Value, levels: Value = None, labels: Value = None, *, state: State) -> pd.Series:
    return factor(x, levels, labels, ordered=True, state=state)


def relevel(x: Value, ref: Value) -> pd.Series:
    """As in R, a number is the position of a level, counted from 1, and text is its name."""
    if kind_of(x) != "factor" or x.cat.ordered:
        raise InputError("relevel takes an unordered factor, such as factor(x)")
    levels = x.cat.categories
    if kind_of(ref) == "text":
        (first,) = _codes(vector(ref), levels)
    else:
        first = whole_number(ref, "ref") - 1
    if not 0 <= first < len(levels):
        raise InputError(f"ref must be one of the levels {listing(map(text_of, levels))}")
    return x.cat.reorder_categories(levels.delete(first).insert(0, levels[first]))


def cut(
    x: Value,
    breaks: Value,
    labels: Value = None,
    include_lowest: Value = False,
    right: Value = True,
    dig_lab: Value = 3,
    ordered_result: Value = False,
    *,
    state: State,
) -> pd.Series:
    values, closed_right = numbers(x), flag(right, "right")
    if "edges" not in state:
        state["edges"] = _edges(values, breaks)
    edges, closed_ends = state["edges"], flag(include_lowest, "include.lowest")
    codes = np.searchsorted(edges, values, "left" if closed_right else "right") - 1
    if closed_ends:
        codes[values == edges[0]], codes[values == edges[-1]] = 0, len(edges) - 2
    codes[codes == len(edges) - 1] = -1  # above the last edge, or missing
    if labels is None:
        levels = _cut_labels(edges, closed_right, closed_ends, whole_number(dig_lab, "dig.lab", 1))
    elif kind_of(labels) == "logical" and not flag(labels, "labels"):
        return pd.Series(np.where(codes < 0, np.nan, codes + 1))
    else:
        codes, levels = _relabelled(codes, len(edges) - 1, labels)
    is_ordered = flag(ordered_result, "ordered_result")
    return pd.Series(pd.Categorical.from_codes(codes, levels, is_ordered))


def levels_of(x: pd.Series) -> pd.Index:
    """The values that occur: in a factor's own order, or else ascending."""
    if kind_of(x) == "factor":
        return x.cat.remove_unused_categories().cat.categories
    if kind_of(x) == "text":
        return pd.Index(sorted(x.dropna().unique(), key=dictionary_order))
    distinct = _as_levels(x.dropna().drop_duplicates()).sort_values()
    return distinct[~distinct.map(text_of).duplicated()]  # 0.1 + 0.2 is the level 0.3


def known_codes(x: pd.Series, levels: pd.Index, what: str) -> IntArray:
    """The position of each value among the levels, and -1 for a missing one."""
    if kind_of(x) == "factor" and x.cat.categories.equals(levels):
        return np.asarray(x.cat.codes, dtype=np.intp)
    codes = _codes(x, levels)
    unseen = x[(codes < 0) & x.notna().to_numpy()]
    if len(unseen):
        raise InputError(
            f"{what} has {listing(unseen.iloc[:1])}, but the model knows only {listing(levels)}"
        )
    return codes


def _codes(x: pd.Series, levels: pd.Index) -> IntArray:
    level_texts = pd.Index([text_of(level) for level in levels], dtype=object)
    return level_texts.get_indexer(pd.Index(texts(x)))


def _as_levels(values: pd.Series) -> pd.Index:
    items: list[Any] = values.tolist()
    if values.dtype.kind == "f" and all(item.is_integer() for item in items):
        items = [int(item) for item in items]  # so that a level is called 2, and not 2.0
    return pd.Index(items)


def _relabelled(codes: IntArray, n_levels: int, labels: Value) -> tuple[IntArray, pd.Index]:
    """Levels that get the same label are merged."""
    if len(vector(labels)) != n_levels:
        raise InputError(f"there are {len(vector(labels))} labels for {n_levels} levels")
    merged, names = pd.factorize(texts(labels))
    return np.append(merged, -1)[codes], pd.Index(names.tolist())


def _edges(values: FloatArray, breaks: Value) -> FloatArray:
    edges = np.sort(numbers(breaks))
    if len(edges) == 1:
        count = whole_number(breaks, "the number of intervals", 2)
        check_memory(100 * count, f"cutting into {count:,} intervals", "use fewer")
        low, high = np.nanmin(values), np.nanmax(values)
        edges = low + np.arange(count + 1) * ((high - low) / count)
        edges[[0, -1]] = low - (high - low) / 1000, high + (high - low) / 1000
    if not (edges[1:] > edges[:-1]).all():
        raise InputError("the breaks must be different numbers")
    return edges


def _cut_labels(edges: FloatArray, closed_right: bool, closed_ends: bool, digits: int) -> pd.Index:
    """Labels such as (1.5,3], with as many digits as it takes to tell the edges apart."""
    while len({f"{edge:.{digits}g}" for edge in edges}) < len(edges):
        digits += 1
    ends = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
    opening, closing = "(]" if closed_right else "[)"
    labels = [f"{opening}{low},{high}{closing}" for low, high in pairwise(ends)]
    if closed_ends:
        labels[0] = "[" + labels[0][1:]
        labels[-1] = labels[-1][:-1] + "]"
    return pd.Index(labels)
