"""The summaries of a selection and of one triplet."""

from pycare.causal.diagnostics import EQUAL_NOISE
from pycare.causal.estimate import RCEstimate
from pycare.causal.forward import N_SCREENED
from pycare.causal.triplet_estimate import TripletEstimate
from pycare.core.errors import listing
from pycare.core.spelling import setting
from pycare.report.cells import Name
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table

_MAX_MATRIX_SHOWN = 8
_PATH_COLUMNS = {  # heading and format
    "loo_mse": ("LOO MSE", ".4g"),
    "loo_change": ("change", "+.3g"),
    "mean_c": ("mean C", ".3g"),
    "relevance_term": ("R term", ".3f"),
    "causal_term": ("C term", ".3f"),
    "score": ("score", ".3f"),
    "margin": ("margin", ".3f"),
    "runner_up": ("runner-up", ".3f"),
    "variance_ratio": ("var / var(y)", ".3g"),
}


def selection_summary(estimate: RCEstimate, top: int | None) -> Summary:
    settings, path = estimate.settings, estimate.path
    search = "exhaustive" if settings.exhaustive else f"screened to {N_SCREENED}"
    facts = estimate.sample.facts() | {
        "No. candidates": len(estimate.sd_ratio),
        "Causal weight": settings.causal_weight,
        "Start": "pair" if path.paired else "single",
        "Pair search": search if path.paired else "none",
    }
    formats = dict(_PATH_COLUMNS.values())
    steps, notes = leading_rows(estimate.path_frame()[list(_PATH_COLUMNS)], top, "steps")
    steps = steps.assign(runner_up=steps["runner_up"].map(Name, na_action="ignore"))
    tables = [Table.of_frame(steps.set_axis(list(formats), axis=1), formats)]
    if len(path.steps) > 1:
        shown = estimate.criteria_frame().iloc[:_MAX_MATRIX_SHOWN, :_MAX_MATRIX_SHOWN]
        title = "C(given, judged, response): positive if the column looks like a cause"
        formats = dict.fromkeys(shown.columns, ".3g")
        tables.append(Table.of_frame(shown.rename(columns=Name), formats, title))
    return Summary("Relevance-Causal Selection", facts, tables, notes + _selection_notes(estimate))


def _selection_notes(estimate: RCEstimate) -> list[str]:
    path = estimate.path
    notes = [f"Warning: {estimate.doubt}.", EQUAL_NOISE] if estimate.doubt else [EQUAL_NOISE]
    if path.paired:
        notes.append("The first two columns were chosen as a pair, and share its score.")
    if len(estimate.flagged):
        notes.append(
            f"In the pair, {listing(estimate.flagged)} adds no relevance to the other member and "
            f"may be pure noise: compare {setting('start', 'single')}."
        )
    for reason in dict.fromkeys(path.skipped.values()):
        columns = [j for j, why in path.skipped.items() if why == reason]
        notes.append(f"Skipped ({reason}): {listing(estimate.sample.names[columns])}.")
    notes.append(
        "The terms are rescaled at each step, so scores do not compare across steps. Tests of "
        "a selected regression would be invalid, and none is shown: see stability()."
    )
    return notes


def triplet_summary(estimate: TripletEstimate, alpha: float) -> Summary:
    roles = ["Given (x1)", "Judged (x2)", "Target (x3)"]
    facts: dict[str, object] = dict(zip(roles, map(Name, estimate.names), strict=True))
    facts["No. observations"] = estimate.nobs or "not given"
    table = estimate.frame().rename(columns={"pvalue": "p-value"})
    notes = [
        "C > 0 favours x2 -> x3, and C < 0 the reverse. It orients that edge only.",
        EQUAL_NOISE,
        "The p-value is the larger of two tests' for normal noise: of the partial correlation, "
        "and of equal residual variances (Pitman-Morgan). Its power is low at 100 rows.",
    ]
    if estimate.has_bootstrap:
        lower, upper = estimate.limits(alpha)
        table.insert(1, "lower", lower)
        table.insert(2, "upper", upper)
        notes.append(
            f"The interval is a {100 * (1 - alpha):g}% percentile bootstrap. For a triplet "
            "that was selected on the same data, it is descriptive only."
        )
    return Summary("Causal Criterion", facts, [Table.of_frame(table, {"p-value": ".3g"})], notes)
