"""Labelled CAT scores, and the selections and classifiers that follow from them."""

from collections.abc import Iterable
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pycare.cat.discriminant import Discriminant, Shrinkage
from pycare.cat.fit import CATRecipe, Classifier, fit_classifier
from pycare.cat.scores import ClassScores
from pycare.core.errors import listing
from pycare.core.options import INTERCEPT, check_count
from pycare.core.types import Data
from pycare.design.schema import Schema
from pycare.fdr.mixture import adjusted_pvalues
from pycare.fdr.results import FdrResults, labelled_rates
from pycare.report.labels import GivenLabels, Labeller
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows, plain
from pycare.report.results import Results, estimate_of
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.resampling.intervals import IntervalMethod
from pycare.resampling.streams import Rng
from pycare.segments.grid import Figures, figures_of
from pycare.selection.crossval import CrossValidationResults
from pycare.selection.cutoffs import RuleName
from pycare.selection.recipe import Ranked
from pycare.selection.results import PRECISION_WEIGHTS, RankedResults, SelectionResults
from pycare.selection.stability import StabilityResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEADINGS = {"pvalue": "p-value", "pvalue_adj": "adj. p-value"}


class ClassifierResults(Results[Classifier]):
    """What a refit and R's ``sda`` share; they differ in what `predict` returns."""

    @property
    def regularization(self) -> pd.Series:
        """The intensities lambda, lambda_var and lambda_freqs."""
        model = self._estimate.model
        values = [model.lambda_, model.lambda_var, model.classes.lambda_freqs]
        return pd.Series(values, ["lambda", "lambda_var", "lambda_freqs"], name="regularization")

    @property
    def freqs(self) -> pd.Series:
        """The shrunk frequencies of the classes, which are their prior probabilities."""
        freqs = self._estimate.model.classes.freqs
        return pd.Series(freqs, self._estimate.schema.classes, name="freqs", copy=True)

    @property
    def alpha(self) -> pd.Series:
        """The intercept of each class's discriminant function."""
        return self.to_frame().iloc[0].rename("alpha")

    @property
    def beta(self) -> pd.DataFrame:
        """The slopes, classes x (columns, covariates), in the posterior softmax(alpha + beta x)."""
        return self.to_frame().iloc[1:].T

    def predict_proba(self, exog: Data, *, covariates: Data = None) -> pd.DataFrame:
        """The posterior probability of each class for new rows.

        Parameters
        ----------
        exog
            The new rows. Columns are matched by name, and only the model's are read.
        covariates
            Their covariates, if the fit has any and `exog` does not hold them.

        Returns
        -------
        DataFrame
            Rows x classes.
        """
        record = self._estimate
        new = record.schema.read(exog, record.columns, covariates)
        return pd.DataFrame(record.model.posterior(new), new.x.index, record.schema.classes)

    def to_frame(self) -> pd.DataFrame:
        """The intercepts and the slopes, any covariates' last, with a column for each class."""
        schema, model = self._estimate.schema, self._estimate.model
        names = [INTERCEPT, *schema.take(self._estimate.columns)]
        names += [] if schema.covariates is None else schema.covariates.names.tolist()
        values = np.vstack([model.intercepts, model.slopes, model.covariate_slopes])
        return pd.DataFrame(values, names, schema.classes)

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The intensities and the discriminant functions.

        Parameters
        ----------
        top
            How many coefficients to list; None for all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
        """
        record = self._estimate
        facts = record.schema.facts() | {"No. predictors": len(record.columns)}
        table, notes = leading_rows(self.to_frame().rename(columns=str), top, "coefficients")
        if len(record.columns):
            facts |= shrinkage_facts(record.shrinkage, record.model)
        else:
            notes.append("With no predictors, every row gets the most frequent class.")
        if record.schema.covariates is not None:
            notes.append("The covariates come last. They only take their part out of the columns.")
        notes += [
            *record.schema.notes_on_covariates,
            class_sizes(record.schema, record.model),
            "A row goes to the class whose function is largest. The error on the fitted rows is "
            "optimistic; CAT's cross_validate() gives an honest one.",
            "The posterior probabilities are overconfident if the columns were selected from many: "
            "calibrate them, as with scikit-learn's CalibratedClassifierCV, before reading them as "
            "risks.",
        ]
        tables = [Table.of_frame(table, dict.fromkeys(table.columns, ".5g"))]
        summary = Summary("Shrinkage Discriminant Analysis", facts, tables, notes)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
    ) -> "Axes":
        """The largest slopes, each times its column's standard deviation within the classes.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many columns to draw; None for all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        deviations = self._estimate.model.deviations
        slopes = self.beta.T.iloc[: len(deviations)] * deviations[:, None]
        order = np.argsort(-np.ptp(slopes.to_numpy(), axis=1), kind="stable")
        return class_dots(
            slopes.iloc[order], ax, top, "Standardised coefficient", self._labeller(labels)
        )

    def _most_probable(self, posterior: pd.DataFrame) -> pd.Series:
        labels = posterior.columns[posterior.to_numpy().argmax(axis=1)]
        return pd.Series(labels, posterior.index, name=self._estimate.schema.endog_name)

    def _headline(self) -> str:
        return f"{len(self.freqs)} classes, {len(self._estimate.columns)} columns"


