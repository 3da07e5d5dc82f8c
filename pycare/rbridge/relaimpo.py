"""The twins of shares of R² in R's relaimpo: their calls, outputs and objects."""

from itertools import combinations
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.types import FloatArray, IntArray
from pycare.games.shapley import ExactShapley, SampledShapley, error_bound
from pycare.importance.bootstrap import DERIVED, BootstrapEstimate, PooledBootstrap
from pycare.importance.fit import ImportanceEstimate, Shown
from pycare.importance.least_squares import LeastSquares
from pycare.importance.results import BootstrapResults, RelativeImportanceResults
from pycare.rbridge.dominance import share_outputs, shares_in_r
from pycare.rbridge.models import for_each_set, model_in_r
from pycare.rbridge.session import as_r_matrix, evaluate, labels, with_attributes
from pycare.rbridge.twins import (
    TOLERANCE,
    NoTwinError,
    Output,
    Rerun,
    arguments,
    object_of,
    outputs_of,
    rerun_of,
    seeding,
)
from pycare.report.results import estimate_of
from pycare.resampling.schemes import Clusters
from pycare.rstyle.relaimpo import BTY_OF, booteval_relimp
from pycare.rstyle.relimp_results import BootEvalEstimate, BootEvalResults, RelimpResults

_SUFFIXES = {"shares": "", "ranks": ".rank", "differences": ".diff"}
_MAX_R_TERMS = 22
_OPTIONS = ("type", "always", "groups")
_DESIGN = """variables <- data.frame(y, X)
if (is.null(w)) w <- rep(1, length(y))
design <- survey::svydesign(ids = ids, strata = strata, weights = w, data = variables)"""

# relaimpo learns of interactions only from an lm fit, so each main effect is made again from its
# columns: a number, or the factor whose contrasts they are.
_VARIABLES = """key <- function(row) paste(sprintf("%a", row + 0), collapse = " ")
rows <- function(x) apply(x, 1, key)
as.factor.of <- function(x) structure(factor(rows(x), rows(unique(x))), contrasts = unique(x))
variable <- function(j) if (length(j) == 1) X[, j] else as.factor.of(X[, j])
variables <- data.frame(y, lapply(mains, variable))"""
BOOTSTRAP_TOLERANCE = 1e-9
_NEW = """object <- methods::new(methods::getClass(class, where = asNamespace("relaimpo")))
for (name in names(slots)) methods::slot(object, name) <- slots[[name]]
object@call <- quote(pycare())
object"""
_MAX_TERMS_AVERAGED = 20  # beyond, the average coefficients take long and print as a wall
_LETTERS = ascii_letters.swapcase()


def evaluated(results: BootstrapResults) -> BootEvalResults:
    """With the intervals that the results give by default."""
    return booteval_relimp(results, bty="t" if estimate_of(results).imputations else "perc")


def share_slots(estimate: ImportanceEstimate) -> dict[str, FloatArray]:
    shares = estimate.shares[:, player_order(estimate)]
    return {
        metric + suffix: values
        for of, suffix in _SUFFIXES.items()
        for metric, values in zip(estimate.metrics, DERIVED[of](shares), strict=True)
    }


def interval_slots(estimate: BootEvalEstimate) -> dict[str, FloatArray]:
    """The replicates, and the limits as levels x items."""
    boot, order, slots = estimate.boot, player_order(estimate), {}
    for of, suffix in _SUFFIXES.items():
        replicates = DERIVED[of](boot.replicates.shares[..., order])
        limits = np.array(
            [boot.limits(1 - level, estimate.method, of, order) for level in estimate.levels]
        )
        for i, metric in enumerate(estimate.metrics):
            slots[f"{metric}{suffix}.boot"] = replicates[:, i]
            slots[f"{metric}{suffix}.lower"] = limits[:, 0, i]
            slots[f"{metric}{suffix}.upper"] = limits[:, 1, i]
    return slots


