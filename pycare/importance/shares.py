"""The labels that the point estimate and its bootstrap have in common."""

from typing import TypeVar

import numpy as np
import pandas as pd

from pycare.core.types import FloatArray
from pycare.importance.estimate import ImportanceEstimate
from pycare.report.labels import Names
from pycare.report.results import Results

E_co = TypeVar("E_co", bound=ImportanceEstimate, covariant=True)


def pairs_of(terms: pd.Index) -> pd.MultiIndex:
    pairs = [terms[side] for side in np.triu_indices(len(terms), 1)]
    return pd.MultiIndex.from_arrays(pairs, names=["term", "other"])


class Shares(Results[E_co]):
    @property
    def importance(self) -> pd.DataFrame:
        """The shares, terms x metrics."""
        return self._by_term(self._estimate.shares)

    @property
    def rsquared(self) -> float:
        """The R² of the full model."""
        return self._estimate.rsquared

    @property
    def rsquared_decomposed(self) -> float:
        """The part of it that is shared out: what the terms add to those in `always`."""
        return self._estimate.rsquared_decomposed

    def _terms(self) -> pd.Index:
        return self._estimate.players.labels.copy()

    def _metrics(self) -> pd.Index:
        return pd.Index(self._estimate.metrics, name="metric")

    def _by_term(self, values: FloatArray) -> pd.DataFrame:
        return pd.DataFrame(values.T, self._terms(), self._metrics(), copy=True)

    def _pairs(self) -> pd.MultiIndex:
        return pairs_of(self._terms())

    def _names(self) -> Names:
        return Names([self._estimate.sample], self._terms())

    def _headline(self) -> str:
        metrics, symbol = ", ".join(self._estimate.metrics), self._estimate.measure.symbol
        return f"{metrics} of {len(self._terms())} terms, {symbol} = {self.rsquared:.4f}"
