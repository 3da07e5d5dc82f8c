"""GeneNet's partial correlations, the rates of their edges, and the networks that pass."""

from typing import Any

import pandas as pd

import pycare
from r_reference.harness import Case, Difference, Inputs

# Thirty columns give 435 pairs, which are enough for a null and keep the records small.
_PCOR = "GeneNet::ggm.estimate.pcor(as.matrix(d[1:30]), verbose = FALSE)"
_EDGES = f"GeneNet::network.test.edges({_PCOR}, direct = TRUE, plot = FALSE, verbose = FALSE)"


def _edges(i: Inputs) -> pd.DataFrame:
    """With R's numbers for the nodes."""
    pcor = pycare.ggm_estimate_pcor(i.d.iloc[:, :30].set_axis(range(1, 31), axis=1))
    return pycare.network_test_edges(pcor, direct=True)


def _columns(name: str, columns: list[str], tolerance: float) -> Case:
    in_r = ", ".join(f"{column} = edges${column.replace('_', '.')}" for column in columns)
    code = f"edges <- {_EDGES}; list({in_r})"
    return Case(
        f"network_test_edges-{name}", "genes", code, lambda i: dict(_edges(i)[columns]), tolerance
    )


def _extracted(name: str, **options: Any) -> Case:
    def ours(i: Inputs) -> dict[str, Any]:
        network = pycare.extract_network(_edges(i), **options)
        way = network["directions"].map({"1to2": 1, "2to1": 2, "undirected": 3})
        return {"node1": network["node1"], "node2": network["node2"], "way": way}

    given = "".join(f", {key.replace('_', '.')} = {value!r}" for key, value in options.items())
    code = f"""net <- GeneNet::extract.network({_EDGES}{given}, verbose = FALSE)
way <- match(net$directions, c("1to2", "2to1", "undirected"))
list(node1 = net$node1, node2 = net$node2, way = way)"""
    return Case(f"extract_network-{name}", "genes", code, ours)


CASES = [
    Case(
        "PartialCorrelations-recipe",
        "genes",
        f"pcor <- {_PCOR}; GeneNet::network.test.edges(pcor, plot = FALSE, verbose = FALSE)",
        lambda i: pycare.PartialCorrelations(i.d).fit(standardize=False),
    ),
    _columns("pairs", ["pcor", "node1", "node2", "log_spvar"], 1e-10),
    # The likelihood of the null is flat at its top, so rounding moves both sides' searches.
    _columns("rates", ["pval", "qval", "prob"], 1e-4),
    # R's search for the standard deviation stops at an absolute tolerance, which is coarse here.
    _columns("directions", ["pval_dir", "qval_dir", "prob_dir"], 5e-3),
    _extracted("default"),
    _extracted("qval", method_ggm="qval", cutoff_ggm=0.05, method_dir="qval", cutoff_dir=0.3),
    _extracted("number", method_ggm="number", cutoff_ggm=12, method_dir="all"),
]

DIFFERENCES = [
    Difference(
        "extract_network-none",
        "genes",
        f'nrow(GeneNet::extract.network({_EDGES}, "number", 0, verbose = FALSE))',
        lambda i: len(pycare.extract_network(_edges(i), method_ggm="number", cutoff_ggm=0)),
        what="`extract.network`, asked for no edges: their number",
        check=lambda i: 0,
        how="as asked",
    ),
]
