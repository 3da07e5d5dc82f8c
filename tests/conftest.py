import numpy as np
import pytest
from hypothesis import settings
from matplotlib import pyplot

import pycare
from r_reference.harness import read_input

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def swiss():
    return pycare.datasets.load_swiss()


@pytest.fixture
def X(swiss):
    return swiss.drop(columns="Fertility")


@pytest.fixture
def y(swiss):
    return swiss["Fertility"]


@pytest.fixture
def factors():
    return read_input("factors")


@pytest.fixture
def z():
    """900 null z-scores and 100 of mean 4."""
    return pycare.RSeed(1).stream().standard_normal(1000) + np.repeat([0, 4], [900, 100])


@pytest.fixture
def few_repeats(monkeypatch):
    """The rule "cv" repeats its folds twice."""
    monkeypatch.setattr("pycare.selection.crossval._REPEATS_OF_RULE", 2)
