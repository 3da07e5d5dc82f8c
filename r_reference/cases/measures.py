"""Shares of adjusted R², of several responses, and of GLMs and mixed models."""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

from pycare import RelativeImportance
from r_reference.harness import Case, Difference, Inputs
from r_reference.independent import by_orderings, shapley

_TERMS = ["a", "b", "f"]
_RIGHT = " + ".join(_TERMS)
_EXACT = "control = list(epsilon = 1e-14, maxit = 100)"
_IN_R = {"mcfadden": "r2.m", "cox_snell": "r2.cs", "nagelkerke": "r2.n", "estrella": "r2.e"}
_BINOMIAL, _POISSON = sm.families.Binomial(), sm.families.Poisson()
_LOG = sm.families.links.Log()
_REFITS = "statsmodels, refitted in every ordering"


def _lmg(model: RelativeImportance, terms: list[str] = _TERMS, **options: Any) -> pd.Series:
    return model.fit(**options).importance["lmg"][terms]


def _domir(name: str, value: str, ours: Any, tolerance: float = 1e-10, more: str = "") -> Case:
    code = f"list(lmg = domir::domir(y ~ {_RIGHT}, function(f) {value}{more})$General_Dominance)"
    return Case(f"measure-{name}", "models", code, lambda i: {"lmg": ours(i.d)}, tolerance)


def _analysis(glm: str) -> str:
    """dominanceanalysis refits the call in an environment of its own, where it cannot see `d`."""
    call = f"glm <- quote(glm({glm}, data = NULL, {_EXACT})); glm$data <- d"
    return f"{call}\nshares <- dominanceanalysis::dominanceAnalysis(eval(glm))$contribution.average"


def _likelihood(name: str, glm: str, fit: Any) -> Case:
    def ours(i: Inputs) -> dict[str, pd.Series]:
        model = RelativeImportance.from_results(fit(i.d))
        return {in_r: _lmg(model, measure=measure) for measure, in_r in _IN_R.items()}

    return Case(f"measure-{name}", "models", f"{_analysis(glm)}\nshares", ours, 1e-8)


def _deviance(name: str, response: str, options: str, fit: Any) -> Case:
    refit = f"glm(reformulate(all.vars(f)[-1], quote({response})), {options}, data = d, {_EXACT})"
    return _domir(
        name,
        f"with({refit}, 1 - deviance / null.deviance)",
        lambda d: _lmg(RelativeImportance.from_results(fit(d)), measure="deviance"),
        1e-8,
    )


def _mixed(d: pd.DataFrame, reml: bool = True) -> RelativeImportance:
    fit = smf.mixedlm(f"y ~ {_RIGHT}", d, groups="site").fit(reml=reml)
    return RelativeImportance.from_results(fit)


def _marginal(method: str) -> Case:
    reml = method == "reml"
    refit = f"lme4::lmer(update(f, ~ . + (1 | site)), d, REML = {str(reml).upper()})"
    value = f'MuMIn::r.squaredGLMM({refit})[1, "R2m"]'
    return _domir(f"marginal-{method}", value, lambda d: _lmg(_mixed(d, reml)), 1e-6)


def _joint(d: pd.DataFrame) -> RelativeImportance:
    return RelativeImportance.from_formula(f"cbind(y, z, cost) ~ {_RIGHT}", d)


def _redundancy(measure: str, statistic: str) -> Case:
    rda = "vegan::rda(d[c('y', 'z', 'cost')], model.matrix(f, d)[, -1, drop = FALSE])"
    value = f"vegan::RsquareAdj({rda})${statistic}"
    return _domir(f"responses-{measure}", value, lambda d: _lmg(_joint(d), measure=measure))


def _visits(d: pd.DataFrame) -> Any:
    return smf.poisson(f"visits ~ {_RIGHT}", d, exposure=d.time).fit(disp=0)


def _counts(d: pd.DataFrame) -> Any:
    own = sm.families.Binomial()  # a family remembers its trials
    return smf.glm(f"hits + I(n - hits) ~ {_RIGHT}", d, family=own).fit()


_ADJUSTED = "summary(lm(f, d))$adj.r.squared"

