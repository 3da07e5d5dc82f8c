"""The stability of CAT ranks in subsamples that keep the classes' shares."""

from dataclasses import replace

import numpy as np

from pycare.cat.estimates import CATEstimate
from pycare.cat.scores import cat_scores
from pycare.core.progress import progress
from pycare.core.types import FloatArray
from pycare.resampling.stratified import StratifiedSubsamples
from pycare.resampling.streams import Stream
from pycare.selection.stability import Stability, checked_top, subsample_size, top_frequencies
from pycare.shrinkage.observations import Observations

N_PERMUTATIONS = 19  # each costs as much as the labels themselves; the threshold is their largest


def cat_stability(
    estimate: CATEstimate, k: int | None, n_resamples: int, fraction: float, stream: Stream
) -> Stability:
    scores = estimate.scores
    data = scores.unchanged_data()
    k, share = checked_top(k, data.x.shape[1]), subsample_size(data, fraction) / len(data.y)

    def strengths(subsample: Observations) -> FloatArray:
        return cat_scores(subsample, scores.shrinkage, scores.ranking).importance[None]

    def frequency(labels: FloatArray) -> FloatArray:
        # Permuted labels are treated as the real ones are, so they get strata of their own.
        scheme = StratifiedSubsamples(labels.astype(np.intp), share)
        relabelled = replace(data, y=labels)
        return top_frequencies(relabelled, strengths, scheme, k, n_resamples, stream)[0]

    observed = frequency(data.y)
    permutations = progress(range(N_PERMUTATIONS), "permuting")
    in_noise = [frequency(data.y[stream.permutation(len(data.y))]).max() for _ in permutations]
    return Stability(estimate.sample, "CAT", k, n_resamples, observed, np.array(in_noise))
