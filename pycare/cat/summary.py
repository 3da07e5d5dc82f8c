"""The summary of CAT scores, and the facts that a classifier's summary shares with it."""

import numpy as np
import pandas as pd

from pycare.cat.discriminant import Discriminant
from pycare.cat.scores import ClassScores
from pycare.cat.within import Shrinkage
from pycare.core.errors import listing
from pycare.design.sample import Sample
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table

_HEADINGS = {"pvalue": "p-value", "pvalue_adj": "adj. p-value"}


def shrinkage_facts(given: Shrinkage, fit: ClassScores | Discriminant) -> dict[str, object]:
    def stated(value: float, asked: float | None) -> str:
        return f"{value:.4g} ({'estimated' if asked is None else 'given'})"

    return {
        "No. classes": len(fit.classes.counts),
        "Lambda": "1 (diagonal)" if given.diagonal else stated(fit.lambda_, given.lambda_),
        "Lambda (variances)": stated(fit.lambda_var, given.lambda_var),
        "Lambda (frequencies)": stated(fit.classes.lambda_freqs, given.lambda_freqs),
    }


def class_sizes(sample: Sample, fit: ClassScores | Discriminant) -> str:
    sizes = zip(sample.classes, fit.classes.counts, strict=True)
    return f"Rows in each class: {', '.join(f'{label} {size}' for label, size in sizes)}."


def scores_summary(
    sample: Sample, scores: ClassScores, frame: pd.DataFrame, top: int | None
) -> Summary:
    facts = sample.facts() | {"No. predictors": len(frame)}
    facts |= shrinkage_facts(scores.shrinkage, scores) | {"Ranking": scores.ranking}
    table, notes = leading_rows(frame.drop(columns="rank"), top, "predictors")
    notes += [
        *sample.notes,
        class_sizes(sample, scores),
        "A positive score puts the class above the pooled mean. Read the p-values, not the scores "
        "as t-statistics: shrinkage changes their scale.",
        "p-values test whether a decorrelated column differs between the classes, allowing for "
        "skewed and sparse columns; the adjustment is Benjamini-Hochberg's. Correlated neighbours "
        "of a true predictor are found too. After screening on the same labels they are too small.",
    ]
    if not scores.varies.all():
        constant = listing(sample.take(np.flatnonzero(~scores.varies)))
        notes.append(f"Constant columns have score 0 and no p-value: {constant}.")
    formats = dict.fromkeys(table.columns, ".2f") | dict.fromkeys(_HEADINGS.values(), ".3g")
    tables = [Table.of_frame(table.rename(columns=_HEADINGS), formats)]
    return Summary("t-Scores" if scores.shrinkage.diagonal else "CAT Scores", facts, tables, notes)


def score_frame(sample: Sample, scores: ClassScores) -> pd.DataFrame:
    """The scores in the order of importance, under R's headings, such as ``cat.setosa``."""
    kind = "t" if scores.shrinkage.diagonal else "cat"
    headings = [f"{kind}.{label}" for label in sample.classes]
    return pd.DataFrame(scores.values[scores.order], sample.names[scores.order], headings)
