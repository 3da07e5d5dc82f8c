import io
import json

import numpy as np
import pandas as pd
import pytest

from pycare import RelativeImportance, RSeed
from tests.helpers import assert_close


@pytest.fixture
def data(factors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = factors[["y", "a", "b", "h"]].assign(school=np.arange(60) % 45)
    data.loc[3, "a"] = np.nan
    data.to_csv("data.csv", index=False)
    return data


def test_dominance_and_commonality(output, X, y):
    results = RelativeImportance(y, X).fit()
    text = output("relimp", "--dominance", "--bootstrap", 30, "--format", "csv")
    expected = results.bootstrap(30, rng=RSeed(1)).dominance().to_frame().reset_index()
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text)), expected, check_dtype=False)
    assert output("relimp", "--dominance").strip() == str(results.dominance().summary()).strip()
    rows = json.loads(output("relimp", "--commonality", "--format", "json"))
    assert rows[5]["terms"] == "Agriculture + Examination"
    assert_close([row["coefficient"] for row in rows], results.commonality().coefficients)


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        (["--target", "y"], "y ~ a + b"),
        (["--formula", "y ~ ."], "y ~ a + b"),
        (["--formula", "y ~ a + h"], "y ~ a + h"),
    ],
)
def test_the_columns_of_the_design_are_predictors_only_if_named(output, data, model, formula):
    flags = ["--missing", "drop", "--bootstrap", 50, "--clusters", "school", "--strata", "h"]
    text = output("relimp", "data.csv", *model, *flags, "--interval", "t", "--format", "csv")
    results = RelativeImportance.from_formula(formula, data, missing="drop").fit()
    boot = results.bootstrap(50, clusters="school", strata="h", rng=RSeed(1))
    assert_close(pd.read_csv(io.StringIO(text))[["lower", "upper"]], boot.conf_int(method="t"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--clusters", "Catholic"], "--clusters needs --bootstrap"),
        (["--bootstrap", 9, "--strata", "region"], "--strata: there is no column 'region'"),
        (["--commonality", "--bootstrap", 9], "--commonality does not go with --bootstrap"),
        (["--dominance", "--bootstrap", 9, "--alpha", 0.1], "--dominance does not go with --alpha"),
    ],
)
def test_flags_that_cannot_work(refusal, flags, message):
    assert message in refusal("relimp", *flags)
