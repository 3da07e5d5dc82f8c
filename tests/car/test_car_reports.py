"""The numbers in the frames, summaries and plots of scores, selections and regressions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pycare import carscore, slm
from tests.helpers import assert_close, literal_car
from tests.reading import assert_printed, bars, drawn, facts, prose, table


@pytest.fixture
def car(X, y):
    return carscore(X, y, lambda_=0)


@pytest.fixture
def expected(X, y):
    score = pd.Series(literal_car(X, y), X.columns).sort_values(key=abs, ascending=False)
    pvalue = stats.beta.sf(score**2, 0.5, 45 / 2)
    columns = {
        "rank": range(1, 6),
        "score": score,
        "importance": score**2,
        "share": score**2 / least_squares(X, y).rsquared,
        "cumulative_r2": [(score.iloc[:k] ** 2).sum() for k in range(1, 6)],
        "pvalue": pvalue,
        "pvalue_adj": multipletests(pvalue, method="fdr_bh")[1],
        "correlation": X.corrwith(y),
    }
    return pd.DataFrame(columns, score.index)


def least_squares(X, y):
    return sm.OLS(y, sm.add_constant(X)).fit()


def standardised_slopes(X, y):
    return least_squares(X, y).params.iloc[1:] * X.std() / y.std()


def assert_same(actual, expected):
    assert actual.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_the_frame_of_scores(car, expected):
    assert_same(car.to_frame()[expected.columns], expected)


def test_the_summary_of_scores(X, y, car, expected):
    summary = car.summary()
    shown = table(summary)
    assert shown.index.tolist() == expected.index.tolist()
    columns = expected[["score", "importance", "cumulative_r2"]]
    assert_printed(shown[["score", "importance", "cum. R²"]], columns, decimals=4)
    assert_printed(shown[["p-value", "adj. p-value"]], expected[["pvalue", "pvalue_adj"]], digits=3)
    assert_printed(shown["share"].str.rstrip("%"), 100 * expected["share"], decimals=1)
    assert_printed(facts(summary)["R-squared"], least_squares(X, y).rsquared, decimals=4)
    assert "Beta(1/2, 22.5)" in prose(summary)


def test_the_bars_of_scores(X, y, car, expected):
    assert_same(bars(car.plot(top=3)), expected["importance"].head(3))
    marginal = (X.corrwith(y) ** 2).sort_values(ascending=False)
    assert_same(bars(carscore(X, y, lambda_=1).plot()), marginal)


def test_a_selections_frame_summary_and_plot(car, expected):
    selection = car.select("pvalue", alpha=0.02)
    kept = expected["pvalue"] <= 0.02
    assert 0 < kept.sum() < 5
    assert_same(selection.to_frame(), expected.loc[kept, ["score", "importance", "pvalue"]])
    assert facts(selection.summary())["Kept"] == f"{kept.sum()} of 5"
    ax, points = selection.plot(), expected[["rank", "importance"]]
    assert_close(drawn(ax, "kept").get_xydata(), points[kept])
    assert_close(drawn(ax, "dropped").get_xydata(), points[~kept])


def test_a_refits_summary_and_plot(X, y, car, expected):
    fit, X = car.select("top", k=4).refit(), X[expected.index[:4]]
    ols, summary = least_squares(X, y), fit.summary()
    assert_printed(table(summary)["coef"], ols.params, digits=5)
    assert_printed(facts(summary)["R-squared"], ols.rsquared, decimals=4)
    assert_printed(facts(summary)["Residual sd"], ols.resid.std(), digits=4)
    assert_same(bars(fit.plot()), standardised_slopes(X, y).sort_values(key=abs, ascending=False))


def test_a_path_of_models_given_out_of_order(X, y):
    models = [X.columns[:k].tolist() for k in (3, 1, 2)]
    fit = slm(X, y, models, lambda_=0, lambda_var=0)
    deviations = [least_squares(X[model], y).resid.std() for model in models]
    assert_close(fit.predict(X).attrs["sd"], deviations)

    slopes = pd.DataFrame([standardised_slopes(X.iloc[:, :k], y) for k in (1, 2, 3)]).fillna(0)
    ax = fit.plot()
    lines = {line.get_color(): line for line in ax.lines}
    legend = ax.get_legend()
    assert {text.get_text() for text in legend.get_texts()} == set(slopes)
    for text, key in zip(legend.get_texts(), legend.get_lines(), strict=True):
        assert_close(lines[key.get_color()].get_xydata().T, [[1, 2, 3], slopes[text.get_text()]])
