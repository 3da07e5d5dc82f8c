"""The stability of CAR ranks in subsamples."""

from dataclasses import replace

import numpy as np

from pycare.car.estimates import CAREstimate
from pycare.car.many import many_scores
from pycare.core.types import FloatArray
from pycare.resampling.schemes import Subsamples
from pycare.resampling.streams import Stream
from pycare.selection.stability import Stability, stability, subsample_size
from pycare.shrinkage.observations import Observations

N_PERMUTATIONS = 39  # the threshold is then the second largest of their frequencies


def car_stability(
    estimate: CAREstimate, k: int | None, n_resamples: int, fraction: float, stream: Stream
) -> Stability:
    scores, data = estimate.scores, Observations.of(estimate.sample.design)
    scores.whitener.moments.fingerprint.check()
    scheme = Subsamples(len(data.y), subsample_size(data, fraction))
    # What the covariates leave of the response is exchangeable once precisions are taken out.
    root = np.sqrt(scores.whitener.moments.rows.w)
    residuals = scores.response * root
    permuted = [residuals[stream.permutation(len(root))] / root for _ in range(N_PERMUTATIONS)]

    def strengths(subsample: Observations) -> FloatArray:
        return np.abs(many_scores(subsample, scores.settings).directions.T)

    data = replace(data, y=np.column_stack([scores.response, *permuted]))
    return stability(estimate.sample, "CAR", data, strengths, scheme, k, n_resamples, stream)
