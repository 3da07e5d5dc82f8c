"""The command, on files as statisticians save them."""

import io
import json
from functools import partial

import pandas as pd
import pytest

import pycare
from pycare.cli import main
from tests.commands import without_summary_notes
from tests.helpers import assert_close, assert_same_table


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def on_file(run, tmp_path):
    def on_file(content, *flags):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("relimp", path, "--target", "y", "--format", "csv", *flags)

    return on_file


def assert_same_outcome(actual, expected):
    (status, table, messages), (_, expected_table, expected_messages) = actual, expected
    assert (status, without_summary_notes(messages)) == (
        0,
        without_summary_notes(expected_messages),
    )
    assert_same_table(table, expected_table)


def assert_one_line(outcome, *parts):
    status, out, err = outcome
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert all(part in err for part in parts), err


@pytest.mark.parametrize(
    ("command", "shown"), [("car", "bmi"), ("relimp", "Education"), ("rc", "parent_")]
)
def test_each_command_runs_without_a_file(run, command, shown):
    status, out, err = run(command)
    assert (status, err) == (0, "")
    assert shown in out


def test_csv_and_json_have_full_precision(run):
    model = pycare.CAR.from_formula("progression ~ .", pycare.datasets.load_diabetes())
    expected, run = model.fit(diagonal=True).to_frame(), partial(run, "car", "--diagonal")
    rows = [line.split(",") for line in run("--format", "csv")[1].splitlines()[1:]]
    scores = pytest.approx(expected["score"].to_dict(), rel=0, abs=1e-14)
    assert {row[0]: float(row[2]) for row in rows} == scores
    records = json.loads(run("--format", "json")[1])
    assert {row["term"]: row["score"] for row in records} == scores


def test_options_reach_the_library(run, swiss):
    flags = "--metrics lmg,last --normalize --always Catholic --group school=Education,Examination"
    out = run(
        "relimp",
        *flags.split(),
        *[
            "--bootstrap",
            "99",
            "--interval",
            "basic",
            "--alpha",
            "0.2",
            "--seed",
            "3",
            "--format",
            "csv",
        ],
    )[1]
    model = pycare.RelativeImportance.from_formula(
        "Fertility ~ .", swiss, always="Catholic", groups={"school": ["Education", "Examination"]}
    )
    boot = model.fit(["lmg", "last"], normalize=True).bootstrap(99, rng=pycare.RSeed(3))
    assert_close(
        pd.read_csv(io.StringIO(out))[["lower", "upper"]], boot.conf_int(0.2, method="basic")
    )
    assert "6 of 10" in run("car", "--lambda", 0, "--select", "bic")[1]
    assert len(json.loads(run("rc", "--k", 3, "--start", "single", "--format", "json")[1])) == 3


def _numbered(d):
    return d.set_axis(range(1, len(d) + 1))


SAVED_AS = {
    "write.csv": (lambda d: _numbered(d).to_csv(quoting=2), {}),
    "write.csv with row names": (lambda d: d.rename("row{}".format).to_csv(quoting=2), {}),
    "write.csv2": (
        lambda d: _numbered(d).to_csv(sep=";", decimal=","),
        {"sep": ";", "decimal": ","},
    ),
    "write.table": (
        lambda d: _numbered(d).to_csv(sep=" ", index_label=False, quoting=2),
        {"sep": " "},
    ),
    "row names from 0": (lambda d: d.to_csv(index_label=False), {}),
    "tabs": (lambda d: d.to_csv(sep="\t", index=False), {"sep": "\t"}),
    "byte-order mark": (lambda d: d.to_csv(index=False).encode("utf-8-sig"), {}),
    "UTF-16": (lambda d: d.to_csv(index=False).encode("utf-16"), {"encoding": "utf-16"}),
    "CRLF and blank lines": (
        lambda d: "\r\n" + d.to_csv(index=False, lineterminator="\r\n\r\n"),
        {},
    ),
    "spaces": (lambda d: d.to_csv(index=False).replace(",", " , "), {}),
    "spreadsheet padding": (
        lambda d: d.to_csv(index=False).replace("\n", ",,\n") + ",,,,,,,,\n",
        {},
    ),
    "a title": (lambda d: "My study,,,,,,\n" + d.to_csv(index=False), {"skip_rows": 1}),
    "padding under row names": (
        lambda d: d.rename("row{}".format).to_csv(index_label=False) + ",,,,,,,\n",
        {},
    ),
    "a quoted empty line": (lambda d: d.to_csv(index=False) + '""\n', {}),
    "a level called None": (lambda d: d.replace("lo", "None").to_csv(index=False), {}),
}


