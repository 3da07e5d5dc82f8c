"""The functions of R's sda package, and its objects with R's fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from pycare.cat.discriminant import Shrinkage, Within, class_variances
from pycare.cat.fit import checked_classes, fit_class_scores, fit_classifier
from pycare.cat.results import (
    CATResults,
    ClassifierResults,
    score_dots,
    score_frame,
    shrinkage_facts,
)
from pycare.cat.scores import ClassScores, RankingName, rates_as_in_sda
from pycare.core.errors import InputError, listing
from pycare.core.options import check_choice
from pycare.core.types import Data
from pycare.design.data import design_from_data
from pycare.design.design import Design
from pycare.fdr.fit import Rates
from pycare.fdr.mixture import criticism_scores
from pycare.fdr.results import labelled_rates
from pycare.report.labels import GivenLabels
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.selection.recipe import Ranked

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POOLED = "(pooled)"


@dataclass(frozen=True, eq=False)
class RankingEstimate(Ranked[ClassScores]):
    rates: Rates | None


class SDARanking(Results[RankingEstimate]):
    """The table of `sda_ranking`, most important first. ``ranking["lfdr"]`` gives a column."""

    def __getitem__(self, column: str) -> pd.Series:
        frame = self.to_frame()
        if not isinstance(column, str) or column not in frame:
            raise InputError(f"the ranking has the columns {listing(frame, 20)}, not {column!r}")
        return frame[column]

    def to_frame(self) -> pd.DataFrame:
        """R's columns: idx (from 0), score, a score for each class, and lfdr and HC if asked."""
        scores, rates = self._estimate.scores, self._estimate.rates
        frame = score_frame(self._estimate.schema, scores)
        frame.insert(0, "idx", scores.order.copy())
        frame.insert(1, "score", scores.importance[scores.order])
        if rates is None:
            return frame
        criticism = np.full(len(frame), np.nan)
        criticism[scores.varies] = criticism_scores(rates.pvalues[scores.varies])
        return frame.assign(lfdr=rates.local[scores.order], HC=criticism[scores.order])

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The intensities and the head of the table.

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
        record = self._estimate
        facts = record.schema.facts() | shrinkage_facts(record.scores.shrinkage, record.scores)
        table, notes = leading_rows(self.to_frame(), top, "predictors")
        if record.rates is not None:
            facts["Local fdr < 0.2"] = np.count_nonzero(record.rates.local < 0.2)
            notes += [f"Warning: {warning}." for warning in record.rates.warnings]
        formats = dict.fromkeys(table.columns, ".2f") | {"idx": ".0f", "lfdr": ".3g"}
        summary = Summary("Ranking by CAT Score", facts, [Table.of_frame(table, formats)], notes)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 40, labels: GivenLabels = None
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

    def _headline(self) -> str:
        p, k = self._estimate.scores.values.shape
        return f"{p} columns, {k} classes"


class Prediction(NamedTuple):
    class_: pd.Series
    posterior: pd.DataFrame


class SDAResults(ClassifierResults):
    """The classifier of `sda`."""

    def predict(self, Xtest: Data, *, verbose: bool = False) -> Prediction:
        """Classify new rows.

        Parameters
        ----------
        Xtest
            The new rows. Columns are matched by name, where R goes by position.
        verbose
            Print the number of columns used.

        Returns
        -------
        named tuple
            ``class_``, the most probable label of each row, and ``posterior``, rows x classes.
        """
        posterior = self.predict_proba(Xtest)
        if verbose:
            print(f"columns used: {len(self._estimate.columns)}")
        return Prediction(self._most_probable(posterior), posterior)


class Centroids(NamedTuple):
    samples: pd.Series
    freqs: pd.Series
    means: pd.DataFrame
    variances: pd.DataFrame
    centered_data: pd.DataFrame | None


