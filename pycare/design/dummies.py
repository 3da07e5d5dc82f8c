"""The coding of a frame's factors when there is no formula."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pycare.blocks.matrix import non_finite_error
from pycare.core.errors import listing
from pycare.core.limits import check_memory
from pycare.design.factors import (
    Term,
    as_categories,
    check_distinct_labels,
    check_text_is_factor,
    with_levels,
)
from pycare.formula.contrasts import Coder, treatment_coder
from pycare.formula.factors import levels_of


@dataclass(frozen=True, eq=False)
class DummyCoding:
    """Every factor, ordered or not, gets a column for each level but the first."""

    variables: pd.Index
    coders: dict[Hashable, Coder]  # of the factors

    @classmethod
    def of(
        cls, frame: pd.DataFrame, numbers: pd.Index, factors: Sequence[Hashable]
    ) -> "DummyCoding":
        """The coding of these columns, with the levels that occur in the frame."""
        coders = {}
        for name in factors:
            column = _complete(frame[name])
            check_text_is_factor(column)
            coders[name] = treatment_coder(name, levels_of(as_categories(column)))
        coding = cls(frame.columns[frame.columns.isin([*numbers, *factors])], coders)
        dummies = [label for coder in coders.values() for label in coder.labels]
        size = f"coding {len(dummies):,} dummies for {len(frame):,} rows"
        check_memory(len(frame) * len(dummies) / 4, size, "merge levels, or leave a factor out")
        check_distinct_labels(pd.Index([*numbers, *dummies]))
        return coding

    def terms(self) -> tuple[Term, ...]:
        terms, start = [], 0
        for variable in self.variables:
            stop = start + len(self._labels(variable))
            columns = tuple(range(start, stop))
            terms.append(Term(variable, columns, (variable,), variable in self.coders))
            start = stop
        return tuple(terms)

    def factors(self) -> list[Hashable]:
        return list(self.coders)

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame:
        """The model's columns, or at least the wanted ones, from a frame of its variables."""
        columns: dict[Hashable, object] = {}
        for variable in self.variables:
            labels = self._labels(variable)
            is_wanted = wanted is None or any(label in wanted for label in labels)
            if variable not in frame or not is_wanted:
                continue
            coder = self.coders.get(variable)
            if coder is None or coder.levels is None:
                columns[variable] = frame[variable].array
            else:
                factor = with_levels(_complete(frame[variable]), pd.CategoricalDtype(coder.levels))
                dummies = coder.columns(str(variable), factor).astype(np.int8)
                columns.update(zip(labels, dummies.T, strict=True))
        # A copy joins the dummies into one array, which pandas cuts much faster. It is made only
        # if the other columns, at 8 bytes a value, take no more room than they do.
        n_dummies = sum(len(coder.labels) for coder in self.coders.values())
        mostly_dummies = 8 * (len(self.variables) - len(self.coders)) <= n_dummies
        return pd.DataFrame(columns, index=frame.index, copy=mostly_dummies)

    def _labels(self, variable: Hashable) -> Sequence[Hashable]:
        return self.coders[variable].labels if variable in self.coders else [variable]


def _complete(column: pd.Series) -> pd.Series:
    if column.hasnans:
        marks = np.where(column.isna(), np.nan, 0)
        raise non_finite_error(marks, f"column {listing([column.name])}", column.index)
    return column
