"""The twins of CAT scores, rankings and classifiers in R's sda: their calls and outputs."""

from dataclasses import asdict

import numpy as np

from pycare.cat.discriminant import Shrinkage
from pycare.cat.results import CATResults, ClassifierResults
from pycare.rbridge.code import call, positions
from pycare.rbridge.fdrtool import FDR_TOLERANCES
from pycare.rbridge.models import shrinkage_model
from pycare.rbridge.twins import NoTwinError, Output, Twin, outputs_of, twin_of
from pycare.report.results import Estimate, estimate_of
from pycare.rstyle.sda import SDARanking

POSTERIOR_TOLERANCE = 1e-7  # R rounds the probabilities to seven places

# R's ranking is sorted, and a tie may be sorted either way.
_BY_COLUMN = 'fit[order(fit[, "idx"]), {}]'


def _model(estimate: Estimate) -> Twin:
    if (weighted := estimate.schema.weighted) or estimate.schema.covariates is not None:
        raise NoTwinError(f"R's sda takes no {'weights' if weighted else 'covariates'}")
    return shrinkage_model(estimate.design.get())


def _call(function: str, shrinkage: Shrinkage, **options: object) -> str:
    options = asdict(shrinkage) | {"diagonal": shrinkage.diagonal or None} | options
    return call(f"sda::{function}", ["X", "factor(y)"], **options, verbose=False)


@twin_of.register
def _(results: CATResults) -> Twin:
    scores = estimate_of(results).scores
    ranked = _call("sda.ranking", scores.shrinkage, fdr=False, ranking_score=scores.ranking)
    fit = _call("catscore", scores.shrinkage)
    twin = _model(estimate_of(results)).then(f"fit <- {fit}", f"ranked <- {ranked}")
    importance = Output("importance", scores.importance, 'ranked[order(ranked[, "idx"]), "score"]')
    return twin._replace(outputs=(importance,))


@outputs_of.register
def _(results: CATResults) -> list[Output]:
    is_diagonal = estimate_of(results).scores.shrinkage.diagonal
    correlations = Output("lambda_", results.lambda_, 'attr(fit, "lambda", exact = TRUE)')
    return [
        Output("scores", results.scores, "unclass(fit)"),
        *([] if is_diagonal else [correlations]),
        Output("lambda_var", results.lambda_var, 'attr(fit, "lambda.var")'),
        Output("lambda_freqs", results.lambda_freqs, 'attr(fit, "lambda.freqs")'),
        Output("freqs", results.freqs, 'attr(fit, "freqs")'),
        Output("pvalues", None, None),
    ]


@twin_of.register
def _(results: SDARanking) -> Twin:
    record = estimate_of(results)
    options = {"fdr": record.rates is not None, "ranking_score": record.scores.ranking}
    return _model(record).then(f"fit <- {_call('sda.ranking', record.scores.shrinkage, **options)}")


@outputs_of.register
def _(results: SDARanking) -> list[Output]:
    frame, scores = results.to_frame().sort_values("idx"), estimate_of(results).scores
    of_classes = _BY_COLUMN.format(f"2 + 1:{len(scores.classes.counts)}")
    outputs = [
        Output("score", results["score"], 'fit[, "score"]'),
        Output("idx", frame["score"], _BY_COLUMN.format('"score"')),
        Output("cat", scores.values, of_classes),
    ]
    for name in frame.columns.intersection(["lfdr", "HC"]):
        in_r = _BY_COLUMN.format(f'"{name}"')
        outputs.append(Output(name, frame[name], in_r, FDR_TOLERANCES["normal"]))
    return outputs


@twin_of.register
def _(results: ClassifierResults) -> Twin:
    record = estimate_of(results)
    if not len(record.columns):
        raise NoTwinError("sda needs at least one column")
    is_all = np.array_equal(record.columns, np.arange(len(record.schema.names)))
    kept = "" if is_all else f"X <- X[, {positions(record.columns)}, drop = FALSE]"
    return _model(record).then(kept, f"fit <- {_call('sda', record.shrinkage)}")


@outputs_of.register
def _(results: ClassifierResults) -> list[Output]:
    posterior = results.predict_proba(estimate_of(results).design.unchecked().data.x).to_numpy()
    predicted = "predict(fit, X, verbose = FALSE)"
    return [
        Output("regularization", results.regularization, "fit$regularization"),
        Output("freqs", results.freqs, "fit$freqs"),
        Output("alpha", results.alpha, "fit$alpha"),
        Output("beta", results.beta, "unclass(fit$beta)", has_units=True),
        Output("posterior", posterior, f"{predicted}$posterior", POSTERIOR_TOLERANCE),
        Output("class_", np.argmax(posterior, axis=1) + 1, f"as.integer({predicted}$class)"),
    ]
