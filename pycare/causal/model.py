"""The Relevance-Causal model, and the causal criterion of one triplet."""

from copy import deepcopy
from typing import Self

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.causal.criterion import (
    COLLINEAR,
    STANDARDISED,
    criterion,
    look_standardised,
    sign_pvalue,
)
from pycare.causal.fit import (
    UNUSABLE,
    PairSearch,
    RCEstimate,
    TripletEstimate,
    candidates_of,
    check_candidates,
    checked_settings,
    warn_about_skipped,
    warn_about_variances,
)
from pycare.causal.forward import Start, select_forward
from pycare.causal.results import CriterionResults, RCResults
from pycare.core.errors import (
    AssumptionWarning,
    InputError,
    listing,
    warn,
)
from pycare.core.limits import check_resamples
from pycare.core.options import check_count
from pycare.core.types import Data, FloatArray, Missing
from pycare.design.arguments import read_columns
from pycare.design.data import design_from_data
from pycare.design.design import Model
from pycare.design.formula import design_from_formula
from pycare.design.frames import read_covariance
from pycare.resampling.streams import Rng, Stream, as_stream
from pycare.shrinkage.moments import standardise_columns

_ARGUMENTS = ["x1", "x2", "x3"]


class RC(Model):
    """Forward selection that prefers the causes of the response to its effects.

    It assumes that all variables have noise of equal variance, so never standardise them.

    Parameters
    ----------
    endog
        The response.
    exog
        The candidates: numeric columns, which are held in memory.
    missing
        ``"drop"`` leaves out incomplete rows.

    References
    ----------
    Bontempi, G. (2013). A statistic criterion for reducing indeterminacy in linear causal
    modeling. *Proceedings of ICPRAM 2013*.

    Examples
    --------
    >>> import numpy as np, pycare
    >>> a, b, noise, more = np.random.default_rng(1).normal(size=(4, 500))
    >>> y = 0.7 * a + 0.7 * b + noise
    >>> pycare.RC(y, {"effect": 0.8 * y + more, "a": a, "b": b}).fit(k=1).selected
    ['b']
    """

    def __init__(self, endog: Data, exog: Data, *, missing: Missing = "raise") -> None:
        self._design = design_from_data(endog, exog, missing=missing, factors="none")

    @classmethod
    def from_formula(cls, formula: str, data: Data, *, missing: Missing = "raise") -> Self:
        """A model from a formula such as ``"y ~ ."``, which must be trusted input.

        Parameters
        ----------
        formula
            The response and the candidates, as in R's ``lm``. No term may be a factor.
        data
            The frame that holds the formula's columns.
        missing
            ``"drop"`` leaves out incomplete rows.

        Returns
        -------
        RC
            The model, ready to `fit`.
        """
        design = design_from_formula(formula, data, missing=missing)
        factors = [term.name for term in design.schema.terms if term.categorical]
        if factors:
            raise InputError(f"RC needs numeric columns, and {listing(factors)} is a factor")
        return cls._of(design)

    def fit(
        self,
        k: int | None = None,
        *,
        causal_weight: float = 0.5,
        start: Start = "pair",
        pair_search: PairSearch = "auto",
    ) -> RCResults:
        """Select columns one by one, by relevance and by the causal criterion.

        Parameters
        ----------
        k
            How many to select: by default 5, or as many as the data allow.
        causal_weight
            The paper's λ: 0 is plain forward selection by leave-one-out error, 1 uses C alone.
        start
            Begin with the best ``"pair"``, as the paper does, or the most relevant ``"single"``.
        pair_search
            ``"exhaustive"``, or ``"screened"`` to the 100 columns most correlated with the
            response. ``"auto"`` is exhaustive up to 1,000 columns.

        Returns
        -------
        RCResults
            The selected columns, and the scores of each step.
        """
        design = self._design
        settings = checked_settings(design.data.x.shape, k, causal_weight, start, pair_search)
        data = candidates_of(design.data)
        check_candidates(design, data)
        path = select_forward(data, settings)
        if k is not None and len(path.steps) < k:
            raise InputError(
                f"k is {k}, but only {len(path.steps)} columns can be selected: "
                f"{listing(design.names[list(path.skipped)])} had to be skipped "
                f"(constant, {UNUSABLE})"
            )
        warn_about_skipped(design, path)
        if not path.steps:
            raise InputError("no column can be selected: each gives a row leverage 1")
        warning = warn_about_variances(data, settings, path)
        return RCResults(RCEstimate.of(design, data, settings, path, warning))


