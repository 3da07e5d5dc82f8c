"""The twins of shares of R² in R's relaimpo: their calls and outputs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.types import FloatArray, IntArray
from pycare.design.coding import Term
from pycare.design.design import Design
from pycare.games.shapley import SampledShapley, error_bound
from pycare.importance.bootstrap import DERIVED, BootstrapEstimate, PooledBootstrap
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.fit import ImportanceEstimate
from pycare.importance.least_squares import LeastSquares
from pycare.importance.results import RelativeImportanceResults
from pycare.rbridge.code import call, is_name, literal, positions, string, vector
from pycare.rbridge.dominance import share_outputs, shares_in_r
from pycare.rbridge.models import for_each_set, lm_in_r, model_in_r
from pycare.rbridge.sources import with_source_for_r
from pycare.rbridge.twins import TOLERANCE, NoTwinError, Output, Twin, outputs_of, seeding, twin_of
from pycare.report.results import estimate_of
from pycare.resampling.schemes import Clusters
from pycare.rstyle.relaimpo import BTY_OF, booteval_relimp
from pycare.rstyle.relimp_results import BootEvalEstimate, BootEvalResults

_SUFFIXES = {"shares": "", "ranks": ".rank", "differences": ".diff"}
_MAX_R_TERMS = 22
BOOTSTRAP_TOLERANCE = 1e-9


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
    places = shared = np.sort(estimate.players.positions)
    if estimate.players.bound and estimate.design.is_present:
        # statsmodels crosses factors in the order of the term, and R in that of the formula.
        in_r = with_source_for_r(estimate.design.unchecked())[0].source.kept_columns
        places = shared if in_r is None else in_r[shared]
    return np.lexsort((places, _degrees(estimate)[shared]))


def _degrees(estimate: ImportanceEstimate) -> IntArray:
    """Of each column. Where no hierarchy binds, R gets an interaction as columns like any other."""
    terms = sorted(estimate.schema.terms, key=lambda term: term.columns)
    degrees = [len(term.variables) if estimate.players.bound else 1 for term in terms]
    return np.repeat(degrees, [len(term.columns) for term in terms])


def _obstacle(estimate: ImportanceEstimate) -> str | None:
    """Why relaimpo cannot share this out."""
    if not isinstance(estimate.measure, LeastSquares):
        return "relaimpo takes only the plain R² of one response"
    players, terms = estimate.players, estimate.schema.terms
    if not players.bound:
        return None
    mains = {term.variables[0] for term in terms if len(term.variables) == 1}
    if not all(mains.issuperset(term.variables) for term in terms):
        return "relaimpo needs the main effects of every interaction"
    if players.always:
        return "with always, relaimpo loses the hierarchy of an interaction"
    if estimate.imputations or len(players) < len(terms) or _has_matrix(terms):
        return "relaimpo takes no interactions with groups, matrix terms or imputations"
    return None


def _has_matrix(terms: Iterable[Term]) -> bool:
    """Such as a spline, whose columns relaimpo would take for terms."""
    return any(len(t.variables) == 1 < len(t.columns) and not t.categorical for t in terms)


@twin_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> Twin:
    estimate = estimate_of(results)
    if obstacle := _obstacle(estimate):
        twin = shares_in_r(estimate)
        return twin._replace(steps=(f"# R fits each submodel, since {obstacle}.", *twin.steps))
    if estimate.imputations:
        return _imputed(estimate, no_CI=True)
    model, given = _model(estimate)
    return model.then(f"fit <- {call('relaimpo::calc.relimp', given, **_options(estimate))}")


@twin_of.register
def _(results: BootstrapResults) -> Twin:
    return twin_of(evaluated(results))


@twin_of.register
def _(results: BootEvalResults) -> Twin:
    estimate = estimate_of(results)
    if obstacle := _obstacle(estimate):
        raise NoTwinError(obstacle)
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
        model = model.despite("With fixed = TRUE, relaimpo takes a column fit or e for its own.")
    if boot.fixed and estimate.players.bound and estimate.players.widths.max() > 1:
        raise NoTwinError("with fixed = TRUE, relaimpo fails on interactions beside a factor")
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
        twin = twin.despite("With weights, relaimpo's R-squared is that of the first imputation.")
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
    if estimate.players.bound:
        raise NoTwinError("relaimpo takes no interactions with a survey design")
    model = _columns(estimate, **survey)
    if estimate.players.always:
        model = model.despite("With a survey design or imputations, relaimpo ignores always.")
    return model, _teams(estimate)


def _model(estimate: ImportanceEstimate, *, as_typed: bool = True) -> tuple[Twin, list[str]]:
    """The steps that prepare relaimpo's arguments, and those arguments."""
    schema, players = estimate.schema, estimate.players
    if schema.nobs is None:
        return _covariance(estimate), ["covariance", *_teams(estimate)]
    design = estimate.design.get()
    model = lm_in_r(design) if as_typed and _suits_lm(estimate) else None
    if model is None and players.bound:
        model = _from_main_effects(design)
    if model is None:
        weights = ["weights = w"] * schema.weighted
        return _columns(estimate), ["y", "X", *weights, *_teams(estimate)]
    return model.despite(*_scale_faults(estimate)), ["model", *_teams(estimate, by_term=True)]


