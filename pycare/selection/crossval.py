"""Repeated cross-validation of a whole recipe: prescreen, rank, keep the top k, refit."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.blocks.matrix import Matrix
from pycare.core.errors import InputError, ResamplingWarning, listing, warn
from pycare.core.limits import check_resamples
from pycare.core.options import as_list, check_count
from pycare.core.progress import progress
from pycare.core.types import BoolArray, Data, FloatArray, IntArray
from pycare.design.observations import Observations
from pycare.report.labels import GivenLabels
from pycare.report.plots import COLOURS, axes_or_new, count_axis
from pycare.report.results import Estimate, Results
from pycare.report.summary import Summary
from pycare.report.tables import Table
from pycare.resampling.streams import Rng, RSeed, as_stream
from pycare.selection.cutoffs import Rule
from pycare.selection.recipe import Recipe, cluster_codes, count_clusters
from pycare.shrinkage.nuisance import Nuisance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REPEATS_OF_RULE = 20


class Fold(NamedTuple):
    is_tested: BoolArray
    best: IntArray  # the columns that the other rows rank first, as many as the largest size needs

    def predict(self, data: Observations, recipe: Recipe, sizes: IntArray) -> FloatArray:
        best = replace(data, x=Matrix(data.x.take(columns=self.best).to_numpy()))
        train, test = (best.rows(np.flatnonzero(own)) for own in (~self.is_tested, self.is_tested))
        return recipe.predict(train, test, np.minimum(sizes, len(self.best)))


@dataclass(frozen=True, eq=False)
class Validation(Estimate):
    recipe: Recipe
    sizes: IntArray
    losses: FloatArray  # measures x repeats x folds x sizes
    available: IntArray  # how many columns each training set had to offer
    seed: RSeed | None
    n_clusters: int | None
    folds: Held[list[Fold]]  # from which predictions are made again: all of them would be large

    @property
    def errors(self) -> FloatArray:
        return self.losses[0].mean(axis=(0, 1))

    @property
    def best_size(self) -> int:
        return int(self.sizes[self.errors.argmin()])


def checked_sizes(sizes: Iterable[int] | int | None, prescreen: Rule | None, p: int) -> IntArray:
    most = p if prescreen is None else prescreen.k or p
    if sizes is None:
        spaced = np.arange(1, most + 1) if most <= 20 else np.geomspace(1, min(most, 1000), 20)
        return np.unique(np.round(spaced).astype(np.intp))
    tried = [check_count("each of sizes", size, 0, most) for size in as_list(sizes)]
    if not tried:
        raise InputError("sizes is empty")
    return np.unique(tried)


def cross_validate(
    estimate: Estimate,
    recipe: Recipe,
    sizes: IntArray,
    folds: int,
    repeats: int,
    rng: Rng,
    clusters: Data,
) -> Validation:
    design, stream = estimate.design.get(), as_stream(rng)
    data, codes = design.data.of_positive_weight(), cluster_codes(design, clusters)
    n = len(data)
    folds = check_count("folds", folds, 2, n)
    floats_each = folds * (len(recipe.measures) * len(sizes) + int(sizes[-1]) + n // 8)
    repeats = check_resamples("repeats", repeats, floats_each=floats_each)
    if n - np.ceil(n / folds) < 3:
        raise InputError(f"too few rows: {folds} folds of {n} leave fewer than 3 to train on")

    resamples = recipe.folds(design, folds, codes).counts(stream, repeats * folds)
    dealt, losses, available = [], [], []
    for (counts,) in progress(resamples, "cross-validating", total=repeats * folds):
        columns, scores = recipe.rank(data.rows(np.flatnonzero(counts)))
        if scores is not None:
            columns = columns[scores.order[: np.count_nonzero(scores.varies)]]
        fold = Fold(counts == 0, columns[: sizes[-1]].copy())
        test = data.rows(np.flatnonzero(fold.is_tested))
        losses.append(recipe.losses(test, fold.predict(data, recipe, sizes)))
        dealt.append(fold)
        available.append(len(columns))
    _warn_about_folds(data, dealt, (count_clusters(codes) or n) / folds)
    return Validation(
        estimate.schema,
        estimate.design,
        recipe,
        sizes,
        losses=np.stack(losses, axis=1).reshape(-1, repeats, folds, len(sizes)),
        available=np.array(available),
        seed=rng if isinstance(rng, RSeed) else None,
        n_clusters=count_clusters(codes),
        folds=Held(dealt),
    )


def _warn_about_folds(data: Observations, folds: list[Fold], units_in_test: float) -> None:
    if data.weights is not None and np.ptp(data.weights) > 0 and units_in_test < 3:
        warn(
            "weights count only within a test set, and these hold too few rows or clusters for "
            "that: use fewer folds, or weight the errors of predictions() yourself",
            ResamplingWarning,
        )
    if (z := data.covariates) is not None:
        lacking = sum(Nuisance.of(z[~fold.is_tested], None).rank < z.shape[1] for fold in folds)
        if lacking > len(folds) / 2:
            warn(
                f"{lacking} of {len(folds)} training sets lack a level of a covariate, so its rows "
                "are adjusted as if they had another, and the error depends on the order of the "
                "levels: to test on new batches or patients, do not adjust for them",
                ResamplingWarning,
            )


def validate_sizes(estimate: Estimate, recipe: Recipe, clusters: Data = None) -> Validation:
    """For the rule "cv": the default cross-validation, seeded, with fewer folds if it must be."""
    design = estimate.design.unchecked()
    most = recipe.most_folds(design.data.of_positive_weight(), cluster_codes(design, clusters))
    sizes = checked_sizes(None, recipe.prescreen, design.data.x.shape[1])
    folds = min(max(most, 2), 5)
    return cross_validate(estimate, recipe, sizes, folds, _REPEATS_OF_RULE, 0, clusters)


class CrossValidationResults(Results[Validation]):
    """Prediction error by model size, from the `cross_validate` of CAR or CAT."""

    @property
    def best_size(self) -> int:
        """The size with the smallest error."""
        return self._estimate.best_size

    @property
    def one_se_size(self) -> int:
        """The smallest size whose error is within one standard error of the best."""
        error, se = self._curve()
        near_best = error <= error.min() + se[error.argmin()]
        return int(self._estimate.sizes[near_best][0])

    def predictions(self, size: int | None = None) -> pd.DataFrame:
        """What each row was predicted to be while it was left out, as for a ROC curve.

        Parameters
        ----------
        size
            One of the sizes that were tried; by default `best_size`.

        Returns
        -------
        DataFrame
            Indexed by repeat and row, with the columns fold, observed and predicted. CAT adds the
            probability of each class, such as proba.setosa. Rows of weight 0 take no part.
        """
        record = self._estimate
        size = self.best_size if size is None else check_count("size", size, 0)
        if size not in record.sizes:
            raise InputError(f"size {size} was not tried, only {listing(record.sizes, most=20)}")
        data, folds = record.design.get().data.of_positive_weight(), record.folds.unchecked()
        n_folds, frames = record.losses.shape[2], {}
        for repeat in range(len(folds) // n_folds):
            own = folds[repeat * n_folds : (repeat + 1) * n_folds]
            by_fold = [fold.predict(data, record.recipe, np.array([size]))[:, 0] for fold in own]
            numbers, rows = np.nonzero([fold.is_tested for fold in own])
            order = np.argsort(rows)
            frame = record.recipe.tabulate(record.schema, data, np.concatenate(by_fold)[order])
            frame.insert(0, "fold", numbers[order])
            frames[repeat] = frame.set_axis(data.x.index)
        return pd.concat(frames, names=["repeat"])

    def to_frame(self) -> pd.DataFrame:
        """A row for each size: mse, se and se_r for CAR; error, se and four more figures for CAT.

        `se` is the standard error within a repeat, averaged over the repeats. `se_r` is R's,
        which takes the repeats for independent and so is too small. CAT's balanced_error, brier,
        auc and log_loss are each followed by their own standard error.
        """
        record, (error, se) = self._estimate, self._curve()
        first, *others = record.recipe.measures
        columns = {first: error, "se": se}
        if record.recipe.has_folds_of_r:
            pooled = record.losses[0].reshape(-1, len(record.sizes))
            columns["se_r"] = pooled.std(0, ddof=1) / np.sqrt(len(pooled))
        for position, name in enumerate(others, 1):
            columns[name], columns[f"{name}_se"] = self._curve(position)
        return pd.DataFrame(columns, pd.Index(record.sizes, name="size", copy=True))

    def summary(self, *, labels: GivenLabels = None, digits: int | None = None) -> Summary:
        """The set-up, and the error at each size.

        Parameters
        ----------
        labels
            The text to show for the response, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
        """
        record = self._estimate
        (repeats, folds), prescreen = record.losses.shape[1:3], record.recipe.prescreen
        facts = record.schema.facts() | {
            "Folds x repeats": f"{folds} x {repeats}",
            "Clusters": record.n_clusters or "none",
            "Prescreen": "none" if prescreen is None else str(prescreen),
            "Best size": self.best_size,
            "One-SE size": self.one_se_size,
        }
        notes = [
            "Each training set is ranked afresh. The error is honest only if the columns were not "
            "screened on this response beforehand; the smallest of many errors is a little low.",
            *record.schema.notes_on_covariates,
        ]
        if record.schema.covariates is not None:
            notes.append(
                "What the covariates alone tell of the response lowers the error too, so where "
                "they are related to it, even columns of pure noise seem to predict."
            )
        if record.recipe.has_folds_of_r:
            notes.append(
                "se_r is R's standard error, too small since repeats are not independent; use se."
            )
        first, *others = measures = record.recipe.measures
        if others:
            meanings = "; ".join(f"{name} is the {measures[name]}" for name in others)
            notes.append(f"The sizes are chosen by the {measures[first]}; {meanings}.")
        short = np.count_nonzero(record.available < record.sizes[-1])
        if short:
            notes.append(
                f"{short} of {repeats * folds} training sets had fewer than {record.sizes[-1]} "
                f"columns to offer (median {np.median(record.available):g}), and used all they had."
            )
        frame = self.to_frame()
        table = Table.of_frame(frame, dict.fromkeys(frame.columns, ".3g") | {"mse": ".5g"})
        summary = Summary(f"{record.recipe.method} Cross-Validation", facts, [table], notes)
        return self._presented(summary, labels, digits)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The error curve with a band of one standard error, and the two suggested sizes.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ax, sizes, (error, se) = axes_or_new(ax), self._estimate.sizes, self._curve()
        meaning, *_ = self._estimate.recipe.measures.values()
        ax.fill_between(sizes, error - se, error + se, color=COLOURS[0], alpha=0.15, linewidth=0)
        ax.plot(sizes, error, ".-", color=COLOURS[0], label="mean ± 1 SE")
        ax.axvline(self.best_size, color=COLOURS[1], label=f"best size: {self.best_size}")
        ax.axvline(self.one_se_size, color="0.3", ls=":", label=f"one-SE size: {self.one_se_size}")
        ax.set(xlabel="Number of predictors", ylabel=f"Cross-validated {meaning}")
        count_axis(ax, sizes)
        ax.legend(framealpha=0.9, edgecolor="none")
        return ax

    def _curve(self, measure: int = 0) -> tuple[FloatArray, FloatArray]:
        """The mean of a loss at each size, and its standard error within a repeat."""
        losses = self._estimate.losses[measure]
        within_repeat = losses.std(axis=1, ddof=1) / np.sqrt(losses.shape[1])
        return losses.mean(axis=(0, 1)), within_repeat.mean(axis=0)

    def _headline(self) -> str:
        count = len(self._estimate.sizes)
        return f"{count} sizes, best {self.best_size}, one-SE {self.one_se_size}"
