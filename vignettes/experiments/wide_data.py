"""The predictors and the responses on which error rates are measured."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from pycare.rbridge import from_r
from pycare.rbridge.session import evaluate

KEYS = ["predictors", "response", "rule"]
_ALL = 'utils::data(ALL, package = "ALL", envir = environment()); t(Biobase::exprs(ALL))'
_BLADDER = """utils::data(bladderdata, package = "bladderbatch", envir = environment())
t(Biobase::exprs(bladderEset))"""
_CELLS = """utils::data(HSMM_expr_matrix, package = "HSMMSingleCell", envir = environment())
t(HSMM_expr_matrix)"""


@cache
def leukaemia() -> np.ndarray:
    """Bioconductor's ALL (Chiaretti et al. 2004): 12,625 probes in 128 patients."""
    return from_r(evaluate(_ALL, packages=["ALL"])).to_numpy()


@cache
def bladder() -> np.ndarray:
    """Bioconductor's bladderbatch (Dyrskjøt et al. 2004): 22,283 probes in 57 samples."""
    return from_r(evaluate(_BLADDER, packages=["bladderbatch"])).to_numpy()


@cache
def single_cells() -> np.ndarray:
    """Bioconductor's HSMMSingleCell (Trapnell et al. 2014): 271 myoblasts, as log(1 + FPKM).

    These are 5,000 of the genes that are seen in at least three cells, drawn at random.
    """
    levels = from_r(evaluate(_CELLS, packages=["HSMMSingleCell"])).to_numpy()
    seen = np.flatnonzero((levels > 0).sum(axis=0) >= 3)
    return np.log1p(levels[:, np.sort(np.random.default_rng(1).choice(seen, 5000, replace=False))])


def rare_genotypes() -> np.ndarray:
    """4,000 simulated variants of frequency 0.5% to 5% in 400 people, linked in blocks of ten."""
    rng = np.random.default_rng(1)
    frequencies = rng.uniform(0.005, 0.05, 4000)
    draws = rng.random((2, 400, 4000))
    of_block = rng.random((2, 400, 400)).repeat(10, axis=2)
    linked = np.where(rng.random(draws.shape) < 0.5, of_block, draws)
    genotypes = (linked < frequencies).sum(axis=0)
    return genotypes[:, genotypes.any(axis=0)].astype(np.int8)


PREDICTORS: dict[str, Callable[[], np.ndarray]] = {
    "leukaemia": leukaemia,
    "bladder": bladder,
    "single cells": single_cells,
    "rare genotypes": rare_genotypes,
}


def planted(
    X: np.ndarray, latent: np.ndarray, count: int, strength: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """X with the values of some columns reordered to follow the latent response, and which.

    Each keeps its distribution, and all other columns stay independent of the response.
    """
    true, X = rng.choice(X.shape[1], count, replace=False), X.copy()
    noise = rng.normal(size=(len(X), count))
    ranks = (strength * latent[:, None] + (1 - strength**2) ** 0.5 * noise).argsort(0).argsort(0)
    X[:, true] = np.take_along_axis(np.sort(X[:, true], axis=0), ranks, axis=0)
    return X, true


def renew(path: Path, pieces: dict[str, Callable[[], pd.DataFrame]]) -> None:
    """Run the pieces whose names start as a command-line argument does, or all, into the file."""
    for name, piece in pieces.items():
        if name.startswith(tuple(sys.argv[1:]) or ""):
            new = piece().round(4)
            if path.exists():
                old = pd.read_csv(path, index_col=list(new.index.names))
                rows, columns = old.index.union(new.index, sort=False), old.columns
                new = new.combine_first(old).loc[rows, columns.union(new.columns, sort=False)]
            new.to_csv(path)
