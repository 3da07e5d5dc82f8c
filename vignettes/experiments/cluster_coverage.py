"""How often 95% bootstrap intervals cover the true lmg shares when rows come in clusters.

python vignettes/experiments/cluster_coverage.py   # writes cluster_coverage.csv beside this file
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pycare

# The number of clusters, and of the strata that divide them equally.
DESIGNS = [(10, 1), (20, 1), (30, 1), (50, 1), (100, 1), (200, 1), (100, 50), (100, 20), (100, 10)]
CLUSTER_SIZE, BETWEEN = 30, 0.5  # the part of every variable's variance that lies between clusters
SLOPES = np.array([0.7, 0.5, 0.3])
CORRELATIONS = np.full((3, 3), 0.3) + 0.7 * np.eye(3)


def true_shares() -> np.ndarray:
    xy = CORRELATIONS @ SLOPES
    covariance = np.block([[SLOPES @ xy + 1, xy], [xy[:, None], CORRELATIONS]])
    return pycare.RelativeImportance.from_cov(covariance).fit().importance["lmg"].to_numpy()


def covered(n_clusters: int, n_strata: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For one sample, whether each kind of interval holds each share."""
    cluster = np.arange(n_clusters).repeat(CLUSTER_SIZE)
    shared, own = rng.normal(size=(n_clusters, 4))[cluster], rng.normal(size=(len(cluster), 4))
    z = BETWEEN**0.5 * shared + (1 - BETWEEN) ** 0.5 * own
    X = z[:, :3] @ np.linalg.cholesky(CORRELATIONS).T
    results = pycare.RelativeImportance(X @ SLOPES + z[:, 3], X).fit()
    whole = results.bootstrap(399, clusters=cluster, strata=cluster % n_strata, rng=rng)
    intervals = {
        "rows": results.bootstrap(399, rng=rng).conf_int(),
        "percentile": whole.conf_int(),
        "t": whole.conf_int(method="t"),
    }
    truth = true_shares()
    return {
        k: ((v["lower"] <= truth) & (truth <= v["upper"])).to_numpy() for k, v in intervals.items()
    }


def coverage(n_clusters: int, n_strata: int, repeats: int) -> pd.Series:
    rng = np.random.default_rng([n_clusters, n_strata])
    runs = [pd.DataFrame(covered(n_clusters, n_strata, rng)) for _ in range(repeats)]
    return pd.concat(runs).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", pycare.ResamplingWarning)
    table = pd.DataFrame({design: coverage(*design, repeats=500) for design in DESIGNS}).T
    table.rename_axis(["clusters", "strata"]).round(3).to_csv(Path(__file__).with_suffix(".csv"))
