"""The shrinkage estimators of R's corpcor package."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import ConstantColumnWarning, InputError, RankWarning, listing, warn
from pycare.core.limits import check_memory
from pycare.core.options import check_intensity, locate
from pycare.core.types import Data, FloatArray
from pycare.design.arguments import Argument, GivenRows, check_aligned, check_weights
from pycare.design.frames import as_matrix, row_labels
from pycare.shrinkage import matrices
from pycare.shrinkage.intensities import (
    correlation_intensity,
    shrunk_deviations,
    variance_intensity,
)
from pycare.shrinkage.passes import compute_moments
from pycare.shrinkage.whitener import Whitener


def estimate_lambda(x: Data, *, w: Data = None, verbose: bool = False) -> float:
    """The James-Stein intensity for shrinking the correlations towards 0.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    float

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> round(pycare.estimate_lambda(swiss), 4)
    0.1446
    """
    return _CorpcorCall(x, w, verbose).whitener(None).lambda_


def estimate_lambda_var(x: Data, *, w: Data = None, verbose: bool = False) -> float:
    """The James-Stein intensity for shrinking the variances towards their median.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    float

    References
    ----------
    Opgen-Rhein, R. and Strimmer, K. (2007). Accurate ranking of differentially expressed genes by a
    distribution-free shrinkage approach. Statistical Applications in Genetics and Molecular
    Biology 6, article 9.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> round(pycare.estimate_lambda_var(swiss), 4)
    0.0129
    """
    call = _CorpcorCall(x, w, verbose, pairs=False)
    call.deviations(None)
    return call.used["lambda_var"]


def var_shrink(
    x: Data, *, lambda_var: float | None = None, w: Data = None, verbose: bool = False
) -> pd.Series:
    """The shrunk variances.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    lambda_var
        How far the variances shrink towards their median, from 0 to 1. None estimates it.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    Series
        Its ``attrs`` holds the intensities that were used.

    References
    ----------
    Opgen-Rhein, R. and Strimmer, K. (2007). Accurate ranking of differentially expressed genes by a
    distribution-free shrinkage approach. Statistical Applications in Genetics and Molecular
    Biology 6, article 9.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> pycare.var_shrink(swiss).round(2).tolist()
    [155.63, 510.75, 64.43, 92.87, 1718.45, 9.98]
    """
    call = _CorpcorCall(x, w, verbose, pairs=False)
    variances = pd.Series(call.deviations(lambda_var) ** 2, call.names, name="variance")
    variances.attrs = call.used
    return variances


def cor_shrink(
    x: Data, *, lambda_: float | None = None, w: Data = None, verbose: bool = False
) -> pd.DataFrame:
    """The shrunk correlation matrix.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    lambda_
        How far the correlations shrink towards 0, from 0 to 1. None estimates it.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    DataFrame
        Its ``attrs`` holds the intensities that were used.

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> pycare.cor_shrink(swiss).round(3).iloc[:3, 0].tolist()
    [1.0, 0.302, -0.552]
    """
    return powcor_shrink(x, 1, lambda_=lambda_, w=w, verbose=verbose)


def invcor_shrink(
    x: Data, *, lambda_: float | None = None, w: Data = None, verbose: bool = False
) -> pd.DataFrame:
    """The inverse of the shrunk correlation matrix.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    lambda_
        How far the correlations shrink towards 0, from 0 to 1. None estimates it.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    DataFrame
        Its ``attrs`` holds the intensities that were used.

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> pycare.invcor_shrink(swiss).round(3).iloc[:3, 0].tolist()
    [2.109, 0.322, 0.465]
    """
    return powcor_shrink(x, -1, lambda_=lambda_, w=w, verbose=verbose)


def powcor_shrink(
    x: Data, alpha: float, *, lambda_: float | None = None, w: Data = None, verbose: bool = False
) -> pd.DataFrame:
    """The shrunk correlation matrix to the power `alpha`.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    alpha
        The power, such as -1 or 0.5.
    lambda_
        How far the correlations shrink towards 0, from 0 to 1. None estimates it.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    DataFrame
        Its ``attrs`` holds the intensities that were used.

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> pycare.powcor_shrink(swiss, 0.5).round(3).iloc[:3, 0].tolist()
    [0.896, 0.086, -0.235]
    """
    call = _CorpcorCall(x, w, verbose, square=True)
    return call.labelled(matrices.correlation_power(call.whitener(lambda_, alpha), alpha))


def pcor_shrink(
    x: Data, *, lambda_: float | None = None, w: Data = None, verbose: bool = False
) -> pd.DataFrame:
    """The shrunk partial correlations; ``attrs["spv"]`` has the standardised partial variances.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    lambda_
        How far the correlations shrink towards 0, from 0 to 1. None estimates it.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    DataFrame
        Its ``attrs`` holds the intensities that were used.

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> pycare.pcor_shrink(swiss).round(3).iloc[:3, 0].tolist()
    [1.0, -0.164, -0.207]
    """
    call = _CorpcorCall(x, w, verbose, square=True)
    correlations, variances = matrices.partial_correlations(call.whitener(lambda_, alpha=-1))
    frame = call.labelled(correlations)
    frame.attrs["spv"] = variances.tolist()
    return frame


def cov_shrink(
    x: Data,
    *,
    lambda_: float | None = None,
    lambda_var: float | None = None,
    w: Data = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """The covariance matrix of the shrunk correlations and the shrunk variances.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    lambda_
        How far the correlations shrink towards 0, from 0 to 1. None estimates it.
    lambda_var
        How far the variances shrink towards their median, from 0 to 1. None estimates it.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    DataFrame
        Its ``attrs`` holds the intensities that were used.

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> pycare.cov_shrink(swiss).round(3).iloc[:3, 0].tolist()
    [155.632, 85.15, -55.322]
    """
    call = _CorpcorCall(x, w, verbose, square=True)
    sd = call.deviations(lambda_var)
    return call.labelled(matrices.covariance(call.whitener(lambda_), sd))


def invcov_shrink(
    x: Data,
    *,
    lambda_: float | None = None,
    lambda_var: float | None = None,
    w: Data = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """The inverse of `cov_shrink`; a constant column gets zeros, as in a pseudoinverse.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    lambda_
        How far the correlations shrink towards 0, from 0 to 1. None estimates it.
    lambda_var
        How far the variances shrink towards their median, from 0 to 1. None estimates it.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    DataFrame
        Its ``attrs`` holds the intensities that were used.

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> pycare.invcov_shrink(swiss).round(3).iloc[:3, 0].tolist()
    [0.014, 0.001, 0.005]
    """
    call = _CorpcorCall(x, w, verbose, square=True)
    sd = call.deviations(lambda_var)
    return call.labelled(matrices.precision(call.whitener(lambda_, alpha=-1), sd))


def crossprod_powcor_shrink(
    x: Data,
    y: Data,
    alpha: float,
    *,
    lambda_: float | None = None,
    w: Data = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """`powcor_shrink` times y, which has a row for each column of x, without the p x p matrix.

    Parameters
    ----------
    x
        The data, with a row for each observation.
    y
        A vector or a matrix, with a row for each column of x.
    alpha
        The power, such as -1 or 0.5.
    lambda_
        How far the correlations shrink towards 0, from 0 to 1. None estimates it.
    w
        A weight for each row.
    verbose
        Print the intensities.

    Returns
    -------
    DataFrame
        Its ``attrs`` holds the intensities that were used.

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> pycare.crossprod_powcor_shrink(swiss, [1, 0, 0, 0, 0, 0], 0.5).round(3).iloc[:3, 0].tolist()
    [0.896, 0.086, -0.235]
    """
    call, factor = _CorpcorCall(x, w, verbose), as_matrix(y, "y")
    names, values = call.names, factor.to_numpy()
    if len(values) != len(names):
        raise InputError(f"y has {len(values)} rows but x has {len(names)} columns")
    if isinstance(y, pd.Series | pd.DataFrame) and y.index.isin(names).any() and y.index.is_unique:
        values = values[locate(y.index, names, "the rows of y", positions=False)]
    product = call.whitener(lambda_, alpha).power_times(alpha, values)
    return call.labelled(product, factor.names)


class _CorpcorCall:
    """Reads corpcor's arguments, and keeps the intensities that R returns as attributes."""

    def __init__(
        self, x: Data, w: Data, verbose: bool, *, pairs: bool = True, square: bool = False
    ) -> None:
        matrix = as_matrix(x, "x")
        n, p = matrix.shape
        if n < 2 or p < 1:
            raise InputError(f"too few rows or columns: x is {n} x {p}")
        if square:
            check_memory(
                4 * p * p,
                f"a {p:,} x {p:,} matrix",
                "use crossprod_powcor_shrink, which multiplies by it without forming it",
            )
        weights = None
        if w is not None:
            given = Argument.read(w, "w")
            check_aligned(GivenRows("x", n, row_labels(x)), given.rows)
            check_weights(weights := given.vector(), matrix.index)
        self._moments, self._verbose = compute_moments(matrix, None, weights, pairs=pairs), verbose
        self.names = matrix.names
        self.used: dict[Hashable, Any] = {}
        if self._moments.n_varying < p:
            constant = listing(self.names[~self._moments.scaling.varies])
            warn(
                f"constant columns are left out of the estimates: {constant}", ConstantColumnWarning
            )

    def whitener(self, lambda_: float | None, alpha: float = 1) -> Whitener:
        """The shrunk correlations, which the caller will raise to the power `alpha`."""
        if not isinstance(alpha, Real) or not np.isfinite(alpha):
            raise InputError(f"alpha must be a finite number, not {alpha!r}")
        given = check_intensity("lambda_", lambda_)
        used = correlation_intensity(self._moments) if given is None else given
        self._record("lambda", used, estimated=given is None)
        shrunk = Whitener(self._moments, used)
        if alpha < 0 and shrunk.rank < self._moments.n_varying:
            warn(
                f"the correlations have rank {shrunk.rank}: the pseudoinverse is used", RankWarning
            )
        return shrunk

    def deviations(self, lambda_var: float | None) -> FloatArray:
        given = check_intensity("lambda_var", lambda_var)
        used = variance_intensity(self._moments) if given is None else given
        self._record("lambda_var", used, estimated=given is None)
        return shrunk_deviations(self._moments, used)[1:]

    def labelled(self, values: FloatArray, columns: pd.Index | None = None) -> pd.DataFrame:
        columns = self.names if columns is None else columns
        frame = pd.DataFrame(values, self.names, columns, copy=False)
        frame.attrs = self.used
        return frame

    def _record(self, name: str, value: float, *, estimated: bool) -> None:
        self.used |= {name: value, f"{name}_estimated": estimated}
        if self._verbose:
            print(f"{name}: {value:.4g} ({'estimated' if estimated else 'given'})")
