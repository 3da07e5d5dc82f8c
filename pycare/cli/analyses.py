"""From the flags to a fitted result."""

from argparse import Namespace
from collections.abc import Collection
from typing import Any, NamedTuple

import pandas as pd

from pycare import CAR, CAT, RC, RelativeImportance, RSeed, booteval_relimp, datasets
from pycare.cli.families import FAMILIES
from pycare.cli.matrices import covariance_in, variables_of
from pycare.cli.study import Study, read_study
from pycare.core.errors import InputError, listing
from pycare.core.options import check_fraction, locate
from pycare.design.coding import as_categories, check_single_values, check_text_is_factor
from pycare.design.frames import is_factor, non_numeric_columns, with_columns
from pycare.formula.terms import read_formula
from pycare.importance.least_squares import LeastSquares
from pycare.report.results import estimate_of
from pycare.rstyle.relaimpo import BTY_OF


class Analysis(NamedTuple):
    results: Any
    for_r: Any  # what --check-r reruns
    options: dict[str, Any]  # of summary, to_frame and plot


def analyse(args: Namespace) -> Analysis:
    return {"car": _car, "cat": _cat, "relimp": _relimp, "rc": _rc}[args.command](args)


def _car(args: Namespace) -> Analysis:
    _require(args, "select", before=["alpha", "k"])
    _check_by(args, ["select", "plot_kind", "check_r"])
    read = _data(args)
    labels, aside = _row_labels(read[0].table, args)
    model = _model(CAR, args, read, aside)
    results = model.fit(lambda_=args.lambda_, diagonal=args.diagonal, null=args.null)
    if args.by is not None:
        return Analysis(results.by(labels["by"]), None, {})
    return _scored(results, args)


def _cat(args: Namespace) -> Analysis:
    _require(args, "select", before=["alpha", "k"])
    results = _model(CAT, args).fit(
        lambda_=args.lambda_,
        lambda_var=args.lambda_var,
        lambda_freqs=args.lambda_freqs,
        diagonal=args.diagonal,
        ranking=args.ranking,
    )
    return _scored(results, args)


def _scored(results: Any, args: Namespace) -> Analysis:
    shown = results.select(args.select, alpha=args.alpha, k=args.k) if args.select else results
    return Analysis(shown, results, {})


def _relimp(args: Namespace) -> Analysis:
    _require(args, "bootstrap", before=["alpha", "interval", "clusters", "strata"])
    _check_one_report(args)
    _check_by(args, ["dominance", "commonality", "check_r"])
    groups = dict(args.group or [])
    if len(groups) < len(args.group or []):
        raise InputError("--group gives the same name twice")
    read = _data(args)
    design, aside = _row_labels(read[0].table, args)
    model = _model(FAMILIES[args.family], args, read, aside, always=args.always, groups=groups)
    seed = RSeed(args.seed)
    results = model.fit(
        args.metrics, normalize=args.normalize, method=args.method, rng=seed, measure=args.measure
    )
    if args.by is not None:
        results = results.by(design.pop("by"))
    boot = None if args.bootstrap is None else results.bootstrap(args.bootstrap, rng=seed, **design)
    if args.dominance:
        results = (boot or results).dominance()
    elif args.commonality:
        results = results.commonality()
    if boot is None or args.dominance:
        return Analysis(results, results, {})
    alpha = 0.05 if args.alpha is None else args.alpha
    method = args.interval or "percentile"
    check_fraction("--alpha", alpha, closed=False)
    for_r = boot
    if args.check_r and isinstance(estimate_of(boot).measure, LeastSquares):
        for_r = booteval_relimp(boot, bty=BTY_OF[method], level=1 - alpha)
    return Analysis(boot, for_r, {"alpha": alpha, "method": method})


def _check_one_report(args: Namespace) -> None:
    if args.commonality and (args.dominance or args.bootstrap is not None):
        raise InputError("--commonality goes with neither --dominance nor --bootstrap")
    if args.dominance and (args.alpha is not None or args.interval):
        raise InputError("--dominance gives no intervals, so it takes no --alpha or --interval")


def _check_by(args: Namespace, excluded: list[str]) -> None:
    for flag in excluded:
        if args.by is not None and getattr(args, flag):
            raise InputError(f"--by does not go with --{flag.replace('_', '-')}")


def _row_labels(data: pd.DataFrame, args: Namespace) -> tuple[dict[str, pd.Series], set[str]]:
    """The clusters, strata and segments, and those of their columns that the model lacks."""
    given = {flag: getattr(args, flag, None) for flag in ("clusters", "strata", "by")}
    flags = {flag: name for flag, name in given.items() if name is not None}
    design = {flag: data[_columns(data, [name], f"--{flag}")[0]] for flag, name in flags.items()}
    modelled = {args.target, *(getattr(args, "covariates", None) or [])}
    if flags and args.formula is not None:
        formula = read_formula(args.formula, data.columns, not_in_dot=flags.values())
        modelled |= formula.columns_read(data, removed=True)
    return design, set(flags.values()) - modelled


