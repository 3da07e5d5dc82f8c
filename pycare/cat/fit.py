"""CAT fits and classifiers: their checks, their warnings and their records."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, get_args

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.blocks.threads import cores_kept_for_passes
from pycare.cat.discriminant import (
    Discriminant,
    Shrinkage,
    Within,
    class_directions,
    count_contrasts,
    discriminants,
    indicators,
)
from pycare.cat.scores import ClassScores, RankingName, cat_scores
from pycare.core.errors import InputError, listing
from pycare.core.options import check_choice
from pycare.core.progress import progress
from pycare.core.types import EPS, FloatArray, IntArray
from pycare.design.design import EXPLAINED, Design
from pycare.design.observations import Observations
from pycare.design.schema import Schema
from pycare.report.results import Estimate
from pycare.resampling.schemes import (
    ClusterSplits,
    Permutations,
    Scheme,
    StratifiedFolds,
    StratifiedSubsamples,
    rows_by_cluster_and_class,
)
from pycare.resampling.streams import Stream
from pycare.selection.recipe import Ranked, Recipe
from pycare.shrinkage.diagnostics import (
    constant_warnings,
    rank_warnings,
    units_warnings,
    warn_once_each,
)
from pycare.shrinkage.moments import Moments, Rows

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
    data = design.data.of_positive_weight()
    _check_comparable(design)
    with cores_kept_for_passes(data.x.shape):
        scores = ClassScores.of(data, checked_within(data, shrinkage), shrinkage, ranking)
    if not scores.varies.any():
        raise InputError("every column is constant", reason="constant_column")
    return Ranked.of(design, scores)


def fit_classifier(design: Design, columns: IntArray, shrinkage: Shrinkage) -> Classifier:
    data = design.data.of_positive_weight().columns(columns)
    if not len(columns):
        priors = Discriminant.of_no_columns(data, shrinkage)
        return Classifier(design.schema, Held(design), shrinkage, columns, priors)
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


def _check_comparable(design: Design) -> None:
    """Refuse a class without weight, and covariates that leave nothing of a difference."""
    data, labels = design.data.of_positive_weight(), design.schema.classes
    weightless = np.bincount(data.y.astype(np.intp), minlength=len(labels)) == 0
    if weightless.any():
        message = f"every row of class {listing(labels[weightless])} has weight 0: drop these rows"
        raise InputError(message, argument="weights")
    z, schema = data.covariates, design.schema.covariates
    if z is None or schema is None or count_contrasts(data) == len(labels) - 1:
        return
    culprits = list(schema.terms)
    for term in schema.terms[::-1]:
        others = [j for each in culprits if each is not term for j in each.columns]
        if count_contrasts(replace(data, covariates=z[:, others])) < len(labels) - 1:
            culprits.remove(term)
    apart = np.abs(class_directions(data)).max(axis=0) < np.sqrt(EXPLAINED)
    which = f"class {listing(labels[apart])}" if apart.any() else "some of the classes"
    raise InputError(
        f"covariate {listing(term.name for term in culprits)} is confounded with the classes: it "
        f"tells which rows are of {which}, so its effect cannot be told from theirs. Compare only "
        "classes that share its values, or merge its levels",
        argument="covariates",
    )


def checked_within(data: Observations, shrinkage: Shrinkage) -> Within:
    """With an error or a warning for whatever in the columns spoils the estimates."""
    within = Within.of(data, shrinkage)
    moments, is_adjusted = within.whitener.moments, data.covariates is not None
    if within.separates.any():
        names = listing(data.x.take(columns=np.flatnonzero(within.separates)).names)
        raise InputError(
            f"column {names} is constant within every class but differs between them, so it "
            "separates the classes and its score is infinite: drop it to rank the other columns"
        )
    warnings = rank_warnings(moments, within.whitener.rank)
    warnings += constant_warnings(data.x, within.varies, is_adjusted)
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
        "auc": "area under the ROC curve of a test set (of many classes, each against the rest)",
        "log_loss": "mean of minus the log probability of the true class",
    }
    has_folds_of_r: ClassVar = False

    shrinkage: Shrinkage
    ranking: RankingName

    def fit(self, design: Design) -> Ranked[ClassScores]:
        return fit_class_scores(design, self.shrinkage, self.ranking)

    def most_folds(self, data: Observations, clusters: IntArray | None) -> int:
        return int(_units_by_class(data, clusters).min())

    def folds(self, design: Design, count: int, clusters: IntArray | None) -> Scheme:
        data = design.data.of_positive_weight()
        codes, sizes = data.y.astype(np.intp), _units_by_class(data, clusters)
        if sizes.min() < count:
            smallest = listing([design.schema.classes[int(sizes.argmin())]])
            remedy = f"pass folds={sizes.min()}" if sizes.min() > 1 else "leave that class out"
            raise InputError(
                f"each of {count} folds needs a {'row' if clusters is None else 'cluster'} of "
                f"every class, but class {smallest} has {sizes.min()}: {remedy}"
            )
        if clusters is None:
            return StratifiedFolds(codes, count)
        return ClusterSplits.folds(clusters, codes, count)

    def score(self, data: Observations, *, marginal: bool) -> ClassScores:
        shrinkage = replace(self.shrinkage, diagonal=True) if marginal else self.shrinkage
        return cat_scores(data, shrinkage, self.ranking)

    def predict(self, train: Observations, test: Observations, sizes: IntArray) -> FloatArray:
        distinct, places = np.unique(sizes, return_inverse=True)
        models = discriminants(train, self.shrinkage, distinct.tolist())
        posteriors = [
            model.posterior(test.columns(np.arange(len(model.centre)))) for model in models
        ]
        return np.stack(posteriors, axis=1)[:, places]

    def losses(self, test: Observations, predicted: FloatArray) -> FloatArray:
        truth, w = indicators(test.y), Rows.normalised(len(test), test.weights)
        wrong = predicted.argmax(axis=2) != test.y[:, None]
        balanced = truth @ (1 / (w @ truth)) * w / truth.shape[1]
        brier = np.square(predicted - truth[:, None]).sum(axis=2)
        # As in scikit-learn, a probability that has rounded to 0 costs a finite amount.
        log_loss = -np.log(np.maximum((predicted * truth[:, None]).sum(axis=2), EPS))
        scored = [1] if truth.shape[1] == 2 else range(truth.shape[1])
        areas = [[_auc(p, truth[:, k], w) for p in predicted[:, :, k].T] for k in scored]
        return np.array([w @ wrong, balanced @ wrong, w @ brier, np.mean(areas, 0), w @ log_loss])

    def tabulate(self, schema: Schema, rows: Observations, predicted: FloatArray) -> pd.DataFrame:
        labels = schema.classes
        columns = {"observed": labels[rows.y.astype(np.intp)]}
        columns["predicted"] = labels[predicted.argmax(axis=1)]
        probabilities = pd.DataFrame(predicted, columns=[f"proba.{label}" for label in labels])
        return pd.DataFrame(columns).join(probabilities)

    def with_permutations(
        self, data: Observations, permutations: Permutations, stream: Stream
    ) -> Iterable[Observations]:
        yield data
        for _ in progress(range(N_PERMUTATIONS), "permuting"):
            yield replace(data, y=data.y[permutations.draw(stream)])

    def subsamples(self, data: Observations, size: int, clusters: IntArray | None) -> Scheme:
        codes, share = data.y.astype(np.intp), size / len(data)
        if clusters is None:
            return StratifiedSubsamples(codes, share)
        return ClusterSplits.subsamples(clusters, codes, share)

    def strengths(self, data: Observations) -> FloatArray:
        return cat_scores(data, self.shrinkage, self.ranking).importance[None]


def _units_by_class(data: Observations, clusters: IntArray | None) -> IntArray:
    """How many rows, or how many clusters, hold each class."""
    units = np.arange(len(data)) if clusters is None else clusters
    return np.count_nonzero(rows_by_cluster_and_class(units, data.y.astype(np.intp)), axis=0)


def _auc(probability: FloatArray, is_member: FloatArray, w: FloatArray) -> float:
    """The chance that a member has a higher probability than another row; a tie counts half."""
    _, rank = np.unique(probability, return_inverse=True)
    members, others = np.bincount(rank, w * is_member), np.bincount(rank, w * (1 - is_member))
    return float(members @ (np.cumsum(others) - others / 2) / (members.sum() * others.sum()))
