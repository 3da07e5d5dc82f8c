"""Shares pooled over imputed data sets."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pycare import (
    AssumptionWarning,
    InputError,
    RelativeImportance,
    RSeed,
    calc_relimp,
    mianalyze_relimp,
)
from tests.helpers import assert_close

F = "y ~ a + b + c"


@pytest.fixture
def frames(factors, rng):
    unknown = np.arange(60) % 3 == 0
    return [factors.assign(a=factors["a"] + unknown * rng.normal(0, 2, 60)) for _ in range(3)]


@pytest.mark.parametrize(
    "options", [{"type": ["pmvd", "genizi", "car"], "rela": True}, {"always": "b"}]
)
def test_every_estimate_is_a_mean(frames, options):
    options = options | {"weights": np.arange(60) % 4 + 1}
    pooled = mianalyze_relimp(frames, formula=F, no_CI=True, **options)
    each = [calc_relimp(F, frame, **options) for frame in frames]
    fields = ["importance", "R2", "R2_decomp", "var_y", *["ave_coeffs"] * ("always" in options)]
    for field in fields:
        assert_close(getattr(pooled, field), np.mean([getattr(r, field) for r in each], axis=0))


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
@pytest.mark.parametrize(
    ("formula", "family"), [("event ~ a + c", "binomial"), ("y ~ a + c + (1 | site)", "gaussian")]
)
def test_other_families_and_mixed_models_are_pooled_too(d, formula, family):
    frames, stream = [d, d.assign(a=d.a + d.b)], np.random.default_rng(1)
    pooled = RelativeImportance.from_imputations(frames, formula, family=family).fit()
    each = [RelativeImportance.from_formula(formula, one, family=family).fit() for one in frames]
    assert_close(pooled.importance, np.mean([one.importance for one in each], axis=0))
    clusters = d.site if family == "gaussian" else range(len(d))
    expected = pd.concat(one.bootstrap(3, clusters=clusters, rng=stream).replicates for one in each)
    assert_close(pooled.bootstrap(3, rng=1).replicates, expected)


def test_the_summary_shows_no_dispersion_that_is_only_one_data_sets(d):
    def summary(*frames):
        model = RelativeImportance.from_imputations(
            frames, "visits ~ a", family="negative_binomial"
        )
        return str(model.fit().summary())

    assert "Dispersion" in summary(d, d)
    assert "Dispersion" not in summary(d, d.assign(a=d.b))


def test_a_segment_whose_levels_differ_between_the_data_sets_is_not_averaged(factors):
    first_half = np.arange(60) < 30
    frames = [factors, factors.assign(g=factors.g.mask(first_half & (factors.g == "r"), "q"))]
    with pytest.warns(AssumptionWarning, match="data set 2: .*their levels"):
        segments = RelativeImportance.from_imputations(frames, "y ~ a + g").fit().by(first_half)
    assert list(segments.problems) == [True]


def test_dominance_and_commonality_transform_the_mean_table(frames):
    pooled = RelativeImportance.from_imputations(frames, F).fit(measure="adjusted").remove_data()
    each = [RelativeImportance.from_formula(F, frame).fit(measure="adjusted") for frame in frames]
    for part in lambda r: r.dominance().conditional, lambda r: r.commonality().coefficients:
        assert_close(part(pooled), np.mean(list(map(part, each)), axis=0))


def test_the_data_sets_may_have_any_kind_of_index(frames):
    indexes = [
        range(60),
        pd.Index(range(60), dtype="Int64"),
        pd.MultiIndex.from_product([[1], range(60)]),
    ]
    relabelled = [frame.set_axis(index) for frame, index in zip(frames, indexes, strict=True)]
    fits = (RelativeImportance.from_imputations(sets, F).fit() for sets in (frames, relabelled))
    assert_close(*(fit.importance for fit in fits))


def test_rubins_rules_with_a_factor_and_an_interaction(frames):
    formula, stream = "y ~ a * b + h", RSeed(1).stream()
    boot = RelativeImportance.from_imputations(frames, formula).fit().bootstrap(30, rng=RSeed(1))
    each = [
        calc_relimp(formula, frame).bootstrap(30, clusters=range(60), rng=stream)
        for frame in frames
    ]
    within = np.mean([b.replicates.var() * 60 / 59 for b in each], axis=0)
    shares = np.array([b.importance["lmg"] for b in each])
    between = shares.var(axis=0, ddof=1) * 4 / 3
    df, total = 2 * (1 + within / between) ** 2, within + between
    expected = stats.t.interval(0.9, df, shares.mean(axis=0), np.sqrt(total))
    assert_close(boot.conf_int(0.1).T, expected)
    assert (boot.n_resamples, len(boot.replicates), boot.n_singular) == (30, 90, 0)


def test_data_sets_that_agree_give_normal_limits(factors):
    boot = RelativeImportance.from_imputations([factors] * 2, F).fit().bootstrap(30, rng=1)
    expected = stats.norm.interval(0.95, boot.importance["lmg"], boot.bse["lmg"])
    assert_close(boot.conf_int().T, expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f[0], "at least two"),
        (lambda f: f[:1], "at least two"),
        (lambda f: [f[0], 3], "at least two"),
        (lambda f: [f[0], f[1][1:]], "data set 2: it has 59 rows"),
        (lambda f: [f[0].set_axis(range(1, 61)), f[1], f[2][::-1]], "3 has the rows of data set 2"),
        (lambda f: [f[0], f[1].iloc[:, ::-1]], "data set 2: its variables"),
        (lambda f: [*f, f[0].assign(b=f[0]["b"].shift())], "data set 4: .*'b'"),
    ],
)
def test_bad_data_sets_are_refused(frames, spoil, message):
    with pytest.raises(InputError, match=message):
        RelativeImportance.from_imputations(spoil(frames), "y ~ .")


def test_signs_are_those_of_the_mean_coefficients(factors):
    frames = [factors.assign(y=factors["y"] + slope * factors["c"]) for slope in (20, -30, -30)]
    assert RelativeImportance.from_formula(F, frames[0]).fit().signs["c"] == 1
    assert RelativeImportance.from_imputations(frames, F).fit().signs["c"] == -1
