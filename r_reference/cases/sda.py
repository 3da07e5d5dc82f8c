"""sda's scores, rankings, classifiers and centroids, and where pycare departs from them."""

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from pycare import catscore, centroids, sda, sda_ranking
from r_reference.harness import Case, Difference, Inputs

_OPTIONS = {
    "estimated": ("", {}),
    "diagonal": (", diagonal = TRUE", {"diagonal": True}),
    "given": (
        ", lambda = 0.3, lambda.var = 0.1, lambda.freqs = 0",
        {"lambda_": 0.3, "lambda_var": 0.1, "lambda_freqs": 0},
    ),
}
_UNSHRUNK = {"lambda_": 0, "lambda_var": 0, "lambda_freqs": 0}
_UNSHRUNK_IN_R = ", lambda = 0, lambda.var = 0, lambda.freqs = 0"
_TWO = 'factor(y == "a")'


def _centroids(i: Inputs) -> dict[str, object]:
    fit = centroids(i.X, i.y, var_groups=True, centered_data=True)
    return fit._asdict() | fit.variances.attrs | fit.freqs.attrs


def _with_a_constant(i: Inputs) -> float:
    return catscore(i.X.iloc[:, :1].assign(flat=1.0), i.y == "setosa", **_UNSHRUNK).scores.iloc[
        0, 0
    ]


def _reordered(i: Inputs) -> float:
    return (sda(i.X, i.y).predict(i.X.iloc[:, ::-1]).class_ != i.y).sum()


def _errors_of_lda(i: Inputs) -> float:
    means = i.X.groupby(i.y).mean()
    precision = np.linalg.inv((i.X - means.loc[i.y].to_numpy()).cov())
    distances = {
        k: ((i.X - m) @ precision * (i.X - m).to_numpy()).sum(axis=1) for k, m in means.iterrows()
    }
    return (pd.DataFrame(distances).idxmin(axis=1) != i.y).sum()


CASES = [
    *(
        Case(
            f"{function.__name__}-{data}-{name}",
            data,
            f"sda::{function.__name__}(X, factor(y){in_r})",
            lambda i, function=function, options=options: function(i.X, i.y, **options),
        )
        for function in (catscore, sda)
        for data in ("iris", "classes")
        for name, (in_r, options) in _OPTIONS.items()
    ),
    Case(
        "catscore-unshrunk",
        "iris",
        f"sda::catscore(X, factor(y){_UNSHRUNK_IN_R})",
        lambda i: catscore(i.X, i.y, **_UNSHRUNK),
    ),
    *(
        Case(
            f"sda_ranking-{score}",
            "classes",
            f'sda::sda.ranking(X, factor(y), ranking.score = "{score}")',
            lambda i, score=score: sda_ranking(i.X, i.y, ranking_score=score),
        )
        for score in ("entropy", "avg", "max")
    ),
    Case(
        "sda_ranking-two-classes",
        "classes",
        f"sda::sda.ranking(X, {_TWO})",
        lambda i: sda_ranking(i.X, i.y == "a"),
    ),
    Case(
        "centroids",
        "iris",
        """fit <- sda::centroids(X[-(1:30), ], factor(y[-(1:30)]), var.groups = TRUE, centered.data = TRUE)
c(fit, list(centered_data = fit$centered.data, lambda_var = attr(fit$variances, "lambda.var"),
  lambda_freqs = attr(fit$freqs, "lambda.freqs")))""",
        lambda i: _centroids(i._replace(X=i.X[30:], y=i.y[30:])),
    ),
]

DIFFERENCES = [
    Difference(
        "sda-reordered-columns",
        "iris",
        "sum(predict(sda::sda(X, factor(y)), X[, 4:1])$class != y)",
        _reordered,
        what="`sda` on iris, `predict` with the columns reversed: errors",
        check=_errors_of_lda,
        how="nearest centroid by Mahalanobis distance",
    ),
    Difference(
        "catscore-constant-column",
        "iris",
        'sda::catscore(cbind(X[, 1], 1), factor(y == "setosa"), lambda.var = 0, lambda.freqs = 0, lambda = 0)[1]',
        _with_a_constant,
        what="`catscore` on iris, unshrunk, beside a constant column: a score",
        check=lambda i: (
            ttest_ind(*(x for _, x in i.X.iloc[:, 0].groupby(i.y == "setosa"))).statistic
        ),
        how="Student's t",
    ),
    Difference(
        "catscore-intensity",
        "iris",
        "sda::catscore(X, factor(y), lambda.freqs = 2)[1]",
        lambda i: catscore(i.X, i.y, lambda_freqs=2).scores.iloc[0, 0],
        what="`catscore` on iris, `lambda_freqs=2`: a score",
        check=None,
    ),
]
