"""What a file declares about itself is honoured, or named. The shares are R's."""

import json
import struct
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import pycare
from pycare import AssumptionWarning, InputError, ReadingNote, read_table
from tests.helpers import assert_close

DATA = Path(__file__).with_name("data")
MODEL = ["--formula", "liking ~ price + staff"]
PLAIN = [0.52139234, 0.15082771]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "sav": lambda frame, path, **more: pyreadstat.write_sav(frame, str(path), **more),
    "dta": lambda frame, path, **more: pyreadstat.write_dta(frame, str(path), **more),
    "por": lambda frame, path, **more: pyreadstat.write_por(frame, str(path), **more),
}


def close(shares):
    return pytest.approx(shares, abs=1e-8)


@pytest.fixture
def survey():
    return pd.read_csv(DATA / "question-rows.csv", skiprows=[1, 2])


@pytest.fixture
def write(tmp_path):
    def write(frame, ending, **more):
        WRITERS[ending](frame, tmp_path / f"survey.{ending}", **more)
        return tmp_path / f"survey.{ending}"

    return write


def test_the_weight_of_an_spss_file(shares_and_notes, capsys):
    path = DATA / "weight-cases.sav"
    assert (
        "declares 'wt' as its weights, which are not applied: pass --weights wt"
        in shares_and_notes(path)[1]
    )
    assert shares_and_notes(path, "--weights", "wt") == (close([0.43204185, 0.11622762]), "")
    assert pycare.cli.main(["rc", str(path), *MODEL, "--k", "2"]) == 0
    assert "this method takes none" in capsys.readouterr().err
    with pytest.warns(AssumptionWarning, match='pass weights="wt"'):
        read_table(path)


@pytest.mark.parametrize("width", [3, 9, 255, 256, 504, 505, 700])
def test_the_weight_is_found_behind_text_of_any_width(write, survey, width):
    path = write(survey.assign(text="x" * width, w0=1.0, wt=2.0, w2=3.0), "sav")
    content = bytearray(path.read_bytes())
    records = range(176, len(content), 32)  # one for each 8 bytes of a row, after the header
    place = next(i for i, at in enumerate(records, 1) if content[at + 24 : at + 27] == b"WT ")
    content[76:80] = struct.pack("=i", place)
    path.write_bytes(content)
    with pytest.warns(AssumptionWarning, match="declares 'wt'"):
        read_table(path)


def test_a_portable_file(write, survey, shares_and_notes, refusal):
    path = write(survey.assign(wt=2.0), "por")
    assert "declares" not in shares_and_notes(path)[1]
    text = "".join(path.read_text("latin-1").splitlines()).replace("70/5/PRICE", "62/WT70/5/PRICE")
    path.write_text(
        "".join(f"{text[i : i + 80]:Z<80}\n" for i in range(0, len(text), 80)), "latin-1"
    )
    shares, notes = shares_and_notes(path)
    assert (shares, "declares 'WT'" in notes) == (close(PLAIN), True)
    assert "no --encoding" in refusal("relimp", path, *MODEL, "--encoding", "cp1252")


