"""The twins of shares of R² in R's relaimpo: their calls, outputs and objects."""

from itertools import combinations
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.types import FloatArray, IntArray
from pycare.games.shapley import ExactShapley, SampledShapley, error_bound
from pycare.importance.bootstrap import DERIVED, BootstrapEstimate, PooledBootstrap
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.fit import ImportanceEstimate, Shown
from pycare.importance.least_squares import LeastSquares
from pycare.importance.results import RelativeImportanceResults
from pycare.rbridge.code import call, is_name, literal, positions, string
from pycare.rbridge.dominance import share_outputs, shares_in_r
from pycare.rbridge.models import for_each_set, lm_in_r, model_in_r
from pycare.rbridge.session import as_r_matrix, labels, own, with_attributes
from pycare.rbridge.twins import (
    TOLERANCE,
    NoTwinError,
    Output,
    Twin,
    object_of,
    outputs_of,
    seeding,
    twin_of,
)
from pycare.report.results import estimate_of
from pycare.resampling.schemes import Clusters
from pycare.rstyle.relaimpo import BTY_OF, booteval_relimp
from pycare.rstyle.relimp_results import BootEvalEstimate, BootEvalResults, RelimpResults

_SUFFIXES = {"shares": "", "ranks": ".rank", "differences": ".diff"}
_MAX_R_TERMS = 22
BOOTSTRAP_TOLERANCE = 1e-9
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
    degrees = [len(term.variables) if estimate.players.hierarchy else 1 for term in terms]
    return np.repeat(degrees, [len(term.columns) for term in terms])


@twin_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> Twin:
    estimate = estimate_of(results)
    if not isinstance(estimate.measure, LeastSquares):
        return shares_in_r(estimate)
    if estimate.imputations:
        return _imputed(estimate, no_CI=True)
    model, given = _model(estimate)
    return model.then(f"fit <- {call('relaimpo::calc.relimp', given, **_options(estimate))}")


@twin_of.register
def _(results: BootstrapResults) -> Twin:
    if not isinstance(estimate_of(results).measure, LeastSquares):
        raise NoTwinError("relaimpo bootstraps only the plain R² of one response")
    return twin_of(evaluated(results))


@twin_of.register
def _(results: BootEvalResults) -> Twin:
    estimate = estimate_of(results)
    boot, bty = estimate.boot, "perc" if estimate.method == "t" else BTY_OF[estimate.method]
    seed, level = seeding(boot.seed, "a bootstrap"), list(estimate.levels)
    if isinstance(boot, PooledBootstrap):
        return _imputed(estimate, seed, _survey(boot.boots[0]), b=boot.n_resamples, level=level)
    if boot.strata is None:
        # With fixed regressors, relaimpo would write the labels of an lm's factors into a formula.
        model, given = _model(estimate, as_typed=not boot.fixed)
    else:
        model, given = _as_survey(estimate, _survey(boot))
        weights = "w" if estimate.schema.weighted else "rep(1, length(y))"
        design = ["ids", "strata = strata", f"weights = {weights}", "data = variables"]
        model = model.then("variables <- data.frame(y, X)")
        model = model.then(f"design <- {call('survey::svydesign', design)}")
        given = ["variables", "design = design", *given]
    if boot.fixed and estimate.schema.names.isin(["fit", "e"]).any():
        model = model.despite(
            "With fixed = TRUE, relaimpo mistakes a column named fit or e for its own."
        )
    options = _options(estimate) | {"b": boot.n_resamples, "fixed": boot.fixed or None}
    return model.then(
        seed,
        f"run <- {call('relaimpo::boot.relimp', given, **options)}",
        f"fit <- {call('relaimpo::booteval.relimp', ['run'], bty=bty, level=level)}",
    )


def _options(estimate: ImportanceEstimate) -> dict[str, Any]:
    if "lmg" in estimate.metrics and len(estimate.players) > _MAX_R_TERMS:
        raise NoTwinError(f"relaimpo would take hours for lmg of {len(estimate.players)} terms")
    metrics = [metric for metric in estimate.metrics if metric != "pmvd"] or ["pmvd"]
    return {"type": metrics, "rela": estimate.decomposition.normalize or None, "diff": True}