class DiscriminantResults(ClassifierResults):
    """A classifier on the selected columns, from `CATSelection.refit`."""

    def predict(self, exog: Data, *, covariates: Data = None) -> pd.Series:
        """The most probable class of new rows.

        Parameters
        ----------
        exog, covariates
            As for `predict_proba`.

        Returns
        -------
        Series
            A label for each row.
        """
        return self._most_probable(self.predict_proba(exog, covariates=covariates))


class CATSelection(SelectionResults[ClassScores]):
    """The outcome of `CATResults.select`. It may be empty."""

    def refit(self) -> DiscriminantResults:
        """A discriminant analysis of the kept columns.

        Intensities that were given for the scores hold here too; the others are estimated afresh.

        Returns
        -------
        DiscriminantResults
        """
        selected, kept = self._estimate, self._estimate.cut.kept
        design = selected.design.get(kept)
        return DiscriminantResults(fit_classifier(design, kept, selected.scores.shrinkage))


class CATResults(RankedResults[ClassScores]):
    """CAT scores, from `CAT.fit` or `catscore`.

    Series are in column order. As with R's matrix, ``np.asarray(cat)`` gives the scores.
    """

    @property
    def scores(self) -> pd.DataFrame:
        """The signed score of each class against the pooled mean, columns x classes."""
        schema = self._schema
        return pd.DataFrame(self._scores.values, schema.names, schema.classes, copy=True)

    @property
    def importance(self) -> pd.Series:
        """Each column's squared scores, combined as `ranking` asked."""
        return self._labelled(self._scores.importance, "importance")

    @property
    def pvalues(self) -> pd.Series:
        """p-values for no difference between the classes. First use reads X again."""
        return self._labelled(self._scores.pvalues, "pvalue")

    @property
    def freqs(self) -> pd.Series:
        """The shrunk frequencies of the classes."""
        return pd.Series(self._scores.classes.freqs, self._schema.classes, name="freqs", copy=True)

    @property
    def lambda_(self) -> float:
        """The shrinkage intensity of the correlations; 1 for diagonal scores."""
        return self._scores.lambda_

    @property
    def lambda_var(self) -> float:
        """The shrinkage intensity of the variances."""
        return self._scores.lambda_var

    @property
    def lambda_freqs(self) -> float:
        """The shrinkage intensity of the frequencies."""
        return self._scores.classes.lambda_freqs

    def fdr(self) -> FdrResults:
        """False discovery rates from `pvalues`. R's, from the raw scores, are in `sda_ranking`.

        Returns
        -------
        FdrResults
        """
        return labelled_rates(self._scores.rates, self._schema.names)

    def select(
        self,
        rule: RuleName = "bh",
        *,
        alpha: float | None = None,
        k: int | None = None,
        clusters: Data = None,
    ) -> CATSelection:
        """Keep the columns that pass a cut-off.

        Parameters
        ----------
        rule, alpha, k, clusters
            As in `CARResults.select`, without the four rules that need an R². Since ``"lfdr"``,
            ``"fndr"`` and ``"hc"`` often find something in pure noise, they keep nothing unless
            ``"bh"`` finds a column at 0.05.

        Returns
        -------
        CATSelection
            The kept columns, which may be none.
        """
        return CATSelection(self._select(rule, alpha, k, clusters))

    def cross_validate(
        self,
        sizes: Iterable[int] | int | None = None,
        *,
        prescreen: RuleName | int | None = None,
        folds: int = 5,
        repeats: int = 20,
        rng: Rng = None,
        clusters: Data = None,
    ) -> CrossValidationResults:
        """The errors of a classifier on the top k columns, ranked afresh in every training set.

        Parameters
        ----------
        sizes, prescreen, repeats, clusters
            As in `CARResults.cross_validate`; the prescreen is on t-scores.
        folds
            How many test sets each class is dealt into; at most the rows, or the clusters, of the
            smallest class.
        rng
            A seed or generator.

        Returns
        -------
        CrossValidationResults
            With the error rate, the balanced error, the Brier score, the AUC and the log loss.
        """
        return self._cross_validate(self._recipe, sizes, prescreen, folds, repeats, rng, clusters)

    def stability(
        self,
        k: int | None = None,
        *,
        n_resamples: int = 100,
        fraction: float = 0.5,
        rng: Rng = 0,
        clusters: Data = None,
    ) -> StabilityResults:
        """How often each column is among the top k of a subsample, beside what noise achieves.

        Parameters
        ----------
        k, n_resamples, fraction, clusters
            As in `CARResults.stability`. A subsample takes this fraction of each class. The labels
            and 19 permuted copies each cost `n_resamples` fits.
        rng
            A seed or generator. The default is a seed, so that the result repeats.

        Returns
        -------
        StabilityResults
        """
        return super().stability(
            k, n_resamples=n_resamples, fraction=fraction, rng=rng, clusters=clusters
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each column, most important first.

        The columns are rank, importance, a score for each class (such as cat.setosa), pvalue and
        pvalue_adj (Benjamini-Hochberg).
        """
        scores, order = self._scores, self._scores.order
        frame = score_frame(self._schema, scores)
        frame.insert(0, "rank", np.arange(1, len(order) + 1))
        frame.insert(1, "importance", scores.importance[order])
        adjusted = adjusted_pvalues(scores.pvalues)
        return frame.assign(pvalue=scores.pvalues[order], pvalue_adj=adjusted[order])

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The intensities, and the scores and p-values of the most important columns.

        Parameters
        ----------
        top
            How many columns to list; None for all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
        """
        summary = scores_summary(self._schema, self._scores, self.to_frame(), top)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
    ) -> "Axes":
        """Each class's score, for the most important columns.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many columns to draw; None for all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return score_dots(self._estimate, ax, top, self._labeller(labels))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._scores.values, dtype)

    @property
    def _recipe(self) -> CATRecipe:
        return CATRecipe(self._scores.shrinkage, self._scores.ranking)

    def _headline(self) -> str:
        p, k = self._scores.values.shape
        return f"{p} columns, {k} classes, lambda = {self.lambda_:.4g}"


@figures_of.register
def _(results: CATResults, alpha: float, method: IntervalMethod | None) -> Figures:
    schema, scores = estimate_of(results).schema, estimate_of(results).scores
    growth = "Importance grows with the number of rows, as a squared t does: compare the orders."
    notes = (*schema.notes, class_sizes(schema, scores), growth)
    estimates, fit = results.to_frame().drop(columns="rank"), {"Lambda": results.lambda_}
    return Figures("CAT scores", estimates, ("importance",), ranked=True, fit=fit, notes=notes)


def shrinkage_facts(given: Shrinkage, fit: ClassScores | Discriminant) -> dict[str, object]:
    def stated(value: float, asked: float | None) -> str:
        return f"{value:.4g} ({'estimated' if asked is None else 'given'})"

    return {
        "No. classes": len(fit.classes.counts),
        "Lambda": "1 (diagonal)" if given.diagonal else stated(fit.lambda_, given.lambda_),
        "Lambda (variances)": stated(fit.lambda_var, given.lambda_var),
        "Lambda (frequencies)": stated(fit.classes.lambda_freqs, given.lambda_freqs),
    }


def class_sizes(schema: Schema, fit: ClassScores | Discriminant) -> str:
    sizes = zip(schema.classes, fit.classes.counts, strict=True)
    return f"Rows in each class: {', '.join(f'{label} {size}' for label, size in sizes)}."


def scores_summary(
    schema: Schema, scores: ClassScores, frame: pd.DataFrame, top: int | None
) -> Summary:
    facts = schema.facts() | {"No. predictors": len(frame)}
    facts |= shrinkage_facts(scores.shrinkage, scores) | {"Ranking": scores.ranking}
    table, notes = leading_rows(frame.drop(columns="rank"), top, "predictors")
    notes += [
        *schema.notes,
        class_sizes(schema, scores),
        "A positive score puts the class above the pooled mean. Read the p-values, not the scores "
        "as t-statistics: shrinkage changes their scale.",
        "p-values test whether a decorrelated column differs between the classes, allowing for "
        "skewed and sparse columns; the adjustment is Benjamini-Hochberg's. Correlated neighbours "
        "of a true predictor are found too. After screening on the same labels they are too small.",
        *scores.notes_on_shared_signal,
    ]
    if schema.weighted:
        notes.append(PRECISION_WEIGHTS)
    if not scores.varies.all():
        constant = listing(schema.take(np.flatnonzero(~scores.varies)))
        notes.append(f"Constant columns have score 0 and no p-value: {constant}.")
    formats = dict.fromkeys(table.columns, ".2f") | dict.fromkeys(_HEADINGS.values(), ".3g")
    tables = [Table.of_frame(table.rename(columns=_HEADINGS), formats)]
    return Summary("t-Scores" if scores.shrinkage.diagonal else "CAT Scores", facts, tables, notes)


def score_frame(schema: Schema, scores: ClassScores) -> pd.DataFrame:
    """The scores in the order of importance, under R's headings, such as ``cat.setosa``."""
    kind = "t" if scores.shrinkage.diagonal else "cat"
    headings = [f"{kind}.{label}" for label in schema.classes]
    return pd.DataFrame(scores.values[scores.order], schema.names[scores.order], headings)