def test_the_survey_design_of_a_stata_file(survey, tmp_path, shares_and_notes, capsys):
    path, design = tmp_path / "survey.dta", {"_svy_wvar": "pw", "_svy_su1": "village"}
    survey.assign(pw=2.0, village=np.arange(48) // 2).to_stata(path, write_index=False, version=114)
    content = path.read_bytes()
    # The list of characteristics is empty: five zeros before the rows, of four doubles and a long.
    end = len(content) - 48 * 36 - 5
    fields = [
        struct.pack("=bi33s33s9s", 1, 75, b"_dta", *map(str.encode, x)) for x in design.items()
    ]
    path.write_bytes(b"".join([content[:end], *fields, content[end:]]))
    shares, notes = shares_and_notes(path)
    assert (shares, "--weights pw" in notes, "village" in notes) == (close(PLAIN), True, False)
    assert shares_and_notes(path, "--weights", "pw")[1] == ""
    assert pycare.cli.main(["relimp", str(path), *MODEL, "--bootstrap", "5"]) == 0
    assert "pass --clusters village" in capsys.readouterr().err
    with pytest.warns(AssumptionWarning) as caught:
        read_table(path)
    assert 'clusters="village"' in str(caught[0].message)


def test_stacked_imputations(refusal, output, write, survey):
    path = DATA / "stacked-imputations.sav"
    assert "several imputations" in refusal("relimp", path, *MODEL, "--missing", "drop")
    mice = write(survey.assign(**{".imp": np.arange(48) // 24}), "csv")
    assert "'.imp' tells apart" in refusal("car", mice, *MODEL)
    assert "Side by Side" in output("relimp", mice, *MODEL, "--by", ".imp")
    with pytest.warns(AssumptionWarning, match="from_imputations"):
        frames = [frame for number, frame in read_table(path).groupby("Imputation_") if number]
    pooled = pycare.RelativeImportance.from_imputations(frames, MODEL[1]).fit()
    assert list(pooled.importance["lmg"]) == close([0.53041134, 0.12678568])


@pytest.mark.parametrize("ending", ["sav", "csv"])
def test_a_filter(write, survey, shares_and_notes, ending):
    path = write(survey.assign(**{"filter_$": [0, np.nan, *[1] * 46]}), ending)
    assert "'filter_$' leaves out 2 of the rows" in shares_and_notes(path)[1]


def test_a_labelled_refusal(shares_and_notes):
    path = DATA / "labelled-refusal.dta"
    warning = shares_and_notes(path)[1].splitlines()[-1]
    assert all(word in warning for word in ("warning", "'price'", "99 ('No answer')", "--na"))
    assert shares_and_notes(path, formula="liking ~ staff")[1] == ""
    for mark in ("99", "No answer"):
        shares, notes = shares_and_notes(path, "--na", mark, "--missing", "drop")
        assert (shares, "warning" in notes) == (close([0.41915506, 0.13678467]), False)


@pytest.mark.parametrize(
    ("values", "labelled", "stray"),
    [
        (range(1, 6), [1, 5], []),
        (range(-3, 4), range(-3, 4), []),
        ([1, 2, 3, 7], [1, 7], [7]),
        ([1, 2, 3, 7], range(1, 8), []),
        ([1, 2, 7, 8, 9], [1, 2, 7, 8, 9], [7, 8, 9]),
        ([-9, -1, 1, 2, 3, 99], [-9, -1, 1, 2, 3, 99], [-9, -1, 99]),
        ([0, 3.5, 9, 20, 48, 9999], [0, 9999], [9999]),
        ([0, *range(18, 40)], [0], [0]),
        ([0, 25, 50, 75, 100], [0, 25, 50, 75, 100], []),
    ],
)
def test_which_labelled_codes_lie_apart(write, values, labelled, stray):
    labels = {"q": {code: f"code {code}" for code in labelled}}
    path = write(pd.DataFrame({"q": values}, dtype=float), "sav", variable_value_labels=labels)
    with pytest.warns(pycare.PycareWarning) as caught:
        read_table(path)
    said = " ".join(str(each.message) for each in caught)
    assert [code for code in labelled if f"'code {code}'" in said] == stray


def test_a_label_can_show_a_gap_within_the_scale(write, survey, shares_and_notes):
    coded = survey.assign(price=np.arange(48) % 6 + 1.0, staff=np.arange(48) % 7.0)
    labels = {"price": {6: "Don't know"}}
    path = write(coded, "sav", variable_value_labels=labels, variable_measure={"staff": "nominal"})
    notes = shares_and_notes(path)[1]
    assert '6 ("Don\'t know")' in notes
    assert "'staff' is declared nominal" in notes
    with pytest.warns(ReadingNote):
        assert list(read_table(path, na="Don't know").isna().sum()) == [8, 0, 0]


@pytest.mark.parametrize("kind", ["float32", "decimal", "stata", "text"])
def test_a_code_for_a_gap_in_any_precision(survey, write, tmp_path, kind):
    survey.loc[3, "price"] = -99.9
    convert = {"decimal": lambda x: Decimal(str(x)), "text": "{:.2f}".format}.get(kind)
    survey["price"] = survey["price"].map(convert) if convert else survey["price"].astype("float32")
    path = write(survey, "parquet")
    if kind == "stata":
        survey.to_stata(path := tmp_path / "survey.dta", write_index=False)
    with pytest.warns(ReadingNote) if kind == "text" else np.errstate():
        price = read_table(path, na=-99.9)["price"]
    assert list(price.index[price.isna()]) == [4]


def test_false_is_not_the_code_0(write):
    flags = {"plain": [True, False], "nullable": pd.array([False, None]), "count": [0, 3]}
    assert list(read_table(write(pd.DataFrame(flags), "parquet"), na=0).isna().sum()) == [0, 1, 1]


def test_segments_and_classes_are_named_by_their_labels(write, survey, output):
    coded = survey.assign(region=np.resize([2.0, 1, 3], 48), wave=np.resize([1.0, 2], 48))
    path = write(coded, "sav", variable_value_labels={"region": {1: "South", 2: "North"}})
    for name, expected in {"region": ["South", "North", "3"], "wave": [1, 2]}.items():
        rows = json.loads(output("relimp", path, *MODEL, "--by", name, "--format", "json"))
        assert [row["segment"] for row in rows[::2]] == expected
    south = pycare.calc_relimp(MODEL[1], survey[1::3]).lmg["price"]
    assert f"{south:.4f}" in output("relimp", path, *MODEL, "--by", "region")
    classes = ["--formula", "region ~ price + staff", "--lambda", 0.5, "--lambda-var", 0]
    assert "South" in output("cat", path, *classes)


def test_codes_that_share_a_label_stay_apart(write):
    labels = {"q": {1: "other", 2: "other"}}
    path = write(pd.DataFrame({"q": [2.0, 1]}), "sav", variable_value_labels=labels)
    assert list(read_table(path, factor="q")["q"]) == ["2: other", "1: other"]


def test_a_date_out_of_range(write, survey, shares_and_notes):
    path = write(survey.assign(born=[9e12, *range(47)]), "sav", variable_format={"born": "DATE11"})
    assert shares_and_notes(path) == (close(PLAIN), "")
    assert "out of range, so 'born'" in shares_and_notes(path, "--target", "liking")[1]


@pytest.mark.parametrize("encoding", ["latin-1", "latin_1", "cp1252"])
def test_the_names_of_encodings_are_pythons(tmp_path, encoding):
    pd.DataFrame({"town": ["Zürich"]}).to_stata(path := tmp_path / "a.dta", version=114)
    assert read_table(path, encoding=encoding)["town"].item() == "Zürich"
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(InputError, match="cannot be decoded"):
            read_table(path, encoding=wrong)


@pytest.mark.filterwarnings("ignore::pycare.ReadingNote")
@pytest.mark.parametrize(("file", "item"), [("haven.zsav", "spss"), ("haven.dta", "item")])
def test_files_that_haven_wrote(file, item):
    table = read_table(DATA / file, factor="size")
    assert_close(table[item].dropna(), [1, 2] if item == "spss" else [1, 2, 2])
    assert list(table["size"].cat.categories) == ["small", "large"]
    assert table.attrs["labels"]["x"] == "A measure"


def test_rows_of_wording(shares_and_notes, refusal):
    path = DATA / "question-rows.csv"
    shares, notes = shares_and_notes(path)
    assert (shares, "have 3 rows (see --header-rows)" in notes) == (close(PLAIN), True)
    assert read_table(path, header_rows=3).attrs["labels"]["price"] == "How fair was the price?"
    assert "How much did you" in refusal("relimp", path, *MODEL, "--header-rows", 1)


@pytest.mark.parametrize(
    ("row", "is_wording"),
    [
        ("Response,Response,Response,Response", True),
        ("€,,points,", True),
        ("refused,refused,refused,North", False),
        ("n/a,n/a,n/a,West", False),
        ("3 €,2 points,1 point,West", False),
        ("oops,,,West", False),
    ],
)
@pytest.mark.filterwarnings("ignore::pycare.ReadingNote")
def test_an_observation_is_not_taken_for_wording(survey, tmp_path, row, is_wording):
    text = survey.assign(region="North").to_csv(index=False).replace("\n", f"\n{row}\n", 1)
    (tmp_path / "a.csv").write_text(text, "utf-8")
    table = read_table(tmp_path / "a.csv")
    assert (len(table), table.attrs) == (49 - is_wording, {})


def test_decimal_commas_in_quotes_among_commas(write, survey, shares_and_notes, refusal):
    path = write(survey.map(lambda x: str(x).replace(".", ",")), "csv")
    assert "--decimal" in refusal("relimp", path, *MODEL)
    assert shares_and_notes(path, "--decimal", ",") == (close(PLAIN), "")


def test_a_folder_of_parquet_files(survey, tmp_path, shares_and_notes, refusal):
    assert "holds no .parquet file" in refusal("relimp", tmp_path, *MODEL)
    survey.assign(site=np.resize(["A", "B"], 48)).to_parquet(tmp_path, partition_cols=["site"])
    assert shares_and_notes(tmp_path) == (close(PLAIN), "")
    (tmp_path / "_delta_log").mkdir()
    assert "Delta table" in refusal("relimp", tmp_path, *MODEL)


@pytest.mark.parametrize("ending", ["parquet", "sav"])
def test_numbers_as_text(write, survey, shares_and_notes, ending):
    codes = {"site": np.arange(48) % 20 + 100, "id": [f"{i:03}" for i in range(48)]}
    path = write(survey.assign(**codes).astype(str), ending)
    shares, notes = shares_and_notes(path)
    assert (shares, notes.count("\n"), "site" in notes) == (close(PLAIN), 1, False)
    with pytest.warns(ReadingNote):
        assert list(read_table(path).loc[2, ["site", "id"]]) == ["101", "001"]


def test_messages_name_the_options_as_python_spells_them(write, survey):
    path = write(survey, "csv")
    for options, message in [
        ({"sep": ";"}, "check sep, decimal and skip_rows"),
        ({"sep": ";;"}, "sep must be one ASCII character"),
        ({"header_rows": 0}, "header_rows must be"),
        ({"factor": "prize"}, "did you mean 'price'"),
        ({"layer": "raw"}, "layer needs an .h5ad file"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path, **options)
