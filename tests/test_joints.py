"""Every model, with every pair of its options, through every follow-up.

A new model, option or follow-up is a row in one of the three tables.
"""

import pickle
import re
from contextlib import suppress
from functools import cache, partial
from itertools import combinations
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from pycare import (
    CAR,
    CAT,
    RC,
    DataUnavailableError,
    MultiCAR,
    PartialCorrelations,
    RelativeImportance,
)
from pycare.report.results import estimate_of
from tests.helpers import assert_close, assert_same_table
from tests.reading import prose

pytestmark = pytest.mark.filterwarnings("ignore")


def study(n=96):
    rng = np.random.default_rng(3)
    d = pd.DataFrame(rng.normal(size=(n, 5)) + rng.normal(size=(n, 1)), columns=[*"abce", "pre"])
    d["e"], d["w"], d["age"] = np.exp(d.e), rng.uniform(0.5, 2, n), rng.normal(size=n) + d.a
    d["region"], d["site"] = np.tile(["north", "south"], n // 2), np.arange(n) % 12
    d["batch"], d["g"] = rng.choice(["p", "q", "r"], n), rng.choice(["u", "v", "x"], n)
    # The south lacks the reference level of one factor, and the last level of another.
    south = d.region == "south"
    d.loc[south & (d.g == "u"), "g"], d.loc[south & (d.batch == "r"), "batch"] = "v", "p"
    signal = d.a - d.b + (d.g == "x") + d.age / 2 + rng.normal(size=12)[d.site]
    d["y"], d["y2"] = signal + d.pre + rng.normal(size=n), d.c + rng.normal(size=n)
    d["kind"] = np.where(signal + rng.normal(size=n) > 0.3, "case", "control")
    d["visits"] = rng.poisson(np.exp(signal / 4))
    d["time"], d["died"] = rng.exponential(np.exp(-signal / 2)), rng.random(n) < 0.7
    return d.set_axis([f"row{i}" for i in range(n)])


class Option(NamedTuple):
    terms: str = ""
    model: tuple = ()  # pairs of a keyword and its value
    fit: tuple = ()


OPTIONS = {
    "factor": Option(" + g"),
    "function": Option(" + log(e)"),
    "interaction": Option(" + a:b"),
    "offset": Option(" + offset(pre)"),
    "weights": Option(model=(("weights", "w"),)),
    "covariates": Option(model=(("covariates", ("age", "batch")),)),
    "drop": Option(model=(("missing", "drop"),)),
    "mean": Option(model=(("missing", "mean"),)),
    "always": Option(model=(("always", "c"),)),
    "lambda": Option(fit=(("lambda_", 0.6),)),
    "diagonal": Option(fit=(("diagonal", True),)),
    "normalize": Option(fit=(("normalize", True),)),
    "free": Option(" + a:c", fit=(("hierarchy", False),)),
    "conditional": Option(fit=(("measure", "conditional"),)),
    "adjusted": Option(fit=(("measure", "adjusted"),)),
}
CLASH = {"drop", "mean"}


def from_statsmodels(fitter):
    def model(formula, data, *, always=None, missing="raise", **options):
        if missing == "mean":
            raise ValueError("statsmodels fills no gaps")
        if formula.count("offset(pre)"):
            formula, options["offset"] = formula.replace(" + offset(pre)", ""), data.pre
        fit = fitter(formula.replace("log(", "np.log("), data, missing, **options)
        return RelativeImportance.from_results(fit, always=always)

    return model


def least_squares(formula, data, missing, weights=None):
    return smf.wls(formula, data, weights=data[weights] if weights else 1, missing=missing).fit()


def poisson(formula, data, missing, weights=None, offset=None):
    options = {"offset": offset} | ({"var_weights": data[weights]} if weights else {})
    return smf.glm(formula, data, family=sm.families.Poisson(), missing=missing, **options).fit()


def mixed(formula, data, missing):
    return smf.mixedlm(formula, data, groups="site", missing=missing).fit(maxiter=5)


def network(formula, data, **options):
    """Of the formula's columns, with exact tests, since they have few pairs."""
    columns = re.split(r" [~+] ", formula)
    if not all(name in data for name in columns):
        raise TypeError("a network takes plain columns")
    model = PartialCorrelations(data[[*columns, *options.get("covariates", ())]], **options)
    return SimpleNamespace(fit=partial(model.fit, lambda_=0))


def with_family(family, random=""):
    def model(formula, data, **options):
        return RelativeImportance.from_formula(formula + random, data, family=family, **options)

    return model


class Model(NamedTuple):
    make: object
    response: str
    options: str  # those that are crossed
    follow_ups: str


SCORES = "factor function interaction drop mean lambda diagonal"
SHARES = "factor function interaction drop always normalize"
MODELS = {
    "CAR": Model(
        CAR.from_formula,
        "y",
        f"{SCORES} offset weights covariates",
        "by refit cv predictions stability",
    ),
    "survival": Model(
        CAR.from_formula, "Surv(time, died)", f"{SCORES} covariates", "by refit cv stability"
    ),
    "MultiCAR": Model(
        MultiCAR.from_formula, "cbind(y, y2)", f"{SCORES} offset weights covariates", "one"
    ),
    "CAT": Model(
        CAT.from_formula,
        "kind",
        f"{SCORES} weights covariates",
        "by classify cv predictions stability",
    ),
    "RC": Model(RC.from_formula, "y", "function interaction offset drop", "resample"),
    "shares": Model(
        RelativeImportance.from_formula,
        "y",
        f"{SHARES} offset weights adjusted",
        "by bootstrap conf_int",
    ),
    "joint shares": Model(
        RelativeImportance.from_formula,
        "cbind(y, y2)",
        f"{SHARES} offset weights adjusted",
        "by bootstrap",
    ),
    "WLS": Model(
        from_statsmodels(least_squares), "y", f"{SHARES} weights adjusted", "by bootstrap"
    ),
    "GLM": Model(from_statsmodels(poisson), "visits", f"{SHARES} offset weights", "by bootstrap"),
    "network": Model(network, "y", "drop mean covariates", ""),
    "mixed": Model(from_statsmodels(mixed), "y", f"{SHARES} conditional".replace("drop", ""), "by"),
    "crossed": Model(
        with_family("gaussian", " + (1 | site) + (1 | batch)"),
        "y",
        "drop always offset free conditional",
        "by bootstrap",
    ),
    "negative binomial": Model(
        with_family("negative_binomial"), "visits", "drop offset weights free", "by bootstrap"
    ),
}


def refit(results):
    return results.select("top", k=len(results.ordering)).refit()


FOLLOW_UPS = {
    "by": lambda results: results.by("region").to_frame(),
    "refit": lambda results: refit(results).fittedvalues,
    "classify": lambda results: refit(results).to_frame(),
    "one": lambda results: refit(results["y"]).fittedvalues,
    "cv": lambda results: results.cross_validate([1, 3], folds=2, repeats=1, rng=1).to_frame(),
    "predictions": lambda results: results.cross_validate(
        3, folds=2, repeats=1, rng=1, clusters="site"
    ).predictions(),
    "stability": lambda results: results.stability(2, n_resamples=1, rng=1).frequency,
    "resample": lambda results: results.stability(2, rng=1),
    "conf_int": lambda results: results.to_frame(conf_int=True),
    "bootstrap": lambda results: results.bootstrap(3, clusters="site", rng=1).replicates,
}
TOO_COARSE = {"stability", "resample"}  # to show the effect of every option


def data_for(options):
    d = study()
    if {"drop", "mean"} & {*options}:
        d.loc[["row4", "row9"], "a"] = np.nan
    return d


def fit(name, options, data):
    model, chosen = MODELS[name], [OPTIONS[option] for option in options]
    formula = f"{model.response} ~ a + b + c" + "".join(option.terms for option in chosen)
    made = model.make(formula, data, **dict(pair for option in chosen for pair in option.model))
    return made.fit(**dict(pair for option in chosen for pair in option.fit))


@cache
def fitted(name, options):
    return fit(name, options, data_for(options))


@cache
def outputs(name, options):
    results = fitted(name, options)
    follow_ups = {each: FOLLOW_UPS[each](results) for each in MODELS[name].follow_ups.split()}
    return {"fit": results.to_frame(), **follow_ups}


def covering(options, size=5):
    """A few sets of options, among which every pair occurs together."""
    allowed = [s for s in combinations(options, min(size, len(options) - 1)) if not {*s} >= CLASH]
    lacking = {pair for each in allowed for pair in combinations(each, 2)}
    while lacking:
        best = max(allowed, key=lambda each: len(lacking.intersection(combinations(each, 2))))
        lacking -= {*combinations(best, 2)}
        yield best


def crossed(*follow_ups):
    """The models that have any of these follow-ups, each with all pairs of its options."""
    return [
        pytest.param(name, options, id=f"{name}-{'-'.join(options)}")
        for name, model in MODELS.items()
        if not follow_ups or {*follow_ups} & {*model.follow_ups.split()}
        for options in covering(model.options.split())
    ]


def assert_different(first, second):
    with pytest.raises(AssertionError):
        assert_same_table(first, second, 1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_any_other_option_changes_the_fit_or_is_refused(name):
    for option in OPTIONS.keys() - MODELS[name].options.split():
        try:
            results = fit(name, (option,), data_for([option]))
        except (TypeError, ValueError):
            continue
        assert_different(results.to_frame(), fitted(name, ()).to_frame())


@pytest.mark.parametrize(("name", "options"), crossed())
def test_each_option_changes_the_fit_beside_any_other(name, options):
    # t-scores have no correlations to shrink.
    idle = {"lambda"} if name == "CAT" and "diagonal" in options else set()
    for option in {*options} - idle:
        others = tuple(other for other in options if other != option)
        assert_different(fitted(name, options).to_frame(), fitted(name, others).to_frame())


@pytest.mark.parametrize("name", MODELS)
def test_each_option_reaches_every_follow_up(name):
    for option in MODELS[name].options.split():
        # A new term, or another ranking, need not get into a small model.
        only_ranks = option in ("factor", "function", "interaction", "diagonal")
        for step, plain in outputs(name, ()).items():
            if step in ("by", "bootstrap") or not (only_ranks or step in TOO_COARSE):
                assert_different(outputs(name, (option,))[step], plain)


@pytest.mark.parametrize(("name", "options"), crossed("by"))
def test_a_segment_equals_the_fit_of_its_rows(name, options):
    d = data_for(options)
    segment, alone = fitted(name, options).by("region")["south"], fit(name, options, d[1::2])
    assert_same_table(segment.to_frame(), alone.to_frame(), 1e-7)
    if hasattr(segment, "select"):
        new = d[1::2].dropna()
        assert_same_table(refit(segment).predict(new), refit(alone).predict(new))


@pytest.mark.parametrize(("name", "options"), crossed("refit", "one", "classify"))
def test_a_refit_predicts_its_own_fitted_values(name, options):
    d, results = data_for(options), fitted(name, options)
    for each in [results["y"]] if name == "MultiCAR" else [results, results.by("region")["south"]]:
        model = refit(each)
        record = estimate_of(model)
        own = record.design.get().data
        rows = d.loc[own.x.index]
        if name == "CAT":
            expected = record.model.posterior(own.columns(record.columns))
            assert_close(model.remove_data().predict_proba(rows), expected)
        else:
            assert_same_table(model.remove_data().predict(rows), model.fittedvalues)


@pytest.mark.parametrize(("name", "options"), crossed())
def test_changing_the_frame_afterwards_changes_nothing_or_raises(name, options):
    d = data_for(options)
    results = fit(name, options, d)
    d.loc[:, ["a", "y", "w", "pre", "age"]] = d[["b", "c", "e", "y2", "pre"]].to_numpy()
    d.sort_values("c", inplace=True, ignore_index=True)
    for step, expected in outputs(name, options).items():
        with suppress(DataUnavailableError):
            found = results.to_frame() if step == "fit" else FOLLOW_UPS[step](results)
            assert_same_table(found, expected)


@pytest.mark.parametrize(("name", "options"), crossed())
def test_a_result_without_its_data_keeps_its_numbers_and_nothing_of_the_rows(name, options):
    small = pickle.dumps(fitted(name, options).remove_data())
    assert b"row17" not in small
    assert_same_table(pickle.loads(small).to_frame(), outputs(name, options)["fit"])


@pytest.mark.parametrize(
    "name", [n for n, model in MODELS.items() if "covariates" in model.options]
)
def test_every_summary_says_how_the_covariates_were_taken(name):
    results = fit(name, ("covariates",), study().assign(batch=np.arange(96) % 5))
    derived = [results]
    if hasattr(results, "select"):
        derived += [
            results.select(),
            refit(results),
            results.by("region"),
            results.cross_validate(3, folds=2, repeats=1, rng=1),
            results.stability(2, n_resamples=1, rng=1),
        ]
    for each in derived:
        notes = prose(each.summary())
        assert "'age', 'batch' by a slope" in notes
        assert "'batch' has only a few whole numbers" in notes
