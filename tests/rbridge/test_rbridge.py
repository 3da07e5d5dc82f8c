"""compare, to_r and from_r, and the live checks on R's own data and on random problems."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pycare
from pycare import CAR, InputError, RSeed, boot_relimp, calc_relimp, carscore, fdrtool, slm
from pycare.rbridge import compare, from_r, session, to_r
from pycare.rbridge.session import evaluate
from pycare.rbridge.twins import Output
from r_reference.harness import input_path
from tests.helpers import assert_close, problem

pytestmark = pytest.mark.filterwarnings("ignore::pycare.PycareWarning")

HOSTILE = ['a"); stop("run', "b`c", "é ü", "`", "NA"]


def assert_passes(results):
    report = compare(results)
    assert report.passed, str(report.summary())


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("shape", "seed"), [((5, 2), 0), ((12, 12), 1), ((40, 7), 1), ((40, 7), 2), ((20, 150), 2)]
)
def test_random_shrinkage_problems(needs_r, shape, seed):
    needs_r("care", "corpcor")
    y, X = problem(seed, *shape)
    if seed:
        X[:, 1] = X[:, 0] + 0.01 * (seed - 1) * X[:, 1]
    assert_passes(carscore(X, y))
    assert_passes(slm(X, y, [[], [1], range(shape[1])]))
    assert_passes(CAR(y, X, weights=np.random.default_rng(seed).uniform(0.2, 3, len(y))).fit())


@pytest.mark.parametrize(
    ("formula", "seed"), [("y ~ .", 0), ("y ~ .", 1), ("y ~ a*f + b", 0), ("y ~ f*g + a", 2)]
)
def test_random_importance_problems(needs_r, formula, seed):
    needs_r("relaimpo")
    (y, X), rng = problem(seed, 150, 3), np.random.default_rng(seed)
    d = pd.DataFrame(X, columns=list("abc")).assign(
        y=y, f=rng.choice(list("pqr"), 150), g=rng.choice(list("uvw"), 150)
    )
    options = {"weights": rng.uniform(0.2, 3, 150) if seed else None}
    if formula == "y ~ .":
        options |= {
            "always": "c",
            "groups": {"one": ["b"], "two": ["g", "a"]},
            "type": ["lmg", "last"],
        }
    assert_passes(calc_relimp(formula, d, **options))
    assert_passes(boot_relimp(formula, d, b=4, rng=RSeed(seed), **options))


@pytest.mark.parametrize("seed", range(2))
def test_random_fdr_problems(needs_r, seed):
    needs_r("fdrtool")
    rng = np.random.default_rng(seed)
    z = rng.normal(size=800) * rng.uniform(0.5, 2) + 5 * (rng.random(800) < 0.1)
    assert_passes(fdrtool(z))
    assert_passes(fdrtool(np.tanh(z / 15), statistic="correlation"))
    assert_passes(fdrtool(rng.random(800) ** rng.choice([1, 9], 800), statistic="pvalue"))


@pytest.mark.parametrize("prescreen", [None, 30, "bh", "fndr", "hc"])
def test_cross_validation(needs_r, prescreen):
    needs_r("care", "crossval", "fdrtool")
    y, X = problem(1, 40, 300)
    X[:, 40:] = np.random.default_rng(2).normal(size=(40, 260))
    assert_passes(
        carscore(X, y).cross_validate(
            [0, 4, 25], prescreen=prescreen, repeats=1 if prescreen else 2, rng=RSeed(3)
        )
    )


def test_efron2004(needs_r):
    needs_r("care")
    d = from_r(
        evaluate(
            'data(efron2004, package = "care", envir = environment()); with(efron2004, cbind(y, x))'
        )
    )
    y, X = d.iloc[:, 0], d.iloc[:, 1:]
    for results in (carscore(X, y, lambda_=0), carscore(X, y), slm(X, y)):
        assert_passes(results)


def test_lu2004_and_its_published_prediction_errors(needs_r):
    needs_r("care")
    X = pycare.datasets.load_lu2004()
    X = (X - X.mean()) / X.std()
    y = X.pop("y")
    results = carscore(X, y)
    assert_passes(results)
    assert_passes(slm(X, y, pycare.make_predlist(results.ordering, [36, 85, 403])))
    cv = results.cross_validate(
        [36, 60, 85], lambda_var=None, repeats=100, rng=RSeed(12345)
    ).to_frame()
    assert_close(
        [*cv["mse"], cv["se_r"][36]], [0.3282555435, 0.3032631872, 0.2913426987, 0.0070367281], 1e-8
    )


def test_the_report(needs_r, X, y):
    needs_r("care")
    report = compare(carscore(X.set_axis(HOSTILE, axis=1), y))
    frame = report.to_frame().set_index("output")
    assert frame.columns.tolist() == ["max_abs_diff", "tolerance", "passed"]
    assert (report.passed, report.message, report.unchecked) == (True, None, ["pvalues"])
    assert frame.loc["pvalues", "passed"] is pd.NA
    text = str(report.summary())
    assert all(part in text for part in ("care::carscore", "unchecked", *report.versions.values()))
    assert report.plot().has_data()


def test_where_r_differs_or_fails_the_report_does_not_pass(needs_r, X, y):
    needs_r("care", "relaimpo")
    # Neither case hangs on rounding: R takes so small a variance for 0, and needs two predictors.
    differing = compare(carscore(X.assign(Catholic=X["Catholic"] * 1e-12), y, lambda_=0))
    assert not differing.passed
    assert "R differs in scores" in differing.message
    failing = compare(calc_relimp(y, X[["Catholic"]]))
    assert not failing.passed
    assert not failing.to_frame()["passed"].any()
    assert re.match(r"R failed: \S.{9}", failing.message)
    assert "differences.md" in failing.message
    assert not compare(CAR(y, X, weights=np.arange(47)).fit().select().refit()).passed


def test_a_gap_on_one_side_differs_and_small_units_hide_nothing():
    assert Output("x", [1, np.nan], "x").difference(np.array([1, np.nan])) == 0
    assert Output("x", [1, np.nan], "x").difference(np.array([1, 2])) == np.inf
    slope, theirs = Output("slope", 1e-12, "b", has_units=True), np.array([2e-12])
    assert slope.difference(theirs) > slope.allowance(theirs)


def test_what_r_cannot_repeat_is_refused(X, y):
    with pytest.raises(InputError, match="RSeed"):
        compare(boot_relimp(y, X, b=10, rng=1))
    with pytest.raises(InputError, match="no counterpart of StabilityResults"):
        compare(carscore(X, y).stability(k=2, n_resamples=2))


def test_care_objects_are_the_ones_r_makes(needs_r, X, y):
    needs_r("care")
    X = X.set_axis(HOSTILE, axis=1)
    fit = slm(X, y, {"small": [0], "large": [0, 1, 4]})
    inputs = {"X": X, "y": y.to_numpy(), "fit": to_r(fit), "car": to_r(carscore(X, y))}
    code = """X <- as.matrix(X); theirs <- care::slm(X, y, list(small = 1, large = c(1, 2, 5)))
    list(all.equal(fit, theirs), all.equal(car, care::carscore(X, y)), predict(fit, X), theirs)"""
    same_fit, same_scores, predicted, theirs = from_r(evaluate(code, inputs))
    assert same_fit.tolist() == same_scores.tolist() == [True]
    assert_close(predicted, fit.predict(X))
    assert_close(theirs.predict(X.iloc[:, ::-1]), fit.predict(X))
    assert_close(theirs.to_frame(), fit.to_frame())


@pytest.mark.parametrize(
    ("in_r", "ours"),
    [
        (
            'calc.relimp(swiss, type = c("lmg", "car"), diff = TRUE)',
            lambda d: calc_relimp(d, type=["lmg", "car"], diff=True),
        ),
        (
            'calc.relimp(swiss, groups = 2:3, always = "Catholic", rela = TRUE)',
            lambda d: calc_relimp(
                d, groups=["Agriculture", "Examination"], always="Catholic", rela=True
            ),
        ),
        (
            "booteval.relimp(relaimpo::boot.relimp(swiss[1:4], b = 45), level = c(0.8, 0.9), sort = TRUE)",
            lambda d: pycare.booteval_relimp(
                boot_relimp(d.iloc[:, :4], b=45, rng=RSeed(1)), level=[0.8, 0.9], sort=True
            ),
        ),
    ],
)
def test_r_prints_and_plots_importance_as_its_own(needs_r, swiss, in_r, ours):
    needs_r("relaimpo")
    code = f"""set.seed(1); pdf(NULL); plot(ours); dev.off()
    list(capture.output(print(ours)), capture.output(print(relaimpo::{in_r})))"""
    printed, expected = from_r(evaluate(code, {"ours": to_r(ours(swiss))}))
    assert " ".join(printed).split() == " ".join(expected).split()


def test_every_kind_of_na_survives_both_ways(needs_r):
    needs_r()
    original = evaluate("""data.frame(
      int = c(1L, NA), real = c(NA, 0.5), flag = c(TRUE, NA), text = c("NA", NA), row.names = c("u", "v"),
      grade = factor(c(NA, "z"), c("z", "unused"), ordered = TRUE))""")
    frame = from_r(original)
    assert frame.isna().to_numpy().tolist() == [[0, 1, 0, 0, 1], [1, 0, 1, 1, 0]]
    assert frame["grade"].cat.categories.tolist() == ["z", "unused"]
    assert frame.dtypes[["int", "flag"]].tolist() == ["Int64", "boolean"]
    assert evaluate("identical(a, b)", {"a": original, "b": to_r(frame)})[0]


def test_vectors_and_matrices_keep_their_names(needs_r):
    needs_r()
    assert from_r(evaluate("c(a = 1L, b = 2L)")).to_dict() == {"a": 1, "b": 2}
    matrix = from_r(evaluate('matrix(c(1:3, NA), 2, dimnames = list(c("r", "s"), c("a", "b")))'))
    assert matrix.fillna(0).to_dict() == {"a": {"r": 1, "s": 2}, "b": {"r": 3, "s": 0}}
    assert from_r(evaluate('as.Date("2020-02-29")')).item() == pd.Timestamp("2020-02-29")


def test_an_integer_na_from_r_is_a_missing_value(needs_r):
    needs_r()
    results = calc_relimp(
        from_r(evaluate("read.csv(path)", {"path": str(input_path("integer-na"))}))
    )
    assert (results.nobs, *results.lmg.round(8)) == (8, 0.00459514, 0.16848424)


@pytest.mark.parametrize("code", ["lm(y ~ {}, d)", "glm(y > 0 ~ {}, binomial, d)"])
@pytest.mark.parametrize("right", ["a + f + b", "f * a + g"])
def test_dummies_that_span_the_intercept_of_an_r_fit(needs_r, factors, code, right):
    needs_r()
    usual, spanned = (
        pycare.RelativeImportance.from_results(
            from_r(evaluate(code.format(terms), {"d": factors}))
        ).fit()
        for terms in (right, f"{right} - 1")
    )
    pd.testing.assert_frame_equal(spanned.importance, usual.importance, rtol=1e-9)
    assert "intercept is kept" in str(spanned.summary())
    assert "intercept is kept" not in str(usual.summary())


def test_an_lm_fit(needs_r, factors):
    needs_r()
    fit = from_r(evaluate("lm(y ~ a*f + b, d, weights = 1:60, subset = c > -9)", {"d": factors}))
    expected = calc_relimp("y ~ a*f + b", factors, weights=np.arange(1, 61))
    pd.testing.assert_series_equal(calc_relimp(fit).lmg, expected.lmg)
    refused = {
        "lm(y ~ a - 1, d)": "intercept",
        "glm(y > 0 ~ a, binomial, d, y = FALSE)": "y = FALSE",
    }
    for code, message in refused.items():
        with pytest.raises(InputError, match=message):
            from_r(evaluate(code, {"d": factors}))


def test_a_missing_package_is_named_with_its_command(needs_r, monkeypatch):
    needs_r()
    with pytest.raises(pycare.BridgeError, match=r'lacks absent\..*install.packages\("absent"\)$'):
        evaluate("1", packages=["absent"])
    monkeypatch.setattr(session, "missing_packages", list)
    with pytest.raises(pycare.BridgeError, match=r'Before R 4.4.*version\("MuMIn", "1.47.5"\)'):
        evaluate("1", packages=["lme4", "MuMIn"])


@pytest.mark.parametrize(
    ("rpy2", "r_home", "message"),
    [
        ("raise ModuleNotFoundError(name='rpy2')", "somewhere", 'pip install ".[r]"'),
        ("raise RuntimeError('no symbol')", "somewhere", "no symbol). Build it for this R"),
        ("", "", "R was not found: install it"),
    ],
)
def test_a_broken_bridge_says_what_mends_it(tmp_path, monkeypatch, rpy2, r_home, message):
    (tmp_path / "rpy2.py").write_text(rpy2)
    monkeypatch.syspath_prepend(tmp_path)
    for module in "rpy2", "rpy2.robjects":
        monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("R_HOME", r_home)
    with pytest.raises(pycare.BridgeError, match=re.escape(message)):
        session.robjects.__wrapped__()  # past the cache, which may hold a running R


def test_python_can_still_be_started_after_r(needs_r):
    needs_r()
    assert python("import ssl").stderr == ""


def test_importing_starts_no_r_and_nothing_slow():
    slow = ["rpy2", "matplotlib", "sklearn", "dask", "formulaic", "scipy.stats", "statsmodels.api"]
    run = python(f"import sys, pycare; print([name for name in {slow} if name in sys.modules])")
    assert run.stdout == "[]\n"


def test_r_objects_must_be_converted_and_unnamed_ones_match_by_position(needs_r, X, y):
    needs_r()
    matrix, response = evaluate("as.matrix(swiss[-1])"), evaluate("swiss[[1]]")
    with pytest.raises(InputError, match="from_r"):
        carscore(matrix, response)
    assert_close(carscore(from_r(matrix), from_r(response)), carscore(X, y))


def test_changed_data_are_not_blamed_on_r():
    y, X = problem(1, 30, 3)
    fits = slm(X, y), carscore(X, y), calc_relimp(y, X)
    X[0, 0] += 1
    for fit in fits:
        with pytest.raises(pycare.DataUnavailableError, match="changed"):
            compare(fit)