CASES = [
    _domir(
        "adjusted",
        _ADJUSTED,
        lambda d: _lmg(RelativeImportance.from_formula(f"y ~ {_RIGHT}", d), measure="adjusted"),
    ),
    Case(
        "measure-adjusted-always-groups",
        "models",
        "value <- function(f) summary(lm(formula(f), cbind(d, w), weights = w))$adj.r.squared\n"
        "list(lmg = domir::domir(y ~ a + b + c + f + time, value, .all = ~c, .set = list(~ a + time))$General_Dominance)",
        lambda i: {
            "lmg": _lmg(
                RelativeImportance.from_formula(
                    "y ~ a + b + c + f + time", i.d, weights=i.w, always="c", groups=[["a", "time"]]
                ),
                ["b", "f", "G1"],
                measure="adjusted",
            )
        },
    ),
    _redundancy("r2", "r.squared"),
    _redundancy("adjusted", "adj.r.squared"),
    Case(
        "measure-responses-rdacca",
        "models",
        "parts <- rdacca.hp::rdacca.hp(d[c('y', 'z', 'cost')], type.convert(d[c('a', 'b', 'f')], as.is = FALSE), type = 'R2')\n"
        "list(lmg = parts$Hier.part[, 'Individual'])",
        lambda i: {"lmg": _lmg(_joint(i.d))},
        1e-4,  # it rounds to four decimals
    ),
    _likelihood(
        "logit",
        f"event ~ {_RIGHT}, binomial",
        lambda d: smf.logit(f"event ~ {_RIGHT}", d).fit(disp=0),
    ),
    _likelihood(
        "probit",
        f"event ~ {_RIGHT}, binomial('probit')",
        lambda d: smf.probit(f"event ~ {_RIGHT}", d).fit(disp=0),
    ),
    _likelihood("poisson", f"visits ~ {_RIGHT}, poisson, offset = log(time)", _visits),
    _deviance("deviance-poisson", "visits", "poisson, offset = log(time)", _visits),
    _deviance("deviance-counts", "cbind(hits, n - hits)", "binomial", _counts),
    _deviance(
        "deviance-gamma",
        "cost",
        "Gamma('log'), weights = n",
        lambda d: smf.glm(
            f"cost ~ {_RIGHT}", d, family=sm.families.Gamma(_LOG), var_weights=d.n
        ).fit(),
    ),
    _marginal("reml"),
    _marginal("ml"),
    Case(
        "measure-marginal-glmm",
        "models",
        f"model <- lme4::lmer(y ~ {_RIGHT} + (1 | site), data = d)\n"
        "list(lmg = glmm.hp::glmm.hp(model)$hierarchical.partitioning[, 'Individual'])",
        lambda i: {"lmg": _lmg(_mixed(i.d))},
        1e-4,  # it rounds to four decimals
    ),
]


def _share_of_a(value: Any) -> float:
    return shapley(value, _TERMS)["a"]


def _loglike(response: str, d: pd.DataFrame, family: Any, **options: Any) -> Any:
    def loglike(terms: list[str]) -> float:
        formula = f"{response} ~ {' + '.join(['1', *terms])}"
        return smf.glm(formula, d, family=family, **options).fit(tol=1e-12).llf

    return loglike


def _mcfadden(response: str, d: pd.DataFrame, family: Any, **options: Any) -> float:
    loglike = _loglike(response, d, family, **options)
    return _share_of_a(loglike) / -loglike([])


def _nagelkerke(d: pd.DataFrame) -> float:
    loglike = _loglike("event", d, _BINOMIAL)
    null, power = loglike([]), 2 / len(d)
    return _share_of_a(
        lambda terms: np.expm1(power * (null - loglike(terms))) / np.expm1(power * null)
    )


def _of_a(fit: Any, measure: str | None = None) -> float:
    return _lmg(RelativeImportance.from_results(fit), measure=measure)["a"]


def _logit(d: pd.DataFrame, **options: Any) -> Any:
    return smf.glm(f"event ~ {_RIGHT}", d, family=_BINOMIAL, **options).fit()


def _repeated(d: pd.DataFrame, times: Any) -> pd.DataFrame:
    return d.loc[d.index.repeat(times)]


