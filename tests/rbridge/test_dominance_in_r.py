"""`compare` for dominance, commonality, the survey bootstrap and imputations."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from pycare import RelativeImportance, RSeed, booteval_relimp
from pycare.rbridge import compare, to_r
from r_reference.harness import read_input

F = "y ~ a + f + b"


@pytest.fixture
def d():
    return read_input("models")


def imputed(d, **options):
    frames = [d.assign(a=d["a"] + np.sin(k * np.arange(len(d)))) for k in (1, 2)]
    return RelativeImportance.from_imputations(frames, F, **options)


@pytest.mark.parametrize(
    "model",
    [
        lambda d: RelativeImportance.from_formula(f"{F} + c", d, always="c", weights="time"),
        lambda d: RelativeImportance.from_results(smf.logit("event ~ a + f + b", d).fit()),
        imputed,
    ],
)
def test_dominance_and_commonality(needs_r, d, model):
    needs_r("domir", "yhat")
    results = model(d).fit()
    for each in results.dominance(), results.commonality():
        report = compare(each)
        assert report.passed, report.summary()
        assert not report.unchecked


def test_reproducibility(needs_r, d):
    needs_r("domir", "dominanceanalysis")
    results = RelativeImportance.from_formula("y ~ z + f + b + c", d[:40], always="c").fit()
    dominance = results.bootstrap(12, rng=RSeed(1)).dominance()
    assert dominance.reproducibility.min(axis=None) < 1
    report = compare(dominance)
    assert (report.message, report.unchecked) == (None, [])
    stratified = results.bootstrap(5, strata="event", rng=1).dominance()
    assert compare(stratified).unchecked == ["reproducibility"]


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
def test_surveys_and_imputations(needs_r, d):
    needs_r("relaimpo", "survey", "mitools")
    design = {"clusters": np.arange(len(d)) % 41, "strata": "event", "rng": RSeed(3)}
    d.loc[5, "c"] = np.nan
    model = RelativeImportance.from_formula(f"{F} + c", d, weights="time", missing="drop")
    survey, pooled = model.fit().bootstrap(6, **design), imputed(d, weights="time").fit()
    for each in survey, pooled, pooled.bootstrap(6, **design):
        report = compare(each)
        assert report.passed, report.summary()
        assert not report.unchecked
        assert to_r(each).do_slot("R2")[0] == pytest.approx(each.rsquared, rel=1e-12)
    assert "lmg lower" in compare(booteval_relimp(survey, bty="t")).unchecked


def test_imputations_whose_factor_has_other_levels(needs_r, d):
    needs_r("domir")
    frames = [d, d.assign(f=d.f.replace("hi", "high"))]
    model = RelativeImportance.from_imputations(frames, "y ~ a * f")
    assert compare(model.fit()).message is None


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
def test_each_segment_draws_its_own_clusters(needs_r, d):
    needs_r("relaimpo", "survey")
    segments = RelativeImportance.from_formula("y ~ a + b", d).fit().by("event")
    assert compare(segments.bootstrap(3, clusters=d.index % 9, rng=RSeed(1))).message is None


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
def test_a_bootstrap_on_which_relaimpo_fails_is_refused_with_the_cause(needs_r, d):
    needs_r()
    results = RelativeImportance.from_formula("y ~ a * f", d).fit()
    assert "with fixed = TRUE" in compare(results.bootstrap(3, fixed=True, rng=RSeed(1))).message
