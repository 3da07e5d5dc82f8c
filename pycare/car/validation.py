"""A cross-validation's options and its labelled results."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.car.crossval import Recipe, fold_losses
from pycare.car.cutoffs import Rule, RuleName
from pycare.car.diagnostics import units_doubts, warn_once_each
from pycare.car.scores import Scores
from pycare.core.errors import InputError
from pycare.core.labels import as_list
from pycare.core.options import check_count, check_intensity
from pycare.core.types import FloatArray, IntArray
from pycare.design.sample import Sample
from pycare.report.legacy import SampleResults
from pycare.report.plots import COLOURS, axes_or_new, count_axis
from pycare.report.summary import Summary
from pycare.report.tables import Table
from pycare.resampling.streams import Rng, RSeed, as_stream
from pycare.shrinkage.intensities import variance_intensity
from pycare.shrinkage.passes import compute_moments

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def prescreen_rule(prescreen: RuleName | int | None, p: int) -> Rule | None:
    if prescreen is None:
        return None
    if isinstance(prescreen, str):
        return Rule.of(prescreen)
    return Rule.of("top", k=check_count("prescreen", prescreen)).within(p)


def cross_validate(
    sample: Sample,
    scores: Scores,
    sizes: Iterable[int] | int | None,
    prescreen: RuleName | int | None,
    lambda_var: float | None,
    folds: int,
    repeats: int,
    rng: Rng,
) -> "CrossValidationResults":
    design, moments = sample.design, scores.shrunk.moments
    n, p = moments.matrix.shape
    rule = prescreen_rule(prescreen, p)
    recipe = Recipe(
        rule, scores.given_lambda, scores.diagonal, check_intensity("lambda_var", lambda_var)
    )
    tried = _checked_sizes(sizes, p if rule is None else rule.k or p)
    folds, repeats = check_count("folds", folds, 2, n), check_count("repeats", repeats)
    if n - np.ceil(n / folds) < 3:
        raise InputError(f"too few rows: {folds} folds of {n} leave fewer than 3 to train on")
    moments.check_unchanged()

    y, weights = design.endog, design.weights
    if weights is not None:
        y, weights = y[weights > 0], weights[weights > 0]
    if lambda_var != 0 and tried[-1]:
        largest = compute_moments(
            moments.matrix.take(columns=scores.order[: tried[-1]]), y, weights, pairs=False
        )
        pull = variance_intensity(largest) if lambda_var is None else lambda_var
        warn_once_each(units_doubts(design, largest, pull))
    stream = as_stream(rng)
    losses, available = fold_losses(
        moments.matrix, y, weights, recipe, tried, folds, repeats, stream
    )
    seed = rng if isinstance(rng, RSeed) else None
    return CrossValidationResults(sample, recipe, tried, losses, available, seed)


def _checked_sizes(sizes: Iterable[int] | int | None, most: int) -> IntArray:
    if sizes is None:
        spaced = np.arange(1, most + 1) if most <= 20 else np.geomspace(1, min(most, 1000), 20)
        return np.unique(np.round(spaced).astype(np.intp))
    tried = [check_count("each of sizes", size, 0, most) for size in as_list(sizes)]
    if not tried:
        raise InputError("sizes is empty")
    return np.unique(tried)


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidationResults(SampleResults):
    """Prediction error by model size, from `CARResults.cross_validate`."""

    _recipe: Recipe
    _sizes: IntArray
    _losses: FloatArray  # repeats x folds x sizes
    _available: IntArray
    _seed: RSeed | None

    @property
    def best_size(self) -> int:
        """The size with the smallest error."""
        return int(self.to_frame()["mse"].idxmin())

    @property
    def one_se_size(self) -> int:
        """The smallest size whose error is within one standard error of the best."""
        frame = self.to_frame()
        best = frame.loc[self.best_size]
        return int((frame["mse"] <= best["mse"] + best["se"]).idxmax())

    def to_frame(self) -> pd.DataFrame:
        """A row for each size: mse, se and se_r.

        `se` is the standard error within a repeat, averaged over the repeats. `se_r` is R's,
        which takes the repeats for independent and so is too small.
        """
        repeats, folds, _ = self._losses.shape
        pooled = self._losses.reshape(repeats * folds, -1)
        columns = {
            "mse": pooled.mean(axis=0),
            "se": self._losses.std(axis=1, ddof=1).mean(axis=0) / np.sqrt(folds),
            "se_r": pooled.std(axis=0, ddof=1) / np.sqrt(repeats * folds),
        }
        return pd.DataFrame(columns, pd.Index(self._sizes, name="size", copy=True))

    def summary(self) -> Summary:
        """The set-up, and the error at each size."""
        repeats, folds, _ = self._losses.shape
        prescreen = self._recipe.prescreen
        facts = self._sample.facts() | {
            "Folds x repeats": f"{folds} x {repeats}",
            "Prescreen": "none" if prescreen is None else str(prescreen),
            "Best size": self.best_size,
            "One-SE size": self.one_se_size,
        }
        notes = [
            "Each training set is ranked afresh. The error is honest only if the columns were not "
            "screened on this response beforehand; the smallest of many errors is a little low.",
            "se_r is R's standard error, too small since repeats are not independent; use se.",
        ]
        short = np.count_nonzero(self._available < self._sizes[-1])
        if short:
            notes.append(
                f"{short} of {repeats * folds} training sets had fewer than {self._sizes[-1]} "
                f"columns to offer (median {np.median(self._available):g}), and used all they had."
            )
        table = Table.of_frame(self.to_frame(), {"mse": ".5g", "se": ".3g", "se_r": ".3g"})
        return Summary("CAR Cross-Validation", facts, [table], notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The error curve with a band of one standard error, and the two suggested sizes."""
        ax, frame = axes_or_new(ax), self.to_frame()
        mse, se = frame["mse"], frame["se"]
        ax.fill_between(frame.index, mse - se, mse + se, color=COLOURS[0], alpha=0.15, linewidth=0)
        ax.plot(frame.index, mse, ".-", color=COLOURS[0], label="mean ± 1 SE")
        ax.axvline(self.best_size, color=COLOURS[1], label=f"best size: {self.best_size}")
        ax.axvline(self.one_se_size, color="0.3", ls=":", label=f"one-SE size: {self.one_se_size}")
        ax.set(xlabel="Number of predictors", ylabel="Cross-validated mean squared error")
        count_axis(ax, self._sizes)
        ax.legend(framealpha=0.9, edgecolor="none")
        return ax

    def _headline(self) -> str:
        return f"{len(self._sizes)} sizes, best {self.best_size}, one-SE {self.one_se_size}"
