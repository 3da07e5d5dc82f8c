"""The pseudo-R² of a generalised linear model as a measure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import exp, expm1
from typing import NamedTuple, Self

import numpy as np

from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.design.design import Design, checked
from pycare.design.observations import Observations
from pycare.games.memoised import MemoisedValue, keys_of
from pycare.games.value import SubsetValue
from pycare.importance.families import Family, likelihood_constant
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import check_measure
from pycare.importance.newton import MAX_STEPS, Newton, Optimum
from pycare.importance.players import Players
from pycare.importance.refitted import NoFitError, Refitted, Submodels

PSEUDO_RSQUARED = {
    "mcfadden": "McFadden",
    "cox_snell": "Cox-Snell",
    "nagelkerke": "Nagelkerke",
    "estrella": "Estrella",
    "deviance": "Deviance",
}
# A fit that has converged falls short of the best deviance by a far smaller part of the null's.
_MAX_SHORTFALL = 1e-6


class Null(NamedTuple):
    """The model of the intercept, with the offset and the weights."""

    loglike: float
    deviance: float
    n: float  # the sum of the weights


def pseudo_rsquared(measure: str, gain: float, null: Null) -> float:
    """From the gain in log-likelihood over the null model."""
    if measure == "deviance":
        return min(2 * gain / null.deviance, 1)
    mcfadden = min(gain / -null.loglike, 1)
    if measure == "mcfadden":
        return mcfadden
    if measure == "estrella":
        return 1 - (1 - mcfadden) ** (-2 * null.loglike / null.n)
    cox_snell = -expm1(-2 * gain / null.n)
    return cox_snell if measure == "cox_snell" else cox_snell / (1 - exp(2 * null.loglike / null.n))


@dataclass(frozen=True, eq=False)
class PseudoRSquared(Refitted):
    family: Family
    kind: str
    total_weight: float
    slopes: FloatArray  # of the full model
    separation: str | None = None

    never_negative = True

    @classmethod
    def of(cls, design: Design, family: Family, fitted: FloatArray | None = None) -> Self:
        """The offset is not subtracted from the response, and the weights include binomial trials.

        `fitted` is the linear predictor of somebody else's fit, which must be the optimum.
        """
        _check_range(design, family)
        linear = LeastSquares.of(design)
        linear.check()
        data, kind = (
            linear.design.unchecked().data,
            "mcfadden" if family.has_likelihood else "deviance",
        )
        total = len(data) if data.weights is None else data.weights.sum()
        slopes = _full_fit(data, family, fitted).beta[1:]
        return cls(linear.schema, linear.design, family, kind, float(total), slopes)

    @property
    def name(self) -> str:
        return f"{PSEUDO_RSQUARED[self.kind]} R-squared"

    @property
    def symbol(self) -> str:
        return f"{PSEUDO_RSQUARED[self.kind]} R²"

    @property
    def whole(self) -> str:
        return "null deviance" if self.kind == "deviance" else "a perfect fit"

    @property
    def whole_on_axis(self) -> str:
        return "the null deviance" if self.kind == "deviance" else f"a perfect {self.symbol}"

    def on(self, design: Design) -> Self:
        return replace(self.of(design, self.family), kind=self.kind)

    def choose(self, name: str) -> Self:
        if name in PSEUDO_RSQUARED and name != "deviance" and not self.family.has_likelihood:
            raise InputError(
                f"measure {name!r} needs a fixed dispersion, and that of this "
                f"{self.family.distribution} model is free: use 'deviance', in which it cancels",
                argument="measure",
            )
        allowed = PSEUDO_RSQUARED if self.family.has_likelihood else ["deviance"]
        return replace(self, kind=check_measure(name, allowed, "a generalised linear model"))

    def full_slopes(self) -> FloatArray:
        return self.slopes

    def facts(self) -> dict[str, object]:
        return {"Family": str(self.family)}

    def notes(self) -> list[str]:
        notes = [f"{self.separation[0].upper()}{self.separation[1:]}."] if self.separation else []
        if self.schema.weighted:
            notes.append(
                f"Weights and trials stand for repeated rows, {self.total_weight:,.10g} in all. A "
                "bootstrap draws each row whole, with its weight."
            )
        return notes

    def submodels(
        self, data: Observations, players: Players, counts: IntArray | None = None
    ) -> Submodels:
        return _GLMs(self, _Rows.of(data, counts), players)

    def keeping(self, value: SubsetValue) -> Self:
        assert isinstance(value, MemoisedValue)
        kept = super().keeping(value)
        if not (isinstance(value.find, Submodels) and (separated := value.find.separated)):
            return kept
        smallest = value.find.name(min(separated, key=np.count_nonzero))
        message = (
            f"there is separation in at least {len(separated):,} of the {len(value.rows):,} "
            f"submodels, such as {smallest}: some responses are predicted perfectly. The "
            "coefficients are then infinite, but the measure exists, as a limit, and was used"
        )
        warn(message, AssumptionWarning)
        return replace(kept, separation=message)


def generalised(design: Design, family: Family) -> PseudoRSquared:
    """From a response of numbers; or, if binomial, of two classes or successes and failures."""
    y, labels, name = design.data.y, design.schema.endog_labels, listing([design.schema.endog_name])
    if labels is None:
        return PseudoRSquared.of(design, family)
    if family.distribution != "binomial":
        raise InputError(
            f"a {family.distribution} response is one column of numbers, unlike {name}"
        )
    if len(labels) != 2:
        raise InputError(
            f"a binomial response has two classes, or the two columns of successes and failures, "
            f"but {name} has {listing(labels)}"
        )
    numeric = design.with_schema(endog_kind="one", endog_labels=None)
    if y.ndim == 1:
        note = f"The model is of the chance that {name} is {listing(labels[1:])}."
        return PseudoRSquared.of(numeric.with_note(note), family)
    negative = np.flatnonzero((y < 0).any(axis=1))
    if len(negative):
        raise InputError(
            f"{name} has a negative count in row {listing(design.data.x.index[negative])}"
        )
    trials = y.sum(axis=1)
    shares = np.divide(y[:, 0], trials, out=np.zeros(len(y)), where=trials > 0)
    weights = trials if design.data.weights is None else trials * design.data.weights
    design = numeric.with_data(y=shares, weights=weights).with_schema(endog_name=labels[0])
    return PseudoRSquared.of(checked(design), family)


def _check_range(design: Design, family: Family) -> None:
    y = design.data.y
    if family.distribution == "binomial":
        outside, allowed = (y < 0) | (y > 1), "from 0 to 1"
    elif family.distribution == "negative binomial" or 0 < family.variance_power < 2:
        outside, allowed = y < 0, "0 or more"
    else:
        outside, allowed = (y <= 0) & (family.variance_power != 0), "positive"
    if outside.any():
        first = int(np.argmax(outside))
        name, row = listing([design.schema.endog_name]), listing([design.data.x.index[first]])
        raise InputError(
            f"a {family.distribution} response must be {allowed}, and {name} is {y[first]:g} in "
            f"row {row}"
        )


class _GLMs(Submodels):
    def __init__(self, measure: PseudoRSquared, rows: "_Rows", players: Players) -> None:
        super().__init__(players)
        self._kind = measure.kind
        self._newton = newton = rows.newton(measure.family)
        constant = rows.w @ likelihood_constant(measure.family, rows.y)
        deviance = 2 * (newton.null_loss - newton.saturated_loss)
        self._null = Null(float(constant - newton.null_loss), deviance, float(rows.w.sum()))

    def fit(self, members: BoolArray) -> Iterator[tuple[int, float]]:
        for optimum in self._newton.optima(self.columns(members), self._parents(members)):
            subset = members[optimum.position]
            if np.isnan(optimum.loss):
                raise _not_converged(self.name(subset))
            if optimum.separated:
                self.separated.append(subset)
            gain = max(self._newton.null_loss - optimum.loss, 0)
            yield optimum.position, pseudo_rsquared(self._kind, gain, self._null)

    def _parents(self, members: BoolArray) -> IntArray:
        """The position of each subset less its last player, or -1 if that is not among them."""
        ordered = members[:, self.players.order]
        positions = {key: i for i, key in enumerate(keys_of(ordered))}
        sizes = ordered.sum(axis=1)
        all_but_last = ordered & (ordered.cumsum(axis=1) < sizes[:, None])
        return np.where(sizes > 0, [positions.get(key, -1) for key in keys_of(all_but_last)], -1)


class _Rows(NamedTuple):
    x: FloatArray
    y: FloatArray
    w: FloatArray
    offset: FloatArray
    kept: IntArray

    @classmethod
    def of(cls, data: Observations, counts: IntArray | None = None) -> "_Rows":
        """The rows of positive weight, with each run of repeated rows as one."""
        w = np.ones(len(data)) if data.weights is None else data.weights
        offset = np.zeros(len(data)) if data.offset is None else data.offset
        table = np.column_stack([data.x.to_numpy(), data.y, offset])
        starts = np.flatnonzero(np.r_[True, (table[1:] != table[:-1]).any(axis=1)])
        w = np.add.reduceat(w if counts is None else w * counts, starts)
        kept = starts[w > 0]
        x = table[kept, :-2]
        x = np.column_stack([np.ones(len(x)), x - np.median(x, axis=0)])
        return cls(x, data.y[kept], w[w > 0], offset[kept], kept)

    def newton(self, family: Family) -> Newton:
        newton = Newton(family, self.x, self.y, self.w, self.offset)
        if not np.isfinite(newton.null_loss):
            raise _not_converged("the null model")
        if not newton.null_loss - newton.saturated_loss > 1e-12 * abs(newton.saturated_loss):
            raise NoFitError("the null model fits exactly, so there is nothing to explain")
        return newton


def _full_fit(data: Observations, family: Family, fitted: FloatArray | None) -> Optimum:
    """The model of all columns, which must be the fit that was given."""
    rows = _Rows.of(data)
    newton = rows.newton(family)
    (full,) = newton.optima(np.ones((1, rows.x.shape[1]), bool), np.array([-1]))
    if np.isnan(full.loss):
        raise _not_converged("the full model")
    if fitted is not None:
        shortfall = newton.loss_at(fitted[rows.kept]) - full.loss
        if not abs(shortfall) <= _MAX_SHORTFALL * (newton.null_loss - newton.saturated_loss):
            raise InputError(
                "the fitted values are not those of maximum likelihood on the fit's data: it is "
                "constrained or penalised, did not converge, or its data were changed afterwards"
            )
    return full


def _not_converged(name: str) -> NoFitError:
    return NoFitError(
        f"{name} did not converge in {MAX_STEPS} steps. That happens when its best mean lies at "
        "the edge of what the link allows: try a link without bounds, such as the logit for "
        "proportions or the log for other responses"
    )
