"""From a user's statistics to labelled fdr results."""

from typing import get_args

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.options import check_choice, check_fraction
from pycare.core.types import Data, FloatArray, Missing
from pycare.design.arrays import as_vector
from pycare.fdr.empirical import CutoffMethod, Statistic
from pycare.fdr.rates import estimate_rates
from pycare.fdr.results import FdrResults, labelled_rates

_RANGES = {"normal": (-np.inf, np.inf), "correlation": (-1, 1), "pvalue": (0, 1)}


def fit_fdr(
    x: Data, statistic: Statistic, cutoff_method: CutoffMethod, pct0: float, missing: Missing
) -> FdrResults:
    check_choice("statistic", statistic, get_args(Statistic))
    check_choice("cutoff_method", cutoff_method, get_args(CutoffMethod))
    check_fraction("pct0", pct0)
    if (statistic, cutoff_method) == ("pvalue", "locfdr"):
        raise InputError("cutoff_method 'locfdr' is not for p-values: use 'fndr' or 'pct0'")
    values, labels = read_statistics(x, statistic, missing)
    return labelled_rates(estimate_rates(values, statistic, cutoff_method, pct0), labels)


def read_statistics(x: Data, statistic: Statistic, missing: Missing) -> tuple[FloatArray, pd.Index]:
    check_choice("missing", missing, ("raise", "drop"))
    values, _ = as_vector(np.atleast_1d(x) if np.isscalar(x) else x, "x")
    labels = x.index if isinstance(x, pd.Series | pd.DataFrame) else pd.RangeIndex(len(values))
    absent = np.isnan(values)
    if absent.all():
        raise InputError("x is empty: there are no statistics")
    if missing == "raise" and absent.any():
        raise InputError(f"x has missing values (NaN) at {listing(labels[absent])}")
    low, high = _RANGES[statistic]
    outside = (values < low) | (values > high)
    if outside.any():
        raise InputError(
            f"a {statistic.replace('pv', 'p-v')} lies in [{low}, {high}], but x is "
            f"{values[outside][0]:g} at {listing(labels[outside][:1])}"
        )
    return values, labels
