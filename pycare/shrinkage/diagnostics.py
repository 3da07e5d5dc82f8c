"""The warnings about constant columns, lost rank and unequal units."""

from collections.abc import Hashable

import numpy as np

from pycare.core.errors import (
    ConstantColumnWarning,
    PycareWarning,
    RankWarning,
    ShrinkageWarning,
    listing,
    warn,
)
from pycare.core.options import option, setting
from pycare.shrinkage.intensities import shrunk_deviations
from pycare.shrinkage.moments import Moments

# A variance that shrinkage moves by more than this factor distorts its slope by over 40%.
_MAX_VARIANCE_RATIO = 2


def warn_once_each(warnings: list[PycareWarning]) -> None:
    """Give the last warning of each kind, which in a path of models is the largest model's."""
    for category, warning in {type(each): each for each in warnings}.items():
        warn(str(warning), category)


def column_warnings(moments: Moments, rank: int) -> list[PycareWarning]:
    warnings: list[PycareWarning] = []
    if moments.n_varying < moments.matrix.shape[1]:
        constant = listing(
            moments.matrix.take(columns=np.flatnonzero(~moments.scaling.varies)).names
        )
        is_adjusted = moments.rows.dof < moments.n - 1
        which = "constant columns" + ", and those that the covariates explain," * is_adjusted
        warnings.append(ConstantColumnWarning(f"{which} are left out, and get 0: {constant}"))
    if rank < moments.n_varying:
        message = (
            f"the {moments.n_varying} columns have rank {rank}, so with lambda 0 the pseudoinverse "
            f"is used: leave {option('lambda_')} to be estimated, or drop the dependent columns"
        )
        warnings.append(RankWarning(message))
    return warnings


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
