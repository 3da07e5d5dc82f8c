"""The timed comparisons."""

import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from threadpoolctl import threadpool_limits

import pycare
from pycare.core.types import FloatArray
from r_reference.benchmarks.timing import Row, faster, in_python, in_r, medians, within
from r_reference.independent import loo_error

_CARSCORE = "care::carscore(X, y, verbose = FALSE)"
_SIZES = [*range(10, 201, 10), 403]
_CROSSVAL = """for (k in sizes) crossval::crossval(function(X, y, X.test, y.test) {
  top <- order(-care::carscore(X, y, verbose = FALSE)^2)[1:k]
  fit <- care::slm(X[, top], y, verbose = FALSE)
  mean((predict(fit, X.test[, top], verbose = FALSE) - y.test)^2)
}, X, y, K = 5, B = 20, verbose = FALSE)"""


def simulate(n: int, p: int) -> tuple[FloatArray, FloatArray]:
    """Columns that share five factors, and a response with R² near a half."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n, p))
    X += rng.normal(size=(n, 5)) @ rng.normal(0, 0.4, (5, p))
    signal = X @ rng.normal(size=p)
    return X, signal + signal.std() * rng.normal(size=n)


def simulate_factors(
    n: int, p: int, out: np.ndarray | None = None
) -> tuple[np.ndarray, FloatArray]:
    """As `simulate`, with 100 factors, of which the kth has 1/k of the first one's loadings."""
    rng = np.random.default_rng(1)
    loadings, slopes = rng.normal(0, 2, (100, p)) / np.arange(1, 101)[:, None], rng.normal(size=p)
    X, signal = np.empty((n, p)) if out is None else out, np.empty(n)
    for top in range(0, n, 1000):  # so that a file is written without being held
        rows = X[top : top + 1000]
        rows[:] = rng.normal(size=rows.shape) + rng.normal(size=(len(rows), 100)) @ loadings
        signal[top : top + 1000] = rows @ slopes
    return X, signal + signal.std() * rng.normal(size=n)


def _diabetes() -> tuple[FloatArray, FloatArray]:
    values = pycare.datasets.load_diabetes().to_numpy()
    return values[:, 1:].copy(), values[:, 0].copy()


def car() -> Iterator[Row]:
    for name, (X, y), target in [
        ("200 x 50,000", simulate(200, 50_000), 50),
        ("1,000 x 20,000", simulate(1000, 20_000), 20),
        ("200,000 x 50", simulate(200_000, 50), 60),
        ("diabetes", _diabetes(), 15),
    ]:
        times = medians(
            {"ours": in_python(partial(pycare.carscore, X, y)), "R": in_r(_CARSCORE, X=X, y=y)}
        )
        yield faster(f"`carscore`, {name}", times["ours"], "care", times["R"], target)


def car_large() -> Iterator[Row]:
    X, y = simulate_factors(3000, 6000)
    times = medians(
        {"ours": in_python(partial(pycare.carscore, X, y)), "R": in_r(_CARSCORE, X=X, y=y)}
    )
    yield faster("`carscore`, 3,000 x 6,000", times["ours"], "care", times["R"], 40)


def scaling() -> Iterator[Row]:
    for small, large in [((200, 50_000), (200, 500_000)), ((200_000, 50), (2_000_000, 50))]:
        runs = {str(shape): partial(pycare.carscore, *simulate(*shape)) for shape in (large, small)}
        ours, base = medians({name: in_python(run) for name, run in runs.items()}).values()
        yield within("`carscore`, {:,} x {:,}".format(*large), ours, "a tenth of it", base, 12)


def many() -> Iterator[Row]:
    X, y = simulate(500, 10_000)
    Y = X[:, :300] + y[:, None] / y.std()
    fits = {"many": lambda: pycare.MultiCAR(Y, X).fit(), "one": lambda: pycare.CAR(y, X).fit()}
    ours, one = medians({name: in_python(fit) for name, fit in fits.items()}).values()
    yield within("`MultiCAR`, 300 responses, 500 x 10,000", ours, "one response", one, 2)


def formula() -> Iterator[Row]:
    X, y = simulate(200, 20_000)
    data = pd.DataFrame(X).add_prefix("x").assign(y=y)
    read = partial(pycare.CAR.from_formula, "y ~ . - x7", data)
    ours, fit = medians({"formula": in_python(read), "fit": in_python(read().fit)}).values()
    yield within("reading `y ~ . - a`, 200 x 20,000", ours, "the fit", fit, 1)


def fdr() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    r = np.tanh((rng.normal(size=10**6) + 4 * (rng.random(10**6) < 0.05)) / 10)
    theirs = in_r('fdrtool::fdrtool(r, "correlation", plot = FALSE, verbose = FALSE)', r=r)
    times = medians(
        {"ours": in_python(lambda: pycare.fdrtool(r, statistic="correlation")), "R": theirs}
    )
    yield faster("`fdrtool`, a million correlations", times["ours"], "fdrtool", times["R"], 3)