def player_order(estimate: ImportanceEstimate) -> IntArray:
    """R's order is ours, except that R has no groups of one column and puts interactions last."""
    degrees, players = _degrees(estimate), estimate.players

    def place(player: int) -> tuple[bool, int, int]:
        columns = players.columns[player]
        single = len(columns) == 1
        return single, degrees[list(columns)].min(), columns[0] if single else player

    return np.array(sorted(range(len(players)), key=place))


def column_order(estimate: ImportanceEstimate) -> IntArray:
    """Of the rows of the average coefficients."""
    shared = np.sort(estimate.players.positions)
    return np.argsort(_degrees(estimate)[shared], kind="stable")


def _degrees(estimate: ImportanceEstimate) -> IntArray:
    terms = sorted(estimate.schema.terms, key=lambda term: term.columns)
    return np.repeat([len(term.variables) for term in terms], [len(term.columns) for term in terms])


@rerun_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> Rerun:
    estimate = estimate_of(results)
    if not isinstance(estimate.measure, LeastSquares):
        return shares_in_r(estimate)
    if estimate.imputations:
        return _imputed(estimate, arguments(no_CI=True))
    model, given = _model(estimate)
    return model.then(f"fit <- relaimpo::calc.relimp({given})", {}, "relaimpo")


@rerun_of.register
def _(results: BootstrapResults) -> Rerun:
    if not isinstance(estimate_of(results).measure, LeastSquares):
        raise NoTwinError("relaimpo bootstraps only the plain R² of one response")
    return rerun_of(evaluated(results))


@rerun_of.register
def _(results: BootEvalResults) -> Rerun:
    estimate = estimate_of(results)
    boot, bty = estimate.boot, "perc" if estimate.method == "t" else BTY_OF[estimate.method]
    seed, level = seeding(boot.seed, "a bootstrap"), {"level": list(estimate.levels)}
    if isinstance(boot, PooledBootstrap):
        options = f"{arguments(b=boot.n_resamples)}, level = level, ids = ids, strata = strata"
        return _imputed(estimate, options, seed, level | _survey_inputs(boot.boots[0]))
    if boot.strata is None:
        model, given = _model(estimate)
    else:
        model, given = _model(estimate, survey="variables, design = design")
        model = model.then(_DESIGN, _survey_inputs(boot), "survey")
    code = f"""{seed}
run <- relaimpo::boot.relimp({given}{arguments(b=boot.n_resamples, fixed=boot.fixed)})
fit <- relaimpo::booteval.relimp(run, bty = "{bty}", level = level)"""
    return model.then(code, level, "relaimpo")


def _imputed(
    estimate: ImportanceEstimate, options: str, seed: str = "", inputs: dict[str, Any] | None = None
) -> Rerun:
    prepared = [_model(each, survey="frames") for each in estimate.imputations]
    models, given = [model for model, _ in prepared], prepared[0][1]
    code = f"""frames <- lapply(sets, `[[`, "frame")
{seed}
fit <- relaimpo::mianalyze.relimp({given}, weights = sets[[1]]$w{options})"""
    shared = {name: models[0].inputs.get(name) for name in _OPTIONS} | (inputs or {})
    sets = for_each_set(models, "list(frame = data.frame(y, X), w = w)")
    return sets.then(code, shared, "relaimpo", "mitools")


def _survey_inputs(boot: BootstrapEstimate) -> dict[str, Any]:
    clusters = boot.draws.get().scheme
    assert isinstance(clusters, Clusters)
    sizes = clusters.strata.sizes
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    return {"ids": clusters.of_row + 1, "strata": stratum[clusters.of_row] + 1}


