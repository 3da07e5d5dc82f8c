"""The two simulations of Zuber and Strimmer's slides: CAR selection against its rivals.

python vignettes/experiments/car_slides.py   # writes car_slides.csv and car_slides_spread.csv
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import enet_path

import pycare
from pycare.datasets import make_setup1, make_setup2

# Each set-up's generator, its shrinkage intensity (None to estimate it), and its numbers of rows.
SETUPS = {1: (make_setup1, 0, [50, 100]), 2: (make_setup2, None, [10, 20, 50])}
METRICS = ["car", "betasq", "pratt", "lmg"]
QUANTILES = {"5%": 0.05, "25%": 0.25, "50%": 0.5, "75%": 0.75, "95%": 0.95}


def car_path(X: np.ndarray, y: np.ndarray, lambda_: float | None) -> np.ndarray:
    ordering = pycare.carscore(X, y, lambda_=lambda_).ordering
    models = pycare.make_predlist(ordering, range(1, X.shape[1] + 1))
    fits = pycare.slm(X, y, models, lambda_=lambda_, lambda_var=lambda_)
    return fits.coefficients.to_numpy()[:, 1:]


def penalised_path(X: np.ndarray, y: np.ndarray, ratios: list[float]) -> np.ndarray:
    X, y, sd = X - X.mean(axis=0), y - y.mean(), X.std(axis=0)
    return np.hstack([enet_path(X / sd, y, l1_ratio=ratio)[1] for ratio in ratios]).T / sd


def tuned_slopes(setup: int, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each method proposes a path of models, and a second sample of n rows picks one."""
    make, lambda_, _ = SETUPS[setup]
    train, check = (make(n, rng=rng).data.to_numpy() for _ in range(2))
    X, y, check = train[:, 1:], train[:, 0], check - train.mean(axis=0)
    paths = {
        "CAR": car_path(X, y, lambda_),
        "elastic net": penalised_path(X, y, [0.1, 0.3, 0.5, 0.7, 0.9]),
        "lasso": penalised_path(X, y, [1]),
    }
    if n > X.shape[1] + 1:
        paths["OLS"] = np.linalg.lstsq(X - X.mean(axis=0), y)[0][None]
    errors = {
        name: ((check[:, 0] - path @ check[:, 1:].T) ** 2).mean(axis=1)
        for name, path in paths.items()
    }
    return {name: path[errors[name].argmin()] for name, path in paths.items()}


def model_error(setup: int, slopes: np.ndarray) -> pd.Series:
    """`slopes` has a row for each sample."""
    truth = SETUPS[setup][0](1)
    errors = pd.Series([1000 * truth.model_error(each) for each in slopes])
    size = np.median(np.count_nonzero(slopes, axis=1))
    return pd.Series({"error": errors.mean(), "se": errors.sem(), "size": size})


def spread(values: np.ndarray) -> pd.DataFrame:
    quantiles = {name: np.quantile(values, level, axis=0) for name, level in QUANTILES.items()}
    return pd.DataFrame(quantiles, index=range(1, values.shape[1] + 1))


def experiment(runs: int = 200) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model errors, and the quantiles of the estimates that the manual plots."""
    rng, errors, spreads = np.random.default_rng(2010), {}, {}
    for setup, (_, _, sizes) in SETUPS.items():
        for n in sizes:
            samples = [tuned_slopes(setup, n, rng) for _ in range(runs)]
            for method in samples[0]:
                slopes = np.array([sample[method] for sample in samples])
                errors[setup, n, method] = model_error(setup, slopes)
                if (setup, n) == (2, 50):
                    spreads["coefficient", method] = spread(slopes[:, :15])

    fits = [pycare.calc_relimp(make_setup1(100, rng=rng).data, type=METRICS) for _ in range(runs)]
    for metric in METRICS:
        spreads["importance", metric] = spread(np.array([fit.importance[metric] for fit in fits]))
    return (
        pd.DataFrame(errors).T.rename_axis(["set-up", "n", "method"]),
        pd.concat(spreads, names=["estimate", "method", "column"]),
    )


if __name__ == "__main__":
    # With ten rows, intensities of 1 and unconverged paths are common.
    warnings.simplefilter("ignore")
    errors, spreads = experiment()
    errors.round(2).to_csv(Path(__file__).with_suffix(".csv"))
    spreads.round(4).to_csv(Path(__file__).with_name("car_slides_spread.csv"))
