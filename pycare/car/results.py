"""Labelled CAR scores, their summary, and the columns that a cut-off keeps."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pycare.car.fit import CARRecipe, refit, warn_about_units
from pycare.car.nulls import NOT_NORMAL
from pycare.car.regression_results import RefitResults
from pycare.car.scores import Scores
from pycare.core.errors import FdrWarning, InputError, listing, warn
from pycare.core.options import advice, check_intensity, locate
from pycare.core.types import Data
from pycare.design.schema import Schema
from pycare.fdr.mixture import adjusted_pvalues
from pycare.fdr.results import FdrResults, labelled_rates
from pycare.fdr.saddlepoint import REFINED_BELOW
from pycare.formula.responses import SURVIVAL_NOTE
from pycare.report.labels import GivenLabels
from pycare.report.plots import ranked_bars
from pycare.report.results import ActsAsSeries, estimate_of
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Number, Table
from pycare.resampling.intervals import IntervalMethod
from pycare.resampling.streams import Rng
from pycare.segments.grid import Figures, figures_of
from pycare.selection.crossval import CrossValidationResults
from pycare.selection.cutoffs import RuleName
from pycare.selection.results import PRECISION_WEIGHTS, RankedResults, SelectionResults
from pycare.shrinkage.nuisance import Adjustment

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Selection(SelectionResults[Scores]):
    """The outcome of `CARResults.select`. It may be empty."""

    def refit(self, *, lambda_var: float | None = 0) -> RefitResults:
        """Regress the response on the kept columns.

        ``lambda_`` is given or estimated as it was for the scores, so empirical scores lead to
        least squares.

        Parameters
        ----------
        lambda_var
            How far the variances shrink towards their median. None estimates it, as R's ``slm``
            does, which makes the predictions depend on the units.

        Returns
        -------
        RefitResults
        """
        selected = self._estimate
        design, lambda_ = selected.design.get(selected.cut.kept), selected.scores.settings.lambda_
        return RefitResults(refit(design, selected.cut.kept, lambda_, lambda_var))

    def to_frame(self) -> pd.DataFrame:
        """A row for each kept column: its score, its importance, and `statistic`."""
        frame = super().to_frame()
        frame.insert(0, "score", self._estimate.scores.values[self._estimate.cut.kept])
        return frame


class CARResults(ActsAsSeries, RankedResults[Scores]):
    """CAR scores, from `CAR.fit` or `carscore`.

    Series are in column order. As with R's vector of scores, ``car**2``, ``abs(car)``,
    ``car["bmi"]`` and ``np.asarray(car)`` act on the scores.
    """

    @property
    def scores(self) -> pd.Series:
        """The signed scores."""
        return self._labelled(self._scores.values, "score")

    @property
    def importance(self) -> pd.Series:
        """The squared scores, which sum to `rsquared`."""
        return self._labelled(self._scores.importance, "importance")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values for a score of 0. For wide data, first use reads X again."""
        return self._labelled(self._scores.pvalues, "pvalue")

    @property
    def correlations(self) -> pd.Series:
        """The marginal correlations with the response, unshrunk."""
        return self._labelled(self._scores.correlations, "correlation")

    @property
    def rsquared(self) -> float:
        """The sum of the importances: the R² of least squares if `lambda_` is 0."""
        return self._scores.rsquared

    @property
    def rsquared_null(self) -> float:
        """The `rsquared` to expect of pure noise, which is large when there are many columns."""
        return self._scores.rsquared_null

    @property
    def lambda_(self) -> float:
        """The shrinkage intensity, as given or estimated."""
        return self._scores.lambda_

    @property
    def null(self) -> Any:
        """scipy's frozen Beta(1/2, (n - q - 2)/2) for q covariates: a squared score's null."""
        from scipy.stats import beta

        return beta(0.5, (self._scores.dof - 1) / 2)

    def group_importance(self, groups: Mapping[Hashable, Iterable[Hashable]]) -> pd.Series:
        """The summed importance of groups of columns.

        Parameters
        ----------
        groups
            A dict from each group's name to the labels or positions of its columns.

        Returns
        -------
        Series
            A value for each group.
        """
        if not isinstance(groups, Mapping):
            raise InputError("groups must be a dict from each group's name to its columns")
        importance, names = self._scores.importance, self._schema.names
        sums = [importance[locate(names, keys, f"group {g!r}")].sum() for g, keys in groups.items()]
        return pd.Series(sums, list(groups), dtype=float, name="importance")

    def decorrelate(self, exog: Data, *, covariates: Data = None) -> pd.DataFrame:
        """Rows, standardised as in the fit and multiplied by P^(-1/2).

        Parameters
        ----------
        exog
            New or fitted rows. Columns are matched by name.
        covariates
            Their covariates, if the fit has any and `exog` does not hold them.

        Returns
        -------
        DataFrame
            The decorrelated columns. Times the scores, they give the standardised prediction.
        """
        whitener = self._scores.fitted.unchecked().whitener
        new = self._schema.read(exog, np.arange(len(self)), covariates)
        x = new.x.to_numpy()
        if new.covariates is not None:
            fitted = self._estimate.design.get().data.of_positive_weight()
            x = Adjustment.of(fitted).apply(replace(new, y=np.zeros(len(new)))).x.read()
        z = whitener.moments.scaling.standardise(x) / whitener.moments.rows.bessel
        return pd.DataFrame(whitener.power_times(-0.5, z.T).T, new.x.index, self._schema.names)

    def fdr(self, *, standardize: bool = True) -> FdrResults:
        """False discovery rates from a null that is fitted to the scores themselves.

        Parameters
        ----------
        standardize
            Put the scores on one scale first. Under pure noise some spread several times as widely
            as others, and would pass for discoveries. False gives R's recipe, which is
            ``fdrtool(carscore(X, y), statistic="correlation")``.

        Returns
        -------
        FdrResults
        """
        rates = self._scores.rates if standardize else self._scores.unstandardised_rates()
        return labelled_rates(rates, self._schema.names)

    def select(
        self,
        rule: RuleName = "bh",
        *,
        alpha: float | None = None,
        k: int | None = None,
        clusters: Data = None,
    ) -> Selection:
        """Keep the columns that pass a cut-off.

        Parameters
        ----------
        rule
            ``"bh"``, ``"by"``, ``"pvalue"`` and ``"hc"`` use `pvalues`; ``"qvalue"``, ``"lfdr"``
            and ``"fndr"`` use `fdr`; ``"aic"``, ``"cp"``, ``"bic"``, ``"ric"`` and ``"top"`` use
            `importance`. ``"qvalue"`` keeps nothing unless ``"bh"`` finds a column at its level.
            ``"cv"`` keeps the top ``cross_validate(rng=0).best_size`` columns, and takes fewer
            than five folds if the data allow no more.
        alpha
            The level: by default 0.2 for ``"lfdr"``, 0.8 for ``"fndr"``, and otherwise 0.05.
        k
            How many columns ``"top"`` keeps.
        clusters
            For ``"cv"``, as in `cross_validate`.

        Returns
        -------
        Selection
            The kept columns, which may be none.
        """
        return Selection(self._select(rule, alpha, k, clusters))

    def cross_validate(
        self,
        sizes: Iterable[int] | int | None = None,
        *,
        prescreen: RuleName | int | None = None,
        lambda_var: float | None = 0,
        folds: int = 5,
        repeats: int = 20,
        rng: Rng = None,
        clusters: Data = None,
    ) -> CrossValidationResults:
        """The prediction error of the top k columns, ranked afresh in every training set.

        Parameters
        ----------
        sizes
            The numbers of columns to try. By default up to 20, evenly spaced on a log scale.
        prescreen
            A rule of `select`, or a number of columns, applied to the marginal correlations of
            each training set before it is ranked.
        lambda_var
            The shrinkage of the variances in each refit; None estimates it, as R does.
        folds, repeats
            The rows are dealt into `folds` test sets, `repeats` times over.
        rng
            A seed or generator; `RSeed` gives the folds of R's crossval package.
        clusters
            A label for each row, such as its patient, or the name of a column of the formula's
            data. The rows of a cluster are left out together.

        Returns
        -------
        CrossValidationResults
        """
        recipe = replace(self._recipe, lambda_var=check_intensity("lambda_var", lambda_var))
        results = self._cross_validate(recipe, sizes, prescreen, folds, repeats, rng, clusters)
        largest = self._scores.order[: estimate_of(results).sizes[-1]]
        warn_about_units(self._estimate.design.unchecked(), largest, recipe.lambda_var)
        return results

    def to_frame(self) -> pd.DataFrame:
        """A row for each column, most important first.

        The columns are rank, score, importance, share (of `rsquared`), cumulative_r2, pvalue,
        pvalue_adj (Benjamini-Hochberg) and correlation.
        """
        scores, order = self._scores, self._scores.order
        values, strength = scores.values[order], scores.direction[order] ** 2
        columns = {
            "rank": np.arange(1, len(order) + 1),
            "score": values,
            "importance": values**2,
            "share": strength / (strength.sum() or np.nan),
            "cumulative_r2": np.cumsum(values**2),
            "pvalue": scores.pvalues[order],
            "pvalue_adj": adjusted_pvalues(scores.pvalues)[order],
            "correlation": scores.correlations[order],
        }
        return pd.DataFrame(columns, self._schema.names[order])

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The fit and its most important columns.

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
        """Bars of the largest importances.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many bars to draw; None for all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        values, title = self.importance, self._scores.importance_label
        if self.lambda_ == 1:
            values, title = self.correlations**2, "Squared marginal correlation (every score is 0)"
        return ranked_bars(values.iloc[self._scores.order], ax, top, title, self._labeller(labels))

    @property
    def _recipe(self) -> CARRecipe:
        return CARRecipe(self._scores.settings)

    def _series(self) -> pd.Series:
        return self.scores

    def _headline(self) -> str:
        return f"{len(self)} columns, R² = {self.rsquared:.4f}, lambda = {self.lambda_:.4g}"


@figures_of.register
def _(results: CARResults, alpha: float, method: IntervalMethod | None) -> Figures:
    estimates, fit = results.to_frame().drop(columns="rank"), {"R²": results.rsquared}
    if estimate_of(results).scores.settings.lambda_ != 0:
        fit |= {"R² of noise": results.rsquared_null, "Lambda": results.lambda_}
    notes = estimate_of(results).schema.notes
    return Figures("CAR scores", estimates, ("importance",), ranked=True, fit=fit, notes=notes)


_HEADINGS = {
    "score": "score",
    "importance": "importance",
    "share": "share",
    "cumulative_r2": "cum. R²",
    "pvalue": "p-value",
    "pvalue_adj": "adj. p-value",
}
_BETA_CHOSEN = (
    " The Beta null was chosen because the response, or every column that passes, is near enough "
    "to normal."
)
_SADDLEPOINT_CHOSEN = (
    f" The saddlepoint was chosen because {NOT_NORMAL}, which makes the Beta null's p-values too "
    "small."
)


def scores_summary(schema: Schema, scores: Scores, frame: pd.DataFrame, top: int | None) -> Summary:
    kind = "empirical" if scores.lambda_ == 0 else "shrinkage"
    source = "estimated" if scores.settings.lambda_ is None else "given"
    facts = schema.facts() | {
        "No. predictors": len(frame),
        "Scores": f"{kind}, diagonal" if scores.settings.diagonal else kind,
        "Lambda": f"{scores.lambda_:.4g} ({source})",
        "Sum of importance" if scores.settings.diagonal else "R-squared": Number(scores.rsquared),
        "The same for pure noise": Number(scores.rsquared_null),
    }
    table, shown = leading_rows(frame[list(_HEADINGS)].rename(columns=_HEADINGS), top, "predictors")
    formats = {"share": ".1%", "p-value": ".3g", "adj. p-value": ".3g"}
    if table["importance"].max() < 0.01:
        formats |= {"importance": ".2e", "cum. R²": ".2e", "share": ".2%"}
    notes = shown + _notes_on_scores(schema, scores) + _notes_on_pvalues(schema, scores)
    return Summary("CAR Scores", facts, [Table.of_frame(table, formats)], notes)


def _notes_on_scores(schema: Schema, scores: Scores) -> list[str]:
    notes = list(schema.notes)
    if scores.lambda_ == 1:
        notes.append(
            "With lambda 1 every score is 0. The order, shares and p-values are those of the "
            "marginal correlations."
        )
    elif scores.settings.diagonal:
        notes.append("Diagonal scores ignore the other predictors, so their squares sum to no R².")
    elif scores.lambda_ > 0:
        notes.append("R-squared is that of the shrunk correlations, below that of least squares.")
    if scores.lambda_ < 1 and scores.rsquared_null > 0.75 * scores.rsquared:
        notes.append(
            "Pure noise would give about this R-squared, so it says nothing of how well X "
            f"predicts: {advice('cross_validate()', 'cross-validation')} does."
        )
    if scores.rank < np.count_nonzero(scores.varies):
        notes.append(f"The predictors have rank {scores.rank}: the pseudoinverse was used.")
    if not scores.varies.all():
        constant = listing(schema.take(np.flatnonzero(~scores.varies)))
        notes.append(f"Constant columns have score 0 and no p-value: {constant}.")
    if schema.is_coded and any(term.categorical for term in schema.terms):
        notes.append(
            "A factor is scored by its dummy columns, whose sum depends on the reference level. "
            "The lmg metric of RelativeImportance does not."
        )
    return notes


def _notes_on_pvalues(schema: Schema, scores: Scores) -> list[str]:
    null = f"Beta(1/2, {(scores.dof - 1) / 2:g}) null of a squared score"
    if scores.lambda_ > 0 or scores.rank < np.count_nonzero(scores.varies):
        null += ", rescaled for each predictor"
    quality = "approximately valid" if scores.settings.lambda_ is None else "exact"
    shape, choice = "normal and ", _BETA_CHOSEN
    if scores.null == "saddlepoint":
        null += f", and below {REFINED_BELOW} from all permutations of the response (saddlepoint)"
        quality, shape, choice = "approximately valid", "", _SADDLEPOINT_CHOSEN
    notes = [
        f"p-values are from the {null}; the adjustment is Benjamini-Hochberg's. They are {quality} "
        f"if the response is {shape}independent of all predictors, and conservative if others "
        f"carry signal.{choice if scores.settings.null == 'auto' else ''}",
        "They test a score of 0, not a coefficient of 0: correlated neighbours of a true predictor "
        "are found too. After screening on the same response they are too small.",
    ]
    if schema.weighted:
        notes.append(PRECISION_WEIGHTS)
    if scores.is_skewed and SURVIVAL_NOTE not in schema.notes:
        notes.append(
            "A few extreme rows dominate the response, which costs power. If it is a measurement, "
            "normal_scores() of it usually finds more, and may stand in a formula."
        )
    notes += scores.notes_on_shared_signal
    for warning in scores.warnings(scores.discovered):
        warn(warning, FdrWarning)
        notes.insert(0, f"Warning: {warning}.")
    return notes
