"""The eight metrics, which of them a game allows, and their ranks and differences."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from pycare.core.errors import InputError, listing
from pycare.core.labels import as_list
from pycare.core.options import check_choice
from pycare.core.types import FloatArray
from pycare.importance.game import Game
from pycare.importance.pmvd import pmvd

Metric = Literal["lmg", "pmvd", "last", "first", "betasq", "pratt", "genizi", "car"]
METRICS: tuple[str, ...] = get_args(Metric)
SUM_TO_RSQUARED = ("lmg", "pmvd", "pratt", "genizi", "car")
_TIE = 1e-12


def checked_metrics(metrics: str | Iterable[str], game: Game) -> tuple[str, ...]:
    """The requested metrics in R's order, if the game defines them."""
    asked = as_list(metrics)
    if not asked:
        raise InputError("no metric was asked for")
    for metric in asked:
        check_choice("a metric", metric, METRICS)
    obstacles: dict[str, str] = {}
    if game.always:
        obstacles |= dict.fromkeys(["genizi", "car"], "always")
    if game.widths.max() > 1:
        obstacles |= dict.fromkeys(METRICS[4:], "groups, or factors and terms of several columns")
    if game.bound:
        obstacles |= dict.fromkeys(METRICS[1:], "interactions")
    for metric in asked:
        if metric in obstacles:
            raise InputError(
                f"metric {metric!r} is not defined with {obstacles[metric]}: here you can use "
                f"{listing(m for m in METRICS if m not in obstacles)}"
            )
    return tuple(metric for metric in METRICS if metric in asked)


@dataclass(frozen=True, eq=False)
class Decomposition:
    """What to compute from the correlations of X and y, for the data and for every resample."""

    game: Game
    metrics: tuple[str, ...]
    normalize: bool
    lmg: Callable[[FloatArray], FloatArray] | None

    def __call__(self, correlations: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Shares (replicates x metrics x players), and R² in total and as decomposed."""
        matrices, of_always = self.game.adjust(correlations)
        shares = np.stack([self._shares(metric, matrices) for metric in self.metrics], axis=1)
        if self.normalize:
            totals = shares.sum(axis=-1, keepdims=True)
            shares /= np.where(totals == 0, np.nan, totals)
        decomposed = np.clip(_pratt(matrices, self.game).sum(axis=1), 0, 1 - of_always)
        return shares, np.column_stack([of_always + decomposed, decomposed])

    def _shares(self, metric: str, matrices: FloatArray) -> FloatArray:
        if metric == "lmg" and self.lmg is not None:
            return self.lmg(matrices)
        return _FORMULAS[metric](matrices, self.game)


def ranks_of(shares: FloatArray) -> FloatArray:
    """1 for the largest along the last axis; shares equal but for rounding get their mean rank."""
    tolerance = _TIE * np.abs(shares).max(axis=-1, keepdims=True)
    ranks = np.full(shares.shape, (shares.shape[-1] + 1) / 2)
    for rival in np.moveaxis(shares[..., None], -2, 0):
        ranks += np.sign(rival - shares) * (np.abs(rival - shares) > tolerance) / 2
    return ranks


def differences_of(shares: FloatArray) -> FloatArray:
    """Of the pairs (1, 2), (1, 3), ..., (2, 3), ... along the last axis."""
    first, second = np.triu_indices(shares.shape[-1], 1)
    return shares[..., first] - shares[..., second]


def slopes(matrices: FloatArray) -> FloatArray:
    return np.linalg.solve(matrices[:, :-1, :-1], matrices[:, :-1, -1:])[..., 0]


def _by_player(matrices: FloatArray, vectors: FloatArray, game: Game) -> FloatArray:
    """v_j' M_jj⁻¹ v_j for the rows j of each player."""
    forms = []
    for rows in map(game.rows_of, range(len(game))):
        solved = np.linalg.solve(matrices[:, rows[:, None], rows], vectors[:, rows, None])
        forms.append(np.vecdot(vectors[:, rows], solved[..., 0]))
    return np.column_stack(forms)


def _last(matrices: FloatArray, game: Game) -> FloatArray:
    return _by_player(np.linalg.inv(matrices[:, :-1, :-1]), slopes(matrices), game)


def _first(matrices: FloatArray, game: Game) -> FloatArray:
    return _by_player(matrices, matrices[:, -1], game)


def _betasq(matrices: FloatArray, game: Game) -> FloatArray:
    return slopes(matrices) ** 2 * np.linalg.diagonal(matrices)[:, :-1]


def _pratt(matrices: FloatArray, game: Game) -> FloatArray:
    return slopes(matrices) * matrices[:, -1, :-1]


def _genizi(matrices: FloatArray, game: Game) -> FloatArray:
    root = _power(matrices[:, :-1, :-1], 0.5)
    return np.vecdot(root**2, _car(matrices, game)[:, None])


def _car(matrices: FloatArray, game: Game) -> FloatArray:
    return np.vecdot(_power(matrices[:, :-1, :-1], -0.5), matrices[:, -1:, :-1]) ** 2


def _power(matrices: FloatArray, alpha: float) -> FloatArray:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * values[:, None] ** alpha) @ vectors.mT


_FORMULAS = {
    "pmvd": pmvd,
    "last": _last,
    "first": _first,
    "betasq": _betasq,
    "pratt": _pratt,
    "genizi": _genizi,
    "car": _car,
}
