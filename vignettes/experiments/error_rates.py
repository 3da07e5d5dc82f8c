"""False alarms under pure noise, and the false discovery rate and power under planted signal.

python vignettes/experiments/error_rates.py   # needs R with Bioconductor's ALL and HSMMSingleCell

It writes error_rates.csv beside this file; error_tables.py puts that into the manual.
"""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from wide_data import PREDICTORS, RESPONSES, planted, response

import pycare

N_TRUE = 20
# The correlation of a planted column's ranks with the latent response, for a middling power.
STRENGTH = {"leukaemia": 0.45, "single cells": 0.45, "rare genotypes": 0.55}
NULLS = ("beta", "saddlepoint")
MARGINAL = {"lambda_": 0, "diagonal": True}


def selections(
    fits: dict[str, pycare.CARResults], marginal: pycare.CARResults
) -> Iterator[tuple[str, Callable[[], list[int]]]]:
    for null, results in fits.items():
        for rule in ("bh", "by", "qvalue"):
            yield f"{rule}, {null}", lambda r=results, rule=rule: r.select(rule).positions
    yield "marginal tests", lambda: marginal.select("bh").positions
    yield "R's recipe", lambda: np.flatnonzero(fits["beta"].fdr(standardize=False).qval <= 0.05)


def under_noise(X: np.ndarray, kind: str, runs: int, rng: np.random.Generator) -> pd.DataFrame:
    model = pycare.MultiCAR(response(kind, rng.normal(size=(len(X), runs))), X)
    many, marginal = {null: model.fit(null=null) for null in NULLS}, model.fit(**MARGINAL)
    rows = []
    for run in range(runs):
        for rule, select in selections({n: fit[run] for n, fit in many.items()}, marginal[run]):
            with warnings.catch_warnings(record=True, action="always") as caught:
                found = len(select()) > 0
            warned = any("saddlepoint" in str(warning.message) for warning in caught)
            rows.append((rule, found, found and not warned))
    return pd.DataFrame(rows, columns=["rule", "false_alarms", "unwarned"])


def under_signal(
    X: np.ndarray, kind: str, strength: float, runs: int, rng: np.random.Generator
) -> pd.DataFrame:
    rows = []
    for latent in rng.normal(size=(runs, len(X))):
        with_signal, true = planted(X, latent, N_TRUE, strength, rng)
        model = pycare.CAR(response(kind, latent), with_signal)
        fits = {null: model.fit(null=null) for null in NULLS}
        for rule, select in selections(fits, model.fit(**MARGINAL)):
            hits = np.isin(select(), true)
            rows.append((rule, (~hits).sum() / max(len(hits), 1), hits.sum() / N_TRUE))
    return pd.DataFrame(rows, columns=["rule", "fdr", "power"])


def experiment(noise_runs: int = 200, signal_runs: int = 50) -> pd.DataFrame:
    rng, tables = np.random.default_rng(2011), {}
    for name, load in PREDICTORS.items():
        X = load()
        for kind in RESPONSES:
            noise = under_noise(X, kind, noise_runs, rng)
            signal = under_signal(X, kind, STRENGTH[name], signal_runs, rng)
            means = [runs.groupby("rule", sort=False).mean() for runs in (noise, signal)]
            tables["CAR", name, kind] = pd.concat(means, axis=1)
    return pd.concat(tables, names=["method", "predictors", "response"])


if __name__ == "__main__":
    warnings.simplefilter("ignore", pycare.PycareWarning)
    experiment().round(4).to_csv(Path(__file__).with_suffix(".csv"))
