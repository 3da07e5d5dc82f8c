"""The Relevance-Causal model."""

from typing import Literal, Self, get_args

from pycare.causal.criterion import COLLINEAR
from pycare.causal.diagnostics import BY_VARIANCE, STANDARDISED, explained_by_variance
from pycare.causal.estimate import RCEstimate
from pycare.causal.forward import N_SCREENED, Path, Settings, Start, select_forward
from pycare.causal.relevance import Candidates
from pycare.causal.results import RCResults
from pycare.core.errors import (
    AssumptionWarning,
    ConstantColumnWarning,
    InputError,
    RankWarning,
    listing,
    warn,
)
from pycare.core.limits import check_memory
from pycare.core.options import check_choice, check_count, check_fraction
from pycare.core.spelling import setting
from pycare.core.types import Data, Missing
from pycare.design.data import design_from_data
from pycare.design.design import Design
from pycare.design.formula import design_from_formula
from pycare.design.model import Model
from pycare.design.sample import Sample

PairSearch = Literal["auto", "exhaustive", "screened"]
MAX_EXHAUSTIVE = 1000
_UNUSABLE = "collinear with the selected columns, or giving a row leverage 1"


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
        factors = [term.name for term in Sample.of(design).terms if term.categorical]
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
        settings = checked_settings(design.exog.shape, k, causal_weight, start, pair_search)
        data = Candidates.of(design.exog.to_numpy(), design.endog)
        _check_candidates(design, data)
        path = select_forward(data, settings)
        if k is not None and len(path.steps) < k:
            raise InputError(
                f"k is {k}, but only {len(path.steps)} columns can be selected: "
                f"{listing(design.names[list(path.skipped)])} had to be skipped "
                f"(constant, {_UNUSABLE})"
            )
        _warn_about_skipped(design, path)
        if not path.steps:
            raise InputError("no column can be selected: each gives a row leverage 1")
        doubt = warn_about_variances(data, settings, path)
        return RCResults(RCEstimate.of(Sample.of(design), data, settings, path, doubt))


def warn_about_variances(data: Candidates, settings: Settings, path: Path) -> str | None:
    """Warn if the variances break what C assumes, and return the reason."""
    if settings.causal_weight == 0 or not path.steps:
        return None
    if data.look_standardised():
        doubt = STANDARDISED
    elif explained_by_variance(path.columns, data.sd_ratio, data.correlations, len(data.y)):
        doubt = f"{BY_VARIANCE}: compare {setting('causal_weight', 0)}"
    else:
        return None
    warn(doubt, AssumptionWarning)
    return doubt


def _warn_about_skipped(design: Design, path: Path) -> None:
    constant = [j for j, why in path.skipped.items() if why == "constant"]
    others = [j for j, why in path.skipped.items() if why != "constant"]
    if constant:
        names = listing(design.names[constant])
        warn(f"constant columns are skipped: {names}", ConstantColumnWarning)
    if others:
        warn(f"skipped {listing(design.names[others])} ({_UNUSABLE})", RankWarning)


def checked_settings(
    shape: tuple[int, int],
    k: int | None,
    causal_weight: float,
    start: Start,
    pair_search: PairSearch,
) -> Settings:
    n, p = shape
    check_choice("start", start, get_args(Start))
    check_choice("pair_search", pair_search, get_args(PairSearch))
    if n < 3:
        raise InputError(f"too few rows: a leave-one-out error needs at least 3, not {n}")
    most = min(p, n - 2)
    if k is not None and check_count("k", k) > most:
        raise InputError(f"k is {k}, but {p} columns and {n} rows allow at most {most}")
    widest = {"auto": MAX_EXHAUSTIVE, "exhaustive": p, "screened": N_SCREENED}[pair_search]
    exhaustive = p <= widest
    check_memory(3 * n * p, f"RC on {n:,} x {p:,} values", "prescreen the columns")
    if exhaustive and start == "pair":
        check_memory(
            12 * p * p,
            f"searching all pairs of {p:,} columns",
            f"use {setting('pair_search', 'screened')}",
        )
    weight = check_fraction("causal_weight", causal_weight)
    return Settings(min(5, most) if k is None else int(k), weight, start, exhaustive)


def _check_candidates(design: Design, data: Candidates) -> None:
    if not data.sd_ratio.any():
        raise InputError("every column is constant", reason="constant_column")
    copies = 1 - data.correlations**2 <= COLLINEAR
    if copies.any():
        raise InputError(
            f"column {listing(design.names[copies])} is collinear with the response, so C is not "
            "defined: drop it"
        )