def causal_criterion(
    x1: Data = None,
    x2: Data = None,
    x3: Data = None,
    *,
    cov: Data = None,
    nobs: int | None = None,
    missing: Missing = "raise",
    n_resamples: int = 1000,
    rng: Rng = None,
) -> CriterionResults:
    """Bontempi's C: positive favours x2 -> x3, and negative x3 -> x2, given x1.

    It assumes noise of equal variance in all three variables, so never standardise them.

    Parameters
    ----------
    x1, x2, x3
        Three columns.
    cov, nobs
        In their place, the 3 x 3 covariance matrix, and for a p-value its number of rows.
    missing
        ``"drop"`` leaves out incomplete rows.
    n_resamples, rng
        For the bootstrap interval, which is computed on first use.

    Returns
    -------
    CriterionResults
        C, with its p-value, its interval and the direction that it favours.

    References
    ----------
    Bontempi, G. (2013). A statistic criterion for reducing indeterminacy in linear causal
    modeling. *Proceedings of ICPRAM 2013*.

    Examples
    --------
    >>> import numpy as np, pycare
    >>> x1, noise2, noise3 = np.random.default_rng(1).normal(size=(3, 500))
    >>> x2 = 0.5 * x1 + noise2
    >>> pycare.causal_criterion(x1, x2, 0.6 * x1 + 0.8 * x2 + noise3).direction
    'x2 -> x3'
    """
    given = [column is not None for column in (x1, x2, x3)]
    z = None
    if all(given) and cov is None and nobs is None:
        values, names = read_columns(dict(zip(_ARGUMENTS, (x1, x2, x3), strict=True)), missing)
        nobs = check_count("the number of rows", len(values), 4)
        z, scaling = standardise_columns(values, np.full(nobs, 1 / nobs))
        if not scaling.varies.all():
            raise InputError(f"{listing(names[~scaling.varies])} is constant")
        correlations: FloatArray = z.T @ z / nobs
        deviations = scaling.scale
    elif cov is not None and not any(given):
        correlations, deviations, labels = read_covariance(cov)
        if len(deviations) != 3:
            raise InputError(f"cov must be 3 x 3, not {len(deviations)} x {len(deviations)}")
        names = pd.Index(_ARGUMENTS) if labels is None else labels
        nobs = None if nobs is None else check_count("nobs", nobs, 4)
    else:
        raise InputError("pass either x1, x2 and x3, or cov= with an optional nobs=")
    if np.linalg.eigvalsh(correlations)[0] <= COLLINEAR:
        raise InputError(f"{listing(names)} are collinear, but C needs noise in each")
    if look_standardised(deviations[1:]):
        warn(STANDARDISED, AssumptionWarning)
    n_resamples = check_resamples("n_resamples", n_resamples, 2, floats_each=30)
    ratio = float(deviations[2] / deviations[1])
    r12, r13, r23 = correlations[np.triu_indices(3, 1)]
    statistic = float(criterion(r12, r13, r23, ratio))
    pvalue = np.nan if nobs is None else sign_pvalue(r12, r13, r23, ratio, nobs)
    bootstrap = Held(z), z is not None, n_resamples, _own_stream(rng)
    return CriterionResults(TripletEstimate(names, nobs, statistic, pvalue, ratio, *bootstrap))


def _own_stream(rng: Rng) -> Stream:
    """A stream for the later bootstrap, fixed by the state that the caller's has now."""
    stream = as_stream(rng)
    if isinstance(stream, np.random.Generator):
        return np.random.default_rng(stream.integers(2**63, size=4))
    return deepcopy(stream)
