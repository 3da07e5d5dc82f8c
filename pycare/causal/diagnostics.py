"""What the criterion assumes, and the sign that the data no longer meet it."""

import numpy as np
from scipy.special import betainc

from pycare.core.types import FloatArray, IntArray
from pycare.fdr.correlation import two_sided_pvalues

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
