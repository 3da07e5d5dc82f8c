"""A study from its files gives what the library gives on the joined data."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pycare import CAR, AssumptionWarning, CARResults, Surv, normal_scores, read_table
from pycare.cli import main
from tests.genomics import annotated, extra, genotypes, write_bed

MODEL = ["--target", "height", "--covariates", "age,sex"]
CSV = ["--lambda", 0.3, "--format", "csv"]


@pytest.fixture
def X():
    return genotypes(60, 12)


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
    whole = X.join(sheet[["age", "height", "sex"]])  # its last column is written first
    text = output("car", write(whole.T, "all.csv", ","), "--transpose", *MODEL, *CSV)
    assert_agrees(text, X, sheet)
    formula = ["--formula", "height ~ .", *MODEL[2:]]
    assert_agrees(output("car", write(whole, "all.csv", ","), *formula, *CSV), X, sheet)
    assert "both files" in refusal("car", write(whole, "all.csv", ","), *samples, *MODEL)


def test_beside_row_names_the_first_column_is_data(X, sheet, output, tmp_path):
    """Were it read as an id, its few whole numbers would make a factor."""
    X.to_parquet(tmp_path / "x.parquet")
    sheet[::-1].to_parquet(tmp_path / "s.parquet")
    text = output("car", tmp_path / "x.parquet", "--samples", tmp_path / "s.parquet", *MODEL, *CSV)
    assert_agrees(text, X, sheet)


def test_ids_that_a_file_stores_as_floats(X, sheet, write, output, tmp_path):
    sheet.set_axis(np.arange(60.0)).reset_index()[::-1].reset_index(drop=True).to_parquet(
        samples := tmp_path / "s.parquet"
    )
    path = write(X.set_axis(range(60)).rename_axis("id"), "x.csv", ",")
    assert_agrees(output("car", path, "--samples", samples, *MODEL, *CSV), X, sheet)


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


def test_the_manhattan_plot_has_the_line_of_the_rule(
    X, sheet, write, output, tmp_path, monkeypatch
):
    cutoffs, plot = [], CARResults.plot_manhattan

    def noting(results, *places, cutoff):
        cutoffs.append(cutoff)
        return plot(results, *places, cutoff=cutoff)

    monkeypatch.setattr(CARResults, "plot_manhattan", noting)
    run = ["car", write_bed(X, tmp_path), "--samples", write(sheet), "--target", "height", *CSV]
    flags = ["--select", "pvalue", "--alpha", 0.5, "--drop", "rs0", "--plot-kind", "manhattan"]
    output(*run, *flags, "--plot", tmp_path / "plot.svg")
    pvalues = CAR(sheet["height"], X.drop(columns="rs0")).fit(lambda_=0.3).pvalues
    assert cutoffs == pytest.approx([pvalues[pvalues <= 0.5].max()])
    assert "Chromosome" in (tmp_path / "plot.svg").read_text("utf-8")


def test_pictures_and_refusals(X, sheet, write, output, refusal, tmp_path):
    bed, plot = write_bed(X, tmp_path), tmp_path / "plot.svg"
    run = ["car", bed, "--samples", write(sheet), *MODEL, "--lambda", 0.3]
    output(*run, "--select", "bh", "--plot", plot, "--plot-kind", "qq")
    assert "Inflation factor" in plot.read_text("utf-8")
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


def test_a_first_column_may_spell_the_row_names_otherwise(X, sheet, write, output):
    """The sheet of Bioconductor's ALL has the row name 01005 beside the code 1005."""
    X, sheet = (each.set_axis([f"{i:02}" for i in range(60)]) for each in (X, sheet))
    sheet.insert(0, "code", range(60))
    text = output("car", write(X, "x.csv", ","), "--samples", write(sheet), *MODEL, *CSV)
    assert_agrees(text, X, sheet)


def test_the_flag_for_a_part_serves_the_file_that_has_parts(X, sheet, output, tmp_path):
    extra("openpyxl")
    with pd.ExcelWriter(samples := tmp_path / "s.xlsx") as book:
        sheet.assign(height=sheet["height"] ** 2).to_excel(book, sheet_name="pilot")
        sheet.to_excel(book, sheet_name="final")
    run = ["car", write_bed(X, tmp_path), "--samples", samples, "--sheet", "final"]
    assert_agrees(output(*run, *MODEL, *CSV), X, sheet)


