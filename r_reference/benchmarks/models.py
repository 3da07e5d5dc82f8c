"""The timed comparisons of models that are fitted once for each subset."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

from pycare import RelativeImportance
from r_reference.benchmarks.races import simulate
from r_reference.benchmarks.timing import Row, faster, in_python, in_r, medians

_DOMIR = """domir::domir(reformulate(names(d)[-1], "y"), function(formula) {
  with(glm(formula, binomial, d), 1 - deviance / null.deviance)
}, .cdl = FALSE, .cpt = FALSE)"""
_GLMM_HP = """model <- lme4::lmer(y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6 + (1 | group), data = d)
glmm.hp::glmm.hp(model)"""


def models() -> Iterator[Row]:
    X, latent = simulate(2000, 10)
    y = (latent > 0).astype(float)
    logit = sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    ours, theirs = _race(logit, _DOMIR, _frame(y, X))
    yield faster("lmg of a logit, 10 terms, 2,000 rows", ours, "domir", theirs, 50)

    (X, y), group = simulate(1000, 7), np.arange(1000) % 50
    y += np.random.default_rng(2).normal(0, y.std() / 2, 50)[group]
    mixed = sm.MixedLM(y, sm.add_constant(X), group).fit()
    ours, theirs = _race(mixed, _GLMM_HP, _frame(y, X).assign(group=group))
    yield faster("lmg of a mixed model, 7 terms, 1,000 rows", ours, "glmm.hp", theirs, 120)


def mixed() -> Iterator[Row]:
    rng = np.random.default_rng(2)
    for family, n, random, target in [
        ("gaussian", 3000, "(1 | plot) + (1 | year)", 10),
        ("binomial", 400, "(1 | site/plot)", 15),
        ("poisson", 400, "(1 | site/plot)", 15),
    ]:
        (X, signal), plot, year = simulate(n, 5), np.arange(n) // 10, rng.integers(20, size=n)
        effects = sum(rng.normal(0, 0.6, n)[groups] for groups in (plot, plot // 4, year))
        eta = signal / signal.std() + effects
        draws = {
            "gaussian": rng.normal(eta),
            "binomial": rng.logistic(eta) > 0,
            "poisson": rng.poisson(np.exp(eta / 2)),
        }
        d = _frame(draws[family].astype(float), X)
        d = d.join(pd.DataFrame({"site": plot // 4, "plot": plot, "year": year}, dtype="category"))
        formula = f"y ~ x0 + x1 + x2 + x3 + x4 + {random}"
        fit = f"lmer({formula}" if family == "gaussian" else f"glmer({formula}, family = {family}"
        # MuMIn looks for the data of its null model in the global environment.
        code = f"assign('d', d, globalenv()); glmm.hp::glmm.hp(lme4::{fit}, data = d))"
        theirs = in_r(code, d=d)
        shares = partial(_shares, formula, d, family)
        shares()  # which imports the engine
        times = medians({"ours": in_python(shares), "R": theirs}, rounds=3)
        task = f"lmg of a {family} model with `{random}`, 5 terms, {n:,} rows".replace("|", r"\|")
        yield faster(task, times["ours"], "glmm.hp", times["R"], target)


def _shares(formula: str, d: pd.DataFrame, family: Any) -> object:
    return RelativeImportance.from_formula(formula, d, family=family).fit()


def _frame(y: np.ndarray, X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"y": y}).join(pd.DataFrame(X).add_prefix("x"))


def _race(fit: object, code: str, d: pd.DataFrame) -> list[float]:
    ours = in_python(lambda: RelativeImportance.from_results(fit).fit())
    return list(medians({"ours": ours, "R": in_r(code, d=d)}, rounds=3).values())