def _imputed(
    estimate: ImportanceEstimate, seed: str = "", survey: dict[str, Any] | None = None, **more: Any
) -> Twin:
    prepared = [_as_survey(each, survey or {}) for each in estimate.imputations]
    shared = [*(["w"] if estimate.schema.weighted else []), *(survey or {})]
    kept = call("list", ["frame = data.frame(y, X)", *(f"{each} = {each}" for each in shared)])
    twin = for_each_set([model for model, _ in prepared], kept)
    given = [f"{'weights' if each == 'w' else each} = sets[[1]]${each}" for each in shared]
    given = ['unname(lapply(sets, `[[`, "frame"))', *prepared[0][1], *given]
    if "car" in estimate.metrics:
        twin = twin.despite("relaimpo takes the car shares from the first imputation alone.")
    if estimate.schema.weighted and not seed:
        twin = twin.despite(
            "With weights, relaimpo takes R-squared from the first imputation alone."
        )
    fit = call("relaimpo::mianalyze.relimp", given, **_options(estimate), **more)
    return twin.then(seed, f"fit <- {fit}")


def _survey(boot: BootstrapEstimate) -> dict[str, Any]:
    """The cluster and the stratum of each row."""
    clusters = boot.draws.get().scheme
    assert isinstance(clusters, Clusters)
    if clusters.strata.n_empty:
        raise NoTwinError("relaimpo does not draw the clusters that a survey's subset has lost")
    sizes = clusters.strata.sizes
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    return {"ids": clusters.of_row + 1, "strata": stratum[clusters.of_row] + 1}


def _as_survey(estimate: ImportanceEstimate, survey: dict[str, Any]) -> tuple[Twin, list[str]]:
    if _interacts(estimate):
        raise NoTwinError("relaimpo takes no interactions with a survey design or imputations")
    model = _columns(estimate, **survey)
    if estimate.players.always:
        model = model.despite("With a survey design or imputations, relaimpo ignores always.")
    return model, _groups(estimate)


def _model(estimate: ImportanceEstimate, *, as_typed: bool = True) -> tuple[Twin, list[str]]:
    """The steps that prepare relaimpo's arguments, and those arguments."""
    schema, measure = estimate.schema, estimate.least_squares
    if schema.nobs is None:
        covariance = measure.correlations * np.outer(*[measure.deviations] * 2)
        names = [str(each) for each in (schema.endog_name, *schema.names)]
        data = pd.DataFrame(np.roll(covariance, 1, axis=(0, 1)), columns=names)
        twin = Twin(data, faults=_scale_faults(estimate))
        return twin.then("covariance <- as.matrix(data.frame(d))"), [
            "covariance",
            *_groups(estimate),
        ]
    typed = _as_typed(estimate) if as_typed and estimate.players.hierarchy else None
    if not _interacts(estimate):
        weights = ["weights = w"] * schema.weighted
        return typed or (_columns(estimate), ["y", "X", *weights, *_groups(estimate)])
    model, given = typed or _from_main_effects(estimate)
    if estimate.players.always:
        model = model.despite("With always, relaimpo can lose the hierarchy of an interaction.")
    return model, given


def _interacts(estimate: ImportanceEstimate) -> bool:
    """Without the hierarchy, relaimpo gets an interaction as columns like any other."""
    terms = estimate.schema.terms
    return estimate.players.hierarchy and any(len(term.variables) > 1 for term in terms)


def _scale_faults(estimate: ImportanceEstimate) -> tuple[str, ...]:
    spreads, names = (
        estimate.least_squares.deviations,
        [*estimate.schema.names, estimate.schema.endog_name],
    )
    if spreads.max() < 1e6 * spreads.min():
        return ()
    least, most = string(names[spreads.argmin()]), string(names[spreads.argmax()])
    return (
        f"The variance of {least} is tiny beside that of {most}, and relaimpo may take such data "
        "for singular. Shares do not depend on units, so rescale the column.",
    )


