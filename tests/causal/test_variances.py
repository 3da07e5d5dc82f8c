"""RC among columns of unequal, or no, variance."""

import numpy as np
import pytest

from pycare import RC, AssumptionWarning, ConstantColumnWarning


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    return rng.normal(size=100), rng.normal(size=(100, 400)) * np.geomspace(0.05, 2, 400)


def test_a_selection_by_variance_alone_is_flagged(data):
    with pytest.warns(AssumptionWarning, match="variance alone"):
        results = RC(*data).fit()
    assert "variance alone" in " ".join(str(results.remove_data().summary()).split())
    RC(*data).fit(causal_weight=0, pair_search="screened")


def test_true_causes_of_low_variance_are_not(data):
    noise, X = data
    results = RC(X[:, :3].sum(axis=1) + 0.05 * noise, X).fit(3, start="single")
    assert set(results.selected) == {"X1", "X2", "X3"}


@pytest.mark.parametrize("start", ["pair", "single"])
def test_a_constant_column_is_skipped(data, start):
    y, X = data[0], data[1][:, -8:]
    with pytest.warns(ConstantColumnWarning, match="'X9'"):
        results = RC(y, np.column_stack([X, np.full(100, 0.1)])).fit(start=start)
    assert np.allclose(results.path["score"], RC(y, X).fit(start=start).path["score"])
    assert "Skipped (constant): 'X9'" in str(results.summary())
    assert results.stability(n_resamples=3, rng=1)["X9"] == 0
