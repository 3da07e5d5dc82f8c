"""--labels, and what CSV and JSON leave to standard error."""

import json

import pandas as pd
import pytest

import pycare
from pycare.cli import main


@pytest.fixture
def labels(tmp_path):
    def labels(text):
        (tmp_path / "labels.csv").write_text(text, "utf-8")
        return "--labels", tmp_path / "labels.csv"

    return labels


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("car", "bmi"),
        ("car --by sex --lambda 0", "bmi"),
        ("cat", "Petal.Length"),
        ("relimp", "Education"),
        ("relimp --dominance", "Education"),
        ("relimp --commonality", "Education"),
        ("relimp --bootstrap 50", "Education"),
        ("relimp --group school=Education,Examination", "school"),
        ("relimp --formula Fertility~log(Education)*Catholic", "Education"),
        ("rc --k 2 --formula bmi~age+bp+s5", "bp"),
        ("network", "bmi"),
    ],
)
def test_every_command_shows_them(output, labels, tmp_path, command, name):
    if command.startswith("rc"):
        pycare.datasets.load_diabetes().to_csv(tmp_path / "d.csv", index=False)
        command += f" {tmp_path / 'd.csv'}"
    flags = [*command.split(), *labels(f'name,text\n{name},"Fair, a lot"\n')]
    assert "Fair, a lot" in output(*flags, "--format", "text")
    rows = pd.DataFrame(json.loads(output(*flags, "--format", "json")))
    shown = rows.filter(like="_label").iloc[:, 0]
    assert list(shown) == list(
        rows[shown.name.removesuffix("_label")].str.replace(name, "Fair, a lot")
    )


@pytest.mark.parametrize("command", ["car", "network"])
def test_the_plot_shows_those_that_write_csv_saved(output, labels, tmp_path, command):
    flags = labels('"","name","text"\n"1","bmi","Body mass"\n"2","bp","Pressure"\n')
    output(command, *flags, "--top", 10, "--plot", tmp_path / "plot.svg")
    assert "Body mass" in (tmp_path / "plot.svg").read_text("utf-8")


def test_the_names_may_be_row_names(output, labels, refusal):
    assert "Body mass" in output("car", *labels('"","text"\n"bmi","Body mass"\n"bp","Pressure"\n'))
    assert "two columns" in refusal("car", *labels("bmi,\nbp,\n"))


def test_they_go_over_the_files_own_and_need_no_header(output, labels, swiss, tmp_path):
    swiss.attrs["labels"] = {"Education": "Schooling", "Catholic": "Faith", "gone": "No column"}
    swiss.to_parquet(tmp_path / "swiss.parquet")
    run = ["relimp", tmp_path / "swiss.parquet", "--target", "Fertility", "--drop", "Agriculture"]
    text = output(*run, *labels("education,Years at school\nAgriculture,Farms\n"))
    assert [words in text for words in ("Years at school", "Faith", "Schooling")] == [
        True,
        True,
        False,
    ]


def test_slips_are_named(refusal, labels, capsys):
    for text, cause in {
        "a,b\nc,d\n": "names no column",
        "Education,a,b\n": "two columns",
        "Education,a\nEducation,b\n": "'Education' two texts",
    }.items():
        assert cause in refusal("relimp", *labels(text))
    assert "would overwrite" in refusal("relimp", *labels(""), "--output", labels("")[1])
    assert main(["relimp", *map(str, labels("Education,a\nKatholic,b\n"))]) == 0
    assert "--labels names 'Katholic'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags", ["--format csv", "--format json --by h", "--format csv --select top --k 2"]
)
def test_notes_on_the_data_go_to_standard_error(factors, tmp_path, capsys, flags):
    factors.assign(y=factors["y"].shift(2)).to_csv(tmp_path / "a.csv", index=False)
    run = [
        "car",
        str(tmp_path / "a.csv"),
        "--formula",
        "y ~ a + f",
        "--missing",
        "drop",
        "--lambda",
        "0",
    ]
    assert main([*run, *flags.split()]) == 0
    assert capsys.readouterr().err.splitlines() == [
        "pycare: note: rows dropped for their gaps: 2; rows used: 58",
        "pycare: note: Taken as factors: 'f'.",
    ]
    assert (main(run), capsys.readouterr().err) == (0, "")


def test_an_interaction_and_a_place_on_a_chromosome(output, labels):
    flags = labels("1:100:A:G,A variant\nEducation:Catholic,Both\n")
    assert "Both" in output("relimp", "--formula", "Fertility ~ Education * Catholic", *flags)
