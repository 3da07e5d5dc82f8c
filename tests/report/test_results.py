"""What every results class promises, and that each of its numbers is checked somewhere."""

import csv
import html
import inspect
import io
import pickle
import re
import warnings
from itertools import combinations
from numbers import Number

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.axis import YAxis
from matplotlib.text import Text
from scipy import stats
from statsmodels.iolib.summary import Summary

import pycare
from pycare import CAR, RC, RelativeImportance, RSeed
from pycare.rbridge.relaimpo import interval_slots
from pycare.report.results import estimate_of
from r_reference.cases import CASES
from r_reference.independent import by_orderings, loo_error, two_structures
from tests.helpers import assert_close, literal_car, literal_cat, problem

METRICS = ("lmg", "pmvd", "last", "first", "betasq", "pratt", "genizi", "car")
NAMES = ["<b>x&y</b>", "a_b%", "=1+1", "$\\frac$"]


def make_all(n=60):
    y, X = problem(1, n, 4)
    X = pd.DataFrame(X, columns=NAMES)
    car, shares = CAR(y, X).fit(), RelativeImportance(y, X).fit(METRICS)
    z = pd.Series(RSeed(1).stream().standard_normal(300)).rename(dict(enumerate(NAMES)))
    z.iloc[:30] += np.linspace(9, 3, 30)
    boot = shares.bootstrap(60, rng=1)
    cat = pycare.CAT(y > 1, X).fit()
    every = [
        car,
        car.select("top", k=4),
        car.select("top", k=4).refit(),
        car.cross_validate(repeats=2, rng=1),
        car.stability(4, n_resamples=5, rng=1),
        pycare.MultiCAR(dict(zip(NAMES, [y, -y, y * 2, y / 2], strict=True)), X).fit(),
        pycare.slm(X, y, [[0], range(4)], lambda_var=0),
        cat,
        cat.select("top", k=4),
        cat.select("top", k=4).refit(),
        pycare.sda_ranking(X, y > 1, fdr=False),
        pycare.sda(X, y > 1),
        pycare.fdrtool(z),
        shares,
        boot,
        boot.dominance(),
        shares.commonality(),
        RelativeImportance.from_imputations([X.assign(y=y), X.assign(y=-y)], "y ~ .")
        .fit()
        .bootstrap(60, rng=1),
        pycare.calc_relimp(y, X, type=METRICS, diff=True),
        pycare.booteval_relimp(boot),
        shares.by(np.arange(n) % 2),
        RC(y, X).fit(),
        pycare.PartialCorrelations(X.assign(y=y)).fit(lambda_=0),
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
    assert {c.__name__ for c in public if inspect.isclass(c) and hasattr(c, "remove_data")} == set(
        ALL
    )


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
        if "Boot" not in name and name != "DominanceResults":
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


@pytest.mark.parametrize("name", [name for name in ALL if name != "CrossValidationResults"])
def test_display_labels_stand_for_the_names_in_summaries_and_plots(name):
    results, labels = ALL[name], {column: f"Item {j}" for j, column in enumerate(NAMES)}
    if name == "CriterionResults":  # of three columns
        del labels[NAMES[3]]
    texts = [results.summary(labels=labels).as_csv()]
    if "labels" in inspect.signature(results.plot).parameters:
        figure = results.plot(labels=labels).figure
        ticks = [tick for axis in figure.findobj(YAxis) for tick in axis.get_ticklabels()]
        texts.append(" ".join(text.get_text() for text in [*ticks, *figure.findobj(Text)]))
    for text in texts:
        assert "Item 1" in text
        assert not any(column in text for column in NAMES)
    assert results.summary(digits=7).as_csv() != results.summary().as_csv()


@each
def test_print_shows_the_summary(results):
    assert str(results) == results.summary().as_text()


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
    assert len(re.findall(r"^X\d+ ", text, re.MULTILINE)) == 25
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
BOOT_SLOTS = [
    f"{of}_{part}" for of in ("", "_rank", "_diff") for part in ("lower", "upper", "boot")
]
COMPARED_AS |= {m + slot: (m + slot).replace("_", " ") for m in METRICS for slot in BOOT_SLOTS}


def car_fields(y, X):
    importance = literal_car(X, y, ALL["CARResults"].lambda_) ** 2
    kept, spectrum = 1 - ALL["CARResults"].lambda_, np.linalg.eigvalsh(X.corr())
    of_noise = kept**2 * np.sum(spectrum / (1 - kept + kept * spectrum)) / 59
    resid = y - ALL["RefitResults"].predict(X)
    mse, se = (ALL["CrossValidationResults"].to_frame()[column] for column in ("mse", "se"))
    return {
        "CARResults": {"ranks": stats.rankdata(-importance), "rsquared_null": of_noise},
        "StabilityResults": {"frequency": np.ones(4), "threshold": 1},
        "MultiCARResults": {"pvalues": np.tile(ALL["CARResults"].pvalues, (4, 1)).T},
        "Selection": {"positions": np.argsort(-importance), "threshold": importance.min()},
        "RefitResults": {"resid": resid, "rsquared": 1 - np.mean(resid**2) / y.var()},
        "CrossValidationResults": {
            "best_size": mse.idxmin(),
            "one_se_size": min(mse.index[mse <= mse.min() + se[mse.idxmin()]]),
        },
    }


def cat_fields(y, X):
    cat = ALL["CATResults"]
    importance = literal_cat(X, y > 1, cat.lambda_, cat.lambda_var, cat.freqs)[:, 0] ** 2
    return {
        "CATResults": {
            "importance": importance,
            "ranks": stats.rankdata(-importance),
            # tests/cat/test_class_pvalues.py checks them against permutations.
            "pvalues": cat.to_frame()["pvalue"][NAMES],
        },
        "CATSelection": {"positions": np.argsort(-importance), "threshold": importance.min()},
    }


def importance_fields(y, X):
    shares = np.array(list(by_orderings(dict(X.items()), y, pmvd=True).values()))
    pmvd = {
        "pmvd": shares,
        "pmvd_rank": stats.rankdata(-shares),
        "pmvd_diff": [one - other for one, other in combinations(shares, 2)],
    }

    def mean_slope(term, size):
        models = [[term, *rest] for rest in combinations(X.columns.drop(term), size - 1)]
        return np.mean([np.linalg.lstsq(X[model].assign(one=1), y)[0][0] for model in models])

    averages = [[mean_slope(term, size) for size in range(1, 5)] for term in NAMES]
    replicates = ALL["BootstrapResults"].replicates
    bse = pd.DataFrame({metric: replicates[metric].std() for metric in METRICS})
    evaluated = {"bse": bse["lmg"], "average_coefficients": averages, "ave_coeffs": averages}
    within = ALL["PooledResults"].replicates["lmg"].groupby(np.arange(120) // 60).var().mean()
    signs = {"signs": np.sign(np.linalg.lstsq(X.assign(one=1), y)[0][:4])}
    exact = signs | {"bse": np.zeros(4)}  # no ordering was sampled
    halves = [by_orderings(dict(X[k::2].items()), y[k::2]) for k in (0, 1)]
    segments = pd.DataFrame(dict(enumerate(halves))).loc[ALL["SegmentResults"].estimates.index]
    # R has no pmvd. Its slots come from the code that gives those of the other metrics.
    in_r = interval_slots(estimate_of(ALL["BootEvalResults"]))
    evaluated |= {f"pmvd{slot}": in_r[f"pmvd{slot}".replace("_", ".")] for slot in BOOT_SLOTS}
    return {
        "SegmentResults": {"estimates": segments},
        "RelativeImportanceResults": exact,
        "RelimpResults": exact | pmvd,
        "BootstrapResults": {"bse": bse, "n_resamples": 60, "n_singular": 0},
        "PooledResults": {
            "bse": np.sqrt(within * 60 / 59).to_frame("lmg"),
            "n_resamples": 60,
            "n_singular": 0,
        },
        "BootEvalResults": pmvd | evaluated | signs,
    }


def causal_fields(y, X):
    chosen = X[ALL["RCResults"].selected]
    path = {
        "loo_mse": [loo_error(chosen.iloc[:, :k], y) for k in range(1, 5)],
        "variance_ratio": chosen.var(ddof=0) / y.var(),
    }
    criteria = [
        [np.nan if i == j else two_structures(np.cov([X[i], X[j], y])) for j in chosen]
        for i in chosen
    ]
    x1, x2, x3 = X.to_numpy().T[:3]
    e2, e3 = (x - np.polyval(np.polyfit(x1, x, 1), x1) for x in (x2, x3))
    r = min(abs(np.corrcoef(*pair)[0, 1]) for pair in [(e2, e3), (e2 + e3, e2 - e3)])
    return {
        "RCResults": {"path": pd.DataFrame(path), "criteria": criteria},
        "CriterionResults": {
            "statistic": two_structures(np.cov([x1, x2, x3])),
            "pvalue": stats.beta.sf(r**2, 0.5, 57 / 2),
        },
    }


@pytest.fixture(scope="module")
def independent():
    """By class, the fields that R does not have, computed from their definitions."""
    y, X = problem(1, 60, 4)
    X = pd.DataFrame(X, columns=NAMES)
    known = car_fields(y, X) | cat_fields(y, X) | importance_fields(y, X) | causal_fields(y, X)
    return {name: {"nobs": 60} | known.get(name, {}) for name in ALL} | {
        "FdrResults": {"nobs": 300}
    }


def is_numeric(value):
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, Number | np.ndarray | pd.Series | pd.DataFrame)


@each
def test_every_numeric_field_has_a_parity_case_or_its_independent_value(results, independent):
    kind = pycare.BootEvalResults if isinstance(results, pycare.BootstrapResults) else type(results)
    kind = pycare.SDAResults if kind is pycare.DiscriminantResults else kind
    compared = {
        output.name for case in CASES if isinstance(case.result, kind) for output in case.outputs
    }
    known, values = independent[type(results).__name__], fields(results)
    for name, expected in known.items():
        by_column = isinstance(expected, pd.DataFrame)
        assert_close(values[name][expected.columns] if by_column else values[name], expected)
    others = [name for name, value in values.items() if is_numeric(value) and name not in known]
    assert [name for name in others if not compared & {name, COMPARED_AS.get(name)}] == []


@pytest.mark.parametrize(("lambda_", "exact"), [(0, True), (0.3, True), (None, False)])
def test_pvalues_are_called_exact_only_for_a_given_intensity(X, y, lambda_, exact):
    assert ("exact" in str(pycare.carscore(X, y, lambda_=lambda_).summary())) == exact
