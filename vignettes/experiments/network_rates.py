"""The share of a network's edges that are false, on real and simulated data."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from wide_data import bladder, leukaemia, single_cells

import pycare

RUNS = 20


def halves(data, rng):
    """1,000 columns, in which one half's rows are shuffled. Edges between the halves are false."""
    X = data[:, rng.choice(data.shape[1], 1000, replace=False)]
    X[:, 500:] = X[rng.permutation(len(X)), 500:]
    half = np.arange(1000) < 500
    return X, half[:, None] != half


def common(levels):
    """The genes that are seen in at least a third of the cells."""
    return levels[:, (levels > 0).mean(axis=0) >= 1 / 3]


def ranked(setting):
    X, false = setting
    return pd.DataFrame(X).apply(pycare.normal_scores).to_numpy(), false


def noise(X):
    return X, np.ones((X.shape[1],) * 2, dtype=bool)


def chains(n, p, rng):
    """Chains of five columns, in which only neighbours have a partial correlation."""
    X = rng.normal(size=(n, p))
    follows = np.flatnonzero(np.arange(p) % 5)
    for j in follows:
        X[:, j] = 0.8 * X[:, j - 1] + 0.6 * X[:, j]
    false = np.ones((p, p), dtype=bool)
    false[follows - 1, follows] = False
    return X, false


SETTINGS = {
    "leukaemia, unrelated halves": lambda rng: halves(leukaemia(), rng),
    "bladder, unrelated halves": lambda rng: halves(bladder(), rng),
    "single cells, unrelated halves": lambda rng: halves(single_cells(), rng),
    "the same, as normal scores": lambda rng: ranked(halves(single_cells(), rng)),
    "their common genes": lambda rng: halves(common(single_cells()), rng),
    "those, as normal scores": lambda rng: ranked(halves(common(single_cells()), rng)),
    "lognormal noise, 50 x 300": lambda rng: noise(rng.lognormal(size=(50, 300))),
    "strong chains, 100 x 500": lambda rng: chains(100, 500, rng),
    "strong chains, 200 x 100": lambda rng: chains(200, 100, rng),
}
RECIPES = {"default": {}, "R's recipe": {"standardize": False}, "lambda 0": {"lambda_": 0}}


def main():
    warnings.simplefilter("ignore", pycare.PycareWarning)
    rows = []
    for name, setting in SETTINGS.items():
        for run in range(RUNS):
            X, false = setting(np.random.default_rng(run))
            model = pycare.PartialCorrelations(pd.DataFrame(X))
            for recipe, options in RECIPES.items():
                if "lambda_" not in options or len(X) > X.shape[1]:
                    edges = model.fit(**options).edges()
                    n_false = false[edges["source"], edges["target"]].sum()
                    rows.append((name, recipe, n_false / max(len(edges), 1), len(edges)))
    runs = pd.DataFrame(rows, columns=["data", "recipe", "fdr", "edges"])
    means = runs.groupby(["data", "recipe"], sort=False).mean().round(4)
    means.to_csv(Path(__file__).with_name("network_rates.csv"))


if __name__ == "__main__":
    main()
