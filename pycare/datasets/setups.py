"""The two simulations of Zuber and Strimmer's slides on the CAR score (2010)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pycare.core.options import check_count
from pycare.core.types import Data, FloatArray
from pycare.resampling.streams import Rng, as_stream

_NOISE_SD = 3.0


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated data, the response `y` first, and the truth behind them.

    Parameters
    ----------
    data
        The response `y`, then the predictors.
    coefficients
        The true slopes.
    correlations
        The true correlations among the predictors, each of which has variance 1.
    noise_sd
        The standard deviation of the noise in `y`.
    """

    data: pd.DataFrame
    coefficients: pd.Series
    correlations: pd.DataFrame
    noise_sd: float

    def model_error(self, slopes: Data) -> float:
        """The excess prediction error of estimated slopes, over the noise variance.

        Parameters
        ----------
        slopes
            One for each predictor. A Series is matched by label, and what it lacks has slope 0.

        Returns
        -------
        float
            0 for the true slopes, and more for any others.
        """
        if isinstance(slopes, pd.Series):
            slopes = slopes.reindex(self.coefficients.index, fill_value=0)
        error = np.asarray(slopes) - self.coefficients.to_numpy()
        return float(error @ self.correlations.to_numpy() @ error) / self.noise_sd**2


def make_setup1(nobs: int = 50, *, rng: Rng = None) -> Simulation:
    """8 columns with correlations 0.5^|i - j|, and slopes 3, 1.5, 0, 0, 2, 0, 0, 0.

    Parameters
    ----------
    nobs
        The number of rows.
    rng
        A seed, a numpy generator or an `RSeed`.

    Returns
    -------
    Simulation
        The data, with noise of standard deviation 3, and the truth behind them.

    References
    ----------
    Zuber and Strimmer (2011), "High-dimensional regression and variable selection using CAR
    scores", Statistical Applications in Genetics and Molecular Biology 10, article 34.

    Examples
    --------
    >>> simulation = make_setup1(rng=1)
    >>> simulation.data.shape, simulation.model_error(simulation.coefficients)
    ((50, 9), 0.0)
    """
    lags = np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
    return _simulate(nobs, np.array([3, 1.5, 0, 0, 2, 0, 0, 0]), 0.5**lags, rng)


def make_setup2(nobs: int = 20, *, rng: Rng = None) -> Simulation:
    """Ten columns correlated 0.9, five with slope 3 and five with -2, and 30 of pure noise.

    Parameters
    ----------
    nobs
        The number of rows.
    rng
        A seed, a numpy generator or an `RSeed`.

    Returns
    -------
    Simulation
        The data, with noise of standard deviation 3, and the truth behind them.

    References
    ----------
    Zuber and Strimmer (2011), "High-dimensional regression and variable selection using CAR
    scores", Statistical Applications in Genetics and Molecular Biology 10, article 34.

    Examples
    --------
    >>> make_setup2(100, rng=1).data.shape
    (100, 41)
    """
    correlations = np.eye(40)
    correlations[:10, :10] = 0.9 + 0.1 * np.eye(10)
    return _simulate(nobs, np.repeat([3.0, -2.0, 0.0], [5, 5, 30]), correlations, rng)


def _simulate(nobs: int, slopes: FloatArray, correlations: FloatArray, rng: Rng) -> Simulation:
    draws = as_stream(rng).standard_normal((check_count("nobs", nobs), len(slopes) + 1))
    x = draws[:, 1:] @ np.linalg.cholesky(correlations).T
    names = [f"X{number}" for number in range(1, len(slopes) + 1)]
    table = np.column_stack([x @ slopes + _NOISE_SD * draws[:, 0], x])
    return Simulation(
        pd.DataFrame(table, columns=["y", *names]),
        pd.Series(slopes, names, name="coefficient"),
        pd.DataFrame(correlations, names, names),
        _NOISE_SD,
    )