def score_dots(
    estimate: Ranked[ClassScores], ax: "Axes | None", top: int | None, label: Labeller
) -> "Axes":
    schema, scores = estimate.schema, estimate.scores
    ranked = pd.DataFrame(scores.values, schema.names, schema.classes).iloc[scores.order]
    kind = "t-score" if scores.shrinkage.diagonal else "CAT score"
    return class_dots(ranked, ax, top, f"{kind} of the class against the pooled mean", label)


def class_dots(
    values: pd.DataFrame, ax: "Axes | None", top: int | None, title: str, label: Labeller
) -> "Axes":
    """A row for each of the first `top` columns of X, with a dot for each class."""
    shown = values if top is None else values.head(check_count("top", top))
    names = list(map(label, shown.index))
    ax = axes_or_new(ax, height=height_of_rows(len(shown), names))
    rows = label_rows(ax, names)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.hlines(rows, shown.min(axis=1), shown.max(axis=1), color="0.8", zorder=1)
    styles = zip(shown.to_numpy().T, cycle(COLOURS), cycle("osD^v"))
    dots = [ax.plot(x, rows, marker, color=colour)[0] for x, colour, marker in styles]
    ax.legend(
        dots, map(plain, shown.columns), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    ax.set_xlabel(title)
    if len(shown) < len(values):
        ax.set_title(f"Top {len(shown)} of {len(values):,}", loc="left", fontsize="medium")
    return ax
