"""Nakagawa's marginal and conditional R² as measures, with or without random intercepts.

Both divide up the variance on the scale of the link: that of the fixed effects, that of the random
intercepts, and a residual one (Nakagawa, Johnson and Schielzeth 2017).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import expit, polygamma

from pycare.core.errors import InputError, LimitError, listing
from pycare.core.options import option
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.design import Design
from pycare.design.observations import Observations, combined
from pycare.importance.families import Family
from pycare.importance.intercepts import (
    Fit,
    OneIntercept,
    SeveralIntercepts,
    glm_fits,
    group_means,
    laplace_fits,
    least_squares_fits,
)
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import check_measure
from pycare.importance.newton import GLMRows
from pycare.importance.players import Players
from pycare.importance.refitted import NoFitError, Refitted, Submodels

MAX_LEVELS = 3000  # of all grouping factors but the largest: a fit costs their cube

# The residual variances of each family and link. The first is the default, as in glmm.hp.
_OF_COUNTS = ("delta", "lognormal", "trigamma")
_RESIDUALS: dict[tuple[str, str | float], tuple[str, ...]] = {
    ("Gaussian", "identity"): ("",),
    ("binomial", "logit"): ("theoretical", "delta"),
    ("Poisson", "log"): _OF_COUNTS,
    ("negative binomial", "log"): _OF_COUNTS,
}


def nakagawa_names(family: Family) -> list[str]:
    """Those that a family has."""
    residuals = () if family.scaled else _RESIDUALS.get((family.distribution, family.link), ())
    kinds = ["marginal", "conditional"] if residuals else []
    return kinds + [f"{kind}_{residual}" for kind in kinds for residual in residuals if residual]


@dataclass(frozen=True, eq=False)
class NakagawaRSquared(Refitted):
    whole = "total variance"

    family: Family
    reml: bool  # of a Gaussian model
    levels: tuple[int, ...]  # of each grouping factor
    full: Fit  # on standardised columns
    full_fixed: float  # the variance of its fixed effects
    residual: str
    conditional: bool = False

    @classmethod
    def of(cls, design: Design, family: Family, *, reml: bool = True) -> Self:
        """The marginal R². The data are as for the family's other measures."""
        groups, names = design.data.groups, design.schema.group_names
        _check_model(design, family)
        linear = LeastSquares.of(design.with_data(groups=None))
        linear.check()
        design = linear.design.unchecked().with_data(groups=groups)
        family = replace(family, parameter=0.0)  # each submodel has its own
        model = _MixedModel(design.data, family, reml, names)
        (full,) = model.fits(np.ones((1, len(design.names) + 1), bool), lambda _: "the full model")
        design = _with_default_clusters(design)
        described = family, reml, model.levels, full, model.fixed_variance(full)
        residual = _RESIDUALS[family.distribution, family.link][0]
        return cls(design.schema, linear.design.holding(design), *described, residual)

    @property
    def symbol(self) -> str:
        return "conditional R²" if self.conditional else "marginal R²"

    @property
    def whole_on_axis(self) -> str:
        return "the variance on the link's scale" if self.residual else "the response's variance"

    @property
    def starts_at_zero(self) -> bool:
        return not (self.conditional and self.levels)

    def for_rows(self, design: Design) -> Self:
        measure = self.of(design, self.family, reml=self.reml)
        return replace(measure, residual=self.residual, conditional=self.conditional)

    def choose(self, name: str) -> Self:
        model = f"a {self.family.distribution} {'mixed model' if self.levels else 'model'}"
        kind, _, residual = check_measure(name, nakagawa_names(self.family), model).partition("_")
        return replace(self, residual=residual or self.residual, conditional=kind == "conditional")

    def full_slopes(self) -> FloatArray:
        return self.full.beta[1:]

    def facts(self) -> dict[str, object]:
        facts: dict[str, object] = {}
        if self.residual:
            facts |= {"Family": str(self.family), "Residual variance": self.residual}
        if self.levels:
            facts["No. groups"] = ", ".join(map(str, self.levels))
            facts["Method"] = "Laplace" if self.residual else "REML" if self.reml else "ML"
        return facts

    def notes(self) -> list[str]:
        effects = "fixed effects" if self.starts_at_zero else "fixed and the random effects"
        notes = [f"The {self.symbol} is the part of the variance that the {effects} explain."]
        if self.levels:
            names = listing(self.schema.group_names)
            notes.append(f"Every submodel has random intercepts for {names}, which get no share.")
        if not self.starts_at_zero:
            notes.append("The shares sum to what the terms add to those intercepts alone.")
        if self.schema.weighted:
            notes.append("The residual variance is that of a row's proportion, not of one trial.")
        if self.family.distribution == "negative binomial":
            notes.append("The dispersion is estimated afresh in each submodel.")
        return [" ".join([*notes, "A share can be negative."])]

    def submodels(
        self, data: Observations, players: Players, counts: IntArray | None = None
    ) -> Submodels:
        data = data if counts is None else _resample(data, counts)
        model = _MixedModel(data, self.family, self.reml, self.schema.group_names)
        return _NakagawaSubmodels(self, model, players)


