"""Adjusted R², and the R² of several responses."""

import numpy as np
import patsy
import pytest
from statsmodels.regression.linear_model import WLS

from pycare import InputError, RelativeImportance
from pycare.games import shapley as exact
from pycare.resampling.schemes import RowBootstrap
from r_reference.independent import shapley
from tests.helpers import assert_close

RESPONSES = ["y", "z", "cost", "visits", "hits", "event"]


@pytest.mark.parametrize("measure", ["r2", "adjusted"])
@pytest.mark.parametrize("responses", [RESPONSES[:1], RESPONSES[:2]])
def test_weights_always_and_interactions(d, responses, measure, monkeypatch):
    monkeypatch.setattr(exact, "_MAX_INNER", 1)
    w, terms = d.n - 1.0, ["a", "f", "a:f", "b"]

    X, Y = patsy.dmatrix("a * f + b + c", d[w > 0]), d[w > 0][responses].to_numpy()

    def value(subset):
        columns = np.r_[tuple(map(X.design_info.slice, ["Intercept", "c", *subset]))]
        fits = [WLS(y, X[:, columns], weights=w[w > 0]).fit() for y in Y.T]
        each = [fit.rsquared_adj if measure == "adjusted" else fit.rsquared for fit in fits]
        return np.average(each, weights=[fit.centered_tss for fit in fits])

    formula = f"cbind({', '.join(responses)}) ~ a * f + b + c"
    results = RelativeImportance.from_formula(formula, d, weights=w, always="c").fit(
        measure=measure
    )
    expected = shapley(value, terms, {"a:f": ["a", "f"]})
    assert_close(results.importance["lmg"][terms], list(expected.values()))
    assert_close(
        [results.rsquared, results.rsquared_decomposed], [value(terms), value(terms) - value([])]
    )


def test_more_responses_than_columns_give_the_mean_weighted_by_variance(d):
    X, metrics = d[["a", "b", "c"]], ["lmg", "first", "last"]
    each = [RelativeImportance(d[y], X).fit(metrics).importance for y in RESPONSES]
    model = RelativeImportance(d[RESPONSES], X)
    expected = np.average(each, axis=0, weights=d[RESPONSES].var())
    assert_close(model.fit(metrics).importance, expected)
    assert_close(model.fit(method="sampled", rng=1).importance["lmg"], expected[:, 0], 0.01)
    assert "not scaled" in " ".join(str(model.fit().summary()).split())


@pytest.mark.parametrize(
    ("responses", "measure"), [("y", "adjusted"), (RESPONSES, "r2"), (RESPONSES, "adjusted")]
)
def test_a_resample_is_the_fit_of_its_rows(d, responses, measure):
    def results(rows):
        return RelativeImportance(rows[responses], rows[["a", "f", "b"]]).fit(measure=measure)

    (counts,) = RowBootstrap(len(d)).counts(np.random.default_rng(3), 3, 3)
    expected = [results(d.loc[d.index.repeat(row)]).importance["lmg"] for row in counts]
    assert_close(results(d).bootstrap(3, rng=3).bse["lmg"], np.std(expected, axis=0, ddof=1))


def test_noise_can_get_a_negative_adjusted_share_and_the_summary_allows_it(d):
    results = RelativeImportance(d.y, d[["a", "time", "n"]]).fit(measure="adjusted")
    assert results.importance["lmg"].min() < 0
    text = " ".join(str(results.bootstrap(100, rng=1).summary()).split())
    assert "Adj. R-squared" in text
    assert "cannot be negative" not in text


def test_refusals(d):
    X = d[["a", "b"]]
    one, several = RelativeImportance(d.y, X), RelativeImportance(d[RESPONSES], X)
    refused = {
        "number of rows": lambda: RelativeImportance.from_cov(d[["y", "a", "b"]].cov()).fit(measure="adjusted"),
        "too few rows": lambda: RelativeImportance(d.y[:3], X[:3]).fit(measure="adjusted"),
        "no measure 'mcfadden'": lambda: one.fit(measure="mcfadden"),
        "no metric 'pratt'": lambda: one.fit("pratt", measure="adjusted"),
        "no metric 'car'": lambda: several.fit("car"),
        "fixed=True": lambda: several.fit().bootstrap(fixed=True),
        "collinear": lambda: RelativeImportance(d[RESPONSES], X.assign(twice=2 * d.a)).fit(),
        "swapped": lambda: RelativeImportance(X, d.y),
    }  # fmt: skip
    for message, attempt in refused.items():
        with pytest.raises(InputError, match=message):
            attempt()


def test_normalising_never_reverses_the_ranks(d):
    noise = RelativeImportance(np.sin(np.arange(len(d))), d[["a", "b", "f"]])
    assert noise.fit(measure="adjusted").rsquared < 0
    with pytest.raises(InputError, match="negative sum"):
        noise.fit(measure="adjusted", normalize=True)
    weak = RelativeImportance(np.sin(np.arange(len(d))) + d.a / 5, d[["a", "b", "f"]])
    raw, scaled = (
        weak.fit(measure="adjusted", normalize=normalize).bootstrap(200, rng=1).replicates
        for normalize in (False, True)
    )
    assert (raw.sum(axis=1) < 0).any()
    assert_close(scaled.rank(axis=1), raw.rank(axis=1))
