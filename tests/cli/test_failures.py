"""Damaged files, narrow terminals and full disks."""

import csv
import errno
import html
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pycare import read_table
from pycare.cli import main


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip", "tar.gz", "parquet"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b[:60] + bytes(len(b) - 120) + b[-60:],
        lambda b: b"y,x\n1,2\n",
    ],
)
def test_a_damaged_file_gives_one_line(refusal, tmp_path, swiss, ending, damage):
    path = tmp_path / f"data.{ending}"
    (swiss.to_parquet if ending == "parquet" else swiss.to_csv)(path)
    path.write_bytes(damage(path.read_bytes()))
    assert " damaged: " in refusal("car", path, "--target", "Fertility")


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ",")])
def test_numbers_are_read_to_the_last_bit(tmp_path, rng, sep, decimal):
    values, path = rng.normal(size=(200, 2)) / 1000, tmp_path / "data.csv"
    pd.DataFrame(values, columns=["y", "x"]).to_csv(path, sep=sep, decimal=decimal, index=False)
    np.testing.assert_array_equal(read_table(path, sep=sep, decimal=decimal), values)


@pytest.mark.parametrize(
    ("kind", "read", "name"),
    [
        ("text", str, r"\u03b2\xe9"),
        ("csv", str, r"\u03b2\xe9"),
        ("html", html.unescape, "βé"),
        ("json", lambda text: [row["term"] for row in json.loads(text)], "βé"),
    ],
)
def test_a_name_outside_the_terminals_encoding(tmp_path, monkeypatch, swiss, kind, read, name):
    path, terminal = tmp_path / "data.csv", io.TextIOWrapper(io.BytesIO(), "ascii")
    swiss.rename(columns={"Education": "βé"}).to_csv(path, index=False)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert main(["car", str(path), "--target", "Fertility", "--format", kind]) == 0
    assert name in read(terminal.buffer.getvalue().decode())


@pytest.mark.parametrize("flags", [[], ["--factor", "tags"]])
def test_a_column_of_lists_is_refused(refusal, tmp_path, swiss, flags):
    path = tmp_path / "data.parquet"
    swiss.assign(tags=[[1, 2]] * len(swiss)).to_parquet(path)
    assert "'tags' holds lists" in refusal("car", path, "--target", "Fertility", *flags)


def test_a_number_past_the_largest_float_gives_one_line(refusal, tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(f"y,x\n1,{10**400}\n2,3\n4,1\n5,5\n")
    assert "'x'" in refusal("car", path, "--target", "y")


def test_a_carriage_return_breaks_no_row_of_csv(output, tmp_path, swiss):
    path = tmp_path / "data.parquet"
    swiss.rename(columns={"Education": "a\rb"}).to_parquet(path)
    text = output("relimp", path, "--target", "Fertility", "--format", "csv")
    terms = [row[0] for row in csv.reader(io.StringIO(text, newline=""))]
    assert (len(terms), "a\rb" in terms) == (6, True)


@pytest.mark.parametrize("failing", [b"<table", b"<?xml"])
def test_a_full_disk_leaves_both_old_files_whole(refusal, tmp_path, monkeypatch, failing):
    table, plot, write = tmp_path / "table.html", tmp_path / "plot.svg", Path.write_bytes
    table.write_text("old")
    plot.write_text("old")

    def write_until_full(path, content):
        write(path, content[:10])
        if content.startswith(failing):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    monkeypatch.setattr("pycare.cli.run.draw", lambda *_: b"<?xml of a picture")
    assert "No space" in refusal("relimp", "--format", "html", "--output", table, "--plot", plot)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_output_follows_a_link_and_keeps_permissions(output, tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.touch(0o600)
    link.symlink_to(real)
    output("relimp", "--output", link)
    assert (real.read_text("utf-8"), real.stat().st_mode & 0o777) == (output("relimp"), 0o600)


@pytest.mark.parametrize(
    ("column", "target", "hint"),
    [
        (["1", "2", "3", "4", "5", "6?"], "y", "(see --decimal and --factor)"),
        (list("abcdef"), "y", "(see --drop and --factor)"),
        (list("ababab"), "x", "(see --decimal and --drop)"),
        ([1, 2, None, 4, 5, 7], "y", "--missing drop leaves out all incomplete rows)"),
        (range(6), "weight", "see --sep and --skip-rows)"),
        (range(6), "yy", "did you mean 'y'?"),
        (range(6), "a missing value", "see --sep and --skip-rows)"),  # a name is not a reason
    ],
)
def test_the_hint_names_the_flag_that_mends_the_fault(refusal, tmp_path, column, target, hint):
    path = tmp_path / "data.csv"
    pd.DataFrame({"y": [3, 1, 4, 1, 5, 9], "x": column}).to_csv(path, index=False)
    assert refusal("car", path, "--target", target).rstrip().endswith(hint)


@pytest.mark.parametrize("ending", [".xls", ".xpt", ".pgen"])
def test_a_format_without_a_reader_is_named(refusal, tmp_path, ending):
    (path := tmp_path / f"data{ending}").write_bytes(bytes(range(256)))
    assert f"{ending} files cannot be read" in refusal("car", path, "--target", "y")
