"""The relaimpo call that repeats a relative-importance analysis, under made-up names."""

from typing import Any

import numpy as np

from pycare.core.errors import DataUnavailableError
from pycare.importance.bootstrap import BootstrapEstimate
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.estimate import ImportanceEstimate
from pycare.importance.imputations import PooledBootstrap
from pycare.importance.least_squares import LeastSquares
from pycare.importance.results import RelativeImportanceResults
from pycare.rbridge.measures import shares_in_r
from pycare.rbridge.models import Rerun, for_each_set, model_in_r
from pycare.rbridge.relaimpo.slots import evaluated, player_order
from pycare.rbridge.reruns import NoTwinError, arguments, rerun_of, seeding
from pycare.report.results import estimate_of
from pycare.resampling.clusters import Clusters
from pycare.rstyle.relaimpo import BTY_OF
from pycare.rstyle.relimp_results import BootEvalResults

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
    clusters = boot.draws and boot.draws.scheme
    if not isinstance(clusters, Clusters):
        raise DataUnavailableError("R needs the clusters, and remove_data() has dropped them")
    sizes = clusters.strata.sizes
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    return {"ids": clusters.of_row + 1, "strata": stratum[clusters.of_row] + 1}


def _model(estimate: ImportanceEstimate, survey: str | None = None) -> tuple[Rerun, str]:
    """The code that prepares relaimpo's arguments, and those arguments.

    `survey` takes the place of the data among them.
    """
    decomposition, sample = estimate.decomposition, estimate.sample
    if "lmg" in estimate.metrics and len(estimate.players) > _MAX_R_TERMS:
        raise NoTwinError(f"relaimpo would take hours for lmg of {len(estimate.players)} terms")
    if estimate.least_squares.moments is not None:
        estimate.least_squares.moments.fingerprint.check()
    interacts = any(len(term.variables) > 1 for term in sample.terms)
    if survey and interacts:
        raise NoTwinError("relaimpo takes no interactions with a survey design or imputations")
    code, given, inputs = _by_formula(estimate) if interacts else _by_columns(estimate)
    inputs["type"] = [metric for metric in estimate.metrics if metric != "pmvd"] or ["pmvd"]
    named = "".join(f", {name} = {name}" for name in _OPTIONS if name in inputs)
    model = Rerun("", {}) if sample.nobs is None else model_in_r(sample)
    return model.then(code, inputs), (survey or given) + named + arguments(
        rela=decomposition.normalize, diff=True
    )


def _by_columns(estimate: ImportanceEstimate) -> tuple[str, str, dict[str, Any]]:
    game, sample, measure = estimate.players, estimate.sample, estimate.least_squares
    inputs: dict[str, Any] = {}
    if sample.nobs is None:
        covariance = measure.correlations * np.outer(*[measure.deviations] * 2)
        given, inputs["covariance"] = "covariance", np.roll(covariance, 1, axis=(0, 1))
    else:
        given = "y, X" + ", weights = w" * sample.weighted
    # R counts the response as column 1.
    players = (np.array(game.columns[j]) + 2 for j in player_order(estimate))
    if groups := tuple(columns for columns in players if len(columns) > 1):
        inputs["groups"] = groups
    if game.always:
        inputs["always"] = np.array(game.always) + 2
    return "", given, inputs


def _by_formula(estimate: ImportanceEstimate) -> tuple[str, str, dict[str, Any]]:
    design, game = estimate.sample.design, estimate.players
    x, terms = design.exog.to_numpy(), sorted(estimate.sample.terms, key=lambda t: len(t.variables))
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
    weights = ", weights = w" * estimate.sample.weighted
    return _VARIABLES, f"lm(y ~ {' + '.join(names.values())}, variables{weights})", inputs