def _model(estimate: ImportanceEstimate, survey: str | None = None) -> tuple[Rerun, str]:
    """The code that prepares relaimpo's arguments, and those arguments.

    `survey` takes the place of the data among them.
    """
    decomposition, schema = estimate.decomposition, estimate.schema
    if "lmg" in estimate.metrics and len(estimate.players) > _MAX_R_TERMS:
        raise NoTwinError(f"relaimpo would take hours for lmg of {len(estimate.players)} terms")
    interacts = any(len(term.variables) > 1 for term in schema.terms)
    if survey and interacts:
        raise NoTwinError("relaimpo takes no interactions with a survey design or imputations")
    code, given, inputs = _by_formula(estimate) if interacts else _by_columns(estimate)
    inputs["type"] = [metric for metric in estimate.metrics if metric != "pmvd"] or ["pmvd"]
    named = "".join(f", {name} = {name}" for name in _OPTIONS if name in inputs)
    model = Rerun("", {}) if schema.nobs is None else model_in_r(estimate.design.get())
    return model.then(code, inputs), (survey or given) + named + arguments(
        rela=decomposition.normalize, diff=True
    )


def _by_columns(estimate: ImportanceEstimate) -> tuple[str, str, dict[str, Any]]:
    game, schema, measure = estimate.players, estimate.schema, estimate.least_squares
    inputs: dict[str, Any] = {}
    if schema.nobs is None:
        covariance = measure.correlations * np.outer(*[measure.deviations] * 2)
        given, inputs["covariance"] = "covariance", np.roll(covariance, 1, axis=(0, 1))
    else:
        given = "y, X" + ", weights = w" * schema.weighted
    # R counts the response as column 1.
    players = (np.array(game.columns[j]) + 2 for j in player_order(estimate))
    if groups := tuple(columns for columns in players if len(columns) > 1):
        inputs["groups"] = groups
    if game.always:
        inputs["always"] = np.array(game.always) + 2
    return "", given, inputs


def _by_formula(estimate: ImportanceEstimate) -> tuple[str, str, dict[str, Any]]:
    data, game = estimate.design.unchecked().data, estimate.players
    x, terms = data.x.to_numpy(), sorted(estimate.schema.terms, key=lambda t: len(t.variables))
    mains = {term.variables[0]: term for term in terms if len(term.variables) == 1}
    if any(variable not in mains for term in terms for variable in term.variables):
        raise NoTwinError("relaimpo needs the main effects of every interaction")
    alias = {variable: f"V{number:04}" for number, variable in enumerate(mains, 1)}
    names = {term.columns: ":".join(sorted(alias[v] for v in term.variables)) for term in terms}
    for term in mains.values():
        width = len(term.columns)
        if width > 1 and len(np.unique(x[:, term.columns], axis=0)) != width + 1:
            raise NoTwinError("beside an interaction, relaimpo cannot take a matrix as one term")
    columns = {alias[variable]: np.array(term.columns) + 1 for variable, term in mains.items()}
    inputs: dict[str, Any] = {"mains": columns}
    if game.always:
        inputs["always"] = [name for own, name in names.items() if own[0] in game.always]
    if groups := [player for player in game.columns if player not in names]:
        inputs["groups"] = tuple([n for own, n in names.items() if own[0] in g] for g in groups)
    weights = ", weights = w" * estimate.schema.weighted
    return _VARIABLES, f"lm(y ~ {' + '.join(names.values())}, variables{weights})", inputs


@outputs_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> list[Output]:
    estimate = estimate_of(results)
    if not isinstance(estimate.measure, LeastSquares):
        return share_outputs(estimate)
    if estimate.imputations:
        return [Output("rsquared", estimate.rsquared, "fit@R2"), *_means(estimate)]
    outputs, lmg = _estimates(estimate), estimate.decomposition.lmg
    if lmg is not None and not isinstance(lmg, SampledShapley):
        averages = results.average_coefficients.iloc[column_order(estimate)]
        outputs.append(Output("average_coefficients", averages, "fit@ave.coeffs", has_units=True))
    return outputs


@outputs_of.register
def _(results: BootstrapResults) -> list[Output]:
    return outputs_of(evaluated(results))


