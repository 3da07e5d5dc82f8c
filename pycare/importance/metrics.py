"""The eight metrics, which of them a model allows, and their ranks and differences."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from pycare.core.errors import InputError, listing
from pycare.core.options import as_list, check_choice
from pycare.core.types import FloatArray
from pycare.games.pmvd import pmvd
from pycare.games.shapley import ExactShapley, SampledShapley
from pycare.games.value import SubsetValue
from pycare.importance.players import Players

Metric = Literal["lmg", "pmvd", "last", "first", "betasq", "pratt", "genizi", "car"]
METRICS: tuple[str, ...] = get_args(Metric)
SUM_TO_RSQUARED = ("lmg", "pmvd", "pratt", "genizi", "car")
_TIE = 1e-12
_MAX_HELD = 2**20
_SUBSETS_PER_TICK = 2**22


def checked_metrics(metrics: str | Iterable[str]) -> tuple[str, ...]:
    """The requested metrics in R's order."""
    asked = as_list(metrics)
    if not asked:
        raise InputError("no metric was asked for")
    for metric in asked:
        check_choice("a metric", metric, METRICS)
    return tuple(metric for metric in METRICS if metric in asked)


def check_defined(metrics: Iterable[str], players: Players, offered: tuple[str, ...]) -> None:
    """Refuse a metric that these players rule out, or that the measure does not offer."""
    obstacles: dict[str, str] = {}
    if players.always:
        obstacles |= dict.fromkeys(["genizi", "car"], "always")
    if players.widths.max() > 1:
        obstacles |= dict.fromkeys(METRICS[4:], "groups, or factors and terms of several columns")
    if players.bound:
        obstacles |= dict.fromkeys(METRICS[1:], "interactions")
    for metric in metrics:
        if metric in obstacles:
            raise InputError(
                f"metric {metric!r} is not defined with {obstacles[metric]}: here you can use "
                f"{listing(m for m in offered if m not in obstacles)}"
            )
        if metric not in offered:
            raise InputError(
                f"this measure has no metric {metric!r}, which needs the plain R² of one "
                f"response: use {listing(offered)}"
            )


@dataclass(frozen=True, eq=False)
class Decomposition:
    """What to compute from the value of subsets, for the data and for every resample."""

    players: Players
    metrics: tuple[str, ...]
    normalize: bool
    lmg: ExactShapley | SampledShapley | None

    @property
    def batch(self) -> int:
        """Few enough weightings for the memory, and for a progress bar to move."""
        n_subsets = 2 ** len(self.players)
        held = self.lmg.subsets_held if isinstance(self.lmg, ExactShapley) else 1
        if "pmvd" in self.metrics:
            held = n_subsets
        return max(min(_MAX_HELD // held, max(_SUBSETS_PER_TICK // n_subsets, 8)), 1)

    def shares(self, value: SubsetValue, known_lmg: FloatArray | None = None) -> FloatArray:
        """Weightings x metrics x players."""
        shares = np.empty((value.n_weightings, len(self.metrics), len(self.players)))
        for i, metric in enumerate(self.metrics if value.n_weightings else ()):
            if metric == "lmg" and self.lmg is not None:
                shares[:, i] = self.lmg(value) if known_lmg is None else known_lmg
            elif metric == "pmvd":
                shares[:, i] = pmvd(value)
            else:  # any value has first and last; R² has the rest too
                shares[:, i] = getattr(value, metric)()
        if self.normalize:
            # A resample's negative total must not turn its ranks upside down.
            totals = np.abs(shares.sum(axis=-1, keepdims=True))
            shares /= np.where(totals == 0, np.nan, totals)
        return shares


def ranks_of(shares: FloatArray) -> FloatArray:
    """1 for the largest along the last axis; shares equal but for rounding get their mean rank."""
    tolerance = _TIE * np.abs(shares).max(axis=-1, keepdims=True)
    ranks = np.full(shares.shape, (shares.shape[-1] + 1) / 2)
    for rival in np.moveaxis(shares[..., None], -2, 0):
        lead = rival - shares  # a rival ahead adds a half to the middle rank; one behind takes it
        ranks += np.sign(lead) * (np.abs(lead) > tolerance) / 2
    return ranks


def differences_of(shares: FloatArray) -> FloatArray:
    """Of the pairs (1, 2), (1, 3), ..., (2, 3), ... along the last axis."""
    first, second = np.triu_indices(shares.shape[-1], 1)
    return shares[..., first] - shares[..., second]
