"""What the point estimate and its bootstrap have in common."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pycare.core.errors import listing
from pycare.core.types import FloatArray, IntArray
from pycare.design.sample import Sample
from pycare.importance.association import Association
from pycare.importance.metrics import SUM_TO_RSQUARED, Decomposition
from pycare.report.legacy import SampleResults


@dataclass(frozen=True, eq=False, repr=False)
class Shares(SampleResults):
    _labels: pd.Index
    _association: Association
    _decompose: Decomposition
    _shares: FloatArray  # metrics x terms
    _rsquared: FloatArray  # in total, and as decomposed

    @property
    def importance(self) -> pd.DataFrame:
        """The shares, terms x metrics."""
        return self._by_term(self._shares)

    @property
    def rsquared(self) -> float:
        """The R² of the full model."""
        return float(self._rsquared[0])

    @property
    def rsquared_decomposed(self) -> float:
        """The part of it that is shared out: what the terms add to those in `always`."""
        return float(self._rsquared[1])

    def remove_data(self) -> Self:
        """A small copy without the rows of data."""
        association = replace(self._association, moments=None)
        return replace(super().remove_data(), _association=association)

    def _estimate(
        self,
    ) -> tuple[Sample, pd.Index, Association, Decomposition, FloatArray, FloatArray]:
        """The fields that start any other result about the same estimate."""
        return (
            self._sample,
            self._labels,
            self._association,
            self._decompose,
            self._shares,
            self._rsquared,
        )

    def _metric_labels(self) -> pd.Index:
        return pd.Index(self._decompose.metrics, name="metric")

    def _by_term(self, values: FloatArray) -> pd.DataFrame:
        return pd.DataFrame(values.T, self._labels.copy(), self._metric_labels(), copy=True)

    def _pairs(self) -> pd.MultiIndex:
        pairs = [self._labels[side] for side in np.triu_indices(len(self._labels), 1)]
        return pd.MultiIndex.from_arrays(pairs, names=["term", "other"])

    def _order(self) -> IntArray:
        return np.argsort(-self._shares[0], kind="stable")

    def _term_names(self, columns: tuple[int, ...]) -> list[Any]:
        return [term.name for term in self._sample.terms if term.columns[0] in columns]

    def _facts(self) -> dict[str, object]:
        facts = self._sample.facts() | {
            "No. terms": len(self._labels),
            "R-squared": f"{self.rsquared:.4f}",
            "Shares of": "1 (normalised)" if self._decompose.normalize else "total variance",
        }
        if self._decompose.game.always:
            facts["R-squared decomposed"] = f"{self.rsquared_decomposed:.4f}"
        return facts

    def _notes(self) -> list[str]:
        game, notes = self._decompose.game, list(self._sample.notes)
        if game.always:
            notes.append(f"In every model: {listing(self._term_names(game.always))}.")
        terms = {term.name: term.columns for term in self._sample.terms}
        for label, columns in zip(self._labels, game.columns, strict=True):
            if terms.get(label) != columns:
                notes.append(f"Group {listing([label])}: {listing(self._term_names(columns))}.")
        if game.bound:
            notes.append("An interaction enters only after its main effects.")
        loose = [metric for metric in self._decompose.metrics if metric not in SUM_TO_RSQUARED]
        if loose:
            notes.append(f"Unnormalised, the shares of {listing(loose)} do not sum to R².")
        return notes

    def _headline(self) -> str:
        metrics = ", ".join(self._decompose.metrics)
        return f"{metrics} of {len(self._labels)} terms, R² = {self.rsquared:.4f}"
