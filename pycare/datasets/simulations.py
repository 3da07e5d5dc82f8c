"""The simulations of Zuber and Strimmer's slides (2010) and of Bontempi's RC paper."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.core.options import check_choice, check_count, locate
from pycare.core.types import Data, FloatArray, IntArray
from pycare.resampling.streams import Rng, Stream, as_stream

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


@dataclass(frozen=True, eq=False)
class Network:
    """A simulated causal network and data from it.

    Parameters
    ----------
    data
        A column for each node.
    edges
        A row for each edge, with the columns parent, child and coefficient.
    """

    data: pd.DataFrame
    edges: pd.DataFrame

    @property
    def targets(self) -> list[str]:
        """The nodes with at least two parents and two children, which the paper studies."""
        nodes = self.data.columns
        n_children = self.edges["parent"].value_counts().reindex(nodes)
        n_parents = self.edges["child"].value_counts().reindex(nodes)
        return nodes[(n_parents >= 2) & (n_children >= 2)].tolist()

    def parents(self, node: str) -> list[str]:
        """The direct causes of a node.

        Parameters
        ----------
        node
            A column of `data`, by label or position.

        Returns
        -------
        list of str
            The labels of its parents.
        """
        return self._neighbours(node, "child", "parent")

    def children(self, node: str) -> list[str]:
        """The direct effects of a node.

        Parameters
        ----------
        node
            A column of `data`, by label or position.

        Returns
        -------
        list of str
            The labels of its children.
        """
        return self._neighbours(node, "parent", "child")

    def _neighbours(self, node: str, own: str, other: str) -> list[str]:
        (label,) = self.data.columns[locate(self.data.columns, [node], "node")]
        return self.edges.loc[self.edges[own] == label, other].tolist()


def make_network(
    nobs: int = 200,
    n_nodes: int = 5000,
    *,
    exponent: float = 2.6,
    link: Literal["linear", "sigmoid"] = "linear",
    rng: Rng = None,
) -> Network:
    """Data from a random acyclic network whose degrees follow a power law.

    Degrees k = 1, 2, ... are drawn with probability proportional to k^-exponent and joined at
    random, without loops or repeats. Edges follow a random causal order. A node is standard normal
    noise plus its parents, or for the ``"sigmoid"`` link their tanh, each times a coefficient of
    random sign and of size between 0.5 and 0.8.

    Parameters
    ----------
    nobs
        The number of rows.
    n_nodes
        The number of columns.
    exponent
        Of the power law, above 1. A larger one gives fewer edges.
    link
        ``"linear"`` or ``"sigmoid"``: how a node depends on its parents.
    rng
        A seed, a numpy generator or an `RSeed`.

    Returns
    -------
    Network
        The data and the true edges.

    References
    ----------
    Bontempi, "A statistic criterion for reducing indeterminacy in linear causal modeling".

    Examples
    --------
    >>> network = make_network(100, 300, rng=1)
    >>> network.data.shape, len(network.parents(network.targets[0])) >= 2
    ((100, 300), True)
    """
    check_choice("link", link, ("linear", "sigmoid"))
    if not isinstance(exponent, Real) or not exponent > 1:
        raise InputError(f"exponent must be a number above 1, not {exponent!r}")
    stream, n_nodes = as_stream(rng), check_count("n_nodes", n_nodes, 2)
    children, parents = _scale_free_edges(n_nodes, float(exponent), stream)
    sizes, signs = stream.random((2, len(parents)))
    coefficients = (0.5 + 0.3 * sizes) * np.where(signs < 0.5, -1, 1)

    values = stream.standard_normal((n_nodes, check_count("nobs", nobs)))
    transform = np.tanh if link == "sigmoid" else np.asarray
    for child, parent, coefficient in zip(children, parents, coefficients, strict=True):
        values[child] += coefficient * transform(values[parent])

    # Shuffled, so that a column's position says nothing of its place in the causal order.
    position = stream.permutation(n_nodes)
    names = np.array([f"X{number}" for number in range(1, n_nodes + 1)])
    edges = {"parent": names[position[parents]], "child": names[position[children]]}
    data = pd.DataFrame(values[np.argsort(position)].T, columns=names)
    return Network(data, pd.DataFrame(edges | {"coefficient": coefficients}))


def _scale_free_edges(n_nodes: int, exponent: float, stream: Stream) -> IntArray:
    """The configuration model: children, ascending, and their parents, which have lower numbers."""
    cumulative = np.cumsum(np.arange(1.0, n_nodes) ** -exponent)
    degrees = 1 + np.searchsorted(cumulative, cumulative[-1] * stream.random(n_nodes))
    # Each node has as many loose ends as its degree, and the shuffled ends are joined in pairs.
    ends = np.repeat(np.arange(n_nodes), degrees)
    ends = ends[stream.permutation(len(ends))]
    pairs = ends[: len(ends) // 2 * 2].reshape(-1, 2)
    children, parents = pairs.max(axis=1), pairs.min(axis=1)
    without_loops = np.column_stack([children, parents])[children != parents]
    return np.unique(without_loops, axis=0).T
