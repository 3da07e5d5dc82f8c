"""What every results class promises, and that each of its numbers is checked somewhere."""

import csv
import html
import inspect
import io
import pickle
import warnings
from numbers import Number
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from statsmodels.iolib.summary import Summary

import pycare
from pycare import CAR, RC, RelativeImportance, RSeed
from pycare.importance.metrics import METRICS
from pycare.report.results import Results
from r_reference.cases import CASES
from tests.helpers import problem

NAMES = ["<b>x&y</b>", "a_b%", "=1+1", "$\\frac$"]


def make_all(n=60):
    y, X = problem(1, n, 4)
    X = pd.DataFrame(X, columns=NAMES)
    car, shares = CAR(y, X).fit(), RelativeImportance(y, X).fit(METRICS)
    z = pd.Series(RSeed(1).stream().standard_normal(300)).rename(dict(enumerate(NAMES)))
    z.iloc[:30] += np.linspace(9, 3, 30)
    boot = shares.bootstrap(60, rng=1)
    every = [
        car,
        car.select("top", k=4),
        car.select("top", k=4).refit(),
        car.cross_validate(repeats=2, rng=1),
        pycare.slm(X, y, [[0], range(4)], lambda_var=0),
        pycare.fdrtool(z),
        shares,
        boot,
        pycare.calc_relimp(y, X, type=METRICS, diff=True),
        pycare.booteval_relimp(boot),
        RC(y, X).fit(),
        pycare.causal_criterion(*(X[name] for name in NAMES[:3]), n_resamples=100, rng=1),
    ]
    return {type(results).__name__: results for results in every}


ALL = make_all()
each = pytest.mark.parametrize("results", ALL.values(), ids=ALL)


def fields(results):
    members = inspect.getmembers(type(results), lambda member: isinstance(member, property))
    return {name: getattr(results, name) for name, _ in members if not name.startswith("_")}


def test_every_public_results_class_is_here():
    public = [getattr(pycare, name) for name in pycare.__all__]
    assert {c.__name__ for c in public if inspect.isclass(c) and issubclass(c, Results)} == set(ALL)


@each
def test_the_common_interface(results):
    assert isinstance(results.summary(), Summary)
    assert results.nobs in (60, 300)
    assert len(repr(results)) < 120
    with pytest.raises(AttributeError):
        results.nobs = 1


@each
def test_pickles_and_copies_without_data_say_the_same(results):
    for copy in (
        pickle.loads(pickle.dumps(results)),
        pickle.loads(pickle.dumps(results.remove_data())),
    ):
        assert copy.to_frame().equals(results.to_frame())
        assert str(copy.summary()) == str(results.summary())


def test_a_copy_without_data_is_small():
    for name, results in make_all(n=20_000).items():
        if "Boot" not in name:
            assert len(pickle.dumps(results.remove_data())) < 40_000, name


@each
def test_writing_to_a_field_leaves_the_result_alone(results):
    def state():
        return str(results.summary()), repr(fields(results) | {"null": None})

    before = state()
    for value in [results.to_frame(), *fields(results).values()]:
        if isinstance(value, pd.Series | pd.DataFrame):
            value.iloc[:] = value.iloc[::-1].to_numpy() if value.ndim == 1 else value.iloc[::-1]
            value.index.names = ["spoilt"] * value.index.nlevels
        elif isinstance(value, list):
            value.clear()
    assert state() == before


@pytest.mark.parametrize("name", [name for name in ALL if name != "CrossValidationResults"])
def test_labels_stay_text_in_every_format(name):
    summary = ALL[name].summary()
    assert all(label in summary.as_text() for label in NAMES[:3])
    assert html.escape(NAMES[0]) in summary.as_html()
    assert "<b>" not in summary.as_html() + summary._repr_html_()
    assert r"\textless{}b\textgreater{}x\&y" in summary.as_latex()
    assert r"a\_b\%" in summary.as_latex()
    cells = [cell for row in csv.reader(io.StringIO(summary.as_csv())) for cell in row]
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


@each
def test_plots_draw_on_the_given_axes(results):
    figure, ax = pyplot.subplots(figsize=(7, 9))
    assert results.plot(ax) is ax
    assert ax.has_data()
    figure.canvas.draw()
    assert len(pyplot.get_fignums()) == 1


