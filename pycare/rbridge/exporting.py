"""Results and tables as the objects that R would have made."""

from functools import singledispatch
from itertools import combinations
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd

from pycare.car.regression_results import RefitResults, SLMResults
from pycare.car.results import CARResults
from pycare.core.errors import InputError
from pycare.core.types import FloatArray
from pycare.fdr.results import FdrResults
from pycare.games.shapley import ExactShapley
from pycare.importance.bootstrap_results import BootstrapResults
from pycare.importance.fit import ImportanceEstimate, Shown
from pycare.importance.results import RelativeImportanceResults
from pycare.rbridge import relaimpo, session
from pycare.rbridge.session import as_r, evaluate, exclusive, labels, with_attributes
from pycare.report.results import estimate_of
from pycare.rstyle.relaimpo import BTY_OF
from pycare.rstyle.relimp_results import BootEvalEstimate, BootEvalResults, RelimpResults
from pycare.selection.crossval import CrossValidationResults

_MAX_TERMS_AVERAGED = 20  # beyond, the average coefficients take long and print as a wall
_LETTERS = ascii_letters.swapcase()


@exclusive()
def to_r(results: Any) -> Any:
    """The rpy2 object that R would have made, for R's own ``predict``, ``print`` and ``plot``.

    Parameters
    ----------
    results
        Those of `CAR`, `slm`, a refit, a cross-validation, `fdrtool`, relative importance or its
        bootstrap; or a DataFrame, a Series or an array.

    Returns
    -------
    rpy2 object
        Of the class that R's function returns, which for a bootstrap is ``booteval.relimp``. Plain
        data become a data frame, a vector or a matrix.

    References
    ----------
    Gautier, L. *rpy2: R in Python*. https://rpy2.github.io

    Examples
    --------
    >>> import pandas as pd
    >>> from pycare.rbridge import from_r, to_r
    >>> list(to_r(pd.DataFrame({"dose": [1.5, 3.0]})).rclass)
    ['data.frame']
    """
    converted, converter = _object_of(results), session.robjects().default_converter
    with converter.context():  # rpy2's classes consult the active converter as they are built
        return converter.rpy2py(converted)


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """For reticulate.R: with a MultiIndex as columns, and all text as Python's own strings."""
    if table.index.nlevels > 1:
        table = table.reset_index()
    elif table.index.inferred_type in ("string", "mixed"):  # commonality's labels are tuples
        names = [", ".join(map(str, n)) if isinstance(n, tuple) else n for n in table.index]
        table = table.set_axis(pd.Index(names, dtype=object))
    return table.astype(dict.fromkeys(table.select_dtypes("string"), object))


@singledispatch
def _object_of(results: object) -> Any:
    if isinstance(results, pd.DataFrame | pd.Series | np.ndarray):
        return as_r(results)
    raise InputError(f"R has no counterpart of {type(results).__name__}: convert its to_frame()")


@_object_of.register
def _(results: CARResults) -> Any:
    session.missing_packages(["corpcor"])  # loads its print method, if it is there
    attributes = {
        "names": labels(results.scores.index),
        "class": "shrinkage",
        "lambda": results.lambda_,
        "lambda.estimated": estimate_of(results).scores.settings.lambda_ is None,
    }
    return with_attributes(results.scores.to_numpy(), **attributes)


@_object_of.register
def _(results: SLMResults) -> Any:
    session.missing_packages(["care"])  # loads its predict method, if it is there
    models, intensities = labels(results.R2.index), ["lambda", "lambda.var"]
    fields = {
        "regularization": _matrix(results.regularization.set_axis(intensities, axis=1)),
        "std.coefficients": _matrix(results.std_coefficients),
        "coefficients": _matrix(results.coefficients),
        "numpred": with_attributes(results.numpred, names=models),
        "R2": with_attributes(results.R2, names=models),
        "sd.resid": with_attributes(results.sd_resid, names=models),
    }
    return with_attributes(fields, **{"class": "slm"})


