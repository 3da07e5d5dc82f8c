"""How often a Relevance-Causal selection picks each column in subsamples."""

import numpy as np

from pycare.causal.estimate import RCEstimate
from pycare.causal.forward import select_forward
from pycare.causal.relevance import Candidates
from pycare.core.errors import InputError
from pycare.core.progress import progress
from pycare.core.types import FloatArray
from pycare.resampling.schemes import Subsamples
from pycare.resampling.streams import Stream


def selection_frequency(
    estimate: RCEstimate, n_resamples: int, fraction: float, stream: Stream
) -> FloatArray:
    design, k = estimate.sample.design, len(estimate.path.steps)
    x, y = design.exog.to_numpy(), design.endog
    if estimate.fingerprint is not None:
        estimate.fingerprint.check()
    size = round(len(y) * fraction)
    if size < k + 2:
        raise InputError(
            f"subsamples of {size} rows are too few to select {k} columns: raise fraction, or "
            "lower k"
        )
    counts = np.zeros(x.shape[1])
    subsamples = Subsamples(len(y), size).counts(stream, n_resamples)
    for _ in progress(range(n_resamples), "subsampling"):
        rows = np.flatnonzero(next(subsamples))
        if np.ptp(y[rows]) > 0:
            path = select_forward(Candidates.of(x[rows], y[rows]), estimate.settings)
            counts[path.columns] += 1
    return counts / n_resamples
