"""The command's flags, and which of them go together."""

import argparse
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, get_args

from pycare import __version__
from pycare.car.nulls import NullName
from pycare.cat.scores import RankingName
from pycare.causal.fit import PairSearch
from pycare.causal.forward import Start
from pycare.cli.samples import is_plink
from pycare.core.errors import InputError
from pycare.core.options import option
from pycare.core.types import Missing
from pycare.importance.families import FAMILIES
from pycare.importance.measure import MeasureName
from pycare.importance.metrics import METRICS
from pycare.network.fit import EdgeRule
from pycare.resampling.intervals import IntervalMethod
from pycare.selection.cutoffs import RULES

FRAME_FORMATS = ("csv", "json")
_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}
# A flag needs one of these, if its command has any of them.
_NEEDS = {
    "k": ["select"],
    "alpha": ["select", "bootstrap", "conf_int"],
    "interval": ["bootstrap"],
    "clusters": ["bootstrap"],
    "strata": ["bootstrap"],
    "plot_kind": ["plot"],
    "force": ["r_script"],
}
_EXCLUDES = {
    "by": ["select", "plot_kind", "dominance", "commonality"],
    "conf_int": ["bootstrap", "dominance", "commonality"],
    "commonality": ["bootstrap", "dominance"],
    "dominance": ["alpha", "interval"],
}


class Flags(argparse.Namespace):
    """A flag that the command lacks reads as None, but is not `in` these."""

    target = formula = weights = covariates = by = clusters = strata = always = group = None
    select = bootstrap = plot_kind = None


def is_given(args: argparse.Namespace, flag: str) -> bool:
    value = getattr(args, flag, None)
    return value is not None and value is not False


def check_flags(args: argparse.Namespace) -> None:
    for flag, needed in _NEEDS.items():
        offered = [other for other in needed if other in args]
        if is_given(args, flag) and offered and not any(is_given(args, x) for x in offered):
            raise InputError(f"{option(flag)} needs {' or '.join(map(option, offered))}")
    for flag, excluded in _EXCLUDES.items():
        for other in excluded:
            if is_given(args, flag) and is_given(args, other):
                raise InputError(f"{option(flag)} does not go with {option(other)}")
    if args.clusters is not None and "select" in args and args.select != "cv":
        raise InputError("--clusters needs --select cv")
    if args.file is None and (args.samples or args.transpose):
        raise InputError("--samples and --transpose need a FILE")
    if args.plot_kind == "manhattan" and not is_plink(args.file):
        raise InputError("--plot-kind manhattan needs a .bed file, whose .bim gives the positions")
    if args.digits is not None and args.format in FRAME_FORMATS:
        raise InputError(f"--digits rounds a summary; --format {args.format} keeps all digits")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    args: argparse.Namespace = build_parser().parse_args(argv, Flags())
    if args.output and args.output.suffix.lower() == ".xlsx" and args.format == args.default_format:
        args.format = "xlsx"
    return args


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


