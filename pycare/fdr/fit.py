"""Fitting the null to the centre of the statistics, and the rates that follow."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pycare.core.errors import InputError
from pycare.core.types import EPS, BoolArray, FloatArray
from pycare.fdr.mixture import discoveries, fallback_rates, mixture_rates
from pycare.fdr.nulls import (
    CorrelationNull,
    NormalNull,
    Null,
    ScaledNull,
    UniformNull,
    minimise,
    normal_scale,
)

Statistic = Literal["normal", "correlation", "pvalue"]
CutoffMethod = Literal["fndr", "pct0", "locfdr"]
_FAMILIES: dict[str, type[ScaledNull]] = {"normal": NormalNull, "correlation": CorrelationNull}
_LEVELS = np.arange(19) * 0.05
MIN_RELIABLE = 200


@dataclass(frozen=True)
class NullFit:
    null: Null
    cutoff: float  # the largest size that the fit used
    n_kept: int
    eta0: float
    eta0_se: float
    scale_se: float = np.nan
    at_bound: bool = False


def sizes_of(x: FloatArray, statistic: Statistic) -> FloatArray:
    return 1 - x if statistic == "pvalue" else np.abs(x)


def fit_null(x: FloatArray, statistic: Statistic, method: CutoffMethod, pct0: float) -> NullFit:
    sizes = sizes_of(x, statistic)
    if method == "fndr":
        cutoff = _fndr_cutoff(x, sizes, statistic)
    elif method == "pct0":
        cutoff = float(np.quantile(sizes, pct0))
    else:
        cutoff = _locfdr_cutoff(x, statistic)
    # For p-values the comparison is made on their own scale, as the cut-off is reported.
    kept = x[x >= 1 - cutoff] if statistic == "pvalue" else x[sizes <= cutoff]

    null, scale_se, at_bound = _robust_null(kept, statistic), np.nan, False
    if isinstance(null, ScaledNull):
        null, scale_se, at_bound = _truncated_fit(null, kept, cutoff)
    share, mass = len(kept) / len(x), null.cdf(cutoff)
    if mass == 0:  # every p-value that was kept is 1
        return NullFit(null, cutoff, len(kept), 1.0, 0.0)
    eta0_se = np.sqrt(share * (1 - share) / len(x)) / mass
    return NullFit(null, cutoff, len(kept), min(1.0, share / mass), eta0_se, scale_se, at_bound)


def _robust_null(x: FloatArray, statistic: Statistic) -> Null:
    if statistic == "pvalue":
        return UniformNull()
    if len(x) < 2 or not 0 < normal_scale(np.clip(x, -1e300, 1e300)) < 1e290:
        raise InputError(
            "no null can be fitted: too few distinct statistics lie around 0. There may be too few "
            "statistics, or most may be signal or tied; if their null is known, pass p-values"
        )
    return _FAMILIES[statistic].from_quartiles(np.clip(x, -1e300, 1e300))


def _fndr_cutoff(x: FloatArray, sizes: FloatArray, statistic: Statistic) -> float:
    """Lower the cut-off for as long as the share of non-null statistics below it falls."""
    null = _robust_null(x, statistic)
    estimates = null.count_at_least(x, _LEVELS) / len(x) / (1 - _LEVELS)
    eta0 = float(np.quantile(np.minimum(estimates, 1), 0.1))

    def fndr(size: float) -> float:
        below = np.count_nonzero(sizes < size) / len(sizes)
        return max(0.0, 1 - eta0 * null.cdf(size) / below) if below else 0.0

    cutoff = float(np.quantile(np.minimum(sizes, 1e300), min(0.99, eta0)))
    while fndr(0.9 * cutoff) < fndr(cutoff):
        cutoff *= 0.9
    return cutoff


def _locfdr_cutoff(x: FloatArray, statistic: Statistic) -> float:
    """Efron's rule of thumb: a multiple of the spread that shrinks as the sample grows."""
    multiple = 1.0 if len(x) > 500_000 else 4.3 * np.exp(-0.26 * np.log10(len(x)))
    if statistic == "normal":
        return multiple * normal_scale(x)
    with np.errstate(divide="ignore"):
        return float(np.tanh(multiple * normal_scale(np.arctanh(x))))


def _truncated_fit(
    start: ScaledNull, kept: FloatArray, cutoff: float
) -> tuple[ScaledNull, float, bool]:
    """Maximum likelihood under truncation: the null, its standard error, whether it hit a bound."""
    family, sufficient = type(start), start.sufficient(kept)
    if not np.isfinite(sufficient) or cutoff > 1e290:
        raise InputError("no null can be fitted: too many statistics are at the end of their range")

    def loss(scale: float) -> float:
        null = family(scale)
        return len(kept) * float(np.log(null.cdf(cutoff)) - null.mean_log_density(sufficient))

    low, high, tolerance = start.search()
    scale = minimise(loss, low, high, tolerance)
    step = scale / 400
    stencil = np.array([loss(scale + i * step) for i in range(-2, 3)])
    curvature = stencil @ [-1, 16, -30, 16, -1] / 12
    se = step / np.sqrt(curvature) if curvature > 0 else np.nan
    return family(scale), float(se), not 1.001 * low < scale < 0.999 * high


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
    warnings: tuple[str, ...]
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
    warnings = _warnings_about_input(x, statistic) + _warnings_about_fit(fit, p)
    # Among many p-values, rounding decides whether the fit keeps the largest alone, or none.
    fewest_needed = 2 if len(x) >= MIN_RELIABLE else 1
    if fit.n_kept < fewest_needed or p.max() == 0:
        warnings.append(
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
    return Rates(statistics, statistic, method, pct0, fit, p, q, local, tuple(warnings), *bounds)


def _with_gaps(values: FloatArray, present: BoolArray) -> FloatArray:
    full = np.full(len(present), np.nan)
    full[present] = values
    return full


def _warnings_about_input(x: FloatArray, statistic: Statistic) -> list[str]:
    warnings = []
    values, counts = np.unique(x, return_counts=True)
    if len(x) < MIN_RELIABLE:
        warnings.append(
            f"{len(x)} statistics are too few to fit a null reliably (it takes about "
            f"{MIN_RELIABLE}): use Benjamini-Hochberg on p-values from the theoretical null"
        )
    if len(values) < len(x) / 2:
        warnings.append(
            f"the statistics have many ties ({len(values)} distinct values in {len(x)}), which "
            "makes the local fdr erratic: pass them unrounded"
        )
    elif counts.max() > max(10, len(x) / 20):
        warnings.append(
            f"{counts.max()} statistics are tied at exactly {values[counts.argmax()]:g}, and this "
            "point mass distorts the null: leave out those that are no real tests"
        )
    if statistic == "pvalue" and values[0] == 0:
        warnings.append(
            f"{counts[0]} p-values are exactly zero, and their local fdr is too high: "
            "pass them unrounded, or pass the statistics themselves"
        )
    return warnings


def _warnings_about_fit(fit: NullFit, p: FloatArray) -> list[str]:
    warnings = []
    if fit.at_bound and isinstance(fit.null, ScaledNull):
        warnings.append(
            f"{fit.null.parameter} = {fit.null.scale:.4g} is at a bound of its search, so the null "
            "does not fit: check the kind of statistic"
        )
    if fit.eta0 == 1 and (found := len(discoveries(p))):
        warnings.append(
            f"eta0 is estimated as 1, which makes every q-value 1, but Benjamini-Hochberg "
            f"finds {found} at 0.05: use it on the p-values instead"
        )
    return warnings
