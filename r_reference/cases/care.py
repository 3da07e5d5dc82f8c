"""care and crossval, and R's random stream."""

from itertools import product

import pycare
from pycare import RSeed, carscore, make_predlist, slm
from r_reference.harness import Case, Inputs

SHAPES = ["tall", "square", "wide", "swiss", "diabetes"]
_SCORING = {
    "estimated": ("", {}),
    "given": (", lambda = 0.3", {"lambda_": 0.3}),
    "empirical": (", lambda = 0", {"lambda_": 0}),
    "diagonal": (", diagonal = TRUE", {"diagonal": True}),
}
_FITTING = {
    "estimated": ("", {}),
    "given": (", lambda = 0.2, lambda.var = 0.4", {"lambda_": 0.2, "lambda_var": 0.4}),
    "least-squares": (", lambda = 0, lambda.var = 0", {"lambda_": 0, "lambda_var": 0}),
    "diagonal": (", diagonal = TRUE", {"diagonal": True}),
}
_CROSSVAL = """set.seed(7)
crossval::crossval(function(X, y, X.test, y.test) {{
  kept <- sort(order(-abs(cor(X, y)))[1:{screened}])
  ranked <- kept[order(-care::carscore(X[, kept], y)^2)]
  models <- care::slm(X, y, care::make.predlist(ranked, c(1, 3, {largest})){options})
  colMeans((predict(models, X.test) - y.test)^2)
}}, X, y, K = 5, B = 3)"""


def _draws(_: Inputs) -> dict[str, object]:
    stream = RSeed(-3).stream()
    return {
        "uniform": stream.random(5),
        "normal": stream.standard_normal(5),
        "small": stream.integers(47, size=20) + 1,
        "large": (stream.integers(10**10, size=5) + 1) % 1000,
        "permutation": stream.permutation(12) + 1,
        "sparse": stream.choice(2 * 10**7, 5, replace=False) % 1000,
    }


