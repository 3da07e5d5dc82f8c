"""A frame or a matrix from R's .rds and .RData files, which rdata parses.

rdata's own conversion drops the labels of plain columns, and all but one of the columns that share
a name. It would also convert the workspace's other objects, and may fail on them.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.dependencies import import_extra
from pycare.core.errors import InputError, listing
from pycare.core.options import option
from pycare.files.contents import Contents, Layout, note, reporting_damage

_VECTORS = {"LGL": "logical", "INT": "integer", "REAL": "numeric", "STR": "character"}
_CLASSES = _VECTORS | {"VEC": "list", "CLO": "function", "ENV": "environment", "CPLX": "complex"}
_CLASSES |= {"NILVALUE": "NULL", "LANG": "call"}
_SECONDS = {"Date": 86_400, "POSIXct": 1}


@dataclass(frozen=True, eq=False)
class RValue:
    node: Any  # rdata's RObject
    encoding: str  # of text that is not marked with its own

    @property
    def kind(self) -> str:
        return self.node.info.type.name

    @cached_property
    def attributes(self) -> dict[str, "RValue"]:
        return (
            dict(replace(self, node=self.node.attributes).items()) if self.node.attributes else {}
        )

    def attribute(self, name: str) -> Any:
        return self.attributes[name].values() if name in self.attributes else []

    @property
    def classes(self) -> list[str]:
        plain = _CLASSES.get(self.kind, self.kind.lower())
        if "dim" in self.attributes:
            plain = "matrix" if self.is_matrix else "array"
        return list(self.attribute("class")) or [plain]

    @property
    def is_matrix(self) -> bool:
        return self.kind in _VECTORS and len(self.attribute("dim")) == 2

    @property
    def is_table(self) -> bool:
        return self.is_matrix or (self.kind == "VEC" and "data.frame" in self.classes)

    def items(self) -> Iterator[tuple[str, "RValue"]]:
        """The named parts of a list or a pairlist."""
        if self.kind == "VEC":
            yield from zip(self.attribute("names"), self.values(), strict=False)
        node = self.node
        while node.info.type.name == "LIST":
            symbol = node.tag.referenced_object or node.tag
            yield self._text(symbol.value), replace(self, node=node.value[0])
            node = node.value[1]

    def values(self) -> Any:
        """An array with NaN or None for each kind of NA, or the parts of a list."""
        stored = self.node.value
        if self.kind == "STR":
            return np.array(list(map(self._text, stored)), dtype=object)
        if self.kind == "VEC":
            return [replace(self, node=part) for part in stored]
        if self.kind not in _VECTORS:
            return []
        if self.kind == "REAL" and "integer64" in self.classes:
            stored = np.ma.masked_equal(stored.astype(float).view(np.int64), -(2**63))
            return pd.arrays.IntegerArray(stored.data, np.ma.getmaskarray(stored))
        if self.kind == "REAL":  # R's NA is a signalling NaN, of which numpy would warn
            return np.where(np.isnan(stored), np.nan, stored)
        if np.ma.is_masked(stored):
            return stored.astype(float).filled(np.nan)
        return np.asarray(stored, bool if self.kind == "LGL" else np.int64)

    def _text(self, node: Any) -> Any:
        from rdata.conversion import convert_char

        text = convert_char(node, default_encoding=self.encoding)
        if isinstance(text, bytes):
            raise InputError(f"{text!r} is not {self.encoding} text: pass its {option('encoding')}")
        return text


def read_r_object(path: Path, layout: Layout) -> Contents:
    rdata = import_extra("rdata", "rdata")
    with reporting_damage(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="rdata")  # of the ending, and of undecoded text
        try:
            parsed = rdata.parser.parse_file(path)
        except NotImplementedError as error:
            raise InputError(
                f"{path.name!r} is no file of R's, or holds what only R can read ({error}): save "
                "the data frame alone with saveRDS"
            ) from error
        encoding = layout.encoding or parsed.extra.encoding or "utf-8"
        table = _chosen(RValue(parsed.object, encoding), layout.frame, repr(path.name))
        return Contents(_matrix(table), layout) if table.is_matrix else _frame(table, layout)


def _chosen(saved: RValue, name: str | None, file: str) -> RValue:
    """The one table, or the one of this name in a workspace or a list."""
    if saved.is_table and name is None:
        return saved
    is_workspace = saved.kind == "LIST"
    objects = dict(saved.items()) if is_workspace or saved.classes == ["list"] else {}
    tables = [key for key, value in objects.items() if value.is_table]
    if name is None and is_workspace and len(tables) == 1:
        (name,) = tables
    if name in tables:
        return objects[name]
    if saved.is_table:
        raise InputError(f"{file} holds one table without a name: leave out {option('frame')}")
    held = f"an object of class {listing(saved.classes)}"
    if is_workspace:
        held = listing([f"{key} ({part.classes[0]})" for key, part in objects.items()], 20)
    if not tables:
        raise InputError(f"{file} holds {held}, and no data frame or matrix")
    choice = f"{option('frame')} must name one of {listing(tables, 20)}"
    raise InputError(f"{file} holds {held}: {choice}", argument="frame")


def _matrix(matrix: RValue) -> pd.DataFrame:
    n, p = matrix.attribute("dim")
    rows, columns = [part.values() for part in matrix.attribute("dimnames")] or [[], []]
    return pd.DataFrame(
        np.asarray(matrix.values()).reshape((n, p), order="F"),
        rows if len(rows) else pd.RangeIndex(1, n + 1),
        columns if len(columns) else [f"X{j + 1}" for j in range(p)],
    )


def _frame(frame: RValue, layout: Layout) -> Contents:
    columns, labels, value_labels = [], {}, {}
    for name, part in frame.items():
        if part.kind not in _VECTORS or len(part.attribute("dim")) > 2:
            note(f"{name!r} is left out, since it is of class {listing(part.classes)}")
        elif part.is_matrix and part.attribute("dim")[1] > 1:
            columns += [(f"{name}.{key}", x.to_numpy()) for key, x in _matrix(part).items()]
        else:
            columns.append((name, _column(part)))
            if len(label := part.attribute("label")) == 1 and isinstance(label[0], str):
                labels[name] = label[0]
            if (codes := part.attributes.get("labels")) and "haven_labelled" in part.classes:
                value_labels[name] = dict(
                    zip(codes.values(), codes.attribute("names"), strict=True)
                )
    table = pd.DataFrame({j: values for j, (_, values) in enumerate(columns)})
    table.columns = pd.Index([name for name, _ in columns])
    rows = frame.attribute("row.names")
    only_counted = len(rows) != len(table) or pd.isna(rows).any()  # R saves those as NA and a count
    table.index = pd.RangeIndex(1, len(table) + 1) if only_counted else pd.Index(rows)
    return Contents(table, layout, labels=labels, value_labels=value_labels)


def _column(vector: RValue) -> Any:
    values, classes = vector.values(), vector.classes
    if "factor" in classes:
        levels = ["<NA>" if level is None else level for level in vector.attribute("levels")]
        codes = np.nan_to_num(values).astype(int) - 1
        return pd.Categorical.from_codes(codes, pd.Index(levels), ordered="ordered" in classes)
    for kind in _SECONDS.keys() & classes:
        moments = (np.round(values * 1e6 * _SECONDS[kind])).astype("datetime64[us]")
        return moments if kind == "Date" else pd.DatetimeIndex(moments, tz="UTC")
    column = pd.Series(values)
    if vector.kind == "LGL" and column.hasnans:
        return column.astype("boolean")
    if "haven_labelled_spss" in classes:
        column = column.mask(column.isin(vector.attribute("na_values")))
        if len(limits := vector.attribute("na_range")):
            column = column.mask(column.between(*limits))
    return column