def _suits_lm(estimate: ImportanceEstimate) -> bool:
    """Whether relaimpo, given the user's lm, has our players in our order."""
    players, terms = estimate.players, estimate.schema.terms
    labels = dict(zip(players.columns, players.labels, strict=True))
    has_group_of_one = any(labels.get(term.columns, term.name) != term.name for term in terms)
    has_free_interaction = not players.bound and any(len(term.variables) > 1 for term in terms)
    return not (has_group_of_one or has_free_interaction or _has_matrix(terms))


def _covariance(estimate: ImportanceEstimate) -> Twin:
    """With the response first, where we have it last."""
    schema, measure = estimate.schema, estimate.least_squares
    covariance = measure.correlations * np.outer(measure.deviations, measure.deviations)
    names = [str(each) for each in (schema.endog_name, *schema.names)]
    data = pd.DataFrame(np.roll(covariance, 1, axis=(0, 1)), columns=names)
    return Twin(data, faults=_scale_faults(estimate)).then("covariance <- as.matrix(data.frame(d))")


def _columns(estimate: ImportanceEstimate, **survey: Any) -> Twin:
    """relaimpo writes the names of columns into formulas, so they must be names to R."""
    model = model_in_r(estimate.design.get(), **survey).despite(*_scale_faults(estimate))
    are_names = all(map(is_name, estimate.schema.names))
    return model.then("" if are_names else "colnames(X) <- make.names(colnames(X), unique = TRUE)")


def _from_main_effects(design: Design) -> Twin:
    """An lm with interactions, where the user's formula does not serve."""
    terms = sorted(design.schema.terms, key=lambda term: len(term.variables))
    mains = {term.variables[0]: term.columns for term in terms if len(term.variables) == 1}
    alias = {variable: f"V{number:02}" for number, variable in enumerate(mains, 1)}
    places = [f"{alias[variable]} = {positions(columns)}" for variable, columns in mains.items()]
    right = " + ".join(":".join(alias[each] for each in term.variables) for term in terms)
    return model_in_r(design).then(
        "# " + ", ".join(f"{name} is {string(variable)}" for variable, name in alias.items()),
        f"variables <- data.frame(y, main_effects(X, {call('list', places)}))",
        f"model <- lm(y ~ {right}, variables{', weights = w' * design.schema.weighted})",
    )


def _teams(estimate: ImportanceEstimate, *, by_term: bool = False) -> list[str]:
    """The groups and `always`, among the terms of an lm or else among bare columns."""
    players = estimate.players
    if by_term:  # R labels a call in its own way
        units = {
            term.columns: string(term.name) if is_name(term.name) else f"labels(terms(model))[{i}]"
            for i, term in enumerate(estimate.schema.terms, 1)
        }
    else:  # R counts the response as column 1
        units = {(j,): str(j + 2) for j in range(len(estimate.schema.names))}

    def members(columns: tuple[int, ...]) -> str:
        return vector([label for own, label in units.items() if own[0] in columns])

    given = [f"always = {members(players.always)}"] if players.always else []
    if groups := [j for j in player_order(estimate) if players.columns[j] not in units]:
        given.append(f"groups = {call('list', [members(players.columns[j]) for j in groups])}")
        given.append(f"groupnames = {literal([str(players.labels[j]) for j in groups])}")
    return given


