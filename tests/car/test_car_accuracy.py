"""Inputs on which R's care is wrong or unhelpful."""

import numpy as np
import pytest

import pycare
from pycare import CAR, InputError, RankWarning, ShrinkageWarning, carscore, make_predlist, slm
from r_reference.independent import exact_car, intensities
from tests.helpers import assert_close, problem


def ols(X, y):
    return slm(X, y, lambda_=0, lambda_var=0)


def slopes(fit):
    return fit.coefficients.iloc[0, 1:].to_numpy()


@pytest.mark.parametrize("offset", [1e4, 1e8, 1e9, 1e10])
def test_a_large_offset(X, y, offset):
    X["Infant.Mortality"] += offset
    scores, exact_slopes = exact_car(X, y)
    assert_close(carscore(X, y, lambda_=0), scores, 1e-13)
    assert_close(slopes(ols(X, y)), exact_slopes, 1e-13)


@pytest.mark.parametrize("shape", [(8, 12), (40, 3)])
def test_a_large_offset_in_everything_with_shrinkage(shape):
    y, X = (values + 1e9 for values in problem(1, *shape))
    results = carscore(X, y)
    assert_close(results.lambda_, intensities(np.column_stack([y, X]) - 1e9)[0], 1e-13)
    assert_close(results, exact_car(X, y, results.lambda_)[0], 1e-13)


def test_timestamps(X, y):
    X["time"] = 1.7e9 + np.arange(47)
    assert_close(carscore(X, y, lambda_=0), exact_car(X, y)[0], 1e-13)


def test_an_outlier_in_the_first_row(X, y):
    X.iloc[0, 0] = 1e12
    assert_close(carscore(X, y, lambda_=0), exact_car(X, y)[0], 1e-13)


@pytest.mark.parametrize("unit", [1e-9, 1e-10, 1e80, 1e-170, 1e170])
@pytest.mark.parametrize("rows", [47, 4])
def test_any_units(X, y, unit, rows):
    X, y = X[:rows], y[:rows]
    assert_close(carscore(X.assign(Catholic=X["Catholic"] * unit), y), carscore(X, y), 1e-13)
    scaled, plain = slm(X * unit, y * unit, lambda_var=0.001), slm(X, y, lambda_var=0.001)
    assert_close(slopes(scaled), slopes(plain), 1e-13)
    assert_close(pycare.estimate_lambda_var(X * unit), pycare.estimate_lambda_var(X), 1e-13)


def test_a_response_in_small_units(X, y):
    assert_close(slopes(ols(X, y * 1e-9)), slopes(ols(X, y)) * 1e-9, 1e-13)


@pytest.mark.parametrize("value", [-0.5, 1.5, np.nan, "0.1", True])
@pytest.mark.parametrize("name", ["lambda_", "lambda_var"])
def test_an_intensity_out_of_range_is_refused(X, y, name, value):
    with pytest.raises(InputError, match=f"{name} must be a number in"):
        slm(X, y, **{name: value})


@pytest.mark.parametrize("lambda_", [1e-6, 1e-10, 1e-14, 1e-17])
@pytest.mark.parametrize("shape", [(30, 4), (6, 9)])
def test_a_tiny_intensity(lambda_, shape):
    y, X = problem(2, *shape)
    scores, exact_slopes = exact_car(X, y, lambda_)
    assert_close(carscore(X, y, lambda_=lambda_), scores, 1e-12)
    assert_close(slopes(slm(X, y, lambda_=lambda_, lambda_var=0)), exact_slopes, 1e-12)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("p", [15, 30])
def test_wide_data_without_shrinkage_fit_exactly(seed, p):
    y, X = problem(seed, 10, p)
    with pytest.warns(RankWarning, match="rank 9"):
        results, fit = carscore(X + 100, y, lambda_=0), ols(X + 100, y)
    assert_close(results.importance.sum(), 1)
    assert fit.R2.item() <= 1
    assert 0 <= fit.sd_resid.item() < 1e-6


@pytest.mark.parametrize("seed", range(10))
def test_a_dependent_column_gives_the_pseudoinverse(seed):
    y, X = problem(seed, 8, 5)
    X[:, 4] = X[:, 0] + X[:, 1]
    with pytest.warns(RankWarning, match="rank 4"):
        fit = ols(X + 100, y)
    standardised = (X - X.mean(0)) / X.std(0)
    expected = np.linalg.pinv(standardised, 1e-10) @ (y - y.mean()) / y.std()
    assert_close(fit.std_coefficients.iloc[0, 1:], expected)


def _powers(degree, start=0):
    x = np.arange(1.0, 51)
    return (start + x)[:, None] ** np.arange(1, degree + 1), np.sin(x / 5) + 0.1 * np.cos(7 * x)


@pytest.mark.parametrize(("degree", "start"), [(5, 0), (8, 0), (10, 0), (12, 0), (4, 1970)])
def test_ill_conditioned_powers(degree, start):
    X, y = _powers(degree, start)
    # A backward-stable method loses the condition number of the data, and not its square.
    bound = 20 * np.finfo(float).eps * np.linalg.cond((X - X.mean(0)) / X.std(0))
    scores, exact_slopes = exact_car(X, y)
    assert_close(carscore(X, y, lambda_=0), scores, bound)
    assert_close(slopes(ols(X, y)), exact_slopes, bound)