class _MixedModel:
    """The rows, standardised and checked, with the method that fits their family."""

    def __init__(
        self, data: Observations, family: Family, reml: bool, names: tuple[str, ...]
    ) -> None:
        data, self._family = data.of_positive_weight(), family
        n, x = len(data), _standardised(data.x.to_numpy())
        self._correlations = x.T @ x / (n - 1)
        w = np.ones(n) if data.weights is None else data.weights
        offset = np.zeros(n) if data.offset is None else data.offset
        self._rows = GLMRows(np.column_stack([np.ones(n), x]), data.y, w, offset, np.arange(n))
        # A segment or a resample lacks some levels, so the others are numbered again.
        self._groups = [] if data.groups is None else [combined([each]) for each in data.groups.T]
        self.levels = tuple(int(each.max()) + 1 for each in self._groups)
        for name, groups in zip(names, self._groups, strict=True):
            _check_groups(name, groups, self._rows, family)
        if family.distribution == "Gaussian":
            self._method = self._gaussian_method(reml)
        else:
            _check_separation(self._rows, family)
            self._method = self._generalised_method(self._rows)

    def fits(self, columns: BoolArray, name: Callable[[int], str]) -> Iterator[Fit]:
        """Of subsets x (the constant, and the columns of X), which `name` names by position."""
        return _naming_failure(self._method(columns), len(columns), name)

    def fixed_variance(self, fit: Fit) -> float:
        return float(fit.beta[1:] @ self._correlations @ fit.beta[1:])

    def residual_variance(self, fit: Fit, kind: str) -> float:
        if self._family.distribution == "Gaussian":
            return fit.dispersion
        trials = self._rows.w.mean()
        if kind == "theoretical":
            return np.pi**2 / (3 * trials)
        b, t = self._null.beta[0], self._null.random
        if self._family.distribution == "binomial":
            p = expit(b - t / 2 * np.tanh(b * (1 + 2 * np.exp(-t / 2)) / 6))
            return 1 / (trials * p * (1 - p))
        relative = np.exp(-b - t / 2) + fit.dispersion  # a count's variance over its squared mean
        if kind == "trigamma":
            return float(polygamma(1, 1 / relative))
        return np.log1p(relative) if kind == "lognormal" else relative

    @cached_property
    def _null(self) -> Fit:
        """The model of the intercepts, without the offset, whose unit would change its mean."""
        rows = self._rows._replace(offset=np.zeros_like(self._rows.offset))
        fits = self._generalised_method(rows)(np.arange(rows.x.shape[1])[None] == 0)
        return next(_naming_failure(fits, 1, lambda _: "the null model"))

    def _gaussian_method(self, reml: bool) -> Callable[[BoolArray], Iterator[Fit]]:
        z = np.column_stack([self._rows.x, _standardised(self._rows.y)])
        if not self._groups:
            return partial(least_squares_fits, z)
        if len(self._groups) == 1:
            return OneIntercept(z, self._groups[0], reml)
        if (n_indicators := sum(self.levels) - max(self.levels)) > MAX_LEVELS:
            raise LimitError(
                f"too many levels: beside the largest, the grouping factors have {n_indicators:,}, "
                f"and the limit is {MAX_LEVELS:,}: use a sample of the groups, or fewer factors"
            )
        return SeveralIntercepts(z, np.column_stack(self._groups))

    def _generalised_method(self, rows: GLMRows) -> Callable[[BoolArray], Iterator[Fit]]:
        if not self._groups:
            return partial(glm_fits, self._family, rows)
        return partial(laplace_fits, self._family, rows, np.column_stack(self._groups))


class _NakagawaSubmodels(Submodels):
    def __init__(self, measure: NakagawaRSquared, model: _MixedModel, players: Players) -> None:
        super().__init__(players)
        self._measure, self._model = measure, model

    def fit(self, members: BoolArray) -> Iterator[tuple[int, float]]:
        fits = self._model.fits(self.columns(members), lambda i: self.name(members[i]))
        for position, fit in enumerate(fits):
            fixed = self._model.fixed_variance(fit)
            residual = self._model.residual_variance(fit, self._measure.residual)
            explained = fixed + fit.random if self._measure.conditional else fixed
            yield position, explained / (fixed + fit.random + residual)


def _naming_failure(fits: Iterator[Fit], n: int, name: Callable[[int], str]) -> Iterator[Fit]:
    for position in range(n):
        try:
            yield next(fits)
        except NoFitError as error:
            raise NoFitError(f"{name(position)} did not converge: {error}") from error


