import io

import numpy as np
import pandas as pd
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


def assert_same_table(actual, expected, tolerance=1e-10):
    """Two frames, series or CSV texts have the same labels, and numbers that agree to rounding."""
    tables = [
        pd.read_csv(io.StringIO(table)) if isinstance(table, str) else pd.DataFrame(table)
        for table in (actual, expected)
    ]
    pd.testing.assert_frame_equal(*tables, rtol=tolerance, atol=tolerance / 1000)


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


def literal_cat(X, labels, lambda_, lambda_var, freqs):
    """CAT scores through the p x p matrices of their definition."""
    X, freqs, codes = np.asarray(X), np.asarray(freqs), np.unique(labels, return_inverse=True)[1]
    means = np.array([X[codes == k].mean(axis=0) for k in range(len(freqs))])
    residuals = X - means[codes]
    variances = residuals.var(axis=0, ddof=len(freqs))
    variances = lambda_var * np.median(variances) + (1 - lambda_var) * variances
    t = (means - freqs @ means).T / np.sqrt(np.outer(variances, (1 - freqs) / freqs / len(X)))
    shrunk = (1 - lambda_) * np.corrcoef(residuals.T) + lambda_ * np.eye(X.shape[1])
    values, vectors = np.linalg.eigh(shrunk)
    return vectors / np.sqrt(values) @ vectors.T @ t


def words(results):
    """The summary on one line."""
    return " ".join(str(results.summary()).split())


def labelled(seed, sizes, p):
    """Labels in classes of these sizes, and correlated columns whose first three follow them."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(codes), p)) + rng.normal(size=(len(codes), 1))
    X[:, :3] += 2 * codes[:, None]
    return codes, X
