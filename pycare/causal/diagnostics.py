"""What the criterion assumes, and the sign that the data no longer meet it."""

import numpy as np

from pycare.core.types import FloatArray

EQUAL_NOISE = (
    "C assumes that all variables have noise of about equal variance, in the units given. Unequal "
    "noise, or a change of one variable's units, can reverse its sign."
)
STANDARDISED = (
    "the variables have equal variances, as if standardised, which destroys the causal criterion: "
    "use the data in their original, common units"
)


def look_standardised(deviations: FloatArray) -> bool:
    # Two raw variances can agree to three digits by chance; many cannot.
    tolerance = 1e-3 if len(deviations) > 3 else 1e-6
    return bool(np.ptp(deviations) <= tolerance * deviations.max())
