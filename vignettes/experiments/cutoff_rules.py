"""The realised false discovery rate and power of every cut-off rule.

python vignettes/experiments/cutoff_rules.py   # writes cutoff_rules.csv beside this file
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pycare

RULES = ["bh", "by", "pvalue", "qvalue", "lfdr", "fndr", "hc", "aic", "cp", "bic", "ric", "top"]
SETTINGS = {
    "n < p": (100, 1000, True),
    "n > p": (600, 300, True),
    "noise, n < p": (100, 1000, False),
    "noise, n > p": (600, 300, False),
}
BLOCK, CORRELATION, RSQUARED = 10, 0.6, 0.6
# P is block diagonal, so the population score is 0 exactly outside the two blocks with signal.
N_TRUE = 2 * BLOCK


def simulate(
    n: int, p: int, signal: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    shared = rng.normal(size=(n, p // BLOCK)).repeat(BLOCK, axis=1)
    X = CORRELATION**0.5 * shared + (1 - CORRELATION) ** 0.5 * rng.normal(size=(n, p))
    variance = 2 * (5 + 20 * CORRELATION)  # of five columns from each of two blocks
    explained = (X[:, :5].sum(axis=1) - X[:, BLOCK : BLOCK + 5].sum(axis=1)) / variance**0.5
    return X, signal * RSQUARED**0.5 * explained + (1 - RSQUARED) ** 0.5 * rng.normal(size=n)


def selections(X: np.ndarray, y: np.ndarray) -> dict[str, list[int]]:
    results, (n, p) = pycare.carscore(X, y), X.shape
    usable = [rule for rule in RULES if p < n - 1 or rule not in ("aic", "cp", "bic", "ric")]
    kept = {rule: results.select(rule, k=N_TRUE if rule == "top" else None) for rule in usable}
    kept["prescreen"] = pycare.carscore(X, y, lambda_=0, diagonal=True).select("fndr")
    return {rule: selection.positions for rule, selection in kept.items()}


def experiment(repeats: int = 400) -> pd.DataFrame:
    rng, rows = np.random.default_rng(2011), []
    for setting, (n, p, signal) in SETTINGS.items():
        for _ in range(repeats):
            for rule, kept in selections(*simulate(n, p, signal, rng)).items():
                true = signal * sum(j < N_TRUE for j in kept)
                power = true / N_TRUE if signal else np.nan
                rows.append((setting, rule, (len(kept) - true) / max(len(kept), 1), power))
    runs = pd.DataFrame(rows, columns=["setting", "rule", "fdr", "power"])
    table = runs.groupby(["setting", "rule"], sort=False).agg(["mean", "sem"])
    return table.set_axis(["fdr", "fdr_se", "power", "power_se"], axis=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pycare.FdrWarning)
    experiment().round(4).to_csv(Path(__file__).with_suffix(".csv"))
