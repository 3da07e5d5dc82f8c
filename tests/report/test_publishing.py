"""Display labels, digits, wrapping, Markdown, workbooks and shared axes."""

import csv
import io
import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib import pyplot

from pycare import CAR, CAT, InputError, MultiCAR, RelativeImportance
from pycare.cli import main

LONG = "The staff were friendly and answered all of my questions without any delay at all"


@pytest.fixture
def survey():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(80, 4)), columns=["q1", "q2", "q10", "q1 old"])
    frame["region"] = pd.Categorical(rng.choice(["North", "q1"], 80))
    return frame.assign(sat=2 * frame["q1"] - frame["q2"] + rng.normal(size=80))


@pytest.fixture
def shares(survey):
    return RelativeImportance.from_formula("sat ~ q1 + q2 + q10", survey).fit()


def table_of(summary):
    """The first table after the header block, by row and heading."""
    headings, *rows = csv.reader(io.StringIO(summary.tables[1].as_csv()))
    return {row[0]: dict(zip(headings[1:], row[1:], strict=True)) for row in rows}


def test_a_label_applies_inside_made_names_but_not_to_levels_or_other_columns(survey):
    res = CAR.from_formula("sat ~ q1 * region + abs(q1) + q10 + `q1 old`", survey).fit()
    assert set(table_of(res.summary(labels={"q1": "Price", "region": "Area"}))) == {
        "Price",
        "Area[T.q1]",
        "Price:Area[T.q1]",
        "abs(Price)",
        "q10",
        "q1 old",
    }
    assert "Both" in table_of(res.summary(labels={"q1:region[T.q1]": "Both"}))


def test_a_label_applies_inside_the_terms_of_relative_importance(survey):
    res = RelativeImportance.from_formula("sat ~ q1 * region + abs(q2)", survey).fit()
    rows = table_of(res.summary(labels={"q1": "Price", "q2": "Wait"}))
    assert set(rows) == {"Price", "region", "Price:region", "abs(Wait)"}


def test_labels_reach_groups_and_notes(survey):
    model = RelativeImportance.from_formula(
        "sat ~ q1 + q2 + q10", survey, groups={"g": ["q1", "q2"]}
    )
    text = str(model.fit().summary(labels={"g": "Value", "q1": "Price"}))
    assert "Group 'Value': 'Price', 'q2'." in text


def test_a_key_must_be_in_the_data_but_need_not_be_in_the_model(shares):
    assert str(shares.remove_data().summary(labels={"region": "Area"})) == str(shares)
    for show in (shares.summary, shares.plot):
        with pytest.raises(InputError, match="no column or term 'regoin'; did you mean 'region'"):
            show(labels={"regoin": "Area"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["Price"]}, "must be a dict"),
        ({"labels": {"q1": None}}, "must be text"),
        ({"digits": 0}, "from 1 to 15"),
    ],
)
def test_bad_options_are_refused(shares, options, message):
    with pytest.raises(InputError, match=message):
        shares.summary(**options)


def test_columns_with_one_label_are_told_apart(shares):
    rows = table_of(shares.summary(labels={"q1": "Price", "q2": "Price"}))
    assert list(rows) == ["Price (q1)", "Price (q2)", "q10"]


@pytest.mark.parametrize(
    "model",
    [
        lambda d: CAR(d["sat"], d[["q1", "q2"]]),
        lambda d: CAR.from_formula("sat ~ q1 + q2", d),
        lambda d: CAT(d["region"], d[["q1", "q2"]]),
        lambda d: RelativeImportance.from_results(smf.ols("sat ~ q1 + q2", d).fit()),
        lambda d: RelativeImportance.from_cov(d[["sat", "q1", "q2"]].cov()),
    ],
)
def test_the_labels_of_a_frame_are_the_default(survey, model):
    survey.attrs["labels"] = {"q1": "Price", "q2": "Speed", "dropped": "Long gone"}
    res = pickle.loads(pickle.dumps(model(survey).fit().remove_data()))
    assert set(table_of(res.summary())) == {"Price", "Speed"}
    assert set(table_of(res.summary(labels={"q2": "Wait"}))) == {"Price", "Wait"}
    assert set(res.to_frame().index) == {"q1", "q2"}


def test_one_table_has_the_share_its_interval_its_percentage_and_its_sign(shares):
    boot = shares.bootstrap(60, rng=1)
    row, share = table_of(boot.summary(digits=3))["q2"], shares.importance.loc["q2", "lmg"]
    lower, upper = boot.conf_int().loc["lmg", "q2"]
    assert [row[key] for key in ("lmg", "lower", "upper", "% of R²", "sign")] == [
        *(f"{value:.3f}" for value in (share, lower, upper)),
        f"{share / shares.rsquared:.1%}",
        "negative",
    ]


def test_normalised_limits_are_percentages_and_a_factors_sign_names_its_level(survey):
    survey["sat"] -= 5 * (survey["region"] == "q1")
    model = RelativeImportance.from_formula("sat ~ q1 + region", survey)
    boot = model.fit(normalize=True).bootstrap(60, rng=1)
    row = table_of(boot.summary(digits=3))["region"]
    assert row["upper"] == f"{boot.conf_int().loc['lmg', 'region']['upper']:.1%}"
    assert row["sign"] == "negative [T.q1]"


def test_long_labels_wrap_and_lose_no_word(shares):
    summary = shares.summary(labels={"q1": LONG, "sat": LONG.upper()})
    assert max(map(len, summary.as_text().splitlines())) <= 78
    first, second = summary.tables[1].as_text().splitlines()[3:5]
    assert [*first.split()[:-3], *second.split()] == LONG.split()
    tick = shares.plot(labels={"q1": LONG}).get_yticklabels()[0].get_text()
    assert "\n" in tick
    assert tick.split() == LONG.split()