def crossval() -> Iterator[Row]:
    data = pycare.datasets.load_lu2004()
    values = ((data - data.mean()) / data.std()).to_numpy()
    X, y = values[:, 1:].copy(), values[:, 0].copy()
    ours = in_python(
        lambda: pycare.carscore(X, y).cross_validate(_SIZES, lambda_var=None, repeats=20)
    )
    times = medians({"ours": ours, "R": in_r(_CROSSVAL, X=X, y=y, sizes=_SIZES)}, rounds=3)
    task = "`cross_validate`, lu2004, 21 sizes, 5 x 20 folds"
    yield faster(task, times["ours"], "care and crossval", times["R"], 30)


def importance() -> Iterator[Row]:
    X, y = simulate(500, 18)
    theirs = in_r("relaimpo::calc.relimp(y, X)", X=X, y=y)
    times = medians({"ours": in_python(partial(pycare.calc_relimp, y, X)), "R": theirs}, rounds=3)
    yield faster("`calc_relimp`, exact lmg, 18 terms", times["ours"], "relaimpo", times["R"], 3000)
    X, y = _diabetes()
    ours = in_python(partial(pycare.boot_relimp, y, X, rng=pycare.RSeed(1)))
    times = medians({"ours": ours, "R": in_r("relaimpo::boot.relimp(y, X)", X=X, y=y)}, rounds=3)
    task = "`boot_relimp`, diabetes, 10 terms, b = 1,000"
    yield faster(task, times["ours"], "relaimpo", times["R"], 3000)


def corners() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    d = pd.DataFrame(rng.integers(0, 30, (3000, 8))).add_prefix("f").astype("category")
    d.insert(0, "y", d["f0"].cat.codes / 30 + rng.normal(size=3000))
    theirs = in_r("relaimpo::calc.relimp(lm(y ~ ., d))", d=d)
    ours, theirs = medians(
        {"ours": in_python(partial(pycare.calc_relimp, d)), "R": theirs}
    ).values()
    yield faster("`calc_relimp`, 8 factors of 30 levels", ours, "relaimpo", theirs, 10)

    X, y = simulate(4000, 5)
    resample = partial(pycare.RelativeImportance(y, X).fit().bootstrap, 5000, rng=1)
    with warnings.catch_warnings(action="ignore", category=pycare.ResamplingWarning):
        with_limits = in_python(lambda: resample().conf_int(method="bca"))
        ours, alone = medians({"BCa": with_limits, "alone": in_python(resample)}, 3).values()
    yield within("BCa limits, 4,000 rows, 5,000 resamples", ours, "the bootstrap", alone, 2)


def sampled() -> Iterator[Row]:
    from ls_spa import ls_spa

    X, y = (values - values.mean(axis=0) for values in simulate(2000, 100))
    ours = in_python(lambda: pycare.RelativeImportance(y, X).fit(method="sampled", rng=1))

    def on_one_thread() -> None:
        with threadpool_limits(1):  # with more, numpy's and scipy's pools slow it tenfold
            ls_spa(X, X, y, y, tolerance=1e-3, max_samples=2**17)

    theirs = in_python(on_one_thread)
    times = medians({"ours": ours, "ls-spa": theirs}, rounds=3)
    yield faster("sampled lmg, 100 terms, error 1e-3", times["ours"], "ls-spa", times["ls-spa"], 30)


def rc() -> Iterator[Row]:
    X, y = simulate(200, 5000)

    def press(columns: FloatArray, y: FloatArray) -> float:
        fit = sm.OLS(y, np.column_stack([np.ones(len(y)), columns]), hasconst=True).fit()
        return float(np.mean(fit.get_influence().resid_press ** 2))

    def refit_each(error: Callable[[FloatArray, FloatArray], float]) -> None:
        chosen: list[int] = []
        for _ in range(10):
            rest = [j for j in range(5000) if j not in chosen]
            chosen.append(min(rest, key=lambda j: error(X[:, [*chosen, j]], y)))

    rivals = {"refits by statsmodels' OLS": press, "refits by one bare QR": loo_error}
    timers = {name: in_python(partial(refit_each, error)) for name, error in rivals.items()}
    times = medians({"ours": in_python(lambda: pycare.RC(y, X).fit(k=10))} | timers, rounds=3)
    for name in rivals:
        yield faster("`RC`, ten steps, 200 x 5,000", times["ours"], name, times[name], 100)


def importing() -> Iterator[Row]:
    def timer(module: str) -> float:
        code = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-c", code]))

    ours, theirs = medians(
        {m: partial(timer, m) for m in ("pycare", "statsmodels.api")}, 9
    ).values()
    yield within("`import pycare`", ours, "`statsmodels.api`", theirs, 0.6)