@cache
def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pycare", description="Variable importance and selection.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"pycare {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str, example: str) -> argparse.ArgumentParser:
        about = f"{purpose}. Without FILE, it runs on {example}."
        return commands.add_parser(name, help=purpose, description=about, allow_abbrev=False)

    car = command("car", "CAR scores and their p-values", "the diabetes data")
    _add_model(car, weights=True)
    add = _add_scores(car)
    add(
        "--null",
        choices=get_args(NullName),
        default="auto",
        help="of the p-values (default: auto, which takes the saddlepoint where beta is wrong)",
    )

    cat = command("cat", "CAT scores for class labels, and their p-values", "the iris data")
    _add_model(cat, weights=True)
    add = _add_scores(cat)
    add("--lambda-var", type=float, metavar="X", help="of the variances (default: estimated)")
    add("--lambda-freqs", type=float, metavar="X", help="of the frequencies (default: estimated)")
    add("--ranking", choices=get_args(RankingName), default="entropy", help="(default: entropy)")

    relimp = command("relimp", "Each term's share in R-squared", "the swiss data")
    _add_model(relimp, weights=True)
    add = relimp.add_argument_group("shares").add_argument
    add(
        "--metrics",
        type=_names,
        default="lmg",
        metavar="A,B",
        help=f"of {', '.join(METRICS)} (default: lmg)",
    )
    add(
        "--family",
        choices=FAMILIES,
        default="gaussian",
        help="binomial has the logit link, and the others the log (default: gaussian)",
    )
    add(
        "--measure",
        choices=get_args(MeasureName),
        metavar="NAME",
        help=f"what is shared out: {', '.join(get_args(MeasureName))} (default: r2, mcfadden, "
        "deviance for gamma, or marginal with random intercepts such as (1|site) in --formula)",
    )
    add("--no-hierarchy", action="store_true", help="interactions may precede their main effects")
    add("--normalize", action="store_true", help="scale each metric to sum to 1")
    add("--always", **_LIST_OF_NAMES, help="terms in every submodel")
    add("--group", type=_group, action="append", metavar="NAME=A,B", help="terms with one share")
    add("--method", choices=["exact", "sampled"], default="exact", help="of lmg (default: exact)")
    add("--conf-int", action="store_true", help="give intervals that need no bootstrap")
    add("--bootstrap", type=int, metavar="N", help="give intervals from N resamples")
    add("--interval", choices=get_args(IntervalMethod), help="their kind (default: percentile)")
    add("--alpha", type=float, help="1 less the level of any intervals (default: 0.05)")
    add("--clusters", metavar="NAME", help="the column whose groups of rows are resampled whole")
    add("--strata", metavar="NAME", help="the column whose groups are each resampled apart")
    add("--dominance", action="store_true", help="report the dominance of each pair of terms")
    add("--commonality", action="store_true", help="report the unique and the common parts")
    add("--seed", type=int, default=1, help="as in R's set.seed (default: 1)")

    rc = command("rc", "Relevance-Causal selection", "a simulated network")
    _add_model(rc, weights=False)
    add = rc.add_argument_group("selection").add_argument
    add("--k", type=int, help="how many columns to select (default: 5)")
    add("--causal-weight", type=float, default=0.5, metavar="X", help="from 0 to 1 (default: 0.5)")
    add("--start", choices=get_args(Start), default="pair", help="(default: pair)")
    add("--pair-search", choices=get_args(PairSearch), default="auto", help="(default: auto)")

    network = command("network", "Partial correlations, as a table of edges", "the diabetes data")
    _add_model(network, weights=False, response=False)
    add = network.add_argument_group("edges").add_argument
    add("--covariates", **_LIST_OF_NAMES, help="columns to adjust for")
    add("--lambda", **_LAMBDA, help="0 for exact tests (default: estimated)")
    add("--select", choices=get_args(EdgeRule), default="qvalue", help="(default: qvalue)")
    add("--alpha", type=float, help="the rule's level")
    add("--k", type=int, help="how many the rule 'top' keeps")
    add("--as-genenet", action="store_true", help="test by the recipe of R's GeneNet")
    _add_reading_and_writing(network, default_format="csv")

    for each in (car, cat, relimp):
        add = each.add_argument_group("segments").add_argument
        add("--by", metavar="NAME", help="repeat the analysis for each value of this column")
    for each in (car, cat, relimp, rc):
        _add_reading_and_writing(each)
    return parser


def _add_model(parser: argparse.ArgumentParser, *, weights: bool, response: bool = True) -> None:
    kinds = "CSV, xlsx, SPSS, Stata, R's .rds or .RData, Parquet, PLINK's .bed or AnnData's .h5ad"
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help=kinds)
    group = parser.add_argument_group("model")
    if response:
        add = group.add_mutually_exclusive_group().add_argument
        add("--target", metavar="NAME", help="the response; the rest are predictors")
        add("--formula", help="as in R, such as 'y ~ a + log(b)'; it may run Python")
    add = group.add_argument
    add("--drop", **_LIST_OF_NAMES, default=[], help="columns to leave out")
    add("--factor", **_LIST_OF_NAMES, default=[], help="columns that are categories")
    add(
        "--missing",
        choices=get_args(Missing),
        default="raise",
        help="drop incomplete rows, or for scores fill gaps with means (default: raise)",
    )
    if weights:
        add("--weights", metavar="NAME", help="the column of row weights")


