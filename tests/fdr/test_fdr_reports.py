"""The fallback's local fdr, the first cut-off, and the numbers in the summary and the plot."""

import numpy as np
import pytest
from scipy import stats

from pycare import FdrWarning, fdrtool
from tests.helpers import assert_close
from tests.reading import assert_printed, drawn, facts, table


def grenander(p):
    """The slope of the least concave majorant to the left of each sorted p, as a min of maxima."""
    x, cdf = np.append(0, p), np.arange(len(p) + 1) / len(p)
    # The slopes from each point before the i-th to each point from it on.
    chords = ((cdf[i:, None] - cdf[:i]) / (x[i:, None] - x[:i]) for i in range(1, len(x)))
    return np.array([slopes.max(axis=0).min() for slopes in chords])


def test_the_fallbacks_local_fdr_is_one_over_grenanders_density():
    p = np.random.default_rng(0).beta(0.1, 10, 250)
    with pytest.warns(FdrWarning, match="set to 1"):
        fit = fdrtool(p, statistic="pvalue")
    expected = np.minimum(1 / grenander(np.sort(p)), 1)
    np.testing.assert_allclose(fit.lfdr.iloc[np.argsort(p)], expected, rtol=1e-9)


def test_without_signal_the_cutoff_is_the_99th_percentile():
    # On this grid no level has fewer p-values above it than the null expects, so eta0 starts at 1.
    p = np.arange(1, 1001) / 1000
    assert_close(fdrtool(p, statistic="pvalue").param["cutoff"], np.quantile(p, 0.01))


@pytest.mark.parametrize("statistic", ["normal", "pvalue"])
def test_the_summary_counts_discoveries_and_leads_with_the_strongest(z, statistic):
    fit = fdrtool(z if statistic == "normal" else 2 * stats.norm.sf(abs(z)), statistic=statistic)
    shown, strongest = facts(fit.summary()), np.argsort(-abs(z))[:10]
    assert int(shown["q < 0.05"]) == (fit.qval < 0.05).sum()
    assert int(shown["Local fdr < 0.2"]) == (fit.lfdr < 0.2).sum()
    assert_printed(shown["eta0"].split()[0], fit.eta0, decimals=4)
    assert_printed(table(fit.summary()), fit.to_frame().iloc[strongest], digits=3)


def test_the_plot_splits_the_histogram_into_its_null_and_alternative_parts(z):
    fit = fdrtool(z)
    ax = fit.plot()
    grid, null = drawn(ax, "null part").get_data()
    assert_close(null, fit.eta0 * stats.halfnorm.pdf(grid, scale=fit.param["sd"]))
    heights, edges, _ = drawn(ax, "alternative part").get_data()
    assert_close(heights @ np.diff(edges), 1 - fit.lfdr.mean())

    below = ax.figure.axes[1]
    for label, rates in {"local fdr": fit.lfdr, "q-value": fit.qval}.items():
        sizes, values = drawn(below, label).get_data()
        assert_close(values, rates.set_axis(abs(z))[sizes])
