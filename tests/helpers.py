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


def r_folds(stream, n, folds):
    """The test rows of one repeat, as R's crossval deals them."""
    deck = [None] * (-n % folds) + list(stream.permutation(n))
    deck[:folds] = [deck[i] for i in stream.permutation(folds)]
    return [np.array([row for row in deck[i::folds] if row is not None]) for i in range(folds)]


def literal_car(X, y, lambda_=0, weights=None, diagonal=False):
    """CAR scores through the p x p matrices of their definition."""
    cov = np.cov(np.column_stack([X, y]).T, aweights=weights)
    shrunk = (1 - lambda_) * cov / np.sqrt(np.outer(cov.diagonal(), cov.diagonal()))
    np.fill_diagonal(shrunk, 1)
    if diagonal:
        return shrunk[:-1, -1]
    values, vectors = np.linalg.eigh(shrunk[:-1, :-1])
    return vectors / np.sqrt(values) @ vectors.T @ shrunk[:-1, -1]
