"""relaimpo's analysis of multiply imputed data."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from pycare.core.types import Data
from pycare.design.data import design_from_data
from pycare.design.design import Design
from pycare.design.formula import design_from_formula
from pycare.design.frames import require_frame
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.estimate import Shown
from pycare.importance.imputations import ImputedProblem, data_sets
from pycare.importance.metrics import Metric
from pycare.importance.players import Groups, Labels
from pycare.importance.resample import bootstrap
from pycare.resampling.streams import Rng
from pycare.rstyle.relaimpo import booteval_relimp, with_names
from pycare.rstyle.relimp_results import RelimpResults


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
    groups = with_names(groups, groupnames)
    designs = (_design(frame, formula, weights) for frame in data_sets(frames))
    problem = ImputedProblem.of_designs(designs, always, groups)
    point, shown = problem.solve(type, rela), Shown(ranks=False, differences=bool(diff))
    if no_CI:
        return RelimpResults(replace(point, shown=shown))
    boot = replace(bootstrap(point, b, False, rng, ids, strata), shown=shown)
    return booteval_relimp(BootstrapResults(boot), bty="t", level=level, sort=sort)


def _design(data: Data, formula: str | None, weights: Data) -> Design:
    if formula is not None:
        return design_from_formula(formula, data, weights=weights)
    frame = require_frame(data, "an imputed data set")
    y, x = frame.iloc[:, 0], frame.iloc[:, 1:]
    return design_from_data(y, x, weights=weights, factors="any", drop_intercept=False)
