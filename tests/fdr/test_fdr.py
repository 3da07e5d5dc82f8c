"""fdrtool where R's is wrong or silent. Its agreement with R is among the parity cases."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pycare import FdrWarning, InputError, dcor0, fdrtool, pcor0, qcor0
from r_reference.harness import read_input
from tests.helpers import assert_close


def two_sided(z):
    return 2 * stats.norm.sf(abs(z))


@pytest.mark.parametrize("unit", [1e-3, 1e-4, 1e-5, 1e-100, 1e6])
def test_units_do_not_matter(z, unit):
    fit = fdrtool(z * unit)
    assert fit.param["sd"] / unit == pytest.approx(1.17837, abs=1e-5)
    assert (fit.qval < 0.05).sum() == 73


def test_collapsed_qvalues_point_to_benjamini_hochberg():
    with pytest.warns(FdrWarning, match="Benjamini-Hochberg finds 6"):
        fit = fdrtool(read_input("qvalues-collapse")["t_19"])
    assert fit.eta0 == 1
    assert_close(fit.qval, np.ones(fit.nobs))


def test_few_statistics_are_doubted():
    with pytest.warns(FdrWarning, match="12 statistics are too few.*Benjamini-Hochberg"):
        assert fdrtool(read_input("few-pvalues"), statistic="pvalue").eta0 == pytest.approx(5 / 48)


@pytest.mark.filterwarnings("ignore::pycare.FdrWarning")
@pytest.mark.parametrize("n", [5, 10, 20])
def test_tiny_samples_fit_or_fail_clearly(n, rng):
    outcomes = set()
    for x in rng.normal(size=(60, n)):
        try:
            outcomes.add(bool(fdrtool(x).qval.between(0, 1).all()))
        except InputError as error:
            outcomes.add(str(error).startswith("no null can be fitted"))
    assert outcomes == {True}


@pytest.mark.parametrize(
    "spoil", [lambda z: z + 10, lambda z: np.append(z, np.zeros(2000)), lambda z: z[0]]
)
def test_no_null_can_be_fitted(z, spoil):
    with pytest.raises(InputError, match="no null can be fitted"):
        fdrtool(spoil(z))


@pytest.mark.parametrize("seed", range(5))
def test_all_signal_falls_back_to_benjamini_hochberg(seed):
    p = np.random.default_rng(seed).beta(0.1, 10, 1000)
    with pytest.warns(FdrWarning, match="set to 1"):
        fit = fdrtool(p, statistic="pvalue")
    assert_close(fit.qval, stats.false_discovery_control(p))
    assert fit.lfdr.between(0, 1).all()


@pytest.mark.parametrize(
    ("make", "statistic", "message"),
    [
        (lambda z: two_sided(z).round(2), "pvalue", "exactly zero"),
        (lambda z: z.round(1), "normal", "many ties"),
        (lambda z: np.append(z, np.zeros(300)), "normal", "point mass"),
        (lambda z: z / 1e5, "correlation", "at a bound"),
        (lambda z: np.zeros(300), "pvalue", "set to 1"),
        (lambda z: np.ones(300), "pvalue", "ties"),
        (lambda z: [0.03], "pvalue", "too few"),
    ],
)
def test_doubtful_input_warns_and_gives_finite_rates(z, make, statistic, message):
    with pytest.warns(FdrWarning) as caught:
        fit = fdrtool(make(z), statistic=statistic)
    assert any(message in str(warning.message) for warning in caught)
    assert message in " ".join(str(fit.summary()).split())
    assert np.isfinite(fit.to_frame()).all(axis=None)
    assert ((fit.qval > 0) | (fit.pval == 0)).all()


def test_extreme_statistics_keep_their_pvalues(z):
    fit = fdrtool(np.append(z, [12, 30, np.inf]))
    expected = two_sided(np.array([12, 30, np.inf]) / fit.param["sd"])
    np.testing.assert_allclose(fit.pval[-3:], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("x", "statistic", "message"),
    [
        ([], "normal", "empty"),
        ([0.1, 1.2], "correlation", "1.2 at 1"),
        ([-0.1], "pvalue", "p-value lies in"),
    ],
)
def test_bad_statistics(x, statistic, message):
    with pytest.raises(InputError, match=message):
        fdrtool(x, statistic=statistic)


def test_missing_statistics_are_named_or_keep_their_places():
    p = read_input("missing-pvalues").set_index("id")["p"]
    with pytest.raises(InputError, match="7, 100"):
        fdrtool(p, statistic="pvalue")
    fit = fdrtool(p, statistic="pvalue", missing="drop")
    assert fit.qval.index[fit.qval.isna()].tolist() == [7, 100]
    assert (fit.qval < 0.05).sum() == 21


def test_the_summary_shows_a_narrow_null():
    assert "sd = 0.5859" in str(fdrtool(read_input("narrow-null")["z"]).summary())


@pytest.mark.parametrize("kappa", [2e4, 3e5, 1.4e6])
def test_the_density_keeps_its_digits_at_large_kappa(kappa):
    with mpmath.workdps(30):
        assert_close(dcor0(0, kappa), float(1 / mpmath.beta(0.5, (kappa - 1) / 2)), 1e-14)


def test_rounding_does_not_move_a_large_kappa(z, rng):
    jittered = np.asarray(z) / 1000 * (1 + 1e-14 * rng.normal(size=(5, len(z))))
    kappas = [fdrtool(r, statistic="correlation").param["kappa"] for r in jittered]
    assert np.ptp(kappas) < 1e-6 * kappas[0]


def test_the_null_of_a_correlation():
    r = pd.Series([-0.5, 0.1], ["a", "b"])
    assert_close(dcor0(r, 9), stats.beta(4, 4, -1, 2).pdf(r))
    pd.testing.assert_series_equal(qcor0(pcor0(r, 9), 9), r)
    tail = mpmath.log(mpmath.betainc(999.5, 0.5, 0, 1 - 0.9**2, regularized=True) / 2)
    assert pcor0(0.9, 2000, lower_tail=False, log_p=True) == pytest.approx(float(tail), rel=1e-12)