@pytest.fixture(params=["bed", "h5ad", "table"])
def predictors(request, X, write, tmp_path):
    if request.param == "h5ad":
        annotated(X, sparse.csr_matrix).write_h5ad(tmp_path / "cells.h5ad")
        return [tmp_path / "cells.h5ad"]
    if request.param == "bed":
        return [write_bed(X, tmp_path)]
    return [write(X.T.rename_axis("gene"), "genes.csv", ","), "--transpose"]


def test_a_formula_makes_the_response_from_the_sheet(predictors, X, sheet, write, scores):
    sheet["time"], sheet["died"] = np.exp(sheet["height"] / 10), np.arange(60) % 3 > 0
    sheet.loc["004", "time"] = np.nan
    flags = [*predictors, "--samples", write(sheet), *MODEL[2:], "--missing", "drop"]
    for left, y in {
        "height": sheet["height"],
        "normal_scores(time)": normal_scores(sheet["time"]),
        "Surv(time, died)": Surv(sheet["time"], sheet["died"]),
    }.items():
        model = CAR(y, X, covariates=sheet[["age", "sex"]], missing="drop")
        found, _ = scores(*flags, "--formula", f"{left} ~ .")
        assert_allclose(found[X.columns], model.fit(lambda_=0.3).scores, rtol=1e-8)


def test_a_censored_row_is_no_gap_of_plinks(X, sheet, write, scores, refusal, tmp_path):
    sheet["status"] = np.arange(60) % 3  # censored, another event, death
    flags = [write_bed(X, tmp_path), "--samples", write(sheet), "--missing", "mean", "--formula"]
    found, _ = scores(*flags, "Surv(height, status == 2) ~ .")
    expected = CAR(Surv(sheet["height"], sheet["status"] == 2), X).fit(lambda_=0.3)
    assert_allclose(found[X.columns], expected.scores)
    assert "say which value is the event" in refusal("car", *flags, "Surv(height, status) ~ .")


def test_a_formula_beside_genotypes(X, sheet, write, scores, refusal, tmp_path):
    sheet["case"] = np.resize([1, 2, 1, 2, 0], 60)
    flags = [write_bed(X, tmp_path), "--samples", write(sheet), "--missing", "drop", "--formula"]
    found, warnings = scores(*flags, "I(case == 2) ~ .")
    assert "0 is read as missing in 'case'" in warnings
    known = sheet["case"] > 0
    assert_allclose(found[X.columns], CAR(sheet["case"][known], X[known]).fit(lambda_=0.3).scores)
    assert "undefined (NA)" in scores(*flags, "log(age - 25.5) ~ .")[1]
    assert "only the response" in refusal("car", *flags, "height ~ . + age")


@pytest.fixture
def scores(capsys):
    def scores(*arguments):
        status = main(list(map(str, ["car", *arguments, *CSV])))
        out, err = capsys.readouterr()
        assert status == 0, err
        return pd.read_csv(io.StringIO(out), index_col="term")["score"], err

    return scores


def assert_scores(found, y, X, **options):
    expected = CAR(y, X, **options).fit(lambda_=0.3).scores
    assert_allclose(found[expected.index], expected, rtol=1e-8)


def test_an_h5ad_file_from_r(output):
    path = Path(__file__).parents[1] / "files/data/fixed-strings.h5ad"
    assert "g0,1,0.4542153" in output(
        "car", path, "--target", "y", "--lambda", 0.5, "--format", "csv"
    )


def test_numbers_as_text_in_obs(X, sheet, scores, tmp_path):
    numbers = sheet[["height", "age"]].assign(cluster=np.arange(60) % 15)
    text = numbers.astype(str).astype(object).assign(age=lambda d: ["n/a", *d["age"][1:]])
    obs = text.apply(lambda x: pd.Categorical(x, pd.Index(x.unique(), object)))
    annotated(X, np.asarray, obs).write_h5ad(path := tmp_path / "cells.h5ad")
    found, notes = scores(
        path, "--target", "height", "--covariates", "age,cluster", "--missing", "drop"
    )
    covariates = numbers[["age", "cluster"]].astype({"cluster": "category"})
    assert_scores(found, sheet["height"][1:], X[1:], covariates=covariates[1:])
    assert "'height' is read as numbers" in notes
    found, notes = scores(path, "--target", "cluster", "--na=-9")
    assert_scores(found, numbers["cluster"], X)
    assert "--na marks no gaps in the matrix" in notes


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_layers_and_repeated_genes(X, sheet, scores, refusal, tmp_path):
    y, path = sheet["height"], tmp_path / "cells.h5ad"
    data = annotated(X.rename(columns={"rs2": "rs1"}), sparse.csr_matrix, sheet[["height"]])
    data.layers["squares"], data.raw = (
        X.to_numpy() ** 2,
        annotated(X.iloc[:, :5], sparse.csc_matrix),
    )
    data.write_h5ad(path)
    X = X.rename(columns={"rs2": "rs1-1"})
    found, notes = scores(path, "--target", "height", "--drop", "rs0")
    assert_scores(found, y, X.drop(columns="rs0"))
    assert all(words in notes for words in ("repeats the names 'rs1'", "not 'raw', 'squares'"))
    assert_scores(scores(path, "--target", "height", "--layer", "squares")[0], y, X**2)
    assert (
        read_table(path, layer="raw").to_numpy().tolist()
        == sheet[["height"]].join(X.iloc[:, :5]).to_numpy().tolist()
    )
    with extra("h5py").File(path, "r+") as file:
        del file["X"]
    assert "no X: --layer must be one of 'raw', 'squares'" in refusal(
        "car", path, "--target", "height"
    )


