"""Dominance and commonality; relaimpo's survey bootstrap and its imputations."""

from typing import Any

import numpy as np
import pandas as pd

from pycare import RelativeImportance, RSeed, boot_relimp, booteval_relimp, mianalyze_relimp
from r_reference.harness import Case, Difference, Inputs
from r_reference.independent import by_orderings, exact_car, rsquared

_FOUR = "Fertility ~ Agriculture + Examination + Education + Catholic"
_THREE = "Fertility ~ Agriculture + Education + Catholic"
_ORDERINGS = "all orderings"

# Clusters of unequal sizes, neither sorted nor nested in the strata.
_LABELS_IN_R = 'ids <- seq_along(y)^2 %% 29; strata <- c("s", "n", "n")[seq_along(y) %% 3 + 1]'
_IMPUTED_IN_R = """frames <- lapply(1:3, function(k) {
  set <- d[c("Fertility", "Agriculture", "Education", "Catholic")]
  set$Education <- set$Education + 9 * sin(k * seq_along(y))
  set$Fertility <- set$Fertility + 5 * cos(k * seq_along(y))
  set
})"""


def _labels(i: Inputs, *names: str) -> dict[str, np.ndarray]:
    row = np.arange(1, len(i.d) + 1)
    labels = {"ids": row**2 % 29, "strata": np.array(["s", "n", "n"])[row % 3]}
    return {name: labels[name] for name in names}


def _imputed(i: Inputs) -> list[pd.DataFrame]:
    row, d = np.arange(1, len(i.d) + 1), i.d[["Fertility", "Agriculture", "Education", "Catholic"]]
    return [
        d.assign(
            Education=d.Education + 9 * np.sin(k * row), Fertility=d.Fertility + 5 * np.cos(k * row)
        )
        for k in (1, 2, 3)
    ]


def _domir(
    formula: str, statistic: str = "r.squared", weights: str = "NULL", more: str = ""
) -> str:
    value = f"summary(do.call(lm, list(f, d, weights = {weights})))${statistic}"
    return f"domir::domir({formula}, function(f) {value}{more})"


def _fit(i: Inputs, formula: str, measure: Any = None, **options: Any) -> Any:
    return RelativeImportance.from_formula(formula, i.d, **options).fit(measure=measure)


def _survey_in_r(design: str, options: str = "", formula: str = _THREE) -> str:
    return f"""{_LABELS_IN_R}
design <- survey::svydesign({design}, data = d, nest = TRUE)
set.seed(1); run <- relaimpo::boot.relimp({formula}, data = d, design = design, b = 70{options})"""


def _survey(name: str, design: str, *labels: str, bty: Any = "perc") -> Case:
    def ours(i: Inputs) -> Any:
        given = _labels(i, *labels)
        design = {"clusters": given.get("ids"), "strata": given.get("strata"), "weights": i.w}
        boot = boot_relimp(_THREE, i.d, b=70, rng=RSeed(1), type=["lmg", "last"], **design)
        return booteval_relimp(boot, bty=bty, level=[0.8, 0.95])

    run = _survey_in_r(f"{design}, weights = w", ', type = c("lmg", "last")')
    limits = f'relaimpo::booteval.relimp(run, bty = "{bty}", level = c(0.8, 0.95))'
    return Case(f"survey-{name}", "swiss", f"{run}\n{limits}", ours)


# Pairs of clusters in 37 strata. The subset has lost one cluster of most pairs.
_SUBSET_IN_R = """row <- seq_along(y); d$id <- rank(y, ties.method = "first") %% 2 + 2 * (row %% 37)
d$pair <- row %% 37; d$w <- w; d$out <- y
whole <- survey::svydesign(~id, strata = ~pair, weights = ~w, data = d)
part <- subset(whole, id %% 2 == 0 | id < 20)
v <- survey::svyvar(~ out + bmi + bp, part)
v <- structure(setNames(c(v), c("yy", "ya", "yb", "ay", "aa", "ab", "by", "ba", "bb")),
  var = vcov(v), statistic = "moments", class = "svystat")
both <- quote((ya^2 * bb + yb^2 * aa - 2 * ya * yb * ab) / (aa * bb - ab^2) / yy)
lead <- quote((ya^2 / aa - yb^2 / bb) / yy)
lmg <- list(bquote((.(both) + .(lead)) / 2), bquote((.(both) - .(lead)) / 2))
list(se = unname(survey::SE(survey::svycontrast(v, lmg))))"""


