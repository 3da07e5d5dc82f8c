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
from pycare.fdr.fit import CutoffMethod, Statistic
from pycare.fdr.mixture import criticism_scores, criticism_threshold
from pycare.fdr.results import FdrResults, fit_fdr, plot_criticism, plot_mixture, read_statistics
from pycare.report.results import estimate_of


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
        them, ``"pct0"`` the smallest ones, ``"locfdr"`` those within Efron's bound.
    pct0
        The share of the statistics that ``"pct0"`` takes.
    missing
        ``"drop"`` fits without the missing statistics, and gives NaN in their places.
    plot, color_figure, verbose
        Draw the fit, in colour or in grey; print its summary.

    Returns
    -------
    FdrResults

    References
    ----------
    Strimmer, K. (2008). A unified approach to false discovery rate estimation. BMC Bioinformatics
    9, 303.

    Examples
    --------
    >>> import numpy as np, pycare
    >>> z = pycare.RSeed(1).stream().standard_normal(1000) + np.repeat([0, 4], [900, 100])
    >>> pycare.fdrtool(z)
    <FdrResults: 1000 statistics, eta0 = 0.937, 73 with q < 0.05>
    """
    if isinstance(x, CARResults):
        # A constant column has no score to test, so it is dropped as missing.
        statistics = estimate_of(x).scores.unstandardised
        x, missing = pd.Series(statistics, x.scores.index), "drop"
    results = fit_fdr(x, statistic, cutoff_method, pct0, missing)
    if plot:
        plot_mixture(estimate_of(results).rates, None, colour=color_figure)
    if verbose:
        print(results.summary())
    return results


def dcor0(x: Data, kappa: float, *, log: bool = False) -> Any:
    """The density of the sample correlation of two independent normal variables.

    Parameters
    ----------
    x
        Correlations.
    kappa
        The degrees of freedom: n - 1 for n rows.
    log
        Return the logarithm.

    Returns
    -------
    float, ndarray or Series
        In the shape of the first argument.

    References
    ----------
    Strimmer, K. (2008). A unified approach to false discovery rate estimation. BMC Bioinformatics
    9, 303.

    Examples
    --------
    >>> import pycare
    >>> round(pycare.dcor0(0.2, 29), 4)
    1.2307
    """
    density = correlation.log_density(_numbers(x), _check_kappa(kappa))
    return _shaped_like(x, density if log else np.exp(density))


def pcor0(q: Data, kappa: float, *, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The distribution function of a null correlation; see `dcor0`.

    Parameters
    ----------
    q
        Correlations.
    kappa
        The degrees of freedom: n - 1 for n rows.
    lower_tail
        If False, probabilities are those of the upper tail.
    log_p
        Probabilities are logarithms.

    Returns
    -------
    float, ndarray or Series
        In the shape of the first argument.

    References
    ----------
    Strimmer, K. (2008). A unified approach to false discovery rate estimation. BMC Bioinformatics
    9, 303.

    Examples
    --------
    >>> import pycare
    >>> round(pycare.pcor0(0.4, 29, lower_tail=False), 4)
    0.0143
    """
    r, cdf = _numbers(q), correlation.log_cdf if log_p else correlation.cdf
    return _shaped_like(q, cdf(r if lower_tail else -r, _check_kappa(kappa)))


def qcor0(p: Data, kappa: float, *, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The quantile function of a null correlation; see `dcor0`.

    Parameters
    ----------
    p
        Probabilities.
    kappa
        The degrees of freedom: n - 1 for n rows.
    lower_tail
        If False, probabilities are those of the upper tail.
    log_p
        Probabilities are logarithms.

    Returns
    -------
    float, ndarray or Series
        In the shape of the first argument.

    References
    ----------
    Strimmer, K. (2008). A unified approach to false discovery rate estimation. BMC Bioinformatics
    9, 303.

    Examples
    --------
    >>> import pycare
    >>> round(pycare.qcor0(0.975, 29), 4)
    0.361
    """
    given = _numbers(p)
    if log_p and (np.isfinite(given) & (given < -700)).any():
        raise InputError("a log probability below -700 is past the range of qcor0")
    probability = np.exp(given) if log_p else given
    if ((probability < 0) | (probability > 1)).any():
        raise InputError("p must be a probability, in [0, 1]")
    quantile = correlation.quantile(probability, _check_kappa(kappa))
    return _shaped_like(p, quantile if lower_tail else -quantile)


def hc_score(pval: Data) -> pd.Series:
    """The higher-criticism score of each p-value: how far it is from its uniform quantile.

    Parameters
    ----------
    pval
        The p-values.

    Returns
    -------
    Series

    References
    ----------
    Donoho, D. and Jin, J. (2008). Higher criticism thresholding: optimal feature selection when
    useful features are rare and weak. PNAS 105, 14790-14795.

    Examples
    --------
    >>> import pycare
    >>> pycare.hc_score([0.001, 0.02, 0.5, 0.9]).round(2).tolist()
    [1.15, 1.92, 1.15, 0.46]
    """
    values, labels = read_statistics(pval, "pvalue", "raise")
    return pd.Series(criticism_scores(values), labels, name="hc")


def hc_thresh(pval: Data, *, alpha0: float = 1, plot: bool = False) -> float:
    """The p-value with the highest criticism, which is a cut-off for selection.

    Parameters
    ----------
    pval
        The p-values.
    alpha0
        The share of the p-values, from the smallest up, that is searched.
    plot
        Draw the scores and the threshold.

    Returns
    -------
    float

    References
    ----------
    Donoho, D. and Jin, J. (2008). Higher criticism thresholding: optimal feature selection when
    useful features are rare and weak. PNAS 105, 14790-14795.

    Examples
    --------
    >>> import pycare
    >>> pycare.hc_thresh([0.001, 0.02, 0.5, 0.9])
    0.02
    """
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


def _check_kappa(kappa: object) -> float:
    if not isinstance(kappa, Real) or not 1 < float(kappa) < np.inf:
        raise InputError(f"kappa must be one number above 1, not {kappa!r}")
    return float(kappa)


def _shaped_like(given: Data, values: FloatArray) -> Any:
    if isinstance(given, pd.Series):
        return pd.Series(values, given.index, name=given.name)
    return values if np.ndim(given) else float(values)
