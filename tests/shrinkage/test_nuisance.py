from dataclasses import replace

import numpy as np
import pytest

from pycare import InputError
from pycare.blocks.matrix import Matrix
from pycare.causal.fit import candidates_of
from pycare.design.observations import Observations
from pycare.shrinkage.nuisance import adjusted
from pycare.shrinkage.passes import moments_of
from tests.helpers import assert_close, problem


@pytest.mark.parametrize("p", [5, 70])
def test_two_steps_leave_the_residuals_of_one_joint_regression(rng, p):
    (y, X), w = problem(1, 40, p), rng.uniform(0.5, 2, 40)
    first = rng.normal(size=(40, 2)) + X[:, :1]
    second = np.column_stack([first[:, 0] + rng.normal(size=40), first[:, 1]])
    twice = adjusted(replace(adjusted(Observations(Matrix(X), y, w, first)), covariates=second))

    Z, both, root = np.c_[np.ones(40), first, second], np.c_[X, y], np.sqrt(w)[:, None]
    expected = both - Z @ np.linalg.lstsq(Z * root, both * root)[0]
    assert_close(np.c_[twice.x.read(), twice.y], expected)
    assert moments_of(twice).rows.dof == 40 - 1 - 3


def test_a_kernel_refuses_an_option_that_it_does_not_use():
    y, X = problem(1, 20, 3)
    with pytest.raises(InputError, match="RC takes no weights"):
        candidates_of(Observations(Matrix(X), y, np.ones(20)))
