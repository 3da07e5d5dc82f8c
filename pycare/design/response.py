"""The response of a model: one column of numbers, several, or class labels."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pycare.blocks.matrix import non_finite_error
from pycare.core.errors import InputError, listing
from pycare.core.types import BoolArray, Data, FloatArray
from pycare.design.coding import as_categories
from pycare.design.columns import Column
from pycare.design.frames import as_frame, as_matrix, is_factor
from pycare.design.rows import GivenRows, row_labels

# "joint" responses share their rows, and one column of them is "one". "separate" responses each
# keep their own rows, and so may hold NaN. The values of "classes" are codes, counted from 0.
# A "generalised" response is read as classes or as joint, and keeps its offset apart.
ResponseKind = Literal["one", "joint", "separate", "classes", "generalised"]
USE_CAT = "if these are class labels, use CAT"


@dataclass(frozen=True, eq=False)
class Response(Column):
    kind: ResponseKind = "one"
    labels: pd.Index | None = None  # of the responses, or of the classes

    @classmethod
    def of(cls, data: Data, kind: ResponseKind) -> "Response":
        if kind == "generalised":
            kind = "classes" if isinstance(data, pd.Series) and is_factor(data) else "joint"
        if kind == "classes":
            return cls._of_classes(data)
        if kind == "one" or (kind == "joint" and np.shape(data)[1:] in ((), (1,))):
            return cls._of_numbers(data)
        matrix = as_matrix(data, "Y")
        (n, count), labels = matrix.shape, matrix.column_labels
        if not count:
            raise InputError("Y has no responses")
        labels = pd.Index([f"Y{k + 1}" for k in range(count)]) if labels is None else labels
        name = ", ".join(map(str, labels)) if count <= 3 else f"{count} responses"
        return cls(GivenRows("Y", n, row_labels(data)), np.array(matrix.read()), name, kind, labels)

    @classmethod
    def _of_numbers(cls, data: Data) -> "Response":
        try:
            return cls(**vars(Column.read(data, "y")))
        except InputError as error:
            if error.reason != "not_numeric":
                raise
            raise InputError(f"{error}; {USE_CAT}", reason="not_numeric") from error

    @classmethod
    def _of_classes(cls, data: Data) -> "Response":
        frame = None if isinstance(data, pd.Series) else as_frame(data)
        shape = np.shape(data if frame is None else frame)
        if not shape or shape[1:] not in ((), (1,)):
            raise InputError("the labels must be one column, with a label for each row")
        if frame is not None:
            column = frame.iloc[:, 0]
        else:
            column = pd.Series(data if len(shape) == 1 else np.asarray(data)[:, 0])
        classes = as_categories(column).cat
        codes = np.where(classes.codes < 0, np.nan, classes.codes)
        codes[column.astype(object).isin([np.inf, -np.inf])] = np.inf  # which `checked` refuses
        given = GivenRows("labels", len(codes), row_labels(data))
        name = "labels" if column.name is None else column.name
        return cls(given, codes, name, "classes", classes.categories)

    def gaps(self) -> BoolArray:
        absent = np.isnan(self.values).reshape(len(self.values), -1)
        return absent.sum(axis=1) >= (absent.shape[1] if self.kind == "separate" else 1)

    def checked(self, index: pd.Index, weights: FloatArray | None, *, gaps: bool) -> "Response":
        """Finite and varying, and without unused classes. Separate responses may have `gaps`."""
        table = self.values.reshape(len(self.values), -1)
        names = [self.name] if self.labels is None or self.values.ndim == 1 else list(self.labels)
        bad = np.isinf(table) if gaps and self.kind == "separate" else ~np.isfinite(table)
        for k in np.flatnonzero(bad.any(axis=0))[:1]:
            marked = np.where(bad[:, k], table[:, k], 0)
            raise non_finite_error(marked, f"the response {listing([names[k]])}", index)
        used = table if weights is None else table[weights > 0]
        constant = ~(np.fmin.reduce(used) < np.fmax.reduce(used))
        if constant.any():
            which = listing(names[k] for k in np.flatnonzero(constant))
            state = "has only one class" if self.kind == "classes" else "is constant"
            raise InputError(f"the response {which} {state}, so there is nothing to explain")
        if self.kind != "classes" or self.labels is None:
            return self
        present, codes = np.unique(self.values.astype(np.intp), return_inverse=True)
        return replace(self, values=codes.astype(np.float64), labels=self.labels[present])
