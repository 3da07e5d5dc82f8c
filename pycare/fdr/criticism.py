"""Higher criticism (Donoho and Jin 2008)."""

import numpy as np

from pycare.core.types import FloatArray


def criticism_scores(p: FloatArray) -> FloatArray:
    share = np.searchsorted(np.sort(p), p, side="right") / len(p)
    variance = share * (1 - share) / len(p)
    positive = variance[variance > 0]
    # The largest p-value has no variance; if all are tied, none has.
    variance[variance == 0] = positive.min() if len(positive) else np.inf
    return np.abs(share - p) / np.sqrt(variance)


def criticism_threshold(p: FloatArray, alpha0: float) -> float:
    """The p-value with the highest score among the smallest share `alpha0` of them."""
    ordered = np.sort(p)
    searched = max(int(np.ceil(alpha0 * len(p))), 1)
    return float(ordered[criticism_scores(ordered)[:searched].argmax()])
