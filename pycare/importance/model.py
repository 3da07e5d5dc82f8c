"""The relative-importance model."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.labels import locate
from pycare.core.options import check_choice, check_fraction
from pycare.core.types import Data, Missing
from pycare.design.covariance import read_covariance
from pycare.design.design import Design, design_from_data
from pycare.design.fitted import design_from_fitted
from pycare.design.formula import design_from_formula
from pycare.design.sample import Sample
from pycare.importance.association import Association
from pycare.importance.estimable import estimable
from pycare.importance.lmg import ExactLmg
from pycare.importance.metrics import Decomposition, Metric, checked_metrics
from pycare.importance.players import Groups, Labels, players_of
from pycare.importance.pmvd import check_pmvd_size
from pycare.importance.results import RelativeImportanceResults
from pycare.importance.sampled import SampledLmg
from pycare.resampling.streams import Rng, as_stream


class RelativeImportance:
    """Each term's share in the R² of a linear least-squares model.

    Parameters
    ----------
    endog
        The response.
    exog
        The predictors, as for `CAR`. A text or categorical column is a factor, and one term.
    always
        Labels of terms that are in every submodel, and get no share.
    groups
        Terms that enter together and get one share: a dict from name to labels, or a list of
        lists, which are named G1, G2, ...
    weights
        A non-negative weight for each row.
    missing
        ``"drop"`` leaves out incomplete rows.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> results = pycare.RelativeImportance.from_formula("Fertility ~ .", swiss).fit()
    >>> results.importance["lmg"].round(3).to_dict()
    {'Agriculture': 0.057, 'Examination': 0.171, 'Education': 0.26, 'Catholic': 0.106, ...}
    """

    def __init__(
        self,
        endog: Data,
        exog: Data,
        *,
        always: Labels | None = None,
        groups: Groups | None = None,
        weights: Data = None,
        missing: Missing = "raise",
    ) -> None:
        design = design_from_data(endog, exog, weights=weights, missing=missing, factors="any")
        self._set_up(Sample.of(estimable(design)), always, groups)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        always: Labels | None = None,
        groups: Groups | None = None,
        weights: Data = None,
        missing: Missing = "raise",
    ) -> Self:
        """A model from a trusted formula; an interaction enters only after its main effects."""
        design = design_from_formula(formula, data, weights=weights, missing=missing)
        return cls._of(design, always, groups)

    @classmethod
    def from_results(
        cls, results: Any, *, always: Labels | None = None, groups: Groups | None = None
    ) -> Self:
        """The model of a least-squares fit, with its terms, weights and offset.

        It may be statsmodels' OLS, WLS, GLS with a diagonal `sigma` or Gaussian GLM, or R's ``lm``
        through `from_r`. A constrained, regularised or unconverged fit is refused.
        """
        return cls._of(design_from_fitted(results), always, groups)

    @classmethod
    def from_cov(
        cls,
        cov: Data,
        response: Hashable | None = None,
        *,
        always: Labels | None = None,
        groups: Groups | None = None,
    ) -> Self:
        """A model from a covariance or correlation matrix; by default the response is first."""
        correlations, deviations, labels = read_covariance(cov)
        p = len(deviations) - 1
        if p < 1:
            raise InputError("there are no predictors")
        first = pd.Index(["y", *(f"X{number}" for number in range(1, p + 1))])
        known = first if labels is None else labels
        y = 0 if response is None else int(locate(known, [response], "response")[0])
        order = np.append(np.delete(np.arange(p + 1), y), y)
        name, names = ("y", first[1:]) if labels is None else (labels[y], labels.delete(y))
        model = cls.__new__(cls)
        model._set_up(Sample.named(name, names), always, groups)
        model._given = Association(correlations[np.ix_(order, order)], deviations[order])
        return model

    def fit(
        self,
        metrics: Metric | Iterable[Metric] = "lmg",
        *,
        normalize: bool = False,
        method: Literal["exact", "sampled"] = "exact",
        tolerance: float = 1e-3,
        rng: Rng = None,
    ) -> RelativeImportanceResults:
        """Compute the shares.

        Parameters
        ----------
        metrics
            One or several of lmg, pmvd, last, first, betasq, pratt, genizi and car.
        normalize
            Scale each metric to sum to 1, as R's ``rela``.
        method
            ``"exact"`` lmg takes up to 30 terms. ``"sampled"`` averages over random orderings.
        tolerance, rng
            For ``"sampled"``: the 95% bound to reach on the Euclidean norm of the error in the
            unnormalised shares, and the seed.
        """
        check_choice("method", method, ("exact", "sampled"))
        game, sample = self._game, self._sample
        chosen = checked_metrics(metrics, game)
        if method == "sampled" and "lmg" not in chosen:
            raise InputError('method="sampled" is for lmg; the other metrics are always exact')
        if "pmvd" in chosen:
            check_pmvd_size(game)
        exact = ExactLmg(game) if "lmg" in chosen and method == "exact" else None
        association = self._given or Association.of(sample.design)
        association.check_rank(sample.names)

        correlations = association.correlations[None]
        decompose = first_time = Decomposition(game, chosen, bool(normalize), exact)
        if method == "sampled":
            seed = int(as_stream(rng).integers(2**31, size=1)[0])
            bound = check_fraction("tolerance", tolerance, closed=False)
            sampled, lmg = SampledLmg.draw(game.adjust(correlations)[0][0], game, seed, bound)
            decompose = replace(decompose, lmg=sampled)
            first_time = replace(decompose, lmg=lambda _: lmg[None])
        (shares,), (rsquared,) = first_time(correlations)
        return RelativeImportanceResults(
            sample, self._labels, association, decompose, shares, rsquared
        )

    @classmethod
    def _of(cls, design: Design, always: Labels | None, groups: Groups | None) -> Self:
        model = cls.__new__(cls)
        model._set_up(Sample.of(estimable(design)), always, groups)
        return model

    def _set_up(self, sample: Sample, always: Labels | None, groups: Groups | None) -> None:
        self._sample = sample
        self._game, self._labels = players_of(sample.terms, always, groups)
        self._given: Association | None = None

    def __repr__(self) -> str:
        return f"<RelativeImportance of {self._sample.endog_name}: {len(self._game)} terms>"
