"""Normal scores and survival times as responses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg

from pycare import CAR, AssumptionWarning, InputError, MultiCAR, Surv, normal_scores
from pycare.formula.responses import martingale_residuals
from pycare.rbridge import compare
from tests.helpers import assert_close
from tests.reading import prose


@pytest.fixture
def trial(rng):
    frame = pd.DataFrame(rng.normal(size=(120, 4)), columns=["gene", "u", "v", "age"])
    frame["site"] = rng.choice(["north", "south", "west"], 120)
    death = np.ceil(20 * rng.exponential(size=120) / np.exp(frame.gene + frame.age))
    return frame.assign(time=death.clip(upper=40), status=(death <= 40) & (rng.random(120) < 0.9))


def cox_residuals(frame):
    """From statsmodels' coefficients and a literal sum over the risk sets."""
    z = pd.get_dummies(frame[["age", "site"]], drop_first=True, dtype=float).to_numpy()
    time, status = frame.time.to_numpy(), frame.status.to_numpy(float)
    risks = np.exp(z @ PHReg(time, z, status).fit().params)
    at_risk = time >= time[:, None]
    return status - risks * ((status / (at_risk @ risks)) @ at_risk)


def test_normal_scores_share_ties_and_keep_gaps_and_labels():
    y = pd.Series([7, np.nan, 1, 7, np.inf], list("abcde"), name="cost")
    blom = stats.norm.ppf((np.arange(1, 5) - 3 / 8) / 4.25)
    expected = pd.Series([0, np.nan, blom[0], 0, blom[3]], y.index, name="cost")
    pd.testing.assert_series_equal(normal_scores(y), expected)
    table = pd.DataFrame({"up": y, "down": -y})
    np.testing.assert_allclose(normal_scores(table), np.c_[expected, -expected], atol=1e-15)
    np.testing.assert_array_equal(normal_scores(table.to_numpy()), normal_scores(table))
    with pytest.raises(InputError, match="is not numeric"):
        normal_scores(["low", "high"])


def test_normal_scores_in_a_formula_and_for_new_rows(trial):
    y, x = normal_scores(trial.time), normal_scores(trial.gene)
    results = CAR.from_formula("normal_scores(time) ~ normal_scores(gene)", trial).fit(lambda_=0)
    assert_close(results.scores.item(), y.corr(x))
    refit = results.select("top", k=1).refit()
    assert_close(refit.predict(trial.iloc[:3]), refit.fittedvalues.iloc[:3])
    many = MultiCAR.from_formula("normal_scores(cbind(time, u)) ~ gene", trial).fit(lambda_=0)
    assert_close(many.scores.iloc[0], [y.corr(trial.gene), normal_scores(trial.u).corr(trial.gene)])


def test_the_cox_model_has_the_covariates_and_the_rows_of_the_fit(trial):
    trial.loc[:4, "u"], trial.loc[5, "time"], trial.loc[6, "age"] = np.nan, np.nan, np.nan
    kept, options = trial.dropna(), {"covariates": ["age", "site"], "missing": "drop"}
    X = trial.drop(columns=["time", "status"])
    expected = CAR(cox_residuals(kept), X.loc[kept.index], **options).fit()
    y = pickle.loads(pickle.dumps(Surv(trial.time, trial.status + 1)))
    for model in (
        CAR(y, X, **options),
        CAR.from_formula("Surv(time, status) ~ .", trial, **options),
    ):
        results = model.fit()
        np.testing.assert_allclose(results.scores, expected.scores, rtol=1e-7)
        assert results.select().names == ["gene"]
        assert results.scores["gene"] > 0
        assert "higher hazard" in " ".join(str(results.summary()).split())


def test_each_segment_has_a_cox_model_of_its_own(trial):
    half, options = (
        np.arange(120) % 2,
        {"covariates": ["age", "site"], "formula": "Surv(time, status) ~ ."},
    )
    segment = CAR.from_formula(data=trial, **options).fit(lambda_=0).by(half)[1]
    alone = CAR.from_formula(data=trial[half == 1], **options).fit(lambda_=0)
    assert_close(segment.scores, alone.scores)
    assert " ".join(str(segment.summary()).split()).count("higher hazard") == 1


