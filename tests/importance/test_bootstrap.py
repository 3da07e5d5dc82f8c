"""The bootstrap of the shares, beyond what the parity cases hold."""

import numpy as np
import pytest
from scipy import stats

import pycare
from pycare import InputError, RelativeImportance, RSeed, boot_relimp, booteval_relimp, calc_relimp
from tests.helpers import assert_close, assert_same_table, problem


def r_indices(seed, n, b):
    return RSeed(seed).stream().integers(n, size=(n, b)).T


@pytest.mark.parametrize("products", [10**6, 0])
def test_a_replicate_is_the_analysis_of_its_resample(factors, products, monkeypatch):
    monkeypatch.setattr("pycare.resampling.covariances._MAX_PRODUCTS", products)
    formula, options = "y ~ a*b + c + f", {"always": ["a", "b"], "type": ["lmg", "pmvd"]}
    boot = boot_relimp(formula, factors, b=5, rng=RSeed(2), **options)
    samples = (factors.iloc[rows].reset_index() for rows in r_indices(2, 60, 5))
    expected = [calc_relimp(formula, d, **options).importance.T.stack() for d in samples]
    assert_close(boot.replicates, expected)
    assert_close(boot.bse.T.stack(), np.std(expected, axis=0, ddof=1))


def test_fixed_regressors_with_weights_resample_scaled_residuals(X, y):
    w = np.arange(47) % 4 + 1.0
    fit = pycare.CAR(y, X, weights=w).fit(lambda_=0).select("top", k=5).refit()
    scaled = (fit.resid * w**0.5).to_numpy()
    responses = [fit.fittedvalues + scaled[rows] / w**0.5 for rows in r_indices(3, 47, 4)]
    boot = boot_relimp(y, X, weights=w, b=4, fixed=True, rng=RSeed(3))
    assert_close(boot.replicates, [calc_relimp(each, X, weights=w).lmg for each in responses])


def test_singular_resamples_are_dropped_and_counted(swiss):
    rare = swiss.assign(rare=np.arange(47) < 2)
    expected = int((r_indices(1, 47, 200).min(axis=1) >= 2).sum())
    with pytest.warns(pycare.ResamplingWarning, match=f"{expected} of 200 resamples were singular"):
        boot = boot_relimp(rare, b=200, rng=RSeed(1))
    assert (boot.n_resamples, boot.n_singular, len(boot.replicates)) == (
        200,
        expected,
        200 - expected,
    )
    assert f"{expected} singular" in str(boot.summary())


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
def test_bca_with_few_resamples_takes_the_jackknife():
    y, X = problem(1, 120, 3)
    boot = RelativeImportance(y, X).fit().bootstrap(100, rng=1)
    left_out = np.array(
        [calc_relimp(np.delete(y, i), np.delete(X, i, 0)).lmg.iloc[0] for i in range(120)]
    )
    influence, t = left_out.mean() - left_out, boot.replicates.iloc[:, 0]
    a = (influence**3).sum() / 6 / (influence**2).sum() ** 1.5
    bias = stats.norm.ppf((t < boot.importance.iloc[0, 0]).mean())
    zs = bias + stats.norm.ppf([0.1, 0.9])
    expected = np.interp(
        bias + zs / (1 - a * zs), stats.norm.ppf(np.arange(1, 101) / 101), np.sort(t)
    )
    assert_close(boot.conf_int(0.2, method="bca").iloc[0], expected)
    assert_same_table(
        boot.remove_data().conf_int(0.2, method="bca"), boot.conf_int(0.2, method="bca")
    )
    assert "jackknife" in str(boot.summary(method="bca"))


def test_the_evaluation_keeps_the_estimates_average_coefficients(factors):
    evaluated = booteval_relimp(boot_relimp("y ~ a*b", factors, b=50, rng=1))
    assert_same_table(evaluated.ave_coeffs, calc_relimp("y ~ a*b", factors).ave_coeffs)


def test_frames_of_shares_ranks_and_differences(swiss):
    boot = boot_relimp(swiss, b=99, rng=1, type=["lmg", "last"])
    evaluated = booteval_relimp(boot, level=[0.8, 0.9], typesel="last")
    frame = evaluated.to_frame()
    assert frame.columns.tolist() == ["metric", "term", "level", "estimate", "lower", "upper"]
    assert frame["level"].tolist() == [0.8, 0.9] * 5
    # With 99 replicates the limits are order statistics.
    difference = boot.replicates["last", "Agriculture"] - boot.replicates["last", "Examination"]
    assert_close(evaluated.diff_intervals.iloc[0][["lower", "upper"]], np.sort(difference)[[9, 89]])
    ranks = boot.replicates["last"].rank(axis=1, ascending=False)["Agriculture"]
    assert_close(evaluated.rank_intervals.iloc[0][["lower", "upper"]], np.sort(ranks)[[9, 89]])


def test_one_term_and_sampled_orderings_can_be_bootstrapped(X, y):
    alone = boot_relimp(y, X[["Catholic"]], b=50, rng=1, rela=True)
    assert_close(booteval_relimp(alone, bty="bca").to_frame()[["lower", "upper"]], [[1, 1]])
    model = RelativeImportance(y, X)
    sampled = model.fit(method="sampled", tolerance=0.01, rng=1).bootstrap(10, rng=2)
    assert_close(sampled.replicates, model.fit().bootstrap(10, rng=2).replicates, 0.05)


def test_bad_bootstraps(swiss):
    with pytest.raises(pycare.DataUnavailableError, match="rows of data"):
        boot_relimp(swiss.cov())
    with pytest.raises(InputError, match="at least 0.5"):
        booteval_relimp(boot_relimp(swiss, b=10), level=0.05)
    with pytest.raises(InputError, match="must come from boot_relimp"):
        booteval_relimp(calc_relimp(swiss))
    with pytest.warns(pycare.ResamplingWarning, match="too few for this level"):
        boot_relimp(swiss, b=10).conf_int()
