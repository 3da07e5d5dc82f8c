"""How many digits the Gram matrix keeps, by condition number, beside an SVD of the data.

python -m vignettes.experiments.conditioning   # prints the table in methods.md, in two minutes
"""

from collections.abc import Iterator
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd

import pycare
from pycare.report.results import estimate_of
from pycare.shrinkage import whitener

SHAPES = [(150, 300), (300, 150), (400, 400), (600, 1200), (1200, 600), (1500, 1500)]
KINDS = ["falling factors", "one factor", "low rank", "repeats", "twins", "twins, no factors"]
LAMBDAS = [0.1, 0.01, 3e-3, 1e-3, 5e-4, 3e-4, 2e-4, 1e-4]
EDGES = [0, 1e3, 1e4, 1e5, 5e5, 1e6, np.inf]


def simulate(kind: str, n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(1)
    noise, factors = rng.normal(size=(n, p)), rng.normal(size=(n, 100))
    loadings = rng.normal(size=(100, p)) / np.arange(1, 101)[:, None]
    X = {
        "one factor": factors[:, :1] + noise / 100,
        "low rank": factors[:, :20] @ loadings[:20],
        "twins, no factors": noise.copy(),
    }.get(kind, noise + 2 * factors @ loadings)
    signal = X[:, :20].sum(axis=1)
    y = signal / signal.std() + rng.normal(size=n)
    if kind == "repeats":
        X[: n // 4] = X[-(n // 4) :]
        X[:, : p // 4] = X[:, -(p // 4) :]
    if "twins" in kind:  # two rows and two columns, whose slight differences hold the signal
        X[:, 0] = X[:, 1] + 1e-3 * y
        X[0] = X[1] + 1e-3 * noise[0]
        y[0] += 10
    return X, y


def errors(kind: str, n: int, p: int, lambdas: list[float]) -> Iterator[dict[str, float]]:
    """Relative to the largest value, for each intensity."""
    X, y = simulate(kind, n, p)
    z, unit = ((a - a.mean(axis=0)) / a.std(axis=0) / np.sqrt(n) for a in (X, y))
    u, d, vt = np.linalg.svd(z, full_matrices=False)
    d[d < 1e-12] = 0  # which is rounding
    for lambda_ in lambdas:
        eigenvalues, coordinates = lambda_ + (1 - lambda_) * d**2, (1 - lambda_) * d * (unit @ u)
        scores = coordinates / np.sqrt(eigenvalues) @ vt
        noise = (1 - lambda_) ** 2 * (d**2 / eigenvalues) @ vt**2
        fit = pycare.carscore(X, y, lambda_=lambda_)
        many = pycare.MultiCAR(np.column_stack([y, -y]), X).fit(lambda_=lambda_)
        model = pycare.slm(X, y, lambda_=lambda_, lambda_var=0)
        pairs = {
            "scores, Lanczos": (fit.scores, scores),
            "scores, eigenvectors": (many.scores.iloc[:, 0], scores),
            "slopes": (model.std_coefficients.iloc[0, 1:], coordinates / eigenvalues @ vt),
            "spreads": ((1 - lambda_) * estimate_of(fit).scores.spreads, np.sqrt(noise)),
        }
        condition = np.linalg.norm(d**2) * np.sqrt(np.mean(eigenvalues**-2))
        found = {name: np.abs(a - b).max() / np.abs(b).max() for name, (a, b) in pairs.items()}
        yield {"condition": condition} | found


def experiment() -> pd.DataFrame:
    with patch.object(whitener, "_MAX_TYPICAL_CONDITION", np.inf):  # to see beyond the switch
        cases = product(KINDS, SHAPES)
        runs = pd.DataFrame([row for kind, shape in cases for row in errors(kind, *shape, LAMBDAS)])
    groups = runs.groupby(pd.cut(runs.pop("condition"), EDGES), observed=True)
    return groups.max().map("{:.0e}".format).assign(fits=groups.size())


if __name__ == "__main__":
    print(experiment().to_string())
