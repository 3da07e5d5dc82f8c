"""The criterion C(x1, x2, x3), the test of its sign, and what it assumes.

Given x1, let u and w be the variances of x2 and x3, and ρ their correlation. The paper's
difference of two fitted structures then reduces to C = ρ² (w/u - u/w).
"""

import numpy as np
from scipy.special import betainc

from pycare.core.types import FloatArray, IntArray
from pycare.fdr.correlation import two_sided_pvalues

Floats = FloatArray | float

# Below this share of its variance, what a regression leaves of a variable is rounding.
COLLINEAR = 1e-12
EQUAL_NOISE = (
    "C assumes that all variables have noise of about equal variance, in the units given. Unequal "
    "noise, or a change of one variable's units, can reverse its sign."
)
STANDARDISED = (
    "the variables have equal variances, as if standardised, which destroys the causal criterion: "
    "use the data in their original, common units"
)
BY_VARIANCE = (
    "the selection is explained by variance alone: most of its columns are among those of lowest "
    "variance, and no more correlated with the response than chance allows. The causal criterion "
    "needs noise of equal variance in common units"
)
_LOW_SHARE, _LEVEL = 0.25, 0.01


def criterion(r12: Floats, r13: Floats, r23: Floats, sd_ratio: Floats) -> FloatArray:
    """C from the correlations and sd(x3) / sd(x2); NaN where x1 determines x2 or x3."""
    rho, ratio = _given_first(r12, r13, r23, sd_ratio)
    return rho**2 * (ratio - 1 / ratio)


def sign_pvalue(r12: float, r13: float, r23: float, sd_ratio: float, n: int) -> float:
    """C is 0 if ρ = 0 or if u = w, so its sign is shown only when both are rejected."""
    rho, ratio = _given_first(r12, r13, r23, sd_ratio)
    # Pitman and Morgan: the residuals' sum and difference are uncorrelated exactly when u = w.
    spread = np.hypot(ratio - 1, 2 * np.sqrt(ratio * np.maximum(1 - rho**2, 0)))
    pitman_morgan = (ratio - 1) / spread if spread else 0.0
    return float(two_sided_pvalues(np.array([rho, pitman_morgan]), n - 2).max())


def _given_first(
    r12: Floats, r13: Floats, r23: Floats, sd_ratio: Floats
) -> tuple[FloatArray, FloatArray]:
    """The partial correlation ρ, and the ratio w/u of the residual variances."""
    left2, left3 = _unexplained(r12), _unexplained(r13)
    return (r23 - r12 * r13) / np.sqrt(left2 * left3), sd_ratio**2 * left3 / left2


def _unexplained(r: Floats) -> FloatArray:
    share = 1 - r * r
    return np.where(share > COLLINEAR, share, np.nan)


def explained_by_variance(
    selected: IntArray, sd_ratio: FloatArray, correlations: FloatArray, n: int
) -> bool:
    """Whether most selected columns lack relevance, and rank lower by variance than luck would."""
    k, ratios = len(selected), np.sort(sd_ratio[sd_ratio > 0])
    # For each, the share of the candidates whose variance is no larger.
    shares = 1 - np.searchsorted(ratios, sd_ratio[selected]) / len(ratios)
    relevant = two_sided_pvalues(correlations[selected], n - 1) * len(ratios) < 0.05
    most = k // 2 + 1
    share = np.sort(np.where(relevant, 1, shares))[most - 1]
    chance = betainc(most, k - most + 1, share)  # of so low an order statistic, among k at random
    return bool(share <= _LOW_SHARE and chance < _LEVEL)


def look_standardised(deviations: FloatArray) -> bool:
    # Two raw variances can agree to three digits by chance; many cannot.
    tolerance = 1e-3 if len(deviations) > 3 else 1e-6
    return bool(np.ptp(deviations) <= tolerance * deviations.max())
