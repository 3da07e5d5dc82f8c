"""Where pycare departs from R on purpose. Unless a case says otherwise, the data are swiss."""

import mpmath
import numpy as np
import pandas as pd
from statsmodels.api import OLS, add_constant

from pycare import RSeed, boot_relimp, booteval_relimp, calc_relimp, carscore, fdrtool, slm
from r_reference.harness import Difference, Inputs
from r_reference.independent import by_orderings, exact_car, rsquared

_OLS = "lambda = 0, lambda.var = 0"
_DIGITS, _ORDERINGS, _LSTSQ = "60-digit arithmetic", "all orderings", "least squares by SVD"
_POWERS = np.arange(1.0, 51)[:, None] ** np.arange(1, 11)
_CURVE = np.sin(_POWERS[:, 0] / 5) + 0.1 * np.cos(7 * _POWERS[:, 0])


def _with_mortality(i: Inputs, offset: float = 0, unit: float = 1) -> pd.DataFrame:
    return i.X.assign(**{"Infant.Mortality": i.X["Infant.Mortality"] * unit + offset})


def _ols_rsquared(X: object, y: object) -> float:
    return slm(X, y, lambda_=0, lambda_var=0).R2.item()


def _hierarchy(i: Inputs) -> float:
    players = {"a": i.d.a, "g": i.d.g, "b": i.d.b, "a:g": i.d.a * i.d.g}
    return by_orderings(players, i.y, always=[i.d.z], after={"a:g": ["a", "g"]})["a:g"]


def _without_a_cell(i: Inputs) -> pd.DataFrame:
    return i.d[~((i.d.g == "r") & i.d.flag)]


def _rsquared_of_cell_means(i: Inputs) -> float:
    d = _without_a_cell(i)
    return d.groupby(["g", "flag"]).post.transform("mean").var() / d.post.var()


def _normal_tail(i: Inputs) -> float:
    sd = fdrtool(np.append(i.d.z, 30)).param["sd"]
    return float(mpmath.erfc(30 / mpmath.mpf(sd) / mpmath.sqrt(2)))


