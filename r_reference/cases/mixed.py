"""Nakagawa's R² of mixed and plain models, families from a formula, and free interactions."""

from typing import Any

import pandas as pd

from pycare import RelativeImportance
from r_reference.harness import Case, Inputs

_NESTED, _CROSSED = "(1 | site/plot)", "(1 | site/plot) + (1 | year)"
_LMER = "lme4::lmer({}, d, control = lme4::lmerControl('bobyqa'))"
_GLMER = "lme4::glmer({{}}, d, {}, control = lme4::glmerControl('bobyqa', tolPwrss = 1e-11))"
_GLM = "glm({{}}, {}, d, control = list(epsilon = 1e-13))"
_GLM_NB = "MASS::glm.nb({}, d, control = glm.control(1e-12, 100))"
_RESIDUALS = {
    "gaussian": [""],
    "binomial": ["_theoretical", "_delta"],
    "poisson": ["_delta", "_lognormal", "_trigamma"],
    "negative_binomial": ["_delta", "_lognormal", "_trigamma"],
}


def _lmg(model: RelativeImportance, terms: list[str], **options: Any) -> pd.Series:
    return model.fit(**options).importance["lmg"][terms]


def _nakagawa(name: str, response: str, rest: str, family: str, fit: str, tolerance: float) -> Case:
    """Every R² that MuMIn has, of the full model, and the share of each of its two terms."""
    full, only_a, only_f, null = (
        fit.format(f"{response} ~ {terms} + {rest}") for terms in ("a + f", "a", "f", "1")
    )
    code = (
        f"r2 <- lapply(list({full}, {only_a}, {only_f}, {null}), MuMIn::r.squaredGLMM, envir = environment())\n"
        "a <- (r2[[1]] - r2[[3]] + r2[[2]] - r2[[4]]) / 2\n"
        "list(rsquared = c(r2[[1]]), a = c(a), f = c(r2[[1]] - r2[[4]] - a))"
    )

    def ours(i: Inputs) -> dict[str, list[float]]:
        model = RelativeImportance.from_formula(f"{response} ~ a + f + {rest}", i.d, family=family)
        names = [kind + each for kind in ("marginal", "conditional") for each in _RESIDUALS[family]]
        fits = [model.fit(measure=name) for name in names]
        shares = {term: [fit.importance["lmg"][term] for fit in fits] for term in "af"}
        return {"rsquared": [fit.rsquared for fit in fits]} | shares

    return Case(f"nakagawa-{name}", "plots", code, ours, tolerance)


def _glmm_hp(name: str, formula: str, family: str, fit: str, tolerance: float) -> Case:
    """It lets an interaction enter alone, and rounds to four decimals."""
    code = (
        f"d$ab <- d$a * d$b; model <- {fit.format(formula.replace('a:b', 'ab'))}\n"
        "assign('d', d, globalenv()); parts <- tryCatch(glmm.hp::glmm.hp(model), finally = rm('d', envir = globalenv()))\n"
        "list(lmg = parts[[2]][, 'Individual'])"
    )

    def ours(i: Inputs) -> dict[str, pd.Series]:
        model = RelativeImportance.from_formula(formula, i.d, family=family)
        return {"lmg": _lmg(model, ["a", "b", "a:b"], measure="marginal", hierarchy=False)}

    return Case(f"nakagawa-glmm-{name}", "plots", code, ours, tolerance)


_BINOMIAL, _POISSON = _GLMER.format("binomial"), _GLMER.format("poisson")
_COUNTS, _EXPOSURE = "cbind(hits, n - hits)", "offset(log(time))"

CASES = [
    _nakagawa("gaussian-one", "y", "(1 | site) + offset(b)", "gaussian", _LMER, 1e-5),
    _nakagawa("gaussian-crossed", "y", _CROSSED, "gaussian", _LMER, 1e-5),
    _nakagawa("binary", "event", "(1 | site) + (1 | year)", "binomial", _BINOMIAL, 5e-4),
    _nakagawa("trials", _COUNTS, _NESTED, "binomial", _BINOMIAL, 5e-4),
    _nakagawa("poisson", "visits", f"{_NESTED} + {_EXPOSURE}", "poisson", _POISSON, 5e-4),
    _nakagawa("negative-binomial", "pests", "(1 | site)", "negative_binomial", "lme4::glmer.nb({}, d)", 5e-3),
    _nakagawa("plain-gaussian", "y", "1", "gaussian", "lm({}, d)", 1e-10),
    _nakagawa("plain-trials", _COUNTS, "1", "binomial", _GLM.format("binomial"), 1e-6),
    _nakagawa("plain-poisson", "visits", _EXPOSURE, "poisson", _GLM.format("poisson"), 1e-6),
    _nakagawa("plain-negative-binomial", "pests", "1", "negative_binomial", _GLM_NB, 1e-6),
    _glmm_hp("gaussian", f"y ~ a + b + a:b + {_CROSSED}", "gaussian", _LMER, 1e-4),
    _glmm_hp("poisson", "visits ~ a + b + a:b + (1 | site)", "poisson", _POISSON, 5e-4),
    _glmm_hp("plain", "event ~ a + b + a:b", "binomial", _GLM.format("binomial"), 1e-4),
    Case(
        "measure-free-interaction",
        "plots",
        "list(lmg = domir::domir(y ~ a * b, function(f) summary(lm(f, d))$r.squared)$General_Dominance)",
        lambda i: {"lmg": _lmg(RelativeImportance.from_formula("y ~ a * b", i.d), ["a", "b", "a:b"], hierarchy=False)},
    ),
    Case(
        "measure-negative-binomial",
        "plots",
        f"family <- MASS::negative.binomial({_GLM_NB.format('pests ~ a + f')}$theta)\n"
        f"value <- function(f) with({_GLM.format('family').format('f')}, 1 - deviance / null.deviance)\n"
        "list(lmg = domir::domir(pests ~ a + f, value)$General_Dominance)",
        lambda i: {"lmg": _lmg(RelativeImportance.from_formula("pests ~ a + f", i.d, family="negative_binomial"), ["a", "f"], measure="deviance")},
        1e-7,
    ),
]  # fmt: skip
