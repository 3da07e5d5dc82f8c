"""CAR's false alarms under pure noise, and its false discovery rate and power under planted signal.

python vignettes/experiments/error_rates.py [PIECE ...]   # such as bladder, or "bladder, signal"

It needs R with Bioconductor's ALL, bladderbatch and HSMMSingleCell, and renews rows of
error_rates.csv beside this file; error_tables.py puts them into the manual.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from wide_data import KEYS, PREDICTORS, planted, renew

import pycare
from pycare.fdr.mixture import discoveries
from pycare.formula.responses import martingale_residuals
from pycare.report.results import estimate_of
from pycare.shrinkage.whitener import decorrelated_batches

N_TRUE, PERMUTATIONS = 20, 100_000
NOISE_RUNS, SIGNAL_RUNS = 300, 30
RUNS_OF_OTHERS = 100  # under noise, the other methods are too far off to need more
# The correlation of a planted column's ranks with the latent response, for a middling power.
STRENGTH = {"leukaemia": 0.45, "bladder": 0.65, "single cells": 0.45, "rare genotypes": 0.55}
RESPONSES = ("normal", "heavy tails", "skewed", "normal scores", "10% cases", "survival")
WITH_COVARIATES = ("skewed", "10% cases", "survival", "unequal spreads", "unequal prevalence")


def response(
    kind: str, latent: np.ndarray, covariates: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """A response that grows with standard normal values, and with the covariates."""
    if covariates is not None:
        spread = 1 + covariates[:, 0] if kind == "unequal spreads" else 1
        batch_effect = 1.2 if kind == "unequal prevalence" else 0.5
        latent = spread * latent + covariates @ [batch_effect, 0.3]
    if kind == "heavy tails":
        return stats.t.ppf(stats.norm.cdf(latent), 4)
    if kind in ("10% cases", "unequal prevalence"):
        return (latent > np.quantile(latent, 0.9)).astype(float)
    if kind == "survival":
        death, exit_ = -stats.norm.logcdf(latent), rng.exponential(size=len(latent))
        outcomes = np.column_stack([np.minimum(death, exit_), death <= exit_])
        return martingale_residuals(outcomes, covariates)  # what CAR makes of Surv
    if kind == "normal scores":
        return pycare.normal_scores(np.exp(latent))
    return np.exp(latent) if kind == "skewed" else latent


def batch_and_age(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The batch halves the rows along X's first principal component, and so is a confounder."""
    centred = X - X.mean(axis=0)
    component = np.linalg.eigh(centred @ centred.T).eigenvectors[:, -1]
    component *= np.sign(component[0])
    return np.column_stack([component > np.median(component), rng.normal(size=len(X))])


def selections(
    Y: np.ndarray, X: np.ndarray, **options: np.ndarray | None
) -> Iterator[tuple[pycare.CARResults, dict[str, np.ndarray | list[int]]]]:
    """For each response, its results and what each rule keeps."""
    model = pycare.MultiCAR(Y, X, **options)
    many, marginal = model.fit(), model.fit(lambda_=0, diagonal=True, null="beta")
    for k in range(Y.shape[1]):
        results = many[k]
        kept = {"default": results.select().positions}
        kept["qvalue"] = kept["default"] and results.select("qvalue").positions  # it waits for bh
        kept["Beta null"] = discoveries(estimate_of(results).scores.beta_pvalues)
        if k < RUNS_OF_OTHERS:
            kept["marginal tests"] = marginal[k].select().positions
            kept["R's recipe"] = np.flatnonzero(results.fdr(standardize=False).qval <= 0.05)
        yield results, kept


def by_permutation(
    results: pycare.CARResults, y: np.ndarray, true: np.ndarray, orders: np.ndarray
) -> np.ndarray:
    """Benjamini-Hochberg on a permutation test of each decorrelated column that might pass."""
    scores = estimate_of(results).scores
    pvalues, whitener = scores.beta_pvalues.copy(), scores.fitted.unchecked().whitener
    candidates = np.union1d(true, np.flatnonzero(pvalues < 0.01))
    a = np.vstack([a for _, a in decorrelated_batches(whitener, candidates)]).astype(np.float32)
    z = stats.zscore(y).astype(np.float32)

    def chances(a: np.ndarray, orders: np.ndarray) -> np.ndarray:
        return np.mean(np.abs(z[orders] @ a.T) >= np.abs(a @ z) - 1e-4, axis=0)

    pvalues[candidates] = chances(a, orders[:2000])
    near = pvalues[candidates] < 0.003  # the others need no more permutations
    parts = [chances(a[near], part) for part in np.split(orders, 100)]
    pvalues[candidates[near]] = np.mean(parts, axis=0)
    return discoveries(pvalues)


def under_noise(name: str, setting: str, rng: np.random.Generator) -> pd.DataFrame:
    X, (kind, _, option) = PREDICTORS[name]().astype(float), setting.partition(", ")
    covariates = batch_and_age(X, rng) if option == "covariates" else None
    weights = rng.exponential(size=len(X)) if option == "weights" else None
    latents = rng.normal(size=(NOISE_RUNS, len(X)))
    Y = np.column_stack([response(kind, latent, covariates, rng) for latent in latents])
    runs = [
        (name, setting, rule, len(kept) > 0)
        for _, by_rule in selections(Y, X, covariates=covariates, weights=weights)
        for rule, kept in by_rule.items()
    ]
    return pd.DataFrame(runs, columns=[*KEYS, "false_alarms"]).groupby(KEYS, sort=False).mean()


def under_signal(name: str, rng: np.random.Generator) -> pd.DataFrame:
    """All responses share each run's latent values, so that their powers can be compared."""
    X, runs = PREDICTORS[name]().astype(float), []
    orders = rng.permuted(np.tile(np.arange(len(X), dtype=np.int16), (PERMUTATIONS, 1)), axis=1)
    for latent in rng.normal(size=(SIGNAL_RUNS, len(X))):
        with_signal, true = planted(X, latent, N_TRUE, STRENGTH[name], rng)
        Y = np.column_stack([response(kind, latent, None, rng) for kind in RESPONSES])
        each = zip(RESPONSES, Y.T, selections(Y, with_signal), strict=True)
        for kind, y, (results, by_rule) in each:
            by_rule["permutations"] = by_permutation(results, y, true, orders)
            for rule, kept in by_rule.items():
                hits = np.isin(kept, true)
                runs.append(
                    (name, kind, rule, (~hits).sum() / max(len(hits), 1), hits.sum() / N_TRUE)
                )
    return pd.DataFrame(runs, columns=[*KEYS, "fdr", "power"]).groupby(KEYS, sort=False).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", pycare.PycareWarning)
    pieces = {}
    for name in PREDICTORS:
        adjusted = (f"{kind}, covariates" for kind in WITH_COVARIATES)
        for setting in (*RESPONSES, *adjusted, "normal, weights"):
            pieces[f"{name}, noise, {setting}"] = partial(under_noise, name, setting)
        pieces[f"{name}, signal"] = partial(under_signal, name)
    rngs = {key: np.random.default_rng([2011, *key.encode()]) for key in pieces}
    renew(Path(__file__).with_suffix(".csv"), {k: partial(pieces[k], rngs[k]) for k in pieces})