def test_markdown_keeps_labels_as_text(shares):
    text = shares.summary(labels={"q1": "a|b *c*\n<i>[d](e) _f_ g_h `$"}).as_markdown()
    assert r"| a\|b \*c\* \<i\>\[d\](e) \_f\_ g_h \`\$ |" in text
    assert "\n\n| term | lmg | % of R² | sign |\n| :-- | --: | --: | --: |\n" in text


def test_a_workbook_holds_numbers_as_numbers_and_text_as_text(shares, tmp_path):
    labels = {"q1": "=1+1", "q2": "#N/A", "q10": "007\x01"}
    shares.summary(labels=labels, digits=3).to_excel(tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    rows = {row[0].value: row for row in sheet.iter_rows()}
    assert {rows[label][0].data_type for label in ("=1+1", "#N/A", "007 ")} == {"s"}
    _, share, percentage, _ = rows["=1+1"]
    assert share.value == pytest.approx(shares.importance.loc["q1", "lmg"], rel=1e-14)
    assert (share.number_format, percentage.number_format) == ("0.000", "0.0%")
    assert rows["No. observations:"][1].value == 80


@pytest.mark.parametrize("model", [CAR, RelativeImportance])
def test_each_bar_has_its_own_label_on_shared_axes(survey, model):
    formulas = ["sat ~ q1 + q2 + q10", "q2 ~ q10 + q1 + sat"]
    fits = [model.from_formula(formula, survey).fit() for formula in formulas]
    axes = pyplot.subplots(1, 2, sharey=True)[1]
    for fit, ax in zip(fits, axes, strict=True):
        fit.plot(ax)
    names = [tick.get_text() for tick in axes[0].get_yticklabels()]
    assert axes[0].get_ylim()[0] > len(names) - 1
    for fit, ax in zip(fits, axes, strict=True):
        drawn = {names[round(bar.get_center()[1])]: bar.get_width() for bar in ax.patches}
        assert drawn == pytest.approx(fit.importance.squeeze().to_dict())


def test_a_map_of_scores_follows_shared_axes(survey):
    X, axes = survey[["q10", "q2", "q1"]], pyplot.subplots(1, 2, sharey=True)[1]
    first = CAR(survey["q10"] + survey["q1 old"], X).fit()
    first.plot(axes[0])
    many = MultiCAR(survey[["sat", "q1 old"]], X).fit()
    many.plot(axes[1])
    names = [tick.get_text() for tick in axes[0].get_yticklabels()]
    assert names == first.ordering != many["sat"].ordering
    assert axes[1].images[0].get_array()[:, 0].tolist() == many.scores["sat"][names].tolist()


def test_the_command_writes_markdown_and_workbooks(capsys, tmp_path):
    assert main(["relimp", "--format", "markdown", "--digits", "2"]) == 0
    assert "| Education | 0.26 | 37% | negative |" in capsys.readouterr().out
    assert main(["relimp", "--output", str(tmp_path / "out.XLSX")]) == 0
    sheet = pd.read_excel(tmp_path / "out.XLSX", header=None, index_col=0)
    assert round(sheet.loc["Education", 1], 2) == 0.26
    assert main(["relimp", "--format", "csv", "--digits", "2"]) == 2
    assert "--digits rounds a summary" in capsys.readouterr().err


def test_a_negative_driver_is_hatched_and_explained(survey):
    survey["sat"] -= 3 * (survey["region"] == "q1")
    shares = RelativeImportance.from_formula("sat ~ q1 + q2 + region", survey).fit()
    for ax in shares.plot(), shares.bootstrap(50, rng=1).plot():
        names = [tick.get_text() for tick in ax.get_yticklabels()]
        hatched = {name for name, bar in zip(names, ax.patches, strict=True) if bar.get_hatch()}
        assert hatched == {"q2", "region"}
        assert ax.get_legend().get_texts()[0].get_text() == "negative coefficient\n(region [T.q1])"
    assert RelativeImportance.from_formula("sat ~ q1", survey).fit().plot().get_legend() is None


@pytest.mark.parametrize(
    ("labels", "stem"),
    [
        (["Please rate: the price", "Please rate: the staff"], "Please rate:"),
        (["How do you like the price", "How do you like the staff"], "How do you like"),
        (["Number of rooms", "Number of cars", "Number of pets"], None),
        (["Please rate: price", "Please rate: staff", "Age in years"], None),
    ],
)
def test_a_stem_that_all_labels_share_is_shown_once(survey, shares, labels, stem):
    labels = dict(zip(["q1", "q2", "q10"], labels, strict=False))
    for results in shares, shares.dominance(), shares.commonality(), shares.by("region"):
        text, ax = results.summary(labels=labels).as_markdown(), results.plot(labels=labels)
        if stem is None:
            assert all(label in text for label in labels.values())
        else:
            assert text.count(stem) == ax.get_title("left").count(stem) == 1
            assert "| … " in text  # since q10 has no label, and does not continue the stem


def test_a_stem_is_cut_from_questions_that_are_the_names_of_columns(survey):
    X = survey[["q1", "q2"]].set_axis(["Your rating - price", "Your rating - staff"], axis=1)
    ax = RelativeImportance(survey["sat"], X).fit().plot()
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["price", "staff"]
    assert ax.get_title("left").endswith("\nYour rating - …")