@outputs_of.register
def _(results: BootEvalResults) -> list[Output]:
    estimate = estimate_of(results)
    boot, intervals = estimate.boot, interval_slots(estimate)
    if estimate.imputations:  # relaimpo keeps neither their replicates nor their ranks
        pooled = {"var_y": results.var_y, "R2": results.R2, "R2_decomp": results.R2_decomp}
        outputs = _means(estimate) + [
            Output(name, ours, f"fit@est[{i}]", has_units=i == 1)
            for i, (name, ours) in enumerate(pooled.items(), 1)
        ]
        intervals = {k: v for k, v in intervals.items() if "rank" not in k and "boot" not in k}
    else:
        rsquared, in_r = boot.replicates.rsquared, "c(fit@R2.boot, fit@R2.decomp.boot)"
        outputs = [
            *_estimates(estimate),
            Output("R2 replicates", rsquared, in_r, BOOTSTRAP_TOLERANCE),
        ]
    outputs += _standard_errors(estimate) if boot.strata else [_variances(results)]
    # R has t limits for imputations, and no others.
    same_limits = (estimate.method == "t") == bool(estimate.imputations)
    for slot, ours in intervals.items():
        known = _slot(slot) if same_limits or "boot" in slot or "rank" in slot else None
        outputs.append(Output(slot.replace(".", " "), ours, known, BOOTSTRAP_TOLERANCE))
    return outputs


def _variances(results: BootEvalResults) -> Output:
    """Not for a survey, where R takes a row drawn twice for one row of twice the weight."""
    ours = estimate_of(results).boot.replicates.response_variance * results.var_y
    return Output("var_y replicates", ours, "fit@var.y.boot", BOOTSTRAP_TOLERANCE, has_units=True)


def _standard_errors(estimate: BootEvalEstimate) -> list[Output]:
    errors = estimate.boot.errors(np.asarray)[0][:, player_order(estimate)]
    in_r = 'sqrt(diag(fit@vcov))[endsWith(names(fit@est), ".{}")]'
    return [
        Output(f"{metric} bse", ours, _slot(metric) and in_r.format(metric), BOOTSTRAP_TOLERANCE)
        for metric, ours in zip(estimate.metrics, errors, strict=True)
    ]


def _means(estimate: ImportanceEstimate) -> list[Output]:
    return [output for output in _shares(estimate) if "rank" not in output.name]


def _estimates(estimate: ImportanceEstimate) -> list[Output]:
    return [
        Output("rsquared", estimate.rsquared, "fit@R2"),
        Output("rsquared_decomposed", estimate.rsquared_decomposed, "fit@R2.decomp"),
        Output("var_y", estimate.least_squares.deviations[-1] ** 2, "fit@var.y", has_units=True),
        *_shares(estimate),
    ]


def _shares(estimate: ImportanceEstimate) -> list[Output]:
    lmg, outputs = estimate.decomposition.lmg, []
    for slot, ours in share_slots(estimate).items():
        tolerance = TOLERANCE
        if isinstance(lmg, SampledShapley) and slot in ("lmg", "lmg.diff"):
            tolerance += 2 * error_bound(lmg.covariance)
        outputs.append(Output(slot.replace(".", " "), ours, _slot(slot), tolerance))
    return outputs


def _slot(name: str) -> str | None:
    return None if name.startswith("pmvd") else f"fit@{name}"


@object_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> Any:
    return evaluate(
        _NEW, {"class": "relimplm", "slots": _point_slots(estimate_of(results))}, ["relaimpo"]
    )


@object_of.register
def _(results: BootstrapResults) -> Any:
    return object_of(evaluated(results))


