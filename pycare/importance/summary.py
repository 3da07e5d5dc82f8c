"""The summaries of shares and of their bootstrap."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from pycare.core.errors import listing
from pycare.core.types import FloatArray
from pycare.games.shapley import SampledShapley, error_bound
from pycare.importance.bootstrap import BootstrapEstimate
from pycare.importance.fit import ImportanceEstimate
from pycare.importance.least_squares import LeastSquares
from pycare.importance.metrics import SUM_TO_RSQUARED
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Number, Table
from pycare.segments.fit import capitalised

_SIGNS = {1.0: "positive", -1.0: "negative", 0.0: "zero"}
_NOTHING = 1e-9  # of shares that cancel, no percentage means anything
CONF_INT_NOTE = (
    "The intervals allow for the share that a term gets by chance, so they lie lower than the "
    "estimates suggest. They take the rows for independent draws."
)


def shares_summary(
    estimate: ImportanceEstimate, frame: pd.DataFrame, top: int | None, more: list[Table]
) -> Summary:
    frame = frame.assign(**percent_and_sign(estimate, estimate.metrics[0]))
    table, notes = leading_rows(frame.iloc[estimate.order], top, "terms")
    lmg = estimate.decomposition.lmg
    if isinstance(lmg, SampledShapley):
        notes.append(
            f"lmg is the mean over {lmg.n_orderings:,} sampled orderings. With 95% confidence "
            f"the norm of its error, unnormalised, is below {error_bound(lmg.covariance):.2g}."
        )
    tables = [Table.of_frame(table, share_formats(estimate, table) | {"lmg_se": ".1e"}), *more]
    return Summary(
        "Relative Importance", model_facts(estimate), tables, notes + _metric_notes(estimate)
    )


def intervals_summary(
    estimate: ImportanceEstimate, intervals: pd.DataFrame, kind: str, top: int | None
) -> Summary:
    tables, notes = interval_tables(estimate, intervals, top)
    facts = model_facts(estimate) | {"Intervals": kind}
    notes += [*_metric_notes(estimate), CONF_INT_NOTE]
    return Summary("Relative Importance", facts, tables, notes)


def interval_tables(
    estimate: ImportanceEstimate, intervals: pd.DataFrame, top: int | None
) -> tuple[list[Table], list[str]]:
    """A table for each metric, and a note if they leave out some terms."""
    tables = []
    for metric in estimate.metrics:
        rows = (
            intervals.loc[[metric]].droplevel("metric").assign(**percent_and_sign(estimate, metric))
        )
        ordered = rows.sort_values("estimate", ascending=False, kind="stable")
        table, notes = leading_rows(ordered.rename(columns={"estimate": metric}), top, "terms")
        tables.append(Table.of_frame(table, share_formats(estimate, table)))
    return tables, notes


def inflated_shares(boot: BootstrapEstimate) -> list[str]:
    """A warning, if chance alone could give a term of several columns its share."""
    widths, spare_rows = boot.players.widths, (boot.nobs or 0) - 1 - len(boot.schema.names)
    if not isinstance(boot.measure, LeastSquares) or spare_rows < 1:
        return []
    unexplained = 1 - boot.rsquared / 2  # by the average submodel
    by_chance = chdtri(widths, 0.01) * unexplained / spare_rows
    shares = boot.shares[0] * (boot.rsquared_decomposed if boot.decomposition.normalize else 1)
    inflated = boot.players.labels[(widths > 1) & (by_chance > shares)]
    if inflated.empty:
        return []
    return [
        f"the share of {listing(inflated)} may be due to its number of columns, which the "
        "bootstrap does not allow for: compare terms by conf_int() without a bootstrap"
    ]


def percent_and_sign(estimate: ImportanceEstimate, metric: str) -> dict[str, Any]:
    """The columns that a report shows beside a metric's shares: percentages, and the signs."""
    shares, aids = estimate.shares[estimate.metrics.index(metric)], {}
    if not estimate.decomposition.normalize and shares.sum() > _NOTHING * np.abs(shares).sum():
        is_whole = metric in SUM_TO_RSQUARED and estimate.shares_all
        whole = estimate.measure.symbol if is_whole and estimate.measure.is_fraction else "total"
        heading = f"% of {whole}" + (f" ({metric})" if len(estimate.metrics) > 1 else "")
        aids[heading] = shares / shares.sum()
    return aids | sign_column(estimate)


