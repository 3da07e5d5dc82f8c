"""From the flags to a fitted result."""

from argparse import Namespace
from typing import Any, NamedTuple

import pandas as pd

from pycare import CAR, CAT, RC, RelativeImportance, RSeed, booteval_relimp, datasets
from pycare.cli.matrices import covariance_in, model_of_matrix
from pycare.cli.study import MODEL_FLAGS, Study, named_by, read_study
from pycare.core.errors import InputError
from pycare.core.options import check_fraction
from pycare.design.coding import check_text_is_factor
from pycare.design.formula import left_side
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
    if args.file is not None:
        return read_study(args)
    example = _example(args.command)
    if args.target is None and args.formula is None and args.command != "network":
        args.target = example.columns[0]
    return read_study(args, example)


def analyse(study: Study, args: Namespace) -> Analysis:
    analyses = {"car": _car, "cat": _cat, "relimp": _relimp, "rc": _rc, "network": _network}
    return analyses[args.command](study, args)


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
    options = {"rule": args.select, "alpha": args.alpha, "k": args.k}
    return Analysis(results, results, results, options)


def _model(kind: Any, study: Study, args: Namespace, **options: Any) -> Any:
    is_whole_file = study.stored is None and args.samples is None
    if is_whole_file and (matrix := covariance_in(study.table, study.left_out)) is not None:
        return model_of_matrix(matrix, args, **options)
    data = study.table.drop(columns=study.left_out)
    names = {flag: name for flag in ("weights", "covariates") if (name := getattr(args, flag))}
    if args.formula is not None and study.stored is None:
        return kind.from_formula(args.formula, data, missing=args.missing, **names, **options)
    if args.target in named_by(args, *names):
        raise InputError(f"{args.target!r} cannot be both --target and --covariates or --weights")
    options |= {flag: data[name] for flag, name in names.items()}
    if args.formula is not None:
        y = left_side(args.formula, data, args.missing)
        return kind(y, study.stored, missing=args.missing, **options)
    x = data.drop(columns=named_by(args, *MODEL_FLAGS))
    if kind is PartialCorrelations:
        return kind(study.stored or x, missing=args.missing, **options)
    if kind is RelativeImportance and is_whole_file and len(x) == x.shape[1] + 1:
        raise InputError(
            "the table is square but not symmetric, so it is no covariance matrix, and as data it "
            "has too few rows: any response would be fitted exactly"
        )
    texts = [name for name in non_numeric_columns(x) if is_factor(x[name])]
    for name in texts:
        check_text_is_factor(x[name])
    x = with_columns(x, {name: as_factor(x[name]) for name in texts})
    return kind(data[args.target], study.stored or x, missing=args.missing, **options)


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