CASES = [
    *(
        Case(
            f"covariates-{data}",
            data,
            "r <- resid(lm(cbind(y, X[, -(1:2)]) ~ X[, 1:2])); y <- r[, 1]; X <- r[, -1]\n"
            "care::carscore(X, y)",
            lambda i: pycare.CAR(i.y, i.X.iloc[:, 2:], covariates=i.X.iloc[:, :2]).fit(),
        )
        for data in SHAPES
    ),
    *(
        Case(
            f"many-{data}",
            data,
            "lapply(1:3, function(k) care::carscore(X[, -(1:2)], d[[k]]))",
            lambda i: pycare.MultiCAR(i.d.iloc[:, :3], i.X.iloc[:, 2:]).fit(),
        )
        for data in SHAPES
    ),
    *(
        Case(
            f"carscore-{data}-{name}",
            data,
            f"care::carscore(X, y{in_r})",
            lambda i, options=options: carscore(i.X, i.y, **options),
        )
        for data, (name, (in_r, options)) in product(SHAPES, _SCORING.items())
        # With deficient rank R's own answer depends on rounding.
        if name != "empirical" or data not in ("square", "wide")
    ),
    *(
        Case(
            f"slm-{data}-{name}",
            data,
            f"care::slm(X, y, care::make.predlist(order(-care::carscore(X, y)^2), c(1, 2, 5)){in_r})",
            lambda i, options=options: slm(
                i.X, i.y, make_predlist(carscore(i.X, i.y).ordering, [1, 2, 5]), **options
            ),
        )
        for data, (name, (in_r, options)) in product(SHAPES[:4], _FITTING.items())
    ),
    *(Case(f"slm-{data}-all", data, "care::slm(X, y)", lambda i: slm(i.X, i.y)) for data in SHAPES),
    Case(
        "slm-empty-model",
        "swiss",
        "care::slm(X, y, list(numeric(0), 2))",
        lambda i: slm(i.X, i.y, [[], [1]]),
    ),
    Case(
        "slm-new-rows",
        "wide",
        "models <- care::slm(X[1:9, ], y[1:9], list(1:3, 1:60)); p <- predict(models, X[10:12, ])\n"
        'list(predicted = p, sd = attr(p, "sd"))',
        lambda i: {
            "predicted": (p := slm(i.X[:9], i.y[:9], [range(3), range(60)]).predict(i.X[9:])),
            "sd": p.attrs["sd"],
        },
    ),
    Case(
        "carscore-one-column",
        "single-predictor",
        "care::carscore(X, y)",
        lambda i: carscore(i.X, i.y),
    ),
    Case(
        "carscore-three-rows",
        "tall",
        "X <- X[1:3, ]; y <- y[1:3]; care::carscore(X, y)",
        lambda i: carscore(i.X[:3], i.y[:3]),
    ),
    Case(
        "slm-two-rows",
        "tall",
        "X <- X[1:2, ]; y <- y[1:2]; care::slm(X, y, lambda = 0.5, lambda.var = 0.5)",
        lambda i: slm(i.X[:2], i.y[:2], lambda_=0.5, lambda_var=0.5),
    ),
    Case(
        "slm-duplicated-column",
        "swiss",
        "X <- cbind(X, X[, 1]); care::slm(X, y, lambda = 0, lambda.var = 0)",
        lambda i: slm(i.X.assign(copy=i.X["Agriculture"]), i.y, lambda_=0, lambda_var=0),
    ),
    *(
        Case(
            f"car-{data}-weighted",
            data,
            "lambda <- corpcor::estimate.lambda(d, w); rho <- cov.wt(d, w, cor = TRUE)$cor[-1, 1]\n"
            "scores <- corpcor::crossprod.powcor.shrink(X, cbind((1 - lambda) * rho), -1/2, lambda, w)\n"
            "structure(c(scores), lambda = lambda)",
            lambda i: pycare.CAR(i.y, i.X, weights=i.w).fit(),
        )
        for data in ("tall", "wide")
    ),
    Case(
        "normal-scores",
        "models",
        "blom <- qnorm((seq_along(y) - 3/8) / (length(y) + 1/4))\n"
        "list(plain = blom[rank(d$cost)], tied = ave(blom[rank(d$visits, ties = 'first')], d$visits))",
        lambda i: {
            "plain": pycare.normal_scores(i.d.cost),
            "tied": pycare.normal_scores(i.d.visits),
        },
    ),
    Case(
        "survival-residuals",
        "models",
        "list(y = resid(survival::coxph(survival::Surv(visits, event) ~ 1, d, ties = 'breslow')))",
        lambda i: {"y": pycare.Surv(i.d.visits, i.d.event)},
    ),
    Case(
        "survival-covariates",
        "models",
        "cox <- survival::coxph(survival::Surv(round(cost), event) ~ a + f, d, ties = 'breslow', eps = 1e-11)\n"
        "r <- resid(lm(cbind(resid(cox), b, c, z) ~ a + f, d)); y <- r[, 1]; X <- r[, -1]\n"
        "care::carscore(X, y)",
        lambda i: pycare.CAR.from_formula(
            "Surv(round(cost), event) ~ b + c + z", i.d, covariates=["a", "f"]
        ).fit(),
    ),
    Case(
        "refit",
        "wide",
        "predlist <- list(order(-care::carscore(X, y)^2)[1:4]); care::slm(X, y, predlist, lambda.var = 0)",
        lambda i: carscore(i.X, i.y).select("top", k=4).refit(),
    ),
    Case(
        "crossval-tall",
        "tall",
        _CROSSVAL.format(screened=6, largest=6, options=""),
        lambda i: carscore(i.X, i.y).cross_validate(
            [1, 3, 6], lambda_var=None, repeats=3, rng=RSeed(7)
        ),
    ),
    Case(
        "crossval-wide-prescreened",
        "wide",
        _CROSSVAL.format(screened=30, largest=20, options=", lambda.var = 0"),
        lambda i: carscore(i.X, i.y).cross_validate(
            [1, 3, 20], prescreen=30, repeats=3, rng=RSeed(7)
        ),
    ),
    Case(
        "random-stream",
        "swiss",
        "set.seed(-3); list(uniform = runif(5), normal = rnorm(5), small = sample(47, 20, TRUE),\n"
        "large = sample(1e10, 5, TRUE) %% 1000, permutation = sample(12), sparse = (sample(2e7, 5) - 1) %% 1000)",
        _draws,
    ),
]
