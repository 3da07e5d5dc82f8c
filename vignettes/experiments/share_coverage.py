"""How often the 95% intervals of `conf_int()` cover the true shares, and their differences.

python vignettes/experiments/share_coverage.py   # writes share_coverage.csv beside this file
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pycare

ROWS, REPEATS = 200, 400
SETTINGS = (
    "normal",
    "weak",
    "collinear",
    "unequal variances",
    "ratings from 1 to 5",
    "skewed",
    "interaction",
    "sampling weights",
    "precision weights",
    "always",
    "normalised",
    "first and last",
)
FACTORS = {"factor": ["g1", "g2", "g3"], "noise factor": [f"h{level}" for level in range(1, 8)]}
COLUMNS = ["a", "b", "c", "noise", *FACTORS["factor"], *FACTORS["noise factor"]]


def sample(setting: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Three correlated columns and a factor that matter, and a column and a factor that do not."""
    shared = 0.9 if setting == "collinear" else 0.3
    x = shared**0.5 * rng.normal(size=(n, 1)) + (1 - shared) ** 0.5 * rng.normal(size=(n, 3))
    error, weights = rng.normal(size=n), np.ones(n)
    if setting == "ratings from 1 to 5":
        x = np.clip(np.round(4 + x), 1, 5) - 4
    elif setting == "skewed":
        x, error = np.exp(x / 2) * 1.7, np.exp(error / 2) * 1.7
    elif setting == "unequal variances":
        error *= np.sqrt((1 + x[:, 0] ** 2) / 2)
    elif setting.endswith("weights"):
        weights = rng.lognormal(0, 0.7, n)
        error /= np.sqrt(weights) if setting == "precision weights" else 1
    g, h = rng.integers(4, size=n), rng.integers(8, size=n)
    signal = x @ [0.7, 0.4, 0.15] + 0.25 * g + 0.3 * x[:, 0] * x[:, 1] * (setting == "interaction")
    y = signal * (0.25 if setting == "weak" else 1) + error
    if setting == "ratings from 1 to 5":
        y = np.clip(np.round(3.7 + y), 1, 5)
    factors = np.eye(4)[g, 1:], np.eye(8)[h, 1:]
    values = np.column_stack([y, weights, x, rng.normal(size=n), *factors])
    return pd.DataFrame(values, columns=["y", "w", *COLUMNS])


def fit(setting: str, data: pd.DataFrame) -> Any:
    if setting == "interaction":
        model = pycare.RelativeImportance.from_formula("y ~ . - w + a:b", data, groups=FACTORS)
    else:
        model = pycare.RelativeImportance(
            data["y"],
            data.iloc[:, 2:],
            groups=FACTORS,
            weights=data["w"] if setting.endswith("weights") else None,
            always="b" if setting == "always" else None,
        )
    metrics = ["last", "first"] if setting == "first and last" else "lmg"
    return model.fit(metrics, normalize=setting == "normalised")


def coverage(setting: str, repeats: int = REPEATS, population: int = 300_000) -> pd.Series:
    """The mean and the least coverage, among the shares and among the differences."""
    rng = np.random.default_rng(SETTINGS.index(setting))
    shares = fit(setting, sample(setting, population, rng)).importance
    shares.loc[["noise", "noise factor"]] = 0
    values, (first, second) = shares.to_numpy(), np.triu_indices(len(shares), 1)
    truth = {"shares": values.T.ravel(), "differences": (values[first] - values[second]).T.ravel()}
    held: dict[str, list[np.ndarray]] = {of: [] for of in truth}
    for _ in range(repeats):
        results = fit(setting, sample(setting, ROWS, rng))
        for of, value in truth.items():
            lower, upper = results.conf_int(of=of).to_numpy().T
            held[of].append((lower <= value) & (value <= upper))
    rates = {of: np.mean(runs, axis=0) for of, runs in held.items()}
    return pd.Series(
        {f"{of} {k.__name__}": k(rates[of]) for of in rates for k in (np.mean, np.min)}
    )


if __name__ == "__main__":
    table = pd.DataFrame({setting: coverage(setting) for setting in SETTINGS}).T
    table.rename_axis("setting").round(3).to_csv(Path(__file__).with_suffix(".csv"))
