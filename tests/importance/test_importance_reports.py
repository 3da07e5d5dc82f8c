"""The errors of sampled lmg, and the numbers in the summaries and plots of the shares."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pycare import RelativeImportance, boot_relimp, booteval_relimp
from pycare.importance.summary import rank_ranges
from r_reference.independent import by_orderings, rsquared
from tests.helpers import assert_close, problem
from tests.reading import assert_printed, bars, facts, prose, table


@pytest.fixture
def boot(X, y):
    """With 99 replicates, the limits of an 80% interval are the 10th and the 90th."""
    return RelativeImportance(y, X).fit(["lmg", "last"]).bootstrap(99, rng=1)


def test_the_sampled_bound_is_the_95_percent_point_of_the_errors_norm(rng):
    fit = RelativeImportance(*problem(1, 50, 3)).fit(method="sampled", tolerance=0.01, rng=1)
    # The three errors sum to 0, so their variances settle their covariances too.
    first, second, third = fit.bse**2
    between = (third - first - second) / 2
    errors = rng.multivariate_normal([0, 0], [[first, between], [between, second]], 200_000)
    norms = np.sqrt((errors**2).sum(axis=1) + errors.sum(axis=1) ** 2)
    (bound,) = re.findall(r"is below (0\.\d+)", prose(fit.summary()))
    assert np.mean(norms < float(bound)) == pytest.approx(0.95, abs=0.005)


def test_normalising_divides_the_standard_errors_as_it_does_the_shares(X, y):
    model = RelativeImportance(y, X, always=["Catholic"])
    raw, normalised = (
        model.fit(method="sampled", tolerance=0.01, normalize=flag, rng=1) for flag in (False, True)
    )
    decomposed = rsquared(X, y) - rsquared(X[["Catholic"]], y)
    assert raw.bse.min() > 1e-6
    assert_close(normalised.bse, raw.bse / decomposed)
    shown = facts(raw.summary())
    assert_printed(shown["R-squared"], rsquared(X, y), decimals=4)
    assert_printed(shown["R-squared decomposed"], decomposed, decimals=4)


def test_each_bar_has_its_terms_share(X, y):
    expected = by_orderings(dict(X.items()), y)
    shown = bars(RelativeImportance(y, X).fit().plot())
    assert shown.index.tolist() == sorted(expected, key=expected.get, reverse=True)
    assert_close(shown, [expected[term] for term in shown.index])


def test_the_bootstraps_summary_and_frame(boot):
    for position, metric in enumerate(["lmg", "last"]):
        shown = table(boot.summary(alpha=0.2), position)
        replicates = boot.replicates[metric][shown.index]
        assert_printed(shown["std err"], replicates.std(), decimals=4)
        assert_printed(shown[["lower", "upper"]].T, np.sort(replicates, 0)[[9, 89]], decimals=4)
    assert set(boot.to_frame(alpha=0.2)["level"]) == {0.8}


def test_the_whiskers_are_the_intervals(boot):
    ax = boot.plot(alpha=0.2, metric="last")
    whiskers = np.array(ax.collections[0].get_segments())[:, :, 0]
    replicates = boot.replicates["last"][bars(ax).index]
    assert_close(whiskers.T, np.sort(replicates, 0)[[9, 89]])


def test_a_star_marks_a_difference_on_either_side_of_zero(swiss):
    reordered = swiss[["Fertility", "Examination", "Agriculture", "Education"]]
    evaluated = booteval_relimp(boot_relimp(reordered, b=99, rng=1), level=0.8)
    shown = table(evaluated.summary(), 1)
    above, below = shown["lower"].astype(float) > 0, shown["upper"].astype(float) < 0
    assert above.any()
    assert below.any()
    assert (shown[""] == "*").tolist() == (above | below).tolist()


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
def test_the_jackknife_of_bca_keeps_the_weights():
    (y, X), w = problem(1, 120, 2), np.arange(120) % 5 + 0.5
    boot = RelativeImportance(y, X, weights=w).fit("first").bootstrap(100, rng=1)
    samples = (np.delete(np.arange(120), row) for row in range(120))
    left_out = np.array([rsquared(X[rows, 0], y[rows], w[rows]) for rows in samples])
    influence, replicates = left_out.mean() - left_out, np.sort(boot.replicates.iloc[:, 0])
    acceleration = (influence**3).sum() / 6 / (influence**2).sum() ** 1.5
    bias = stats.norm.ppf((replicates < rsquared(X[:, 0], y, w)).mean())
    z = bias + stats.norm.ppf([0.1, 0.9])
    positions = stats.norm.ppf(np.arange(1, 101) / 101)
    expected = np.interp(bias + z / (1 - acceleration * z), positions, replicates)
    assert_close(boot.conf_int(0.2, method="bca").iloc[0], expected)


def test_limits_of_ranks_are_rounded_outwards():
    limits = pd.DataFrame({"lower": [5, 1.5, 2 - 1e-15, 1], "upper": [7.97, 2.03, 3 + 1e-15, 1]})
    assert rank_ranges(limits) == ["5 to 8", "1 to 3", "2 to 3", "1"]


def test_a_bootstrap_says_what_it_drew(X, y):
    results = RelativeImportance(y, X).fit()
    for unit, boot in {
        "rows": results.bootstrap(99, rng=1),
        "clusters": results.bootstrap(99, clusters=np.arange(47) % 40, rng=1),
        "residuals": boot_relimp(y, X, b=99, fixed=True, rng=1),
    }.items():
        assert facts(boot.summary())["Drawn from"] == f"the {unit}"