def test_segments_from_the_sheet(X, sheet, write, output, tmp_path):
    run = ["--samples", write(sheet), "--target", "height", "--by", "sex", *CSV]
    found = pd.read_csv(io.StringIO(output("car", write_bed(X, tmp_path), *run)), index_col="term")
    women = sheet["sex"] == "F"
    expected = CAR(sheet["height"][women], X[women]).fit(lambda_=0.3).importance
    assert_allclose(found.query("segment == 'F'")["estimate"][X.columns], expected)


def test_0_is_a_gap_among_cases_and_controls(X, write, scores, tmp_path):
    status = pd.Series([0, -9, *np.resize([1, 2, 2], 58)], X.index, name="status")
    sheet = status.to_frame().assign(dose=np.arange(60) % 3, binary=np.arange(60) % 2)
    run = [write_bed(X, tmp_path), "--samples", write(sheet), "--missing", "drop", "--target"]
    found, notes = scores(*run, "status", "--covariates", "dose")
    assert_scores(found, status[2:], X[2:], covariates=sheet[["dose"]][2:])
    assert "0 or -9 is read as missing in 'status'" in notes
    assert scores(*run, "binary")[1] == ""
    run[2] = write(sheet.rename(columns={"dose": "SEX"}))
    assert "0 is read as missing in 'SEX'" in scores(*run, "binary", "--covariates", "SEX")[1]
    sheet.rename(columns={"dose": "SEX"}).to_parquet(tmp_path / "s.parquet")
    run[2] = tmp_path / "s.parquet"
    assert "missing" not in scores(*run, "binary", "--covariates", "SEX", "--factor", "SEX")[1]


@pytest.mark.parametrize("name", ["p.pheno", "genotypes.fam"])
def test_plinks_files_as_people_edit_them(X, sheet, scores, refusal, tmp_path, name):
    X = X.rename("#{}".format)
    bed = write_bed(X, tmp_path)
    bim = bed.with_suffix(".bim")
    bim.write_text(bim.read_text().replace("\t", "  ").replace(" 200 ", " -200 "))
    between = "0 0 1 " * name.endswith("fam")
    rows = [f"{i} {i} {between}{y}\n" for i, y in zip(X.index, sheet["height"], strict=True)]
    (tmp_path / name).write_text("".join(rows))
    found, notes = scores(bed, "--samples", tmp_path / name, "--target", "PHENO1")
    assert_scores(found, sheet["height"].to_numpy(), X)
    assert "is read with 'rs1'" in notes
    assert "has no header" in refusal("car", bed, "--samples", tmp_path / name, "--target", "y")
    with pytest.warns(AssumptionWarning, match="negative"):
        assert read_table(bed).to_dict() == X.to_dict()


def test_families_that_differ(X, sheet, write, scores, refusal, tmp_path):
    bed = write_bed(X, tmp_path, [f"f{i // 2}" for i in range(60)])

    def run(families):
        ids = pd.MultiIndex.from_arrays([families, sheet.index], names=["fid", "iid"])
        return bed, "--samples", write(sheet.set_axis(ids)), "--target", "height"

    found, notes = scores(*run(["0"] * 60))
    assert_scores(found, sheet["height"], X)
    assert "IID alone is matched" in notes
    assert "IID of 'f1 002', 'f1 003'" in refusal("car", *run(["f0"] * 60), "--missing", "drop")


def test_frame_cannot_serve_two_r_files(refusal):
    extra("rdata")
    data = Path(__file__).parents[1] / "files" / "data"
    run = ["car", data / "one.rda", "--target", "x", "--samples"]
    assert "applies to the first" in refusal(*run, data / "several.RData")
    assert "applies to the first" not in refusal(*run, data / "model.rds")