@pytest.mark.filterwarnings("ignore::pycare.ReadingNote")
@pytest.mark.parametrize(("save", "options"), SAVED_AS.values(), ids=SAVED_AS)
def test_a_saved_file_gives_the_clean_table_with_its_options_or_without(
    tmp_path, factors, save, options
):
    content, path = save(factors), tmp_path / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    for given in [options, {}] if options else [{}]:
        table = pycare.read_table(path, **given)
        assert table.replace("None", "lo").to_dict("list") == factors.to_dict("list")


def test_the_flags_of_reading_reach_the_reader(on_file, factors):
    text = "y a\n" + _numbered(factors).to_csv(sep=" ", decimal=",", index_label=False)
    flags = ["--sep", "space", "--decimal", ",", "--skip-rows", 1, "--encoding", "cp500"]
    assert_same_outcome(on_file(text.encode("cp500"), *flags), on_file(factors.to_csv()))


@pytest.mark.parametrize("row", ["1,NA,2,3,lo,p,no", "NA," * 6 + "NA"])
def test_a_row_with_gaps_is_never_left_out_unasked(on_file, factors, row):
    assert_one_line(on_file(f"{factors.to_csv(index=False)}{row}\n"), "--missing")


def test_a_named_row_without_values_is_a_row(on_file, factors):
    text = factors.rename("row{}".format).to_csv(index_label=False) + "last,,,,,,,\n"
    assert_one_line(on_file(text), "--missing", "'last'")


def test_parquet(run, on_file, factors, tmp_path):
    factors.to_parquet(tmp_path / "data.parquet")
    outcome = run("relimp", tmp_path / "data.parquet", "--target", "y", "--format", "csv")
    assert_same_outcome(outcome, on_file(factors.to_csv(index=False)))


