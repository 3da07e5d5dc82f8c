"""CAT fits and classifiers: their checks, their warnings and their records."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, get_args

import numpy as np

from pycare.blocks.held import Held
from pycare.blocks.threads import cores_kept_for_passes
from pycare.cat.discriminant import Discriminant, Shrinkage, Within, discriminant, indicators
from pycare.cat.scores import ClassScores, RankingName, cat_scores
from pycare.core.errors import ConstantColumnWarning, InputError, RankWarning, listing
from pycare.core.options import check_choice
from pycare.core.progress import progress
from pycare.core.types import FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.observations import Observations
from pycare.report.results import Estimate
from pycare.resampling.schemes import Scheme, StratifiedFolds, StratifiedSubsamples
from pycare.resampling.streams import Stream
from pycare.selection.recipe import Ranked, Recipe
from pycare.shrinkage.diagnostics import column_warnings, units_warnings, warn_once_each
from pycare.shrinkage.moments import Moments

_MANY_CLASSES = 10
N_PERMUTATIONS = 19  # each costs as much as the labels themselves; the threshold is their largest


@dataclass(frozen=True, eq=False)
class Classifier(Estimate):
    shrinkage: Shrinkage
    columns: IntArray
    model: Discriminant


def fit_class_scores(
    design: Design, shrinkage: Shrinkage, ranking: RankingName
) -> Ranked[ClassScores]:
    check_choice("ranking", ranking, get_args(RankingName))
    data = design.data
    with cores_kept_for_passes(data.x.shape):
        scores = ClassScores.of(data, checked_within(data, shrinkage), shrinkage, ranking)
    if not scores.varies.any():
        raise InputError("every column is constant", reason="constant_column")
    return Ranked.of(design, scores)


def fit_classifier(design: Design, columns: IntArray, shrinkage: Shrinkage) -> Classifier:
    data = design.data.columns(columns)
    if not len(columns):
        return Classifier(
            design.schema, Held(design), shrinkage, columns, discriminant(data, shrinkage)
        )
    within = checked_within(data, shrinkage)
    held = Held(design, (within.whitener.moments.fingerprint,))
    return Classifier(
        design.predicting_from(columns), held, shrinkage, columns, Discriminant.of(within)
    )


def checked_classes(design: Design) -> Design:
    """The same design, unless its labels are really a measurement."""
    labels, counts = design.schema.classes, np.bincount(design.data.y.astype(np.intp))
    if labels.inferred_type in ("integer", "floating", "mixed-integer-float"):
        are_whole = bool((labels.to_numpy(np.float64) % 1 == 0).all())
        are_many = len(labels) > min(_MANY_CLASSES, design.nobs / 2)
        if are_many and (counts.min() == 1 or not are_whole):
            raise InputError(
                f"the response {listing([design.schema.endog_name])} has {len(labels)} different "
                f"numbers in {design.nobs} rows, so it looks like a measurement: use CAR, or pass "
                "it as text if these are classes"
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
    warnings = column_warnings(moments, within.whitener.rank)
    warnings = [warning for warning in warnings if isinstance(warning, RankWarning)]
    if not within.varies.all():
        names = listing(data.x.take(columns=np.flatnonzero(~within.varies)).names)
        warnings.append(ConstantColumnWarning(f"constant columns are left out, and get 0: {names}"))
    if _differ_in_scale(moments):
        warnings += units_warnings(None, moments, within.lambda_var)
    warn_once_each(warnings)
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

    def fit(self, design: Design) -> Ranked[ClassScores]:
        return fit_class_scores(design, self.shrinkage, self.ranking)

    def folds(self, design: Design, count: int) -> Scheme:
        codes = design.data.y.astype(np.intp)
        sizes = np.bincount(codes)
        if sizes.min() < count:
            smallest = listing([design.schema.classes[int(sizes.argmin())]])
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

    def with_permutations(self, data: Observations, stream: Stream) -> Iterable[Observations]:
        yield data
        for _ in progress(range(N_PERMUTATIONS), "permuting"):
            yield replace(data, y=data.y[stream.permutation(len(data))])

    def subsamples(self, data: Observations, size: int) -> Scheme:
        return StratifiedSubsamples(data.y.astype(np.intp), size / len(data))

    def strengths(self, data: Observations) -> FloatArray:
        return cat_scores(data, self.shrinkage, self.ranking).importance[None]
