"""Fixtures that run the command."""

import json
import re

import pytest

from pycare.cli import main


def without_summary_notes(err):
    """Standard error, less the notes that CSV and JSON take over from the summary."""
    starts = "Taken as factors|rows dropped|The model is of|The data are adjusted for"
    return re.sub(rf"pycare: note: ({starts}).*\n", "", err)


@pytest.fixture
def output(capsys):
    """What a run prints, if it succeeds."""

    def output(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert (status, without_summary_notes(err)) == (0, ""), err
        return out

    return output


@pytest.fixture
def refusal(capsys):
    """The one line of a run that fails."""

    def refusal(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert (status, out, err.count("\n")) == (2, "", 1)
        return err

    return refusal


@pytest.fixture
def shares_and_notes(capsys):
    """The lmg shares of a file, and what the run says on standard error."""

    def run(path, *flags, formula="liking ~ price + staff"):
        model = [] if "--target" in flags else ["--formula", formula]
        status = main(list(map(str, ["relimp", path, *model, "--format", "json", *flags])))
        out, err = capsys.readouterr()
        assert status == 0, err
        return [row["lmg"] for row in json.loads(out)], err

    return run