def _scale_faults(estimate: ImportanceEstimate) -> tuple[str, ...]:
    spreads = estimate.least_squares.deviations
    if spreads.max() < 1e6 * spreads.min():
        return ()
    names = [*estimate.schema.names, estimate.schema.endog_name]
    least, most = string(names[spreads.argmin()]), string(names[spreads.argmax()])
    return (
        f"The variance of {least} is tiny beside that of {most}, and relaimpo may take such data "
        "for singular. Shares do not depend on units, so rescale the column.",
    )


@outputs_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> list[Output]:
    estimate = estimate_of(results)
    if _obstacle(estimate):
        return share_outputs(estimate)
    if estimate.imputations:
        return [Output("rsquared", estimate.rsquared, "fit@R2"), *_shares(estimate)]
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
        outputs = _shares(estimate) + [
            Output(name, ours, f"fit@est[{i}]", has_units=i == 1)
            for i, (name, ours) in enumerate(pooled.items(), 1)
        ]
        intervals = {k: v for k, v in intervals.items() if "rank" not in k and "boot" not in k}
    else:
        rsquared, in_r = boot.replicates.rsquared, "c(fit@R2.boot, fit@R2.decomp.boot)"
        outputs = _estimates(estimate)
        outputs.append(Output("R2 replicates", rsquared, in_r, BOOTSTRAP_TOLERANCE))
    if boot.strata:  # R takes a row drawn twice for one row of twice the weight, so var_y differs
        outputs += _standard_errors(estimate)
    else:
        ours, in_r = boot.replicates.response_variance * results.var_y, "fit@var.y.boot"
        outputs.append(Output("var_y replicates", ours, in_r, BOOTSTRAP_TOLERANCE, has_units=True))
    # R has t limits for imputations, and no others.
    same_limits = (estimate.method == "t") == bool(estimate.imputations)
    for slot, ours in intervals.items():
        known = _slot(slot) if same_limits or "boot" in slot or "rank" in slot else None
        outputs.append(Output(slot.replace(".", " "), ours, known, BOOTSTRAP_TOLERANCE))
    return outputs


def _standard_errors(estimate: BootEvalEstimate) -> list[Output]:
    errors = estimate.boot.errors(np.asarray)[0][:, player_order(estimate)]
    in_r = 'sqrt(diag(fit@vcov))[endsWith(names(fit@est), ".{}")]'
    return [
        Output(f"{metric} bse", ours, _slot(metric) and in_r.format(metric), BOOTSTRAP_TOLERANCE)
        for metric, ours in zip(estimate.metrics, errors, strict=True)
    ]


def _estimates(estimate: ImportanceEstimate) -> list[Output]:
    return [
        Output("rsquared", estimate.rsquared, "fit@R2"),
        Output("rsquared_decomposed", estimate.rsquared_decomposed, "fit@R2.decomp"),
        Output("var_y", estimate.least_squares.deviations[-1] ** 2, "fit@var.y", has_units=True),
        *_shares(estimate),
    ]


def _shares(estimate: ImportanceEstimate) -> list[Output]:
    lmg, outputs = estimate.decomposition.lmg, []
    players = estimate.players.labels[player_order(estimate)]
    for slot, ours in share_slots(estimate).items():
        if "rank" in slot and estimate.imputations:
            continue
        tolerance = TOLERANCE
        if isinstance(lmg, SampledShapley) and slot in ("lmg", "lmg.diff"):
            tolerance += 2 * error_bound(lmg.covariance)
        labelled = ours if "diff" in slot else pd.Series(ours, players)
        outputs.append(Output(slot.replace(".", " "), labelled, _slot(slot), tolerance))
    return outputs


def _slot(name: str) -> str | None:
    return None if name.startswith("pmvd") else f"fit@{name}"
