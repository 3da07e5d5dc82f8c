"""A correlation or covariance matrix is never analysed as rows of data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FILE = Path(__file__).parents[2] / "r_reference/inputs/correlation-file.csv"
MATRIX = pd.read_csv(FILE, index_col=0)
LOWER = np.tri(4, dtype=bool)
SD = np.array([3, 0.1, 20, 5])


@pytest.fixture
def shares(output):
    def shares(*arguments):
        rows = json.loads(output("relimp", *arguments, "--format", "json"))
        return {row["term"]: row["lmg"] for row in rows}

    return shares


@pytest.fixture
def path(tmp_path):
    return tmp_path / "matrix.csv"


@pytest.mark.parametrize(
    "text",
    [
        FILE.read_text(),
        MATRIX.to_csv(index=False),
        MATRIX.to_csv(index_label="variable"),
        MATRIX.to_csv(index_label=False),
        MATRIX.rename(index=str.upper).to_csv(index_label="variable"),
        MATRIX.set_axis(range(1, 5)).to_csv(index_label="number"),
        MATRIX[::-1].to_csv(),
        MATRIX.where(LOWER).to_csv(),
        MATRIX.where(LOWER.T).to_csv(index=False),
        (MATRIX * np.outer(SD, SD)).where(LOWER).to_csv(index=False),
    ],
)
def test_a_matrix_gives_the_shares_of_calc_relimp(shares, path, text):
    path.write_text(text)
    expected = {"a": 0.26282424, "b": 0.21240715, "pre": 0.29943167}
    assert shares(path, "--target", "post") == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    "flags", ["--target=post --drop=pre", "--formula=post~b+a", "--formula=post~.-pre"]
)
def test_a_part_of_the_matrix_can_be_picked(shares, flags):
    ra, rb, r = 0.5066, 0.6527, 0.0146
    both = (ra**2 + rb**2 - 2 * ra * rb * r) / (1 - r**2)
    expected = {"a": (ra**2 + both - rb**2) / 2, "b": (rb**2 + both - ra**2) / 2}
    assert shares(FILE, *flags.split()) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("car --target post", "car needs rows"),
        ("rc --target post", "rc needs rows"),
        ("relimp --target post --bootstrap 100", "--bootstrap needs rows"),
        ("relimp --target post --by a", "--by needs rows"),
        ("relimp --target post --conf-int", "--conf-int needs rows"),
        ("relimp --target post --weights a", "--weights needs rows"),
        ("relimp --target post --factor a", "'a' is not numeric"),
        ("relimp --formula post~log(a)+b", "'log(a)' cannot be computed"),
        ("relimp --formula log(post)~a", "'log(post)' cannot be computed"),
        ("relimp --formula post~abs(a)+b", "'abs(a)' cannot be computed"),
        ("relimp --formula post~a+offset(b)", "'offset(b)' cannot be computed"),
        ("relimp --formula post~a*b", "'a:b' cannot be computed"),
    ],
)
def test_what_needs_rows_is_refused(refusal, command, named):
    assert named in refusal(*command.split(), FILE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MATRIX.where(LOWER, 0).to_csv(index=False), "not symmetric"),
        (MATRIX.where(LOWER, MATRIX.round(2)).to_csv(index=False), "not symmetric"),
        (MATRIX.replace(0.0146, np.nan).to_csv(), "no entry for 'a', 'b'"),
        (MATRIX[::-1].to_csv(index=False), "square but not symmetric"),
        (MATRIX.assign(SD=SD).to_csv(), "only a column for 'SD'"),
    ],
)
def test_a_faulty_matrix_is_refused(refusal, path, text, cause):
    path.write_text(text)
    assert cause in refusal("relimp", path, "--target", "post")


@pytest.mark.parametrize("index", [True, False])
def test_a_column_beside_the_matrix_can_be_dropped(shares, path, index):
    MATRIX.assign(SD=SD).to_csv(path, index=index)
    expected = pytest.approx(shares(FILE, "--target", "post"), rel=1e-10)
    assert shares(path, "--target", "post", "--drop", "SD") == expected


def test_square_data_are_still_data(output, path, swiss):
    swiss.head(6).to_csv(path, index=False)
    assert "No. observations" in output("car", path, "--target", "Fertility")
