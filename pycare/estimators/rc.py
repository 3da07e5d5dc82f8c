"""Causal selection."""

from typing import Self

from pycare.causal.forward import Start, select_forward
from pycare.causal.model import PairSearch, checked_settings, warn_about_variances
from pycare.causal.relevance import Candidates
from pycare.core.options import check_count
from pycare.core.types import Data
from pycare.estimators.base import Selector


class RCSelector(Selector):
    """Keep the columns that `RC` selects. Put no scaler before it.

    Parameters
    ----------
    k, causal_weight, start, pair_search
        As in `RC.fit`. If the data allow fewer than `k` columns, as many as possible are kept.

    Attributes
    ----------
    selected_, support_
        The kept positions in the order of selection, and the same as a mask.

    References
    ----------
    Bontempi, G. (2013). A statistic criterion for reducing indeterminacy in linear causal modeling.
    Proceedings of ICPRAM 2013.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, noise, more = np.random.default_rng(1).normal(size=(4, 500))
    >>> y = 0.7 * a + 0.7 * b + noise
    >>> RCSelector(k=1).fit(np.column_stack([0.8 * y + more, a, b]), y).selected_.tolist()
    [2]
    """

    def __init__(
        self,
        k: int = 5,
        *,
        causal_weight: float = 0.5,
        start: Start = "pair",
        pair_search: PairSearch = "auto",
    ) -> None:
        self.k, self.causal_weight = k, causal_weight
        self.start, self.pair_search = start, pair_search

    def fit(self, X: Data, y: Data) -> Self:
        """Run the forward selection.

        Parameters
        ----------
        X, y
            The predictors and the response.

        Returns
        -------
        self
        """
        design = self._design(X, y)
        n, p = design.exog.shape
        k = min(check_count("k", self.k), p, n - 2)
        settings = checked_settings((n, p), k, self.causal_weight, self.start, self.pair_search)
        data = Candidates.of(design.exog.to_numpy(), design.endog)
        path = select_forward(data, settings)
        warn_about_variances(data, settings, path)
        self._keep(path.columns)
        return self