def test_a_wide_summary_shows_the_top_and_says_how_many_there_are():
    results = CAR(*problem(1, 20, 5000)).fit()
    text = str(results.summary())
    assert "top 25 of 5000" in text
    assert len(text.splitlines()) < 50
    assert [label.get_text() for label in results.plot().get_yticklabels()] == results.ordering[:25]


def test_nothing_prints_or_plots_unasked(capsys):
    make_all()
    assert capsys.readouterr() == ("", "")
    assert not pyplot.get_fignums()


def test_a_warning_points_at_the_callers_line(X, y):
    with warnings.catch_warnings(record=True, action="always") as caught:
        pycare.carscore(X.assign(flat=0), y)
    assert [warning.filename for warning in caught] == [__file__]


# Fields that a parity case compares under another name.
COMPARED_AS = {
    "R2": "rsquared",
    "R2_decomp": "rsquared_decomposed",
    "ave_coeffs": "average_coefficients",
    "importance": "lmg",
    "ranks": "lmg rank",
    "differences": "lmg diff",
    "replicates": "lmg boot",
    "rank_intervals": "lmg rank lower",
    "diff_intervals": "lmg diff lower",
    "param": "cutoff",
} | {f"{m}_{kind}": f"{m} {kind}" for m in METRICS for kind in ("rank", "diff")}

# Fields that R does not have, and the test that checks each independently.
CHECKED_BY = {
    "nobs": "test_the_common_interface",
    "CARResults.ranks": "test_ranks_ordering_and_groups",
    "Selection.positions": "test_step_up_rules",
    "Selection.threshold": "test_step_up_rules",
    "RefitResults.rsquared": "test_a_shrunk_refit_reports_its_real_rsquared",
    "RefitResults.resid": "test_empirical_scores_refit_by_least_squares",
    "best_size": "test_cross_validation_is_the_literal_loop",
    "one_se_size": "test_cross_validation_is_the_literal_loop",
    "bse": "test_sampled_lmg_is_unbiased_and_knows_its_error",
    "BootstrapResults.bse": "test_a_replicate_is_the_analysis_of_its_resample",
    "n_resamples": "test_singular_resamples_are_dropped_and_counted",
    "n_singular": "test_singular_resamples_are_dropped_and_counted",
    "pmvd": "test_published_pmvd_values",
    "pmvd_rank": "test_published_pmvd_values",
    "pmvd_diff": "test_published_pmvd_values",
    "BootEvalResults.average_coefficients": "test_the_evaluation_keeps_the_estimates_average_coefficients",
    "BootEvalResults.ave_coeffs": "test_the_evaluation_keeps_the_estimates_average_coefficients",
    "RCResults.path": "test_each_step_is_equation_14",
    "RCResults.criteria": "test_each_step_is_equation_14",
    "CriterionResults.statistic": "test_the_papers_closed_forms",
    "CriterionResults.pvalue": "test_the_pvalue_is_the_larger_of_two_correlation_tests",
}


def is_numeric(value):
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, Number | np.ndarray | pd.Series | pd.DataFrame)


@each
def test_every_numeric_field_has_a_parity_case_or_an_independent_check(results):
    kind = pycare.BootEvalResults if isinstance(results, pycare.BootstrapResults) else type(results)
    compared = {
        output.name for case in CASES if isinstance(case.result, kind) for output in case.outputs
    }
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    unchecked = []
    for name, value in fields(results).items():
        test = CHECKED_BY.get(f"{type(results).__name__}.{name}") or CHECKED_BY.get(name)
        covered = compared & {name, COMPARED_AS.get(name)} or f"def {test}(" in tests
        if is_numeric(value) and not covered:
            unchecked.append(name)
    assert unchecked == []


@pytest.mark.parametrize(("lambda_", "exact"), [(0, True), (0.3, True), (None, False)])
def test_pvalues_are_called_exact_only_for_a_given_intensity(X, y, lambda_, exact):
    assert ("exact" in str(pycare.carscore(X, y, lambda_=lambda_).summary())) == exact
