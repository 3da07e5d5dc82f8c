"""A user's function of the terms as a measure."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.core.errors import DataUnavailableError, InputError, listing
from pycare.core.options import as_list
from pycare.core.types import BoolArray
from pycare.design.schema import Schema
from pycare.games.memoised import MemoisedValue, StoredValue, check_costly_size
from pycare.games.value import SubsetValue
from pycare.importance.measure import Measure, Refitter
from pycare.importance.players import Labels, Players

ValueFunction = Callable[[tuple[Hashable, ...]], float]


@dataclass(frozen=True, eq=False)
class UserValue(Measure):
    """After the fit it holds the values and not the function, so that it pickles."""

    symbol = "value"
    whole = whole_on_axis = "the function's value"
    is_fraction = False

    function: ValueFunction | None
    known: StoredValue | None = None

    @classmethod
    def of(cls, function: ValueFunction, terms: Labels) -> Self:
        if not callable(function):
            raise InputError(f"value must be a function, not {type(function).__name__}")
        if isinstance(terms, set | frozenset):
            raise InputError("terms is a set, which has no order: pass a list")
        names = pd.Index(as_list(terms), tupleize_cols=False)
        if names.empty:
            raise InputError("there are no terms")
        if not names.is_unique:
            raise InputError(f"terms holds {listing(names[names.duplicated()].unique())} twice")
        schema = Schema.named(getattr(function, "__name__", "function").strip("<>"), names)
        return cls(schema, Held(), function)

    def check_exact(self, players: Players) -> None:
        check_costly_size(players)

    def value(self, players: Players) -> SubsetValue:
        return MemoisedValue(players, partial(self._call, players), 1e-12, self.known)

    def remembering(self, value: SubsetValue) -> Self:
        assert isinstance(value, MemoisedValue)
        return replace(self, function=None, known=value.known())

    def refitter(self, players: Players) -> Refitter:
        raise InputError("a model from a function has no rows, so it has no bootstrap")

    def _call(self, players: Players, members: BoolArray) -> Iterator[tuple[int, float]]:
        if self.function is None:
            raise DataUnavailableError(
                "this needs the value of every subset, and results do not keep the function: fit "
                "with exact lmg"
            )
        terms = self.schema.names.tolist()
        present = np.ones(len(terms), dtype=bool)
        for position, subset in enumerate(members):
            present[players.positions] = subset[players.owners]
            chosen = tuple(terms[j] for j in np.flatnonzero(present))
            try:
                value = self.function(chosen)
            except Exception as error:
                error.add_note(f"The function was given the terms {chosen}.")
                raise
            if isinstance(value, np.ndarray) and value.ndim == 0:
                value = value.item()
            if not (isinstance(value, Real) and isfinite(value)):
                raise InputError(
                    f"the function must return a finite number, and for the terms {chosen} it "
                    f"returned {value!r:.80}"
                )
            yield position, float(value)