def _subset_errors(i: Inputs) -> dict[str, Any]:
    pair = np.arange(1, len(i.d) + 1) % 37
    cluster = i.y.rank(method="first").to_numpy() % 2 + 2 * pair
    whole = RelativeImportance(i.y, i.X[["bmi", "bp"]], weights=i.w).fit()
    part = whole.by((cluster % 2 == 0) | (cluster < 20))[True]
    return {"se": part.bootstrap(4000, rng=RSeed(1), clusters=cluster, strata=pair).bse["lmg"]}


def _mianalyze_in_r(options: str) -> str:
    call = f"relaimpo::mianalyze.relimp(frames, b = 20{options})"
    return f"{_LABELS_IN_R}\n{_IMPUTED_IN_R}\nset.seed(1); {call}"


def _mianalyze(i: Inputs, **options: Any) -> Any:
    return mianalyze_relimp(_imputed(i), b=20, rng=RSeed(1), **options)


def _mean_over_imputations(i: Inputs, statistic: Any) -> float:
    return np.mean([statistic(d.iloc[:, 1:], d.iloc[:, 0]) for d in _imputed(i)])


def _adjusted_share(X: pd.DataFrame, y: pd.Series) -> float:
    return by_orderings(dict(X[["Education", "Catholic"]]), y, always=[X.Agriculture])["Education"]


def _mirrored(i: Inputs) -> pd.DataFrame:
    swapped = i.d.assign(Examination=i.d.Education, Education=i.d.Examination)
    return pd.concat([i.d, swapped]).assign(Education=lambda d: 0.7 * d.Education)


def _wins_beyond_rounding(i: Inputs) -> float:
    d, others = _mirrored(i), [[], ["Agriculture"], ["Catholic"], ["Agriculture", "Catholic"]]
    fits = [
        [rsquared(d[[*rest, term]], d.Fertility) for term in ("Examination", "Education")]
        for rest in others
    ]
    return np.mean(np.abs(np.diff(fits)) > 1e-13)


CASES = [
    Case("dominance-swiss", "swiss", _domir(_FOUR), lambda i: _fit(i, _FOUR).dominance()),
    Case(
        "dominance-adjusted",
        "factors",
        _domir("y ~ f + g + a + b", "adj.r.squared", "w"),
        lambda i: _fit(i, "y ~ f + g + a + b", "adjusted", weights=i.w).dominance(),
    ),
    Case(
        "dominance-always-groups",
        "tall",
        _domir("y ~ x1 + x2 + x3 + x4 + x5", more=", .all = ~x1, .set = list(~x4 + x5)"),
        lambda i: _fit(
            i,
            "y ~ x1 + x2 + x3 + x4 + x5",
            always="x1",
            groups={"2": "x2", "3": "x3", "45": ["x4", "x5"]},
        ).dominance(),
    ),
    Case(
        "dominance-reproducibility",
        "swiss",
        f""".case <- assign(".case", d, globalenv()); model <- lm({_FOUR}, data = .case)
set.seed(1); run <- dominanceanalysis::bootDominanceAnalysis(model, R = 60)
rm(.case, envir = globalenv())
c({_domir(_FOUR)}, list(Rep = summary(run)$r2$Rep))""",
        lambda i: _fit(i, _FOUR).bootstrap(60, rng=RSeed(1)).dominance(),
    ),
    Case(
        "commonality-swiss",
        "swiss",
        """models <- yhat::aps(d, "Fertility", as.list(names(d)[-1]))
list(parts = yhat::commonality(models)[, 1], aps = models$APSMatrix)""",
        lambda i: _fit(i, "Fertility ~ .").commonality(),
    ),
    _survey("clusters", "ids = ids", "ids"),
    _survey("strata", "ids = ~1, strata = strata", "strata", bty="basic"),
    _survey("both", "ids = ids, strata = strata", "ids", "strata", bty="norm"),
    # R linearises, and 4,000 resamples leave a standard error uncertain by about 1%.
    Case("survey-subset", "diabetes", _SUBSET_IN_R, _subset_errors, tolerance=0.05),
    Case("imputations-plain", "swiss", _mianalyze_in_r(""), _mianalyze),
    Case(
        "imputations-survey",
        "swiss",
        _mianalyze_in_r(
            ', level = 0.9, type = c("lmg", "pratt"), rela = TRUE, weights = w, ids = paste(strata, ids), strata = strata'
        ),
        lambda i: _mianalyze(
            i,
            level=0.9,
            type=["lmg", "pratt"],
            rela=True,
            weights=i.w,
            **_labels(i, "ids", "strata"),
        ),
    ),
    Case(
        "imputations-means",
        "swiss",
        _mianalyze_in_r(", no.CI = TRUE"),
        lambda i: _mianalyze(i, no_CI=True),
    ),
]

