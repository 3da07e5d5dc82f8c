"""From the flags to a fitted result."""

from argparse import Namespace
from typing import Any, NamedTuple

import pandas as pd

from pycare import CAR, CAT, RC, RelativeImportance, RSeed, booteval_relimp, datasets
from pycare.cli.matrices import covariance_in, model_of_matrix
from pycare.cli.study import Study, find_columns, read_study
from pycare.core.errors import InputError, listing
from pycare.core.options import check_fraction, option
from pycare.design.coding import check_text_is_factor
from pycare.design.frames import is_factor, non_numeric_columns, with_columns
from pycare.files.contents import as_factor
from pycare.importance.least_squares import LeastSquares
from pycare.network.model import PartialCorrelations
from pycare.report.results import estimate_of
from pycare.rstyle.relaimpo import BTY_OF


class Analysis(NamedTuple):
    results: Any
    for_r: Any  # what --check-r reruns, and --r-script writes
    whole: Any  # the fit of all rows, from which the rest was derived
    options: dict[str, Any]  # of summary, to_frame and plot


def study_of(args: Namespace) -> Study:
    _check_flags(args)
    if args.file is not None:
        return read_study(args)
    example = _example(args.command)
    if args.target is None and args.formula is None and args.command != "network":
        args.target = example.columns[0]
    return read_study(args, example)


def analyse(study: Study, args: Namespace) -> Analysis:
    analyses = {"car": _car, "cat": _cat, "relimp": _relimp, "rc": _rc, "network": _network}
    return analyses[args.command](study, args)


def _check_flags(args: Namespace) -> None:
    if args.command in ("car", "cat"):
        _require(args, "select", before=["alpha", "k"])
        if args.clusters is not None and args.select != "cv":
            raise InputError("--clusters needs --select cv")
    if args.force and args.r_script is None:
        raise InputError("--force needs --r-script")
    if args.command == "relimp":
        if args.alpha is not None and args.bootstrap is None and not args.conf_int:
            raise InputError("--alpha needs --bootstrap or --conf-int")
        _require(args, "bootstrap", before=["interval", "clusters", "strata"])
        _check_one_report(args)
    for flag in ("select", "plot_kind", "dominance", "commonality"):
        if getattr(args, "by", None) is not None and getattr(args, flag, None):
            raise InputError(f"--by does not go with {option(flag)}")


def _car(study: Study, args: Namespace) -> Analysis:
    model = _model(CAR, study, args)
    results = model.fit(lambda_=args.lambda_, diagonal=args.diagonal, null=args.null)
    return _scored(results, study, args)


def _cat(study: Study, args: Namespace) -> Analysis:
    results = _model(CAT, study, args).fit(
        lambda_=args.lambda_,
        lambda_var=args.lambda_var,
        lambda_freqs=args.lambda_freqs,
        diagonal=args.diagonal,
        ranking=args.ranking,
    )
    return _scored(results, study, args)


def _scored(results: Any, study: Study, args: Namespace) -> Analysis:
    if args.by is not None:
        segments = results.by(study.groupings["by"])
        return Analysis(segments, segments, results, {})
    options = {"alpha": args.alpha, "k": args.k, "clusters": study.groupings.get("clusters")}
    shown = results.select(args.select, **options) if args.select else results
    return Analysis(shown, results, results, {})


def _relimp(study: Study, args: Namespace) -> Analysis:
    groups = dict(args.group or [])
    if len(groups) < len(args.group or []):
        raise InputError("--group gives the same name twice")
    design = dict(study.groupings)
    options = {"always": args.always, "groups": groups, "family": args.family}
    model = _model(RelativeImportance, study, args, **options)
    seed = RSeed(args.seed)
    results = whole = model.fit(
        args.metrics,
        normalize=args.normalize,
        method=args.method,
        rng=seed,
        measure=args.measure,
        hierarchy=not args.no_hierarchy,
    )
    if args.by is not None:
        results = results.by(design.pop("by"))
    boot = None if args.bootstrap is None else results.bootstrap(args.bootstrap, rng=seed, **design)
    if args.dominance:
        results = (boot or results).dominance()
    elif args.commonality:
        results = results.commonality()
    alpha = check_fraction("--alpha", 0.05 if args.alpha is None else args.alpha, closed=False)
    if boot is None or args.dominance:
        options = {"conf_int": True, "alpha": alpha} if args.conf_int else {}
        return Analysis(results, results, whole, options)
    method = args.interval or "percentile"
    for_r = boot
    is_for_r = args.check_r or args.r_script
    if is_for_r and args.by is None and isinstance(estimate_of(boot).measure, LeastSquares):
        for_r = booteval_relimp(boot, bty=BTY_OF[method], level=1 - alpha)
    return Analysis(boot, for_r, whole, {"alpha": alpha, "method": method})