def _add_scores(parser: argparse.ArgumentParser) -> Any:
    """For the commands that score many columns."""
    add = parser.add_argument_group("study").add_argument
    add("--covariates", **_LIST_OF_NAMES, help="columns to adjust for")
    add("--clusters", metavar="NAME", help="the column whose groups --select cv leaves out whole")
    add(
        "--plot-kind",
        choices=["importance", "qq", "manhattan"],
        help="what --plot draws; manhattan needs a .bed file (default: importance)",
    )
    add = parser.add_argument_group("scores").add_argument
    add("--lambda", **_LAMBDA, help="0 for empirical scores (default: estimated)")
    add("--diagonal", action="store_true", help="ignore the correlations among the predictors")
    add("--select", choices=RULES, metavar="RULE", help=f"what to keep: {', '.join(RULES)}")
    add("--alpha", type=float, help="the rule's level")
    add("--k", type=int, help="how many the rule 'top' keeps")
    return add


def _add_reading_and_writing(parser: argparse.ArgumentParser, default_format: str = "text") -> None:
    add = parser.add_argument_group("reading").add_argument
    add("--sep", type=_character, help="a character, 'tab' or 'space' (default: detected)")
    add("--decimal", help="the decimal mark (default: detected)")
    add("--skip-rows", type=int, metavar="N", help="lines above the header (default: detected)")
    add("--header-rows", type=int, metavar="N", help="names and wording (default: detected)")
    add("--encoding", help="(default: UTF-8, UTF-16 or cp1252, as detected)")
    add("--na", **_LIST_OF_NAMES, default=[], help="more codes for a gap, as in --na=-99,refused")
    add("--sheet", metavar="NAME", help="of an xlsx file (default: the first)")
    add("--frame", metavar="NAME", help="of an R file that holds several")
    add("--layer", metavar="NAME", help="of an .h5ad file, or raw (default: X)")
    add("--transpose", action="store_true", help="FILE has a column for each sample")
    add("--samples", type=Path, metavar="FILE", help="the response and covariates, by sample id")
    add = parser.add_argument_group("writing").add_argument
    add(
        "--format",
        choices=["text", "csv", "json", "html", "latex", "markdown"],
        default=default_format,
        help=f"(default: {default_format})",
    )
    parser.set_defaults(default_format=default_format)
    add("--output", type=Path, metavar="FILE", help="write here; a name in .xlsx gives a workbook")
    add("--labels", type=Path, metavar="FILE", help="two columns: a name, and the text to show")
    add("--digits", type=int, metavar="N", help="decimals in a summary")
    add("--plot", type=Path, metavar="FILE", help="save the plot, such as plot.png or plot.pdf")
    add("--top", type=int, default=25, metavar="N", help="rows to show; 0 for all (default: 25)")
    add("--check-r", action="store_true", help="rerun in R, and exit with 1 if it differs")
    add("--r-script", type=Path, metavar="FOLDER", help="write an R script that repeats this")
    add("--force", action="store_true", help="let --r-script replace files, or write large data")


def _names(text: str) -> list[str]:
    """Split at the commas outside brackets, which a term such as poly(x, 2) holds."""
    return [name.strip() for name in re.split(r",(?![^()]*\))", text)]


_LIST_OF_NAMES: dict[str, Any] = {"type": _names, "action": "extend", "metavar": "A,B"}
_LAMBDA: dict[str, Any] = {"dest": "lambda_", "type": float, "metavar": "X"}


def _group(text: str) -> tuple[str, list[str]]:
    name, equals, members = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=A,B, not {text!r}")
    return name, _names(members)


def _character(text: str) -> str:
    return _SEPARATORS.get(text, text)
