import json

import numpy as np

import pycare
from tests.helpers import assert_close, words


def test_cat_runs_on_the_irises(output, tmp_path):
    assert "cat.setosa" in output("cat")
    assert "2 of 4" in output("cat", "--select", "top", "--k", 2, "--plot", tmp_path / "a.png")


def test_cat_passes_its_flags_on(output, tmp_path):
    iris = pycare.datasets.load_iris()[30:]
    iris.to_csv(tmp_path / "iris.csv", index=False)
    flags = (
        "--target Species --lambda .2 --lambda-var .1 --lambda-freqs .6 --ranking max --format json"
    )
    rows = json.loads(output("cat", tmp_path / "iris.csv", *flags.split()))
    options = {"lambda_": 0.2, "lambda_var": 0.1, "lambda_freqs": 0.6, "ranking": "max"}
    importance = pycare.CAT.from_formula("Species ~ .", iris).fit(**options).importance
    assert_close([row["importance"] for row in rows], importance[[row["term"] for row in rows]])


def test_cat_refuses_a_measurement(refusal):
    assert "use CAR" in refusal("cat", "--target", "Sepal.Length")


def test_cat_takes_a_whole_study(output, refusal, tmp_path, few_repeats):
    iris = pycare.datasets.load_iris()[::3].drop(columns=["Petal.Length", "Petal.Width"])
    rows = np.arange(50)
    iris = iris.assign(batch=rows % 3, w=rows % 4 + 1, plant=rows // 2)
    iris.to_csv(tmp_path / "iris.csv", index=False)
    command = "cat", tmp_path / "iris.csv", "--target", "Species"
    command += "--covariates", "batch", "--factor", "batch", "--weights", "w"
    model = pycare.CAT.from_formula(
        "Species ~ . - plant", iris.astype({"batch": "category"}), covariates="batch", weights="w"
    )
    expected = model.fit().select("cv", clusters="plant")
    assert (
        output(*command, "--select", "cv", "--clusters", "plant").split() == words(expected).split()
    )
    assert "Divided by: batch" in " ".join(output(*command, "--by", "batch").split())
    assert "--clusters needs --select cv" in refusal(*command, "--clusters", "plant")
