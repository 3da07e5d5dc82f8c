import numpy as np
from hypothesis import strategies as st

seeds = st.integers(0, 2**32 - 1)


def problem(seed, n, p):
    """A response and correlated predictors."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return X[:, :3].sum(axis=1) + rng.normal(size=n), X


def assert_close(actual, expected, tolerance=1e-10):
    """Relative to the largest expected value."""
    actual, expected = np.asarray(actual, dtype=float), np.asarray(expected, dtype=float)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.nanmax(abs(expected)))