def share_formats(estimate: ImportanceEstimate, table: pd.DataFrame) -> dict[str, str]:
    """Normalised shares, and so their errors and limits, are shown as percentages."""
    if estimate.decomposition.normalize:
        return dict.fromkeys(table.columns, ".2%")
    return {heading: ".1%" for heading in table.columns if heading.startswith("%")}


def sign_column(estimate: ImportanceEstimate) -> dict[str, Any]:
    words = sign_words(estimate)
    return {"sign": words} if any(words) else {}


def sign_words(estimate: ImportanceEstimate) -> list[str]:
    words = [_SIGNS.get(sign, "") for sign in signs_of(estimate)]
    # The sign of a factor of two levels means nothing without the level that it is of.
    factors = {term.columns for term in estimate.schema.terms if term.categorical}
    for i, columns in enumerate(estimate.players.columns):
        if words[i] and columns in factors:
            (dummy,) = estimate.schema.take(np.array(columns))
            words[i] = " ".join([words[i], *re.findall(r"\[.*?\]", str(dummy))])
    return words


def sign_notes(estimate: ImportanceEstimate) -> list[str]:
    note = "The sign is that of the term's coefficient in the full model, if it has just one."
    if any(len(term.variables) > 1 for term in estimate.schema.terms):
        note += " In an interaction, a main effect has its sign where the other variables are 0."
    return [note] if sign_column(estimate) else []


def bootstrap_summary(
    boot: BootstrapEstimate, level: str, method: str, tables: list[Table], notes: list[str]
) -> Summary:
    facts = model_facts(boot) | resampling_facts(boot) | {"Intervals": f"{level} {method}"}
    notes = notes + _metric_notes(boot) + resampling_notes(boot, method)
    if method == "bca" and boot.replicates.counts is None:
        notes.append(
            "The BCa acceleration is from the jackknife: there are too many rows, or too few "
            "resamples, to estimate it by regression as R does."
        )
    if boot.measure.never_negative:
        notes.append(
            "Shares such as lmg cannot be negative, so an interval above 0 is no test of an effect."
        )
    return Summary("Relative Importance: Bootstrap", facts, tables, notes)


def resampling_facts(boot: BootstrapEstimate) -> dict[str, object]:
    unit = boot.strata.unit if boot.strata else "row"
    drawn = "the residuals" if boot.fixed else f"the {unit}s"
    facts: dict[str, object] = {"Resamples": boot.n_resamples, "Drawn from": drawn}
    if boot.strata and boot.strata.unit == "cluster":
        facts["Clusters"] = boot.strata.n_clusters
    if boot.strata and len(boot.strata.sizes) > 1:
        facts["Strata"] = len(boot.strata.sizes)
    return facts


def resampling_notes(boot: BootstrapEstimate, method: str = "percentile") -> list[str]:
    notes = [f"{boot.n_singular} singular resamples were dropped."] if boot.n_singular else []
    if boot.imputations:
        rules = " The t intervals follow Rubin's rules." if method == "t" else ""
        notes.append(f"Each data set had {boot.n_resamples} resamples.{rules}")
    if boot.strata and boot.strata.n_empty:
        notes.append(
            "The resamples keep the design of the whole sample: they also draw the "
            f"{boot.strata.unit}s that were left out of this fit."
        )
    shortages = boot.strata.too_few() + boot.strata.too_small(method) if boot.strata else []
    warnings = shortages + inflated_shares(boot)
    return notes + [f"{capitalised(warning)}." for warning in warnings]


