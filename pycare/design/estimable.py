"""Leaving out the dummies that an unused level or an empty cell makes redundant."""

from dataclasses import replace

import numpy as np

from pycare.core.errors import InputError, listing
from pycare.core.types import IntArray
from pycare.design.design import Design
from pycare.design.factors import Term
from pycare.design.fitted_terms import KnownTerms
from pycare.design.span import adds_nothing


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
