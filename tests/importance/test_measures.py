"""A new measure needs only the fit of a subset: the shares, bootstrap and reports follow."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from pycare import InputError, RelativeImportance, RelativeImportanceResults
from pycare.blocks.held import Held
from pycare.design.formula import design_from_formula
from pycare.games.value import SubsetValue
from pycare.importance.fit import Problem
from pycare.importance.measure import Measure, Refits, Refitter
from pycare.importance.players import Players
from tests.helpers import assert_close


@dataclass
class Percent(SubsetValue):
    """100 R², by one regression for each subset and weighting."""

    x: np.ndarray
    y: np.ndarray
    game: Players
    counts: np.ndarray

    @property
    def n_weightings(self):
        return len(self.counts)

    def of(self, members):
        return np.array([[self.fit(subset, w) for w in self.counts] for subset in members])

    def fit(self, subset, counts):
        columns = [*self.game.always, *self.game.positions[subset[self.game.owners]]]
        x, y = self.x.repeat(counts, axis=0)[:, columns], self.y.repeat(counts)
        x = np.c_[np.ones(len(y)), x]
        return 100 * np.var(x @ np.linalg.lstsq(x, y)[0]) / np.var(y)


class PercentRefitter(Refitter):
    batch = 7

    def __init__(self, value):
        self.value, self.n_rows = value, len(value.y)

    def refit(self, counts):
        return Refits(counts, replace(self.value, counts=counts))


class PercentMeasure(Measure):
    name = symbol = "Percent"
    whole = whole_on_axis = "a hundred"

    def value(self, players):
        data = self.design.get().data
        return Percent(data.x.to_numpy(), data.y, players, np.ones((1, len(data)), dtype=int))

    def refitter(self, players):
        return PercentRefitter(self.value(players))


def in_percent(formula, data, metrics):
    design = design_from_formula(formula, data)
    problem = Problem.of(PercentMeasure(design.schema, Held(design)), "c", None)
    return RelativeImportanceResults(problem.solve(metrics, normalize=False))


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
@pytest.mark.parametrize(
    ("formula", "metrics"),
    [("y ~ a + b + c + f", ["lmg", "first", "last"]), ("y ~ a*b + c", "lmg")],
)
def test_another_measure_reuses_everything(factors, formula, metrics):
    ours = in_percent(formula, factors, metrics)
    usual = RelativeImportance.from_formula(formula, factors, always="c").fit(metrics)
    assert_close(ours.importance / 100, usual.importance)
    assert_close(ours.rsquared_decomposed / 100, usual.rsquared_decomposed)
    boot, expected = ours.bootstrap(20, rng=1), usual.bootstrap(20, rng=1)
    assert_close(boot.conf_int(0.3, method="bca") / 100, expected.conf_int(0.3, method="bca"))
    assert "Percent decomposed" in str(boot.summary())
    assert "a hundred" in boot.plot().get_xlabel()


def test_what_only_least_squares_has_is_refused(factors):
    for metric in ("pratt", "pmvd"):
        with pytest.raises(InputError, match=f"no metric '{metric}'"):
            in_percent("y ~ a + b + c", factors, metric)
    with pytest.raises(InputError, match="needs least squares"):
        in_percent("y ~ a + b + c", factors, "lmg").average_coefficients  # noqa: B018
