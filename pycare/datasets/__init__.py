"""Data to try things on. ``load_*`` give one frame, the response first; ``make_*`` simulate."""

from pycare.datasets.real import load_diabetes, load_iris, load_lu2004, load_swiss
from pycare.datasets.simulations import Network, Simulation, make_network, make_setup1, make_setup2

__all__ = [
    "Network",
    "Simulation",
    "load_diabetes",
    "load_iris",
    "load_lu2004",
    "load_swiss",
    "make_network",
    "make_setup1",
    "make_setup2",
]
