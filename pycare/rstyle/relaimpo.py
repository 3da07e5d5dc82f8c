"""The functions of R's relaimpo package."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import wraps
from inspect import signature
from typing import Any, Literal, ParamSpec, TypeVar

import numpy as np

from pycare.core.errors import InputError, MissingDataWarning, warn
from pycare.core.options import as_list, check_choice, check_fraction
from pycare.core.types import Data, Missing
from pycare.design.data import design_from_data
from pycare.design.design import Design
from pycare.design.formula import design_from_formula
from pycare.design.frames import as_frame, as_matrix, non_numeric_columns
from pycare.importance.bootstrap import bootstrap
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.fit import ImportanceEstimate, Problem, Shown
from pycare.importance.fitted import is_fitted, measure_of_fit
from pycare.importance.least_squares import LeastSquares
from pycare.importance.metrics import Metric
from pycare.importance.players import Groups, Labels, named_groups
from pycare.report.results import estimate_of
from pycare.resampling.streams import Rng
from pycare.rstyle.relimp_results import BootEvalEstimate, BootEvalResults, RelimpResults

P = ParamSpec("P")
R = TypeVar("R")
Bty = Literal["perc", "basic", "norm", "bca", "t"]
BTY_OF: dict[str, Bty] = {
    "percentile": "perc",
    "basic": "basic",
    "normal": "norm",
    "bca": "bca",
    "t": "t",
}
_METHOD_OF: dict[str, Any] = {bty: method for method, bty in BTY_OF.items()}


def _refusing_interval_options(function: Callable[P, R]) -> Callable[P, R]:
    """Say where an argument of `booteval_relimp` belongs, if it is given to this function."""

    @wraps(function)
    def checked(*args: P.args, **options: P.kwargs) -> R:
        for name in options:
            if name in signature(booteval_relimp).parameters and name != "bootrun":
                raise InputError(
                    f"{name} is an argument of booteval_relimp, which makes the intervals: write "
                    f"booteval_relimp(boot_relimp(...), {name}=...)",
                    argument=name,
                )
        return function(*args, **options)

    return checked


def calc_relimp(
    obj: Any = None,
    data: Data = None,
    *,
    type: Metric | Iterable[Metric] = "lmg",
    rela: bool = False,
    always: Labels | None = None,
    groups: Groups | None = None,
    groupnames: Iterable[Hashable] | None = None,
    weights: Data = None,
    rank: bool = True,
    diff: bool = False,
    formula: str | None = None,
) -> RelimpResults[ImportanceEstimate]:
    """Each term's share in R². Incomplete rows are dropped, with a warning.

    Parameters
    ----------
    obj, data
        A fitted statsmodels OLS or WLS result; a formula and its data; a frame whose first column
        is the response; y and X; or a square symmetric covariance matrix, the response first.
    type, rela
        The `metrics` and `normalize` of `RelativeImportance.fit`.
    always, groups, weights
        As for `RelativeImportance`. They take labels, never R's column numbers.
    groupnames
        Names for a list of groups.
    rank, diff
        Whether the summary shows the ranks, and the differences.
    formula
        Another name for `obj`, as in R's ``calc.relimp(formula = y ~ x, data = d)``.

    Returns
    -------
    RelimpResults
        The shares, under R's names and those of `RelativeImportanceResults`.

    Examples
    --------
    >>> import pycare
    >>> shares = pycare.calc_relimp(pycare.datasets.load_swiss(), rela=True).lmg
    >>> shares.idxmax(), round(float(shares.max()), 3)
    ('Education', 0.368)

    References
    ----------
    Grömping, U. (2006). Relative importance for linear regression in R: the package relaimpo.
    Journal of Statistical Software 17(1).
    """
    if (obj is None) == (formula is None):
        raise InputError("give the model once: as the first argument, or as formula=")
    obj = formula if obj is None else obj
    groups = _named(groups, groupnames)
    if data is None and not is_fitted(obj) and _is_covariance(obj):
        if weights is not None:
            raise InputError("weights cannot be applied to a covariance matrix")
        measure = LeastSquares.of_covariance(obj, None)
    else:
        measure = _least_squares(obj, data, weights)
    problem = Problem.of(measure, always, groups)
    return RelimpResults(replace(problem.solve(type, rela), shown=Shown(bool(rank), bool(diff))))


@_refusing_interval_options
def boot_relimp(
    obj: Any = None,
    data: Data = None,
    *,
    b: int = 1000,
    fixed: bool = False,
    rng: Rng = None,
    type: Metric | Iterable[Metric] = "lmg",
    rela: bool = False,
    always: Labels | None = None,
    groups: Groups | None = None,
    groupnames: Iterable[Hashable] | None = None,
    weights: Data = None,
    rank: bool = True,
    diff: bool = True,
    clusters: Data = None,
    strata: Data = None,
    formula: str | None = None,
) -> BootstrapResults:
    """The shares of `calc_relimp` on bootstrap resamples.

    Parameters
    ----------
    obj, data, type, rela, always, groups, groupnames, weights, formula
        As for `calc_relimp`. A covariance matrix cannot be resampled.
    b
        The number of resamples.
    fixed
        Hold X fixed, and resample the residuals instead of the rows.
    rng
        A seed or generator; ``RSeed(1)`` stands for R's ``set.seed(1)``.
    rank, diff
        Whether the summary of `booteval_relimp` shows the ranks, and the differences.
    clusters, strata
        As for `RelativeImportanceResults.bootstrap`. With `weights`, they stand for R's
        ``design = svydesign(ids, strata, weights, nest = TRUE)``.

    Returns
    -------
    BootstrapResults
        The resampled shares, for `booteval_relimp`.

    Examples
    --------
    >>> import pycare
    >>> boot = pycare.boot_relimp(pycare.datasets.load_swiss(), b=200, rng=pycare.RSeed(1))
    >>> boot.replicates.shape
    (200, 5)

    References
    ----------
    Grömping, U. (2006). Relative importance for linear regression in R: the package relaimpo.
    Journal of Statistical Software 17(1).
    """
    point = calc_relimp(
        obj,
        data,
        type=type,
        rela=rela,
        always=always,
        groups=groups,
        groupnames=groupnames,
        weights=weights,
        formula=formula,
    )
    boot = bootstrap(estimate_of(point), b, bool(fixed), rng, clusters, strata)
    return BootstrapResults(replace(boot, shown=Shown(bool(rank), bool(diff))))


def booteval_relimp(
    bootrun: BootstrapResults,
    *,
    bty: Bty = "perc",
    level: float | Iterable[float] = 0.95,
    sort: bool = False,
    norank: bool = False,
    nodiff: bool = False,
    typesel: Metric | Iterable[Metric] | None = None,
) -> BootEvalResults:
    """Confidence intervals for the shares, their ranks and their differences.

    Parameters
    ----------
    bootrun
        From `boot_relimp`.
    bty, level
        The kind of interval, and one level or several. Ranks always get percentile intervals.
        ``"t"``, which R lacks, allows for strata of few clusters.
    sort, norank, nodiff
        Sort the summary by size; leave the ranks, or the differences, out of it.
    typesel
        The metrics to report, if not all.

    Returns
    -------
    BootEvalResults
        The estimates with their intervals.

    Examples
    --------
    >>> import pycare
    >>> boot = pycare.boot_relimp(pycare.datasets.load_swiss(), b=200, rng=pycare.RSeed(1))
    >>> pycare.booteval_relimp(boot).to_frame().round(4).head(1)
      metric         term  level  estimate   lower   upper
    0    lmg  Agriculture   0.95    0.0571  0.0314  0.1184

    References
    ----------
    Grömping, U. (2006). Relative importance for linear regression in R: the package relaimpo.
    Journal of Statistical Software 17(1).
    """
    if not isinstance(bootrun, BootstrapResults):
        raise InputError(f"bootrun must come from boot_relimp, not be a {type(bootrun).__name__}")
    check_choice("bty", bty, _METHOD_OF)
    levels = tuple(check_fraction("level", each, closed=False) for each in as_list(level))
    if not levels or min(levels) < 0.5:
        raise InputError(f"level must be at least 0.5, such as 0.95, not {level!r}")
    boot = estimate_of(bootrun)
    asked = boot.metrics if typesel is None else as_list(typesel)
    for metric in asked:
        check_choice("typesel", metric, boot.metrics)
    selected = tuple(metric for metric in boot.metrics if metric in asked)
    shown = Shown(
        boot.shown.ranks and not norank, boot.shown.differences and not nodiff, bool(sort)
    )
    start, method = boot.point_fields(shown), _METHOD_OF[bty]
    return BootEvalResults(
        BootEvalEstimate(**start, boot=boot, method=method, levels=levels, selected=selected)
    )


def _least_squares(obj: Any, data: Data, weights: Data) -> LeastSquares:
    if not is_fitted(obj):
        design = _design(obj, data, weights, "drop")
        if n_dropped := design.schema.n_dropped:
            total = design.nobs + n_dropped
            warn(
                f"{n_dropped} of {total} rows are incomplete, and were dropped", MissingDataWarning
            )
        return LeastSquares.of(design)
    if data is not None or weights is not None:
        raise InputError("a fitted model brings its own data and weights: pass neither")
    measure = measure_of_fit(obj)
    if not isinstance(measure, LeastSquares):
        raise InputError(
            f"this takes only linear least squares, not a model whose fit is its {measure.symbol}: "
            "use RelativeImportance.from_results"
        )
    return measure


def _design(obj: Any, data: Data, weights: Data, missing: Missing) -> Design:
    if isinstance(obj, str):
        return design_from_formula(obj, data, weights=weights, missing=missing)
    if data is None:
        frame = as_frame(obj)
        if frame is None:
            table = as_matrix(obj, "obj").read()
            obj, data = table[:, 0], table[:, 1:]
        else:
            obj, data = frame.iloc[:, 0], frame.iloc[:, 1:]
    return design_from_data(
        obj, data, weights=weights, missing=missing, factors="any", drop_intercept=False
    )


def _is_covariance(obj: Any) -> bool:
    if isinstance(obj, str):
        return False
    frame = as_frame(obj)
    if frame is not None and len(non_numeric_columns(frame)):
        return False
    matrix = as_matrix(obj, "obj")
    if matrix.shape[0] != matrix.shape[1]:
        return False
    values = matrix.to_numpy()
    scale = np.sqrt(np.abs(values.diagonal()))
    if (np.abs(values - values.T) > 1e-7 * np.outer(scale, scale)).any():
        raise InputError(
            "a square matrix is read as a covariance matrix, but this one is not symmetric: "
            "if it holds rows of data, pass y and X separately"
        )
    return True


def _named(groups: Groups | None, groupnames: Iterable[Hashable] | None) -> Groups | None:
    if groupnames is None:
        return groups
    if isinstance(groups, Mapping):
        raise InputError("groupnames is for a list of groups; a dict has its own names")
    members, names = list(named_groups(groups).values()), as_list(groupnames)
    if len(set(names)) != len(names) or len(names) != len(members):
        raise InputError(f"groupnames must hold {len(members)} different names, one for each group")
    return {
        name: group for name, group in zip(names, members, strict=True) if len(as_list(group)) != 1
    }


def mianalyze_relimp(
    frames: Iterable[Data],
    *,
    formula: str | None = None,
    level: float | Iterable[float] = 0.95,
    sort: bool = False,
    b: int = 50,
    rng: Rng = None,
    type: Metric | Iterable[Metric] = "lmg",
    diff: bool = True,
    no_CI: bool = False,
    rela: bool = False,
    always: Labels | None = None,
    groups: Groups | None = None,
    groupnames: Iterable[Hashable] | None = None,
    weights: Data = None,
    strata: Data = None,
    ids: Data = None,
) -> RelimpResults[Any]:
    """The mean shares of several imputed data sets, with Rubin's intervals.

    Parameters
    ----------
    frames
        At least two completed data frames, with the same rows and columns.
    formula
        The model. Without one, the first column is the response and the rest are predictors.
    level, sort
        As for `booteval_relimp`.
    b, rng
        The number of resamples of each data set, and the seed, as for `boot_relimp`.
    type, diff, rela, always, groups, groupnames, weights
        As for `calc_relimp`.
    no_CI
        Give the means only, and draw no resamples.
    strata, ids
        The `strata` and `clusters` of `boot_relimp`.

    Returns
    -------
    BootEvalResults
        The estimates with their intervals; with `no_CI`, the `RelimpResults` alone.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> known = swiss["Education"].mask(swiss["Catholic"] > 99)
    >>> frames = [swiss.assign(Education=known.fillna(guess)) for guess in (3, 6, 9)]
    >>> pooled = pycare.mianalyze_relimp(frames, rng=pycare.RSeed(1))
    >>> pooled.lmg.idxmax()
    'Education'

    References
    ----------
    Rubin, D. B. (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.
    """

    def measure_of(frame: Data) -> LeastSquares:
        obj, data = (frame, None) if formula is None else (formula, frame)
        return LeastSquares.of(_design(obj, data, weights, "raise"))

    problem = Problem.of_imputations(frames, measure_of, always, _named(groups, groupnames))
    point, shown = problem.solve(type, rela), Shown(ranks=False, differences=bool(diff))
    if no_CI:
        return RelimpResults(replace(point, shown=shown))
    boot = replace(bootstrap(point, b, False, rng, ids, strata), shown=shown)
    return booteval_relimp(BootstrapResults(boot), bty="t", level=level, sort=sort)