DIFFERENCES = [
    Difference(
        "large-offset",
        "swiss",
        f"X[, 5] <- X[, 5] + 1e9; care::slm(X, y, {_OLS})$R2",
        lambda i: _ols_rsquared(_with_mortality(i, offset=1e9), i.y),
        what="`slm`, least squares, 1e9 added to a column: R²",
        check=lambda i: np.sum(exact_car(_with_mortality(i, offset=1e9), i.y)[0] ** 2),
        how=_DIGITS,
    ),
    Difference(
        "small-units",
        "swiss",
        "X[, 5] <- X[, 5] * 1e-9; care::carscore(X, y, lambda = 0)[5]",
        lambda i: carscore(_with_mortality(i, unit=1e-9), i.y, lambda_=0)[4],
        what="`carscore`, a column times 1e-9: its score",
        check=lambda i: exact_car(i.X, i.y)[0][4],
        how=_DIGITS,
    ),
    Difference(
        "tiny-lambda",
        "swiss",
        "care::slm(X, y, lambda = 1e-17, lambda.var = 0)$R2",
        lambda i: slm(i.X, i.y, lambda_=1e-17, lambda_var=0).R2.item(),
        what="`slm`, lambda = 1e-17: R²",
        check=lambda i: rsquared(i.X, i.y),
        how=_LSTSQ,
    ),
    Difference(
        "ill-conditioned",
        "swiss",
        f"x <- 1:50; care::slm(outer(x, 1:10, `^`), sin(x / 5) + 0.1 * cos(7 * x), {_OLS})$coefficients[2]",
        lambda _: slm(_POWERS, _CURVE, lambda_=0, lambda_var=0).coefficients.iloc[0, 1],
        1e-7,
        what="`slm` on x, ..., x¹⁰ for x = 1..50: the first slope",
        check=lambda _: exact_car(_POWERS, _CURVE)[1][0],
        how=_DIGITS,
    ),
    Difference(
        "constant-column",
        "swiss",
        "care::carscore(cbind(X, 7), y, lambda = 0)[1]",
        lambda i: carscore(i.X.assign(constant=7), i.y, lambda_=0)[0],
        what="`carscore` with a constant column: another column's score",
        check=lambda i: exact_car(i.X, i.y)[0][0],
        how="the data without it",
    ),
    Difference(
        "predict-by-name",
        "swiss",
        f"predict(care::slm(X, y, {_OLS}), X[, 5:1])[1]",
        lambda i: slm(i.X, i.y, lambda_=0, lambda_var=0).predict(i.X.iloc[:, ::-1]).iloc[0, 0],
        what="`predict` with the named columns reversed: the first value",
        check=lambda i: i.y.mean() + (i.X.iloc[0] - i.X.mean()) @ exact_car(i.X, i.y)[1],
        how=_DIGITS,
    ),
    Difference(
        "lambda-out-of-range",
        "swiss",
        "care::carscore(X, y, lambda = 1.5)[1]",
        lambda i: carscore(i.X, i.y, lambda_=1.5)[0],
        what="`carscore`, lambda = 1.5, which flips every sign",
        check=None,
    ),
    Difference(
        "repeated-predictor",
        "swiss",
        "care::slm(X, y, list(c(3, 3)))$coefficients[4]",
        lambda i: slm(i.X, i.y, [[2, 2]]).coefficients.iloc[0, 3],
        what="`slm` with a column listed twice",
        check=None,
    ),
    Difference(
        "fdr-small-units",
        "statistics",
        "fdrtool::fdrtool(d$z * 1e-5, plot = FALSE)$param[5] * 1e5",
        lambda i: fdrtool(i.d.z * 1e-5).param["sd"] * 1e5,
        1e-7,
        what="`fdrtool`, simulated z times 1e-5: the null's sd, rescaled",
        check=lambda i: fdrtool(i.d.z / 100).param["sd"] * 100,
        how="z in other units",
    ),
    Difference(
        "fdr-extreme-pvalue",
        "statistics",
        "fdrtool::fdrtool(c(d$z, 30), plot = FALSE)$pval[401]",
        lambda i: fdrtool(np.append(i.d.z, 30)).pval.iloc[-1],
        what="`fdrtool`, z = 30: its p-value",
        check=_normal_tail,
        how="mpmath's erfc",
    ),
    Difference(
        "fdr-all-signal",
        "statistics",
        'max(fdrtool::fdrtool(d$p / 100, "pvalue", plot = FALSE)$qval)',
        lambda i: fdrtool(i.d.p / 100, statistic="pvalue").qval.max(),
        what="`fdrtool`, all p-values below 0.01: the largest q-value",
        check=lambda i: i.d.p.max() / 100,
        how="Benjamini-Hochberg",
    ),
    Difference(
        "interaction-with-always",
        "interaction-with-always",
        'relaimpo::calc.relimp(lm(y ~ a*g + b + z, d), always = "z")@lmg[4]',
        lambda i: calc_relimp("y ~ a*g + b + z", i.d, always="z").lmg["a:g"],
        what="`calc.relimp`, simulated `y ~ a*g + b + z`, always z: lmg of a:g",
        check=_hierarchy,
        how=_ORDERINGS,
    ),
    Difference(
        "relimp-small-units",
        "tiny-units",
        "relaimpo::calc.relimp(d)@lmg[1]",
        lambda i: calc_relimp(i.d).lmg["a"],
        what="`calc.relimp`, a simulated column in units of 1e-9: its lmg",
        check=lambda i: by_orderings(dict(i.X), i.y)["a"],
        how=_ORDERINGS,
    ),
    Difference(
        "relimp-one-term",
        "single-predictor",
        "relaimpo::calc.relimp(d)@lmg",
        lambda i: calc_relimp(i.d).lmg["a"],
        what="`calc.relimp`, one simulated predictor: its lmg",
        check=lambda i: rsquared(i.X, i.y),
        how=_LSTSQ,
    ),
    Difference(
        "relimp-pmvd",
        "swiss",
        'relaimpo::calc.relimp(d, type = "pmvd")@pmvd[3]',
        lambda i: calc_relimp(i.d, type="pmvd").pmvd["Education"],
        what="`calc.relimp`: pmvd of Education",
        check=lambda i: by_orderings(dict(i.X), i.y, pmvd=True)["Education"],
        how=_ORDERINGS,
    ),
    Difference(
        "relimp-matrix-term",
        "factors",
        "relaimpo::calc.relimp(lm(y ~ poly(a, 2) + b, d))@lmg[3]",
        lambda i: calc_relimp("y ~ poly(a, 2) + b", i.d).lmg["b"],
        what="`calc.relimp`, simulated `y ~ poly(a, 2) + b`, where R splits the term: lmg of b",
        check=lambda i: by_orderings({"a": np.c_[i.d.a, i.d.a**2], "b": i.d.b}, i.y)["b"],
        how=_ORDERINGS,
    ),
    Difference(
        "relimp-tied-ranks",
        "swiss",
        'max(relaimpo::calc.relimp(0.3 + diag(0.7, 5), type = "car")@car.rank)',
        lambda _: calc_relimp(0.3 + 0.7 * np.eye(5), type="car").car_rank.max(),
        what="`calc.relimp`, four exchangeable predictors: the last rank",
        check=lambda _: np.mean([1, 2, 3, 4]),
        how="symmetry",
    ),
    Difference(
        "relimp-offset",
        "swiss",
        "relaimpo::calc.relimp(lm(Fertility ~ Agriculture + Education + offset(Catholic), d))@R2",
        lambda i: calc_relimp("Fertility ~ Agriculture + Education + offset(Catholic)", i.d).R2,
        what="`calc.relimp` with an offset, which R ignores",
        check=lambda i: (
            OLS(i.y - i.d["Catholic"], add_constant(i.X[["Agriculture", "Education"]]))
            .fit()
            .rsquared
        ),
        how="least squares",
    ),
    Difference(
        "relimp-empty-cell",
        "formulas",
        'relaimpo::calc.relimp(lm(post ~ g * flag, d[!(d$g == "r" & d$flag), ]))@R2',
        lambda i: calc_relimp("post ~ g * flag", _without_a_cell(i)).R2,
        what="`calc.relimp`, an interaction with an empty cell, simulated data: R²",
        check=_rsquared_of_cell_means,
        how="the cells' means",
    ),
    Difference(
        "relimp-asymmetric",
        "swiss",
        "S <- cov(d); S[2, 3] <- 0; relaimpo::calc.relimp(S)@R2",
        lambda i: calc_relimp(i.d.cov() * (np.arange(36).reshape(6, 6) != 8)).R2,
        what="`calc.relimp`, an asymmetric covariance matrix",
        check=None,
    ),
    Difference(
        "boot-column-named-fit",
        "swiss",
        'names(d)[5] <- "fit"; relaimpo::booteval.relimp(relaimpo::boot.relimp(d, b = 20, fixed = TRUE))@est[2]',
        lambda i: (
            booteval_relimp(
                boot_relimp(i.d.rename(columns={"Catholic": "fit"}), b=20, fixed=True)
            ).R2
        ),
        what="`boot.relimp`, fixed regressors, a column named `fit`: R²",
        check=lambda i: rsquared(i.X, i.y),
        how=_LSTSQ,
    ),
    Difference(
        "boot-singular-resample",
        "swiss",
        "set.seed(1); relaimpo::booteval.relimp(relaimpo::boot.relimp(d[1:12, ], b = 200))@R2",
        lambda i: boot_relimp(i.d[:12], b=200, rng=RSeed(1)).rsquared,
        what="`boot.relimp` on 12 rows, where some resamples are singular: R²",
        check=lambda i: rsquared(i.X[:12], i.y[:12]),
        how=_LSTSQ,
    ),
]
