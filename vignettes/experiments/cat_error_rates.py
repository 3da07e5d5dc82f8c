"""CAT's false alarms under shuffled labels, and its false discovery rate and power under signal.

python vignettes/experiments/cat_error_rates.py [PIECE ...]   # such as bladder

It needs R with sda, ALL, bladderbatch and HSMMSingleCell, and renews rows of cat_error_rates.csv
beside this file, which has the columns of error_rates.csv.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from wide_data import KEYS, PREDICTORS, planted, renew

import pycare
from pycare.cat.scores import rates_as_in_sda
from pycare.rbridge import from_r
from pycare.rbridge.session import evaluate
from pycare.report.results import estimate_of

N_TRUE = 20
SHARES = {
    "2 equal classes": [0.5, 0.5],
    "10% cases": [0.9, 0.1],
    "3 equal classes": [1 / 3, 1 / 3, 1 / 3],
    "4 unequal classes": [0.55, 0.25, 0.12, 0.08],
}
# The correlation of a planted column's ranks with the latent variable that is cut into classes.
STRENGTH = {
    "one factor": 0.7,
    "prostate": 0.6,
    "leukaemia": 0.55,
    "single cells": 0.5,
    "rare genotypes": 0.6,
    "bladder": 0.7,
}
# Runs under noise and under signal. The sets that cost the most get fewer.
RUNS = dict.fromkeys(STRENGTH, (200, 25))
RUNS |= dict.fromkeys(["single cells", "rare genotypes", "bladder"], (50, 10))
_SINGH = 'utils::data(singh2002, package = "sda", envir = environment()); singh2002$x'


def one_factor() -> np.ndarray:
    """3,000 normal columns in 60 rows that share a factor, with loadings uniform from 0 to 3."""
    rng = np.random.default_rng(1)
    return rng.normal(size=(60, 3000)) + rng.normal(size=(60, 1)) * rng.uniform(0, 3, 3000)


def prostate() -> np.ndarray:
    """sda's singh2002 (Singh et al. 2002): 6,033 genes in 102 men."""
    return np.asarray(from_r(evaluate(_SINGH, packages=["sda"])))


def classes(latent: np.ndarray, shares: list[float]) -> np.ndarray:
    return np.searchsorted(np.quantile(latent, np.cumsum(shares)[:-1]), latent)


def selections(X: np.ndarray, labels: np.ndarray) -> Iterator[tuple[str, np.ndarray | list[int]]]:
    results = pycare.CAT(labels, X).fit()
    for rule in ("bh", "by", "qvalue", "lfdr", "fndr", "hc"):
        yield rule, results.select(rule).positions
    plain = stats.f_oneway(*(X[labels == label] for label in np.unique(labels))).pvalue
    plain = np.nan_to_num(plain, nan=1)  # where rounding makes an F of 0 negative
    yield "marginal tests", np.flatnonzero(stats.false_discovery_control(plain) <= 0.05)
    as_in_sda = rates_as_in_sda(estimate_of(results).scores)  # sda_ranking's, without a second fit
    yield "R's recipe", np.flatnonzero(as_in_sda.local < 0.2)


def rates(
    X: np.ndarray, shares: list[float], strength: float, runs: tuple[int, int], seed: int
) -> pd.DataFrame:
    rng, noise, signal = np.random.default_rng(seed), [], []
    for latent in rng.normal(size=(runs[0], len(X))):
        for rule, kept in selections(X, classes(latent, shares)):
            noise.append({"rule": rule, "false_alarms": len(kept) > 0})
    for latent in rng.normal(size=(runs[1], len(X))):
        with_signal, true = planted(X, latent, N_TRUE, strength, rng)
        for rule, kept in selections(with_signal, classes(latent, shares)):
            hits = np.isin(kept, true)
            false_share = (~hits).sum() / max(len(hits), 1)
            signal.append({"rule": rule, "fdr": false_share, "power": hits.sum() / N_TRUE})
    alarms, found = (pd.DataFrame(r).groupby("rule", sort=False).mean() for r in (noise, signal))
    return alarms.join(found)


def experiment(name: str, kind: str, seed: int) -> pd.DataFrame:
    load = ({"one factor": one_factor, "prostate": prostate} | PREDICTORS)[name]
    table = rates(np.asarray(load(), dtype=float), SHARES[kind], STRENGTH[name], RUNS[name], seed)
    return pd.concat({(name, kind): table}, names=KEYS)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pycare.PycareWarning)
    settings = enumerate(product(STRENGTH, SHARES), 2009)
    pieces = {", ".join(each): partial(experiment, *each, seed) for seed, each in settings}
    renew(Path(__file__).with_suffix(".csv"), pieces)
