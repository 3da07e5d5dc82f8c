"""The command's messages name flags, and the library's name keywords."""

import numpy as np
import pandas as pd
import pytest

import pycare
from pycare.cli import main


def test_advice_names_the_flag_only_in_the_command(capsys, tmp_path, rng):
    X = pd.DataFrame(rng.binomial(1, 0.01, (500, 300))).add_prefix("rs")
    X, y = X.loc[:, X.any()], pd.Series(np.exp(2 * rng.normal(size=500)), name="y")
    X.join(y).to_csv(tmp_path / "rare.csv", index=False)
    command = ["car", str(tmp_path / "rare.csv"), "--target", "y", "--select", "bh"]
    assert main(command) == 0
    assert "saddlepoint" not in capsys.readouterr().err
    assert main([*command, "--null", "beta"]) == 0
    out, err = capsys.readouterr()
    assert "use --null saddlepoint" in err
    assert "null=" not in out + err
    with pytest.warns(pycare.FdrWarning, match=r'use fit\(null="saddlepoint"\)'):
        pycare.CAR(y, X).fit(lambda_=0.9, null="beta").select("bh")


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("car --lambda 2", "--lambda must be"),
        ("rc --causal-weight 2", "--causal-weight must be"),
        ("rc --missing mean", "--missing mean is only"),
        ("relimp --metrics last --method sampled", "--method sampled is for lmg"),
    ],
)
def test_errors_name_the_flag(refusal, command, start):
    assert refusal(*command.split()).startswith(f"pycare: error: {start}")


@pytest.mark.parametrize(
    "command",
    [
        "car --top 2",
        "car --by sex --top 2",
        "cat --top 2 --select bh",
        "rc --k 2",
        "relimp --dominance --top 2",
        "relimp --commonality --top 2",
        "relimp --bootstrap 100 --top 2",
    ],
)
def test_a_summary_names_no_method_of_python(output, command):
    text = " ".join(output(*command.split()).split())
    assert "()" not in text
    assert ("--top 0" in text) == ("The table shows" in text)


def test_class_labels_are_sent_to_the_right_command(refusal, factors, tmp_path):
    factors.to_csv(tmp_path / "a.csv", index=False)
    assert "use pycare cat" in refusal("car", tmp_path / "a.csv", "--target", "f")
