"""The bootstrap of clusters within strata."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from pycare import InputError, RelativeImportance, ResamplingWarning, RSeed
from pycare.resampling.schemes import Clusters
from tests.helpers import assert_close

F = "y ~ a + b"
ROOT = Path(__file__).parents[2]


@pytest.fixture
def d(rng):
    school = rng.permutation(np.arange(150) % 45)
    a, b, e = rng.normal(size=(3, 150)) + rng.normal(size=(3, 45))[:, school]
    columns = {"y": a + b / 2 + e, "a": a, "b": b, "school": school, "region": school % 3}
    return pd.DataFrame(columns, index=rng.permutation(150) + 7).astype({"school": str})


def replicates(model, **design):
    return model.fit().bootstrap(6, rng=1, **design).replicates


def resamples(d, strata=None):
    scheme = Clusters.of(len(d), d["school"].to_numpy(), strata)
    return next(scheme.counts(np.random.default_rng(1), 6, 6))


@pytest.mark.parametrize("stream", [np.random.default_rng(1), RSeed(1).stream()])
def test_whole_clusters_are_drawn_evenly_within_their_strata(stream):
    clusters, strata = np.array([*"abacbaab"]), np.array([*"xxyxyxyx"])
    counts = np.vstack([*Clusters.of(8, clusters, strata).counts(stream, 3000, 700)])
    assert (counts[:, [0, 1, 2]] == counts[:, [5, 7, 6]]).all()
    assert (counts[:, [0, 1, 3]].sum(axis=1) == 3).all()
    assert (counts[:, [2, 4]].sum(axis=1) == 2).all()
    assert_close(counts.mean(axis=0), np.ones(8), 0.05)
    assert abs(np.corrcoef(counts[:, 0], counts[:, 2])[0, 1]) < 0.06


@pytest.mark.parametrize("stream", [lambda: np.random.default_rng(1), RSeed(1).stream])
def test_the_batches_do_not_change_the_draws(d, stream):
    scheme = Clusters.of(150, d["school"].to_numpy(), d["region"].to_numpy())
    np.testing.assert_array_equal(*(np.vstack([*scheme.counts(stream(), 9, b)]) for b in (2, 9)))


@pytest.mark.parametrize(
    "model",
    [
        lambda d: RelativeImportance.from_formula("y ~ a * b + C(region)", d),
        lambda d: RelativeImportance.from_formula("y ~ a + b + region", d, always="b"),
        lambda d: RelativeImportance.from_formula("cbind(y, b) ~ a + region", d),
        lambda d: RelativeImportance.from_results(smf.logit("I((y > 0) * 1) ~ a + b", d).fit()),
    ],
)
def test_a_replicate_is_the_fit_of_the_clusters_drawn(d, model):
    rows = [np.arange(150).repeat(counts) for counts in resamples(d, d["region"].to_numpy())]
    expected = [model(d.iloc[each]).fit().importance["lmg"] for each in rows[::5]]
    assert_close(replicates(model(d), clusters="school", strata="region")[::5], expected, 1e-8)


def test_a_mixed_fit_draws_its_groups_and_a_group_drawn_twice_is_two(d):
    def model(data):
        return RelativeImportance.from_formula(f"{F} + (1 | school)", data)

    counts, boot = resamples(d)[0], model(d).fit().bootstrap(6, rng=1)
    copies = [d[counts > k].assign(school=lambda x, k=k: x["school"] + "+" * k) for k in range(5)]
    expected = model(pd.concat(copies, ignore_index=True)).fit().importance["lmg"]
    assert_close(boot.replicates.iloc[0], expected, 1e-7)
    assert boot.dominance().reproducibility.shape == (1, 3)


@pytest.mark.parametrize("model", [smf.ols, smf.glm])
def test_a_cluster_robust_fit_brings_its_clusters(d, model):
    fit = model(F, d).fit(cov_type="cluster", cov_kwds={"groups": d["school"].astype(int)})
    for strata in None, "region":
        expected = replicates(
            RelativeImportance.from_formula(F, d), clusters="school", strata=strata
        )
        assert_close(replicates(RelativeImportance.from_results(fit), strata=strata), expected)


def test_two_way_clusters_must_be_settled_by_the_user(d):
    both = d[["school", "region"]].astype(int).to_numpy()
    fit = smf.ols(F, d).fit(cov_type="cluster", cov_kwds={"groups": both})
    model = RelativeImportance.from_results(fit)
    with pytest.raises(InputError, match="pass clusters="):
        replicates(model, strata="region")
    expected = replicates(RelativeImportance.from_formula(F, d), clusters="school")
    assert_close(replicates(model, clusters="school"), expected)


@pytest.mark.parametrize(
    "model",
    [
        lambda d: RelativeImportance.from_formula(F, d, missing="drop"),
        lambda d: RelativeImportance(d["y"], d[["a", "b"]], missing="drop"),
        lambda d: RelativeImportance.from_results(smf.ols(F, d).fit()),
        lambda d: RelativeImportance.from_results(
            sm.OLS(d["y"], sm.add_constant(d[["a", "b"]]), missing="drop").fit()
        ),
    ],
)
def test_labels_lose_the_rows_that_the_model_lost(d, model):
    d.loc[d.index[[3, 20]], ["a", "school"]] = np.nan
    school = d["school"]
    expected = replicates(model(d.dropna()), clusters=school.dropna())
    for labels in school, school.to_list(), school.dropna(), school.astype("category"):
        assert_close(replicates(model(d), clusters=labels), expected)
    with pytest.raises(InputError, match="not aligned"):
        replicates(model(d), clusters=school.sort_index())


def test_labels_are_repeated_with_the_frequencies(d):
    counts = np.arange(150) % 3
    model = RelativeImportance.from_results(smf.glm(F, d, freq_weights=counts).fit())
    written_out = RelativeImportance.from_formula(F, d.iloc[np.arange(150).repeat(counts)])
    assert_close(replicates(model, strata="region"), replicates(written_out, strata="region"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": "schol"}, "did you mean 'school'"),
        ({"clusters": [1, 2]}, "clusters has 2 rows but the data have 150"),
        ({"strata": np.ones((150, 2, 1))}, "strata must have a value for each row"),
        ({"clusters": [None, *range(149)]}, "no label in row"),
        ({"clusters": np.ones(150)}, "one cluster"),
        ({"clusters": "region", "strata": "region"}, "stratum .* has only one cluster"),
        ({"strata": ["lone", *"x" * 149]}, "stratum 'lone' has only one row"),
        ({"clusters": "school", "fixed": True}, "fixed=True"),
    ],
)
def test_bad_designs_are_refused(d, options, message):
    with pytest.raises(InputError, match=message):
        replicates(RelativeImportance.from_formula(F, d), **options)


def test_too_many_resamples_are_refused_at_once(d):
    with pytest.raises(InputError, match="limit is 10,000,000"):
        RelativeImportance.from_formula(F, d).fit().bootstrap(10**9, clusters="school")


def test_a_name_needs_a_formula_and_bca_needs_rows(d):
    results = RelativeImportance(d["y"], d[["a", "b"]]).fit()
    with pytest.raises(InputError, match="formula"):
        results.bootstrap(clusters="school")
    with pytest.raises(InputError, match="BCa"):
        results.bootstrap(200, clusters=d["school"]).remove_data().conf_int(method="bca")


def test_pairs_of_clusters_warn_and_t_limits_double_their_variance(d):
    results, rows = RelativeImportance.from_formula(F, d).fit(), np.arange(150)
    boot = results.bootstrap(100, strata=rows // 2, rng=1)
    half = stats.t.ppf(0.975, 75) * np.sqrt(2 * boot.replicates.var().to_numpy())
    assert_close(boot.conf_int(method="t"), boot.importance.to_numpy() + np.outer(half, [-1, 1]))
    with pytest.warns(ResamplingWarning, match="only 150 rows in 75 strata"):
        assert "too narrow" in " ".join(str(boot.summary()).split())
    assert "too narrow" not in " ".join(str(boot.summary(method="t")).split())
    with pytest.warns(ResamplingWarning, match="only 12 clusters,"):
        results.bootstrap(10, clusters=rows % 12)


def test_clusters_cover_where_rows_do_not():
    experiment = runpy.run_path(ROOT / "vignettes/experiments/cluster_coverage.py")
    coverage = experiment["coverage"](50, 1, repeats=12)
    assert coverage["rows"] < 0.65
    assert coverage[["percentile", "t"]].min() > 0.87


def test_the_manual_shows_the_coverage_that_was_measured():
    table = pd.read_csv(ROOT / "vignettes/experiments/cluster_coverage.csv")
    manual = (ROOT / "vignettes/methods-importance.md").read_text("utf-8")
    for row in table.itertuples(index=False):
        assert "| {} | {} | {:.1%} | {:.1%} | {:.1%} |".format(*row) in manual


def test_a_series_finds_the_rows_of_a_fit_to_a_subset(d):
    chosen = d["a"] > -2
    model = RelativeImportance.from_results(smf.ols(F, d, subset=chosen).fit())
    gaps = RelativeImportance.from_formula(F, d.assign(a=d["a"].where(chosen)), missing="drop")
    expected = replicates(gaps, clusters="school")
    assert_close(replicates(model, clusters=d["school"]), expected)
    with pytest.raises(InputError, match="has 100 rows"):
        replicates(model, clusters=d["school"][:100])


def test_labels_for_the_complete_rows_of_a_fit_with_frequencies(d):
    d["times"], d.loc[d.index[[3, 40]], "a"] = np.arange(150) % 3, np.nan
    model = RelativeImportance.from_results(smf.glm(F, d, freq_weights=d.times).fit())
    of_complete_rows = replicates(model, clusters=d.dropna().school.to_numpy())
    assert_close(of_complete_rows, replicates(model, clusters=d.school.where(d.a.notna())))


def test_a_subset_draws_the_clusters_that_it_lost_and_not_the_strata():
    clusters, strata = np.array([*"abccaddefg"]), np.array([*"xxyyxxxyzz"])
    scheme = Clusters.of(4, clusters, strata)
    counts = np.vstack([*scheme.counts(np.random.default_rng(1), 4000, 4000)])
    assert (scheme.strata.sizes.tolist(), scheme.strata.n_clusters) == ([3, 2], 3)
    assert_close(counts.mean(axis=0), np.ones(4), 0.05)
    assert_close(counts.var(axis=0), [2 / 3, 2 / 3, 1 / 2, 1 / 2], 0.06)
    assert Clusters.of(4, clusters, strata).strata.df == 2


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
def test_a_segment_and_dropped_rows_are_the_whole_design_with_weights_of_zero(d):
    # Each stratum is two schools, and the subset has only one of many of them.
    d = d.assign(pair=d["school"].astype(int).clip(upper=43) // 2)
    d["inside"] = (d["school"].astype(int) % 2 == 0) | (d["school"].astype(int) > 30)
    d = d.sort_values("inside", ascending=False, kind="stable")
    design = {"clusters": "school", "strata": "pair"}
    zeros = RelativeImportance.from_formula(F, d, weights=d["inside"] * 1.0).fit()
    expected = zeros.bootstrap(20, rng=1, **design).bse
    gaps = RelativeImportance.from_formula(F, d.assign(a=d["a"].where(d["inside"])), missing="drop")
    segments = RelativeImportance.from_formula(F, d).fit().by("inside")
    for subset in gaps.fit(), segments[True]:
        boot = subset.bootstrap(20, rng=1, **design)
        assert_close(boot.bse, expected)
        assert "design of the whole sample" in str(boot.summary(method="t"))


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
@pytest.mark.parametrize("own", ["clusters", "frequencies"])
def test_a_segment_keeps_the_design_that_the_fit_brought(d, own):
    d["half"], times = d["school"].astype(int) < 25, np.arange(150) % 3
    if own == "clusters":
        fit = smf.ols(F, d).fit(cov_type="cluster", cov_kwds={"groups": d["school"].astype(int)})
        written_out, design = d, {"clusters": "school"}
    else:
        fit = smf.glm(F, d, freq_weights=times).fit()
        written_out, design = d.iloc[np.arange(150).repeat(times)], {}
    ours = RelativeImportance.from_results(fit).fit().by("half")[True]
    expected = RelativeImportance.from_formula(F, written_out).fit().by("half")[True]
    assert_close(
        ours.bootstrap(6, rng=1, strata="region").replicates,
        expected.bootstrap(6, rng=1, strata="region", **design).replicates,
    )


def test_a_subset_that_lost_no_cluster_draws_as_its_own_rows_do(d):
    gaps = d.assign(a=d["a"].where(d.duplicated("school")))
    boots = (
        RelativeImportance.from_formula(F, data, missing="drop")
        .fit()
        .bootstrap(6, rng=RSeed(1), clusters="school", strata="region")
        for data in (gaps, gaps.dropna())
    )
    assert_close(*(boot.replicates for boot in boots))
