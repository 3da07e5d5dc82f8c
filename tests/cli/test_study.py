"""A study from its files gives what the library gives on the joined data."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pycare import CAR
from pycare.cli import main
from tests.genomics import annotated, genotypes, write_bed

MODEL = ["--target", "height", "--covariates", "age,sex"]
CSV = ["--lambda", 0.3, "--format", "csv"]


@pytest.fixture
def X():
    return genotypes(60, 30)


@pytest.fixture
def sheet(X):
    rng = np.random.default_rng(2)
    columns = {"age": rng.integers(20, 70, 60), "sex": rng.choice(["F", "M"], 60), "other": np.nan}
    return pd.DataFrame(columns | {"height": 170 + 3 * X["rs4"] + rng.normal(size=60)})


@pytest.fixture
def write(tmp_path):
    def write(frame, name="phenotypes.tsv", sep="\t", **options):
        frame.iloc[::-1].to_csv(tmp_path / name, sep=sep, na_rep="NA", **options)
        return tmp_path / name

    return write


def assert_agrees(text, X, sheet, **options):
    model = CAR(sheet["height"], X, covariates=sheet[["age", "sex"]], missing="mean")
    found = pd.read_csv(io.StringIO(text), index_col="term")
    expected = model.fit(lambda_=0.3, **options).to_frame()
    assert list(found.index) == list(expected.index)
    assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("ids", "name", "sep"),
    [
        (["FID", "IID"], "p.tsv", "\t"),
        (["#FID", "IID"], "p.pheno", " "),
        (["#IID"], "p.txt", "\t"),
        (["sample"], "p.csv", ","),
        ([""], "p.csv.gz", ","),
    ],
)
def test_plink_with_a_sheet(ids, name, sep, X, sheet, write, output, tmp_path):
    labelled = sheet.set_axis(pd.MultiIndex.from_arrays([sheet.index] * len(ids), names=ids))
    samples = write(labelled, name, sep)
    text = output("car", write_bed(X, tmp_path), "--samples", samples, *MODEL, *CSV)
    assert_agrees(text, X, sheet)


def test_ids_that_repeat_across_families(X, sheet, write, output, refusal, tmp_path):
    ids = pd.MultiIndex.from_product([map(str, range(30)), ["1", "2"]], names=["FID", "IID"])
    bed = write_bed(X.set_axis(ids.get_level_values(1)), tmp_path, ids.get_level_values(0))
    text = output("car", bed, "--samples", write(sheet.set_axis(ids)), *MODEL, *CSV)
    assert_agrees(text, X, sheet)
    only_iid = write(sheet.set_axis(ids.droplevel(0)).head(2))
    assert "repeats the sample id '1', '2'" in refusal("car", bed, "--samples", only_iid, *MODEL)


def test_gaps_and_samples_that_do_not_match(sheet, write, refusal, capsys, tmp_path):
    X = genotypes(60, 30, gaps=0.05)
    run = ["car", write_bed(X, tmp_path), *MODEL, *CSV, "--samples"]
    assert "--missing mean" in refusal(*run, write(sheet))
    assert "repeats the sample id '003'" in refusal(*run, write(sheet.rename({"004": "003"})))
    assert "no sample id matches" in refusal(*run, write(sheet.rename("s{}".format)))
    sheet.loc["009", "height"] = -9
    samples = write(sheet.rename({"007": "stray"}))
    assert "lacks 1 of the samples in 'genotypes.bed': '007'" in refusal(*run, samples)
    assert main([*map(str, run), str(samples), "--missing", "mean"]) == 0
    out, err = capsys.readouterr()
    assert all(word in err for word in ("'007'", "'stray'", "-9 is read as missing in 'height'"))
    assert_agrees(out, X.drop(["007", "009"]), sheet.drop(["007", "009"]))


def test_tables(X, sheet, write, output, refusal):
    samples, saddlepoint = ["--samples", write(sheet)], ["--null", "saddlepoint"]
    genes_in_rows = write(X.T.rename_axis("gene"), "genes.csv", ",")
    text = output("car", genes_in_rows, "--transpose", *samples, *MODEL, *CSV, *saddlepoint)
    assert_agrees(text, X, sheet, null="saddlepoint")
    assert "--transpose" in refusal("car", genes_in_rows, *samples, *MODEL)
    shuffled = write(X.sample(frac=1, random_state=1), "rows.csv", ",")
    assert_agrees(output("car", shuffled, *samples, *MODEL, *CSV), X, sheet)
    whole = X.join(sheet.drop(columns="other"))
    text = output("car", write(whole.T, "all.csv", ","), "--transpose", *MODEL, *CSV)
    assert_agrees(text, X, sheet)
    formula = ["--formula", "height ~ .", *MODEL[2:]]
    assert_agrees(output("car", write(whole, "all.csv", ","), *formula, *CSV), X, sheet)
    assert "both files" in refusal("car", write(whole, "all.csv", ","), *samples, *MODEL)


def test_row_numbers_are_no_ids(X, sheet, output, tmp_path):
    for name, frame in {"x.csv": X, "s.csv": sheet[::-1]}.items():
        named = frame.rename("s{}".format).reset_index()
        named.set_axis(range(1, 61)).to_csv(tmp_path / name)
    text = output("car", tmp_path / "x.csv", "--samples", tmp_path / "s.csv", *MODEL, *CSV)
    assert_agrees(text, X, sheet)


def test_anndata(X, sheet, write, output, tmp_path):
    path, obs = tmp_path / "cells.h5ad", sheet.assign(sex=(sheet["sex"] == "M") * 1)
    annotated(X, sparse.csr_matrix, obs).write_h5ad(path)
    assert_agrees(output("car", path, *MODEL, *CSV, "--drop", "rs1"), X.drop(columns="rs1"), sheet)
    sheet["height"] **= 2
    assert_agrees(output("car", path, "--samples", write(sheet), *MODEL, *CSV), X, sheet)


def test_pictures_and_refusals(X, sheet, write, output, refusal, tmp_path):
    bed, plot = write_bed(X, tmp_path), tmp_path / "plot.svg"
    run = ["car", bed, "--samples", write(sheet), *MODEL, "--lambda", 0.3]
    for kind, word in {"qq": "Inflation factor", "manhattan": "Chromosome"}.items():
        output(*run, "--select", "bh", "--drop", "rs0", "--plot", plot, "--plot-kind", kind)
        assert word in plot.read_text("utf-8")
    assert "needs a .bed" in refusal("car", "--plot", plot, "--plot-kind", "manhattan")
    assert "needs --samples" in refusal("car", bed, *MODEL)
    assert "would overwrite" in refusal(*run, "--output", bed.with_suffix(".fam"))
    assert "did you mean 'age'" in refusal(*run, "--covariates", "ages")
    assert "only for scoring" in refusal("rc", "--missing", "mean")


@pytest.mark.parametrize("start", [0, 1])
def test_old_row_numbers_are_not_taken_for_numeric_ids(start, X, sheet, write, refusal, tmp_path):
    ids = np.random.default_rng(3).permutation(60) + start
    bed = write_bed(X.set_axis(ids.astype(str)), tmp_path)
    numbered = sheet.set_axis(pd.Index(ids, name="id")).reset_index().rename(lambda i: i + start)
    message = refusal("car", bed, "--samples", write(numbered), *MODEL)
    assert "may be its row names or its column 'id'" in message
