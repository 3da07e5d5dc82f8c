"""The comparators of the RC paper, for Gaussian data.

Each takes the response and the candidates, as `RC` does, and returns labels in selection order.
"""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from pycare.causal.criterion import COLLINEAR
from pycare.causal.fit import candidates_of
from pycare.causal.forward import Candidates
from pycare.core.options import check_count, check_fraction
from pycare.core.types import Data, FloatArray
from pycare.design.data import design_from_data
from pycare.design.design import check_varying
from pycare.fdr.correlation import two_sided_pvalues

__all__ = ["iamb", "mimr", "mrmr"]


def mrmr(endog: Data, exog: Data, k: int) -> list[Hashable]:
    """Minimum redundancy, maximum relevance.

    A column's information on the response, less its mean information on those selected.

    Parameters
    ----------
    endog
        The response.
    exog
        The candidates: numeric columns.
    k
        How many to select.

    Returns
    -------
    list
        The labels, in the order of selection.

    References
    ----------
    Peng, H., Long, F. and Ding, C. (2005). Feature selection based on mutual information: criteria
    of max-dependency, max-relevance, and min-redundancy. *IEEE Transactions on Pattern Analysis
    and Machine Intelligence* 27, 1226-1238.

    Examples
    --------
    >>> from pycare import baselines, datasets
    >>> data = datasets.load_diabetes()
    >>> baselines.mrmr(data.iloc[:, 0], data.iloc[:, 1:], k=2)
    ['bmi', 's5']
    """
    return _filter(endog, exog, k, 0.5, lambda r, rho, rho_selected: _information(r))


def mimr(endog: Data, exog: Data, k: int, *, causal_weight: float = 0.5) -> list[Hashable]:
    """Minimum interaction, maximum relevance.

    The penalty is the interaction information, which is negative for two causes of the response.

    Parameters
    ----------
    endog
        The response.
    exog
        The candidates: numeric columns.
    k
        How many to select.
    causal_weight
        The weight of the penalty, from 0 to 1; relevance gets the rest.

    Returns
    -------
    list
        The labels, in the order of selection.

    References
    ----------
    Bontempi, G. and Meyer, P. E. (2010). Causal filter selection in microarray data.
    *Proceedings of the 27th International Conference on Machine Learning*.

    Examples
    --------
    >>> from pycare import baselines, datasets
    >>> data = datasets.load_diabetes()
    >>> baselines.mimr(data.iloc[:, 0], data.iloc[:, 1:], k=2)
    ['bmi', 's5']
    """

    def interaction(r: FloatArray, rho: FloatArray, rho_selected: float) -> FloatArray:
        unexplained = np.maximum((1 - rho**2) * (1 - rho_selected**2), COLLINEAR)
        given_response = (r - rho * rho_selected) / np.sqrt(unexplained)
        return _information(r) - _information(given_response)

    return _filter(endog, exog, k, check_fraction("causal_weight", causal_weight), interaction)


def iamb(
    endog: Data, exog: Data, *, alpha: float | None = None, smaller_variance: bool = False
) -> list[Hashable]:
    """The Markov blanket by incremental association.

    Parameters
    ----------
    endog
        The response.
    exog
        The candidates: numeric columns.
    alpha
        The level of each test of a partial correlation; by default 0.05 over the number of columns.
    smaller_variance
        Consider only columns with less variance than the response. Under RC's assumption of equal
        noise, those are the likely causes.

    Returns
    -------
    list
        The labels, in the order of selection.

    References
    ----------
    Tsamardinos, I., Aliferis, C. F. and Statnikov, A. (2003). Algorithms for large scale Markov
    blanket discovery. *Proceedings of the 16th International FLAIRS Conference*.

    Examples
    --------
    >>> from pycare import baselines, datasets
    >>> data = datasets.load_diabetes()
    >>> baselines.iamb(data.iloc[:, 0], data.iloc[:, 1:])[:3]
    ['bmi', 's5', 'bp']
    """
    data, names = _candidates(endog, exog)
    n = len(data.y)
    level = 0.05 / len(names) if alpha is None else check_fraction("alpha", alpha, closed=False)
    allowed = np.flatnonzero(data.sd_ratio > (1 if smaller_variance else 0))
    # Grow the blanket. z and e are what it leaves of the candidates and of the response.
    z, e = data.units[allowed], data.y
    blanket: list[int] = []
    while len(blanket) < min(n - 3, len(allowed)) and e @ e > COLLINEAR:
        norms = np.vecdot(z, z)
        partial = z @ e / np.sqrt(np.where(norms > COLLINEAR, norms, np.inf) * (e @ e))
        best = np.abs(partial).argmax()
        if two_sided_pvalues(partial[best], n - 1 - len(blanket)) > level:
            break
        blanket.append(allowed[best])
        v = z[best] / np.sqrt(norms[best])
        z -= np.outer(z @ v, v)
        e = e - v * (v @ e)
    while blanket:  # shrink it, by the members that later ones have made needless
        pvalues = _slope_pvalues(data.units[blanket], data.y)
        if pvalues.max() <= level:
            break
        del blanket[pvalues.argmax()]
    return names[blanket].tolist()


def _slope_pvalues(units: FloatArray, y: FloatArray) -> FloatArray:
    inverse = np.linalg.inv(units @ units.T)
    slopes = inverse @ (units @ y)
    gains, unexplained = slopes**2 / inverse.diagonal(), np.sum((y - slopes @ units) ** 2)
    partial = np.sqrt(gains / (gains + max(unexplained, COLLINEAR)))
    return two_sided_pvalues(partial, len(y) - len(units))


def _filter(
    endog: Data,
    exog: Data,
    k: int,
    weight: float,
    penalty: Callable[[FloatArray, FloatArray, float], FloatArray],
) -> list[Hashable]:
    data, names = _candidates(endog, exog)
    rho = data.correlations
    relevance, penalties = _information(rho), np.zeros(len(rho))
    selected = [int(relevance.argmax())]
    for d in range(1, check_count("k", k, 1, len(names))):
        penalties += penalty(data.units @ data.units[selected[-1]], rho, rho[selected[-1]])
        score = (1 - weight) * relevance - weight * penalties / d
        score[selected] = -np.inf
        selected.append(int(score.argmax()))
    return names[selected].tolist()


def _information(r: FloatArray) -> FloatArray:
    """The mutual information of two normal variables."""
    return -0.5 * np.log(np.maximum(1 - r * r, COLLINEAR))


def _candidates(endog: Data, exog: Data) -> tuple[Candidates, pd.Index]:
    design = design_from_data(endog, exog, factors="none")
    data = candidates_of(design.data)
    check_varying(design, data.sd_ratio > 0)
    return data, design.names
