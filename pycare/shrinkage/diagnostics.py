"""The warnings about constant columns, lost rank and unequal units."""

from collections.abc import Hashable

import numpy as np

from pycare.blocks.matrix import Matrix
from pycare.core.errors import (
    ConstantColumnWarning,
    PycareWarning,
    RankWarning,
    ShrinkageWarning,
    listing,
    warn,
)
from pycare.core.options import option, setting
from pycare.core.types import BoolArray
from pycare.shrinkage.intensities import shrunk_deviations
from pycare.shrinkage.moments import Moments

# A variance that shrinkage moves by more than this factor distorts its slope by over 40%.
_MAX_VARIANCE_RATIO = 2


def warn_once_each(warnings: list[PycareWarning]) -> None:
    """Give the last warning of each kind, which in a path of models is the largest model's."""
    for category, warning in {type(each): each for each in warnings}.items():
        warn(str(warning), category)


def column_warnings(moments: Moments, rank: int) -> list[PycareWarning]:
    is_adjusted = moments.rows.dof < moments.n - 1
    constant = constant_warnings(moments.matrix, moments.scaling.varies, is_adjusted)
    return constant + rank_warnings(moments, rank)


def constant_warnings(x: Matrix, varies: BoolArray, is_adjusted: bool) -> list[PycareWarning]:
    if varies.all():
        return []
    names = listing(x.take(columns=np.flatnonzero(~varies)).names)
    others = ", and those that the covariates explain," if is_adjusted else ""
    return [ConstantColumnWarning(f"constant columns{others} are left out, and get 0: {names}")]


def rank_warnings(moments: Moments, rank: int) -> list[PycareWarning]:
    if rank >= moments.n_varying:
        return []
    message = (
        f"the {moments.n_varying} columns have rank {rank}, so with lambda 0 the pseudoinverse "
        f"is used: leave {option('lambda_')} to be estimated, or drop the dependent columns"
    )
    return [RankWarning(message)]


def units_warnings(response: Hashable, moments: Moments, lambda_var: float) -> list[PycareWarning]:
    sample, shrunk = shrunk_deviations(moments, 0), shrunk_deviations(moments, lambda_var)
    log_ratio = 2 * np.log(np.where(sample > 0, shrunk, 1) / np.where(sample > 0, sample, 1))
    worst = int(np.abs(log_ratio).argmax())
    if abs(log_ratio[worst]) <= np.log(_MAX_VARIANCE_RATIO):
        return []
    names = moments.matrix.take(columns=np.array([worst - 1])).names if worst else [response]
    message = (
        f"variance shrinkage (lambda_var = {lambda_var:.3g}) takes the standard deviation of "
        f"{listing(names)} from {sample[worst]:.3g} to {shrunk[worst]:.3g}, so predictions depend "
        f"on the units: pass {setting('lambda_var', 0)}, or standardise the data"
    )
    return [ShrinkageWarning(message)]
