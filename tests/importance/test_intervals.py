"""Intervals for shares without a bootstrap."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from pycare import CAR, AssumptionWarning, InputError, LimitError, RelativeImportance
from pycare.cli import main
from pycare.importance.intervals import _samplings
from pycare.report.results import estimate_of
from tests.helpers import assert_close

F = "y ~ a + b + g"
ROOT = Path(__file__).parents[2]


@pytest.fixture
def d(rng):
    d = pd.DataFrame(rng.normal(size=(40, 3)) + rng.normal(size=(40, 1)), columns=[*"abc"])
    d = d.assign(g=np.resize([*"pqrs"], 40), w=rng.uniform(0.5, 2, 40), half=np.arange(40) // 20)
    return d.assign(y=d.a + d.b / 2 + rng.normal(size=40))


def fit(data, formula=F, metrics="lmg", **options):
    return RelativeImportance.from_formula(formula, data).fit(metrics, **options)


@pytest.mark.parametrize(
    ("formula", "always", "metrics"),
    [("y ~ c + a * b + g", None, "lmg"), ("y ~ a + b + c + g", "b", ["lmg", "last", "first"])],
)
def test_a_rows_influence_is_the_slope_of_the_shares_in_its_weight(d, formula, always, metrics):
    d = d.head(16)

    def estimate(weights):
        model = RelativeImportance.from_formula(formula, d, weights=weights, always=always)
        return estimate_of(model.fit(metrics))

    point, step = estimate(None), 1e-6
    slopes = [(estimate(1 + step * row).shares - point.shares) / step for row in np.eye(16)]
    for k, sampling in enumerate(_samplings(point.measure, point)):
        influence, columns = np.array(slopes)[:, k], len(point.schema.names)
        assert_close(sampling.raw, point.shares[k])
        assert_close(sampling.covariance, influence.T @ influence * 16 / (15 - columns), 1e-4)


def test_the_bias_is_what_adjusted_r_squared_removes(rng):
    X = rng.normal(size=(60, 13))
    model = RelativeImportance(X[:, 0] + rng.normal(size=60), X)
    raw, adjusted = model.fit(), model.fit(measure="adjusted")
    (sampling,) = _samplings(estimate_of(raw).measure, estimate_of(raw))
    assert_close(sampling.bias, (raw.importance - adjusted.importance)["lmg"])
    assert_close(raw.conf_int(), adjusted.conf_int())


@pytest.mark.parametrize("n", [5_000, 100_000])
def test_with_many_rows_one_column_gets_fishers_interval(rng, n):
    x = rng.normal(size=n)
    results = RelativeImportance(x + rng.normal(size=n), x[:, None]).fit()
    fisher = np.square(
        np.tanh(np.arctanh(results.rsquared**0.5) + stats.norm.interval(0.9, 0, n**-0.5))
    )
    assert_close(results.conf_int(0.1).iloc[0] - results.rsquared, fisher - results.rsquared, 0.05)


def test_exact_fits_and_exact_zeros_have_limits():
    X = np.tile([[1, 1], [1, -1], [-1, 1], [-1, -1]], (10, 1))
    limits = RelativeImportance(X[:, 0] + X.prod(axis=1), X).fit().conf_int().loc["lmg"]
    assert limits.loc["X2", "lower"] == 0 < limits.loc["X2", "upper"] < 0.2
    assert_close(RelativeImportance(X[:, 0], X[:, :1]).fit().conf_int(), [[1, 1]], 1e-6)


@pytest.mark.parametrize("setting", ["sampling weights", "normalised"])
def test_shares_and_differences_are_covered(setting):
    coverage = runpy.run_path(ROOT / "vignettes/experiments/share_coverage.py")["coverage"]
    rates = coverage(setting, repeats=30, population=30_000)
    assert rates[["shares mean", "differences mean"]].between(0.9, 0.995).all()


def test_the_manual_shows_the_coverage_that_was_measured():
    table = pd.read_csv(ROOT / "vignettes/experiments/share_coverage.csv")
    manual = (ROOT / "vignettes/error-rates.md").read_text("utf-8")
    for row in table.itertuples(index=False):
        assert "| {} | {:.1%} | {:.1%} | {:.1%} | {:.1%} |".format(*row) in manual


def test_they_are_shaped_as_the_bootstraps_which_warns_of_a_factor_of_noise(d):
    results = fit(d, metrics=["lmg", "last"])
    boot = results.bootstrap(50, rng=1)
    with pytest.warns(AssumptionWarning, match="'g' may be due to its number of columns"):
        assert results.conf_int(of="differences").index.equals(
            boot.conf_int(of="differences").index
        )
    ours, theirs = (
        each.drop(columns=["lower", "upper"])
        for each in (results.to_frame(conf_int=True), boot.to_frame())
    )
    pd.testing.assert_frame_equal(ours, theirs)


def test_one_option_shows_them_everywhere(d, tmp_path, capsys):
    results, options = fit(d), {"conf_int": True, "alpha": 0.2}
    limits = results.conf_int(0.2).loc["lmg"]
    assert f"{limits.loc['a', 'upper']:.4f}" in str(results.summary(**options))
    (bars,) = results.plot(**options).collections
    assert_close(bars.get_segments()[0][:, 0], limits.loc["a"])
    segments = results.by("half").to_frame(**options).set_index(["segment", "term"])
    assert_close(segments.loc[1, ["lower", "upper"]].loc[limits.index], fit(d[20:]).conf_int(0.2))
    d.to_csv(path := tmp_path / "d.csv", index=False)
    main(["relimp", str(path), "--formula", F, "--conf-int", "--alpha", "0.2", "--format", "csv"])
    assert f"{limits.loc['a', 'upper']:.10f}"[:8] in capsys.readouterr().out


def test_a_segment_with_too_few_rows_keeps_its_estimates(d):
    frame = fit(d, "y ~ a + b").by(np.arange(40) < 4).to_frame(conf_int=True).set_index("segment")
    assert frame.loc[True, "problem"].str.startswith("no intervals: too few rows").all()
    assert frame["lower"].isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        (lambda d: fit(d, "y ~ a + b", ["lmg", "pratt"]), "metric 'pratt'"),
        (lambda d: fit(d, "cbind(y, c) ~ a + b"), "R² of"),
        (lambda d: RelativeImportance.from_imputations([d, d], F).fit(), "imputed data"),
        (
            lambda d: RelativeImportance.from_results(smf.logit("half ~ a", d).fit()).fit(),
            "McFadden",
        ),
        (
            lambda d: RelativeImportance.from_results(
                smf.ols(F, d).fit(cov_type="cluster", cov_kwds={"groups": d.index // 2})
            ).fit(),
            "clusters",
        ),
        (lambda d: CAR(d.y, d[["a", "b"]]).fit(lambda_=0).by(d.half), "not CARResults"),
    ],
)
def test_what_they_do_not_cover_is_refused_by_name(d, results, cause):
    with pytest.raises(InputError, match=cause):
        results(d).summary(conf_int=True)


def test_the_limit_on_terms(rng):
    results = RelativeImportance(rng.normal(size=50), rng.normal(size=(50, 21))).fit("first")
    with pytest.raises(LimitError, match="limit is 20"):
        results.conf_int()
