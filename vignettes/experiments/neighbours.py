"""What CAR discovers when the response is a linear model of a few columns of real data.

python vignettes/experiments/neighbours.py [PREDICTORS ...]   # renews neighbours.csv, with R
"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from wide_data import PREDICTORS, renew

import pycare

RUNS, RSQUARED = 100, 0.7


def experiment(name: str) -> pd.DataFrame:
    X, rows = stats.zscore(PREDICTORS[name]().astype(float)), []
    rng, (n, p) = np.random.default_rng(2011), X.shape
    for size in (1, 5):
        true = [rng.choice(p, size, replace=False) for _ in range(RUNS)]
        signals = stats.zscore(np.column_stack([X[:, each].sum(axis=1) for each in true]))
        Y = RSQUARED**0.5 * signals + (1 - RSQUARED) ** 0.5 * rng.normal(size=(n, RUNS))
        many = pycare.MultiCAR(Y, X).fit()
        for run in range(RUNS):
            kept = many[run].select().positions
            others = np.setdiff1d(kept, true[run]).astype(int)
            # No more correlated with the signal than one random column in twenty would be.
            unrelated = np.abs(signals[:, run] @ X[:, others]) < 2 * np.sqrt(n)
            rows.append((name, size, len(kept), len(others), unrelated.sum()))
    keys = ["predictors", "true_columns"]
    runs = pd.DataFrame(rows, columns=[*keys, "discoveries", "others", "unrelated"])
    return runs.groupby(keys).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", pycare.PycareWarning)
    renew(
        Path(__file__).with_suffix(".csv"), {name: partial(experiment, name) for name in PREDICTORS}
    )
