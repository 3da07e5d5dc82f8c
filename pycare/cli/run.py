"""One run of the command: its files, its messages and its exit status."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence

from pycare.cli.analyses import analyse, study_of
from pycare.cli.arguments import FRAME_FORMATS, check_flags, parse
from pycare.cli.output import draw, labels_of, note_the_data, render, show, write_files
from pycare.cli.samples import is_plink
from pycare.core.errors import BridgeError, InputError, PycareWarning, ReadingNote, Reason
from pycare.core.options import as_flags
from pycare.rbridge import compare, write_script
from pycare.rbridge.script import FILES

# The library's messages speak of its arguments. These name the flags that mend the same faults.
_HINTS: dict[Reason | None, str] = {
    "looks_numeric": "see --decimal and --factor",
    "not_numeric": "see --decimal and --drop",
    "identifier": "see --drop and --factor",
    "missing_value": "--missing drop leaves out incomplete rows",
    "constant_column": "see --drop",
}
_SUCCESS, _DIFFERS_FROM_R, _BAD_INPUT, _INTERRUPTED = 0, 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status 0; 1 if ``--check-r`` finds a difference; 2 for bad input."""
    args = None
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PycareWarning)
            args = parse(argv)
            with as_flags(vars(args)):
                status = _run(args)
    except BrokenPipeError:  # the reader has seen enough
        return _SUCCESS
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (InputError, BridgeError, ImportError, OSError, UnicodeError, MemoryError) as error:
        message, hint = str(error) or type(error).__name__, _hint(error, args)
        message = f"{message} ({hint})" if hint else message
        _tell("error", "; ".join([message, *_notes(caught)]))  # a wrong guess may be the cause
        return _BAD_INPUT
    notes = _notes(caught)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _tell("note" if message in notes else "warning", message)
    return status


def _notes(caught: list[warnings.WarningMessage]) -> list[str]:
    return list(dict.fromkeys(str(each.message) for each in caught if each.category is ReadingNote))


def _hint(error: Exception, args: Namespace | None) -> str | None:
    if not isinstance(error, InputError):
        return None
    if error.reason == "unknown_column" and error.argument == "--target":
        return "for a misread header, see --sep and --skip-rows"
    if error.reason == "missing_value" and hasattr(args, "lambda_"):  # the commands that fill
        return (
            "--missing mean fills the predictors' gaps and leaves out rows with any other; "
            "--missing drop leaves out all incomplete rows"
        )
    return _HINTS.get(error.reason)


def _run(args: Namespace) -> int:
    check_flags(args)
    _check_destinations(args)
    study = study_of(args)
    analysis = analyse(study, args)
    labels = labels_of(analysis, study, args)
    # Everything that can fail comes before anything is written.
    content = render(analysis, args, labels)
    files = {args.plot: draw(analysis, args, labels)} if args.plot else {}
    report = compare(analysis.for_r) if args.check_r else None
    if args.r_script:
        write_script(analysis.for_r, args.r_script, force=args.force)
    write_files(files | ({args.output: content} if args.output else {}))
    if not args.output:
        show(content.decode(), args.format)
    if args.format in FRAME_FORMATS:
        note_the_data(analysis)
    if report is None:
        return _SUCCESS
    if args.format in ("text", "xlsx"):
        show(f"\n{report.summary()}\n", "text")
    else:  # the standard output must stay valid CSV, JSON, HTML or LaTeX
        print(f"\n{report.summary()}", file=sys.stderr)
    return _SUCCESS if report.passed else _DIFFERS_FROM_R


def _check_destinations(args: Namespace) -> None:
    read = [args.file, args.samples, args.labels]
    if is_plink(args.file):
        read += [args.file.with_suffix(".bim"), args.file.with_suffix(".fam")]
    taken = {os.path.realpath(path) for path in read if path}
    for flag, path in {"--output": args.output, "--plot": args.plot}.items():
        if path is None:
            continue
        if os.path.realpath(path) in taken:
            raise InputError(f"{flag} would overwrite {str(path)!r}, which this run uses")
        written = path if path.exists() else path.parent
        if path.is_dir() or not os.access(written, os.W_OK):
            raise InputError(f"{flag} cannot write to {str(path)!r}")
        taken.add(os.path.realpath(path))
    for path in (args.r_script / name for name in FILES if args.r_script):
        if os.path.realpath(path) in taken:
            raise InputError(f"--r-script would overwrite {str(path)!r}, which this run uses")


def _tell(kind: str, message: str) -> None:
    print(f"pycare: {kind}: {' '.join(message.splitlines())}", file=sys.stderr)
