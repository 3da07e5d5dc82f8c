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
from pycare.importance.families import FAMILIES, Family, likelihood_constant
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import NAKAGAWA_NAMES, Measure, check_measure
from pycare.importance.mixed import NakagawaRSquared, nakagawa_names
from pycare.importance.newton import GLMRows, Newton, Optimum, not_converged
from pycare.importance.players import Players
from pycare.importance.refitted import Refitted, Submodels
from pycare.importance.responses import JointRSquared
from pycare.segments.fit import capitalised

PSEUDO_RSQUARED = {
    "mcfadden": "McFadden",
    "cox_snell": "Cox-Snell",
    "nagelkerke": "Nagelkerke",
    "estrella": "Estrella",
    "deviance": "Deviance",
}
# A fit that has converged falls short of the best deviance by a far smaller part of the null's.
_MAX_SHORTFALL = 1e-6


class NullModel(NamedTuple):
    """The model of the intercept, with the offset and the weights."""

    loglike: float
    deviance: float
    n: float  # the sum of the weights


def pseudo_rsquared(measure: str, gain: float, null: NullModel) -> float:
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
    estimates_alpha: bool = False  # so that each segment has its own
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
        data, estimates_alpha = (
            linear.design.unchecked().data,
            family == FAMILIES["negative_binomial"],
        )
        rows = GLMRows.of(data)
        family, full = rows.optimum(family)
        if np.isnan(full.loss):
            raise not_converged("the full model")
        if fitted is not None:
            _check_optimal(Newton(family, rows), fitted[rows.kept], full)
        kind = "mcfadden" if family.has_likelihood else "deviance"
        described = family, kind, float(rows.w.sum()), full.beta[1:], estimates_alpha
        return cls(linear.schema, linear.design, *described)

    @property
    def symbol(self) -> str:
        return f"{PSEUDO_RSQUARED[self.kind]} R²"

    @property
    def whole(self) -> str:
        return "null deviance" if self.kind == "deviance" else "a perfect fit"

    @property
    def whole_on_axis(self) -> str:
        return "the null deviance" if self.kind == "deviance" else f"a perfect {self.symbol}"

    def for_rows(self, design: Design) -> Self:
        family = FAMILIES["negative_binomial"] if self.estimates_alpha else self.family
        return replace(self.of(design, family), kind=self.kind)

    def choose(self, name: str) -> Measure:
        if name in NAKAGAWA_NAMES:
            return NakagawaRSquared.of(self.design.get(), self.family).choose(name)
        if name in PSEUDO_RSQUARED and name != "deviance" and not self.family.has_likelihood:
            raise InputError(
                f"measure {name!r} needs a fixed dispersion, and that of this "
                f"{self.family.distribution} model is free: use 'deviance', in which it cancels",
                argument="measure",
            )
        own = PSEUDO_RSQUARED if self.family.has_likelihood else ["deviance"]
        allowed = [*own, *nakagawa_names(self.family)]
        return replace(self, kind=check_measure(name, allowed, "a generalised linear model"))

    def full_slopes(self) -> FloatArray:
        return self.slopes

    def facts(self) -> dict[str, object]:
        if self.estimates_alpha:
            alpha = f"{self.family.parameter:.4g}"
            return {"Family": str(FAMILIES["negative_binomial"]), "Dispersion α": alpha}
        return {"Family": str(self.family)}

    def notes(self) -> list[str]:
        notes = [f"{capitalised(self.separation)}."] if self.separation else []
        if self.schema.weighted:
            notes.append(
                f"Weights and trials stand for repeated rows, {self.total_weight:,.10g} in all. A "
                "bootstrap draws each row whole, with its weight."
            )
        return notes

    def submodels(
        self, data: Observations, players: Players, counts: IntArray | None = None
    ) -> Submodels:
        return _GLMs(self, GLMRows.of(data, counts), players)

    def remembering(self, value: SubsetValue) -> Self:
        assert isinstance(value, MemoisedValue)
        kept = super().remembering(value)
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


def measure_of_family(design: Design, family: Family) -> Measure:
    """The default measure of a model that was given by its data."""
    if family.distribution == "binomial" and design.data.y.ndim > 1:
        family = replace(family, weighted_trials=design.data.weights is not None)
    if family.distribution != "Gaussian":
        design = _with_numeric_response(design, family)
        _check_range(design, family)
    if design.data.groups is not None:
        return NakagawaRSquared.of(design, family)
    if family.distribution != "Gaussian":
        return PseudoRSquared.of(design, family)
    return LeastSquares.of(design) if design.data.y.ndim == 1 else JointRSquared.of(design)


def _with_numeric_response(design: Design, family: Family) -> Design:
    """From a response of numbers; or, if binomial, of two classes or successes and failures."""
    y, labels, name = design.data.y, design.schema.endog_labels, listing([design.schema.endog_name])
    if labels is None:
        return design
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
        return numeric.with_note(note)
    negative = np.flatnonzero((y < 0).any(axis=1))
    if len(negative):
        raise InputError(
            f"{name} has a negative count in row {listing(design.data.x.index[negative])}"
        )
    trials = y.sum(axis=1)
    shares = np.divide(y[:, 0], trials, out=np.zeros(len(y)), where=trials > 0)
    weights = trials if design.data.weights is None else trials * design.data.weights
    design = numeric.with_data(y=shares, weights=weights).with_schema(endog_name=labels[0])
    return checked(design)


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
    def __init__(self, measure: PseudoRSquared, rows: GLMRows, players: Players) -> None:
        super().__init__(players)
        self._kind = measure.kind
        self._newton = newton = Newton(measure.family, rows)
        constant = float(rows.w @ likelihood_constant(measure.family, rows.y))
        self._null = NullModel(constant - newton.null_loss, newton.null_deviance, rows.w.sum())

    def fit(self, members: BoolArray) -> Iterator[tuple[int, float]]:
        for optimum in self._newton.optima(self.columns(members), self._parents(members)):
            subset = members[optimum.position]
            if np.isnan(optimum.loss):
                raise not_converged(self.name(subset))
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


def _check_optimal(newton: Newton, fitted: FloatArray, full: Optimum) -> None:
    excess_deviance = 2 * (newton.loss_at(fitted) - full.loss)
    if not abs(excess_deviance) <= _MAX_SHORTFALL * newton.null_deviance:
        raise InputError(
            "the fitted values are not those of maximum likelihood on the fit's data: it is "
            "constrained or penalised, did not converge, or its data were changed afterwards"
        )
