"""The examples outside the notebooks run, and the manual leaves nothing out."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pycare
from pycare import baselines, datasets, estimators, rbridge
from pycare.cli import main
from vignettes.experiments import car_slides, error_tables, rc_tables

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_readme_shows_what_its_command_prints(capsys):
    command = shlex.split(blocks("README.md", "sh")[0].splitlines()[0], comments=True)
    assert main(command[3:]) == 0
    (shown,) = blocks("README.md", "text")
    assert capsys.readouterr().out.startswith(shown)


def test_the_readme_example(capsys):
    (example,) = blocks("README.md", "python")
    exec(example, {})
    assert "CAR Scores" in capsys.readouterr().out


@pytest.mark.parametrize("line", blocks("vignettes/command.md", "sh")[0].splitlines())
def test_the_command_examples(line, factors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    factors.to_csv("data.csv", index=False)
    assert main(shlex.split(line)[1:]) == 0


def test_the_reference_has_every_public_name():
    page = (ROOT / "vignettes/docstrings.md").read_text("utf-8")
    assert sorted(re.findall(r":: pycare\.(\w+)", page)) == sorted([*pycare.__all__, "estimators"])


@pytest.mark.parametrize("module", [pycare, baselines, datasets, estimators, rbridge])
def test_the_overview_has_every_public_name(module):
    listed = re.findall(r"`(\w+)[`(]", (ROOT / "vignettes/api.md").read_text("utf-8"))
    assert set(module.__all__) - set(listed) == set()


def test_the_readme_links_lead_somewhere():
    links = re.findall(r"\]\((.*?)\)", (ROOT / "README.md").read_text("utf-8"))
    assert [link for link in links if not (ROOT / link.partition("#")[0]).exists()] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("vignettes/*.ipynb")), ids=lambda path: path.stem)
def test_a_vignette_keeps_its_outputs(path):
    code = [
        cell for cell in json.loads(path.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"
    ]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    kinds = {
        output.get("name", output["output_type"]) for cell in code for output in cell["outputs"]
    }
    assert kinds
    assert not kinds & {"error", "stderr"}


def test_the_error_rates_are_those_of_the_experiments():
    assert error_tables.PAGE.read_text("utf-8") == error_tables.generated_page()


def test_the_scripts_behind_two_vignettes_still_make_their_tables():
    """The vignettes read only the CSV files, so nothing else runs these scripts."""
    folder = ROOT / "vignettes/experiments"
    recorded = pd.read_csv(folder / "rc_tables.csv", index_col=[0, 1, 2])
    small = rc_tables.experiment(("linear",), [3.0], n_nodes=400, n_networks=1, n_targets=1)
    assert small.index.unique("method").equals(recorded.index.unique("method"))
    assert small["mean"].notna().all()

    slopes = car_slides.tuned_slopes(1, 2000, np.random.default_rng(1))
    assert list(slopes) == list(pd.read_csv(folder / "car_slides.csv")["method"].unique())
    truth = datasets.make_setup1(1).coefficients
    assert np.allclose(list(slopes.values()), truth, atol=0.3)
