"""Files as people and spreadsheets save them need no flag, and none is silently misread."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import pycare
from pycare import read_table
from pycare.cli import main
from tests.commands import without_summary_notes
from tests.helpers import assert_same_table

pytestmark = pytest.mark.filterwarnings("ignore::pycare.ReadingNote")


@pytest.fixture
def survey(rng):
    return pd.DataFrame(
        {
            "y": rng.normal(5, 2, 30).round(2),
            "âge": rng.integers(18, 80, 30),
            "income": rng.normal(3000, 900, 30).round(1),
            "region": np.resize(["Genève", "Zürich", "Val d'Or; nord"], 30),
            "price": np.resize([1, 2, 4, 7, 7], 30),
        }
    )


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def check(capsys):
    """Assert that a run gives the shares of this frame, and return its standard error."""

    def check(clean, path, *flags):
        model = [] if "--formula" in flags else ["--target", "y"]
        status = main(["relimp", str(path), *model, "--format", "json", *flags])
        out, err = capsys.readouterr()
        assert status == 0, err
        shares = {row["term"].lower(): row["lmg"] for row in json.loads(out)}
        assert shares == pytest.approx(pycare.calc_relimp(clean).lmg.to_dict(), rel=1e-10)
        return without_summary_notes(err)

    return check


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


SAVED_AS = {
    "tabs": (lambda d: csv(d, sep="\t"), ["tabs"]),
    "semicolons": (lambda d: csv(d, sep=";"), ["semicolons"]),
    "decimal commas": (lambda d: csv(d, sep=";", decimal=","), ["semicolons", "decimal commas"]),
    "Excel's Unicode text": (lambda d: csv(d, sep="\t").encode("utf-16"), ["utf-16", "tabs"]),
    "Windows text": (lambda d: csv(d).encode("cp1252"), ["cp1252"]),
    "a title": (lambda d: "Survey,,,,\n,,,,\n" + csv(d), ["line 3"]),
    "export details": (lambda d: "# Wave 3, final\nBy:,the office\n" + csv(d), ["line 3"]),
    "all at once": (
        lambda d: ("Survey, wave 3\n\n" + csv(d, sep=";", decimal=",")).encode("cp1252"),
        ["cp1252", "semicolons", "line 3", "decimal commas"],
    ),
    "accents in UTF-8": (lambda d: csv(d.replace("Genève", "Meë Gîsö-Soçdâbô")), []),
    "text that names an encoding": (lambda d: csv(d.replace("Genève", "charset=cp1252")), []),
    "semicolons in each text": (lambda d: csv(d.assign(region=d["region"] + ";a;b;c;d;e")), []),
    "a line break in a text": (lambda d: csv(d.replace("Genève", "a\n\nb")), []),
}


@pytest.mark.parametrize(("write", "notes"), SAVED_AS.values(), ids=SAVED_AS)
def test_each_assumption_gets_a_note(save, survey, write, notes):
    with warnings.catch_warnings(record=True, action="always") as caught:
        table = read_table(save(write(survey)))
    assert [each.category for each in caught] == [pycare.ReadingNote] * len(notes)
    assert all(words in str(each.message) for each, words in zip(caught, notes, strict=True))
    assert table.drop(columns="region").to_dict("list") == survey.drop(columns="region").to_dict(
        "list"
    )
    assert table["region"].factorize()[0].tolist() == [0, 1, 2] * 10


def test_the_command_gives_each_note_a_line(check, save, survey):
    text = "Survey\n" + csv(survey.assign(remarks="checked").rename(columns=str.upper), sep="\t")
    lines = check(survey, save(text)).splitlines()
    for line, words in zip(
        lines, ["tabs", "line 2", "header's 'Y'", "out: 'REMARKS'"], strict=True
    ):
        assert line.startswith("pycare: note: ")
        assert words in line


def test_flags_override_and_leave_nothing_to_note(check, refusal, save, survey):
    path = save(("Title\n" + csv(survey, sep=";", decimal=",")).encode("cp1252"))
    right = {"--sep": ";", "--decimal": ",", "--skip-rows": "1", "--encoding": "cp1252"}
    assert check(survey, path, *(f"{flag}={value}" for flag, value in right.items())) == ""
    for flag, released in zip(right, [",", ".", "0", "utf-8"], strict=True):
        assert flag in refusal("relimp", path, "--target", "y", flag, released)


def test_names_in_any_case(check, save, survey):
    path = save(csv(survey.rename(columns=str.upper).assign(ID=range(30), LOG=1.5, T=2)))
    as_factor = survey.astype({"price": "category"})
    check(as_factor, path, "--drop", "id,log,t", "--factor", "price")
    check(survey[["y", "âge", "price"]], path, "--formula", "y ~ `âge` + price")
    both = save(csv(survey.assign(Y=survey["y"] ** 2)))
    assert check(survey, both, "--drop", "Y") == ""


@pytest.mark.parametrize(("mark", "flags"), [("n/a", []), ("-99", ["--na=-99,refused"])])
def test_marks_for_a_gap(check, refusal, save, survey, mark, flags):
    text = csv(survey.assign(income=survey["income"].shift()), na_rep=mark, sep=";", decimal=",")
    clean = survey.assign(income=survey["income"].shift())[1:]
    check(clean, save(text), "--missing", "drop", *flags)
    assert "missing value" in refusal("relimp", save(text), "--target", "y", *flags)


def test_n_a_can_be_a_level(check, save, survey):
    coded = survey.astype({"price": str}).replace("7", "n/a")
    clean = survey.astype({"price": "category"})
    assert check(clean, save(csv(coded)), "--factor", "price") == ""
    assert check(survey, save(csv(survey.replace("Zürich", "n/a")))) == ""


@pytest.mark.parametrize(("sep", "mark"), [("\t", ","), (";", ".")])
def test_a_mark_that_could_mean_thousands_is_not_guessed(refusal, save, sep, mark):
    rows = [
        f"{y}{sep}{x:,}".replace(",", mark) for y, x in enumerate([987, 1234, 2500, 1100, 3050])
    ]
    path = save("\n".join([f"y{sep}x", *rows]))
    assert "--decimal" in refusal("relimp", path, "--target", "y")


@pytest.mark.parametrize(("order", "row"), [(1, 31), (-1, 1)])
def test_a_row_of_totals_is_pointed_out(save, survey, order, row):
    numbers = survey.drop(columns="region")
    totalled = pd.concat([numbers, numbers.sum().round().to_frame().T])[::order]
    with pytest.warns(pycare.AssumptionWarning, match=f"row {row} looks like a row of totals"):
        assert len(read_table(save(csv(totalled)))) == 31


def test_the_sheet_of_samples_is_read_alike(capsys, save, survey):
    measured = save(survey[["âge", "price"]].rename("s{}".format).to_csv())
    sheet = survey[["y"]].rename("s{}".format)[::-1].rename_axis("id")
    messy = "Patients\n" + sheet.rename(columns=str.upper).to_csv(sep=";", decimal=",")
    printed = []
    for content in (sheet.to_csv(), messy.encode("utf-16")):
        flags = ["--samples", str(save(content, "sheet.csv")), "--format", "csv"]
        assert main(["relimp", str(measured), "--target", "y", *flags]) == 0
        printed.append(capsys.readouterr().out)
    assert_same_table(*printed)


def test_xlsx(check, refusal, survey, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        survey.to_excel(book, sheet_name="first", index=False, startrow=2, startcol=1)
        book.sheets["first"]["A1"] = "Survey"
        survey[5:].to_excel(book, sheet_name="later")
    assert "'first' is read" in check(survey, path)
    assert check(survey[5:], path, "--sheet", "later") == ""
    assert "'first', 'later'" in refusal("relimp", path, "--target", "y", "--sheet", "third")
    assert "needs an xlsx" in refusal("relimp", "--sheet", "later")


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_spss_and_stata(check, survey, tmp_path, ending):
    import pyreadstat

    survey, path = survey.rename(columns={"âge": "age"}), tmp_path / f"survey.{ending}"
    labels = {
        "column_labels": {"price": "Price is fair"},
        "variable_value_labels": {"price": {1: "never", 2: "at times", 7: "always"}},
    }
    coded = survey.astype({"price": object})
    coded.loc[1, "region"] = ""
    if ending == "sav":
        coded.loc[0, "price"] = 99
        coded = coded.astype({"price": float})
        pyreadstat.write_sav(coded, str(path), missing_ranges={"price": [99]}, **labels)
    else:
        coded.loc[0, "price"] = "a"
        pyreadstat.write_dta(coded, str(path), missing_user_values={"price": ["a"]}, **labels)
    assert "'price' are read as numbers" in check(survey[2:], path, "--missing", "drop")
    check(survey[2:].astype({"price": "category"}), path, "--missing", "drop", "--factor", "price")
    frame = read_table(path, factor="price", na="Zürich")
    assert frame.attrs["labels"] == {"price": "Price is fair"}
    assert list(frame["price"].cat.categories) == ["never", "at times", "4", "always"]
    assert frame["region"].isna().sum() == 10


@pytest.mark.parametrize("ending", ["xlsx", "sav", "dta"])
def test_a_file_that_is_not_what_its_ending_says(refusal, save, ending):
    assert "damaged" in refusal("car", save("y,x\n1,2\n", f"data.{ending}"), "--target", "y")


def test_the_summary_names_the_factors(survey):
    by_formula = pycare.RelativeImportance.from_formula("y ~ .", survey)
    by_frame = pycare.RelativeImportance(survey["y"], survey.drop(columns="y"))
    for model in (by_formula, by_frame, pycare.CAR.from_formula("y ~ .", survey)):
        assert "Taken as factors: 'region'." in str(model.fit().summary())
    numbers = pycare.RelativeImportance.from_formula("y ~ price + income", survey)
    assert "factors" not in str(numbers.fit().summary())


def test_a_cell_may_be_of_any_length(survey, save, check):
    remarks = ["long " * 30_000, *map(str, survey["region"][1:])]
    check(survey, save(csv(survey.assign(remarks=remarks))), "--drop", "remarks")


def test_a_word_in_a_formula_is_not_always_a_column(output, save, survey):
    """Here the strata's column shares its name with a function, an argument and a text."""
    for name, term in {
        "log": "log(income)",
        "degree": "poly(income, degree = 2)",
        "Zürich": "I(region == 'Zürich')",
    }.items():
        path = save(csv(survey.assign(**{name: np.repeat([1, 2], 15)})))
        formula = f"y ~ . - income - region + {term}"
        flags = ["--bootstrap", 100, "--strata", name, "--format", "json"]
        printed = output("relimp", path, "--formula", formula, *flags)
        assert name not in {row["term"] for row in json.loads(printed)}


def test_a_formula_can_make_n_a_a_level(output, save, survey):
    path = save(csv(survey.astype({"price": str}).replace("7", "n/a"), header=[*"yabc", "p (€)"]))
    for term in ("factor(`p (€)`)", "(1 | `p (€)`)"):
        assert "30" in output("relimp", path, "--formula", f"y ~ a + b + {term}")