def rank_ranges(ranks: pd.DataFrame) -> list[str]:
    """A percentile can lie between two ranks, and is then rounded outwards."""
    lower, upper = np.floor(ranks["lower"].round(9)), np.ceil(ranks["upper"].round(9))
    return [
        f"{low:.0f}" if low == high else f"{low:.0f} to {high:.0f}"
        for low, high in zip(lower, upper, strict=True)
    ]


def model_facts(estimate: ImportanceEstimate, *, raw: bool = False) -> dict[str, object]:
    """`raw` is for figures that are never normalised."""
    measure, normalized = estimate.measure, estimate.decomposition.normalize and not raw
    facts = estimate.schema.facts()
    for label, fact in measure.facts().items():
        if all(each.measure.facts()[label] == fact for each in estimate.data_sets):
            facts[label] = fact
    facts["No. terms"], facts[measure.name] = len(estimate.players), Number(estimate.rsquared)
    facts["Shares of"] = "1 (normalised)" if normalized else measure.whole
    if not estimate.shares_all:
        facts[f"{measure.name} decomposed"] = Number(estimate.rsquared_decomposed)
    return facts


def whole_of(estimate: ImportanceEstimate, metrics: Iterable[str]) -> str:
    """What the shares of these metrics are parts of, for an axis."""
    if not estimate.decomposition.normalize:
        return estimate.measure.whole_on_axis
    adds_up = set(metrics) <= set(SUM_TO_RSQUARED) and estimate.shares_all
    return estimate.measure.symbol if adds_up else "the metric's total"


def model_notes(estimate: ImportanceEstimate) -> list[str]:
    players, notes = estimate.players, list(estimate.schema.notes)
    if estimate.imputations:
        notes.append(f"The estimates are means over {len(estimate.imputations)} imputed data sets.")
    notes += dict.fromkeys(note for each in estimate.data_sets for note in each.measure.notes())
    if players.always:
        notes.append(f"In every model: {listing(estimate.term_names(players.always))}.")
    terms = {term.name: term.columns for term in estimate.schema.terms}
    for label, columns in zip(players.labels, players.columns, strict=True):
        if terms.get(label) != columns:
            notes.append(f"Group {listing([label])}: {listing(estimate.term_names(columns))}.")
    if players.bound:
        notes.append("An interaction enters only after its main effects.")
    elif not players.hierarchy:
        notes.append("An interaction may enter before its main effects, so coding affects shares.")
        if any(term.categorical and len(term.variables) > 1 for term in estimate.schema.terms):
            notes.append(
                "An interaction with a factor keeps its columns of the full model. glmm.hp and "
                "domir code it anew in each submodel, and so give other shares."
            )
    return notes


def _metric_notes(estimate: ImportanceEstimate) -> list[str]:
    notes = model_notes(estimate)
    if loose := [metric for metric in estimate.metrics if metric not in SUM_TO_RSQUARED]:
        symbol = estimate.measure.symbol
        notes.append(f"Unnormalised, the shares of {', '.join(loose)} do not sum to {symbol}.")
    return notes + sign_notes(estimate)


def signs_of(point: ImportanceEstimate) -> FloatArray:
    """For each player that has one coefficient in the full model, its sign."""
    players, slopes = point.players, [each.measure.full_slopes() for each in point.data_sets]
    if slopes[0] is None:
        return np.full(len(players), np.nan)
    signs = np.sign(np.array(slopes).mean(axis=0))[[columns[0] for columns in players.columns]]
    return np.where(players.widths == 1, signs, np.nan)


def pairs_of(terms: pd.Index) -> pd.MultiIndex:
    pairs = [terms[side] for side in np.triu_indices(len(terms), 1)]
    return pd.MultiIndex.from_arrays(pairs, names=["term", "other"])
