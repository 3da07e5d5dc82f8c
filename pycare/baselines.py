"""The comparators of the RC paper, for Gaussian data.

Each takes the response and the candidates, as `RC` does, and returns labels in selection order.
"""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from pycare.causal.criterion import COLLINEAR
from pycare.causal.relevance import Candidates
from pycare.core.options import check_count, check_fraction
from pycare.core.types import Data, FloatArray
from pycare.design.design import check_varying, design_from_data
from pycare.fdr.correlation import two_sided_pvalues

__all__ = ["iamb", "mimr", "mrmr"]


def mrmr(endog: Data, exog: Data, k: int) -> list[Hashable]:
    """Minimum redundancy, maximum relevance (Peng, Long and Ding 2005).

    A column's information on the response, less its mean information on those selected.
    """
    return _filter(endog, exog, k, 0.5, lambda r, rho, rho_selected: _information(r))


def mimr(endog: Data, exog: Data, k: int, *, causal_weight: float = 0.5) -> list[Hashable]:
    """Minimum interaction, maximum relevance (Bontempi and Meyer 2010).

    The penalty is the interaction information, which is negative for two causes of the response.
    """

    def interaction(r: FloatArray, rho: FloatArray, rho_selected: float) -> FloatArray:
        unexplained = np.maximum((1 - rho**2) * (1 - rho_selected**2), COLLINEAR)
        return _information(r) - _information((r - rho * rho_selected) / np.sqrt(unexplained))

    return _filter(endog, exog, k, check_fraction("causal_weight", causal_weight), interaction)


def iamb(
    endog: Data, exog: Data, *, alpha: float | None = None, smaller_variance: bool = False
) -> list[Hashable]:
    """The Markov blanket by incremental association (Tsamardinos, Aliferis and Statnikov 2003).

    Parameters
    ----------
    alpha
        The level of each test of a partial correlation; by default 0.05 over the number of columns.
    smaller_variance
        Consider only columns with less variance than the response. Under RC's assumption of equal
        noise, those are the likely causes.
    """
    data, names = _candidates(endog, exog)
    n = len(data.y)
    level = 0.05 / len(names) if alpha is None else check_fraction("alpha", alpha, closed=False)
    allowed = np.flatnonzero(data.sd_ratio > (1 if smaller_variance else 0))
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
    while blanket:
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
    rho = data.units @ data.y
    relevance, penalties = _information(rho), np.zeros(len(rho))
    selected = [relevance.argmax()]
    for d in range(1, check_count("k", k, 1, len(names))):
        penalties += penalty(data.units @ data.units[selected[-1]], rho, rho[selected[-1]])
        score = (1 - weight) * relevance - weight * penalties / d
        score[selected] = -np.inf
        selected.append(score.argmax())
    return names[selected].tolist()


def _information(r: FloatArray) -> FloatArray:
    """The mutual information of two normal variables."""
    return -0.5 * np.log(np.maximum(1 - r * r, COLLINEAR))


def _candidates(endog: Data, exog: Data) -> tuple[Candidates, pd.Index]:
    design = design_from_data(endog, exog, factors="none")
    data = Candidates.of(design.exog.to_numpy(), design.endog)
    check_varying(design, data.sd_ratio > 0)
    return data, design.names
