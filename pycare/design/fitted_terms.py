"""The terms of a model whose columns somebody else has made."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pycare.core.errors import InputError
from pycare.design.factors import Term

_SPEC_NAMES = ("model_spec", "design_info")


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


def formula_terms(model: Any) -> list[Term] | None:
    """A statsmodels model's terms, from patsy or formulaic; None if it was given bare columns."""
    holders = [model.data, model.data.orig_exog]
    specs = [getattr(holder, name, None) for holder in holders for name in _SPEC_NAMES]
    spec = next((spec for spec in specs if hasattr(spec, "term_slices")), None)
    if spec is None:
        return None
    # By name, since the model may have dropped some of the formula's columns.
    positions = pd.Index(model.exog_names).get_indexer(spec.column_names)
    if (positions >= 0).sum() < len(model.exog_names):
        raise InputError("the fit has columns that its formula lacks: use from_formula")
    terms = []
    for term, span in spec.term_slices.items():
        columns = tuple(j for j in positions[span].tolist() if j >= 0)
        variables = tuple(getattr(f, "expr", None) or f.name() for f in term.factors)
        categorical = any(_is_categorical(factor, spec) for factor in term.factors)
        terms.append(Term(":".join(variables), columns, variables, categorical))
    return terms


def _is_categorical(factor: Any, spec: Any) -> bool:
    if hasattr(spec, "factor_infos"):  # patsy
        return bool(spec.factor_infos[factor].type == "categorical")
    return factor in spec.factor_contrasts
