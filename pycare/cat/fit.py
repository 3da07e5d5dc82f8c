"""CAT fits and classifiers: their checks, their warnings and their records."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self, get_args

import numpy as np

from pycare.blocks.fingerprint import Fingerprint
from pycare.blocks.threads import cores_kept_for_passes
from pycare.cat.discriminant import Discriminant, Shrinkage, Within, discriminant, indicators
from pycare.cat.scores import ClassScores, RankingName, cat_scores
from pycare.core.errors import ConstantColumnWarning, InputError, RankWarning, listing
from pycare.core.options import check_choice
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.sample import Sample, SampleEstimate
from pycare.resampling.schemes import Scheme, StratifiedFolds, StratifiedSubsamples
from pycare.resampling.streams import Stream
from pycare.selection.crossval import Recipe
from pycare.selection.stability import Stability, checked_top, subsample_size, top_frequencies
from pycare.shrinkage.diagnostics import column_doubts, units_doubts, warn_once_each
from pycare.shrinkage.moments import Moments
from pycare.shrinkage.observations import Observations

_MANY_CLASSES = 10
N_PERMUTATIONS = 19  # each costs as much as the labels themselves; the threshold is their largest


@dataclass(frozen=True, eq=False)
class CATEstimate(SampleEstimate):
    scores: ClassScores

    def without_data(self) -> Self:
        return replace(super().without_data(), scores=self.scores.without_data())


@dataclass(frozen=True, eq=False)
class Classifier(SampleEstimate):
    shrinkage: Shrinkage
    columns: IntArray
    model: Discriminant
    fingerprint: Fingerprint | None

    def without_data(self) -> Self:
        return replace(super().without_data(), fingerprint=None)


def fit_class_scores(design: Design, shrinkage: Shrinkage, ranking: RankingName) -> CATEstimate:
    check_choice("ranking", ranking, get_args(RankingName))
    data = Observations.of(design)
    with cores_kept_for_passes(data.x.shape):
        scores = ClassScores.of(data, checked_within(data, shrinkage), shrinkage, ranking)
    if not scores.varies.any():
        raise InputError("every column is constant", reason="constant_column")
    return CATEstimate(Sample.of(design), scores)


def fit_classifier(sample: Sample, columns: IntArray, shrinkage: Shrinkage) -> Classifier:
    data = Observations.of(sample.design)
    if not np.array_equal(columns, np.arange(data.x.shape[1])):
        data = data.columns(columns)
    if not len(columns):
        return Classifier(sample, shrinkage, columns, discriminant(data, shrinkage), None)
    within = checked_within(data, shrinkage)
    fingerprint = within.whitener.moments.fingerprint
    return Classifier(sample, shrinkage, columns, Discriminant.of(within), fingerprint)


def checked_classes(design: Design) -> Design:
    """The same design, unless its labels are really a measurement."""
    labels, counts = Sample.of(design).classes, np.bincount(design.endog.astype(np.intp))
    if labels.inferred_type in ("integer", "floating", "mixed-integer-float"):
        are_whole = bool((labels.to_numpy(np.float64) % 1 == 0).all())
        are_many = len(labels) > min(_MANY_CLASSES, design.nobs / 2)
        if are_many and (counts.min() == 1 or not are_whole):
            raise InputError(
                f"the response {listing([design.endog_name])} has {len(labels)} different numbers "
                f"in {design.nobs} rows, so it looks like a measurement: use CAR, or pass it as "
                "text if these are classes"
            )
    return design


def checked_within(data: Observations, shrinkage: Shrinkage) -> Within:
    """With an error or a warning for whatever in the columns spoils the estimates."""
    within = Within.of(data, shrinkage)
    moments = within.whitener.moments
    if within.separates.any():
        names = listing(data.x.take(columns=np.flatnonzero(within.separates)).names)
        raise InputError(
            f"column {names} is constant within every class but differs between them, so it "
            "separates the classes and its score is infinite: drop it to rank the other columns"
        )
    doubts = column_doubts(moments, within.whitener.rank)
    doubts = [doubt for doubt in doubts if isinstance(doubt, RankWarning)]
    if not within.varies.all():
        names = listing(data.x.take(columns=np.flatnonzero(~within.varies)).names)
        doubts.append(ConstantColumnWarning(f"constant columns are left out, and get 0: {names}"))
    if _differ_in_scale(moments):
        doubts += units_doubts(None, moments, within.lambda_var)
    warn_once_each(doubts)
    return within


def _differ_in_scale(moments: Moments) -> bool:
    """Whether a variance is further from the median than a factor of 2 and chance can take it."""
    log_variances = 2 * np.log(moments.scaling.scale[moments.scaling.varies])
    if len(log_variances) < 2:
        return False
    by_chance = np.sqrt(2 / moments.rows.dof) * np.sqrt(2 * np.log(len(log_variances)))
    return bool(np.abs(log_variances - np.median(log_variances)).max() > np.log(2) + by_chance)


@dataclass(frozen=True)
class CATRecipe(Recipe):
    method: ClassVar = "CAT"
    measures: ClassVar = {
        "error": "error rate",
        "balanced_error": "mean of the classes' error rates",
        "brier": "squared error of the probabilities, summed over the classes",
    }
    has_folds_of_r: ClassVar = False

    shrinkage: Shrinkage
    ranking: RankingName

    def folds(self, sample: Sample, count: int) -> Scheme:
        codes = sample.design.endog.astype(np.intp)
        sizes = np.bincount(codes)
        if sizes.min() < count:
            smallest = listing([sample.classes[int(sizes.argmin())]])
            remedy = f"pass folds={sizes.min()}" if sizes.min() > 1 else "leave that class out"
            raise InputError(
                f"each of {count} folds needs a row of every class, but class {smallest} has "
                f"{sizes.min()}: {remedy}"
            )
        return StratifiedFolds(codes, count)

    def score(self, data: Observations, *, marginal: bool) -> ClassScores:
        shrinkage = replace(self.shrinkage, diagonal=True) if marginal else self.shrinkage
        return cat_scores(data, shrinkage, self.ranking)

    def losses(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        truth, by_size = indicators(test.y), {}
        for size in np.unique(sizes):
            first = np.arange(size)
            model = discriminant(train.columns(first), self.shrinkage)
            posterior = model.posterior(test.x.take(columns=first))
            wrong = posterior.argmax(axis=1) != test.y
            by_class = wrong @ truth / truth.sum(axis=0)
            brier = np.square(posterior - truth).sum(axis=1)
            by_size[size] = [wrong.mean(), by_class.mean(), brier.mean()]
        return np.transpose([by_size[size] for size in sizes])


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
