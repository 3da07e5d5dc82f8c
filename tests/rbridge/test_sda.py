"""CAT beside R's sda, on its own data sets and on what users give."""

import numpy as np
import pandas as pd
import pytest

import pycare
from pycare import CAR, CAT, RSeed, catscore, sda, sda_ranking
from pycare.cat.scores import density_mode
from pycare.cli import main
from pycare.rbridge import compare
from pycare.rbridge.session import evaluate
from tests.helpers import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::pycare.PycareWarning")


@pytest.fixture(autouse=True)
def _with_sda(needs_r):
    needs_r("sda")


@pytest.mark.parametrize(
    ("name", "n", "counts"), [("singh2002", 102, [62, 131]), ("khan2001", 63, [94, 97])]
)
def test_the_data_that_come_with_sda(name, n, counts):
    x, y = evaluate(
        f'utils::data({name}, package = "sda", envir = environment()); list(c({name}$x), as.integer({name}$y))'
    )
    X, labels = np.reshape(x, (len(y), -1), order="F")[:n], np.array(y)[:n]
    ranking = sda_ranking(X, labels)
    assert [(ranking["lfdr"] < level).sum() for level in (0.2, 0.8)] == counts
    X = X[:, :500]  # R is slow with all, and these still far outnumber the rows
    for results in (sda_ranking(X, labels), catscore(X, labels), sda(X, labels)):
        assert compare(results).message is None


def test_r_builds_its_own_model_from_a_formula():
    iris = pycare.datasets.load_iris()
    iris["Species"] = pd.Categorical(
        iris["Species"], ["virginica", "unused", "setosa", "versicolor"]
    )
    iris.iloc[3, 0] = iris.iloc[70, 2] = np.nan
    model = CAT.from_formula(
        "Species ~ log(Petal.Width) + Sepal.Width * Sepal.Length", iris, missing="drop"
    )
    results = model.fit(ranking="max", lambda_var=0.2)
    for each in (results, results.select("top", k=2).refit()):
        assert compare(each).message is None


def test_the_mode_is_that_of_rs_density(rng):
    for _ in range(10):
        x = np.cbrt(rng.chisquare(3, 500) * rng.choice([1, 50], 500, p=[0.95, 0.05]))
        assert_close(density_mode(x), evaluate("d <- density(x); d$x[which.max(d$y)]", {"x": x})[0])


def test_the_command_checks_itself():
    assert main(["cat", "--check-r", "--diagonal"]) == 0


def test_the_fdr_of_cat_agrees_with_fdrtool_but_for_the_discoveries(rng):
    labels = np.arange(60) % 2
    X = rng.normal(size=(60, 1000)) + np.outer(labels, np.repeat([3, 0.4, 0], [5, 295, 700]))
    results = CAT(labels, X).fit()
    assert results.select().names
    assert compare(results.fdr()).passed


def test_what_r_lacks_is_refused_by_name(rng):
    labels, X, z = np.arange(20) % 2, rng.normal(size=(20, 4)), rng.uniform(1, 2, 20)
    for option in ("weights", "covariates"):
        results = CAT(labels, X, **{option: z}).fit()
        for each in (results, results.select("top", k=2).refit()):
            assert f"takes no {option}" in compare(each).message
    folds = CAR(z, X).fit().cross_validate(1, repeats=1, rng=RSeed(1), clusters=np.arange(20) // 2)
    assert "takes no clusters" in compare(folds).message