def test_a_level_without_events_leaves_the_other_rows_their_residuals(trial):
    west = (trial.site == "west").to_numpy()
    trial.loc[west, "status"] = False
    z = np.c_[trial.age, trial.site == "south", west]
    residuals = martingale_residuals(trial[["time", "status"]].to_numpy(float), z)
    np.testing.assert_allclose(residuals[west], 0, atol=1e-7)
    np.testing.assert_allclose(residuals[~west], cox_residuals(trial[~west]), atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(time, status + 2) ~ u", {}, "status must be 0 or 1"),
        ("Surv(time, site) ~ u", {}, "is not numeric"),
        ("Surv(time, status & FALSE) ~ u", {}, "every time is censored"),
        ("Surv(age, time, status) ~ u", {}, "only right censoring"),
        ("u ~ Surv(time, status)", {}, "can only be the response"),
        ("Surv(time, status) ~ u + offset(v)", {}, "no weights and no offset"),
        ("Surv(time, status) ~ u", {"weights": np.arange(120)}, "no weights and no offset"),
        ("Surv(exp(age), status) ~ u", {"covariates": "age"}, "explain the order of the times"),
    ],
)
def test_what_is_refused(formula, options, message, trial):
    with pytest.raises(InputError, match=message):
        CAR.from_formula(formula, trial, **options)


def test_time_and_status_must_line_up(trial):
    with pytest.raises(InputError, match="status has 3 rows but time has 120"):
        Surv(trial.time, [0, 1, 1])
    with pytest.raises(InputError, match="not aligned"):
        Surv(trial.time, trial.status[::-1])


@pytest.mark.parametrize(
    "times",
    [
        np.array([5, -(2**31), 2, 9], np.int32),
        pd.Series(pd.to_timedelta([5, None, 2, 9], unit="D")),
        np.ma.array([5, 99, 2, 9], mask=[0, 1, 0, 0]),
    ],
)
def test_every_kind_of_gap_stays_a_gap(times):
    plain = [5, np.nan, 2, 9]
    assert_allclose(normal_scores(times), normal_scores(plain))
    assert_allclose(Surv(times, [1, 1, 1, 0]), [1 / 6, np.nan, 2 / 3, -5 / 6])


def test_survival_from_arrays_is_matched_by_position_and_dates_are_refused(rng):
    X, times = pd.DataFrame(rng.normal(size=(9, 2)), index=range(5, 14)), np.arange(9.0)
    y = Surv(times, np.ones(9))
    assert_close(CAR(y, X).fit(lambda_=0), CAR(y.to_numpy(), X).fit(lambda_=0))
    with pytest.raises(InputError, match="time holds dates"):
        Surv(pd.to_datetime(times, unit="D"), np.ones(9))


def test_a_formula_takes_durations_in_any_unit_and_refuses_dates(trial):
    trial["span"] = pd.to_timedelta(trial.time, unit="D")
    trial["end"] = pd.Timestamp("2020") + trial.span
    fits = [CAR.from_formula(f"Surv({t}, status) ~ gene", trial).fit() for t in ("span", "time")]
    assert_close(*fits)
    with pytest.raises(InputError, match="'end' holds dates"):
        CAR.from_formula("Surv(end, status) ~ gene", trial)


def test_a_negative_time_is_warned_of():
    with pytest.warns(AssumptionWarning, match="1 of the times are negative, down to -99"):
        Surv([-99, 0, 4], [1, 1, 0])


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize(
    "change",
    [
        lambda y: y.sort_values(inplace=True),
        lambda y: y.drop(index=[3, 4], inplace=True),
        lambda y: y.__imul__(-1),
    ],
)
def test_residuals_that_were_changed_in_place_are_plain_numbers(trial, change):
    y = Surv(trial.time, trial.status)
    change(y)
    X = trial.loc[y.index, ["gene", "u"]]
    assert_close(CAR(y, X).fit(), CAR(y.to_numpy(), X).fit())


def test_a_refit_says_that_it_predicts_the_risk_beyond_the_covariates(trial):
    results = CAR.from_formula("Surv(time, status) ~ gene + u", trial, covariates="age").fit()
    notes = prose(results.select().refit().summary())
    assert "than the covariates account for" in notes
    assert "are not their effects on the hazard" in notes


def test_r_builds_the_same_responses(trial, needs_r):
    needs_r("care", "survival")
    trial.loc[:4, "u"], trial.loc[5, "time"] = np.nan, np.nan
    options = {"covariates": ["age", "site"], "missing": "drop"}
    models = [
        CAR.from_formula("Surv(time, event = status) ~ .", trial, **options),
        CAR.from_formula("Surv(time, status) ~ gene + u", trial, missing="drop"),
        CAR.from_formula("normal_scores(time) ~ gene + u", trial, **options),
        CAR(Surv(trial.time, trial.status), trial.iloc[:, :5], **options),
    ]
    for model in models:
        comparison = compare(model.fit())
        assert comparison.passed, comparison.summary()
