"""What the models accept, and the errors that name what they do not."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest

from pycare import CAR, RC, AssumptionWarning, InputError, RelativeImportance, carscore
from tests.helpers import assert_close, problem

models = pytest.mark.parametrize("model", [CAR, RelativeImportance, RC])


def numbers(model):
    return model.fit().to_frame().select_dtypes("number")


@models
@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.to_numpy(np.float32),
        lambda X: X.to_numpy(np.int16),
        lambda X: X.to_numpy().tolist(),
        lambda X: X.astype(object),
        lambda X: X.convert_dtypes(),
        lambda X: X.astype({"Catholic": "Int32", "Education": "uint8", "rural": bool}),
        lambda X: pl.DataFrame(X.to_dict("list")),
    ],
)
def test_every_kind_of_table_gives_the_same(model, convert, X, y):
    X = X.round().assign(rural=(X["Agriculture"] > 50).astype(float))
    assert_close(numbers(model(y.tolist(), convert(X))), numbers(model(y, X)))


@models
def test_inputs_are_never_modified(model):
    y, X = problem(1, 30, 4)
    y.flags.writeable = X.flags.writeable = False
    assert_close(numbers(model(y, X)), numbers(model(*problem(1, 30, 4))))


def _set(data, value, *where):
    data = data.copy()
    data.loc[where if len(where) > 1 else where[0]] = value
    return data


@models
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y, X: (y, _set(X, np.nan, "Sion", "Catholic")), "'Catholic' has a missing.*'Sion'"),
        (
            lambda y, X: (y, _set(X, np.inf, "Sion", "Catholic")),
            "'Catholic' has an infinite.*'Sion'",
        ),
        (lambda y, X: (_set(y, np.nan, "Sion"), X), "'Fertility' has a missing.*'Sion'"),
        (lambda y, X: (y, X.assign(name=X.index)), "column 'name' is"),
        (
            lambda y, X: (y, _set(X.astype(object), "?", "Sion", "Catholic")),
            "'Catholic'.*'\\?'.*'Sion'",
        ),
        (lambda y, X: (y[::-1], X), "not aligned"),
        (lambda y, X: (y[1:], X), "46 rows but X has 47"),
        (lambda y, X: (y, X.set_axis(list("abcab"), axis=1)), "duplicate column names: 'a', 'b'"),
        (lambda y, X: (X, y), "swapped"),
        (lambda y, X: (y * 0, X), "constant"),
        (lambda y, X: (y[:2], X[:2]), "too few rows"),
        (lambda y, X: (y, X.iloc[:, :0]), "no predictors"),
    ],
)
def test_bad_data_get_an_error_that_names_the_cause(model, spoil, message, X, y):
    with pytest.raises(InputError, match=message):
        model(*spoil(y, X)).fit()


@pytest.mark.parametrize("model", [CAR, RC])
def test_two_responses_are_refused_where_one_is_needed(model, X):
    with pytest.raises(InputError, match="one column, not 2"):
        model(X.iloc[:, :2], X.iloc[:, 2:]).fit()


@pytest.mark.parametrize("shape", [(60_000, 4), (20, 9000)])
def test_a_bad_value_deep_in_a_large_array_is_found(shape):
    y, X = problem(1, *shape)
    X[-1, -1] = np.nan
    with pytest.raises(InputError, match=f"'X{shape[1]}' has a missing value.* row {shape[0] - 1}"):
        carscore(X, y)


@models
def test_incomplete_rows_are_dropped_on_request_and_counted(model, X, y):
    dropped = model(_set(y, np.nan, "Sion"), _set(X, np.nan, "Aigle", "Catholic"), missing="drop")
    assert_close(
        numbers(dropped), numbers(model(y.drop(["Sion", "Aigle"]), X.drop(["Sion", "Aigle"])))
    )
    assert "Rows dropped:,2" in dropped.fit().summary().as_csv()


@pytest.mark.parametrize("weights", [-np.ones(47), np.zeros(47), np.ones(3), np.full(47, np.nan)])
def test_bad_weights(X, y, weights):
    with pytest.raises(InputError, match="weights"):
        CAR(y, X, weights=weights)


def test_integer_labels_win_over_positions(X, y):
    car = carscore(X.set_axis([4, 3, 2, 1, 0], axis=1), y)
    assert car[4] == car.scores.iloc[0]


def test_dates_are_numbers(X, y):
    days = np.arange(47) ** 2
    dated = X.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    assert_close(carscore(dated, y), carscore(X.assign(day=days), y))


def test_formulas_read_as_in_r(swiss):
    formula = "log(Infant.Mortality) ~ . + I(Education^2) - Catholic"
    X = swiss.drop(columns=["Infant.Mortality", "Catholic"]).assign(square=swiss["Education"] ** 2)
    assert_close(
        CAR.from_formula(formula, swiss).fit(), carscore(X, np.log(swiss["Infant.Mortality"]))
    )


def test_a_formula_ignores_gaps_in_unused_columns_only(swiss):
    gappy = _set(swiss, np.nan, "Sion", "Catholic")
    assert CAR.from_formula("Fertility ~ Education", gappy).fit().nobs == 47
    with pytest.raises(InputError, match="'Catholic' has a missing"):
        CAR.from_formula("Fertility ~ Education + Catholic", gappy)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ a + f + factor(h)"])
def test_factors_are_coded_again_for_prediction(factors, formula):
    results = CAR.from_formula(formula, factors).fit(lambda_=0)
    fit = results.select("top", k=len(results)).refit()
    assert_close(fit.predict(factors[3:5]), fit.fittedvalues[3:5])
    assert "reference level" in " ".join(str(results.summary()).split())
    with pytest.raises(InputError, match="'f' has 'new'"):
        fit.predict(factors.assign(f="new"))


def test_levels_that_look_alike_are_pointed_out(factors):
    with pytest.warns(AssumptionWarning, match="'Lo'"):
        CAR.from_formula("y ~ f", _set(factors, "Lo", 0, "f"))


def test_r_spellings_of_functions(factors):
    in_r = CAR.from_formula("y ~ as.factor(f) + log(a + 20, 10)", factors).fit()
    assert_close(in_r, CAR.from_formula("y ~ C(f) + log10(a + 20)", factors).fit())


def test_integer_labels_predict_after_a_formula(swiss):
    numbered = swiss.set_axis(["y", *range(5)], axis=1)
    fit = CAR.from_formula("y ~ .", numbered).fit().select().refit()
    assert_close(fit.predict(numbered), fit.fittedvalues)


@pytest.mark.parametrize("masked_equal", [np.ma.masked_equal, da.ma.masked_equal])
def test_masked_values_are_missing(masked_equal):
    y, X = problem(1, 30, 3)
    X[4, 1] = -9
    with pytest.raises(InputError, match="'X2' has a missing value"):
        carscore(masked_equal(X, -9), y)


def test_a_number_column_that_is_mostly_one_word_is_no_factor(factors):
    censored = factors["a"].astype(str).where(np.arange(60) < 20, "<LOD")
    with pytest.raises(InputError, match="looks numeric but holds '<LOD'"):
        RelativeImportance(factors["y"], censored)
