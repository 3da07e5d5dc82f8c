"""Leaving out the dummies that an unused level or an empty cell makes redundant."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.types import IntArray
from pycare.design.coding import Term
from pycare.design.covariates import adds_nothing
from pycare.design.design import Design


def estimable(design: Design) -> Design:
    """The design without the dummies that add nothing to their own term and its main effects.

    Every submodel that holds a term holds its main effects too, so none of them changes.
    """
    terms = () if design.coding is None else design.coding.terms()
    dropped: list[int] = []
    for term in terms:
        if term.categorical or len(term.variables) > 1:
            dropped += _redundant_columns(design, term, terms)
    if not dropped:
        return design
    kept = np.delete(np.arange(len(design.names)), dropped)
    note = (
        "Left out, since an unused level or an empty cell leaves nothing to estimate: "
        f"{listing(design.names[sorted(dropped)])}."
    )
    return with_only(design, kept, note)


def with_only(design: Design, kept: IntArray, note: str) -> Design:
    """The design of some of the columns, with a note on why the others were left out."""
    coding = design.coding and KnownTerms.among(design.coding.terms(), kept.tolist())
    return replace(
        design,
        exog=design.exog.take(columns=kept),
        coding=coding,
        given=design.given and replace(design.given, estimable=kept),
        notes=(*design.notes, note),
    )


def _redundant_columns(design: Design, term: Term, terms: tuple[Term, ...]) -> list[int]:
    parents = [j for t in terms if {*t.variables} < {*term.variables} for j in t.columns]
    # Last first, so that the first level in use takes the place of an unused reference level.
    own = np.array(term.columns[::-1])
    x = design.exog.take(columns=np.array([*parents, *own])).to_numpy()
    if design.weights is not None:
        x = x[design.weights > 0]
    redundant = adds_nothing(np.column_stack([np.ones(len(x)), x]))[-len(own) :]
    if redundant.all() and len(term.variables) == 1:
        raise InputError(f"factor {listing([term.name])} is constant in the rows used: drop it")
    return own[redundant].tolist()


@dataclass(frozen=True)
class KnownTerms:
    """The coding of columns that are ready made."""

    known: tuple[Term, ...]

    @classmethod
    def among(cls, terms: Sequence[Term], kept: Sequence[int]) -> "KnownTerms":
        """The terms that are left, renumbered, in a matrix of only the `kept` columns."""
        position = {column: j for j, column in enumerate(kept)}
        renumbered = (
            replace(term, columns=tuple(position[j] for j in term.columns if j in position))
            for term in terms
        )
        return cls(tuple(term for term in renumbered if term.columns))

    def factors(self) -> list[Hashable]:
        return [term.name for term in self.terms() if term.categorical and len(term.variables) == 1]

    def terms(self) -> tuple[Term, ...]:
        return self.known

    def encode(self, frame: pd.DataFrame, wanted: pd.Index | None = None) -> pd.DataFrame:
        return frame