def _check_one_report(args: Namespace) -> None:
    if args.conf_int and (args.dominance or args.commonality or args.bootstrap is not None):
        raise InputError("--conf-int goes with none of --bootstrap, --dominance and --commonality")
    if args.commonality and (args.dominance or args.bootstrap is not None):
        raise InputError("--commonality goes with neither --dominance nor --bootstrap")
    if args.dominance and (args.alpha is not None or args.interval):
        raise InputError("--dominance gives no intervals, so it takes no --alpha or --interval")


def _rc(study: Study, args: Namespace) -> Analysis:
    results = _model(RC, study, args).fit(
        args.k, causal_weight=args.causal_weight, start=args.start, pair_search=args.pair_search
    )
    return Analysis(results, results, results, {})


def _network(study: Study, args: Namespace) -> Analysis:
    if args.file is None and args.lambda_ is None:
        args.lambda_ = 0  # the example has too few pairs for a null to be fitted
    model = _model(PartialCorrelations, study, args)
    results = model.fit(lambda_=args.lambda_, standardize=not args.as_genenet)
    return Analysis(
        results, results, results, {"rule": args.select, "alpha": args.alpha, "k": args.k}
    )


def _require(args: Namespace, needed: str, before: list[str]) -> None:
    for flag in before:
        if getattr(args, flag) is not None and getattr(args, needed) is None:
            raise InputError(f"--{flag} needs --{needed}")


def _model(kind: Any, study: Study, args: Namespace, **options: Any) -> Any:
    data, stored = study.table, study.stored
    dropped = find_columns(data, args.drop if stored is None else [], "--drop")
    is_whole_file = stored is None and args.samples is None
    matrix = covariance_in(data, dropped) if is_whole_file else None
    if matrix is not None:
        return model_of_matrix(matrix, args, **options)
    data = data.drop(columns=dropped)
    data = _with_factors(data, find_columns(data, args.factor, "--factor"))
    data = data.drop(columns=list(study.aside), errors="ignore")
    if getattr(args, "weights", None) is not None:
        options["weights"], data = _split_off(data, args.weights, "--weights")
    covariates = find_columns(data, getattr(args, "covariates", None) or [], "--covariates")
    if covariates:
        options["covariates"] = covariates
    if args.formula is not None:
        return kind.from_formula(args.formula, data, missing=args.missing, **options)
    if kind is RelativeImportance and is_whole_file and len(data) == data.shape[1]:
        raise InputError(
            "the table is square but not symmetric, so it is no covariance matrix, and as data it "
            "has too few rows: any response would be fitted exactly"
        )
    if kind is PartialCorrelations:
        x = data.drop(columns=covariates) if stored is None else stored
        return kind(x, covariates=data[covariates] if covariates else None, missing=args.missing)
    y, data = _split_off(data, args.target, "--target")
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
    (column,) = find_columns(data, [name], flag)
    return data[column], data.drop(columns=column)


def _with_factors(data: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return with_columns(data, {name: as_factor(data[name]) for name in names})


def _example(command: str) -> pd.DataFrame:
    if command != "rc":
        loaders = {"relimp": datasets.load_swiss, "cat": datasets.load_iris}
        return loaders.get(command, datasets.load_diabetes)()
    network = datasets.make_network(200, 300, exponent=3, rng=RSeed(1))
    target = max(network.targets, key=lambda node: len(network.parents(node)))
    # The truth is known here, so the names can tell it.
    roles = {"parent": network.parents(target), "child": network.children(target)}
    names = {node: f"{role}_{node}" for role, nodes in roles.items() for node in nodes}
    return network.data[[target, *network.data.columns.drop(target)]].rename(columns=names)
