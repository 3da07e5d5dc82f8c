"""--family and --measure."""

import io

import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from pycare import RelativeImportance
from pycare.cli import main
from r_reference.harness import read_input
from tests.commands import without_summary_notes
from tests.helpers import assert_close

D = read_input("models").assign(answer=lambda d: d.event.map({0: "no", 1: "yes"}))
BINOMIAL = sm.families.Binomial()
MODELS = [
    (["binomial", "--target", "answer", "--drop", ",".join(D.columns.drop(["a", "f", "answer"]))], "event", {"family": BINOMIAL}),
    (["binomial", "--formula", "answer ~ a + f + offset(c / 3)"], "event", {"family": BINOMIAL, "offset": D.c / 3}),
    (["binomial", "--formula", "cbind(hits, n - hits) ~ a + f", "--weights", "time"], "hits + I(n - hits)", {"family": sm.families.Binomial(), "var_weights": D.time}),
    (["poisson", "--formula", "visits ~ a + f + offset(log(time))"], "visits", {"family": sm.families.Poisson(), "exposure": D.time}),
    (["gamma", "--formula", "cost ~ a + f"], "cost", {"family": sm.families.Gamma(sm.families.links.Log())}),
]  # fmt: skip


@pytest.fixture
def relimp(tmp_path, capsys):
    D.to_csv(tmp_path / "d.csv", index=False)
    return lambda *flags: (main(["relimp", str(tmp_path / "d.csv"), *flags]), *capsys.readouterr())


@pytest.mark.parametrize(("flags", "response", "options"), MODELS)
def test_a_family_gives_the_shares_of_the_fit(relimp, flags, response, options):
    status, out, err = relimp("--family", *flags, "--format", "csv")
    assert (status, without_summary_notes(err)) == (0, "")
    expected = RelativeImportance.from_results(smf.glm(f"{response} ~ a + f", D, **options).fit())
    assert_close(pd.read_csv(io.StringIO(out))["lmg"], expected.fit().importance["lmg"])


@pytest.mark.parametrize("flags", [MODELS[0][0], MODELS[2][0]])
def test_r_agrees(needs_r, relimp, flags):
    needs_r("domir")
    status, out, _ = relimp("--family", *flags, "--check-r")
    assert status == 0, out


def test_a_mixed_model_from_the_flags(relimp):
    formula = "visits ~ a * b + (1 | site)"
    flags = "--family poisson --measure conditional_trigamma --no-hierarchy --format csv"
    status, out, _ = relimp("--formula", formula, *flags.split())
    model = RelativeImportance.from_formula(formula, D, family="poisson")
    expected = model.fit(measure="conditional_trigamma", hierarchy=False).importance["lmg"]
    assert status == 0
    assert_close(pd.read_csv(io.StringIO(out))["lmg"], expected, 1e-6)


def test_the_summary_names_the_measure_and_the_class(relimp):
    _, out, _ = relimp(
        "--family", "binomial", "--formula", "answer ~ a + f", "--measure", "nagelkerke"
    )
    assert "Nagelkerke" in out
    assert "'answer' is 'yes'" in out
    assert "Adj." in relimp("--formula", "y ~ a + f", "--measure", "adjusted")[1]


@pytest.mark.parametrize(
    ("family", "formula", "message"),
    [
        ("binomial", "visits ~ a + b", "must be from 0 to 1"),
        ("binomial", "f ~ a + b", "two classes"),
        ("binomial", "cbind(hits, 2 - hits) ~ a + b", "negative count"),
        ("poisson", "y ~ a + b", "must be 0 or more"),
        ("poisson", "answer ~ a + b", "one column of numbers"),
        ("gamma", "visits ~ a + b", "must be positive"),
    ],
)
def test_a_response_outside_the_family_is_refused(relimp, family, formula, message):
    status, _, err = relimp("--family", family, "--formula", formula)
    assert status == 2
    assert message in err
