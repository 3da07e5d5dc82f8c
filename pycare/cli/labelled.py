"""The labels that SPSS and Stata keep for variables and for their values."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pycare.cli.layout import Layout, note
from pycare.cli.names import spelling_among
from pycare.core.errors import listing
from pycare.design.frames import with_columns


def with_labels(frame: pd.DataFrame, dictionary: Any, layout: Layout) -> pd.DataFrame:
    """A labelled item stays a number unless it is declared a factor."""
    names, value_labels = list(frame.columns), dictionary.variable_value_labels
    factors = {spelling_among(name, names) for name in layout.factors}.intersection(names)
    columns = {name: _factor(frame[name], value_labels.get(name, {})) for name in factors}
    for name in {names[key] if isinstance(key, int) else key for key in layout.ids} & {*names}:
        columns[name] = frame[name].map(_as_written, na_action="ignore")
    groupings = {spelling_among(name, names) for name in layout.groupings}
    numbers = [
        name
        for name in frame.select_dtypes("number")
        if name not in {*columns, *groupings} and frame[name].isin(value_labels.get(name, ())).any()
    ]
    if numbers:
        note(f"the labelled codes of {listing(numbers)} are read as numbers (see --factor)")
    frame = with_columns(frame, columns)
    labels = dictionary.column_names_to_labels
    frame.attrs["labels"] = {name: label for name, label in labels.items() if label}
    return frame


def _factor(column: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Its levels are in the order of the codes. Codes that share a label stay apart."""
    factor = column.astype("category")
    codes = factor.cat.categories
    levels = [labels.get(code) or _as_written(code) for code in codes]
    if len(set(levels)) < len(levels):
        levels = [
            f"{_as_written(code)}: {level}" for code, level in zip(codes, levels, strict=True)
        ]
    return factor.cat.rename_categories(levels)


def _as_written(code: object) -> str:
    """SPSS stores every number as a float."""
    return str(code).removesuffix(".0") if isinstance(code, float) else str(code)
