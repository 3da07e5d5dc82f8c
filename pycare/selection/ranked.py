"""What the results of every method that ranks columns offer."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pycare.design.sample import Sample
from pycare.report.results import E_co, Results
from pycare.selection.ranking import Ranking


class RankedResults(Results[E_co]):
    @property
    def ranks(self) -> pd.Series:
        """1 for the most important column; exact ties go by column order."""
        return self._labelled(np.argsort(self._scores.order) + 1, "rank")

    @property
    def ordering(self) -> list[Hashable]:
        """The labels, most important first."""
        return self._sample.names[self._scores.order].tolist()

    @property
    @abstractmethod
    def _scores(self) -> Ranking: ...

    @property
    @abstractmethod
    def _sample(self) -> Sample: ...

    def _labelled(self, values: Any, name: str) -> pd.Series:
        return pd.Series(values, self._sample.names, name=name, copy=True)
