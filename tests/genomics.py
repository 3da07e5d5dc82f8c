"""Simulated genotypes, and the containers that they come in."""

import numpy as np
import pandas as pd
import pytest


def extra(module):
    """Skip the test if the module is absent, but not if it is broken."""
    return pytest.importorskip(module, exc_type=ModuleNotFoundError)


def genotypes(n, p, gaps=0.0, frequency=0.3):
    rng = np.random.default_rng(0)
    values = rng.binomial(2, frequency, (n, p)).astype(float)
    values[rng.random((n, p)) < gaps] = np.nan
    return pd.DataFrame(values, [f"{i:03}" for i in range(n)], [f"rs{j}" for j in range(p)])


def annotated(frame, store, obs=None):
    anndata = extra("anndata")
    # Older releases of anndata cannot write pandas 3's own type of text.
    obs = pd.DataFrame(obs, frame.index).set_axis(frame.index.astype(object))
    var = pd.DataFrame(index=frame.columns.astype(object))
    return anndata.AnnData(store(frame.to_numpy()), obs, var)


def write_bed(frame, folder, families=None):
    p, path = frame.shape[1], folder / "genotypes.bed"
    properties = {
        "fid": frame.index if families is None else families,
        "iid": frame.index,
        "sid": frame.columns,
        "chromosome": np.array(["1", "2", "10", "X"])[np.arange(p) % 4],
        "bp_position": 100 * np.arange(1, p + 1),
    }
    properties = {name: list(values) for name, values in properties.items()}
    extra("bed_reader").to_bed(path, frame.to_numpy(copy=True), properties)
    return path