def catscore(
    Xtrain: Data,
    L: Data,
    *,
    lambda_: float | None = None,
    lambda_var: float | None = None,
    lambda_freqs: float | None = None,
    diagonal: bool = False,
    verbose: bool = False,
) -> CATResults:
    """CAT scores of each class against the pooled mean.

    Parameters
    ----------
    Xtrain, L
        The predictors, and a class label for each row.
    lambda_, lambda_var, lambda_freqs, diagonal
        As in `CAT.fit`.
    verbose
        Print the intensities.

    Returns
    -------
    CATResults
        R's matrix is their `scores`, or ``np.asarray`` of them.

    References
    ----------
    Ahdesmäki, M. and Strimmer, K. (2010). Feature selection in omics prediction problems using cat
    scores and false nondiscovery rate control. Annals of Applied Statistics 4, 503-519.

    Examples
    --------
    >>> import pycare
    >>> X = pycare.datasets.load_iris()
    >>> species = X.pop("Species")
    >>> pycare.catscore(X, species).scores.loc["Petal.Length"].round(2).tolist()
    [-48.58, 12.25, 36.33]
    """
    shrinkage = Shrinkage.checked(lambda_, lambda_var, lambda_freqs, diagonal)
    fit = fit_class_scores(_design(Xtrain, L), shrinkage, "entropy")
    if verbose:
        _print(shrinkage_facts(shrinkage, fit.scores))
    return CATResults(fit)


def sda_ranking(
    Xtrain: Data,
    L: Data,
    *,
    lambda_: float | None = None,
    lambda_var: float | None = None,
    lambda_freqs: float | None = None,
    ranking_score: RankingName = "entropy",
    diagonal: bool = False,
    fdr: bool = True,
    plot_fdr: bool = False,
    verbose: bool = False,
) -> SDARanking:
    """The columns in the order of their CAT scores, with R's false discovery rates.

    Parameters
    ----------
    Xtrain, L
        The predictors, and a class label for each row.
    lambda_, lambda_var, lambda_freqs, diagonal
        As in `CAT.fit`.
    ranking_score
        The `ranking` of `CAT.fit`.
    fdr
        Add R's local fdr and higher-criticism scores. They come with a warning, since they find
        discoveries in pure noise if the columns are correlated; `CATResults.select` does not.
    plot_fdr, verbose
        Draw the fitted null; print the intensities.

    Returns
    -------
    SDARanking

    References
    ----------
    Ahdesmäki, M. and Strimmer, K. (2010). Feature selection in omics prediction problems using cat
    scores and false nondiscovery rate control. Annals of Applied Statistics 4, 503-519.

    Examples
    --------
    >>> import pycare
    >>> X = pycare.datasets.load_iris()
    >>> species = X.pop("Species")
    >>> pycare.sda_ranking(X, species, fdr=False)["idx"].tolist()
    [2, 3, 1, 0]
    """
    check_choice("ranking_score", ranking_score, get_args(RankingName))
    shrinkage = Shrinkage.checked(lambda_, lambda_var, lambda_freqs, diagonal)
    fit = fit_class_scores(_design(Xtrain, L), shrinkage, ranking_score)
    rates = rates_as_in_sda(fit.scores) if fdr else None
    if rates is not None:
        fitted_null = labelled_rates(rates, fit.schema.names)  # which gives the warnings
        if plot_fdr:
            fitted_null.plot()
    if verbose:
        _print(shrinkage_facts(shrinkage, fit.scores))
    return SDARanking(RankingEstimate(fit.schema, fit.design, fit.scores, rates))


