"""The whole fdr estimate for an array of statistics, and the doubts that it leaves."""

from dataclasses import dataclass, replace

import numpy as np

from pycare.core.types import EPS, BoolArray, FloatArray
from pycare.fdr.empirical import CutoffMethod, NullFit, Statistic, fit_null
from pycare.fdr.mixture import adjusted_pvalues, fallback_rates, mixture_rates
from pycare.fdr.nulls import ScaledNull

MIN_RELIABLE = 200


@dataclass(frozen=True, eq=False)
class Rates:
    """Every array has NaN where the statistic was missing."""

    x: FloatArray
    statistic: Statistic
    cutoff_method: CutoffMethod
    pct0: float
    fit: NullFit
    pvalues: FloatArray
    qvalues: FloatArray
    local: FloatArray
    doubts: tuple[str, ...]
    bounded: bool = False  # whether the p-values were raised to those of another null
    largest_eta0: float = 1.0
    discovered: float = 0.0


def estimate_rates(
    statistics: FloatArray,
    statistic: Statistic,
    method: CutoffMethod = "fndr",
    pct0: float = 0.75,
    *,
    at_least: FloatArray | None = None,
    largest_eta0: float = 1.0,
    discovered: float = 0.0,
) -> Rates:
    """`at_least` holds p-values whose tail is known to be right, which the fit may only raise.

    `discovered` is the largest p-value that another rule has shown to be a discovery.
    """
    present = ~np.isnan(statistics)
    x = statistics[present]
    fit = fit_null(x, statistic, method, pct0)
    fit = replace(fit, eta0=min(fit.eta0, largest_eta0))
    p = fit.null.pvalues(x)
    if at_least is not None:
        p = np.maximum(p, at_least[present])
    doubts = _doubts_about_input(x, statistic) + _doubts_about_fit(fit, p)
    # Among many p-values, rounding decides whether the fit keeps the largest alone, or none.
    fewest_needed = 2 if len(x) >= MIN_RELIABLE else 1
    if fit.n_kept < fewest_needed or p.max() == 0:
        doubts.append(
            "no p-value looks null, so eta0 cannot be estimated: it is set to 1, and the q-values "
            "are Benjamini-Hochberg's"
        )
        fit = replace(fit, eta0=1.0, eta0_se=np.nan)
        q, local = fallback_rates(p)
    else:
        # As in R, computed p-values below epsilon count as one tie, which gets the density at 0.
        floored = p if statistic == "pvalue" else np.maximum(p, EPS)
        q, local = mixture_rates(floored, fit.eta0, read_as_zero=EPS, discovered=discovered)
    p, q, local = (_with_gaps(values, present) for values in (p, q, local))
    bounds = at_least is not None, largest_eta0, discovered
    return Rates(statistics, statistic, method, pct0, fit, p, q, local, tuple(doubts), *bounds)


def _with_gaps(values: FloatArray, present: BoolArray) -> FloatArray:
    full = np.full(len(present), np.nan)
    full[present] = values
    return full


def _doubts_about_input(x: FloatArray, statistic: Statistic) -> list[str]:
    doubts = []
    values, counts = np.unique(x, return_counts=True)
    if len(x) < MIN_RELIABLE:
        doubts.append(
            f"{len(x)} statistics are too few to fit a null reliably (it takes about "
            f"{MIN_RELIABLE}): use Benjamini-Hochberg on p-values from the theoretical null"
        )
    if len(values) < len(x) / 2:
        doubts.append(
            f"the statistics have many ties ({len(values)} distinct values in {len(x)}), which "
            "makes the local fdr erratic: pass them unrounded"
        )
    elif counts.max() > max(10, len(x) / 20):
        doubts.append(
            f"{counts.max()} statistics are tied at exactly {values[counts.argmax()]:g}, and this "
            "point mass distorts the null: leave out those that are no real tests"
        )
    if statistic == "pvalue" and values[0] == 0:
        doubts.append(
            f"{counts[0]} p-values are exactly zero, and their local fdr is too high: "
            "pass them unrounded, or pass the statistics themselves"
        )
    return doubts


def _doubts_about_fit(fit: NullFit, p: FloatArray) -> list[str]:
    doubts = []
    if fit.at_bound and isinstance(fit.null, ScaledNull):
        doubts.append(
            f"{fit.null.parameter} = {fit.null.scale:.4g} is at a bound of its search, so the null "
            "does not fit: check the kind of statistic"
        )
    if fit.eta0 == 1:
        # Only p-values below the level can be discoveries, so the rest need not be sorted.
        small = p[p <= 0.05]
        found = np.count_nonzero(adjusted_pvalues(small) * len(p) <= 0.05 * len(small))
        if found:
            doubts.append(
                f"eta0 is estimated as 1, which makes every q-value 1, but Benjamini-Hochberg "
                f"finds {found} at 0.05: use it on the p-values instead"
            )
    return doubts