DIFFERENCES = [
    Difference(
        "tied-terms",
        "swiss",
        f"""d <- rbind(d, transform(d, Examination = Education, Education = Examination))
d$Education <- 0.7 * d$Education
wins <- {_domir(_FOUR)}$Complete_Dominance; wins[2, 3] + wins[3, 2]""",
        lambda i: (
            (RelativeImportance.from_formula(_FOUR, _mirrored(i)).fit().dominance().complete)
            .iloc[1:3, 1:3]
            .sum()
            .sum()
        ),
        what="`domir`, two terms that tie exactly: the share of models that either wins",
        check=_wins_beyond_rounding,
        how="every submodel",
    ),
    Difference(
        "survey-always",
        "swiss",
        _survey_in_r("ids = ids, weights = w^0", ', always = "Agriculture"') + "\nrun@boot$t0[4]",
        lambda i: boot_relimp(
            _THREE, i.d, b=2, rng=1, always="Agriculture", clusters=_labels(i, "ids")["ids"]
        ).importance.iloc[0, 0],
        what="`boot_relimp`, a survey design and `always`: the first share",
        check=lambda i: _adjusted_share(i.X, i.y),
        how=_ORDERINGS,
    ),
    Difference(
        "survey-data",
        "swiss",
        f"""{_LABELS_IN_R}
design <- survey::svydesign(ids, weights = w^0, data = d); d$Fertility <- log(d$Fertility)
relaimpo::boot.relimp(d, design = design, b = 2)@boot$t0[2]""",
        lambda i: (
            boot_relimp(np.log(i.y), i.X, b=2, rng=1, clusters=_labels(i, "ids")["ids"]).rsquared
        ),
        what="`boot_relimp`, y logged after the design was made: R²",
        check=lambda i: rsquared(i.X, np.log(i.y)),
        how="least squares by SVD",
    ),
    Difference(
        "imputations-always",
        "swiss",
        _mianalyze_in_r(', always = "Agriculture"') + "@lmg[1]",
        lambda i: _mianalyze(i, always="Agriculture").lmg["Education"],
        what="`mianalyze_relimp` with `always`: the first share",
        check=lambda i: _mean_over_imputations(i, _adjusted_share),
        how=_ORDERINGS,
    ),
    Difference(
        "imputations-car",
        "swiss",
        _mianalyze_in_r(', type = c("lmg", "car")') + "@car[2]",
        lambda i: _mianalyze(i, type=["lmg", "car"]).car["Education"],
        what="`mianalyze_relimp`: a car share, which R takes from the first data set",
        check=lambda i: _mean_over_imputations(i, lambda X, y: exact_car(X, y)[0][1] ** 2),
        how="60-digit arithmetic",
    ),
    Difference(
        "imputations-rsquared",
        "swiss",
        _mianalyze_in_r("") + "@R2",
        lambda i: _mianalyze(i).R2,
        what="`mianalyze_relimp`: R², which R takes from the first data set",
        check=lambda i: _mean_over_imputations(i, rsquared),
        how="least squares by SVD",
    ),
    Difference(
        "imputations-variance",
        "swiss",
        _mianalyze_in_r(", no.CI = TRUE") + "@var.y",
        lambda i: _mianalyze(i, no_CI=True).var_y,
        what="`mianalyze_relimp` with `no_CI`: the variance of y",
        check=lambda i: _mean_over_imputations(i, lambda _, y: y.var()),
        how="the mean variance",
    ),
]