@pytest.mark.parametrize("size", [1e-4, 1e-6])
def test_a_nearly_duplicated_column(X, y, size):
    X["twin"] = X["Education"] + size * np.sin(np.arange(47))
    assert_close(carscore(X, y, lambda_=0), exact_car(X, y)[0], 1e-13 / size)


def test_a_diagonal_rsquared_above_one_is_explained(X, y):
    with pytest.warns(ShrinkageWarning, match="no real R²"):
        fit = slm(X, y, lambda_=0, diagonal=True)
    assert_close(fit.R2.item(), (X.corrwith(y) ** 2).sum())
    assert np.isnan(fit.sd_resid.item())


def test_uncorrelated_columns_have_intensity_one():
    factorial = np.array(np.meshgrid(*[[-1.0, 1.0]] * 3)).reshape(3, -1).T
    assert pycare.estimate_lambda(factorial) == pycare.estimate_lambda(factorial * 0.1 + 0.3) == 1


def test_an_estimated_intensity_of_one_still_ranks():
    rng = np.random.default_rng(3)
    nearly_orthogonal = np.linalg.qr(rng.normal(size=(20, 5)))[0] + 0.02 * rng.normal(size=(20, 5))
    X, y = nearly_orthogonal[:, 1:], nearly_orthogonal[:, 0]
    with pytest.warns(ShrinkageWarning, match="estimated as 1"):
        results = carscore(X, y)
    marginal = carscore(X, y, lambda_=0, diagonal=True)
    assert not results.scores.any()
    assert results.ordering == marginal.ordering
    assert_close(results.pvalues, marginal.pvalues)


def test_variance_shrinkage_warns_of_its_dependence_on_units(X, y):
    with pytest.warns(ShrinkageWarning, match="'Fertility'.*lambda_var=0"):
        slm(X, y / 100)
    assert_close(slm(X, y / 100, lambda_var=0).predict(X) * 100, slm(X, y, lambda_var=0).predict(X))


@pytest.mark.parametrize("rows", [47, 5])
@pytest.mark.parametrize("value", [0.1, 733.0, 1e9 + 0.1])
def test_a_constant_column_is_left_out(X, y, value, rows):
    X, y = X[:rows], y[:rows]
    padded = X.assign(flat=value)
    with pytest.warns(pycare.PycareWarning) as caught:
        results, fit, plain = carscore(padded, y), slm(padded, y), slm(X, y)
    assert "'flat'" in str(caught.pop(pycare.ConstantColumnWarning).message)
    assert_close(results, np.append(carscore(X, y), 0))
    assert_close(results.pvalues, np.append(carscore(X, y).pvalues, np.nan))
    assert_close(fit.to_frame().iloc[:, 1:], plain.to_frame().iloc[:, 1:])


def test_the_classes_take_a_column_of_ones_for_the_intercept(X, y):
    assert CAR(y, X.assign(const=1.0)).fit().scores.index.equals(X.columns)


@pytest.mark.parametrize(
    ("predlist", "message"),
    [
        ([[2, 2]], "more than once"),
        ([[-1]], "outside 0 to 4"),
        ([["educatoin"]], "'Education'"),
        ([], "empty"),
    ],
)
def test_a_bad_predlist_is_refused(X, y, predlist, message):
    with pytest.raises(InputError, match=message):
        slm(X, y, predlist)


def test_make_predlist_at_its_ends():
    assert make_predlist(["a", "b", "c"], [0, 3]) == {"SIZE.0": [], "SIZE.3": ["a", "b", "c"]}
    with pytest.raises(InputError, match="from 0 to 3, not 4"):
        make_predlist(["a", "b", "c"], [4])


def test_prediction_reads_only_the_models_columns_by_name(X, y):
    fit = slm(X, y, [["Catholic", "Education"]], lambda_var=0)
    expected = fit.predict(X.to_numpy()).to_numpy()
    assert_close(fit.predict(X.assign(Agriculture=np.nan).iloc[:, ::-1]), expected)
    for row in (X.iloc[3], X.iloc[3].to_numpy(), X.iloc[3].to_dict()):
        assert_close(fit.predict(row), expected[3:4])
    with pytest.raises(InputError, match="lack the column 'Catholic'"):
        fit.predict(X.drop(columns="Catholic"))
    with pytest.raises(InputError, match="'Education' has a missing value"):
        fit.predict(X.assign(Education=np.nan))


def test_corpcor_refuses_what_it_cannot_do(X):
    with pytest.raises(InputError, match="negative"):
        pycare.cov_shrink(X, w=-np.ones(47))
    with pytest.warns(RankWarning, match="pseudoinverse"):
        inverse = pycare.invcor_shrink(X[:4], lambda_=0)
    assert_close(inverse, np.linalg.pinv(X[:4].corr(), 1e-10))
