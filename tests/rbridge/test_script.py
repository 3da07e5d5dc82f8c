"""The scripts run in R alone, and stop on spoiled data."""

import shutil
import subprocess
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from pycare import (
    CAR,
    CAT,
    RC,
    BridgeError,
    InputError,
    LimitError,
    PartialCorrelations,
    RelativeImportance,
    RSeed,
    calc_relimp,
    side_by_side,
)
from pycare.cli import main
from pycare.rbridge import compare, script, write_script
from pycare.rbridge.code import source
from pycare.rbridge.session import evaluate
from r_reference.harness import read_input

pytestmark = pytest.mark.filterwarnings("ignore::pycare.PycareWarning")

NAMES = ['a"); stop("run', "`); stop(`", "é ü\n#", "=1+1", "NA"]
LABELS = ["+stop('run')", '"`', "NA", "", " x\r\n", "=é\\"]
# One R runs all the scripts, since loading the packages takes longer than the analyses.
RUN_EACH = """for (folder in commandArgs(TRUE)) cat(tryCatch(
  tail(capture.output(source(file.path(folder, "analysis.R"), new.env(), chdir = TRUE)), 1),
  error = conditionMessage
), "\n")"""


@pytest.fixture
def d():
    d = read_input("models")[:90]
    grades = pd.Categorical.from_codes(d.index // 2 % 3, ["lo", "mid", "hi", "none"], ordered=True)
    return d.assign(region=np.resize(["North", "South", "NA"], len(d)), grade=grades)


def in_r(*arguments, cwd=None):
    return subprocess.run(["Rscript", *arguments], cwd=cwd, capture_output=True, text=True)


def spoil(folder, column):
    data = pd.read_csv(folder / "data.csv", dtype=str, keep_default_na=False)
    data.loc[1, column] = str(float(data.loc[1, column]) + 0.1)
    data.to_csv(folder / "data.csv", index=False)


def analyses(d):
    gappy = d.assign(b=d.b.mask(d.index == 9), c=d.c.mask(d.index == 11))
    gappy["region"] = d.region.mask(d.index == 13)
    odd = d[["y", "a", "b", "c", "z", "f", "time"]].set_axis(["y", "a", *NAMES], axis=1)
    odd[NAMES[3]] = np.resize(LABELS, len(d))
    labelled, seed = d.assign(f=np.resize(LABELS[:3], len(d))), RSeed(1)
    numbered = d.assign(f=np.resize(["01", "1", "2"], len(d)), k=d.index + 50_000).astype(
        {"f": "category"}
    )
    imputed = [d.assign(b=d.b + np.sin(k * d.index)) for k in (1, 2)]
    shares, adjusted = RelativeImportance.from_formula, {"covariates": "c", "weights": "time"}
    filled, plots = "y ~ a + b + scale(z) + grade + region", read_input("plots")
    return {
        "names": shares("y ~ .", odd, groups={NAMES[0] + "!": NAMES[1:3]}).fit(),
        "names of segments": CAR.from_formula("y ~ .", odd, weights="NA").fit().by(NAMES[3]),
        "labels": shares("y ~ a * f", labelled).fit().bootstrap(3, rng=seed),
        "fixed": shares("y ~ a + f + b", labelled).fit().bootstrap(3, rng=seed, fixed=True),
        "names that interact": shares("y ~ a * `f g`", d.rename(columns={"f": "f g"})).fit(),
        "whole numbers": CAR.from_formula("y ~ a + f + I(k * k)", numbered).fit(),
        "text": CAR.from_formula("y ~ a + as.numeric(k) + I(region == 'NA')", d.assign(k=(d.n**2).astype(str))).fit(),
        "matrix terms": shares("y ~ a + ns(b, 2) + f + offset(c) - 1", d).fit(),
        "segments": shares("y ~ a + b", gappy, missing="drop").fit().by("region").bootstrap(3, rng=seed),
        "filled": CAR.from_formula(filled, gappy, missing="mean", **adjusted).fit().by("region"),
        "survival": CAR.from_formula("Surv(time, event) ~ a + b", d, covariates=["c", "region"]).fit().by("region"),
        "imputations": RelativeImportance.from_imputations(imputed, "y ~ a + b").fit(),
        "interaction": RelativeImportance.from_results(smf.logit("event ~ a * f + b", d).fit(disp=0)).fit(),
        "mixed": shares("y ~ a + b + (1 | site/plot)", plots).fit(),
        "network": PartialCorrelations(d[["a", "b", "c", "y", "z"]], covariates=d[["f"]]).fit(lambda_=0),
        "classes": CAT(d.grade, d[["a", "b"]]).fit(),
        "rc": RC(d.y[:12], d[["a", "b", "c"]][:12]).fit(3),
    }  # fmt: skip


def test_each_script_agrees_and_stops_on_spoiled_data(needs_r, d, tmp_path):
    needs_r("care", "corpcor", "relaimpo", "sda", "domir", "lme4", "MuMIn", "GeneNet")
    folders = []
    for name, results in analyses(d).items():
        folder = write_script(results, tmp_path / name).parent
        folders += [folder, shutil.copytree(folder, tmp_path / f"{name}!")]
        spoil(folders[-1], "a")
    (tmp_path / "each.R").write_text(RUN_EACH)
    lines = in_r(tmp_path / "each.R", *folders).stdout.splitlines()
    verdicts = {each.name: line[:9] for each, line in zip(folders, lines, strict=True)}
    assert verdicts == {name: "R differs" if "!" in name else "R agrees " for name in verdicts}


def test_a_plain_script_is_short_and_is_what_compare_runs(needs_r, tmp_path):
    results = calc_relimp("post - pre ~ log(a) + g", read_input("formulas"))
    text = write_script(results, tmp_path).read_text()
    assert "model <- lm(post - pre ~ log(a) + g, d)" in text
    assert len(text.splitlines()) < 25
    expected = pd.read_csv(tmp_path / "expected.csv").query("output == 'lmg'")
    assert dict(zip(expected["item"], expected["value"], strict=True)) == pytest.approx(
        dict(results.lmg)
    )
    needs_r("relaimpo")
    assert compare(results).r_call in text


def test_in_any_locale_a_script_prints_rs_result_and_stops(needs_r, d, tmp_path, monkeypatch):
    needs_r("care")
    d["größe"] = np.resize(["höch", "低"], len(d))
    write_script(CAR.from_formula("y ~ a + time + größe", d).fit(), tmp_path)
    spoil(tmp_path, "a")
    monkeypatch.setenv("LC_ALL", "C")
    done = in_r("analysis.R", cwd=tmp_path)
    assert "time" in done.stdout
    assert (done.returncode, "R differs in scores" in done.stderr) == (1, True), done.stderr


def test_the_data_are_the_users_own_columns(d, tmp_path):
    def written(results):
        text = write_script(results, tmp_path, force=True).read_text()
        return text, pd.read_csv(tmp_path / "data.csv")

    for results, columns in [
        (smf.logit("event ~ np.log(time) + C(f)", d).fit(disp=0), ["f", "time", "event"]),
        (smf.mixedlm("y ~ a + f", d, groups="site").fit(), ["y", "a", "f", "site"]),
        (CAR.from_formula("y ~ np.exp(a) + f", d, weights="time"), ["y", "a", "f", "time"]),
    ]:
        model = results if isinstance(results, CAR) else RelativeImportance.from_results(results)
        text, data = written(model.fit())
        pd.testing.assert_frame_equal(data, d[columns], check_like=True)
        assert "arithmetic" not in text
    text, data = written(CAR.from_formula("y ~ a.rank() + b", d).fit())
    assert list(data) == ["y", "a.rank()", "b"]
    assert "# Only the arithmetic is checked: the formula holds Python" in text


@pytest.mark.parametrize(
    ("ours", "theirs", "agrees"),
    [
        ("1 NA Inf", "c(1.05, NaN, Inf)", True),
        ("1 NA Inf", "c(1.15, NA, Inf)", False),
        ("1 NA Inf", "c(NA, NA, Inf)", False),
        ("1 NA Inf", "c(1, 0, Inf)", False),
        ("1 1", "1", False),
        ("1", "NULL", False),
    ],
)
def test_the_check_wants_each_number_and_each_gap(
    needs_r, tmp_path, monkeypatch, ours, theirs, agrees
):
    needs_r()
    monkeypatch.chdir(tmp_path)
    table = {"check": 1, "output": "lmg", "value": ours.split(), "tolerance": 0.1}
    pd.DataFrame(table).to_csv("expected.csv", index=False)
    with nullcontext() if agrees else pytest.raises(BridgeError, match="R differs in lmg"):
        evaluate(f"found <- list({theirs})\n{source('check.R')}")


def test_a_spreadsheet_would_run_no_label(d, tmp_path):
    X = pd.DataFrame({"=a": d.a, "@f": pd.Categorical(np.resize(["=1", "+x", "-x", "@x"], len(d)))})
    write_script(CAR(d.y, X).fit(), tmp_path)
    data, expected = (pd.read_csv(tmp_path / file) for file in ("data.csv", "expected.csv"))
    assert {text[0] for text in [*data, *data.iloc[:, 2], *expected["item"]]}.isdisjoint("=+-@")


def test_r_reads_the_data_to_the_last_bit(needs_r, rng, tmp_path):
    needs_r()
    x = np.append(rng.normal(size=3000) * 10.0 ** rng.integers(-30, 30, 3000), rng.random(9000).round(6))  # fmt: skip
    write_script(CAR(rng.normal(size=len(x)), x[:, None]).fit(), tmp_path)
    in_r("-e", 'writeBin(read.csv("data.csv")$X1, "bits")', cwd=tmp_path)
    assert (np.fromfile(tmp_path / "bits") == x).all()


@pytest.mark.parametrize("model", [CAR, RelativeImportance])
def test_a_tiny_variance_is_named_as_the_cause(needs_r, X, y, tmp_path, model):
    results = model(y, X.assign(Catholic=X["Catholic"] * 1e-12)).fit()
    text = write_script(results, tmp_path).read_text()
    assert "# R may be wrong here" in text
    assert "R may be wrong" not in write_script(model(y, X).fit(), tmp_path, force=True).read_text()
    needs_r("care", "relaimpo")
    message = compare(results).message
    assert all(part in message for part in ('"Catholic"', "variance", "rescale"))


def test_nothing_is_written_unasked(X, y, tmp_path, monkeypatch):
    results = CAR(y, X).fit()
    (tmp_path / "data.csv").write_text("mine")
    with pytest.raises(InputError, match=r"already holds 'data.csv': force=True"):
        write_script(results, tmp_path)
    with pytest.raises(InputError, match="R cannot do this: these results are not segments"):
        write_script(side_by_side({"a": results, "b": results}), tmp_path / "new")
    monkeypatch.setattr(script, "_LARGE_CELLS", 100)
    with pytest.raises(LimitError, match="MB: force=True"):
        write_script(results, tmp_path / "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"data.csv": "mine"}
    write_script(results, tmp_path, force=True)
    assert pd.read_csv(tmp_path / "data.csv").shape == (47, 6)


def test_the_command(swiss, tmp_path, capsys):
    swiss.to_csv(own := tmp_path / "data.csv", index=False)
    command = ["rc", str(own), "--target", "Fertility", "--r-script"]
    assert main([*command, str(tmp_path / "r")]) == 0
    assert "pycare's own literal version" in (tmp_path / "r/analysis.R").read_text()
    assert main([*command, str(tmp_path / "r")]) == 2
    assert "--force" in capsys.readouterr().err
    assert main([*command, str(tmp_path / "r"), "--force"]) == 0
    assert main([*command, str(tmp_path), "--force"]) == 2
    assert "which this run uses" in capsys.readouterr().err
