"""The summary of CAR scores, and what it says of their p-values."""

import numpy as np
import pandas as pd

from pycare.car.scores import Scores
from pycare.core.errors import FdrWarning, listing, warn
from pycare.design.sample import Sample
from pycare.fdr.saddlepoint import REFINED_BELOW
from pycare.report.cells import Number
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table

_HEADINGS = {
    "score": "score",
    "importance": "importance",
    "share": "share",
    "cumulative_r2": "cum. R²",
    "pvalue": "p-value",
    "pvalue_adj": "adj. p-value",
}


def scores_summary(sample: Sample, scores: Scores, frame: pd.DataFrame, top: int | None) -> Summary:
    kind = "empirical" if scores.lambda_ == 0 else "shrinkage"
    source = "estimated" if scores.settings.lambda_ is None else "given"
    facts = sample.facts() | {
        "No. predictors": len(frame),
        "Scores": f"{kind}, diagonal" if scores.settings.diagonal else kind,
        "Lambda": f"{scores.lambda_:.4g} ({source})",
        "Sum of importance" if scores.settings.diagonal else "R-squared": Number(scores.rsquared),
        "The same for pure noise": Number(scores.rsquared_null),
    }
    table, shown = leading_rows(frame[list(_HEADINGS)].rename(columns=_HEADINGS), top, "predictors")
    formats = {"share": ".1%", "p-value": ".3g", "adj. p-value": ".3g"}
    if table["importance"].max() < 0.01:
        formats |= {"importance": ".2e", "cum. R²": ".2e", "share": ".2%"}
    notes = shown + _notes_on_scores(sample, scores) + _notes_on_pvalues(sample, scores)
    return Summary("CAR Scores", facts, [Table.of_frame(table, formats)], notes)


def _notes_on_scores(sample: Sample, scores: Scores) -> list[str]:
    notes = list(sample.notes)
    if scores.lambda_ == 1:
        notes.append(
            "With lambda 1 every score is 0. The order, shares and p-values are those of the "
            "marginal correlations."
        )
    elif scores.settings.diagonal:
        notes.append("Diagonal scores ignore the other predictors, so their squares sum to no R².")
    elif scores.lambda_ > 0:
        notes.append("R-squared is that of the shrunk correlations, below that of least squares.")
    if scores.lambda_ < 1 and scores.rsquared_null > 0.75 * scores.rsquared:
        notes.append(
            "Pure noise would give about this R-squared, so it says nothing of how well X "
            "predicts: cross_validate() does."
        )
    if sample.covariates is not None:
        names = listing(term.name for term in sample.covariates.terms)
        notes.append(f"The response and the predictors are adjusted for {names}.")
    if scores.rank < np.count_nonzero(scores.varies):
        notes.append(f"The predictors have rank {scores.rank}: the pseudoinverse was used.")
    if not scores.varies.all():
        constant = listing(sample.take(np.flatnonzero(~scores.varies)))
        notes.append(f"Constant columns have score 0 and no p-value: {constant}.")
    if sample.coding is not None and any(term.categorical for term in sample.coding.terms()):
        notes.append(
            "A factor is scored by its dummy columns, whose sum depends on the reference level. "
            "The lmg metric of RelativeImportance does not."
        )
    return notes


def _notes_on_pvalues(sample: Sample, scores: Scores) -> list[str]:
    null = f"Beta(1/2, {(scores.dof - 1) / 2:g}) null of a squared score"
    if scores.lambda_ > 0 or scores.rank < np.count_nonzero(scores.varies):
        null += ", rescaled for each predictor"
    quality = "approximately valid" if scores.settings.lambda_ is None else "exact"
    shape = "normal and "
    if scores.settings.null == "saddlepoint":
        null += f", and below {REFINED_BELOW} from the response's own distribution (saddlepoint)"
        quality, shape = "approximately valid", ""
    notes = [
        f"p-values are from the {null}; the adjustment is Benjamini-Hochberg's. They are {quality} "
        f"if the response is {shape}independent of all predictors, and conservative if others "
        "carry signal.",
        "They test a score of 0, not a coefficient of 0: correlated neighbours of a true predictor "
        "are found too. After screening on the same response they are too small.",
    ]
    if sample.weighted:
        notes.append("They hold for precision weights, and not for sampling weights.")
    for doubt in scores.doubts_about_discoveries():
        warn(doubt, FdrWarning)
        notes.insert(0, f"Warning: {doubt}.")
    return notes
