"""The functions of R's fdrtool package."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pycare.car.results import CARResults
from pycare.core.errors import InputError
from pycare.core.options import check_fraction
from pycare.core.types import Data, FloatArray, Missing
from pycare.fdr import correlation
from pycare.fdr.criticism import criticism_scores, criticism_threshold
from pycare.fdr.empirical import CutoffMethod, Statistic
from pycare.fdr.model import fit_fdr, read_statistics
from pycare.fdr.plots import plot_criticism, plot_mixture
from pycare.fdr.results import FdrResults


def fdrtool(
    x: Data,
    *,
    statistic: Statistic = "normal",
    cutoff_method: CutoffMethod = "fndr",
    pct0: float = 0.75,
    missing: Missing = "raise",
    plot: bool = False,
    color_figure: bool = True,
    verbose: bool = False,
) -> FdrResults:
    """q-values and local false discovery rates, with the null fitted to the statistics.

    Parameters
    ----------
    x
        A few hundred statistics or more, or CAR results. The labels of a Series are kept.
    statistic
        ``"normal"`` for z-scores, ``"correlation"`` (also for CAR scores), or ``"pvalue"``.
    cutoff_method
        Which statistics the null is fitted to: ``"fndr"`` those with the fewest non-null among
        them, ``"pct0"`` the smallest share `pct0`, ``"locfdr"`` those within Efron's bound.
    missing
        ``"drop"`` fits without the missing statistics, and gives NaN in their places.
    plot, color_figure, verbose
        Draw the fit, in colour or in grey; print its summary.

    Examples
    --------
    >>> import numpy as np, pycare
    >>> z = pycare.RSeed(1).stream().standard_normal(1000) + np.repeat([0, 4], [900, 100])
    >>> pycare.fdrtool(z)
    <FdrResults: 1000 statistics, eta0 = 0.937, 73 with q < 0.05>
    """
    if isinstance(x, CARResults):
        # Its constant columns are no tests.
        x, missing = pd.Series(np.clip(x._scores.statistics, -1, 1), x.scores.index), "drop"
    results = fit_fdr(x, statistic, cutoff_method, pct0, missing)
    if plot:
        plot_mixture(results._rates, None, colour=color_figure)
    if verbose:
        print(results.summary())
    return results


def dcor0(x: Data, kappa: float, *, log: bool = False) -> Any:
    """The density of a null correlation with `kappa` degrees of freedom (n - 1 for n rows)."""
    density = correlation.log_density(_numbers(x), _checked(kappa))
    return _shaped_like(x, density if log else np.exp(density))


def pcor0(q: Data, kappa: float, *, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The distribution function of a null correlation; see `dcor0`."""
    r = _numbers(q) * (1 if lower_tail else -1)
    return _shaped_like(q, (correlation.log_cdf if log_p else correlation.cdf)(r, _checked(kappa)))


def qcor0(p: Data, kappa: float, *, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The quantile function of a null correlation; see `dcor0`."""
    given = _numbers(p)
    if log_p and (np.isfinite(given) & (given < -700)).any():
        raise InputError("a log probability below -700 is past the range of qcor0")
    probability = np.exp(given) if log_p else given
    if ((probability < 0) | (probability > 1)).any():
        raise InputError("p must be a probability, in [0, 1]")
    quantile = correlation.quantile(probability, _checked(kappa))
    return _shaped_like(p, quantile if lower_tail else -quantile)


def hc_score(pval: Data) -> pd.Series:
    """The higher-criticism score of each p-value."""
    values, labels = read_statistics(pval, "pvalue", "raise")
    return pd.Series(criticism_scores(values), labels, name="hc")


def hc_thresh(pval: Data, *, alpha0: float = 1, plot: bool = False) -> float:
    """The p-value with the highest criticism, among the smallest share `alpha0` of them."""
    values, _ = read_statistics(pval, "pvalue", "raise")
    threshold = criticism_threshold(values, check_fraction("alpha0", alpha0))
    if plot:
        plot_criticism(values, threshold)
    return threshold


def _numbers(given: Data) -> FloatArray:
    try:
        return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the first argument must hold numbers: {error}") from error


def _checked(kappa: object) -> float:
    if not isinstance(kappa, Real) or not 1 < float(kappa) < np.inf:
        raise InputError(f"kappa must be one number above 1, not {kappa!r}")
    return float(kappa)


def _shaped_like(given: Data, values: FloatArray) -> Any:
    if isinstance(given, pd.Series):
        return pd.Series(values, given.index, name=given.name)
    return values if np.ndim(given) else float(values)
