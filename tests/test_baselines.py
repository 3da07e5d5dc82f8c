"""IAMB's tests against statsmodels' t-tests, and mIMR's weight against its definition."""

import numpy as np
import pytest
import statsmodels.api as sm

from pycare import baselines
from tests.helpers import problem


def slope_pvalues(X, y, columns):
    return sm.OLS(y, sm.add_constant(X[:, columns])).fit().pvalues[1:]


def literal_iamb(X, y, alpha):
    """The blanket, and every p-value that decided a step."""
    blanket, decisive = [], []
    while rest := [j for j in range(X.shape[1]) if j not in blanket]:
        pvalues = [slope_pvalues(X, y, [*blanket, j])[-1] for j in rest]
        decisive.append(min(pvalues))
        if min(pvalues) > alpha:
            break
        blanket.append(rest[np.argmin(pvalues)])
    while blanket:
        pvalues = slope_pvalues(X, y, blanket)
        decisive.append(pvalues.max())
        if pvalues.max() <= alpha:
            break
        del blanket[pvalues.argmax()]
    return [f"X{j + 1}" for j in blanket], decisive


@pytest.mark.parametrize("seed", range(4))
def test_iamb_decides_as_the_t_test_does_on_either_side_of_each_pvalue(seed):
    y, X = problem(seed, 15, 5)
    _, decisive = literal_iamb(X, y, 0.3)
    for alpha in np.outer(decisive, [0.9999, 1.0001]).ravel():
        assert baselines.iamb(y, X, alpha=alpha) == literal_iamb(X, y, alpha)[0]


def test_iamb_does_not_admit_a_column_that_only_a_later_one_would_justify(rng):
    # Each column is weak alone and strong beside the other, so no pruning can undo the first step.
    shared, y, noise = rng.normal(size=(3, 15))
    X = np.column_stack([3 * shared + y + 0.1 * noise, 3 * shared])
    first = min(slope_pvalues(X, y, [j])[0] for j in (0, 1))
    assert baselines.iamb(y, X, alpha=0.9999 * first) == []
    assert set(baselines.iamb(y, X, alpha=1.0001 * first)) == {"X1", "X2"}


def test_iambs_default_level_is_bonferronis():
    y, X = problem(1, 15, 5)
    assert baselines.iamb(y, X) == literal_iamb(X, y, 0.01)[0] != literal_iamb(X, y, 0.05)[0]


def test_mimr_without_a_causal_weight_ranks_by_correlation():
    y, X = problem(1, 40, 8)
    order = np.argsort(-abs(np.corrcoef(y, X.T)[0, 1:]))
    assert baselines.mimr(y, X, 8, causal_weight=0) == [f"X{j + 1}" for j in order]
