"""Leaving out the dummies that an unused level or an empty cell makes redundant."""

from dataclasses import replace

import numpy as np

from pycare.core.errors import InputError, listing
from pycare.core.types import BoolArray, FloatArray
from pycare.design.design import Design
from pycare.design.factors import Term
from pycare.design.fitted_terms import KnownTerms

# What rounding leaves of a redundant column, as a part of its length.
_ROUNDING = 1e-12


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
    return replace(
        design,
        exog=design.exog.take(columns=kept),
        coding=KnownTerms.among(terms, kept.tolist()),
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
    redundant = _adds_nothing(np.column_stack([np.ones(len(x)), x]))[-len(own) :]
    if redundant.all() and len(term.variables) == 1:
        raise InputError(f"factor {listing([term.name])} is constant in the rows used: drop it")
    return own[redundant].tolist()


def _adds_nothing(x: FloatArray) -> BoolArray:
    """Which columns lie in the span of those before them."""
    triangle = np.asarray(np.linalg.qr(x, mode="r"))  # the same lengths and angles, in few rows
    basis, rank = np.empty_like(triangle.T), 0
    redundant = np.ones(x.shape[1], dtype=bool)
    for j, column in enumerate(triangle.T):
        rest = column
        for _ in range(2):  # the second pass removes the rounding of the first
            rest = rest - basis[:rank] @ rest @ basis[:rank]
        length = np.linalg.norm(rest)
        if length > _ROUNDING * np.linalg.norm(column):
            basis[rank], redundant[j] = rest / length, False
            rank += 1
    return redundant
