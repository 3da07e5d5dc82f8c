"""Networks of Bioconductor's ALL beside R's GeneNet."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import pycare
from pycare.rbridge import from_r
from pycare.rbridge.session import evaluate
from r_reference.benchmarks.memory import memory_row, traced
from r_reference.benchmarks.timing import Row, faster, in_python, in_r, medians, seconds

_ALL = 'utils::data(ALL, package = "ALL", envir = environment()); t(Biobase::exprs(ALL))'
_GENENET = """pcor <- GeneNet::ggm.estimate.pcor(X, verbose = FALSE)
GeneNet::network.test.edges(pcor, plot = FALSE, verbose = FALSE)"""


def _edges(X: np.ndarray) -> object:
    return pycare.PartialCorrelations(X).fit().edges()


def network() -> Iterator[Row]:
    genes = from_r(evaluate(_ALL, packages=["ALL"])).to_numpy()
    some = genes[:, :4000].copy()
    times = medians({"ours": in_python(partial(_edges, some)), "R": in_r(_GENENET, X=some)})
    yield faster("network, 128 x 4,000 of ALL", times["ours"], "GeneNet", times["R"], 40)
    for X in (some, genes):
        spent, peak = traced(partial(_edges, X))
        row = memory_row(f"memory of that network, {X.shape[1]:,} genes", peak, 4e8)
        yield row._replace(ours=seconds(spent))