def sda(
    Xtrain: Data,
    L: Data,
    *,
    lambda_: float | None = None,
    lambda_var: float | None = None,
    lambda_freqs: float | None = None,
    diagonal: bool = False,
    verbose: bool = False,
) -> SDAResults:
    """Shrinkage discriminant analysis on all columns: linear, or diagonal.

    Parameters
    ----------
    Xtrain, L
        The predictors, and a class label for each row.
    lambda_, lambda_var, lambda_freqs, diagonal
        As in `CAT.fit`.
    verbose
        Print the intensities.

    Returns
    -------
    SDAResults

    References
    ----------
    Ahdesmäki, M. and Strimmer, K. (2010). Feature selection in omics prediction problems using cat
    scores and false nondiscovery rate control. Annals of Applied Statistics 4, 503-519.

    Examples
    --------
    >>> import pycare
    >>> X = pycare.datasets.load_iris()
    >>> species = X.pop("Species")
    >>> int((pycare.sda(X, species).predict(X).class_ != species).sum())
    3
    """
    shrinkage = Shrinkage.checked(lambda_, lambda_var, lambda_freqs, diagonal)
    design = _design(Xtrain, L)
    fit = fit_classifier(design, np.arange(design.data.x.shape[1]), shrinkage)
    if verbose:
        _print(shrinkage_facts(shrinkage, fit.model))
    return SDAResults(fit)


def centroids(
    x: Data,
    L: Data,
    *,
    lambda_var: float | None = None,
    lambda_freqs: float | None = None,
    var_groups: bool = False,
    centered_data: bool = False,
    verbose: bool = False,
) -> Centroids:
    """The means of the classes, their pooled mean, and the shrunk pooled variances.

    Parameters
    ----------
    x, L
        The columns, and a class label for each row.
    lambda_var, lambda_freqs
        As in `CAT.fit`.
    var_groups
        Also give each class's own shrunk variances.
    centered_data
        Also give x less the means of its rows' classes.
    verbose
        Print the intensities.

    Returns
    -------
    named tuple
        ``samples`` and ``freqs`` by class; ``means`` and ``variances``, whose last column is
        ``(pooled)``; and ``centered_data``. The intensities are in the ``attrs`` of ``freqs`` and
        ``variances``.

    References
    ----------
    Ahdesmäki, M. and Strimmer, K. (2010). Feature selection in omics prediction problems using cat
    scores and false nondiscovery rate control. Annals of Applied Statistics 4, 503-519.

    Examples
    --------
    >>> import pycare
    >>> X = pycare.datasets.load_iris()
    >>> species = X.pop("Species")
    >>> pycare.centroids(X, species).means.loc["Petal.Length"].round(3).tolist()
    [1.462, 4.26, 5.552, 3.758]
    """
    design = _design(x, L)
    data, names, labels = design.data, design.names, design.schema.classes
    within = Within.of(data, Shrinkage.checked(None, lambda_var, lambda_freqs, diagonal=True))
    classes, pooled = within.centroids.classes, within.centroids.pooled_mean[:, None]
    freqs = pd.Series(classes.freqs, labels, name="freqs")
    freqs.attrs["lambda_freqs"] = classes.lambda_freqs
    means = np.hstack([pooled + within.centroids.differences, pooled])

    fits = [(np.where(within.separates, 0, within.deviations**2), within.lambda_var)]
    if var_groups:
        if classes.counts.min() < 3:
            small = listing(labels[classes.counts < 3])
            raise InputError(f"var_groups needs 3 rows in every class, and {small} has fewer")
        fits = class_variances(data, lambda_var) + fits
    headings = [*labels, _POOLED]
    columns, intensities = zip(*fits, strict=True)
    variances = pd.DataFrame(np.column_stack(columns), names, headings[-len(fits) :])
    variances.attrs["lambda_var"] = list(intensities)

    centred = None
    if centered_data:
        centred = pd.DataFrame(within.whitener.moments.matrix.to_numpy(), data.x.index, names)
    if verbose:
        _print(variances.attrs | freqs.attrs)
    samples = pd.Series(classes.counts, labels, name="samples")
    return Centroids(samples, freqs, pd.DataFrame(means, names, headings), variances, centred)


def _design(X: Data, labels: Data) -> Design:
    return checked_classes(design_from_data(labels, X, drop_intercept=False, response="classes"))


def _print(facts: Mapping[Any, object]) -> None:
    for name, value in facts.items():
        print(f"{name}: {value}")
