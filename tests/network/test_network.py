"""Networks against their definition, least squares and GeneNet, and in bins against one by one."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import pycare
from pycare import (
    ConstantColumnWarning,
    DataUnavailableError,
    FdrWarning,
    InputError,
    LimitError,
    PartialCorrelations,
    ShrinkageWarning,
    extract_network,
    ggm_estimate_pcor,
    network_test_edges,
)
from pycare.cli import main
from pycare.network import fit, pairs
from pycare.rbridge import from_r
from pycare.rbridge.session import evaluate
from tests.genomics import extra
from tests.helpers import assert_close, assert_same_table

EVERY = {"rule": "top", "k": 10**9}


def genes(n, p, seed=1):
    """Each odd column follows the one before it, with alternating signs, in the first half."""
    X = np.random.default_rng(seed).normal(size=(n, p))
    X[:, 1 : p // 2 : 2] += X[:, : p // 2 - 1 : 2] * 1.5 * (-1) ** np.arange(p // 4)
    return pd.DataFrame(X).add_prefix("g")


def in_pair_order(results):
    edges = results.edges(**EVERY)
    return edges.sort_values(["source", "target"], key=lambda name: name.str[1:].astype(int))


@pytest.mark.parametrize(("n", "p"), [(60, 24), (20, 40), (25, 24)])
def test_edges_are_those_of_the_literal_matrices(rng, n, p):
    X, Z = genes(n, p), rng.normal(size=(n, 2))
    results = PartialCorrelations(X + Z[:, :1], covariates=Z).fit(lambda_=0.3)
    P = np.corrcoef(sm.OLS(X.to_numpy(), sm.add_constant(Z)).fit().resid.T)
    omega, upper = np.linalg.inv(0.7 * P + 0.3 * np.eye(p)), np.triu_indices(p, 1)

    def scaled(variances):
        return (-omega / np.sqrt(np.outer(variances, variances)))[upper]

    edges, statistic = in_pair_order(results), scaled(np.diag(omega @ P @ omega))
    assert_close(edges["pcor"], scaled(omega.diagonal()))
    assert_close(edges["pvalue"], pycare.fdrtool(statistic).pval, 1e-6)
    assert_close(edges["qvalue"], stats.false_discovery_control(edges["pvalue"]))
    assert edges.index.tolist() == np.argsort(np.argsort(-np.abs(statistic))).tolist()


def test_without_shrinkage_the_pvalues_are_those_of_least_squares(rng):
    X = genes(30, 8).assign(batch=list("abc") * 10)
    X.iloc[3, 2] = np.nan
    results = PartialCorrelations(X, covariates="batch", missing="drop").fit(lambda_=0)
    ols = sm.OLS.from_formula("g0 ~ g1 + g2 + g3 + g4 + g5 + g6 + g7 + batch", X).fit()
    edges = in_pair_order(results)[:7]
    assert_close(edges["pvalue"], ols.pvalues[edges["target"]])
    assert "least squares" in str(results)


def test_the_planted_edges_are_found_with_their_signs():
    results = PartialCorrelations(genes(80, 40)).fit()
    edges = results.edges("top", k=10)
    assert {*zip(edges["source"], edges["target"], np.sign(edges["pcor"]), strict=True)} == {
        (f"g{j}", f"g{j + 1}", (-1) ** (j // 2)) for j in range(0, 20, 2)
    }
    assert_same_table(results.edges(), results.edges(**EVERY).query("qvalue <= 0.05"))
    assert results.edges("lfdr")["lfdr"].max() < 0.2
    assert "An edge may be indirect. There are rows enough" in " ".join(str(results).split())
    styles = [line.get_linestyle() for line in results.plot(rule="top", k=10).lines[:10]]
    assert styles == ["-" if pcor > 0 else "--" for pcor in edges["pcor"]]
    extra("networkx")
    graph = results.to_networkx("top", k=10)
    assert graph.number_of_edges() == 10
    assert graph["g3"]["g2"]["weight"] == -graph["g3"]["g2"]["pcor"]


@pytest.mark.filterwarnings("ignore:R's recipe")
@pytest.mark.parametrize("standardize", [True, False])
def test_counting_in_bins_gives_the_same_edges(monkeypatch, standardize):
    model = PartialCorrelations(genes(60, 300))
    exact = model.fit(lambda_=0.5, standardize=standardize)
    monkeypatch.setattr(fit, "MOST_EXACT", 1000)
    monkeypatch.setattr(fit, "_EDGES_KEPT", 20)
    monkeypatch.setattr(pairs, "_BLOCK_PAIRS", 5000)
    binned = model.fit(lambda_=0.5, standardize=standardize)
    assert len(exact.edges()) > 60  # so that the list takes a second pass
    for options in ({}, {"rule": "top", "k": 10}, {"rule": "top", "k": 500}):
        found, expected = binned.edges(**options), exact.edges(**options)
        assert_same_table(found.iloc[:, :3], expected.iloc[:, :3])
        assert_close(found["qvalue"], expected["qvalue"], 0.02)
    with pytest.raises(DataUnavailableError):
        binned.remove_data().edges("top", k=500)


def test_the_memory_does_not_grow_with_the_pairs(monkeypatch):
    for name, size in {"_BLOCK_PAIRS": 20_000, "MOST_EXACT": 20_000, "_DROPPED_BITS": 16}.items():
        monkeypatch.setattr(pairs, name, size)
    monkeypatch.setattr(pairs, "_N_BINS", 2**16)
    monkeypatch.setattr(fit, "MOST_EXACT", 20_000)
    monkeypatch.setattr(fit, "_EDGES_KEPT", 2000)
    peaks = []
    for p in (400, 400, 1200):  # the first fit imports modules
        model = PartialCorrelations(genes(10, p))
        tracemalloc.start()
        model.fit(lambda_=0.5)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_constant_columns_change_nothing():
    X = genes(30, 40)
    flat = X.assign(one=1.0, zero=0.0)[["one", *X, "zero"]]
    with pytest.warns(ConstantColumnWarning, match="'one', 'zero'"):
        results = PartialCorrelations(flat).fit()
    assert_same_table(results.edges(), PartialCorrelations(X).fit().edges(), 1e-6)
    with pytest.warns(ConstantColumnWarning):
        tested = network_test_edges(ggm_estimate_pcor(flat))
    assert_same_table(tested.dropna(), network_test_edges(ggm_estimate_pcor(X)), 1e-4)


def test_each_cause_is_named(rng):
    with pytest.warns(ShrinkageWarning, match="lambda is 1"):
        empty = PartialCorrelations(genes(30, 24)).fit(lambda_=1)
    assert empty.edges("top", k=3).empty
    assert "0 of 0 edges" in empty.plot().get_title("left")
    with pytest.warns(FdrWarning, match="66 pairs are too few"):
        PartialCorrelations(genes(60, 12)).fit()
    with pytest.warns(FdrWarning, match="heavy tails.*normal scores"):
        PartialCorrelations(np.exp(genes(60, 40))).fit()
    with pytest.warns(FdrWarning, match="filled gaps"):
        PartialCorrelations(genes(30, 8).mask(np.eye(30, 8) > 0), missing="mean").fit(lambda_=0)
    with pytest.raises(InputError, match="too few or too many are tied"):
        PartialCorrelations(genes(60, 4).iloc[:, :2]).fit()
    with pytest.raises(InputError, match="these 24 have rank 19"):
        PartialCorrelations(genes(20, 24)).fit(lambda_=0)
    with pytest.raises(InputError, match="need columns of full rank"):
        ggm_estimate_pcor(genes(20, 24), lambda_=0)
    with pytest.raises(InputError, match="must be a square matrix"):
        network_test_edges(genes(20, 24))
    with pytest.raises(LimitError, match="use PartialCorrelations"):
        network_test_edges(np.broadcast_to(0.0, (10**6, 10**6)))


def test_extract_network_where_r_goes_wrong():
    pcor = ggm_estimate_pcor(genes(40, 24))
    edges = network_test_edges(pcor, direct=True).assign(mine=1)
    assert len(extract_network(edges, method_ggm="number", cutoff_ggm=10**6)) == len(edges)
    network = extract_network(edges, method_dir="number", cutoff_dir=2)
    directed = network.index[network["directions"] != "undirected"]
    assert {*directed} == {*network["log_spvar"].abs().nlargest(2).index}
    every = extract_network(edges, method_dir="all")
    assert list(every["directions"] == "1to2") == list(every["log_spvar"] > 0)
    with pytest.warns(FdrWarning, match="meant for prob"):
        extract_network(edges, method_ggm="qval")
    with pytest.raises(InputError, match="needs the rates"):
        extract_network(network_test_edges(pcor, fdr=False))


def test_genenets_own_example(needs_r):
    needs_r("GeneNet")
    code = 'utils::data(ecoli, package = "GeneNet", envir = environment()); unclass(ecoli)[, ]'
    ecoli = from_r(evaluate(code, packages=["GeneNet"]))
    network = extract_network(network_test_edges(ggm_estimate_pcor(ecoli), direct=True))
    assert (len(network), (network["directions"] != "undirected").sum()) == (125, 17)
    with pytest.warns(FdrWarning, match="R's recipe"):
        edges = PartialCorrelations(ecoli).fit(standardize=False).edges("lfdr")
    assert_close(edges[["pcor", "qvalue"]], network[["pcor", "qval"]], 1e-6)


@pytest.mark.filterwarnings("ignore::pycare.PycareWarning")
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ({"missing": "mean"}, {}),
        ({"missing": "drop", "covariates": list("abc") * 20}, {"lambda_": 0}),
        ({"missing": "drop"}, {"standardize": False}),
    ],
)
def test_compare_reruns_it_in_r(needs_r, model, options):
    needs_r("GeneNet")
    X = genes(60, 24).assign(flat=2.0)
    X.iloc[3, 2] = np.nan
    report = pycare.rbridge.compare(PartialCorrelations(X, **model).fit(**options))
    assert report.passed, report.summary()


def test_the_command_writes_the_table_of_edges(tmp_path, capsys):
    X = genes(40, 24).rename(index="s{}".format)
    sheet = pd.DataFrame({"id": X.index, "batch": list("ab") * 20})[::-1]
    X.T.to_csv(tmp_path / "genes.csv")
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    flags = ["--transpose", "--samples", tmp_path / "samples.csv", "--covariates", "batch"]
    assert main(["network", *map(str, [tmp_path / "genes.csv", *flags])]) == 0
    expected = PartialCorrelations(X, covariates=list("ab") * 20).fit().edges()
    assert_same_table(pd.read_csv(io.StringIO(capsys.readouterr().out)), expected, 1e-6)
    assert main(["network", *map(str, [tmp_path / "genes.csv", *flags]), "--as-genenet"]) == 0
    assert "R's recipe" in capsys.readouterr().err


def test_a_workbook_of_edges_takes_digits(tmp_path):
    assert main(["network", "--digits", "2", "--output", str(tmp_path / "edges.xlsx")]) == 0
    assert "s1" in pd.read_excel(tmp_path / "edges.xlsx", header=None)[0].tolist()
