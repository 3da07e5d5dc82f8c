"""One run of the command: its files, its messages and its exit status."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence

from pycare.cli.analyses import analyse
from pycare.cli.arguments import build_parser
from pycare.cli.rendering import draw, render
from pycare.cli.writing import show, write_files
from pycare.core.errors import BridgeError, InputError, PycareWarning
from pycare.rbridge import compare

# The library speaks of its arguments; here a flag mends the same thing.
_FLAGS = {
    "looks numeric": "see --decimal and --factor",
    "is not numeric": "see --decimal and --drop",
    "like an identifier": "see --drop and --factor",
    "a missing value": "--missing drop leaves out incomplete rows",
    "is constant:": "see --drop",
    'method="sampled"': "here: --method sampled",
    "--target: there is no column": "for a misread header, see --sep and --skip-rows",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status 0; 1 if ``--check-r`` finds a difference; 2 for bad input."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PycareWarning)
            status = _run(build_parser().parse_args(argv))
    except BrokenPipeError:  # the reader has seen enough
        return 0
    except KeyboardInterrupt:
        return 130
    except (InputError, BridgeError, ImportError, OSError, UnicodeError, MemoryError) as error:
        message = str(error) or type(error).__name__
        hints = [f" ({hint})" for cause, hint in _FLAGS.items() if cause in message]
        _tell("error", message + "".join(hints[:1]) * ("did you mean" not in message))
        return 2
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _tell("warning", message)
    return status


def _run(args: Namespace) -> int:
    _check_destinations(args)
    analysis, top = analyse(args), args.top or None
    # Everything that can fail comes before anything is written.
    text = render(analysis, args.format, top)
    files = {args.plot: draw(analysis, args.plot, top)} if args.plot else {}
    report = compare(analysis.for_r) if args.check_r else None
    if args.output:
        files[args.output] = text.encode("utf-8", "backslashreplace")
    write_files(files)
    if not args.output:
        show(text, args.format)
    if report is not None and args.format == "text":
        show(f"\n{report.summary()}\n", "text")
    elif report is not None:
        print(f"\n{report.summary()}", file=sys.stderr)
    return int(report is not None and not report.passed)


def _check_destinations(args: Namespace) -> None:
    taken = {os.path.realpath(args.file)} if args.file else set()
    for flag, path in {"--output": args.output, "--plot": args.plot}.items():
        if path is None:
            continue
        if os.path.realpath(path) in taken:
            raise InputError(f"{flag} would overwrite {str(path)!r}, which this run uses")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"{flag} cannot write to {str(path)!r}")
        taken.add(os.path.realpath(path))


def _tell(kind: str, message: str) -> None:
    print(f"pycare: {kind}: {' '.join(message.splitlines())}", file=sys.stderr)
