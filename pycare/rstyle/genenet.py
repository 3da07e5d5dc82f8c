"""The functions of R's GeneNet package, without its time courses."""

import warnings
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.core.errors import (
    ConstantColumnWarning,
    FdrWarning,
    InputError,
    RankWarning,
    listing,
    warn,
)
from pycare.core.limits import check_memory
from pycare.core.options import check_choice, check_count, check_fraction
from pycare.core.types import BoolArray, Data, FloatArray, IntArray
from pycare.design.frames import as_matrix
from pycare.fdr.fit import CutoffMethod, Statistic
from pycare.rstyle.corpcor import pcor_shrink
from pycare.rstyle.fdrtool import fdrtool

Method = Literal["prob", "qval", "number"]
_FLOATS_PER_PAIR = 30  # the table, and the work of its rates


def ggm_estimate_pcor(
    x: Data,
    *,
    method: Literal["static"] = "static",
    lambda_: float | None = None,
    w: Data = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """The shrunk partial correlations of the columns, as `pcor_shrink` gives them.

    Parameters
    ----------
    x, lambda_, w, verbose
        As for `pcor_shrink`. Without shrinkage, columns of less than full rank are refused.
    method
        Only ``"static"``: R's ``"dynamic"`` is for time courses.

    Returns
    -------
    DataFrame
        Columns x columns, for `network_test_edges`.

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> pcor = pycare.ggm_estimate_pcor(pycare.datasets.load_swiss(), lambda_=0)
    >>> round(float(pcor.loc["Fertility", "Education"]), 3)
    -0.596
    """
    check_choice("method", method, ["static"])
    try:
        with warnings.catch_warnings(action="error", category=RankWarning):
            return pcor_shrink(x, lambda_=lambda_, w=w, verbose=verbose)
    except RankWarning as warning:
        raise InputError(
            "without shrinkage, partial correlations need columns of full rank, and these are "
            "not: leave lambda_ to be estimated",
            argument="lambda_",
        ) from warning


def network_test_edges(
    r_mat: Data,
    *,
    fdr: bool = True,
    direct: bool = False,
    plot: bool = False,
    cutoff_method: CutoffMethod = "fndr",
    pct0: float = 0.75,
    verbose: bool = False,
) -> pd.DataFrame:
    """A row for each pair, by falling size of its partial correlation, with R's rates.

    On real data many of the edges that these rates pass are false: see `PartialCorrelations`.

    Parameters
    ----------
    r_mat
        The partial correlations. A column that has 0 with all others, as a constant one does, is
        left untested.
    fdr
        False leaves the rates empty.
    direct
        Also test the log ratio of each pair's standardised partial variances, which suggests a
        direction.
    plot, cutoff_method, pct0, verbose
        As for `fdrtool`.

    Returns
    -------
    DataFrame
        The columns pcor, node1, node2, pval, qval and prob, which is 1 less the local fdr. With
        `direct` also log_spvar, pval_dir, qval_dir and prob_dir. Nodes are labels, not numbers.

    References
    ----------
    Opgen-Rhein, R. and Strimmer, K. (2007). From correlation to causation networks. BMC Systems
    Biology 1, article 37.

    Examples
    --------
    >>> import pycare
    >>> pcor = pycare.ggm_estimate_pcor(pycare.datasets.load_swiss())
    >>> pycare.network_test_edges(pcor, fdr=False).loc[0, ["node1", "node2"]].tolist()
    ['Fertility', 'Education']
    """
    matrix = as_matrix(r_mat, "r_mat")
    r, names = _partial_correlations(matrix), matrix.names
    first, second = np.triu_indices(len(r), 1)
    pcor, related = r[second, first], np.count_nonzero(r, axis=0) > 1
    if fdr and not related.any():
        raise InputError("every partial correlation is 0, as when lambda is 1: there are no edges")
    if fdr and not related.all():
        warn(
            f"{listing(names[~related])} has a partial correlation of 0 with all others, as a "
            "constant column does, so its pairs are not tested",
            ConstantColumnWarning,
        )
    tested = related[first] & related[second] & bool(fdr)

    def rates(x: FloatArray, statistic: Statistic, suffix: str) -> dict[str, FloatArray]:
        columns = np.full((3, len(x)), np.nan)
        if fdr:
            options: dict[str, Any] = {"cutoff_method": cutoff_method, "pct0": pct0}
            fit = fdrtool(x[tested], statistic=statistic, plot=plot, verbose=verbose, **options)
            columns[:, tested] = fit.pval, fit.qval, 1 - fit.lfdr
        return dict(zip([f"pval{suffix}", f"qval{suffix}", f"prob{suffix}"], columns, strict=True))

    table = pd.DataFrame({"pcor": pcor, "node1": names[first], "node2": names[second]})
    table = table.assign(**rates(pcor, "correlation", ""))
    if direct:
        log_variances = np.log(_partial_variances(r))
        log_ratios = log_variances[first] - log_variances[second]
        table = table.assign(log_spvar=log_ratios, **rates(log_ratios, "normal", "_dir"))
    return table.iloc[np.argsort(-np.abs(pcor), kind="stable")].reset_index(drop=True)


def _partial_correlations(matrix: Matrix) -> FloatArray:
    n, p = matrix.shape
    if n != p or p < 2:
        raise InputError(f"r_mat must be a square matrix of partial correlations, not {n} x {p}")
    check_memory(
        _FLOATS_PER_PAIR * p * p / 2,
        f"a table of all {p * (p - 1) // 2:,} pairs",
        "use PartialCorrelations, which keeps only the strongest",
    )
    r = matrix.to_numpy().copy()
    np.fill_diagonal(r, 1)
    if np.abs(r).max() > 1 + 1e-12 or np.abs(r - r.T).max() > 1e-7:
        raise InputError("r_mat must be symmetric, with partial correlations from -1 to 1")
    return r


def _partial_variances(r: FloatArray) -> FloatArray:
    """From the matrix itself, which keeps them right if its columns were put in another order."""
    try:
        return 1 / np.linalg.inv(2 * np.eye(len(r)) - r).diagonal()
    except np.linalg.LinAlgError as error:
        raise InputError("r_mat is singular, so it has no partial variances") from error


def extract_network(
    network_all: pd.DataFrame,
    *,
    method_ggm: Method = "prob",
    cutoff_ggm: float = 0.8,
    method_dir: Method | Literal["all"] = "prob",
    cutoff_dir: float = 0.8,
    verbose: bool = False,
) -> pd.DataFrame:
    """The edges that pass a cut-off, and their directions if those were tested.

    Parameters
    ----------
    network_all
        From `network_test_edges`.
    method_ggm, cutoff_ggm
        Keep the edges whose prob is above the cut-off, whose qval is below it, or this number of
        the first.
    method_dir, cutoff_dir
        The same, for which of the kept edges get a direction; ``"all"`` directs them all.
    verbose
        Print how many edges and directions pass.

    Returns
    -------
    DataFrame
        Those rows. The column directions holds ``"1to2"``, ``"2to1"`` or ``"undirected"``.

    References
    ----------
    Opgen-Rhein, R. and Strimmer, K. (2007). From correlation to causation networks. BMC Systems
    Biology 1, article 37.

    Examples
    --------
    >>> import pycare
    >>> pcor = pycare.ggm_estimate_pcor(pycare.datasets.load_swiss())
    >>> edges = pycare.network_test_edges(pcor, fdr=False)
    >>> len(pycare.extract_network(edges, method_ggm="number", cutoff_ggm=3))
    3
    """
    check_choice("method_ggm", method_ggm, get_args(Method))
    check_choice("method_dir", method_dir, [*get_args(Method), "all"])
    if not (isinstance(network_all, pd.DataFrame) and {"pcor", "qval", "prob"} <= {*network_all}):
        raise InputError("network_all must be a table from network_test_edges")
    places = np.arange(len(network_all))
    network = network_all[_passing(network_all, method_ggm, cutoff_ggm, "ggm", places)]
    if verbose:
        print(f"Significant edges: {len(network)} of {len(network_all)}")
    if "log_spvar" not in network:
        return network
    ratios, directed = network["log_spvar"].to_numpy(), np.ones(len(network), dtype=bool)
    if method_dir != "all" and len(network):
        places = np.argsort(np.argsort(-np.abs(ratios), kind="stable"))
        directed = _passing(network, method_dir, cutoff_dir, "dir", places)
    if verbose:
        print(f"Significant directions: {directed.sum()}")
    ways = [directed & (ratios > 0), directed & (ratios < 0)]
    return network.assign(directions=np.select(ways, ["1to2", "2to1"], "undirected"))


def _passing(
    table: pd.DataFrame, method: str, cutoff: float, of: str, places: IntArray
) -> BoolArray:
    """`places` ranks the rows from 0, for the method "number"."""
    if method == "number":
        return places < check_count(f"cutoff_{of}", cutoff, 0)
    rates = table[f"{method}_dir" if of == "dir" else method].to_numpy()
    if np.isnan(rates).all():
        raise InputError(f"method_{of}={method!r} needs the rates: test the edges with fdr=True")
    if method == "qval" and cutoff == 0.8:
        warn(
            f"cutoff_{of} is 0.8, which is meant for prob: as a q-value it lets 80% be false",
            FdrWarning,
        )
    cutoff = check_fraction(f"cutoff_{of}", cutoff)
    return rates > cutoff if method == "prob" else rates < cutoff
