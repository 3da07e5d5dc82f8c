"""What the default null costs at 200 x 50,000, as multiples of the time for the scores alone.

python vignettes/experiments/null_cost.py
"""

import time
import warnings

import numpy as np

import pycare
from pycare.report.results import estimate_of


def seconds(y: np.ndarray, X: np.ndarray, null: str | None) -> float:
    start = time.perf_counter()
    results = pycare.CAR(y, X).fit(null=null or "auto")
    if null is not None:
        results.select()
    return time.perf_counter() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore", pycare.PycareWarning)
    rng = np.random.default_rng(1)
    X, latent = rng.poisson(rng.lognormal(-1, 1, 50_000), (200, 50_000)) + 0.0, rng.normal(size=200)
    X[:, :20] += latent[:, None]
    for kind, y in {"normal": latent, "skewed": np.exp(latent)}.items():
        runs = [[seconds(y, X, null) for null in (None, "beta", "auto")] for _ in range(5)]
        scores, beta, auto = np.min(runs, axis=0)
        chosen = estimate_of(pycare.CAR(y, X).fit()).scores.null
        print(
            f"{kind}: scores {scores:.3f} s; with select(), beta {beta / scores:.1f}x, "
            f"auto ({chosen}) {auto / scores:.1f}x"
        )