def _one_row_a_trial(d: pd.DataFrame) -> pd.DataFrame:
    successes, failures = _repeated(d, d.hits), _repeated(d, d.n - d.hits)
    return pd.concat([successes.assign(event=1), failures.assign(event=0)], ignore_index=True)


def _with_gaps(d: pd.DataFrame) -> pd.DataFrame:
    return d.assign(b=d.b.where(d.index >= 30))


def _ols_loglike(d: pd.DataFrame) -> Any:
    return lambda terms: smf.ols(f"y ~ {' + '.join(['1', *terms])}", d).fit().llf


_LM = "function(f) summary(lm(f, d))$r.squared"

DIFFERENCES = [
    Difference(
        "glm-offset-dropped",
        "models",
        f"{_analysis(f'visits ~ {_RIGHT} + offset(log(time)), poisson')}\nshares$r2.m[['a']]",
        lambda i: _of_a(_visits(i.d)),
        1e-8,
        what="dominanceanalysis, which drops an `offset()` in the formula: a McFadden share",
        check=lambda i: _mcfadden("visits", i.d, _POISSON, exposure=i.d.time),
        how=_REFITS,
    ),
    Difference(
        "glm-nagelkerke-underflow",
        "models",
        f"d <- d[rep(1:120, 10), ]\n{_analysis(f'event ~ {_RIGHT}, binomial')}\nshares$r2.n[['a']]",
        lambda i: _of_a(_logit(_repeated(i.d, 10)), "nagelkerke"),
        1e-8,
        what="dominanceanalysis on 1,200 rows, where the likelihood underflows: a Nagelkerke share",
        check=lambda i: _nagelkerke(i.d),
        how="the same rows, each once",
    ),
    Difference(
        "glm-frequencies",
        "models",
        f"{_analysis(f'event ~ {_RIGHT}, binomial, weights = n')}\nshares$r2.n[['a']]",
        lambda i: _of_a(_logit(i.d, freq_weights=i.d.n), "nagelkerke"),
        1e-8,
        what="dominanceanalysis with frequency weights: a Nagelkerke share",
        check=lambda i: _nagelkerke(_repeated(i.d, i.d.n)),
        how="the rows written out",
    ),
    Difference(
        "glm-binomial-counts",
        "models",
        f"{_analysis(f'cbind(hits, n - hits) ~ {_RIGHT}, binomial')}\nshares$r2.m[['a']]",
        lambda i: _of_a(_counts(i.d)),
        1e-8,
        what="dominanceanalysis on binomial counts: a McFadden share",
        check=lambda i: _mcfadden("event", _one_row_a_trial(i.d), _BINOMIAL),
        how="one row for each trial",
    ),
    Difference(
        "domir-own-rows",
        "models",
        f"d$b[1:30] <- NA; domir::domir(y ~ a + b + c, {_LM})$General_Dominance[['a']]",
        lambda i: _lmg(
            RelativeImportance.from_formula("y ~ a + b + c", _with_gaps(i.d), missing="drop"), ["a"]
        ).item(),
        what="domir with missing values, where each submodel has its own rows: a share of R²",
        check=lambda i: by_orderings({k: i.d[k][30:] for k in "abc"}, i.y[30:])["a"],
        how="all orderings, on the complete rows",
    ),
    Difference(
        "domir-interaction",
        "models",
        f"domir::domir(y ~ a * b, {_LM})$General_Dominance[['a:b']]",
        lambda i: _lmg(RelativeImportance.from_formula("y ~ a * b", i.d), ["a:b"]).item(),
        what="domir, where an interaction enters without its main effects: its share of R²",
        check=lambda i: by_orderings(
            {"a": i.d.a, "b": i.d.b, "a:b": i.d.a * i.d.b}, i.y, after={"a:b": ["a", "b"]}
        )["a:b"],
        how="all admissible orderings",
    ),
    Difference(
        "domir-empty-model",
        "models",
        f"domir::domir(y ~ {_RIGHT}, function(f) c(logLik(lm(f, d))))$General_Dominance[['a']]",
        lambda i: _lmg(RelativeImportance.from_function(_ols_loglike(i.d), _TERMS))["a"],
        what="domir, which takes the empty model's value to be 0: a share of the log-likelihood",
        check=lambda i: _share_of_a(_ols_loglike(i.d)),
        how=_REFITS,
    ),
]
