import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from pycare import InputError, RankWarning, RelativeImportance, calc_relimp
from r_reference.harness import read_input
from tests.helpers import assert_close


@pytest.fixture
def d():
    return read_input("formulas")


def test_an_empty_cell_is_left_out_with_a_note(d):
    results = calc_relimp("post ~ g * flag", d[~((d.g == "r") & d.flag)])
    assert_close(results.lmg[["g", "flag", "g:flag"]], [0.08593001, 0.02460676, 0.02551195], 1e-7)
    assert "empty cell" in " ".join(str(results.remove_data().summary()).split())


@pytest.mark.filterwarnings("ignore:.*rank")
@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize("level", "pqr")
def test_any_cell_may_be_empty(d, level, flag):
    d = d[~((d.g == level) & (d.flag == flag))]
    fits = [smf.ols(f"post ~ {right}", d).fit() for right in ("g", "flag", "g + flag", "g * flag")]
    g, f, both, full = (fit.rsquared for fit in fits)
    expected = [(g + both - f) / 2, (f + both - g) / 2, full - both]
    for results in (calc_relimp("post ~ g * flag", d), calc_relimp(fits[-1])):
        assert_close(results.lmg[["g", "flag", "g:flag"]], expected)


def test_an_interaction_with_nothing_to_estimate_gets_no_share(d):
    d = d[(d.g == "p") | ((d.g == "q") & d.flag)]
    results = calc_relimp("post ~ g * flag", d)
    pd.testing.assert_series_equal(results.lmg, calc_relimp("post ~ g + flag", d).lmg)


@pytest.mark.parametrize("level", "pqr")
def test_a_level_with_only_zero_weights_is_unused(d, level):
    used = d.g != level
    expected = calc_relimp("post ~ g * a", d[used]).lmg
    assert_close(calc_relimp("post ~ g * a", d, weights=1.0 * used).lmg, expected)
    by_columns = RelativeImportance(d.post, d[["g", "a"]], weights=1.0 * used).fit()
    assert_close(by_columns.importance["lmg"], calc_relimp("post ~ g + a", d[used]).lmg)
    with pytest.raises(InputError, match="'g' is constant"):
        calc_relimp("post ~ g + a", d, weights=1.0 * ~used)


def test_two_factors_that_are_collinear_are_still_refused(d):
    with pytest.raises(InputError, match="collinear"):
        calc_relimp("post ~ g + h", d.assign(h=d.g))


def exact_rsquared(y, X):
    with mpmath.workdps(50):
        columns = mpmath.matrix(np.column_stack([np.ones(len(y)), X]).tolist())
        response = mpmath.matrix(y.tolist())
        residuals = response - columns * mpmath.lu_solve(columns, response)
        return float(1 - mpmath.norm(residuals) ** 2 / (len(y) * y.var()))


def test_a_submodel_that_loses_its_digits_is_reported(rng):
    """The full model needs only c, but a and b stand in for it by their tiny difference."""
    a, gap, noise, other = rng.normal(size=(4, 40))
    X = pd.DataFrame({"a": a, "b": a + 3e-6 * gap, "c": gap + 0.5 * noise, "other": other})
    y = X.c.to_numpy()
    with pytest.warns(RankWarning, match="columns 'a', 'b' are nearly collinear") as caught:
        results = RelativeImportance(y, X, groups={"pair": ["a", "b"]}).fit("first")
    error = abs(results.importance["first"]["pair"] - exact_rsquared(y, X[["a", "b"]]))
    assert_close(results.rsquared, 1)
    stated = float(str(caught[0].message).split()[-1])
    assert 1e-8 < stated < 1e-3
    assert error < 5 * stated


def test_every_nearly_collinear_pair_is_named(rng):
    a, c, e, y, *gaps = rng.normal(size=(6, 40))
    X = pd.DataFrame({"a": a, "b": a + 2e-6 * gaps[0], "c": c, "d": c + 5e-5 * gaps[1], "e": e})
    with pytest.warns(RankWarning, match="columns 'a', 'b', 'c', 'd' are"):
        RelativeImportance(y, X).fit()
