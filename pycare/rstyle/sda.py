"""The functions of R's sda package."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd

from pycare.cat.empirical import rates_as_in_sda
from pycare.cat.estimates import checked_classes, fit_class_scores, fit_classifier
from pycare.cat.results import CATResults
from pycare.cat.scores import RankingName
from pycare.cat.summary import shrinkage_facts
from pycare.cat.within import Shrinkage, Within, class_variances
from pycare.core.errors import InputError, listing
from pycare.core.options import check_choice
from pycare.core.types import Data
from pycare.design.data import design_from_data
from pycare.design.design import Design
from pycare.design.sample import Sample
from pycare.fdr.results import labelled_rates
from pycare.rstyle.sda_results import Centroids, RankingEstimate, SDARanking, SDAResults
from pycare.shrinkage.observations import Observations

_POOLED = "(pooled)"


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
        fitted_null = labelled_rates(rates, fit.sample.names)  # which gives the warnings
        if plot_fdr:
            fitted_null.plot()
    if verbose:
        _print(shrinkage_facts(shrinkage, fit.scores))
    return SDARanking(RankingEstimate(fit.sample, fit.scores, rates))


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
    fit = fit_classifier(Sample.of(design), np.arange(design.exog.shape[1]), shrinkage)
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
    data, names, labels = Observations.of(design), design.names, Sample.of(design).classes
    within = Within.of(data, Shrinkage.checked(None, lambda_var, lambda_freqs, diagonal=True))
    classes, pooled = within.classes, within.pooled_mean[:, None]
    freqs = pd.Series(classes.freqs, labels, name="freqs")
    freqs.attrs["lambda_freqs"] = classes.lambda_freqs
    means = np.hstack([pooled + within.differences, pooled])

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