@_object_of.register
def _(results: RefitResults) -> Any:
    if estimate_of(results).of_covariates is not None:
        raise InputError("R's slm has no covariates: convert the refit's to_frame()")
    return _object_of(SLMResults(estimate_of(results)))


@_object_of.register
def _(results: CrossValidationResults) -> Any:
    frame, by_fold = results.to_frame(), estimate_of(results).losses[0]
    repeats, folds, _ = by_fold.shape
    rows = [f"B{b + 1}.F{k + 1}" for b in range(repeats) for k in range(folds)]
    losses = pd.DataFrame(by_fold.reshape(len(rows), -1), rows, frame.index)
    return as_r({"stat.cv": _matrix(losses), "stat": frame["mse"], "stat.se": frame["se_r"]})


@_object_of.register
def _(results: FdrResults) -> Any:
    names = labels(results.param.index.str.replace("_", "."))
    param = with_attributes(results.param.to_numpy()[None], dimnames=(None, names))
    rates = {"pval": results.pval, "qval": results.qval, "lfdr": results.lfdr}
    return as_r(rates | {"statistic": results.statistic, "param": param})


@_object_of.register(RelativeImportanceResults)
def _(results: RelativeImportanceResults[ImportanceEstimate]) -> Any:
    slots = _point_slots(estimate_of(results))
    return evaluate('relaimpo_object("relimplm", slots)', {"slots": slots}, ["relaimpo"])


@_object_of.register
def _(results: BootstrapResults) -> Any:
    return _object_of(relaimpo.evaluated(results))


@_object_of.register
def _(results: BootEvalResults) -> Any:
    estimate = estimate_of(results)
    replicates, shown = estimate.boot.replicates, estimate.shown
    intervals, shares = relaimpo.interval_slots(estimate), relaimpo.share_slots(estimate)
    players = estimate.players.labels[relaimpo.player_order(estimate)]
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
        "fixed": estimate.boot.fixed,
        "sort": shown.sort,
        "bty": BTY_OF[estimate.method],
        "type": list(estimate.selected),
        "mark": _marks(estimate, shares | intervals, list(players), ""),
    }
    if shown.differences and pairs:
        slots["markdiff"] = _marks(estimate, shares | intervals, pairs, ".diff")
    return evaluate('relaimpo_object("relimplmbooteval", slots)', {"slots": slots}, ["relaimpo"])


def _point_slots(estimate: ImportanceEstimate) -> dict[str, Any]:
    results = RelimpResults(estimate)
    game, names, order = estimate.players, estimate.schema.names, relaimpo.player_order(estimate)
    players = estimate.players.labels[order]
    slots: dict[str, Any] = {
        "var.y": results.var_y,
        "R2": results.R2,
        "R2.decomp": results.R2_decomp,
        "namen": labels([estimate.schema.endog_name, *players]),
        "type": list(estimate.metrics),
        "rela": estimate.decomposition.normalize,
    }
    for name, values in _as_shown(relaimpo.share_slots(estimate), estimate.shown).items():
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
        slots["ave.coeffs"] = _matrix(results.ave_coeffs.iloc[relaimpo.column_order(estimate)])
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
                best, worst = (slots[f"{metric}.rank.{end}"][:, j] for end in ("lower", "upper"))
                marks = [_rank_letters(*each, len(items)) for each in zip(best, worst, strict=True)]
            limits = [f"{value:.4f}" for value in (*lower[:, j], *upper[:, j])]
            rows.append([f"{point[j]:.4f}", *marks, *limits])
            index.append(f"{items[j]}.{metric}")
    levels = [f"{level:g}" for level in estimate.levels]
    per_level = 3 if suffix or estimate.shown.ranks else 2  # a mark, and the two limits
    columns = ["difference" if suffix else "percentage", *levels * per_level]
    return _matrix(pd.DataFrame(rows, index, columns))


def _rank_letters(lower: float, upper: float, g: int) -> str:
    return "".join(c if lower <= rank <= upper else "_" for rank, c in enumerate(_LETTERS[:g], 1))


def _matrix(frame: pd.DataFrame) -> Any:
    return with_attributes(frame.to_numpy(), dimnames=(labels(frame.index), labels(frame.columns)))