@pytest.mark.parametrize(
    ("save", "flags", "parts"),
    [
        (lambda d: d.to_csv(index=False) + "1,oops,2,3,lo,p,no\n", [], ["'a'", "'oops'", "row 61"]),
        (
            lambda d: d.rename("id{}".format).to_csv(index_label="id"),
            [],
            ["'id'", "identifier", "--drop"],
        ),
        (lambda d: d.to_csv(index=False, sep=";", decimal=","), ["--decimal", "."], ["--decimal"]),
        (lambda d: d.rename(columns={"b": "a"}).to_csv(index=False), [], ["duplicate", "'a'"]),
        (lambda d: d.rename(columns={"y": "y1"}).to_csv(index=False), [], ["did you mean 'y1'"]),
        (
            lambda d: d.to_csv(index=False).replace("\n", ",\n").replace("h,", "h", 1),
            [],
            ["more fields"],
        ),
        (lambda d: d.to_csv(index=False) + "1,2,3,4,5,6,7,8,9\n", [], ["line 62"]),
        (lambda d: d.to_csv(index=False) + "\xa0\n", [], ["row 61"]),
        (lambda d: d.assign(a=2).to_csv(index=False), [], ["'a' is constant", "--drop"]),
        (lambda d: d.to_csv(index=False, header=False), [], ["no column", "--skip-rows"]),
        (lambda d: d[:0].to_csv(index=False), [], ["no rows"]),
        (lambda d: "", [], ["empty"]),
        (lambda d: d.to_csv(index=False), ["--encoding", "klingon"], ["--encoding"]),
        (lambda d: d.to_csv(index=False), ["--metrics", "car"], ["not defined"]),
        (lambda d: d.to_csv(index=False), ["--alpha", "0.1"], ["needs --bootstrap"]),
        (lambda d: d.to_csv(index=False), ["--drop", "y"], ["--drop names 'y'"]),
        (lambda d: d.to_csv(index=False), ["--weights", "y"], ["both --target and"]),
        (lambda d: d.to_csv(index=False), ["--tpo", "3"], ["--tpo"]),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(on_file, factors, tmp_path, save, flags, parts):
    assert_one_line(on_file(save(factors), "--output", tmp_path / "out.csv", *flags), *parts)
    assert not (tmp_path / "out.csv").exists()


def test_labels_stay_text_in_csv(on_file, factors):
    assert "\n'=1+1," in on_file(factors.rename(columns={"a": "=1+1"}).to_csv(index=False))[1]


def test_output_and_plot_files(run, tmp_path):
    output, plot = tmp_path / "out", tmp_path / "plot.png"
    assert run("cat", "--format", "latex", "--output", output, "--plot", plot) == (0, "", "")
    assert output.read_text("utf-8").startswith("\\begin")
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_bad_destinations_spoil_nothing(run, on_file, factors, tmp_path):
    assert_one_line(
        run("car", "--output", tmp_path / "out", "--plot", tmp_path / "plot.docx"), "--plot"
    )
    assert_one_line(
        run("car", "--plot", tmp_path / "a.png", "--output", tmp_path / "no" / "out"), "--output"
    )
    assert_one_line(run("car", tmp_path / "absent.csv", "--target", "y"), "no file")
    assert not list(tmp_path.iterdir())
    assert_one_line(on_file(factors.to_csv(), "--output", tmp_path / "data.csv"), "overwrite")


def test_a_warning_is_one_line(run, swiss, tmp_path):
    swiss.assign(flat=2).to_csv(tmp_path / "d.csv", index=False)
    status, _, err = run("car", tmp_path / "d.csv", "--target", "Fertility")
    assert (status, err) == (
        0,
        "pycare: warning: constant columns are left out, and get 0: 'flat'\n",
    )


def test_check_r(run, needs_r, swiss, tmp_path):
    needs_r("care")
    status, out, _ = run("car", "--check-r")
    assert (status, "passed" in out) == (0, True)
    (swiss + 1e8).to_csv(tmp_path / "d.csv", index=False)
    status, out, _ = run("car", tmp_path / "d.csv", "--target", "Fertility", "--check-r")
    assert (status, "FAILED" in out) == (1, True)


def test_a_short_row_is_refused_even_if_its_last_column_is_unused(on_file, factors):
    text = factors.to_csv(index=False) + "1,2,3,lo,p,no\n"
    assert_one_line(on_file(text, "--drop", "h"), "row 61 has too few fields")


def test_write_table_with_empty_cells_and_resampled_row_names(on_file, factors):
    d = factors.assign(a=factors["a"].where(factors.index > 2)).rename("{}.1".format)
    saved = on_file(d.to_csv(sep=" ", index_label=False), "--sep", "space", "--missing", "drop")
    assert_same_outcome(saved, on_file(d[3:].to_csv(index=False)))


def test_declared_levels_stay_text(on_file, factors):
    coded = factors.replace({"lo": "1.1", "mid": "1.10", "hi": "01"})
    shares = pd.read_csv(io.StringIO(on_file(coded.to_csv(index=False), "--factor", "f")[1]))
    assert_close(shares["lmg"], pycare.calc_relimp(factors).lmg)


@pytest.mark.parametrize("decimal", [".", ","])
def test_the_first_level_of_numbers_is_the_smallest(output, factors, tmp_path, decimal):
    """As in R, and in any other format. CAR scores depend on it."""
    data = factors[["y", "a"]].assign(dose=[10, 2.5, 30] * 20)
    data.to_csv(path := tmp_path / "d.csv", sep=";", decimal=decimal, index=False)
    flags = ["--sep", ";", "--decimal", decimal, "--factor", "dose", "--format", "json"]
    rows = json.loads(output("car", path, "--target", "y", *flags))
    expected = pycare.CAR.from_formula("y ~ a + factor(dose)", data).fit().to_frame()
    assert_close([row["score"] for row in rows], expected["score"])


def test_the_weights_may_also_be_a_term(output, swiss):
    formula = "Fertility ~ Education + Catholic"
    text = output("relimp", "--formula", formula, "--weights", "Catholic", "--format", "csv")
    expected = pycare.calc_relimp(formula, swiss, weights=swiss["Catholic"])
    assert_close(pd.read_csv(io.StringIO(text))["lmg"], expected.lmg)


def test_segments_of_dates_and_of_whole_numbers(output, factors, tmp_path):
    days = pd.to_datetime(["2024-01-01", "2023-05-06"] * 30)
    factors.assign(day=days, wave=[2.0, 1.0] * 30).to_parquet(path := tmp_path / "d.parquet")
    for name, first in {"day": '"2023-05-06', "wave": "1,"}.items():
        text = output("relimp", path, "--formula", "y ~ a + b", "--by", name, "--format", "json")
        assert f'"segment": {first}' in text


def test_a_term_with_a_comma_can_be_named(run):
    formula = "Fertility ~ poly(Catholic, 2) + Education"
    assert (
        "In every model" in run("relimp", "--formula", formula, "--always", "poly(Catholic, 2)")[1]
    )


def test_a_workbook_of_segments_holds_its_intervals_as_numbers(output, factors, tmp_path):
    factors.to_csv(tmp_path / "a.csv", index=False)
    run = ["relimp", tmp_path / "a.csv", "--formula", "y ~ a + b", "--by", "h", "--bootstrap", 100]
    expected = pd.read_csv(io.StringIO(output(*run, "--format", "csv"))).sort_values(
        "segment", kind="stable"
    )
    output(*run, "--digits", 2, "--output", tmp_path / "a.xlsx")
    sheet = pd.read_excel(tmp_path / "a.xlsx", header=None, index_col=0, dtype=object)
    for end in ("lower", "upper"):
        assert sheet.loc[end, [1, 2]].to_numpy().T.ravel().tolist() == pytest.approx(
            list(expected[end]), rel=1e-12
        )
