"""What the QQ and Manhattan plots draw."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

from pycare import CAR, CAT, InputError
from pycare.fdr.plots import plot_qq
from tests.genomics import genotypes


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def results():
    X = genotypes(200, 6)
    return CAR(X["rs1"] + X["rs4"] + np.arange(200) % 3, X).fit(lambda_=0)


def test_qq_has_its_points_and_band(results, ax):
    results.plot_qq(ax)
    x, y = ax.lines[-1].get_data()
    assert_allclose(10**-x, np.arange(1, 7) / 7)
    assert_allclose(10**-y, np.sort(results.pvalues))
    band = ax.collections[0].get_paths()[0].vertices
    at_smallest = np.unique(band[np.isclose(band[:, 0], x[0]), 1])
    assert_allclose(10**-at_smallest, stats.beta(1, 6).ppf([0.975, 0.025]))


def test_many_points_are_thinned_but_not_the_smallest(ax):
    pvalues = stats.chi2(1).sf(1.2 * stats.chi2(1).ppf(np.linspace(0, 1, 200_001)))
    plot_qq(np.append(pvalues, np.nan), ax)
    assert ax.get_title("left") == "Inflation factor 1.200"
    y = ax.lines[-1].get_ydata()
    assert len(y) < 5000
    assert_allclose(10 ** -y[1:1000], np.sort(pvalues)[1:1000])


def test_manhattan_aligns_by_label_and_orders_naturally(results, ax):
    places = pd.DataFrame(
        {"chr": ["chrX", "chr10", "chr2", "chrM", "chr2", "chr10", "chr1"]},
        [f"rs{j}" for j in range(7)],
    ).assign(bp=[5, 900, 800, 1, 100, 200, 3])[::-1]
    results.plot_manhattan(places["chr"], places["bp"], ax)
    assert [label.get_text() for label in ax.get_xticklabels()][:2] == ["2", "10"]
    x, y = np.hstack([line.get_data() for line in ax.lines[:2]])
    assert_allclose(10 ** -y[np.argsort(x)], results.pvalues.iloc[[4, 2, 5, 1, 0, 3]])
    line = 10 ** -ax.lines[2].get_ydata()[0]
    assert line == pytest.approx(0.05 * len(results.select("bh").names) / 6)


def test_manhattan_names_what_has_no_place(results, ax):
    with pytest.raises(InputError, match="chromosomes has no value for 'rs0'"):
        results.plot_manhattan(pd.Series(1, results.scores.index[1:]), range(6), ax)
    with pytest.raises(InputError, match="positions must have a value for each of the 6"):
        results.plot_manhattan([1] * 6, range(5), ax)


def test_class_scores_have_both_plots():
    cat = CAT(np.arange(200) % 3, genotypes(200, 6)).fit()
    highest, (left, right) = -np.log10(cat.pvalues.min()), Figure().subplots(1, 2)
    for ax in (cat.plot_qq(left), cat.plot_manhattan([1] * 6, np.arange(6), right)):
        heights = np.concatenate([line.get_ydata() for line in ax.lines])
        assert np.isclose(heights, highest).any()