def _as_typed(estimate: ImportanceEstimate) -> tuple[Twin, list[str]] | None:
    """The user's own lm, if relaimpo takes each of its terms for one of our players."""
    terms, players = estimate.schema.terms, estimate.players
    always = [term.name for term in terms if term.columns[0] in players.always]
    mains = [term for term in terms if len(term.variables) == 1]
    has_matrix = any(len(term.columns) > 1 and not term.categorical for term in mains)
    has_groups = (
        len(players) + len(always) < len(terms)
        or not players.labels.isin([t.name for t in terms]).all()
    )
    if has_matrix or has_groups or not all(map(is_name, always)):
        return None
    _check_main_effects(estimate)
    model = lm_in_r(estimate.design.get())
    given = ["model", *([f"always = {literal(always)}"] if always else [])]
    return model and (model.despite(*_scale_faults(estimate)), given)


def _columns(estimate: ImportanceEstimate, **survey: Any) -> Twin:
    """relaimpo writes the names of columns into formulas, so they must be names to R."""
    model = model_in_r(estimate.design.get(), **survey).despite(*_scale_faults(estimate))
    are_names = all(map(is_name, estimate.schema.names))
    return model.then("" if are_names else "colnames(X) <- make.names(colnames(X), unique = TRUE)")


def _groups(estimate: ImportanceEstimate) -> list[str]:
    """By position, where R counts the response as column 1."""
    game = estimate.players
    players = (np.array(game.columns[j]) + 1 for j in player_order(estimate))
    groups = [positions(columns) for columns in players if len(columns) > 1]
    given = [f"groups = {call('list', groups)}"] if groups else []
    return given + ([f"always = {positions(np.array(game.always) + 1)}"] if game.always else [])


def _check_main_effects(estimate: ImportanceEstimate) -> None:
    mains = {term.variables[0] for term in estimate.schema.terms if len(term.variables) == 1}
    if any(variable not in mains for term in estimate.schema.terms for variable in term.variables):
        raise NoTwinError("relaimpo needs the main effects of every interaction")


def _from_main_effects(estimate: ImportanceEstimate) -> tuple[Twin, list[str]]:
    _check_main_effects(estimate)
    design, game = estimate.design.get(), estimate.players
    x, terms = design.data.x.to_numpy(), sorted(design.schema.terms, key=lambda t: len(t.variables))
    mains = {term.variables[0]: term for term in terms if len(term.variables) == 1}
    alias = {variable: f"V{number:02}" for number, variable in enumerate(mains, 1)}
    names = {term.columns: ":".join(sorted(alias[v] for v in term.variables)) for term in terms}
    for term in mains.values():
        width = len(term.columns)
        if width > 1 and len(np.unique(x[:, term.columns], axis=0)) != width + 1:
            raise NoTwinError("beside an interaction, relaimpo cannot take a matrix as one term")
    given = ["model"]
    if always := [name for columns, name in names.items() if columns[0] in game.always]:
        given.append(f"always = {literal(always)}")
    if groups := [player for player in game.columns if player not in names]:
        members = tuple(
            [name for columns, name in names.items() if columns[0] in g] for g in groups
        )
        given.append(f"groups = {literal(members)}")
    weights = ", weights = w" * design.schema.weighted
    columns = [f"{alias[variable]} = {positions(term.columns)}" for variable, term in mains.items()]
    model = (
        model_in_r(design)
        .despite(*_scale_faults(estimate))
        .then(
            "# " + ", ".join(f"{name} is {string(variable)}" for variable, name in alias.items()),
            f"variables <- data.frame(y, main_effects(X, {call('list', columns)}))",
            f"model <- lm(y ~ {' + '.join(names.values())}, variables{weights})",
        )
    )
    return model, given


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
    return own(
        "relaimpo_object", "relimplm", _point_slots(estimate_of(results)), packages=["relaimpo"]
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
    return own("relaimpo_object", "relimplmbooteval", slots, packages=["relaimpo"])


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
