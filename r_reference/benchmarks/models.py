"""The timed comparisons of models that are fitted once for each subset."""

from collections.abc import Iterator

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


def _frame(y: np.ndarray, X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"y": y}).join(pd.DataFrame(X).add_prefix("x"))


def _race(fit: object, code: str, d: pd.DataFrame) -> list[float]:
    ours = in_python(lambda: RelativeImportance.from_results(fit).fit())
    return list(medians({"ours": ours, "R": in_r(code, d=d)}, rounds=3).values())
