"""R² and adjusted R² as measures: one correlation matrix holds the fit of every submodel."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.core.errors import InputError, RankWarning, listing, warn
from pycare.core.options import locate
from pycare.core.types import EPS, BoolArray, Data, FloatArray, IntArray
from pycare.design.design import Design, check_varying, estimable
from pycare.design.frames import carried_labels, read_covariance
from pycare.design.schema import Schema
from pycare.games.value import Block, SubsetValue
from pycare.importance.measure import Measure, Refits, Refitter, check_measure
from pycare.importance.metrics import METRICS
from pycare.importance.players import Players
from pycare.importance.subsets import RSquared
from pycare.resampling.covariances import Reweighted, as_correlations
from pycare.resampling.schemes import RowBootstrap, Scheme, count_rows
from pycare.resampling.streams import Stream
from pycare.shrinkage.moments import Rows, standardise_columns
from pycare.shrinkage.passes import compute_moments

_TOLERATED_ERROR = 1e-8

# Below this eigenvalue, rounding cannot tell a correlation matrix from a singular one.
SINGULAR = 1e-13


@dataclass(frozen=True, eq=False)
class LeastSquares(Measure):
    """Correlations and standard deviations of the columns of X and, last, of y."""

    symbol = "R²"
    whole = "total variance"
    whole_on_axis = "the response's variance"
    metrics = METRICS
    never_negative = True

    correlations: FloatArray
    deviations: FloatArray
    known: Held[RSquared] = field(default_factory=Held)  # the value that gave the shares

    @classmethod
    def of(cls, design: Design) -> Self:
        """Of several responses, the first. Other measures start from it, to check their columns."""
        design.data.check_options("relative importance", used=("weights", "offset", "clusters"))
        design = estimable(design)
        data = design.data.of_positive_weight()
        n, p = data.x.shape
        if n <= p:
            raise InputError(
                f"too few rows: least squares on {p} columns needs at least {p + 1}, and there "
                f"are {n}; CAR scores with shrinkage work for any number"
            )
        moments = compute_moments(
            data.x, data.y if data.y.ndim == 1 else data.y[:, 0], data.weights
        )
        check_varying(design, moments.scaling.varies)
        rho = moments.correlations[:, None]
        correlations = np.block([[moments.gram, rho], [rho.T, 1]])
        scale = np.append(moments.scaling.scale, moments.rows.y_scaling.scale)
        held = Held(design, (moments.fingerprint,))
        return cls(design.schema, held, correlations, scale * moments.rows.bessel)

    @classmethod
    def of_covariance(cls, cov: Data, response: Hashable | None) -> Self:
        correlations, deviations, labels = read_covariance(cov)
        p = len(deviations) - 1
        if p < 1:
            raise InputError("there are no predictors")
        default = pd.Index(["y", *(f"X{number}" for number in range(1, p + 1))])
        known = default if labels is None else labels
        y = 0 if response is None else int(locate(known, [response], "response")[0])
        order = np.append(np.delete(np.arange(p + 1), y), y)
        name, names = ("y", default[1:]) if labels is None else (labels[y], labels.delete(y))
        schema = replace(Schema.named(name, names), labels=carried_labels(cov))
        return cls(schema, Held(), correlations[np.ix_(order, order)], deviations[order])

    def for_rows(self, design: Design) -> Self:
        return self.of(design)

    def choose(self, name: str) -> Measure:
        return least_squares_measure(self, name)

    def value(self, players: Players) -> RSquared:
        if self.known.is_present:
            return self.known.get()
        return RSquared(self.correlations[None], players)

    def remembering(self, value: SubsetValue) -> Self:
        assert isinstance(value, RSquared)
        return replace(self, known=Held(value))

    def full_slopes(self) -> FloatArray:
        slopes = np.linalg.solve(self.correlations[:-1, :-1], self.correlations[:-1, -1])
        return np.where(np.abs(slopes) > 1e-13, slopes, 0)  # rounding has no direction

    def refitter(self, players: Players, *, fixed: bool = False) -> Refitter:
        """`fixed` asks to resample residuals instead of rows."""
        data = self.design.get().data
        data = data.of_positive_weight() if fixed else data  # such a row has no residual to offer
        rows = Rows.of(len(data), None, data.weights)
        z, _ = standardise_columns(np.column_stack([data.x.to_numpy(), data.y]), rows.w)
        z /= rows.bessel
        return (FixedRegressors if fixed else RandomRegressors)(z, data.weights, players)

    def check(self) -> None:
        values, vectors = np.linalg.eigh(self.correlations[:-1, :-1])
        if values[0] < SINGULAR:
            involved = np.abs(vectors[:, values < SINGULAR]).max(axis=1) > 1e-6
            raise InputError(
                f"columns {listing(self.schema.names[involved])} are collinear (the correlation "
                "matrix is singular): drop one of them"
            )
        # The rounding error of an R² is about epsilon times the squared standardised slopes. Those
        # of a submodel may far exceed the full model's, but never 1 / the smallest eigenvalue.
        errors = EPS / values
        weak = errors > _TOLERATED_ERROR
        if weak.any():
            variance_inflation = (vectors[:, weak] ** 2 / values[weak]).sum(axis=1)
            inflated = listing(self.schema.names[variance_inflation > 100])
            warn(
                f"columns {inflated} are nearly collinear: the shares may be off by "
                f"{errors[0]:.0e}",
                RankWarning,
            )


class RandomRegressors(Refitter):
    """`z` holds the standardised columns of X and, last, y."""

    def __init__(self, z: FloatArray, weights: FloatArray | None, players: Players) -> None:
        self._data, self._players = Reweighted(z, weights), players
        self.n_rows, self.batch = len(z), self._data.batch

    def refit(self, counts: IntArray) -> Refits:
        return self._refits(counts, self._data.covariances(counts))

    def _refits(self, counts: IntArray, covariances: FloatArray) -> Refits:
        correlations, usable = usable_correlations(covariances, covariances.shape[-1] - 1)
        value = RSquared(correlations[usable], self._players)
        return Refits(
            counts if usable.all() else counts[usable], value, covariances[usable, -1, -1]
        )


class FixedRegressors(RandomRegressors):
    """Fitted values plus resampled residuals, which weights make comparable as precisions."""

    def resample(self, scheme: Scheme, stream: Stream, size: int, batch: int) -> Iterator[Refits]:
        """Residuals are always drawn one by one, so the scheme plays no part."""
        w = self._data.weights / self._data.weights.sum()
        whole = self._data.covariances(np.ones((1, self.n_rows)))
        centred = self._data.z - w @ self._data.z
        x = centred[:, :-1]
        fitted = x @ np.linalg.solve(whole[0, :-1, :-1], whole[0, :-1, -1])
        residuals = (centred[:, -1] - fitted) * np.sqrt(w)
        for rows in RowBootstrap(self.n_rows).indices(stream, size, batch):
            y = fitted + residuals[rows] / np.sqrt(w)
            y -= (y @ w)[:, None]
            weighted = y * (w / (1 - w @ w))
            covariances = np.repeat(whole, len(rows), axis=0)
            covariances[:, -1, :-1] = covariances[:, :-1, -1] = weighted @ x
            covariances[:, -1, -1] = np.vecdot(weighted, y)
            yield self._refits(count_rows(rows), covariances)


def usable_correlations(covariances: FloatArray, p: int) -> tuple[FloatArray, BoolArray]:
    """They are usable if no variable is constant, and the first `p` are not collinear."""
    correlations, usable = as_correlations(covariances)
    of_x = correlations[usable, :p, :p]
    try:  # a tenth of the cost of the eigenvalues, and nearly always enough
        np.linalg.cholesky(of_x - SINGULAR * np.eye(p))
    except np.linalg.LinAlgError:
        usable[np.flatnonzero(usable)] = np.linalg.eigvalsh(of_x)[:, 0] >= SINGULAR
    return correlations, usable


def least_squares_measure(rsquared: Measure, name: str) -> Measure:
    """R² itself, which is also the deviance explained, or its adjustment."""
    if check_measure(name, ["r2", "adjusted", "deviance"], "least squares") != "adjusted":
        return rsquared
    if rsquared.nobs is None:
        raise InputError(
            "adjusted R² needs the number of rows, which a covariance matrix does not give",
            argument="measure",
        )
    n, p = rsquared.design.unchecked().data.of_positive_weight().x.shape
    if n < p + 2:
        raise InputError(f"too few rows: adjusted R² of {p} columns needs {p + 2}, not {n}")
    return Adjusted(rsquared.schema, rsquared.design, rsquared, n)


@dataclass(frozen=True, eq=False)
class Adjusted(Measure):
    name = "Adj. R-squared"
    symbol = "adjusted R²"
    whole = "total variance"

    rsquared: Measure
    n: int  # the rows of positive weight

    @property
    def whole_on_axis(self) -> str:
        return f"{self.rsquared.whole_on_axis}, adjusted"

    def notes(self) -> list[str]:
        own = (
            "Under adjusted R², a term that explains less than chance would gets a negative share."
        )
        return [*self.rsquared.notes(), own]

    def value(self, players: Players) -> SubsetValue:
        return _AdjustedValue(self.rsquared.value(players), players, self.n)

    def check(self) -> None:
        self.rsquared.check()

    def for_rows(self, design: Design) -> Measure:
        return least_squares_measure(self.rsquared.for_rows(design), "adjusted")

    def full_slopes(self) -> FloatArray | None:
        return self.rsquared.full_slopes()

    def refitter(self, players: Players) -> Refitter:
        return _AdjustedRefitter(self.rsquared.refitter(players), players, self.n)


class _AdjustedValue(SubsetValue):
    game: Players

    def __init__(self, rsquared: SubsetValue, players: Players, n: int) -> None:
        self._rsquared, self._n = rsquared, n
        self.game, self.n_weightings = players, rsquared.n_weightings

    def of(self, members: BoolArray) -> FloatArray:
        return self._adjust(self._rsquared.of(members), (members @ self.game.widths)[:, None])

    def table(self) -> FloatArray:
        return self._adjust(self._rsquared.table(), self._widths_from(0)[:, None])

    def blocks(self, outer: IntArray, n_outer: int) -> Iterator[Block]:
        # The blocks of an R² leave out that of the terms in always.
        (of_always,) = self._rsquared.of(np.zeros((1, len(self.game)), dtype=bool))
        inner_widths = self._widths_from(n_outer)[:, None, None]
        for masks, parts in self._rsquared.blocks(outer, n_outer):
            gains = np.hstack(list(parts)).reshape(len(inner_widths), len(masks), -1)
            widths = inner_widths + (self.game.members(masks) @ self.game.widths)[:, None]
            yield Block(masks, [self._adjust(of_always + gains, widths).reshape(len(gains), -1)])

    def _widths_from(self, first: int) -> IntArray:
        """By mask, the number of columns of each subset of the players from this place on."""
        widths = np.zeros(1, dtype=np.intp)
        for player in self.game.order[first:]:
            widths = np.append(widths, widths + self.game.widths[player])
        return widths

    def _adjust(self, rsquared: FloatArray, widths: IntArray) -> FloatArray:
        q = len(self.game.always) + widths
        return 1 - (1 - rsquared) * (self._n - 1) / (self._n - 1 - q)


class _AdjustedRefitter(Refitter):
    def __init__(self, rsquared: Refitter, players: Players, n: int) -> None:
        self._rsquared, self._players, self._n = rsquared, players, n
        # A block of every resample is held at once.
        most = max(2**22 >> len(players), 1)
        self.n_rows, self.batch = rsquared.n_rows, min(rsquared.batch, most)

    def refit(self, counts: IntArray) -> Refits:
        refits = self._rsquared.refit(counts)
        return Refits(refits.counts, _AdjustedValue(refits.value, self._players, self._n))
