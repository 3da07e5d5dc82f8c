"""Tables 1 and 2 of Bontempi's RC paper: the F-measure of finding a node's parents.

python vignettes/experiments/rc_tables.py   # writes rc_tables.csv beside this file
"""

from pathlib import Path

import numpy as np
import pandas as pd

from pycare import RC, baselines
from pycare.datasets import make_network

EXPONENTS = [2.2, 2.3, 2.4, 2.5, 2.6, 2.7, 2.8, 2.9, 3.0]


def f_measure(found: list[str], parents: list[str]) -> float:
    return 2 * len(set(found) & set(parents)) / (len(found) + len(parents))


def selections(y: pd.Series, X: pd.DataFrame) -> dict[str, list[str]]:
    """As in the paper, each ranking is cut at the size of IAMB's set."""
    blanket = baselines.iamb(y, X)
    k, model = len(blanket), RC(y, X)
    return {
        "IAMB": blanket,
        "mIMR": baselines.mimr(y, X, k) if k else [],
        "mRMR": baselines.mrmr(y, X, k) if k else [],
        **{f"RC {w:g}": model.fit(k, causal_weight=w).selected if k else [] for w in (0, 0.5, 1)},
        "IAMB, smaller variance": baselines.iamb(y, X, smaller_variance=True),
    }


def network_scores(
    link: str, exponent: float, n_nodes: int, n_targets: int, rng: np.random.Generator
) -> pd.Series:
    network = make_network(200, n_nodes, exponent=exponent, link=link, rng=rng)
    scores = []
    for target in rng.permutation(network.targets)[:n_targets]:
        found = selections(network.data[target], network.data.drop(columns=target))
        scores.append({name: f_measure(s, network.parents(target)) for name, s in found.items()})
    means = pd.DataFrame(scores).mean()
    means["RC 0.5 - RC 0"] = means["RC 0.5"] - means["RC 0"]
    means["RC 0.5 - IAMB"] = means["RC 0.5"] - means["IAMB"]
    return means


def experiment(
    links: tuple[str, ...] = ("linear", "sigmoid"),
    exponents: list[float] = EXPONENTS,
    n_nodes: int = 5000,
    n_networks: int = 10,
    n_targets: int = 30,
) -> pd.DataFrame:
    """Mean F-measures, with standard errors over the networks."""
    rng, tables = np.random.default_rng(2013), {}
    for link in links:
        for exponent in exponents:
            runs = [
                network_scores(link, exponent, n_nodes, n_targets, rng) for _ in range(n_networks)
            ]
            tables[link, exponent] = pd.DataFrame(runs).agg(["mean", "sem"]).T
    return pd.concat(tables, names=["link", "exponent", "method"])


if __name__ == "__main__":
    experiment().round(4).to_csv(Path(__file__).with_suffix(".csv"))
