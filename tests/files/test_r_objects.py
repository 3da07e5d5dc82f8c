"""R's own files, which data/make.R wrote."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pycare import InputError, ReadingNote, read_table
from tests.genomics import extra

DATA = Path(__file__).with_name("data")
pytestmark = pytest.mark.filterwarnings("ignore::pycare.ReadingNote")
extra("rdata")


def cells(column):
    return [None if pd.isna(value) else value for value in column]


def test_every_kind_of_column():
    with pytest.warns(ReadingNote, match="'items' is left out, since it is of class 'list'"):
        table = read_table(DATA / "frame.rds")
    assert {name: cells(column) for name, column in table.items()} == {
        "x": [1.5, None, None, -2],
        "k": [1, None, 3, 4],
        "flag": [1, None, 0, 1],
        "word": ["Zürich", None, "NA", "é"],
        "size": ["small", "large", None, "small"],
        "dose": ["2", "0.5", "<NA>", "2"],
        "day": cells(map(pd.Timestamp, ["2024-02-29", None, "1500-01-01", "9999-12-31"])),
        "moment": [pd.Timestamp("2024-06-01 10:00:00.25", tz="UTC"), None, None, None],
        "wait": [1, 2, None, 4],
        "item": [1, 2, None, 2],
        "spss": [1, None, None, 2],
        "big": [2**53 + 1, None, -1, 0],
        "scaled": [-1.5, -0.5, 0.5, 1.5],
        "pair.u": [1, 2, 3, 4],
        "pair.v": [5, 6, 7, 8],
    }
    assert (list(table.index), table["flag"].dtype) == (list("abcd"), "boolean")
    assert table["size"].dtype == pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    assert table.attrs == {"labels": {"x": "A measure", "item": "An item"}}
    assert np.nansum(table["x"].to_numpy() * 2) == -1  # with no warning of a signalling NaN
    assert cells(read_table(DATA / "frame.rds", factor="item")["item"]) == [
        "no",
        "yes",
        None,
        "yes",
    ]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("several.RData", "tibble"),
        ("several.RData", "table"),
        ("one.rda", None),
        ("list.rds", "first"),
    ],
)
def test_frames_of_every_class(file, name):
    assert read_table(DATA / file, frame=name).to_dict() == {
        "n": {1: 1, 2: 2, 3: 3},
        "x": {1: 0.5, 2: 1, 3: 2},
        "code": {1: "11", 2: "12", 3: "13"},
    }


def test_matrices_and_row_names():
    matrix, bare, part = (
        read_table(DATA / "several.RData", frame=x) for x in ("matrix", "bare", "part")
    )
    assert matrix.fillna(0).to_dict("split") == {
        "index": ["a", "b", "c"],
        "columns": ["n", "x"],
        "data": [[1, 0.5], [2, 0], [3, 2]],
    }
    assert bare["X1"].to_dict() == {1: 1, 2: 2, 3: 3}
    assert part["x"].to_dict() == {3: 2, 1: 0.5}


@pytest.mark.parametrize(
    ("file", "name", "cause"),
    [
        (
            "several.RData",
            None,
            "frame must name one of 'tibble', 'table', 'matrix', 'bare', 'part'$",
        ),
        ("several.RData", "fit", r"fit \(lm\)"),
        ("model.rds", None, "class 'lm', and no data frame"),
        ("list.rds", None, "class 'list': frame must name one of 'first', 'second'"),
        ("frame.rds", "d", "leave out frame"),
        ("repeated.rds", None, "duplicate column names: 'a'"),
    ],
)
def test_refusals(file, name, cause):
    with pytest.raises(InputError, match=cause):
        read_table(DATA / file, frame=name)


def test_the_command(shares_and_notes, refusal, tmp_path):
    shares, _ = shares_and_notes(DATA / "several.RData", "--frame", "tibble", formula="x ~ n")
    assert shares == pytest.approx([27 / 28])
    assert "--frame must name" in refusal("relimp", DATA / "several.RData", "--target", "x")
    (tmp_path / "a.rds").write_text("y,x\n1,2\n")
    assert "no file of R's" in refusal("relimp", tmp_path / "a.rds", "--target", "y")
    (tmp_path / "a.rds").write_bytes((DATA / "frame.rds").read_bytes()[:200])
    assert "damaged" in refusal("relimp", tmp_path / "a.rds", "--target", "y")
