"""The twins of CAT scores, rankings and classifiers in R's sda: their calls and outputs."""

from dataclasses import asdict

import numpy as np

from pycare.cat.discriminant import Shrinkage
from pycare.cat.results import CATResults, ClassifierResults
from pycare.rbridge.fdrtool import FDR_TOLERANCES
from pycare.rbridge.models import model_in_r
from pycare.rbridge.twins import NoTwinError, Output, Rerun, arguments, outputs_of, rerun_of
from pycare.report.results import Estimate, estimate_of
from pycare.rstyle.sda import SDARanking

POSTERIOR_TOLERANCE = 1e-7  # R rounds the probabilities to seven places

# R's ranking is sorted, and a tie may be sorted either way.
_BY_COLUMN = 'fit[order(fit[, "idx"]), {}]'


def _call(estimate: Estimate, function: str, shrinkage: Shrinkage, further: str = "") -> Rerun:
    options = arguments(**asdict(shrinkage), verbose=False)
    code = f"fit <- sda::{function}(X, factor(y){options}{further})"
    return model_in_r(estimate.design.get()).then(code, {}, "sda")


@rerun_of.register
def _(results: CATResults) -> Rerun:
    scores = estimate_of(results).scores
    options = arguments(**asdict(scores.shrinkage), fdr=False, verbose=False)
    options += f', ranking.score = "{scores.ranking}"'
    ranked = f"ranked <- sda::sda.ranking(X, factor(y){options})"
    rerun = _call(estimate_of(results), "catscore", scores.shrinkage).then(ranked, {})
    importance = Output("importance", scores.importance, 'ranked[order(ranked[, "idx"]), "score"]')
    return rerun._replace(outputs=(*rerun.outputs, importance))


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


@rerun_of.register
def _(results: SDARanking) -> Rerun:
    record = estimate_of(results)
    further = arguments(fdr=record.rates is not None)
    further += f', ranking.score = "{record.scores.ranking}"'
    return _call(record, "sda.ranking", record.scores.shrinkage, further)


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


@rerun_of.register
def _(results: ClassifierResults) -> Rerun:
    record = estimate_of(results)
    if not len(record.columns):
        raise NoTwinError("sda needs at least one column")
    options = arguments(**asdict(record.shrinkage), verbose=False)
    code = f"X <- X[, kept, drop = FALSE]\nfit <- sda::sda(X, factor(y){options})"
    return model_in_r(record.design.get()).then(code, {"kept": record.columns + 1}, "sda")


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
