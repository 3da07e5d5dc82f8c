"""The relaimpo call that repeats a relative-importance analysis, under made-up names."""

from typing import Any

import numpy as np
import pandas as pd

from pycare.core.types import FloatArray
from pycare.importance.bootstrap import BootstrapResults
from pycare.importance.results import RelativeImportanceResults
from pycare.importance.shares import Shares
from pycare.rbridge.reruns import NoTwinError, Rerun, arguments, rerun_of, seeding
from pycare.rbridge.slots import player_order
from pycare.rbridge.values import with_attributes
from pycare.rstyle.relaimpo import BTY_OF, booteval_relimp
from pycare.rstyle.relimp_results import BootEvalResults

_MAX_R_TERMS = 22
_PACKAGES = ("relaimpo",)


@rerun_of.register
def _(results: RelativeImportanceResults) -> Rerun:
    given, inputs = _model(results)
    return Rerun(f"fit <- relaimpo::calc.relimp({given})", inputs, _PACKAGES)


@rerun_of.register
def _(results: BootstrapResults) -> Rerun:
    return rerun_of(booteval_relimp(results))


@rerun_of.register
def _(results: BootEvalResults) -> Rerun:
    boot, bty = results._boot, BTY_OF[results._method]
    seed = seeding(boot._seed, "a bootstrap")
    given, inputs = _model(results)
    code = f"""{seed}
run <- relaimpo::boot.relimp({given}{arguments(b=boot.n_resamples, fixed=boot._fixed)})
fit <- relaimpo::booteval.relimp(run, bty = "{bty}", level = level)"""
    return Rerun(code, inputs | {"level": list(results._levels)}, _PACKAGES)


def _model(results: Shares) -> tuple[str, dict[str, Any]]:
    decompose, sample = results._decompose, results._sample
    if "lmg" in decompose.metrics and len(decompose.game) > _MAX_R_TERMS:
        raise NoTwinError(f"relaimpo would take hours for lmg of {len(decompose.game)} terms")
    if results._association.moments is not None:
        results._association.moments.check_unchanged()
    interacts = any(len(term.variables) > 1 for term in sample.terms)
    given, inputs = _by_formula(results) if interacts else _by_columns(results)
    inputs["type"] = [metric for metric in decompose.metrics if metric != "pmvd"] or ["pmvd"]
    named = "".join(f", {name} = {name}" for name in ("type", "always", "groups") if name in inputs)
    return given + named + arguments(rela=decompose.normalize, diff=True), inputs


def _by_columns(results: Shares) -> tuple[str, dict[str, Any]]:
    game, sample, association = results._decompose.game, results._sample, results._association
    inputs: dict[str, Any] = {}
    if sample.nobs is None:
        covariance = association.correlations * np.outer(*[association.deviations] * 2)
        given, inputs["covariance"] = "covariance", np.roll(covariance, 1, axis=(0, 1))
    else:
        given, inputs["y"], inputs["X"] = "y, X", sample.design.endog, sample.design.exog.to_numpy()
        if sample.weighted:
            given, inputs["w"] = "y, X, weights = w", sample.design.weights
    # R counts the response as column 1.
    players = (np.array(game.columns[j]) + 2 for j in player_order(results))
    if groups := tuple(columns for columns in players if len(columns) > 1):
        inputs["groups"] = groups
    if game.always:
        inputs["always"] = np.array(game.always) + 2
    return given, inputs


def _by_formula(results: Shares) -> tuple[str, dict[str, Any]]:
    """relaimpo learns of interactions only from an lm fit, so its variables are rebuilt."""
    design, game = results._sample.design, results._decompose.game
    x, terms = design.exog.to_numpy(), sorted(results._sample.terms, key=lambda t: len(t.variables))
    mains = {term.variables[0]: term for term in terms if len(term.variables) == 1}
    if any(variable not in mains for term in terms for variable in term.variables):
        raise NoTwinError("relaimpo needs the main effects of every interaction")
    alias = {variable: f"V{number:04}" for number, variable in enumerate(mains, 1)}
    names = {term.columns: ":".join(sorted(alias[v] for v in term.variables)) for term in terms}
    columns = {alias[variable]: _variable(x[:, term.columns]) for variable, term in mains.items()}
    inputs: dict[str, Any] = {"data": {"y": design.endog, **columns}}
    if game.always:
        inputs["always"] = [name for own, name in names.items() if own[0] in game.always]
    if groups := [player for player in game.columns if player not in names]:
        inputs["groups"] = tuple([n for own, n in names.items() if own[0] in g] for g in groups)
    weights = ""
    if design.weights is not None:
        weights, inputs["w"] = ", weights = w", design.weights
    return f"lm(y ~ {' + '.join(names.values())}, data.frame(data){weights})", inputs


def _variable(columns: FloatArray) -> Any:
    """A number, or the factor whose contrasts give these columns."""
    if columns.shape[1] == 1:
        return columns[:, 0]
    contrasts, codes = np.unique(columns, axis=0, return_inverse=True)
    if len(contrasts) != columns.shape[1] + 1:
        raise NoTwinError("beside an interaction, relaimpo cannot treat a matrix term as one term")
    return with_attributes(pd.Series(pd.Categorical(codes.ravel())), contrasts=contrasts)
