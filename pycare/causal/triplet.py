"""The causal criterion of one triplet, with its inference."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from pycare.causal.criterion import COLLINEAR, criterion, sign_pvalue
from pycare.causal.diagnostics import EQUAL_NOISE, STANDARDISED, look_standardised
from pycare.core.errors import (
    AssumptionWarning,
    DataUnavailableError,
    InputError,
    ResamplingWarning,
    listing,
    warn,
)
from pycare.core.options import check_count, check_fraction
from pycare.core.types import Data, FloatArray, Missing
from pycare.design.columns import read_columns
from pycare.design.covariance import read_covariance
from pycare.report.legacy import LegacyResults as Results
from pycare.report.plots import COLOURS, axes_or_new, plain
from pycare.report.summary import Summary
from pycare.report.tables import Table
from pycare.resampling.covariances import Reweighted, as_correlations
from pycare.resampling.indices import bootstrap_indices, count_rows
from pycare.resampling.intervals import interval
from pycare.resampling.streams import Rng, Stream, as_stream
from pycare.shrinkage.scaling import standardise_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ARGUMENTS = ["x1", "x2", "x3"]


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
) -> "CriterionResults":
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
    n_resamples = check_count("n_resamples", n_resamples, 2)
    ratio = float(deviations[2] / deviations[1])
    return CriterionResults(names, correlations, ratio, nobs, z, n_resamples, _own_stream(rng))


def _own_stream(rng: Rng) -> Stream:
    """A stream for the later bootstrap, fixed by the state that the caller's has now."""
    stream = as_stream(rng)
    if isinstance(stream, np.random.Generator):
        return np.random.default_rng(stream.integers(2**63, size=4))
    return deepcopy(stream)


@dataclass(frozen=True, eq=False, repr=False)
class CriterionResults(Results):
    """The criterion of one triplet, from `causal_criterion`."""

    _names: pd.Index
    _correlations: FloatArray
    _sd_ratio: float
    _nobs: int | None
    _z: FloatArray | None
    _n_resamples: int
    _stream: Stream
    _known_replicates: FloatArray | None = None

    @property
    def nobs(self) -> int | None:
        """The number of rows; None for a covariance matrix without `nobs`."""
        return self._nobs

    @property
    def statistic(self) -> float:
        """C."""
        return float(criterion(*self._arguments()))

    @property
    def pvalue(self) -> float:
        """For C = 0 under normal noise; NaN if the number of rows is not known."""
        return np.nan if self._nobs is None else sign_pvalue(*self._arguments(), self._nobs)

    @property
    def direction(self) -> str:
        """The favoured edge, such as ``"x2 -> x3"``; ``"undetermined"`` if `pvalue` > 0.05."""
        if self.pvalue > 0.05 or abs(self.statistic) < 1e-14:
            return "undetermined"
        cause, effect = self._names[1:] if self.statistic > 0 else self._names[:0:-1]
        return f"{cause} -> {effect}"

    def conf_int(self, alpha: float = 0.05) -> pd.Series:
        """The percentile bootstrap interval: lower and upper."""
        alpha = check_fraction("alpha", alpha, closed=False)
        limits = interval(
            "percentile", np.array([self.statistic]), self._replicates[:, None], alpha
        )
        return pd.Series(limits[:, 0], ["lower", "upper"], name="C")

    def to_frame(self) -> pd.DataFrame:
        """One row: statistic, pvalue and direction."""
        row = {"statistic": self.statistic, "pvalue": self.pvalue, "direction": self.direction}
        return pd.DataFrame([row], ["C"])

    def summary(self, *, alpha: float = 0.05) -> Summary:
        """The statistic, its interval and its test."""
        facts = dict(zip(["Given (x1)", "Judged (x2)", "Target (x3)"], self._names, strict=True))
        facts["No. observations"] = self._nobs or "not given"
        table = self.to_frame().rename(columns={"pvalue": "p-value"})
        notes = [
            "C > 0 favours x2 -> x3, and C < 0 the reverse. It orients that edge only.",
            EQUAL_NOISE,
            "The p-value is the larger of two tests' for normal noise: of the partial correlation, "
            "and of equal residual variances (Pitman-Morgan). Its power is low at 100 rows.",
        ]
        if self._resampled:
            for position, (label, limit) in enumerate(self.conf_int(alpha).items(), 1):
                table.insert(position, label, limit)
            notes.append(
                f"The interval is a {100 * (1 - alpha):g}% percentile bootstrap. For a triplet "
                "that was selected on the same data, it is descriptive only."
            )
        return Summary(
            "Causal Criterion", facts, [Table.of_frame(table, {"p-value": ".3g"})], notes
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """C against 0, over its bootstrap distribution if there were rows."""
        ax = axes_or_new(ax, height=3.2)
        if self._resampled:
            ax.hist(self._replicates, 40, color="0.8", label="bootstrap")
            ax.set_ylabel("Resamples")
        ax.axvline(0, color="0.2", linewidth=0.8)
        ax.axvline(self.statistic, color=COLOURS[0], label=f"C = {self.statistic:.3g}")
        x2, x3 = map(plain, self._names[1:])
        ax.set_xlabel(f"C (below 0: {x3} → {x2}; above 0: {x2} → {x3})")
        ax.legend(frameon=False)
        return ax

    def remove_data(self) -> Self:
        """A small copy without the data, with the bootstrap run first."""
        return (
            replace(self, _z=None, _known_replicates=self._replicates) if self._resampled else self
        )

    @property
    def _resampled(self) -> bool:
        return self._z is not None or self._known_replicates is not None

    @cached_property
    def _replicates(self) -> FloatArray:
        if self._known_replicates is not None:
            return self._known_replicates
        if self._z is None:
            raise DataUnavailableError("a bootstrap needs rows of data, not a covariance matrix")
        values = _bootstrap(self._z, self._sd_ratio, self._n_resamples, deepcopy(self._stream))
        singular = np.isnan(values)
        if singular.sum() > len(values) - 2:
            raise InputError("too few distinct rows for a bootstrap: the resamples are singular")
        if singular.any():
            warn(f"{singular.sum()} singular resamples were dropped", ResamplingWarning)
        return values[~singular]

    def _arguments(self) -> tuple[float, float, float, float]:
        r = self._correlations
        return r[0, 1], r[0, 2], r[1, 2], self._sd_ratio

    def _headline(self) -> str:
        return f"C = {self.statistic:.4g}, {self.direction}"


def _bootstrap(z: FloatArray, sd_ratio: float, n_resamples: int, stream: Stream) -> FloatArray:
    data = Reweighted(z)
    batches = bootstrap_indices(stream, len(z), n_resamples, data.batch)
    covariances = np.concatenate([data.covariances(count_rows(rows)) for rows in batches])
    r, _ = as_correlations(covariances)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = sd_ratio * np.sqrt(covariances[:, 2, 2] / covariances[:, 1, 1])
        return criterion(r[:, 0, 1], r[:, 0, 2], r[:, 1, 2], ratio)