def _standardised(x: FloatArray) -> FloatArray:
    return (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)


def _check_model(design: Design, family: Family) -> None:
    data, name = design.data.of_positive_weight(), listing([design.schema.endog_name])
    if not nakagawa_names(family):
        what = "Nakagawa's R² is" if data.groups is None else "random intercepts are"
        model = f"{family}, free dispersion" if family.scaled else family
        raise InputError(
            f"{what} for Gaussian models, the logit, and Poisson or negative binomial counts with "
            f"the log link, and not for this model ({model})"
        )
    if data.y.ndim > 1:
        raise InputError(f"a mixed model has one response, and not {name}")
    if family.weighted_trials or (family.distribution != "binomial" and data.weights is not None):
        raise InputError(
            "Nakagawa's R², and so a mixed model, takes no weights but a binomial model's trials",
            argument="weights",
        )
    trials = np.ones(len(data)) if data.weights is None else data.weights
    counts = np.append(trials, trials * data.y)
    if family.distribution != "Gaussian" and np.abs(counts - counts.round()).max() > 1e-6:
        wanted = f"successes out of a whole number of trials ({option('weights')} are trials)"
        raise InputError(
            f"for Nakagawa's R², and so for a mixed model, {name} must count whole "
            + (wanted if family.distribution == "binomial" else "events")
        )
    if trials.max() > 1 and np.isin(data.y, (0, 1)).all():
        raise InputError(
            f"no row of {name} has both successes and failures, so the weights look like "
            "frequencies. Nakagawa's R² would take them for trials, and be far too high: repeat "
            "each row that many times instead",
            argument="weights",
        )


def _check_groups(name: str, groups: IntArray, rows: GLMRows, family: Family) -> None:
    n, n_levels = len(groups), groups.max() + 1
    within = rows.x - group_means(rows.x, groups)[groups]
    # Each direction of X that is constant within groups uses up the mean of one group.
    n_constant = np.count_nonzero(np.linalg.eigvalsh(within.T @ within) < 1e-12 * n)
    means = group_means(rows.y[:, None], groups)
    if n_levels == 1:
        cause = "it has only one level"
    elif n_levels <= n_constant:
        cause = "the fixed effects fit the mean of every group, or a term repeats the groups"
    elif family.distribution == "Gaussian" and n_levels == n:
        cause = "it has a level for every row, and so is the residual"
    elif family.distribution == "binomial" and np.isin(means, (0, 1)).all():
        cause = "there is separation, since no group has both successes and failures"
    else:
        return
    raise NoFitError(f"the variance of the intercepts for {name!r} cannot be estimated: {cause}")


def _check_separation(rows: GLMRows, family: Family) -> None:
    """A submodel has separation only if the full model has. The dispersion plays no part."""
    is_count = family.distribution != "binomial"
    _, full = rows.optimum(Family("Poisson", "log") if is_count else family)
    if full.separated:
        raise NoFitError(
            "there is separation: the terms predict some responses perfectly, as when a level has "
            "only zeros. A coefficient is then infinite, and so is the variance that Nakagawa's "
            "R² shares out: merge such levels, or leave the term out"
        )


def _is_constant_within(values: IntArray, groups: IntArray) -> bool:
    return bool(combined([groups, values]).max() == combined([groups]).max())


def _outermost(groups: IntArray) -> list[IntArray]:
    """The grouping factors that are nested in no other. Of two that are alike, the first."""
    found: list[IntArray] = []
    for factor in sorted(groups.T, key=lambda each: len(np.unique(each))):
        if not any(_is_constant_within(outer, factor) for outer in found):
            found.append(factor)
    return found


def _with_default_clusters(design: Design) -> Design:
    if design.data.groups is None:
        return design
    outermost, *crossed = _outermost(design.data.groups)
    obstacle = (
        f"its grouping factors are crossed, so none holds independent rows: name as "
        f"{option('clusters')} the one to resample. The intervals then take the levels of the "
        "others as given"
    )
    design = design.with_schema(bootstrap_obstacle=obstacle if crossed else None)
    return design.with_data(clusters=outermost)


def _resample(data: Observations, counts: IntArray) -> Observations:
    """A group that is drawn twice is two groups. A factor across the clusters keeps its levels."""
    rows = np.repeat(np.arange(len(data)), counts)
    if data.groups is None:
        return data.rows(rows)
    if not any(_is_constant_within(counts, factor) for factor in _outermost(data.groups)):
        raise InputError(
            "a mixed model is resampled by whole groups: each must lie within one cluster"
        )
    copy = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    groups = [
        combined([factor[rows], copy]) if _is_constant_within(counts, factor) else factor[rows]
        for factor in data.groups.T
    ]
    return replace(data.rows(rows), groups=np.column_stack(groups))
