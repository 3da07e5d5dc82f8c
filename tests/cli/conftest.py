import pytest

from pycare.cli import main


@pytest.fixture
def output(capsys):
    """What a run prints, if it succeeds."""

    def output(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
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
