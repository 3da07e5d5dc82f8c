import json

import pycare
from tests.helpers import assert_close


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