def _rc(args: Namespace) -> Analysis:
    if args.check_r:
        raise InputError("--check-r is not for rc: no R package implements it")
    results = _model(RC, args).fit(
        args.k, causal_weight=args.causal_weight, start=args.start, pair_search=args.pair_search
    )
    return Analysis(results, None, {})


def _require(args: Namespace, needed: str, before: list[str]) -> None:
    for flag in before:
        if getattr(args, flag) is not None and getattr(args, needed) is None:
            raise InputError(f"--{flag} needs --{needed}")


def _model(
    kind: Any,
    args: Namespace,
    read: tuple[Study, str] | None = None,
    aside: Collection[str] = (),
    **options: Any,
) -> Any:
    (data, stored), target = read or _data(args)
    dropped = _columns(data, args.drop if stored is None else [], "--drop")
    is_whole_file = stored is None and args.samples is None
    matrix = covariance_in(data, dropped) if is_whole_file else None
    if matrix is not None:
        return _model_of_matrix(matrix, args, **options)
    data = data.drop(columns=dropped)
    data = _with_factors(data, _columns(data, args.factor, "--factor"))
    data = data.drop(columns=list(aside), errors="ignore")
    if getattr(args, "weights", None) is not None:
        options["weights"], data = _split_off(data, args.weights, "--weights")
    covariates = _columns(data, getattr(args, "covariates", None) or [], "--covariates")
    if covariates:
        options["covariates"] = covariates
    if args.formula is not None:
        return kind.from_formula(args.formula, data, missing=args.missing, **options)
    if kind is RelativeImportance and is_whole_file and len(data) == data.shape[1]:
        raise InputError(
            "the table is square but not symmetric, so it is no covariance matrix, and as data it "
            "has too few rows: any response would be fitted exactly"
        )
    y, data = _split_off(data, target, "--target")
    if y.name in covariates:
        raise InputError(f"{listing([y.name])} cannot be both --target and one of --covariates")
    if covariates:
        options["covariates"], data = data[covariates], data.drop(columns=covariates)
    if stored is not None:
        return kind(y, stored, missing=args.missing, **options)
    texts = [name for name in non_numeric_columns(data) if is_factor(data[name])]
    for name in texts:
        check_text_is_factor(data[name])
    return kind(y, _with_factors(data, texts), missing=args.missing, **options)


def _split_off(data: pd.DataFrame, name: str, flag: str) -> tuple[pd.Series, pd.DataFrame]:
    """Not `pop`, which can leave a wide frame in as many arrays as it has columns."""
    (column,) = _columns(data, [name], flag)
    return data[column], data.drop(columns=column)


def _with_factors(data: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    for name in names:
        check_single_values(data[name])
    return with_columns(data, {name: as_categories(data[name]) for name in names})


def _model_of_matrix(matrix: pd.DataFrame, args: Namespace, **options: Any) -> RelativeImportance:
    found = "the file is a correlation or covariance matrix"
    if args.command != "relimp":
        raise InputError(f"{found}, but {args.command} needs rows of data; relimp takes a matrix")
    if args.family != "gaussian":
        raise InputError(f"{found}, but --family {args.family} needs rows of data")
    for flag in ("bootstrap", "weights"):
        if getattr(args, flag) is not None:
            raise InputError(f"{found}, but --{flag} needs rows of data")
    if args.formula is None:
        (response,) = _columns(matrix, [args.target], "--target")
    else:
        variables = variables_of(args.formula, matrix.columns)
        response, matrix = variables[0], matrix.loc[variables, variables]
    return RelativeImportance.from_cov(matrix, response, **options)


def _columns(data: pd.DataFrame, names: list[str], flag: str) -> list[str]:
    return data.columns[locate(data.columns, names, flag, positions=False)].tolist()


def _data(args: Namespace) -> tuple[Study, str]:
    if args.file is None:
        if args.samples or args.transpose:
            raise InputError("--samples and --transpose need a FILE")
        data = _example(args.command)
        return Study(data), args.target or data.columns[0]
    study = read_study(args)
    if args.target is None and args.formula is None:
        names = listing(study.table)
        raise InputError(f"--target or --formula must name one of {names} as the response")
    return study, args.target


def _example(command: str) -> pd.DataFrame:
    if command != "rc":
        loaders = {"car": datasets.load_diabetes, "cat": datasets.load_iris}
        return loaders.get(command, datasets.load_swiss)()
    network = datasets.make_network(200, 300, exponent=3, rng=RSeed(1))
    target = max(network.targets, key=lambda node: len(network.parents(node)))
    # The truth is known here, so the names can tell it.
    roles = {"parent": network.parents(target), "child": network.children(target)}
    names = {node: f"{role}_{node}" for role, nodes in roles.items() for node in nodes}
    return network.data[[target, *network.data.columns.drop(target)]].rename(columns=names)