@object_of.register
def _(results: BootEvalResults) -> Any:
    estimate = estimate_of(results)
    boot, shown = estimate.boot, estimate.shown
    intervals, shares, replicates = interval_slots(estimate), share_slots(estimate), boot.replicates
    players = estimate.players.labels[player_order(estimate)]
    pairs = [f"{first}-{second}" for first, second in combinations(players, 2)]
    slots = _point_slots(estimate) | _as_shown(intervals, shown)
    slots |= {
        "var.y.boot": replicates.response_variance * results.var_y,
        "R2.boot": replicates.rsquared[:, 0],
        "R2.decomp.boot": replicates.rsquared[:, 1],
        "level": list(estimate.levels),
        "nboot": float(len(replicates.shares)),
        "rank": shown.ranks,
        "diff": shown.differences,
        "fixed": boot.fixed,
        "sort": shown.sort,
        "bty": BTY_OF[estimate.method],
        "type": list(estimate.selected),
        "mark": _marks(estimate, shares | intervals, list(players), ""),
    }
    if shown.differences and pairs:
        slots["markdiff"] = _marks(estimate, shares | intervals, pairs, ".diff")
    return evaluate(_NEW, {"class": "relimplmbooteval", "slots": slots}, ["relaimpo"])


def _point_slots(estimate: ImportanceEstimate) -> dict[str, Any]:
    results = RelimpResults(estimate)
    game, names, order = estimate.players, estimate.schema.names, player_order(estimate)
    players = estimate.players.labels[order]
    slots: dict[str, Any] = {
        "var.y": results.var_y,
        "R2": results.R2,
        "R2.decomp": results.R2_decomp,
        "namen": labels([estimate.schema.endog_name, *players]),
        "type": list(estimate.metrics),
        "rela": estimate.decomposition.normalize,
    }
    for name, values in _as_shown(share_slots(estimate), estimate.shown).items():
        slots[name] = with_attributes(values, names=None if "diff" in name else labels(players))
    if estimate.nobs is not None:
        slots["nobs"] = estimate.nobs
    if game.always:
        always = np.array(game.always)
        slots |= {"always": always + 2, "alwaysnam": labels(names[always])}
    if game.widths.max() > 1:
        members = tuple(labels(names[list(game.columns[j])]) for j in order)
        slots["groupdocu"] = (tuple(map(str, players)), members)
    if isinstance(estimate.decomposition.lmg, ExactShapley) and len(game) <= _MAX_TERMS_AVERAGED:
        slots["ave.coeffs"] = as_r_matrix(results.ave_coeffs.iloc[column_order(estimate)])
    return slots


def _as_shown(slots: dict[str, FloatArray], shown: Shown) -> dict[str, FloatArray]:
    wanted = {"rank": shown.ranks, "diff": shown.differences}
    hidden = [part for part, is_shown in wanted.items() if not is_shown]
    return {name: values for name, values in slots.items() if not any(h in name for h in hidden)}


def _marks(
    estimate: BootEvalEstimate, slots: dict[str, FloatArray], items: list[Any], suffix: str
) -> Any:
    """The table of text that R prints: the estimate, its marks, and the limits at each level."""
    rows, index = [], []
    for metric in estimate.selected:
        point, lower, upper = (slots[metric + suffix + end] for end in ("", ".lower", ".upper"))
        size = np.abs(point) if suffix else point
        for j in np.argsort(-size, kind="stable") if estimate.shown.sort else range(len(items)):
            marks = []
            if suffix:
                excludes_zero = (lower[:, j] > 0) | (upper[:, j] < 0)
                marks = [" * " if excludes else " " for excludes in excludes_zero]
            elif estimate.shown.ranks:
                ranks = zip(
                    slots[f"{metric}.rank.lower"], slots[f"{metric}.rank.upper"], strict=True
                )
                marks = [_rank_letters(low[j], high[j], len(items)) for low, high in ranks]
            limits = [f"{value:.4f}" for value in (*lower[:, j], *upper[:, j])]
            rows.append([f"{point[j]:.4f}", *marks, *limits])
            index.append(f"{items[j]}.{metric}")
    levels = [f"{level:g}" for level in estimate.levels]
    per_level = 3 if suffix or estimate.shown.ranks else 2  # a mark, and the two limits
    columns = ["difference" if suffix else "percentage", *levels * per_level]
    return as_r_matrix(pd.DataFrame(rows, index, columns))


def _rank_letters(lower: float, upper: float, g: int) -> str:
    return "".join(c if lower <= rank <= upper else "_" for rank, c in enumerate(_LETTERS[:g], 1))
